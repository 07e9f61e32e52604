"""The built-in objectives, and all that the author of another imports."""

from skboost.losses.built_in import (
    AFT,
    AbsoluteError,
    AbsolutePercentageError,
    Cox,
    Gamma,
    Hinge,
    Logistic,
    Poisson,
    Proportion,
    PseudoHuber,
    Quantile,
    RankMAP,
    RankNDCG,
    RankPairwise,
    RawLogistic,
    Softmax,
    Softprob,
    SquaredError,
    SquaredLogError,
    Tweedie,
)
from skboost.losses.links import apply_link
from skboost.losses.names import load_objective
from skboost.losses.objective import Objective
from skboost.runtime.numerics.exp import exp_each, log_each

__all__ = [
    "AFT",
    "AbsoluteError",
    "AbsolutePercentageError",
    "Cox",
    "Gamma",
    "Hinge",
    "Logistic",
    "Objective",
    "Poisson",
    "Proportion",
    "PseudoHuber",
    "Quantile",
    "RankMAP",
    "RankNDCG",
    "RankPairwise",
    "RawLogistic",
    "Softmax",
    "Softprob",
    "SquaredError",
    "SquaredLogError",
    "Tweedie",
    "apply_link",
    "exp_each",
    "load_objective",
    "log_each",
]
