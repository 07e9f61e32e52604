"""Symmetric trees for skboost: ``tree_method="oblivious"``."""

from skboost.backend import (
    Capability,
    Grower,
    TrainingData,
    TreeMethod,
    TreeParams,
    check_cache_bytes,
)
from skboost_oblivious.grower import ObliviousGrower

__all__ = ["Oblivious"]


class Oblivious(TreeMethod):
    """Symmetric trees: each level has one split, which gains the most over all leaves together.

    A leaf sits a level out if that split would leave it an empty child, or would break
    `min_child_weight`, `gamma` or a constraint there. It takes part in the next level again.

    Parameters
    ----------
    histogram_cache_bytes : int, default=256 MiB
        The most memory for a level's histograms. A level that needs more is summed from its rows,
        some leaves at a time. Every size, 0 included, gives the same model.
    """

    contract_version = 1
    capabilities = frozenset(
        {
            Capability.MISSING_VALUES,
            Capability.CATEGORICAL,
            Capability.MONOTONE_CONSTRAINTS,
            Capability.INTERACTION_CONSTRAINTS,
        }
    )

    def __init__(self, *, histogram_cache_bytes: int = 2**28) -> None:
        self.histogram_cache_bytes = histogram_cache_bytes

    def prepare(self, data: TrainingData, params: TreeParams) -> Grower:
        """Bin the table."""
        n_bytes = check_cache_bytes(self.histogram_cache_bytes)
        return ObliviousGrower(data, params, n_bytes)
