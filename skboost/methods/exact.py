"""Splits found among all distinct values."""

from skboost.backend import (
    Capability,
    Grower,
    TrainingData,
    TreeMethod,
    TreeParams,
    find_exact_bins,
)
from skboost.methods.presorted import PresortedGrower


class Exact(TreeMethod):
    """Greedy search of every threshold, on columns that are sorted once.

    It is slower than `Hist` and rarely more accurate. `max_bin` does not apply to it.
    """

    contract_version = 1
    capabilities = frozenset(Capability) - {Capability.CUDA}

    def prepare(self, data: TrainingData, params: TreeParams) -> Grower:
        """Sort the columns."""
        return PresortedGrower(data, params, find_exact_bins(data, params))
