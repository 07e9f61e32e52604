"""The metrics that skboost publishes."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from skboost.losses import Loss, regression
from skboost.losses.options import check_levels, check_number, check_positive, check_power
from skboost.losses.ranking import check_relevance
from skboost.losses.survival import AFT, Cox, Survival
from skboost.metrics import curves, means, ranking, survival
from skboost.metrics.compiled import CompiledMean, CompiledMetric
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.rows import Rows


class ObjectiveLoss(CompiledMean):
    """``loss``: the mean of the objective's own loss."""

    takes_margins = True

    @property
    def is_log_loss(self) -> bool:  # type: ignore[override]
        """Whether the objective gives probabilities of labels."""
        return self._loss.n_classes is not None and self._loss.link.name != "step"

    def _function(self, y: Array, margins: Array) -> Array:
        return self._loss.row_losses(y, margins)[None]

    def _find_remedy(self, loss: Loss) -> Any:
        return loss.default_metric if loss.couples_rows else None


class _Error(CompiledMean):
    """A metric that compares each column of `y` with its own prediction."""

    # What takes its place for a probability for each class.
    _for_classes: ClassVar[str] = "mlogloss"

    def _find_remedy(self, loss: Loss) -> Any:
        return self._for_classes if loss.link.over_classes else super()._find_remedy(loss)


class RMSE(_Error):
    """``rmse``: root mean squared error."""

    _function, is_root = staticmethod(means.squared_error), True


class RMSLE(_Error):
    """``rmsle``: root mean squared error of log(1 + y)."""

    _function, _domain = staticmethod(regression.squared_log_error), "greater than -1"
    is_root = True


class MAE(_Error):
    """``mae``: mean absolute error."""

    _function = staticmethod(means.absolute_error)


class MAPE(_Error):
    """``mape``: mean absolute error relative to y, as a fraction."""

    _function = staticmethod(means.relative_error)


class MPHE(_Error):
    """``mphe``: mean pseudo-Huber error, at `huber_slope` or by default at the fit's."""

    def __init__(self, huber_slope: float | None = None) -> None:
        self.huber_slope = huber_slope

    def adapt(self, name: str, loss: Loss) -> None:
        super().adapt(name, loss)
        slope = loss.huber_slope if self.huber_slope is None else self.huber_slope
        slope = check_positive(_describe(self, "huber_slope"), slope)
        self._function = partial(regression.pseudo_huber, slope=slope)


class Pinball(_Error):
    """``quantile``: pinball loss, at `quantile_alpha` or by default at the fit's."""

    def __init__(self, quantile_alpha: float | Sequence[float] | None = None) -> None:
        self.quantile_alpha = quantile_alpha

    def adapt(self, name: str, loss: Loss) -> None:
        super().adapt(name, loss)
        own = self.quantile_alpha
        levels = loss.quantile_alpha if own is None else check_levels("quantile_alpha", own)
        if len(levels) > 1 and loss.n_targets > 1:
            raise ValueError(
                "With several columns of y, eval_metric 'quantile' takes one quantile."
            )
        if loss.sorts_outputs and len(levels) != loss.n_outputs:
            raise ValueError(f"eval_metric 'quantile' must have the fit's {loss.n_outputs} levels.")
        self._function = partial(regression.pinball, levels=levels)


class PoissonNLL(_Error):
    """``poisson-nloglik``: the negative log-likelihood of counts."""

    _function, _domain = staticmethod(means.poisson_nloglik), "non-negative"


class PoissonDeviance(_Error):
    """``poisson-deviance``: mean Poisson deviance."""

    _function, _domain = staticmethod(partial(means.tweedie_deviance, power=1.0)), "non-negative"


class GammaNLL(_Error):
    """``gamma-nloglik``: the negative log-likelihood of positive amounts."""

    _function, _domain = staticmethod(means.gamma_nloglik), "positive"


class GammaDeviance(_Error):
    """``gamma-deviance``: mean gamma deviance."""

    _function, _domain = staticmethod(means.gamma_deviance), "positive"


class TweedieNLL(_Error):
    """``tweedie-nloglik``: the negative log-likelihood, at `power` or by default at the fit's."""

    _of_power: Any = staticmethod(means.tweedie_nloglik)
    _domain = "non-negative"

    def __init__(self, power: float | None = None) -> None:
        self.power = power

    def adapt(self, name: str, loss: Loss) -> None:
        super().adapt(name, loss)
        power = loss.tweedie_variance_power if self.power is None else self.power
        self._function = partial(self._of_power, power=check_power(_describe(self, "power"), power))


class TweedieDeviance(TweedieNLL):
    """``tweedie-deviance``: mean deviance, at `power` or by default at the fit's."""

    _of_power = staticmethod(means.tweedie_deviance)


class LogLoss(_Error):
    """``logloss``: the log loss of one probability."""

    links, is_log_loss = ("logit",), True
    _function = staticmethod(means.log_loss)
    _domain: str | None = "between 0 and 1"

    def adapt(self, name: str, loss: Loss) -> None:
        super().adapt(name, loss)
        if loss.n_classes == 2:
            self._function, self._domain = means.binary_log_loss, None


class ErrorRate(_Error):
    """``error``: the share of rows whose probability is on the wrong side of `threshold`."""

    _domain, _for_classes, links = "between 0 and 1", "merror", ("logit", "step")

    def __init__(self, threshold: float = 0.5) -> None:
        self.threshold = threshold

    def check_options(self) -> None:
        check_number(_describe(self, "threshold"), self.threshold, np.isfinite, "finite")

    def _function(self, y: Array, probabilities: Array) -> Array:
        return np.abs((probabilities > self.threshold) - y)


