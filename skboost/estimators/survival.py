"""The survival estimator."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skboost.backend import DeviceArrays, Targets
from skboost.estimators.base import BaseBooster, Rounds
from skboost.estimators.docstrings import lists_shared_sections
from skboost.inputs import check_weights
from skboost.inputs.arguments import Arguments
from skboost.inputs.survival import read_survival_targets
from skboost.losses import Loss, Objective, make_loss
from skboost.losses.survival import Survival, bounds_loss
from skboost.metrics import make_metric
from skboost.parameters.fields import declares_parameters
from skboost.parameters.rules import Rule
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.exp import exp_each
from skboost.storage.state import FitState


@dataclasses.dataclass(frozen=True, eq=False)
class SurvivalCurve:
    """One row's chance to outlive a time. Call it with any times; `y` is its value at each `x`."""

    x: Array
    _find: Callable[[Array], Array] = dataclasses.field(repr=False)

    def __call__(self, times: ArrayLike) -> Any:
        return self._find(_check_times(times)).reshape(np.shape(times))[()]

    @property
    def y(self) -> Array:
        """The chance to outlive each time in `x`."""
        return self(self.x)


@lists_shared_sections
@declares_parameters
class SKBoostSurvival(BaseBooster):
    """Gradient-boosted trees for the time to an event, which some rows have not had yet.

    `y` is a structured array or a frame of an event indicator and a time, as in scikit-survival,
    or two columns with the lower and the upper bound of each time. `predict` gives a risk, which
    is higher the sooner the event.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    unique_times_ : ndarray of shape (n_times,)
        The times of the training rows' events.
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from skboost import SKBoostSurvival
    >>> X = np.random.default_rng(0).random((200, 3))
    >>> times = 1 + 9 * X[:, 0]
    >>> y = np.rec.fromarrays([times < 8, np.minimum(times, 8)], names="event,time")
    >>> SKBoostSurvival(n_estimators=10).fit(X, y).predict_survival_function(X, [2, 5]).shape
    (200, 2)
    """

    __module__ = "skboost"
    _kind = "survival"

    objective: Annotated[
        str | Objective | None,
        Rule("str or Objective"),
        'With "survival:cox", the risk is a hazard ratio. With "survival:aft", which also takes '
        "left- and interval-censored rows, it is one over the predicted time.",
    ] = "survival:cox"
    aft_loss_distribution: Annotated[
        str,
        Rule('{"normal", "logistic", "extreme"}'),
        "The noise in the logarithm of time: times are log-normal, log-logistic or Weibull.",
    ] = "normal"
    aft_loss_distribution_scale: Annotated[float, Rule("float"), "The scale of that noise."] = 1.0

    def predict_time(
        self, X: Any, *, base_margin: ArrayLike | None = None, iteration_range: Rounds = None
    ) -> Array:
        """Predict the time of the event, with "survival:aft". The parameters are `predict`'s.

        Returns
        -------
        ndarray of shape (n_rows,)
            The exponential of the margin, as XGBoost predicts. It is the median time, or with the
            distribution "extreme" the time that 37% outlive.
        """
        state = self._fitted_state()
        if not _models_time(state):
            raise ValueError(
                "Cox's model predicts no time. Use predict_survival_function, or 'survival:aft'."
            )
        return exp_each(self._find_margins(state, X, base_margin, iteration_range))

    def predict_survival_function(
        self,
        X: Any,
        times: ArrayLike | None = None,
        *,
        return_array: bool = False,
        base_margin: ArrayLike | None = None,
    ) -> Array:
        """Predict each row's chance that its event comes after a time.

        Parameters
        ----------
        X, base_margin
            As for `predict`.
        times : array-like of shape (n_times,), optional
            Where to evaluate the curves. Cox's stay level after the last of `unique_times_`.
        return_array : bool, default=False
            Without `times`, evaluate them at `unique_times_`.

        Returns
        -------
        ndarray of shape (n_rows, n_times), or (n_rows,)
            Without times, a function of time for each row, as in scikit-survival.
        """
        state = self._fitted_state()
        margins = self._find_margins(state, X, base_margin)
        find = partial(_make_fitted_loss(state).objective.find_survival, state.baseline_hazard)
        if times is None and not return_array:
            known = _list_times(state)
            curves = [SurvivalCurve(known, partial(find, each)) for each in margins[:, None]]
            return np.array(curves, object)
        return find(margins, _list_times(state) if times is None else _check_times(times))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        base_margin: ArrayLike | None = None,
    ) -> float:
        """Return Harrell's concordance index. The parameters are those of `fit`.

        Returns
        -------
        float
            Of the pairs of rows whose order in time is known, the share that is predicted.
        """
        state = self._fitted_state()
        margins = self._find_margins(state, X, base_margin)
        targets = self._read_targets(y, sample_weight, len(margins))
        return targets.score(make_metric("concordance", _make_fitted_loss(state)), margins[:, None])

    @property
    def unique_times_(self) -> Array:
        """The times of the training rows' events, rising. For an interval, its end."""
        return _list_times(self._fitted_state())

    def _report(self, state: FitState, margins: Array) -> Array:
        return super()._report(state, -margins if _models_time(state) else margins)

    def _report_on_device(self, state: FitState, margins: Any, arrays: DeviceArrays) -> Any:
        return arrays.from_host(self._report(state, arrays.to_host(margins)), margins)

    def _train(self, given: Arguments, *arguments: Any) -> Self:
        # On a copy, so that the estimator changes in one step or not at all.
        state = BaseBooster._train(self._snapshot(), given, *arguments)._fitted_state()
        margins = self._find_margins(state, given.X, given.base_margin)
        rows = self._read_targets(given.y, given.sample_weight, len(margins)).rows
        baseline = _make_fitted_loss(state).objective.estimate_baseline(rows, margins)
        self._state = dataclasses.replace(state, baseline_hazard=baseline)
        return self

    def _settle_sets(self, sets: list[Arguments]) -> list[Arguments]:
        return [each._replace(y=read_survival_targets(each.y, each.name("y"))) for each in sets]

    def _make_loss(self, classes: Array | None, n_targets: int) -> Loss:
        loss = make_loss(
            "survival:cox" if self.objective is None else self.objective,
            n_targets=n_targets,
            aft_loss_distribution=self.aft_loss_distribution,
            aft_loss_distribution_scale=self.aft_loss_distribution_scale,
            max_delta_step=self.max_delta_step,
        )
        if not isinstance(loss.objective, Survival):
            raise ValueError(
                f"Objective {loss.name!r} ignores censoring. Use 'survival:cox' or 'survival:aft'."
            )
        return loss

    def _find_margins(
        self, state: FitState, X: Any, base_margin: Any, iteration_range: Rounds = None
    ) -> Array:
        return self._to_host(self._predict_margins(state, X, base_margin, iteration_range)[0])[:, 0]

    def _read_targets(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        bounds = read_survival_targets(y)
        if len(bounds) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {len(bounds)}.")
        weights = check_weights(self._to_host(sample_weight), n_rows)
        return Targets(loss=bounds_loss(), y=bounds, weights=weights)


def _models_time(state: FitState) -> bool:
    return state.objective == "survival:aft"


def _make_fitted_loss(state: FitState) -> Loss:
    if state.objective not in ("survival:cox", "survival:aft"):
        raise ValueError(f"The model's objective, {state.objective!r}, is not for survival.")
    return make_loss(state.objective, n_targets=2, **state.objective_options)


def _list_times(state: FitState) -> Array:
    if state.baseline_hazard is None:
        raise AttributeError(
            "unique_times_ is set only by a fit that has finished. Pass times instead."
        )
    return state.baseline_hazard[0]


def _check_times(times: ArrayLike) -> Array:
    values = np.atleast_1d(times)
    if values.ndim != 1 or values.dtype.kind not in "iuf" or not (values >= 0).all():
        raise ValueError("times must be a list of numbers that are 0 or more, in the unit of y.")
    return values.astype(np.float64)
