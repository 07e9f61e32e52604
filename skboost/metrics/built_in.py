"""The metrics that skboost publishes. Each holds its options, and makes the `Metric` of a fit."""

import numbers
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from skboost.losses import Loss, make_loss, regression
from skboost.losses.base import check_levels
from skboost.losses.survival import AcceleratedFailureTime, Cox, Survival
from skboost.metrics import curves, means, ranking, survival
from skboost.metrics.base import Metric
from skboost.metrics.eval_metric import EvalMetric
from skboost.metrics.means import MeanMetric
from skboost.runtime.compiling.compile import Array, read_only
from skboost.runtime.numerics.grid import Weighting
from skboost.runtime.numerics.rows import Rows
from skboost.runtime.packages.published import refuse_overrides

Terms = Callable[[Array, Array], Array]


class BuiltIn(EvalMetric):
    """A metric whose fit runs compiled code. Its `score` serves other metrics."""

    greater_is_better = False
    # An objective that it suits, which `score` assumes if it gets one prediction for each row.
    _objective: ClassVar[str] = "reg:gamma"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        refuse_overrides(cls, EvalMetric, __name__)

    def score(self, y: Array, predictions: Array, weights: Array | None = None) -> float:
        y = read_only(np.array(y, np.float64, ndmin=2))
        predictions = np.asarray(predictions, np.float64).reshape(len(predictions), -1)
        n_rows, n_columns = predictions.shape
        if y.shape != (1, n_rows) or (weights is not None and np.shape(weights) != (n_rows,)):
            raise ValueError(f"Expected one target and one weight for each of {n_rows} rows.")
        loss = make_loss(self._objective)
        if n_columns > 1:
            loss = make_loss("multi:softprob", n_classes=n_columns)
        weights = None if weights is None else np.asarray(weights, np.float64)
        rows = Rows(y, weights, Weighting.of(weights, n_rows))
        return self._bind(type(self).__name__, loss).score(rows, predictions)

    def _bind(self, name: str, loss: Loss) -> Metric:
        # A regressor's one column of times can be scored as any other.
        if isinstance(loss, Survival) and loss.n_targets > 1:
            raise _unsuitable(name, loss, loss.default_metric)
        return self._make(name, loss)

    @abstractmethod
    def _make(self, name: str, loss: Loss) -> Metric: ...


class ObjectiveLoss(BuiltIn):
    """``loss``: the mean of the objective's own loss."""

    takes_margins = True

    def _bind(self, name: str, loss: Loss) -> Metric:
        return self._make(name, loss)

    def _make(self, name: str, loss: Loss) -> Metric:
        if type(loss).row_losses is Loss.row_losses or loss.needs_groups:
            raise _unsuitable(name, loss, loss.default_metric)
        is_log_loss = loss.n_classes is not None and loss.link.name != "step"
        return MeanMetric(
            name, partial(_row_losses, loss), takes_margins=True, is_log_loss=is_log_loss
        )


class _Mean(BuiltIn):
    """The mean of a term for each row."""

    _function: ClassVar[Any]
    _domain: ClassVar[str | None] = None
    _root: ClassVar[bool] = False
    # What takes its place for a probability for each class.
    _for_classes: ClassVar[str] = "mlogloss"

    def _make(self, name: str, loss: Loss) -> Metric:
        if loss.link.over_classes:
            raise _unsuitable(name, loss, self._for_classes)
        terms = self._terms(loss)
        terms = partial(_of_first_output, terms) if loss.link.parts else terms
        return MeanMetric(
            name, terms, self._domain, self._root, is_log_loss=isinstance(self, LogLoss)
        )

    def _terms(self, loss: Loss) -> Terms:
        return type(self)._function


class RMSE(_Mean):
    """``rmse``: root mean squared error."""

    _function, _root = means.squared_error, True


class RMSLE(_Mean):
    """``rmsle``: root mean squared error of log(1 + y)."""

    _function, _domain, _root = regression.squared_log_error, "greater than -1", True


class MAE(_Mean):
    """``mae``: mean absolute error."""

    _function = means.absolute_error


class MAPE(_Mean):
    """``mape``: mean absolute error relative to y, as a fraction."""

    _function = means.relative_error


