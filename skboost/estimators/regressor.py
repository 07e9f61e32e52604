"""The regressor."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from skboost.datasets.contract import FitData
from skboost.datasets.disk.source import open_arguments
from skboost.estimators.base import BaseBooster
from skboost.estimators.docstrings import lists_shared_sections
from skboost.fitting.intervals import fit_with_intervals, predict_interval
from skboost.fitting.setup import Setup
from skboost.inputs import Table
from skboost.inputs.frames import as_plain_frame
from skboost.inputs.messages import show, warn
from skboost.losses import Loss, Objective, find_link, make_loss
from skboost.metrics import EvalMetric
from skboost.parameters import rules
from skboost.parameters.declaration import Auto
from skboost.parameters.fields import declares_parameters
from skboost.parameters.rules import Rule
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState

# The objective, and the family of metrics, that read each option.
_USERS_OF_OPTIONS = {
    "quantile_alpha": ("reg:quantileerror", "quantile"),
    "huber_slope": ("reg:pseudohubererror", "mphe"),
    "tweedie_variance_power": ("reg:tweedie", "tweedie"),
}


@lists_shared_sections
@declares_parameters
class SKBoostRegressor(RegressorMixin, BaseBooster):
    """Gradient-boosted trees for one or several numeric targets.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skboost import SKBoostRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> SKBoostRegressor(n_estimators=10).fit(X, y).predict(X).shape
    (442,)
    """

    __module__ = "skboost"
    _kind = "regressor"

    objective: Annotated[
        str | Objective | Callable[..., Any] | None,
        Rule("str, Objective or callable"),
        'Or "reg:squaredlogerror", "reg:logistic", "reg:absoluteerror", "reg:mape", '
        '"reg:pseudohubererror", "reg:quantileerror", "count:poisson", "reg:gamma", "reg:tweedie",'
        " a plugin's name, an `Objective`, or a function ``(y_true, margins) -> (gradient, "
        "hessian)``.",
    ] = "reg:squarederror"
    quantile_alpha: Annotated[
        float | Sequence[float],
        Rule("float or list of float"),
        "The quantile of `reg:quantileerror`, or several in increasing order.",
    ] = 0.5
    huber_slope: Annotated[
        float, rules.POSITIVE, "The residual at which `reg:pseudohubererror` turns linear."
    ] = 1.0
    tweedie_variance_power: Annotated[
        float,
        rules.number("a number from 1 to below 2", lambda value: 1 <= value < 2),
        "The power of `reg:tweedie`, from 1 (Poisson) to below 2 (gamma).",
    ] = 1.5
    match_total: Annotated[
        bool | Auto,
        rules.FLAG | rules.AUTO,
        "Whether to move the intercept after the last round, so that the training rows have their "
        'true total. It takes an objective that predicts a mean through a log link. `"auto"` does '
        'so if `n_estimators` is `"auto"`.',
    ] = "auto"
    coverage: Annotated[
        float | None,
        rules.SHARE | rules.none("for no intervals"),
        "The share of new targets that [`predict_interval`](guide.md#prediction-intervals) holds.",
    ] = None

    def predict_interval(self, X: Any, *, base_margin: ArrayLike | None = None) -> Array:
        """Predict for each row a range that holds its target with the chance `coverage`.

        The chance is an average over new rows that are like those of `fit`. The parameters are
        those of `predict`.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and the upper end.
        """
        state = self._fitted_state()
        if state.interval_forest is None:
            raise ValueError(
                "The model was fitted without intervals. Set coverage=0.9, and fit it."
            )
        X, options = self._encode_rows(state, X, base_margin)
        predictions = self._report(state, state.forest.predict_margins(X, **options))
        table = Table(X, options["absent_is_missing"])
        return predict_interval(state, table, predictions, self.n_jobs)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        base_margin: ArrayLike | None = None,
    ) -> float:
        """Return the share of the loss that the model explains. The parameters are those of `fit`.

        Returns
        -------
        float
            R², averaged over the targets. For quantiles, which R² would pull to the mean, the
            share of the pinball loss (`sklearn.metrics.d2_pinball_score`), averaged over them.
        """
        from sklearn.metrics import d2_pinball_score, r2_score  # Slow to import.

        X, y, sample_weight, base_margin = open_arguments(X, y, sample_weight, base_margin)
        fitted = self._snapshot()
        fitted._check_scored_targets(y)
        state, predictions = fitted._fitted_state(), fitted.predict(X, base_margin=base_margin)
        y, predictions, weights = map(self._to_host, (y, predictions, sample_weight))
        y = as_plain_frame(y)
        if find_link(state.link).parts:
            predictions = predictions[:, 0]  # The first parameter of a distribution is its centre.
        # A model of format 1 has the objective's name, but not its options.
        has_levels = "quantile_alpha" in state.objective_options
        if not (has_levels or state.objective == "reg:quantileerror"):
            return float(r2_score(y, predictions, sample_weight=weights))
        levels = np.atleast_1d(
            state.objective_options.get("quantile_alpha", self.quantile_alpha)
        ).tolist()
        columns = predictions.T if state.sorts_outputs else [predictions]
        if len(levels) != len(columns):
            raise ValueError(
                f"The model predicts {len(columns)} quantile(s), but quantile_alpha has been set "
                f"to {show(levels)} since. Fit it again."
            )
        shares = [
            d2_pinball_score(y, column, sample_weight=weights, alpha=level)
            for level, column in zip(levels, columns, strict=True)
        ]
        return float(np.mean(shares))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit_rows(self, setup: Setup, data: FitData) -> FitState:
        if self.coverage is None:
            return super()._fit_rows(setup, data)
        return fit_with_intervals(setup, data, float(self.coverage))

    def _make_loss(self, classes: Array | None, n_targets: int) -> Loss:
        loss = make_loss(
            "reg:squarederror" if self.objective is None else self.objective,
            n_targets=n_targets,
            quantile_alpha=self.quantile_alpha,
            huber_slope=self.huber_slope,
            tweedie_variance_power=self.tweedie_variance_power,
            max_delta_step=self.max_delta_step,
        )
        if loss.needs_groups:
            raise ValueError(f"Objective {loss.name!r} is for ranking: use SKBoostRanker.")
        self._warn_of_unused_options(loss)
        return loss

    def _warn_of_unused_options(self, loss: Loss) -> None:
        metrics = self.eval_metric
        names = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
        if any(isinstance(name, EvalMetric) for name in names):
            return
        families = {name.split("-")[0] for name in names if isinstance(name, str)}
        for option, (objective, family) in _USERS_OF_OPTIONS.items():
            value = getattr(self, option)
            is_set = not np.array_equal(value, getattr(SKBoostRegressor, option))
            if is_set and option not in loss.options and family not in families:
                warn(
                    f"{option}={show(value)} has no effect with objective {loss.name!r}. Set "
                    f"objective={objective!r}, or leave {option} out."
                )
