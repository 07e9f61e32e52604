"""The split rule: leaf values, gains, and which of two splits is the better."""

from typing import NamedTuple, Self

import numpy as np

from skboost.backend.contract import TreeParams
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel

NO_FEATURE = -1

# A gain is a difference of scores, so a gain within a few ulps of the parent's score is noise.
RELATIVE_NOISE = 2.0**-49

SPLIT = np.dtype(
    [
        ("gain", np.float64),
        ("left_gradient", np.float64),
        ("left_hessian", np.float64),
        ("feature", np.int32),
        ("missing_go_to_left", np.int32),
        # Of a numeric feature: the last bin that goes left, and the next bin with rows in the node.
        ("bin", np.int32),
        ("next_bin", np.int32),
    ],
    align=True,
)


class SplitRule(NamedTuple):
    """The parameters that score a split, in a form that kernels take."""

    reg_lambda: float
    reg_alpha: float
    min_child_weight: float
    min_child_samples: int
    gamma: float
    max_delta_step: float
    max_cat_to_onehot: int
    max_cat_threshold: int
    extra_trees: bool

    @classmethod
    def from_params(cls, params: TreeParams) -> Self:
        """Pick the rule out of a fit's parameters."""
        return cls(*(kind(getattr(params, name)) for name, kind in cls.__annotations__.items()))

    @property
    def n_planes(self) -> int:
        """How many `HistogramLayout.size` a histogram takes: a second plane counts the rows."""
        return 1 + (self.min_child_samples > 1)


class Splits(NamedTuple):
    """A table of splits.

    Attributes
    ----------
    records : ndarray of dtype SPLIT
        A record whose feature is -1 holds no split.
    left_bins : ndarray of uint64, shape (n_splits, n_words)
        For a categorical split, a bit for each bin that goes left.
    """

    records: Array
    left_bins: Array

    @classmethod
    def allocate(cls, n_splits: int, n_words: int) -> Self:
        """Make a table that holds no split."""
        records = np.zeros(n_splits, SPLIT)
        records["feature"] = NO_FEATURE
        return cls(records, np.zeros((n_splits, n_words), np.uint64))


@inline_kernel
def leaf_value(
    rule: SplitRule, sum_gradient: float, sum_hessian: float, lower: float, upper: float
) -> float:
    """Return the regularised Newton step of a node, kept within its bounds."""
    shrunk = sum_gradient - min(max(sum_gradient, -rule.reg_alpha), rule.reg_alpha)
    value = -shrunk / (sum_hessian + rule.reg_lambda) if sum_hessian > 0 else 0.0
    return min(max(value, lower), upper)


@inline_kernel
def leaf_score(rule: SplitRule, sum_gradient: float, sum_hessian: float, value: float) -> float:
    """Return twice the fall in the regularised loss when a node predicts `value`."""
    linear = sum_gradient * value + rule.reg_alpha * abs(value)
    return -(2.0 * linear + (sum_hessian + rule.reg_lambda) * value * value)


@inline_kernel
def free_leaf_score(rule: SplitRule, sum_gradient: float, sum_hessian: float) -> float:
    """Return `leaf_score` at the best value, where there is no bound and no `reg_alpha`."""
    return sum_gradient * sum_gradient / (sum_hessian + rule.reg_lambda)


@inline_kernel
def clear_split(split: Record) -> None:
    """Make a record hold no split."""
    split.gain = 0.0
    split.feature = NO_FEATURE


@inline_kernel
def beats(gain: float, feature: int, best: Record) -> bool:
    """Say whether a split is better than `best`. Of equal gains, the lowest feature wins."""
    return gain > best.gain or (gain == best.gain and feature < best.feature)


@kernel
def keep_better_split(best: Splits, node: int, candidates: Splits, index: int) -> None:
    """Copy a candidate to a node's place in `best` if it beats what is there."""
    candidate = candidates.records[index]
    if beats(candidate.gain, candidate.feature, best.records[node]):
        best.records[node] = candidate
        for word in range(best.left_bins.shape[1]):
            best.left_bins[node, word] = candidates.left_bins[index, word]


@inline_kernel
def bin_goes_left(split: Record, left_bins: Array, feature: Record, bin_: int) -> bool:
    """Say which way a split sends one of its feature's bins, the missing one included."""
    if bin_ == feature.n_bins:
        return split.missing_go_to_left != 0
    if feature.n_categories > 0:
        return (left_bins[bin_ >> 6] >> np.uint64(bin_ & 63)) & np.uint64(1) != 0
    return bin_ <= split.bin
