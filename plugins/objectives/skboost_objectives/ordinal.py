"""Classes that have an order: the cumulative logit model, and Cohen's weighted kappa."""

import math
import numbers

import numpy as np

from skboost.metrics import EvalMetric
from skboost.objectives import Objective, apply_link, exp_each, log_each


class Ordinal(Objective):
    """``ordinal``: one score for all classes, and thresholds that cut it into their chances.

    Output 0 is the score. The others are the logarithms of the gaps between thresholds.

    Parameters
    ----------
    gap_rate : float, default=0.3
        The learning rate of the gaps, as a share of the score's. The lower, the nearer the model
        stays to proportional odds, where all rows share the thresholds.
    """

    task = "classification"
    link = "ordinal"
    default_metric = "mlogloss"

    def __init__(self, gap_rate: float = 0.3) -> None:
        self.gap_rate = gap_rate

    def check_options(self) -> None:
        if not (isinstance(self.gap_rate, numbers.Real) and 0 < float(self.gap_rate) <= 1):
            raise ValueError(f"gap_rate must be above 0 and at most 1; got {self.gap_rate!r}.")

    def check_classes(self, classes: np.ndarray) -> None:
        if not all(isinstance(label, numbers.Real) for label in classes.tolist()):
            raise ValueError(
                "The ordinal objective takes labels that are numbers, since text would be ranked "
                "by the alphabet. Pass ranks as y, such as y.cat.codes of an ordered category."
            )

    def loss(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        # The difference of two sigmoids, as a product.
        gaps, lower, upper = _find_thresholds(y, margins)
        own = np.r_[[np.full(len(y), np.inf)], gaps, [np.full(len(y), np.inf)]][
            y, np.arange(len(y))
        ]
        return _softplus(-lower) + _softplus(upper) - log_each(_fill(own))

    def gradients(self, y: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gaps, lower, upper = _find_thresholds(y, margins)
        too_low, too_high = apply_link("logit", -lower), apply_link("logit", upper)
        low_bend, high_bend = too_low * (1 - too_low), too_high * (1 - too_high)
        # A gap moves every threshold above it, and holds its own class.
        positions = np.arange(1, len(gaps) + 1)[:, None]
        moves_lower, moves_upper = y > positions, y >= positions
        pull = (y == positions) * gaps * exp_each(-gaps) / _fill(gaps)
        slopes = gaps * (moves_lower * too_low - moves_upper * too_high) - pull
        bends = gaps * gaps * (moves_lower * low_bend + moves_upper * high_bend) + pull * (
            pull + gaps
        )
        # A hessian of at least the slope keeps the step of a gap's logarithm within 1.
        bends = np.maximum(bends, np.abs(slopes)) / self.gap_rate
        return np.r_[[too_high - too_low], slopes].T, np.r_[[low_bend + high_bend], bends].T

    def intercept(self, means: np.ndarray) -> np.ndarray:
        shares = np.maximum(means, 1e-9)
        log_odds = log_each(np.cumsum(shares[:0:-1])[::-1] / np.cumsum(shares[:-1]))
        return np.r_[log_odds[0], log_each(-np.diff(log_odds))]


class QuadraticKappa(EvalMetric):
    """``kappa``: Cohen's kappa of the likeliest class, where a miss by k classes costs k²."""

    greater_is_better = True
    links = ("ordinal", "softmax")

    def score(self, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
        def mean(values: np.ndarray) -> float:
            return math.fsum(weights * values) / math.fsum(weights)

        guesses = predictions.argmax(axis=1)
        by_chance = mean(y * y) + mean(guesses * guesses) - 2 * mean(y) * mean(guesses)
        return 1 - mean((y - guesses) ** 2) / by_chance if by_chance > 0 else 1.0


def _find_thresholds(y: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the gaps, and each row's log-odds of reaching its class and of exceeding it."""
    gaps, edge = exp_each(margins.T[1:].clip(-300, 300)), np.full(len(y), np.inf)
    log_odds = np.r_[[edge], np.subtract.accumulate(np.r_[margins.T[:1], gaps]), [-edge]]
    return gaps, log_odds[y, np.arange(len(y))], log_odds[y + 1, np.arange(len(y))]


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + log_each(1 + exp_each(-np.abs(x)))


def _fill(gaps: np.ndarray) -> np.ndarray:
    """Return 1 - exp(-gap), which would cancel for a narrow one."""
    return np.where(gaps < 1e-8, gaps, 1 - exp_each(-gaps))
