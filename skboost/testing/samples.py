"""Rows that suit an objective: margins that depend on features, and targets drawn around them."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from skboost.backend import Array, Targets
from skboost.backend.toolkit import Loss
from skboost.estimators.classifier import SKBoostClassifier
from skboost.estimators.ranker import SKBoostRanker
from skboost.estimators.regressor import SKBoostRegressor
from skboost.losses import Objective, make_loss
from skboost.losses.survival import Cox, Survival

N_ROWS = 600
_QUERY_ROWS = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """A table, its targets, and the margins that those were drawn around."""

    objective: Objective
    loss: Loss
    X: Array
    y: Array
    margins: Array
    queries: Array | None

    def __str__(self) -> str:
        kind = f"from {self.y.min():.3g} to {self.y.max():.3g}"
        kind = f"in {self.loss.n_classes} classes" if self.loss.n_classes else kind
        return f"{len(self.y)} rows for objective {self.loss.name!r}, with y {kind}"

    def take(self, rows: Array) -> "Sample":
        """Return some of the rows, in any order and any number of times."""
        queries = None if self.queries is None else self.queries[rows]
        return dataclasses.replace(
            self, X=self.X[rows], y=self.y[rows], margins=self.margins[rows], queries=queries
        )

    def targets(self, weights: Array | None = None) -> Targets:
        """Return the targets as a fit holds them."""
        return Targets(loss=self.loss, y=self.y, weights=weights, groups=self.queries)

    def fit(self, weights: Array | None = None, **parameters: Any) -> Any:
        """Fit a small model of the kind that takes the objective."""
        kind: Any = SKBoostClassifier if self.loss.n_classes else SKBoostRegressor
        extras = {}
        if self.queries is not None:
            kind, extras = SKBoostRanker, {"qid": self.queries}
        settings = {"n_estimators": 10, "learning_rate": 0.3, "max_depth": 3, "verbosity": 0}
        model = kind(objective=self.objective, **settings | parameters)
        return model.fit(self.X, self.y, weights, **extras)


def draw_samples(objective: Objective, y: Array | None = None) -> list[Sample]:
    """Return a sample for each number of classes that the objective takes, or else one.

    Given targets are sorted to follow the margins, in place of drawn ones.
    """
    counts: list[int | None] = [None]
    if objective.task == "classification":
        counts = [2, 4] if y is None else [len(np.unique(y))]
    samples, refusal = [], None
    for n_classes in counts:
        try:
            samples.append(_draw(objective, n_classes, y))
        except ValueError as error:
            refusal = refusal or error
    if refusal is not None and not samples:
        raise refusal
    return samples


def _draw(objective: Objective, n_classes: int | None, given: Array | None) -> Sample:
    loss = make_loss(objective, n_classes=n_classes, n_targets=objective.n_targets)
    rng, n_rows = np.random.default_rng(0), N_ROWS if given is None else len(given)
    X = rng.integers(-20, 21, (n_rows, 4)) / 10
    margins = np.zeros((n_rows, loss.n_outputs)) + X[:, [0]]
    if loss.link.name == "softmax":
        margins = margins * np.linspace(-1, 1, loss.n_outputs)
    elif loss.link.parts or loss.link.over_classes:
        margins[:, 1:] = X[:, [1]] / 4
    queries = np.arange(n_rows) // _QUERY_ROWS if loss.needs_groups else None
    candidates = _draw_targets(loss, margins, rng) if given is None else [_align(given, loss, X)]
    for y in candidates:
        sample = Sample(objective=objective, loss=loss, X=X, y=y, margins=margins, queries=queries)
        try:
            sample.targets()
        except ValueError as error:
            refusal = error
        else:
            return sample
    raise ValueError(f"{refusal} Pass the kit some targets that it takes, as y.")


def _draw_targets(loss: Loss, margins: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield targets from ever narrower domains."""
    if loss.n_classes:
        chances = loss.link.find_probabilities(margins)
        yield (rng.random((len(margins), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        return
    noisy = margins[:, [0]] + rng.normal(scale=0.5, size=(len(margins), loss.n_targets))
    noisy = noisy[:, 0] if loss.n_targets == 1 else np.sort(noisy)
    if isinstance(loss.objective, Survival):
        # A negative time is censored, and Cox's margin is a risk.
        times = np.exp(-noisy if isinstance(loss.objective, Cox) else noisy)
        yield np.where(rng.random(len(times)) < 0.3, -0.8 * times, times)
    if loss.needs_groups:
        yield np.digitize(noisy, [0, 1, 2])
    link = (loss.link.parts or [loss.link])[0]
    yield link.inverse(noisy.reshape(len(noisy), -1)).reshape(noisy.shape)
    yield from (np.exp(noisy), np.round(np.exp(noisy)), np.ceil(np.exp(noisy)))
    yield from (1 / (1 + np.exp(-noisy)), 1.0 * (noisy > 0))


def _align(y: Array, loss: Loss, X: Array) -> Array:
    y = np.unique(y, return_inverse=True)[1] if loss.n_classes else np.asarray(y, np.float64)
    rising = y[np.argsort(y.reshape(len(y), -1)[:, 0])]
    return rising[np.argsort(np.argsort(X[:, 0] + X[:, 1] / 4))]
