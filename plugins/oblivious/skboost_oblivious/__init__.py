"""Symmetric trees for skboost: ``tree_method="oblivious"``."""

import functools

from skboost.backend import Capability, Grower, TrainingData, TreeMethod, TreeParams
from skboost.backend.toolkit import (
    CompiledGrower,
    bin_table,
    check_cache_bytes,
    find_bins,
    lay_out_histogram,
)
from skboost_oblivious.growth import grow_levels
from skboost_oblivious.workspace import Workspace

__all__ = ["Oblivious"]

# The cells of the table that make one more thread worth its cost in a tree.
_CELLS_PER_THREAD = 2**16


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
        bins = find_bins(data, params)
        table = bin_table(data.X, bins, lay_out_histogram(bins, data.n_rows), params.n_threads)
        return CompiledGrower(
            kernel=grow_levels,
            allocate=functools.partial(Workspace.allocate, table, n_bytes),
            bins=bins,
            params=params,
            n_rows=data.n_rows,
            n_codes=table.layout.n_codes.max(),
            threads_per_tree=data.X.size / _CELLS_PER_THREAD,
        )
