"""Splits found among all distinct values."""

from skboost.backend import Grower, TrainingData, TreeMethod, TreeParams
from skboost.backend.toolkit import find_exact_bins
from skboost.methods.hist import Hist
from skboost.methods.presorted import prepare_sorted, sort_table


class Exact(TreeMethod):
    """Greedy search of every threshold, on columns that are sorted once.

    It is slower than `Hist` and rarely more accurate. `max_bin` does not apply to it.
    """

    __module__ = "skboost.methods"  # Pickles refer to the public module.
    contract_version = 1
    capabilities = Hist.capabilities

    def prepare(self, data: TrainingData, params: TreeParams) -> Grower:
        """Sort the columns."""
        table = sort_table(data, find_exact_bins(data, params), params.n_threads)
        return prepare_sorted(table, data, params)
