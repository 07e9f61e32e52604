"""Focal loss (Lin, Goyal, Girshick, He and Dollár, 2017)."""

import math
import numbers
from typing import NamedTuple

import numpy as np

from skboost.objectives import Objective, exp_each, log_each


class _Chances(NamedTuple):
    """Each class's probability; and for the true class, its surprise and one minus it."""

    of_classes: np.ndarray
    is_true: np.ndarray
    surprise: np.ndarray
    doubt: np.ndarray


class Focal(Objective):
    """``focal``: log loss times (1 - p)^gamma, so that rows that are already right count less.

    Its probabilities are nearer to even than the true ones. To weigh a class, use `class_weight`.

    Parameters
    ----------
    gamma : float, default=2.0
        How strongly easy rows are discounted. At 0 this is log loss.
    """

    task = "classification"
    link = "logit"

    def __init__(self, gamma: float = 2.0) -> None:
        self.gamma = gamma

    def check_options(self) -> None:
        if not (isinstance(self.gamma, numbers.Real) and 0 <= float(self.gamma) < math.inf):
            raise ValueError(f"Focal's gamma must be finite and at least 0; got {self.gamma!r}.")

    def choose_link(self, n_classes: int | None) -> str:
        return "softmax" if (n_classes or 0) > 2 else "logit"

    def loss(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        chances = _find_chances(y, margins)
        return self._discount(chances.doubt) * chances.surprise

    def gradients(self, y: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Leave out of the hessian the term that turns negative for rows that are very wrong."""
        chances, is_true, surprise, doubt = _find_chances(y, margins)
        belief, discount = 1 - doubt, self._discount(doubt)
        ratio = np.where(doubt < 1e-8, 1.0, surprise / doubt)
        weight = discount * (1 + self.gamma * belief * ratio)
        bend = discount * self.gamma * belief * np.maximum(2 - ratio * (1 - self.gamma * belief), 0)
        errors = np.where(is_true, -doubt, chances)
        spreads = chances * np.where(is_true, doubt, 1 - chances)
        gradient, hessian = weight * errors, weight * spreads + bend * errors * (errors / doubt)
        # All classes' trees step at once, so each takes half a step, as in skboost's softmax.
        return (gradient[1], hessian[1]) if margins.ndim == 1 else (gradient.T, 2 * hessian.T)

    def _discount(self, doubt: np.ndarray) -> np.ndarray:
        return exp_each(self.gamma * log_each(doubt))


def _find_chances(y: np.ndarray, margins: np.ndarray) -> _Chances:
    """Work on a row for each class: Python's `sum` of those does not depend on the block."""
    by_class = np.array([np.zeros(len(y)), margins]) if margins.ndim == 1 else margins.T
    shifted, is_true = by_class - by_class.max(axis=0), np.arange(len(by_class))[:, None] == y
    powers = exp_each(shifted)
    total = sum(powers)
    doubt = np.maximum(sum(powers * ~is_true) / total, 1e-300)
    return _Chances(powers / total, is_true, log_each(total) - shifted[y, np.arange(len(y))], doubt)
