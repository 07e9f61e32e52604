"""An `Objective` that is written with arrays, as the `Loss` of a fit."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from skboost.losses.base import Loss, WholeTableLoss, margins_of_means
from skboost.losses.custom import ObjectiveError, check_derivatives
from skboost.losses.links import Link, find_link
from skboost.losses.objective import Objective
from skboost.runtime.compiling.compile import Array, read_only
from skboost.runtime.numerics.rows import Rows


@dataclass(frozen=True, kw_only=True, eq=False)
class PluginLoss(Loss):
    """Calls an objective for each block of rows, and checks all that it returns."""

    objective: Objective = field()

    @cached_property
    def link(self) -> Link:
        return find_link(self.objective.choose_link(self.n_classes))

    @property
    def n_outputs(self) -> int:
        if self.link.over_classes:
            return (self.n_classes or 0) - self.link.extra_columns
        return len(self.link.parts) or self.n_targets // self.objective.n_targets

    @property
    def hessian_scale(self) -> str | None:
        return (
            None
            if self.needs_groups
            else {"identity": "unit", "logit": "probability"}.get(self.link.name)
        )

    @property
    def default_metric(self) -> Any:
        return self.objective.default_metric

    @property
    def tuning_metric(self) -> str:
        return "loss"

    @property
    def intercept_is_rough(self) -> bool:
        return type(self.objective).intercept is Objective.intercept

    def why_unsuitable(self) -> str | None:
        task, n_targets = self.objective.task, self.objective.n_targets
        if task not in ("regression", "classification", "ranking"):
            return f"states task={task!r}, not 'regression', 'classification' or 'ranking'"
        if (task == "classification") != (self.n_classes is not None):
            return f"is for {task}: use another estimator"
        if (self._has_columns or n_targets > 1) and self.n_targets != n_targets:
            return f"takes {n_targets} column(s) of y, not {self.n_targets}"
        if self.n_outputs < 1 or not self.link.suits(self.n_outputs, self.n_classes):
            return f"has the link {self.link.name!r}, which does not suit " + (
                task if self.n_classes is None else f"{self.n_classes} class(es)"
            )
        return None

    def check_targets(self, y: Array) -> None:
        try:
            for target in self._split_targets(y):
                self.objective.check_targets(target)
        except ValueError as error:
            raise ValueError(f"Objective {self.name!r} cannot take this y: {error}") from error

    def intercept_terms(self, y: Array, class_weights: Array | None) -> Iterator[Array]:
        """Yield for each target the class weights, and then the terms that they multiply."""
        for target in self._split_targets(y):
            factors = np.ones(len(target))
            if class_weights is not None:
                factors = class_weights[target.astype(np.intp)]
            yield factors
            if self.link.over_classes:
                yield from (factors * (target == code) for code in range(self.n_classes or 0))
            else:
                terms = np.asarray(self.objective.intercept_terms(target), np.float64)
                yield from (factors * term for term in np.atleast_2d(terms.T))

    def intercept_from(self, means: Array) -> Array:
        by_target = means.reshape(self.n_targets // self.objective.n_targets, -1)
        margins = np.hstack([self._find_intercept(each[1:] / each[0]) for each in by_target])
        if margins.shape != (self.n_outputs,) or not np.isfinite(margins).all():
            raise ValueError(
                f"Objective {self.name!r} must return {self.n_outputs} finite margin(s) as its "
                f"intercept; got {margins}."
            )
        return margins.astype(np.float64)

    def row_losses(self, y: Array, margins: Array) -> Array:
        total = np.zeros(y.shape[1])
        for target, margin, _ in self._split(y, margins):
            losses = np.asarray(self.objective.loss(target, margin), np.float64)
            if losses.shape != total.shape:
                raise ValueError(
                    f"Objective {self.name!r} must return a loss for each of the {len(total)} "
                    f"rows; got shape {losses.shape}."
                )
            total += losses
        return total / (self.n_targets // self.objective.n_targets)

    def write_gradients(
        self, y: Array, margins: Array, summary: Any, pairs: Array, start: int, stop: int
    ) -> None:
        self._write(y[:, start:stop], margins[:, start:stop], pairs[:, 2 * start : 2 * stop])

    @property
    def _has_columns(self) -> bool:
        return self.link.over_classes or bool(self.link.parts)

    def _write(self, y: Array, margins: Array, pairs: Array) -> None:
        for target, margin, outputs in self._split(y, margins):
            try:
                result = self.objective.gradients(target, margin)
                pairs[outputs, ::2], pairs[outputs, 1::2] = check_derivatives(result, margin.shape)
            except ObjectiveError as error:
                raise ValueError(
                    f"Objective {self.name!r} returned {error}, in a block of rows."
                ) from None

    def _find_intercept(self, means: Array) -> Any:
        if not self.intercept_is_rough:
            return self.objective.intercept(means)
        if self.link.over_classes:
            return margins_of_means(self.link, means)
        # The first mean is a fair start for the first output.
        first, *others = self.link.parts or [self.link]
        return np.r_[margins_of_means(first, means[:1]), np.zeros(len(others))]

    def _split_targets(self, y: Array) -> Iterator[Array]:
        y = y if self.n_classes is None else y.astype(np.int64)
        return map(read_only, [y.T] if self.objective.n_targets > 1 else y)

    def _split(self, y: Array, margins: Array) -> Iterator[tuple[Array, Array, slice]]:
        """Yield each target with its margins as the objective takes them, and their outputs."""
        for index, target in enumerate(self._split_targets(y)):
            if self._has_columns:
                yield target, read_only(margins.T), slice(None)
            else:
                yield target, read_only(margins[index]), slice(index, index + 1)


class RankingPluginLoss(WholeTableLoss, PluginLoss):
    """Calls an objective for each query."""

    needs_groups = True
    has_intercept = False

    @property
    def default_metric(self) -> Any:
        # A mean over rows cannot be taken query by query.
        return "ndcg" if self.objective.default_metric == "loss" else self.objective.default_metric

    @property
    def tuning_metric(self) -> Any:
        return self.default_metric

    @property
    def intercept_is_rough(self) -> bool:
        return False

    def estimate_intercept(self, rows: Rows, class_weights: Array | None) -> Array:
        return np.zeros(self.n_outputs)

    def summarize(self, rows: Rows, margins: Array, n_threads: int) -> Array:
        assert rows.queries is not None
        pairs = np.empty((*margins.shape, 2))
        for query in np.split(rows.queries.order, rows.queries.bounds[1:-1]):
            block = np.empty((len(margins), len(query), 2))
            self._write(rows.y[:, query], margins[:, query], block.reshape(len(margins), -1))
            pairs[:, query] = block
        return pairs.reshape(len(margins), -1)
