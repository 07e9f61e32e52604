"""What every loss declares, and the defaults that most share."""

import functools
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from skboost.losses.links import IDENTITY, Link
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.rows import Rows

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
    classes : ndarray or None
        The labels that the codes stand for.
    quantile_alpha, huber_slope, tweedie_variance_power, ndcg_exp_gain, max_delta_step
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
    classes: Array | None = None
    quantile_alpha: tuple[float, ...] = (0.5,)
    huber_slope: float = 1.0
    tweedie_variance_power: float = 1.5
    ndcg_exp_gain: bool = True
    max_delta_step: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    default_max_delta_step: ClassVar[float] = 0.0
    refits_leaves: ClassVar[bool] = False
    needs_groups: ClassVar[bool] = False
    row_wise: ClassVar[bool] = True
    summarizes_each_round: ClassVar[bool] = False
    has_intercept: ClassVar[bool] = True
    is_robust: ClassVar[bool] = False
    is_function: ClassVar[bool] = False
    hessian_scale: ClassVar[str | None] = None
    kernel: ClassVar[int | None] = None

    objective: ClassVar[Any] = None

    def __post_init__(self) -> None:
        slope, power = self.huber_slope, self.tweedie_variance_power
        if not (isinstance(slope, numbers.Real) and 0 < slope < np.inf):
            raise ValueError(f"huber_slope must be positive and finite; got {slope!r}.")
        if not (isinstance(power, numbers.Real) and 1 <= power < 2):
            raise ValueError(
                f"tweedie_variance_power must be at least 1 and below 2; got {power!r}."
            )
        self._require_flags("ndcg_exp_gain")
        # One type for each, so that kernels compile once.
        object.__setattr__(self, "quantile_alpha", check_levels(self.quantile_alpha))
        object.__setattr__(self, "huber_slope", float(slope))
        object.__setattr__(self, "tweedie_variance_power", float(power))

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

    def why_unsuitable(self) -> str | None:
        """Say why the loss does not suit these classes and columns of `y`, or return None."""
        if self.n_classes is None:
            return None
        default = "multi:softprob" if self.n_classes > 2 else "binary:logistic"
        return f"is not for classification: use {default!r}"

    def present_targets(self, y: Array) -> Array:
        """Return a copy of the targets for a user's metric, of shape (n_rows, n_targets)."""
        return y.T.astype(np.float64 if self.n_classes is None else np.int64)

    def check_targets(self, y: Array) -> None:
        """Raise a ValueError if finite targets lie outside the loss's domain."""

    def margin_of(self, base_score: ArrayLike) -> Array:
        """Turn a `base_score`, one for all outputs or one for each, into an intercept."""
        score = np.asarray(base_score, np.float64)
        n_columns = self.n_outputs + self.link.extra_columns
        if score.shape not in ((), (1,), (n_columns,)):
            raise ValueError(
                f"base_score must be one number or one for each of the {n_columns} outputs; "
                f"got shape {score.shape}."
            )
        scores = np.full(n_columns, score)
        for link, each in zip(self.link.parts or [self.link] * n_columns, scores, strict=True):
            if not link.lower < each < link.upper:
                raise ValueError(
                    f"With objective {self.name!r}, base_score must lie strictly between "
                    f"{link.lower} and {link.upper}; got {base_score!r}."
                )
        return self.link.forward(scores)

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
        return margins_of_means(self.link, means)

    def row_losses(self, y: Array, margins: Array) -> Array:
        """Return each row's loss, averaged over its outputs, if it is that row's alone."""
        raise NotImplementedError(f"The loss of {self.name!r} is not a sum over rows.")

    def find_pairs(self, rows: Rows, margins: Array) -> Array:
        """Return all the unweighted gradients and hessians, of shape (n_outputs, n_rows, 2)."""
        n_outputs, n_rows = margins.shape
        pairs = np.empty((n_outputs, 2 * n_rows))
        self.write_gradients(rows.y, margins, self.summarize(rows, margins, 1), pairs, 0, n_rows)
        return pairs.reshape(n_outputs, n_rows, 2)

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

    def _require_flags(self, *names: str) -> None:
        for name in names:
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False; got {value!r}.")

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


def margins_of_means(link: Link, means: Array) -> Array:
    """Apply a link to means, which may lie at the edge of its range."""
    means = np.where(means <= link.lower, link.lower + _EDGE, means)
    return link.forward(np.where(means >= link.upper, link.upper - _EDGE, means))


def average_outputs(values: Array) -> Array:
    """Average one output after another: NumPy's own order would depend on the number of rows."""
    return values[0] if len(values) == 1 else functools.reduce(np.add, values) / len(values)


def check_levels(quantile_alpha: ArrayLike) -> tuple[float, ...]:
    """Return the levels of one or more quantiles, or raise a ValueError."""
    problem = ValueError(
        "quantile_alpha must be a number strictly between 0 and 1, or an increasing list of "
        f"them; got {quantile_alpha!r}."
    )
    try:
        levels = np.atleast_1d(np.asarray(quantile_alpha, np.float64))
    except (TypeError, ValueError):
        raise problem from None
    if levels.ndim != 1 or len(levels) == 0 or not np.all(np.diff(np.r_[0, levels, 1]) > 0):
        raise problem
    return tuple(levels.tolist())
