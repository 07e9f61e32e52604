"""Log loss, for two classes and for more, and hinge loss."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skboost.losses import kernels
from skboost.losses.base import Loss, average_outputs, margins_of_means
from skboost.losses.kernels import MIN_HESSIAN, logistic_gradients, softmax_gradients
from skboost.losses.links import IDENTITY, LOGIT, SOFTMAX, STEP, Link
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.exp import exp_each, log1p_each, log_each

SOFTMAX_TILE = 1024


SOFTMAX_TILE = kernels.SOFTMAX_TILE


class _Binary(Loss):
    """A loss of two classes, or of several labels."""

    def why_unsuitable(self) -> str | None:
        if self.n_classes is not None and self.n_classes > 2:
            return f"takes two classes, but y has {self.n_classes}: use 'multi:softprob'"
        return None


class Logistic(_Binary):
    """Log loss of a probability, for each target."""

    kernel = kernels.LOGISTIC
    hessian_scale: Any = "probability"

    @property
    def link(self) -> Link:
        return LOGIT

    @property
    def default_metric(self) -> str:
        return "logloss"

    def check_targets(self, y: Array) -> None:
        self._require((y >= 0) & (y <= 1), y, "between 0 and 1")

    def row_losses(self, y: Array, margins: Array) -> Array:
        bend = log1p_each(exp_each(-np.abs(margins)))
        return average_outputs((np.maximum(margins, 0) - y * margins) + bend)

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, summary: Any
    ) -> None:
        logistic_gradients(y, margins, pairs)


class Proportion(Logistic):
    """The same, but a regressor is scored as one."""

    hessian_scale = None

    @property
    def default_metric(self) -> str:
        return "rmse" if self.n_classes is None else "logloss"


class RawLogistic(Logistic):
    """The same, but a `base_score` is a margin, and so is what a regressor predicts."""

    hessian_scale = None

    @property
    def link(self) -> Link:
        return IDENTITY if self.n_classes is None else LOGIT

    @property
    def default_metric(self) -> str:
        return "loss" if self.n_classes is None else "logloss"

    def margin_of(self, base_score: ArrayLike) -> Array:
        return Loss(name=self.name, n_targets=self.n_targets).margin_of(base_score)

    def intercept_from(self, means: Array) -> Array:
        margins = super().intercept_from(means)
        return margins if self.link is LOGIT else margins_of_means(LOGIT, margins)


class Hinge(_Binary):
    """How far a margin falls short of 1 for class 1, or of -1 for class 0."""

    @property
    def link(self) -> Link:
        return STEP

    @property
    def default_metric(self) -> str:
        return "error"

    @property
    def tuning_metric(self) -> str:
        return "loss"

    def check_targets(self, y: Array) -> None:
        self._require((y == 0) | (y == 1), y, "0 or 1")

    def intercept_from(self, means: Array) -> Array:
        # The best constant is 1 or -1, where the first tree would see the smaller class alone.
        return 2 * super().intercept_from(means) - 1

    def row_losses(self, y: Array, margins: Array) -> Array:
        return average_outputs(np.maximum(1 - (2 * y - 1) * margins, 0))

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, summary: Any
    ) -> None:
        _hinge_gradients(y, margins, pairs)


class Softmax(Loss):
    """Log loss of one probability for each class."""

    kernel = kernels.SOFTMAX

    @property
    def link(self) -> Link:
        return SOFTMAX

    @property
    def n_outputs(self) -> int:
        assert self.n_classes is not None
        return self.n_classes

    @property
    def default_metric(self) -> str:
        return "mlogloss"

    def why_unsuitable(self) -> str | None:
        if self.n_classes is None:
            return "needs classes: use SKBoostClassifier"
        return f"takes one column of y, not {self.n_targets}" if self.n_targets > 1 else None

    def row_losses(self, y: Array, margins: Array) -> Array:
        shifted = margins - margins.max(axis=0)
        total = average_outputs(exp_each(shifted)) * len(margins)
        return log_each(total) - shifted[y[0].astype(np.intp), np.arange(y.shape[1])]

    def intercept_terms(self, y: Array, class_weights: Array | None) -> Iterator[Array]:
        for code in range(self.n_outputs):
            yield (y[0] == code) * (1.0 if class_weights is None else class_weights[code])

    def intercept_from(self, means: Array) -> Array:
        return super().intercept_from(means / math.fsum(means))

    def write_gradients(
        self, y: Array, margins: Array, summary: Any, pairs: Array, start: int, stop: int
    ) -> None:
        scratch = np.empty(kernels.scratch_shape(self.n_outputs, stop - start))
        softmax_gradients(y[0], margins, pairs, start, stop, scratch)


@kernel
def _hinge_gradients(y: Array, margins: Array, pairs: Array) -> None:
    for row in range(len(y)):
        sign = 2.0 * y[row] - 1.0
        falls_short = sign * margins[row] < 1.0
        pairs[2 * row] = -sign if falls_short else 0.0
        pairs[2 * row + 1] = 1.0 if falls_short else MIN_HESSIAN
