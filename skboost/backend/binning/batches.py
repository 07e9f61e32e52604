"""Binning a table that is read in batches, without ever holding its values."""

from dataclasses import replace

import numpy as np

from skboost.backend.binning.bins import (
    Bins,
    choose_binning_rows,
    find_bins_in_sample,
    find_missing,
)
from skboost.backend.binning.table import BinnedTable, bin_table, lay_out_histogram
from skboost.backend.contract import TrainingBatches, TreeParams


def bin_batches(data: TrainingBatches, params: TreeParams) -> tuple[BinnedTable, Bins]:
    """Return what `bin_table` and `find_bins` give for the whole table, in two passes over it.

    Parameters
    ----------
    data : TrainingBatches
    params : TreeParams
    """
    bins = _find_bins(data, params)
    layout = lay_out_histogram(bins, data.n_rows)
    one_row = BinnedTable.allocate(layout, bins, (1, len(bins.features)))
    (n_blocks, _, width), dtype = one_row.blocks.shape, one_row.blocks.dtype
    by_feature = data.allocate((len(one_row.by_feature), data.n_rows), dtype)
    blocks = data.allocate((n_blocks, data.n_rows, width), dtype)
    for first_row, batch in data.read():
        binned = bin_table(batch.X, bins, layout, params.n_threads)
        rows = slice(first_row, first_row + batch.n_rows)
        by_feature[:, rows], blocks[:, rows] = binned.by_feature, binned.blocks
    return one_row._replace(by_feature=by_feature, blocks=blocks), bins


def _find_bins(data: TrainingBatches, params: TreeParams) -> Bins:
    values, weights, has_missing = [], [], []
    for first, batch in data.read():
        rows = choose_binning_rows(data.n_rows, params, first, first + batch.n_rows) - first
        values.append(batch.X[rows])
        has_missing.append(find_missing(batch, params.n_threads))
        if batch.weights is not None:
            weights.append(batch.weights[rows])
    X = np.concatenate(values)
    sample = replace(batch, X=X, weights=np.concatenate(weights) if weights else None)
    return find_bins_in_sample(sample, np.any(has_missing, axis=0), params)
