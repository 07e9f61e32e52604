"""The base of the built-in objectives, whose gradients come from kernels."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from skboost.losses.kernels import KernelRows
from skboost.losses.objective import Objective, name_objective
from skboost.runtime.compiling.compile import Array, read_only
from skboost.runtime.numerics.grid import NO_WEIGHTS, Weighting
from skboost.runtime.numerics.rows import Queries, Rows


class CompiledObjective(Objective):
    """An objective that writes its gradients straight into the arrays of a fit.

    A subclass has a `gradient_kernel`, `write_gradients`, or for coupled rows, `compute_pairs`.
    Those take arrays as a `Loss` does. A fit calls them unless a subclass overrides `gradients`.

    Attributes
    ----------
    gradient_kernel : kernel or None
        ``gradient_kernel(y, margins, pairs, settings)`` writes the pairs of one output.
    summary_kernel : kernel or None
        In compiled rounds, ``summary_kernel(kernel_rows, margins)`` updates what that reads.
    couples_rows : bool
        Whether a row's gradient depends on other rows.
    rescales_each_round : bool
        Whether `scale_terms` depend on the margins.
    intercept_is_rough : bool
        Whether the intercept is only where a search by the gradients starts.
    base_score_is_margin : bool
        Whether `base_score` skips the link.
    default_max_delta_step : float
        What the trees use unless the user sets `max_delta_step`.
    """

    hessian_scale: str | None = None
    gradient_kernel: ClassVar[Any] = None
    summary_kernel: ClassVar[Any] = None
    couples_rows: ClassVar[bool] = False
    rescales_each_round: ClassVar[bool] = False
    intercept_is_rough: ClassVar[bool] = False
    base_score_is_margin: ClassVar[bool] = False
    default_max_delta_step: ClassVar[float] = 0.0

    _scales: Any = None
    _weights: Array | None = None

    @property
    def tuning_metric(self) -> Any:
        """The metric by which "auto" chooses. It must not move in steps."""
        return self.default_metric

    def adapt(self, n_classes: int | None, n_columns: int, max_delta_step: float | None) -> None:
        """Set the attributes that depend on a fit. This is called on the fit's own copy."""

    def loss(self, y: Array, margins: Array) -> Array:
        raise NotImplementedError(f"The loss of {name_objective(self)!r} is not a sum over rows.")

    def gradients(self, y: Array, margins: Array) -> tuple[Array, Array]:
        y = read_only(np.array(np.transpose(y), np.float64, order="C", ndmin=2))
        by_output = np.array(np.transpose(margins), np.float64, order="C", ndmin=2)
        n_outputs = len(by_output) if self.link == "softmax" else len(self.leaf_quantiles) or 1
        n_rows = y.shape[1]
        # Kernels do not check their indices.
        if len(y) != self.n_targets or by_output.shape != (n_outputs, n_rows):
            raise ValueError(
                f"Expected {self.n_targets} column(s) of y, and {n_outputs} margin(s) for each row."
            )
        queries = Queries(np.zeros(n_rows), y[0]) if self.task == "ranking" else None
        rows = Rows(y, self._weights, Weighting.of(self._weights, n_rows), queries)
        if self.couples_rows:
            pairs = self.compute_pairs(rows, by_output, 1)
        else:
            pairs, scales = np.empty((n_outputs, 2 * n_rows)), self._scales
            if scales is None:
                scales = self.scales_from(list(map(rows.mean, self.scale_terms(y, by_output))))
            self.write_gradients(y, by_output, scales, pairs, 0, n_rows)
        shape = np.shape(margins)
        return pairs[:, ::2].T.reshape(shape), pairs[:, 1::2].T.reshape(shape)

    def within(self, scales: Any, weights: Array | None) -> Self:
        """Return a copy whose `gradients` know what a block of rows does not show of its table."""
        objective = copy.copy(self)
        objective._scales, objective._weights = scales, weights
        return objective

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        """Yield the arrays, a value for each row, whose weighted means `scales_from` takes."""
        return iter(())

    def scales_from(self, means: list[float]) -> list[Any]:
        """Turn the means of `scale_terms` into what each output's gradients need to know."""
        return means

    def write_gradients(
        self, y: Array, margins: Array, scales: list[float], pairs: Array, start: int, stop: int
    ) -> None:
        """Write the gradients of a range of rows."""
        for output, settings in enumerate(self._tabulate_settings(scales, len(pairs))):
            target, own = y[output % len(y), start:stop], pairs[output, 2 * start : 2 * stop]
            self.gradient_kernel(target, margins[output, start:stop], own, settings)

    def list_settings(self, scale: Any) -> Sequence[float]:
        """Return the numbers that `gradient_kernel` takes, given one output's `scales_from`."""
        return () if scale is None else np.atleast_1d(scale).tolist()

    def arrange_rows(self, rows: Rows, scales: Any, n_outputs: int) -> KernelRows:
        """Return what the kernels need in compiled rounds."""
        n_rows, total, counts_rows = rows.weighting
        return KernelRows(
            targets=np.array(rows.y, np.float64),
            settings=self._tabulate_settings(scales, n_outputs),
            weights=NO_WEIGHTS if rows.weights is None else rows.weights,
            weighting=Weighting(int(n_rows), float(total), bool(counts_rows)),
            far=np.empty((0, 3)),
            spare=np.empty((int(self.rescales_each_round), rows.y.shape[1])),
        )

    def _tabulate_settings(self, scales: Any, n_outputs: int) -> Array:
        return np.array(list(map(self.list_settings, scales or [None] * n_outputs)), np.float64)

    def compute_pairs(self, rows: Rows, margins: Array, n_threads: int) -> Array:
        """Return the pairs of all the rows, if they are coupled."""
        raise NotImplementedError

    def present_targets(self, y: Array) -> Array:
        """Return the columns of `y` that a user's metric gets."""
        return y

    def _require(self, holds: Array, y: Array, requirement: str) -> None:
        if not np.all(holds):
            raise ValueError(
                f"Objective {name_objective(self)!r} needs y to be {requirement}, but y holds "
                f"{y[~holds][0]:g}. Correct y or choose another objective."
            )
