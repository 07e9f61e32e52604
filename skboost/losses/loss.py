"""An objective as one fit uses it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skboost.losses.compiled import CompiledObjective
from skboost.losses.custom import Function, ObjectiveError, check_derivatives
from skboost.losses.kernels import LossCall
from skboost.losses.leaves import TargetScales, weigh_rows
from skboost.losses.links import Link, find_link, margins_of_means
from skboost.losses.objective import Objective, default_objective
from skboost.losses.options import check_levels
from skboost.runtime.compiling.compile import Array, find_address, read_only
from skboost.runtime.numerics.quantile import weighted_quantile
from skboost.runtime.numerics.rows import Rows
from skboost.runtime.packages.published import is_customised, overrides

_HESSIAN_SCALES = {"identity": "unit", "logit": "probability"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Loss:
    """An `Objective`, bound to the classes and columns of a fit. `make_loss` builds one.

    It holds no rows and has no subclass. It hands the objective its arrays, checks what comes back,
    and states the objective's traits. Here `y` has shape (n_targets, n_rows) and `margins`
    (n_outputs, n_rows), so that each output's are contiguous. The `pairs` of an output are its
    gradients and hessians, interleaved.

    Attributes
    ----------
    objective : Objective
        The fit's own copy.
    name : str
        The objective's, or "custom" for a callable.
    n_classes : int or None
        None unless `y` holds class codes.
    n_targets : int
        The number of columns of `y`.
    classes : ndarray or None
        The labels that the codes stand for.
    quantile_alpha, huber_slope, tweedie_variance_power, ndcg_exp_gain
        As on the estimator, for the metrics.
    options : dict
        Those of the objective's options that are also parameters of an estimator, as plain data.
    target_scales : TargetScales
        What refitted leaves need to know of the whole table.
    """

    objective: Objective
    name: str
    n_classes: int | None = None
    n_targets: int = 1
    classes: Array | None = None
    quantile_alpha: tuple[float, ...] = (0.5,)
    huber_slope: float = 1.0
    tweedie_variance_power: float = 1.5
    ndcg_exp_gain: bool = True
    options: Mapping[str, Any] = field(default_factory=dict)
    target_scales: TargetScales = field(default_factory=TargetScales)

    @cached_property
    def link(self) -> Link:
        """How margins become predictions."""
        return find_link(self.objective.choose_link(self.n_classes))

    @cached_property
    def n_outputs(self) -> int:
        """The number of trees in a round."""
        if self.link.over_classes:
            return (self.n_classes or 0) - self.link.extra_columns
        return len(self.link.parts) or self._n_separate_targets * (len(self.leaf_levels) or 1)

    @cached_property
    def leaf_levels(self) -> tuple[float, ...]:
        """The quantiles to which leaves are refitted, if any."""
        levels = self.objective.leaf_quantiles
        return check_levels("leaf_quantiles", levels) if np.size(levels) else ()

    @cached_property
    def sorts_outputs(self) -> bool:
        """Whether `predict` sorts each row, so that quantiles never cross."""
        return len(self.leaf_levels) > 1

    @cached_property
    def refits_leaves(self) -> bool:
        """Whether a leaf's value is replaced by a quantile of its residuals."""
        return bool(self.leaf_levels)

    @cached_property
    def needs_groups(self) -> bool:
        """Whether rows must come with their queries."""
        return self.objective.task == "ranking"

    @property
    def is_function(self) -> bool:
        """Whether the objective is a user's function, which gives gradients but no loss."""
        return isinstance(self.objective, Function)

    @cached_property
    def couples_rows(self) -> bool:
        """Whether a row's gradient depends on other rows. The `summary` then is all the pairs."""
        return self.needs_groups or (self._built_in is not None and self._built_in.couples_rows)

    @cached_property
    def row_wise(self) -> bool:
        """Whether partitions can be worked on apart, given only means over the whole table."""
        return not (self.couples_rows or self.refits_leaves)

    @cached_property
    def summarizes_each_round(self) -> bool:
        """Whether the `summary` depends on the margins. If not, one serves a whole fit."""
        built_in = self._built_in
        return self.couples_rows or (built_in is not None and built_in.rescales_each_round)

    @property
    def has_kernels(self) -> bool:
        """Whether `prepare_call` can serve compiled rounds."""
        if (own := self._compiled) is None or not (own.gradient_kernel or self.link.over_classes):
            return False
        return not self.summarizes_each_round or own.summary_kernel is not None

    @property
    def is_robust(self) -> bool:
        """Whether a large residual's gradient is hardly more than its sign."""
        return self.objective.is_robust or self.refits_leaves

    @property
    def hessian_scale(self) -> str | None:
        """What a row's hessian is about: "unit", "probability", or None for anything else."""
        if self.objective.hessian_scale != "auto":
            return self.objective.hessian_scale
        return _HESSIAN_SCALES.get(self.link.name) if self.row_wise and not self.is_robust else None

    @property
    def default_max_delta_step(self) -> float:
        """What the trees use unless the user sets `max_delta_step`."""
        return self._built_in.default_max_delta_step if self._built_in else 0.0

    @property
    def default_metric(self) -> Any:
        """The metric that goes with the loss."""
        metric = self.objective.default_metric
        # A mean over rows cannot be taken query by query.
        return "ndcg" if self.needs_groups and metric == "loss" else metric

    @property
    def tuning_metric(self) -> Any:
        """The metric by which "auto" chooses. It must not move in steps."""
        if self.couples_rows:
            return self.default_metric
        if self._built_in is None or is_customised(self.objective, "loss", "default_metric"):
            return "loss"
        return self._built_in.tuning_metric

    @property
    def has_intercept(self) -> bool:
        """False if adding a constant to all margins changes nothing."""
        return self.objective.has_intercept and not self.needs_groups

    @property
    def starts_from_quantiles(self) -> bool:
        """Whether the intercept is quantiles of the targets, and does not follow from means."""
        return self.refits_leaves and not self._states_intercept

    @property
    def intercept_is_rough(self) -> bool:
        """Whether `estimate_intercept` is only where a search by the gradients starts."""
        if self._compiled is not None:
            return self._compiled.intercept_is_rough and not is_customised(
                self.objective, "intercept"
            )
        return overrides(self.objective, "gradients", "intercept")

    def why_unsuitable(self) -> str | None:
        """Say why the objective does not suit these classes and columns of `y`, or return None."""
        task, wanted, n_classes = self.objective.task, self.objective.n_targets, self.n_classes
        if task not in ("regression", "classification", "ranking"):
            return f"states task={task!r}, not 'regression', 'classification' or 'ranking'"
        if self.objective.hessian_scale not in ("auto", None, *_HESSIAN_SCALES.values()):
            return "must state hessian_scale as 'auto', 'unit', 'probability' or None"
        if task == "classification" and n_classes is None:
            return "needs classes: use SKBoostClassifier"
        if task != "classification" and n_classes is not None:
            return f"is not for classification: use {default_objective(n_classes)!r}"
        if self.sorts_outputs and self.n_targets > 1:
            return "takes several quantiles or several columns of y, not both: fit a model for each"
        if (self._has_columns or self.needs_groups or wanted > 1) and self.n_targets != wanted:
            columns = f"{wanted} columns" if wanted > 1 else "one column"
            return f"takes {columns} of y, not {self.n_targets}"
        if self.refits_leaves and (self.link.name != "identity" or wanted > 1 or self.needs_groups):
            return "has leaf_quantiles, which take the link 'identity' and one target at a time"
        if self.n_outputs >= 1 and self.link.suits(self.n_outputs, n_classes):
            return None
        if (n_classes or 0) > 2 and self.link.name in ("logit", "step"):
            return f"takes two classes, but y has {n_classes}: use 'multi:softprob'"
        needs = task if n_classes is None else f"{n_classes} class(es)"
        return f"has the link {self.link.name!r}, which does not suit {needs}"

    def check_targets(self, y: Array) -> None:
        """Raise a ValueError if finite targets lie outside the loss's domain."""
        try:
            for target in self._split_targets(y):
                self.objective.check_targets(target)
        except ValueError as error:
            if str(error).startswith(f"Objective {self.name!r}"):
                raise
            raise ValueError(f"Objective {self.name!r} cannot take this y: {error}") from error

    def present_targets(self, y: Array) -> Array:
        """Return a copy of the targets for a user's metric, of shape (n_rows, n_targets)."""
        y = self._built_in.present_targets(y) if self._built_in else y
        return y.T.astype(np.float64 if self.n_classes is None else np.int64)

    def margin_of(self, base_score: ArrayLike) -> Array:
        """Turn a `base_score`, one for all outputs or one for each, into an intercept."""
        is_margin = self._built_in is not None and self._built_in.base_score_is_margin
        link = find_link("identity") if is_margin else self.link
        score = np.asarray(base_score, float)
        n_columns = self.n_outputs + link.extra_columns
        if score.shape not in ((), (1,), (n_columns,)):
            raise ValueError(
                f"base_score must be one number or one for each of the {n_columns} outputs; "
                f"got shape {score.shape}."
            )
        scores = np.full(n_columns, score)
        for own, each in zip(link.parts or [link] * n_columns, scores, strict=True):
            if not own.lower < each < own.upper:
                raise ValueError(
                    f"With objective {self.name!r}, base_score must lie strictly between "
                    f"{own.lower} and {own.upper}; got {base_score!r}."
                )
        return link.forward(scores)

    def predict(self, margins: Array, n_threads: int = 1) -> Array:
        """Turn margins of shape (n_rows, n_outputs) into predictions of that shape."""
        predictions = self.link.inverse(margins, n_threads)
        return np.sort(predictions, axis=1) if self.sorts_outputs else predictions

    def estimate_intercept(self, rows: Rows, class_weights: Array | None) -> Array:
        """Return the constant margins that suit the rows best."""
        if not self.has_intercept:
            return np.zeros(self.n_outputs)
        if self.starts_from_quantiles:
            return np.array(
                [
                    weighted_quantile(
                        rows.y[output % len(rows.y)],
                        self.leaf_weights(rows, output),
                        self.leaf_level(output),
                    )
                    for output in range(self.n_outputs)
                ]
            )
        terms = self.intercept_terms(rows.y, class_weights)
        return self.intercept_from(np.array([rows.mean(term) for term in terms]))

    def intercept_terms(self, y: Array, class_weights: Array | None) -> Iterator[Array]:
        """Yield the arrays, a value for each row, whose weighted means `intercept_from` takes."""
        if self.link.over_classes:
            for code in range(self.n_classes or 0):
                yield (y[0] == code) * (1.0 if class_weights is None else class_weights[code])
            return
        for target in self._split_targets(y):
            terms = np.atleast_2d(np.asarray(self.objective.intercept_terms(target), np.float64).T)
            # First the mean class weight, by which `intercept_from` divides. 0 stands for none.
            if class_weights is None:
                yield from (np.zeros(len(target)), *terms)
            else:
                factors = np.where(target == 1, class_weights[1], class_weights[0])
                yield from (factors, *(factors * terms))

    def intercept_from(self, means: Array) -> Array:
        """Turn the means of `intercept_terms` into margins."""
        if self.link.over_classes:
            by_target = [means / math.fsum(means)]
        else:
            blocks = means.reshape(self._n_separate_targets, -1)
            by_target = [block[1:] / (block[0] or 1.0) for block in blocks]
        find = self.objective.intercept if self._states_intercept else self._guess_intercept
        margins = np.hstack([find(each) for each in by_target]).astype(np.float64)
        if margins.shape != (self.n_outputs,) or not (self._compiled or np.isfinite(margins).all()):
            raise ValueError(
                f"Objective {self.name!r} must return {self.n_outputs} finite margin(s) as its "
                f"intercept; got {margins}."
            )
        return margins

    def row_losses(self, y: Array, margins: Array) -> Array:
        """Return each row's loss, averaged over the targets."""
        total = np.zeros(y.shape[1])
        for target, margin, _ in self._split(y, margins):
            losses = np.asarray(self.objective.loss(target, margin), np.float64)
            if losses.shape != total.shape:
                raise ValueError(
                    f"Objective {self.name!r} must return a loss for each of the {len(total)} "
                    f"rows; got shape {losses.shape}."
                )
            total += losses
        return total / self._n_separate_targets

    def summarize(self, rows: Rows, margins: Array, n_threads: int) -> Any:
        """Work out what a round's gradients need to know of all the rows together."""
        if not self.couples_rows:
            return self.summary_from(list(map(rows.mean, self.scale_terms(rows.y, margins))))
        if self._compiled is not None:
            return self._compiled.compute_pairs(rows, margins, n_threads)
        pairs = np.empty((*margins.shape, 2))
        queries, weights = rows.queries, None if self.needs_groups else rows.weights
        blocks: Any = (
            [slice(None)] if queries is None else np.split(queries.order, queries.bounds[1:-1])
        )
        for block in blocks:
            own = np.empty_like(pairs[:, block], order="C")
            self._call_gradients(
                rows.y[:, block], margins[:, block], own.reshape(len(own), -1), [], weights
            )
            pairs[:, block] = own
        return pairs.reshape(len(margins), -1)

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        """Yield the arrays, a value for each row, whose weighted means `summary_from` takes."""
        if self._built_in is None:
            return iter(())
        return self._built_in.scale_terms(self.target_scales.clip_targets(y, margins), margins)

    def summary_from(self, means: list[float]) -> list[Any]:
        """Turn the means of `scale_terms` into the `summary`."""
        return self._built_in.scales_from(means) if self._built_in else means

    def write_gradients(
        self, y: Array, margins: Array, summary: Any, pairs: Array, start: int, stop: int
    ) -> None:
        """Write the unweighted gradients of a range of rows to `pairs`, (n_outputs, 2 * n_rows)."""
        if self.couples_rows:
            pairs[:, 2 * start : 2 * stop] = summary[:, 2 * start : 2 * stop]
        elif self._compiled is not None:
            self._compiled.write_gradients(y, margins, summary, pairs, start, stop)
        else:
            own = pairs[:, 2 * start : 2 * stop]
            self._call_gradients(y[:, start:stop], margins[:, start:stop], own, summary, None)

    def prepare_call(self, rows: Rows, margins: Array) -> LossCall:
        """Return the means for a kernel to do `summarize` and `write_gradients` in one run."""
        own = self._compiled
        assert own is not None
        arrays = own.arrange_rows(rows, self.summarize(rows, margins, 1), self.n_outputs)
        arrays, row = arrays._replace(far=self.target_scales.tabulate(self.n_outputs)), np.empty(0)
        return LossCall(
            find_address(own.gradient_kernel, row, row, row, row) if own.gradient_kernel else 0,
            find_address(own.summary_kernel, arrays, margins) if own.summary_kernel else 0,
            arrays,
        )

    def find_pairs(self, rows: Rows, margins: Array) -> Array:
        """Return all the unweighted gradients and hessians, of shape (n_outputs, n_rows, 2)."""
        n_outputs, n_rows = margins.shape
        pairs = np.empty((n_outputs, 2 * n_rows))
        self.write_gradients(rows.y, margins, self.summarize(rows, margins, 1), pairs, 0, n_rows)
        return pairs.reshape(n_outputs, n_rows, 2)

    def leaf_level(self, output: int) -> float:
        """Return the quantile to which an output's leaves are refitted."""
        return self.leaf_levels[output % len(self.leaf_levels)]

    def leaf_weights(self, rows: Rows, output: int) -> Array:
        """Return each row's weight in such a quantile. Any sum of them is exact."""
        target = output % len(rows.y)
        factors = self.objective.quantile_weights(rows.y[target])
        return weigh_rows(rows, factors, self.target_scales, target)

    @cached_property
    def _built_in(self) -> CompiledObjective | None:
        return self.objective if isinstance(self.objective, CompiledObjective) else None

    @cached_property
    def _compiled(self) -> CompiledObjective | None:
        """The objective, if its kernels give its gradients."""
        return None if is_customised(self.objective, "gradients") else self._built_in

    @property
    def _n_separate_targets(self) -> int:
        return self.n_targets // self.objective.n_targets

    @property
    def _has_columns(self) -> bool:
        """Whether a target has several margins, which the objective takes together."""
        return self.link.over_classes or bool(self.link.parts) or self.sorts_outputs

    @property
    def _states_intercept(self) -> bool:
        return type(self.objective).intercept is not Objective.intercept

    def _guess_intercept(self, means: Array) -> Array:
        if self.link.over_classes:
            return margins_of_means(self.link, means)
        first, *others = self.link.parts or [self.link]
        return np.r_[margins_of_means(first, means[:1]), np.zeros(len(others))]

    def _call_gradients(
        self, y: Array, margins: Array, pairs: Array, scales: list[float], weights: Array | None
    ) -> None:
        for target, margin, outputs in self._split(y, margins):
            built_in = self._built_in
            objective = built_in.within(scales[outputs], weights) if built_in else self.objective
            try:
                result = objective.gradients(target, margin)
                pairs[outputs, ::2], pairs[outputs, 1::2] = check_derivatives(result, margin.shape)
            except ObjectiveError as error:
                raise ValueError(
                    f"Objective {self.name!r} returned {error}, in a block of rows."
                ) from None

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