class MPHE(_Mean):
    """``mphe``: mean pseudo-Huber error, at `huber_slope` or by default at the fit's."""

    def __init__(self, huber_slope: float | None = None) -> None:
        self.huber_slope = huber_slope

    def _terms(self, loss: Loss) -> Terms:
        slope = loss.huber_slope if self.huber_slope is None else self.huber_slope
        _require_number(self, "huber_slope", slope, lambda x: 0 < x < np.inf, "positive")
        return partial(regression.pseudo_huber, slope=slope)


class Pinball(_Mean):
    """``quantile``: pinball loss, at `quantile_alpha` or by default at the fit's."""

    def __init__(self, quantile_alpha: float | Sequence[float] | None = None) -> None:
        self.quantile_alpha = quantile_alpha

    def _terms(self, loss: Loss) -> Terms:
        own = self.quantile_alpha
        levels = loss.quantile_alpha if own is None else check_levels(own)
        if len(levels) > 1 and loss.n_targets > 1:
            raise ValueError(
                "With several columns of y, eval_metric 'quantile' takes one quantile."
            )
        if loss.sorts_outputs and len(levels) != loss.n_outputs:
            raise ValueError(f"eval_metric 'quantile' must have the fit's {loss.n_outputs} levels.")
        return partial(regression.pinball, levels=levels)


class PoissonNLL(_Mean):
    """``poisson-nloglik``: the negative log-likelihood of counts."""

    _function, _domain = means.poisson_nloglik, "non-negative"


class PoissonDeviance(_Mean):
    """``poisson-deviance``: mean Poisson deviance."""

    _function, _domain = partial(means.tweedie_deviance, power=1.0), "non-negative"


class GammaNLL(_Mean):
    """``gamma-nloglik``: the negative log-likelihood of positive amounts."""

    _function, _domain = means.gamma_nloglik, "positive"


class GammaDeviance(_Mean):
    """``gamma-deviance``: mean gamma deviance."""

    _function, _domain = means.gamma_deviance, "positive"


class TweedieNLL(_Mean):
    """``tweedie-nloglik``: the negative log-likelihood, at `power` or by default at the fit's."""

    _function: ClassVar[Any] = means.tweedie_nloglik
    _domain = "non-negative"

    def __init__(self, power: float | None = None) -> None:
        self.power = power

    def _terms(self, loss: Loss) -> Terms:
        power = loss.tweedie_variance_power if self.power is None else self.power
        _require_number(self, "power", power, lambda x: 1 <= x < 2, "at least 1 and below 2")
        return partial(type(self)._function, power=float(power))


class TweedieDeviance(TweedieNLL):
    """``tweedie-deviance``: mean deviance, at `power` or by default at the fit's."""

    _function = means.tweedie_deviance


class LogLoss(_Mean):
    """``logloss``: the log loss of one probability."""

    _domain, links = "between 0 and 1", ("logit",)

    def _make(self, name: str, loss: Loss) -> Metric:
        if loss.n_classes == 2 and not loss.link.over_classes:
            return MeanMetric(name, means.binary_log_loss, is_log_loss=True)
        return super()._make(name, loss)

    def _terms(self, loss: Loss) -> Terms:
        return means.log_loss


class ErrorRate(_Mean):
    """``error``: the share of rows whose probability is on the wrong side of `threshold`."""

    _domain, _for_classes, links = "between 0 and 1", "merror", ("logit", "step")

    def __init__(self, threshold: float = 0.5) -> None:
        self.threshold = threshold

    def _terms(self, loss: Loss) -> Terms:
        _require_number(self, "threshold", self.threshold, np.isfinite, "finite")
        return partial(means.error_rate, threshold=self.threshold)


class MulticlassLogLoss(BuiltIn):
    """``mlogloss``: the log loss of a probability for each class."""

    links = ("softmax", "ordinal")
    _function: ClassVar[Any] = means.multiclass_log_loss

    def _make(self, name: str, loss: Loss) -> Metric:
        if not loss.link.over_classes:
            is_binary = loss.link.name == "logit"
            raise _unsuitable(name, loss, name[1:] if is_binary else loss.default_metric)
        return MeanMetric(name, type(self)._function, is_log_loss=name == "mlogloss")


class MulticlassErrorRate(MulticlassLogLoss):
    """``merror``: the share of rows whose likeliest class is wrong."""

    _function = means.multiclass_error_rate


class AUC(BuiltIn):
    """``auc``: the area under the ROC curve; for a ranker, the share of pairs that are in order."""

    greater_is_better, links = True, ("logit", "softmax", "ordinal")

    def _make(self, name: str, loss: Loss) -> Metric:
        if loss.needs_groups:
            return ranking.Concordance(name, without_relevant=0.5)
        multiclass = loss.link.over_classes
        return curves.CurveMetric(name, curves.roc_area, multiclass, by_prevalence=multiclass)


