"""The objectives that skboost publishes. Each names a compiled `Loss` and holds its options."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from skboost.losses import classification, log_link, ranking, regression, survival
from skboost.losses.base import Loss
from skboost.losses.objective import Objective
from skboost.runtime.compiling.compile import Array, read_only
from skboost.runtime.numerics.grid import Weighting
from skboost.runtime.numerics.rows import Queries, Rows
from skboost.runtime.packages.published import refuse_overrides


class BuiltIn(Objective):
    """An objective whose fit runs compiled code. Its array methods serve other objectives."""

    _loss: ClassVar[type[Loss]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        refuse_overrides(cls, Objective, __name__)

    @property
    def default_metric(self) -> str:
        """The name of the metric that goes with the loss."""
        return self._bind(1).default_metric

    def loss(self, y: Array, margins: Array) -> Array:
        loss, rows, margins = self._read(y, margins)
        return loss.row_losses(rows.y, margins)

    def gradients(self, y: Array, margins: Array) -> tuple[Array, Array]:
        loss, rows, by_output = self._read(y, margins)
        pairs = loss.find_pairs(rows, by_output)
        return pairs[..., 0].T.reshape(np.shape(margins)), pairs[..., 1].T.reshape(
            np.shape(margins)
        )

    def check_options(self) -> None:
        self._bind(1)

    def check_targets(self, y: Array) -> None:
        self._bind(1).check_targets(np.atleast_2d(y))

    def _bind(self, n_outputs: int) -> Loss:
        n_classes = n_outputs if self.link == "softmax" else None
        return self._loss(name=type(self).__name__, n_classes=n_classes, **self.get_params())

    def _read(self, y: Array, margins: Array) -> tuple[Loss, Rows, Array]:
        """Kernels do not check their indices."""
        y = read_only(np.array(y, np.float64, ndmin=2))
        margins = np.array(np.transpose(margins), np.float64, order="C", ndmin=2)
        loss, n_rows = self._bind(len(margins)), y.shape[1]
        if len(y) > 1 or margins.shape != (loss.n_outputs, n_rows):
            raise ValueError(
                f"Expected one column of y, and {loss.n_outputs} margin(s) for each of its rows."
            )
        queries = Queries(np.zeros(n_rows), y[0]) if loss.needs_groups else None
        return loss, Rows(y, None, Weighting.of(None, n_rows), queries), margins


class SquaredError(BuiltIn):
    """``reg:squarederror``: predicts the mean."""

    _loss = regression.SquaredError


class SquaredLogError(BuiltIn):
    """``reg:squaredlogerror``: predicts the geometric mean of 1 + y, less 1."""

    _loss, exact_gradients = regression.SquaredLogError, False


class AbsoluteError(BuiltIn):
    """``reg:absoluteerror``: predicts the median."""

    _loss, exact_gradients = regression.AbsoluteError, False


class Quantile(BuiltIn):
    """``reg:quantileerror``: predicts quantiles.

    Parameters
    ----------
    quantile_alpha : float or list of float, default=0.5
        The quantile, or several in increasing order.
    """

    _loss, exact_gradients = regression.Quantile, False

    def __init__(self, quantile_alpha: float | Sequence[float] = 0.5) -> None:
        self.quantile_alpha = quantile_alpha


class PseudoHuber(BuiltIn):
    """``reg:pseudohubererror``: predicts a centre that discounts outliers.

    Parameters
    ----------
    huber_slope : float, default=1.0
        The residual at which the loss turns from squared to absolute error.
    """

    _loss, exact_gradients = regression.PseudoHuber, False

    def __init__(self, huber_slope: float = 1.0) -> None:
        self.huber_slope = huber_slope


class Proportion(BuiltIn):
    """``reg:logistic``: predicts the mean of a target from 0 to 1."""

    _loss, link = classification.Proportion, "logit"


class Poisson(BuiltIn):
    """``count:poisson``: predicts the mean of a count."""

    _loss, link = log_link.Poisson, "log"


class Gamma(BuiltIn):
    """``reg:gamma``: predicts the mean of a positive amount."""

    _loss, link = log_link.Gamma, "log"


class Tweedie(BuiltIn):
    """``reg:tweedie``: predicts the mean of an amount that is often zero.

    Parameters
    ----------
    tweedie_variance_power : float, default=1.5
        From 1 (Poisson) to below 2 (gamma).
    """

    _loss, link = log_link.Tweedie, "log"

    def __init__(self, tweedie_variance_power: float = 1.5) -> None:
        self.tweedie_variance_power = tweedie_variance_power


class Logistic(BuiltIn):
    """``binary:logistic``: predicts the probability of the second of two classes."""

    _loss, link, task = classification.Logistic, "logit", "classification"


class RawLogistic(BuiltIn):
    """``binary:logitraw``: the same, but `base_score` and a regressor's output are log-odds."""

    _loss, link, task = classification.RawLogistic, "logit", "classification"


class Hinge(BuiltIn):
    """``binary:hinge``: predicts 0 or 1, with the loss of a support vector machine."""

    _loss, link, task = classification.Hinge, "step", "classification"
    exact_gradients = False


class Softprob(BuiltIn):
    """``multi:softprob``: predicts a probability for each class."""

    _loss, link, task = classification.Softmax, "softmax", "classification"


class Softmax(Softprob):
    """``multi:softmax``: the same, but once exported to XGBoost it predicts only the class."""


class RankPairwise(BuiltIn):
    """``rank:pairwise``: LambdaMART, in which every pair of different relevance counts alike.

    The parameters are those of `SKBoostRanker`.
    """

    _loss: ClassVar[type[Loss]] = ranking.Pairwise
    task = "ranking"

    def __init__(
        self,
        *,
        lambdarank_pair_method: str = "topk",
        lambdarank_num_pair_per_sample: int | None = None,
        lambdarank_normalization: bool = True,
        lambdarank_score_normalization: bool = True,
        lambdarank_unbiased: bool = False,
        lambdarank_bias_norm: float = 1.0,
        ndcg_exp_gain: bool = True,
    ) -> None:
        self.lambdarank_pair_method = lambdarank_pair_method
        self.lambdarank_num_pair_per_sample = lambdarank_num_pair_per_sample
        self.lambdarank_normalization = lambdarank_normalization
        self.lambdarank_score_normalization = lambdarank_score_normalization
        self.lambdarank_unbiased = lambdarank_unbiased
        self.lambdarank_bias_norm = lambdarank_bias_norm
        self.ndcg_exp_gain = ndcg_exp_gain


class RankNDCG(RankPairwise):
    """``rank:ndcg``: a pair counts by its effect on normalised discounted cumulative gain."""

    _loss = ranking.NDCG


class RankMAP(RankPairwise):
    """``rank:map``: a pair counts by its effect on average precision."""

    _loss = ranking.MeanAveragePrecision


class Cox(BuiltIn):
    """``survival:cox``: predicts a hazard ratio, by Cox's partial likelihood."""

    _loss, link = survival.Cox, "log"


class AFT(BuiltIn):
    """``survival:aft``: predicts a time, whose logarithm has noise of a given distribution.

    The parameters are those of `SKBoostSurvival`.
    """

    _loss, link = survival.AcceleratedFailureTime, "log"

    def __init__(
        self, *, aft_loss_distribution: str = "normal", aft_loss_distribution_scale: float = 1.0
    ) -> None:
        self.aft_loss_distribution = aft_loss_distribution
        self.aft_loss_distribution_scale = aft_loss_distribution_scale
