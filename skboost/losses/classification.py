"""Log loss, for two classes and for more, and hinge loss."""

import numpy as np

from skboost.losses import kernels
from skboost.losses.compiled import CompiledObjective
from skboost.losses.links import LOGIT, average_outputs, margins_of_means
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.exp import exp_each, log1p_each, log_each
from skboost.runtime.packages.published import is_customised


@kernel
def _hinge_gradients(y: Array, margins: Array, pairs: Array, settings: Array) -> None:
    for row in range(len(y)):
        sign = 2.0 * y[row] - 1.0
        falls_short = sign * margins[row] < 1.0
        pairs[2 * row] = -sign if falls_short else 0.0
        pairs[2 * row + 1] = 1.0 if falls_short else kernels.MIN_HESSIAN


class _Binary(CompiledObjective):
    """A loss of two classes, or of several labels. A regressor can use it too."""

    task = "classification"

    def adapt(self, n_classes: int | None, n_columns: int, max_delta_step: float | None) -> None:
        self.task = "regression" if n_classes is None else "classification"


class _LogLoss(_Binary):
    link, default_metric, gradient_kernel = "logit", "logloss", kernels.logistic_gradients

    def check_targets(self, y: Array) -> None:
        self._require((y >= 0) & (y <= 1), y, "between 0 and 1")

    def loss(self, y: Array, margins: Array) -> Array:
        return (np.maximum(margins, 0) - y * margins) + log1p_each(exp_each(-np.abs(margins)))

    def intercept(self, means: Array) -> Array:
        return margins_of_means(LOGIT, means)


class Logistic(_LogLoss):
    """``binary:logistic``: predicts the probability of the second of two classes."""

    hessian_scale = "probability"


class Proportion(_LogLoss):
    """``reg:logistic``: predicts the mean of a target from 0 to 1."""

    task, default_metric = "regression", "rmse"

    def adapt(self, n_classes: int | None, n_columns: int, max_delta_step: float | None) -> None:
        super().adapt(n_classes, n_columns, max_delta_step)
        if n_classes is not None and not is_customised(self, "default_metric"):
            self.default_metric = "logloss"


class RawLogistic(_LogLoss):
    """``binary:logitraw``: the same, but `base_score` and a regressor's output are log-odds."""

    base_score_is_margin = True

    def adapt(self, n_classes: int | None, n_columns: int, max_delta_step: float | None) -> None:
        super().adapt(n_classes, n_columns, max_delta_step)
        if n_classes is None and not is_customised(self, "link", "default_metric"):
            self.link, self.default_metric = "identity", "loss"


class Hinge(_Binary):
    """``binary:hinge``: predicts 0 or 1, with the loss of a support vector machine."""

    link, default_metric, tuning_metric, exact_gradients = "step", "error", "loss", False
    gradient_kernel = _hinge_gradients

    def check_targets(self, y: Array) -> None:
        self._require((y == 0) | (y == 1), y, "0 or 1")

    def loss(self, y: Array, margins: Array) -> Array:
        return np.maximum(1 - (2 * y - 1) * margins, 0)

    def intercept(self, means: Array) -> Array:
        # The best constant is 1 or -1, where the first tree would see the smaller class alone.
        return 2 * means - 1


class Softprob(CompiledObjective):
    """``multi:softprob``: predicts a probability for each class."""

    task, link, default_metric = "classification", "softmax", "mlogloss"

    def loss(self, y: Array, margins: Array) -> Array:
        shifted = margins.T - margins.max(axis=1)
        total = average_outputs(exp_each(shifted)) * len(shifted)
        return log_each(total) - shifted[np.asarray(y, np.intp), np.arange(len(y))]

    def write_gradients(
        self, y: Array, margins: Array, scales: list[float], pairs: Array, start: int, stop: int
    ) -> None:
        scratch = np.empty(kernels.scratch_shape(len(margins), stop - start))
        kernels.softmax_gradients(y[0], margins, pairs, start, stop, scratch)


class Softmax(Softprob):
    """``multi:softmax``: the same, but once exported to XGBoost it predicts only the class."""