class AUCPR(AUC):
    """``aucpr``: the area under the interpolated precision-recall curve."""

    def _make(self, name: str, loss: Loss) -> Metric:
        if loss.needs_groups:
            raise ValueError("eval_metric 'aucpr' ignores queries. For ranking, use 'map'.")
        return curves.CurveMetric(name, curves.precision_recall_area, loss.link.over_classes)


class MAP(BuiltIn):
    """``map``: mean average precision.

    Parameters
    ----------
    k : int, optional
        How many of the top positions count. By default, all.
    without_relevant : float, default=1.0
        The score of a query that has no relevant row. A name that ends in "-" sets it to 0.
    """

    greater_is_better = True
    _objective = "rank:map"

    def __init__(self, k: int | None = None, without_relevant: float = 1.0) -> None:
        self.k = k
        self.without_relevant = without_relevant

    def _make(self, name: str, loss: Loss) -> Metric:
        return ranking.AveragePrecision(name, *self._check(name, loss))

    def _check(self, name: str, loss: Loss) -> tuple[int | None, float]:
        if (n_columns := loss.n_outputs + loss.link.extra_columns) > 1:
            raise ValueError(f"eval_metric {name!r} ranks by one output, not {n_columns}.")
        if self.k is not None:
            _require_number(self, "k", self.k, lambda k: k > 0 and k % 1 == 0, "a positive integer")
        without = self.without_relevant
        _require_number(self, "without_relevant", without, lambda x: 0 <= x <= 1, "from 0 to 1")
        return None if self.k is None else int(self.k), float(without)


class NDCG(MAP):
    """``ndcg``: normalised discounted cumulative gain. The parameters are those of `MAP`."""

    def _make(self, name: str, loss: Loss) -> Metric:
        return ranking.NDCG(name, *self._check(name, loss), exponential=loss.ndcg_exp_gain)


class _OfSurvival(BuiltIn):
    _objective = "survival:aft"
    _losses: ClassVar[type[Loss]] = AcceleratedFailureTime

    def _bind(self, name: str, loss: Loss) -> Metric:
        if not isinstance(loss, self._losses):
            raise _unsuitable(name, loss, loss.default_metric)
        return self._make(name, loss)


class CoxNLL(_OfSurvival):
    """``cox-nloglik``: minus the logarithm of the partial likelihood, for each event."""

    _objective, _losses, takes_margins = "survival:cox", Cox, True

    def _make(self, name: str, loss: Loss) -> Metric:
        return survival.PartialLikelihood(name)


class AFTNLL(_OfSurvival):
    """``aft-nloglik``: the negative log-likelihood of the times and their bounds."""

    takes_margins = True

    def _make(self, name: str, loss: Loss) -> Metric:
        return MeanMetric(name, partial(_row_losses, loss), takes_margins=True)


class IntervalAccuracy(_OfSurvival):
    """``interval-regression-accuracy``: the share of predicted times within their row's bounds."""

    greater_is_better = True

    def _make(self, name: str, loss: Loss) -> Metric:
        return MeanMetric(name, survival.within_bounds, greater_is_better=True)


class Concordance(_OfSurvival):
    """``concordance``: of the pairs whose order in time is known, the share that is predicted."""

    _objective, _losses = "survival:cox", Survival
    greater_is_better = takes_margins = True

    def _make(self, name: str, loss: Loss) -> Metric:
        return survival.TimeConcordance(name, sign=1.0 if isinstance(loss, Cox) else -1.0)


def _row_losses(loss: Loss, y: Array, margins: Array) -> Array:
    return loss.row_losses(y, margins)[None]


def _of_first_output(terms: Terms, y: Array, predictions: Array) -> Array:
    return terms(y, predictions[:1])


def _require_number(
    metric: EvalMetric, option: str, value: Any, holds: Callable[[Any], Any], wanted: str
) -> None:
    if not (isinstance(value, numbers.Real) and holds(value)):
        raise ValueError(
            f"The {option} of the metric {type(metric).__name__} must be {wanted}; got {value!r}."
        )


def _unsuitable(name: str, loss: Loss, remedy: Any) -> ValueError:
    return ValueError(
        f"eval_metric {name!r} does not suit objective {loss.name!r}. Use {remedy!r}."
    )
