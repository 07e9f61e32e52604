"""What every loss declares, and the defaults that most share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from skboost.losses.links import IDENTITY, Link
from skboost.runtime.compile import Array
from skboost.runtime.rows import Rows

# Stands in for a mean at the edge of a link's range, such as that of all-zero counts.
_EDGE = 2.0**-40


@dataclass(frozen=True, kw_only=True, eq=False)
class Loss:
    """A gradient kernel, a link and some flags. `make_loss` builds one; it holds no data.

    Here `y` has shape (n_targets, n_rows) and `margins` (n_outputs, n_rows), so that each
    output's are contiguous. The `pairs` of an output are its gradients and hessians, interleaved.

    Attributes
    ----------
    name : str
        The objective, or "custom" for a callable.
    n_classes : int or None
        None unless `y` holds class codes.
    n_targets : int
        The number of columns of `y`.
    quantile_alpha, huber_slope, tweedie_variance_power, max_delta_step
        As on the estimator. Metrics read them too.
    options : dict
        Those of the objective's options that are also parameters of an estimator, as plain data.
    default_max_delta_step : float
        What the trees use unless the user sets `max_delta_step`.
    refits_leaves : bool
        Whether a leaf's value is replaced by a quantile of its residuals, at `leaf_level`.
    needs_groups : bool
        Whether rows must come with their queries.
    row_wise : bool
        Whether partitions can be worked on apart: all that the loss asks of the whole table is
        the means of `intercept_terms` and of `scale_terms`.
    summarizes_each_round : bool
        Whether the `summary` depends on the margins. If not, one serves a whole fit.
    has_intercept : bool
        False if adding a constant to all margins changes nothing.
    """

    name: str
    n_classes: int | None = None
    n_targets: int = 1
    quantile_alpha: tuple[float, ...] = (0.5,)
    huber_slope: float = 1.0
    tweedie_variance_power: float = 1.5
    max_delta_step: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    default_max_delta_step: ClassVar[float] = 0.0
    refits_leaves: ClassVar[bool] = False
    needs_groups: ClassVar[bool] = False
    row_wise: ClassVar[bool] = True
    summarizes_each_round: ClassVar[bool] = False
    has_intercept: ClassVar[bool] = True

    @property
    def link(self) -> Link:
        """How margins become predictions."""
        return IDENTITY

    @property
    def n_outputs(self) -> int:
        """The number of trees in a round."""
        return self.n_targets

    @property
    def default_metric(self) -> str:
        """The name of the metric that goes with the loss."""
        return "rmse"

    @property
    def tuning_metric(self) -> str:
        """The name of the metric by which "auto" chooses. It must not move in steps."""
        return self.default_metric

    @property
    def intercept_is_rough(self) -> bool:
        """Whether `estimate_intercept` is only where a search by the gradients starts."""
        return False

    @property
    def sorts_outputs(self) -> bool:
        """Whether `predict` sorts each row, so that quantiles never cross."""
        return False

    def check_targets(self, y: Array) -> None:
        """Raise a ValueError if finite targets lie outside the loss's domain."""

    def margin_of(self, base_score: ArrayLike) -> Array:
        """Turn a `base_score`, one for all outputs or one for each, into an intercept."""
        score = np.asarray(base_score, np.float64)
        if score.shape not in ((), (1,), (self.n_outputs,)):
            raise ValueError(
                f"base_score must be one number or one for each of the {self.n_outputs} outputs; "
                f"got shape {score.shape}."
            )
        if not np.all((score > self.link.lower) & (score < self.link.upper)):
            raise ValueError(
                f"With objective {self.name!r}, base_score must lie strictly between "
                f"{self.link.lower} and {self.link.upper}; got {base_score!r}."
            )
        return self.link.forward(np.full(self.n_outputs, score))

    def predict(self, margins: Array, n_threads: int = 1) -> Array:
        """Turn margins of shape (n_rows, n_outputs) into predictions of that shape."""
        predictions = self.link.inverse(margins, n_threads)
        return np.sort(predictions, axis=1) if self.sorts_outputs else predictions

    def estimate_intercept(self, rows: Rows, class_weights: Array | None) -> Array:
        """Return the constant margins that suit the rows best."""
        terms = self.intercept_terms(rows.y, class_weights)
        return self.intercept_from(np.array([rows.mean(term) for term in terms]))

    def intercept_terms(self, y: Array, class_weights: Array | None) -> Iterator[Array]:
        """Yield the arrays, a value for each row, whose weighted means `intercept_from` takes."""
        for target in y:
            if class_weights is None:
                yield target
            else:
                factors = np.where(target == 1, class_weights[1], class_weights[0])
                yield factors * target
                yield factors

    def intercept_from(self, means: Array) -> Array:
        """Turn the means of `intercept_terms` into margins."""
        if len(means) > self.n_outputs:
            means = means[::2] / means[1::2]
        means = np.where(means <= self.link.lower, self.link.lower + _EDGE, means)
        means = np.where(means >= self.link.upper, self.link.upper - _EDGE, means)
        return self.link.forward(means)

    def summarize(self, rows: Rows, margins: Array, n_threads: int) -> Any:
        """Work out what a round's gradients need to know of all the rows together."""
        return self.summary_from([rows.mean(term) for term in self.scale_terms(rows.y, margins)])

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        """Yield the arrays, a value for each row, whose weighted means `summary_from` takes."""
        return iter(())

    def summary_from(self, means: list[float]) -> list[float]:
        """Turn the means of `scale_terms` into the `summary` of a row-wise loss."""
        return means

    def write_gradients(
        self, y: Array, margins: Array, summary: Any, pairs: Array, start: int, stop: int
    ) -> None:
        """Write the unweighted gradients of a range of rows to `pairs`, (n_outputs, 2 * n_rows)."""
        for output in range(self.n_outputs):
            self.write_output(
                y[output % len(y), start:stop],
                margins[output, start:stop],
                pairs[output, 2 * start : 2 * stop],
                output,
                summary,
            )

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, summary: Any
    ) -> None:
        """Write the gradients of one output, for a loss whose outputs are independent."""
        raise NotImplementedError

    def leaf_level(self, output: int) -> float:
        """Return the quantile to which an output's leaves are refitted."""
        raise NotImplementedError

    def _require(self, holds: Array, y: Array, requirement: str) -> None:
        if not holds.all():
            raise ValueError(
                f"Objective {self.name!r} needs y to be {requirement}, but y holds "
                f"{y[~holds][0]:g}. Correct y or choose another objective."
            )


class WholeTableLoss(Loss):
    """A loss whose `summary` already is the round's `pairs`, because rows depend on each other."""

    row_wise = False
    summarizes_each_round = True

    def write_gradients(
        self, y: Array, margins: Array, summary: Array, pairs: Array, start: int, stop: int
    ) -> None:
        pairs[:, 2 * start : 2 * stop] = summary[:, 2 * start : 2 * stop]