class MulticlassLogLoss(CompiledMean):
    """``mlogloss``: the log loss of a probability for each class."""

    links, is_log_loss = ("softmax", "ordinal"), True
    _function, _for_one_probability = staticmethod(means.multiclass_log_loss), "logloss"

    def _find_remedy(self, loss: Loss) -> Any:
        if loss.link.over_classes:
            return None
        return self._for_one_probability if loss.link.name == "logit" else loss.default_metric


class MulticlassErrorRate(MulticlassLogLoss):
    """``merror``: the share of rows whose likeliest class is wrong."""

    is_log_loss = False
    _function, _for_one_probability = staticmethod(means.multiclass_error_rate), "error"


class AUC(CompiledMetric):
    """``auc``: the area under the ROC curve; for a ranker, the share of pairs that are in order."""

    greater_is_better, links = True, ("logit", "softmax", "ordinal")

    def score_rows(self, rows: Rows, predictions: Array) -> float:
        if self._loss.needs_groups:
            return ranking.average_queries(ranking.count_pairs, rows, predictions, None, 0.5)
        return self._average(curves.roc_area, rows, predictions, self._loss.link.over_classes)

    def _average(self, area: Any, rows: Rows, predictions: Array, by_prevalence: bool) -> float:
        multiclass = self._loss.link.over_classes
        if not multiclass:
            self._require((rows.y == 0) | (rows.y == 1), rows.y, "0 or 1")
        score = curves.average_areas(area, rows, predictions, multiclass, by_prevalence)
        if score is None:
            raise ValueError(
                f"eval_metric {self._name!r} needs rows of two classes, but those being scored "
                "have one. Use more validation rows or another metric."
            )
        return score


class AUCPR(AUC):
    """``aucpr``: the area under the interpolated precision-recall curve."""

    def adapt(self, name: str, loss: Loss) -> None:
        super().adapt(name, loss)
        if loss.needs_groups:
            raise ValueError("eval_metric 'aucpr' ignores queries. For ranking, use 'map'.")

    def score_rows(self, rows: Rows, predictions: Array) -> float:
        return self._average(curves.precision_recall_area, rows, predictions, False)


class MAP(CompiledMetric):
    """``map``: mean average precision.

    Parameters
    ----------
    k : int, optional
        How many of the top positions count. By default, all.
    without_relevant : float, default=1.0
        The score of a query that has no relevant row. A name that ends in "-" sets it to 0.
    """

    greater_is_better, typical_objective = True, "rank:map"

    def __init__(self, k: int | None = None, without_relevant: float = 1.0) -> None:
        self.k = k
        self.without_relevant = without_relevant

    def check_options(self) -> None:
        if self.k is not None:
            check_number(
                _describe(self, "k"), self.k, lambda k: k > 0 and k % 1 == 0, "a positive integer"
            )
        option = _describe(self, "without_relevant")
        check_number(option, self.without_relevant, lambda x: 0 <= x <= 1, "from 0 to 1")

    def adapt(self, name: str, loss: Loss) -> None:
        super().adapt(name, loss)
        if (n_columns := loss.n_outputs + loss.link.extra_columns) > 1:
            raise ValueError(f"eval_metric {name!r} ranks by one output, not {n_columns}.")

    def score_rows(self, rows: Rows, predictions: Array) -> float:
        measure = self._choose_measure(rows.y[0])
        return ranking.average_queries(measure, rows, predictions, self.k, self.without_relevant)

    def _choose_measure(self, y: Array) -> ranking.Measure:
        self._require((y == 0) | (y == 1), y, "0 or 1")
        return ranking.add_precisions


class NDCG(MAP):
    """``ndcg``: normalised discounted cumulative gain. The parameters are those of `MAP`."""

    def _choose_measure(self, y: Array) -> ranking.Measure:
        self._require(*check_relevance(y, self._loss.ndcg_exp_gain))
        return partial(ranking.add_gains, exponential=self._loss.ndcg_exp_gain)


class _OfSurvival(CompiledMetric):
    typical_objective = "survival:aft"
    _objectives: ClassVar[type[Survival]] = AFT

    def _find_remedy(self, loss: Loss) -> Any:
        return None if isinstance(loss.objective, self._objectives) else loss.default_metric


class CoxNLL(_OfSurvival):
    """``cox-nloglik``: minus the logarithm of the partial likelihood, for each event."""

    typical_objective, _objectives, takes_margins = "survival:cox", Cox, True

    def score_rows(self, rows: Rows, predictions: Array) -> float:
        return survival.partial_likelihood(rows, predictions[:, 0])


class AFTNLL(_OfSurvival, ObjectiveLoss):
    """``aft-nloglik``: the negative log-likelihood of the times and their bounds."""


class IntervalAccuracy(_OfSurvival, CompiledMean):
    """``interval-regression-accuracy``: the share of predicted times within their row's bounds."""

    greater_is_better, _function = True, staticmethod(survival.within_bounds)


class Concordance(_OfSurvival):
    """``concordance``: of the pairs whose order in time is known, the share that is predicted."""

    typical_objective, _objectives = "survival:cox", Survival
    greater_is_better = takes_margins = True

    def score_rows(self, rows: Rows, predictions: Array) -> float:
        # Cox's margin is a risk, and the other's a time.
        sign = 1.0 if isinstance(self._loss.objective, Cox) else -1.0
        return survival.concordance(rows, sign * predictions[:, 0])


def _describe(metric: CompiledMetric, option: str) -> str:
    return f"The {option} of the metric {type(metric).__name__}"
