"""The objectives that skboost publishes. Pickles may name them by this module."""

# ruff: noqa: F401
# mypy: implicit-reexport

from skboost.losses.classification import (
    Hinge,
    Logistic,
    Proportion,
    RawLogistic,
    Softmax,
    Softprob,
)
from skboost.losses.log_link import Gamma, Poisson, Tweedie
from skboost.losses.ranking import RankMAP, RankNDCG, RankPairwise
from skboost.losses.regression import (
    AbsoluteError,
    AbsolutePercentageError,
    PseudoHuber,
    Quantile,
    SquaredError,
    SquaredLogError,
)
from skboost.losses.survival import AFT, Cox
