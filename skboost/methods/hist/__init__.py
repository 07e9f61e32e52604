"""Splits found in histograms of binned features."""

from scipy import sparse

from skboost.backend import (
    BinnedTable,
    Capability,
    Grower,
    TrainingData,
    TreeMethod,
    TreeParams,
    bin_table,
    bundle_table,
    check_cache_bytes,
    find_bins,
    lay_out_histogram,
)
from skboost.methods.hist.grower import HistogramGrower
from skboost.methods.presorted import PresortedGrower


class Hist(TreeMethod):
    """The default tree method: it cuts each feature into at most `max_bin` bins.

    Parameters
    ----------
    histogram_cache_bytes : int, default=256 MiB
        The most memory for histograms, beside the two in use. The cache only saves time: every
        size, 0 included, gives the same model.
    """

    contract_version = 1
    capabilities = frozenset(Capability) - {Capability.CUDA}

    def __init__(self, *, histogram_cache_bytes: int = 2**28) -> None:
        self.histogram_cache_bytes = histogram_cache_bytes

    def prepare(self, data: TrainingData, params: TreeParams) -> Grower:
        """Bin the table."""
        n_bytes = check_cache_bytes(self.histogram_cache_bytes)
        bins = find_bins(data, params)
        table: BinnedTable | None
        if sparse.issparse(data.X):
            table = bundle_table(data, bins, params.n_threads)
        else:
            table = bin_table(data.X, bins, lay_out_histogram(bins, data.n_rows), params.n_threads)
        if table is None:
            # A node then costs what it stores, not what all the features' bins would take to scan.
            return PresortedGrower(data, params, bins)
        return HistogramGrower(table, bins, params, n_bytes)
