"""What the trees are fitted to."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from skboost.losses import Loss
from skboost.metrics import MeanMetric, Metric
from skboost.runtime.compiling.compile import Array, read_only
from skboost.runtime.numerics.grid import Weighting, largest_magnitude
from skboost.runtime.numerics.rows import Queries, Rows
from skboost.runtime.threads.pool import map_ranges

# Short enough that a metric's temporaries stay in cache.
_BLOCK_CELLS = 65_536


@dataclass(frozen=True, kw_only=True, eq=False)
class Targets:
    """All that is known of some rows apart from their features. Making one checks `y`.

    Attributes
    ----------
    loss : Loss
    y : ndarray of shape (n_rows,) or (n_rows, n_targets)
        Numbers; for a classifier, integer class codes.
    weights : ndarray of float64, shape (n_rows,), or None
        Sample weights. The rows that a fold holds out weigh 0, and their gradients are (0, 0).
    class_weights : ndarray of float64, shape (n_classes,), or None
        They multiply gradients and count in the intercept, but not in scores.
    groups : ndarray of int, shape (n_rows,), or None
        Each row's query, in any order.
    initial_margins : ndarray of shape (n_outputs,) or (n_rows, n_outputs), or None for zeros
        The intercept, or `base_margin`, plus the trees of an earlier fit.
    first_row : int
        The position of the first row in the whole table, for hashing.
    weighting : Weighting or None
        The whole table's, if these rows are only a partition of it.
    rows : Rows
        The targets, weights and queries in the form that losses and metrics take.
    """

    loss: Loss
    y: Array
    weights: Array | None = None
    class_weights: Array | None = None
    groups: Array | None = None
    initial_margins: Array | None = None
    first_row: int = 0
    weighting: Weighting | None = None
    rows: Rows = field(init=False, repr=False)

    def __post_init__(self) -> None:
        y = _check_y(np.asarray(self.y), self.loss)
        n_rows = y.shape[1]
        if self.loss.needs_groups and self.groups is None:
            raise ValueError(
                f"Objective {self.loss.name!r} needs each row's query: pass qid to SKBoostRanker."
            )
        has_classes = self.loss.n_classes is not None or self.loss.link.name == "logit"
        if self.class_weights is not None and not has_classes:
            raise ValueError(
                f"scale_pos_weight and class_weight do not apply to objective {self.loss.name!r}. "
                "Pass sample_weight instead."
            )
        self._check_shapes(n_rows)
        weights = self.weights
        if weights is not None:
            weights = read_only(np.ascontiguousarray(weights, np.float64))
        queries = None if self.groups is None else Queries(np.asarray(self.groups), y[0])
        rows = Rows(y, weights, self.weighting or Weighting.of(weights, n_rows), queries)
        object.__setattr__(self, "rows", rows)
        # Keep only the converted targets, so that the caller's array can be freed.
        object.__setattr__(self, "y", y[0] if np.ndim(self.y) == 1 else y.T)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.y)

    def estimate_intercept(self) -> Array:
        """Return the best constant margins, of shape (n_outputs,)."""
        return self.loss.estimate_intercept(self.rows, self.class_weights)

    def score(self, metric: Metric, margins: Array, n_threads: int = 1) -> float:
        """Score margins of shape (n_rows, n_outputs). Rows of zero weight are left out."""
        if margins.shape != (shape := (self.n_rows, self.loss.n_outputs)):
            raise ValueError(f"margins must have shape {shape}; got {margins.shape}.")
        if self._weighing is not None:
            positions, targets = self._weighing
            return targets._score(metric, margins[positions], n_threads)
        return self._score(metric, margins, n_threads)

    def score_each(self, metric: MeanMetric, margins: Array) -> list[float]:
        """Return `score` for each of several margins, of shape (n_sets, n_rows, n_outputs)."""
        if self._weighing is not None:
            positions, targets = self._weighing
            # A run's margins lie output by output, and `take` would first copy any other order.
            by_output = margins.swapaxes(1, 2).take(positions, axis=2)
            return targets.score_each(metric, by_output.swapaxes(1, 2))
        y, weights, weighting, _ = self.rows
        predictions = self._predict(metric, margins.reshape(-1, self.loss.n_outputs))
        terms = metric.terms(np.tile(y, len(margins)), predictions).reshape(len(margins), -1)
        sums = weighting.sum_each(terms, weights)
        return [metric.finish(each / weighting.total) for each in sums]

    def _score(self, metric: Metric, margins: Array, n_threads: int) -> float:
        if isinstance(metric, MeanMetric):
            return metric.finish(self.rows.mean(self.score_terms(metric, margins, n_threads)))
        return metric.score(self.rows, self._predict(metric, margins, n_threads))

    def score_terms(self, metric: MeanMetric, margins: Array, n_threads: int = 1) -> Array:
        """Return each row's term of a metric: the step of `score` that a partition does alone."""
        if margins.size <= _BLOCK_CELLS:
            return metric.terms(self.rows.y, self._predict(metric, margins))
        terms = np.empty(self.n_rows)
        block_rows = max(_BLOCK_CELLS // self.loss.n_outputs, 256)

        def fill(first: int, last: int) -> None:
            for start in range(first, last, block_rows):
                block = slice(start, min(start + block_rows, last))
                predictions = self._predict(metric, margins[block])
                terms[block] = metric.terms(self.rows.y[:, block], predictions)

        map_ranges(fill, self.n_rows, n_threads, block_rows)
        return terms

    def _predict(self, metric: Metric, margins: Array, n_threads: int = 1) -> Array:
        return margins if metric.takes_margins else self.loss.predict(margins, n_threads)

    @cached_property
    def _weighing(self) -> "tuple[Array, Targets] | None":
        """The positions and the targets of the rows that weigh anything, unless all do."""
        if self.weights is None or self.weights.all():
            return None
        positions = np.flatnonzero(self.weights)
        weights = self.weights[positions]
        return positions, Targets(
            loss=self.loss,
            y=self.y[positions],
            weights=None if np.all(weights == 1) else weights,
            groups=None if self.groups is None else self.groups[positions],
            weighting=self.weighting,
        )

    def _check_shapes(self, n_rows: int) -> None:
        """Kernels do not check their indices."""
        n_outputs = self.loss.n_outputs
        allowed: dict[str, list[tuple[int, ...]]] = {
            "weights": [(n_rows,)],
            "groups": [(n_rows,)],
            "class_weights": [(max(self.loss.n_classes or 0, 2),)],
            "initial_margins": [(n_outputs,), (n_rows, n_outputs)],
        }
        for name, shapes in allowed.items():
            array = getattr(self, name)
            if array is not None and np.shape(array) not in shapes:
                raise ValueError(f"{name} must have shape {shapes[-1]}; got {np.shape(array)}.")


def _check_y(y: Array, loss: Loss) -> Array:
    """Return the targets as `Rows` holds them."""
    if y.ndim not in (1, 2) or y.size != len(y) * loss.n_targets:
        raise ValueError(f"y must have {loss.n_targets} column(s); got shape {y.shape}.")
    dtype = np.float64 if loss.n_classes is None else np.float32
    y = read_only(np.ascontiguousarray(y.reshape(len(y), loss.n_targets).T, dtype))
    if not math.isfinite(largest_magnitude(y)):
        raise ValueError("y contains NaN or infinity. Drop those rows or fill in their targets.")
    if loss.n_classes is not None and y.size and not 0 <= y.min() <= y.max() < loss.n_classes:
        raise ValueError(f"y must hold class codes from 0 to {loss.n_classes - 1}.")
    loss.check_targets(y)
    return y
