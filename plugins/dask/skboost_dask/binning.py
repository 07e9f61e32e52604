"""One set of bins for all parts, chosen from the sample that one process would draw."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skboost.backend import Array, TrainingData, TreeParams
from skboost.backend.toolkit import (
    BinnedTable,
    Bins,
    HistogramLayout,
    bin_sparse_table,
    bin_table,
    choose_binning_rows,
    find_bins_in_sample,
    find_missing,
    find_overlaps,
    lay_out_bundles,
    lay_out_histogram,
)
from skboost.estimators import Part
from skboost_dask.parts import ClusterParts

# Apart from bundles, sparse rows are binned as dense ones. Past both limits that is too wasteful.
_MOST_CELLS_PER_VALUE = 100
_MOST_CELLS = 2**30


class Binning(NamedTuple):
    """A table's bins, and where their sums are in a histogram."""

    bins: Bins
    layout: HistogramLayout


class BinnedPart(NamedTuple):
    """All that a worker keeps of its training rows. `part` has no table."""

    part: Part
    table: BinnedTable


def choose_binning(
    parts: ClusterParts, n_rows: int, n_categories: Array, params: TreeParams
) -> Binning:
    """Run on the root, so that the sample does not visit the client."""
    one_thread = dataclasses.replace(params, n_threads=1)
    samples, has_missing = zip(
        *parts.collect(_sample_rows, n_rows, n_categories, one_thread), strict=True
    )
    first, rows = samples[0], [each.X for each in samples]
    if len(set(map(sparse.issparse, rows))) > 1:
        raise ValueError("Some blocks of X are sparse and others dense. Convert them all alike.")
    sample = dataclasses.replace(
        first,
        X=sparse.vstack(rows, "csr") if sparse.issparse(first.X) else np.concatenate(rows),
        weights=None if first.weights is None else np.concatenate([s.weights for s in samples]),
    )
    root: Any = parts.caller
    params = dataclasses.replace(params, n_threads=root.n_threads)
    bins = find_bins_in_sample(sample, np.any(has_missing, axis=0), params)
    if not sparse.issparse(first.X):
        return Binning(bins, lay_out_histogram(bins, n_rows))
    overlaps = parts.reduce(np.maximum, _find_overlaps)
    layout = lay_out_bundles(bins, overlaps, sample.absent_is_missing)
    n_columns, n_stored = len(layout.n_codes), sample.X.nnz / sample.n_rows
    if n_columns > max(_MOST_CELLS_PER_VALUE * n_stored, _MOST_CELLS / n_rows):
        raise ValueError(
            f"X is too sparse for a cluster: a row stores {n_stored:.1f} values, but its bins "
            f"would take {2 * n_columns:,} bytes. Drop the rare columns, or fit on one machine."
        )
    return Binning(bins, layout)


def bin_part(part: Part, binning: Binning) -> BinnedPart:
    """Replace a part's features by their bins."""
    X = part.table.X
    table = (bin_sparse_table if sparse.issparse(X) else bin_table)(X, *binning, 1)
    return BinnedPart(part.replace(table=None), table)


def _sample_rows(
    part: Part, n_rows: int, n_categories: Array, params: TreeParams
) -> tuple[TrainingData, Array]:
    first = part.first_row
    sample = part.take(choose_binning_rows(n_rows, params, first, first + part.n_rows) - first)
    return sample.training_data(n_categories), find_missing(part.training_data(n_categories), 1)


def _find_overlaps(part: Part) -> Array:
    return find_overlaps(part.table.X)
