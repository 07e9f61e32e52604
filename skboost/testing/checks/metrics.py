"""What a metric must do. Each check takes the metric and a `Sample` of a suitable objective."""

import pickle
from unittest import SkipTest

import numpy as np
from sklearn.base import clone

from skboost.backend import Array
from skboost.losses import Objective
from skboost.metrics import EvalMetric, MeanMetric, make_metric
from skboost.testing.failure import ConformanceError
from skboost.testing.samples import Sample


class LinkOnly(Objective):
    """Gives a metric the predictions of a link. It is never fitted."""

    def __init__(self, link: str | tuple[str, ...]) -> None:
        self.link = link

    @property
    def task(self) -> str:  # type: ignore[override]
        has_classes = self.link in ("logit", "step", "softmax", "ordinal")
        return "classification" if has_classes else "regression"

    def loss(self, y: Array, margins: Array) -> Array:
        raise NotImplementedError

    def gradients(self, y: Array, margins: Array) -> tuple[Array, Array]:
        raise NotImplementedError


def check_direction(metric: EvalMetric, sample: Sample) -> None:
    """Predictions that follow the targets score better than the same ones shuffled."""
    good = _score(metric, sample, sample.margins)
    poor = _score(metric, sample, np.random.default_rng(0).permutation(sample.margins))
    if not (good > poor if metric.greater_is_better else good < poor):
        raise ConformanceError(
            "greater_is_better must say which way the score goes as predictions improve.",
            f"It is {metric.greater_is_better}, but good predictions score {good:.6g} and shuffled "
            f"ones {poor:.6g}.",
            str(sample),
        )


def check_sample_weights(metric: EvalMetric, sample: Sample) -> None:
    """Integer weights equal repeated rows."""
    if sample.queries is not None:
        raise SkipTest("A query weighs the mean of its rows' weights.")
    counts = 1 + np.arange(len(sample.y)) % 5
    repeated = sample.take(np.repeat(np.arange(len(counts)), counts))
    _require_close(
        "Integer weights must give the score of repeated rows.",
        _score(metric, sample, sample.margins, counts.astype(np.float64)),
        _score(metric, repeated, repeated.margins),
        sample,
    )


def check_row_order(metric: EvalMetric, sample: Sample) -> None:
    """The order of the rows does not matter, even where predictions tie."""
    shuffled = sample.take(np.random.default_rng(0).permutation(len(sample.y)))
    _require_close(
        "The score must not depend on the order of the rows, even among tied predictions.",
        _score(metric, sample, sample.margins.round()),
        _score(metric, shuffled, shuffled.margins.round()),
        sample,
    )


def check_independent_rows(metric: EvalMetric, sample: Sample) -> None:
    """A row's term does not depend on its block, which threads and clusters choose."""
    bound = make_metric(metric, sample.loss)
    if not isinstance(bound, MeanMetric):
        raise SkipTest("The metric is not a mean over rows.")
    some = sample.take(np.arange(len(sample.y) // 3))
    whole, part = (each.targets().score_terms(bound, each.margins) for each in (sample, some))
    if not np.array_equal(whole[: len(part)], part):
        rule = "A row's term must depend on that row alone."
        raise ConformanceError(rule, "It changes when other rows are left out.", str(sample))


def check_extreme_margins(metric: EvalMetric, sample: Sample) -> None:
    """Constant predictions, as before the first tree, and sure ones have a score."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], sample.margins.shape)
    for size in (0, 40):
        with np.errstate(all="ignore"):
            score = _score(metric, sample, size * signs)
        if np.isnan(score):
            rule = "The score must be a number, also for constant or extreme predictions."
            raise ConformanceError(rule, "It is NaN.", f"{sample}, and margins of ±{size}")


def check_cloning(metric: EvalMetric, sample: Sample) -> None:
    """The metric keeps no state, and survives clone and pickle."""
    bound = make_metric(pickle.loads(pickle.dumps(clone(metric))), sample.loss)
    targets = sample.targets()
    targets.score(bound, -sample.margins)
    _require_close(
        "A metric must store each option unchanged in __init__, and keep no other state.",
        targets.score(bound, sample.margins),
        _score(metric, sample, sample.margins),
        sample,
    )


def _score(
    metric: EvalMetric, sample: Sample, margins: Array, weights: Array | None = None
) -> float:
    return sample.targets(weights).score(make_metric(metric, sample.loss), margins)


def _require_close(rule: str, first: float, second: float, sample: Sample) -> None:
    if not np.isclose(first, second, rtol=1e-9, atol=1e-12):
        raise ConformanceError(rule, f"The scores are {first:.9g} and {second:.9g}.", str(sample))
