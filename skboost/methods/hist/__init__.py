"""Splits found in histograms of binned features."""

from scipy import sparse

from skboost.backend import (
    Capability,
    Grower,
    TrainingBatches,
    TrainingData,
    TreeMethod,
    TreeParams,
)
from skboost.backend.toolkit import (
    bin_batches,
    bin_sparse_table,
    bin_table,
    check_cache_bytes,
    find_bins,
    find_overlaps,
    lay_out_bundles,
    lay_out_histogram,
)
from skboost.methods.hist.count_growth import prepare_counts
from skboost.methods.hist.count_table import holds_counts
from skboost.methods.hist.growth import prepare_histograms
from skboost.methods.presorted import prepare_sorted, sort_table

# A sparse table is searched as a sorted list of its values, and not binned, if its bins would take
# many cells for each stored value, or its histograms would be mostly empty.
_MOST_CELLS_PER_VALUE = 8
_LEAST_VALUES_PER_CODE = 8


class Hist(TreeMethod):
    """The default tree method: it cuts each numeric feature into at most `max_bin` bins.

    Parameters
    ----------
    histogram_cache_bytes : int, default=256 MiB
        The most memory for histograms, beside the two in use. The cache only saves time: every
        size, 0 included, gives the same model.
    """

    __module__ = "skboost.methods"  # Pickles refer to the public module.
    contract_version = 1
    capabilities = frozenset(
        {
            Capability.MISSING_VALUES,
            Capability.CATEGORICAL,
            Capability.SPARSE,
            Capability.LOSSGUIDE,
            Capability.UNLIMITED_DEPTH,
            Capability.MAX_LEAVES,
            Capability.MONOTONE_CONSTRAINTS,
            Capability.INTERACTION_CONSTRAINTS,
            Capability.COLSAMPLE_BYLEVEL,
            Capability.COLSAMPLE_BYNODE,
            Capability.MIN_CHILD_SAMPLES,
            Capability.EXTRA_TREES,
            Capability.FEATURE_WEIGHTS,
        }
    )

    def __init__(self, *, histogram_cache_bytes: int = 2**28) -> None:
        self.histogram_cache_bytes = histogram_cache_bytes

    def prepare(self, data: TrainingData, params: TreeParams) -> Grower:
        """Bin the table."""
        n_bytes = check_cache_bytes(self.histogram_cache_bytes)
        X, bins = data.X, find_bins(data, params)
        if not sparse.issparse(X):
            layout = lay_out_histogram(bins, data.n_rows, params.n_threads)
            table = bin_table(X, bins, layout, params.n_threads)
            return prepare_histograms(table, bins, params, n_bytes)
        layout = lay_out_bundles(bins, find_overlaps(X), data.absent_is_missing)
        if (
            len(layout.n_codes) * data.n_rows > _MOST_CELLS_PER_VALUE * X.nnz
            or layout.n_codes.sum() * _LEAST_VALUES_PER_CODE > X.nnz
        ):
            entries = sort_table(data, bins, params.n_threads)
            if holds_counts(entries):
                return prepare_counts(entries, data.n_rows, params, n_bytes)
            return prepare_sorted(entries, data, params)
        table = bin_sparse_table(X, bins, layout, params.n_threads)
        return prepare_histograms(table, bins, params, n_bytes)

    def prepare_batches(self, data: TrainingBatches, params: TreeParams) -> Grower:
        """Bin the table, batch by batch."""
        n_bytes = check_cache_bytes(self.histogram_cache_bytes)
        return prepare_histograms(*bin_batches(data, params), params, n_bytes)
