"""Choosing each feature's bins."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numba import uint64
from scipy import sparse

from skboost.backend.binning.distinct import map_columns
from skboost.backend.binning.edges import place_edges
from skboost.backend.binning.rounding import merge_rounding
from skboost.backend.binning.short_columns import cut_short_columns
from skboost.backend.binning.tails import stretch_long_tails
from skboost.backend.contract import TrainingData, TreeParams
from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.random import fill_uniform
from skboost.runtime.threads.pool import map_ranges

MAX_BIN = 2**16
# Neighbouring numbers in one bin are alike, but categories in one bin have nothing in common.
CATEGORY_BINS = 2**12
# Hundreds of sampled rows to a bin place its edges to a few per cent of its width.
_SAMPLE_ROWS = 2**17
_SAMPLE_KEY = 0xB125
_CELLS_PER_TASK = 2**15

FEATURE = np.dtype(
    [
        # Slots number the bins of all features in a row, with one more for each missing bin.
        ("first_slot", np.int64),
        ("first_category", np.int64),
        ("index", np.int32),
        # Bins of present values. NaN is in the bin after them.
        ("n_bins", np.int32),
        ("n_categories", np.int32),
        ("monotone", np.int32),
        ("has_missing", np.bool_),
        ("is_exact", np.bool_),
    ],
    align=True,
)


class Bins(NamedTuple):
    """How the values of each feature map to bins.

    Attributes
    ----------
    features : ndarray of dtype FEATURE
        Each feature's size and its place in the other two arrays. If it ``is_exact``, each of its
        values has a bin and is its edge, and a threshold lies halfway between a node's values.
    edges : ndarray of float64
        A number is in the first bin with ``x <= edges[first_slot + bin]``.
    category_bins : ndarray of int32
        A category is in the bin ``category_bins[first_category + code]``.
    """

    features: Array
    edges: Array
    category_bins: Array

    @property
    def n_category_words(self) -> int:
        """The number of 64-bit words that hold a set of any categorical feature's bins."""
        n_bins = self.features["n_bins"][self.features["n_categories"] > 0]
        return (int(n_bins.max(initial=0)) + 63) // 64


def find_bins(data: TrainingData, params: TreeParams) -> Bins:
    """Choose each feature's bins, the same for dense and sparse data.

    A numeric feature has at most `params.max_bin`, the missing bin included, between weighted
    quantiles, which lie ever closer in a long tail. A categorical one has up to 4,096 even if
    `max_bin` is less: its heaviest levels have a bin each, and the rest share one.

    Parameters
    ----------
    data : TrainingData
        The whole table.
    params : TreeParams
        The fit's parameters.
    """
    rows = choose_binning_rows(data.n_rows, params)
    sample = data
    if len(rows) < data.n_rows:
        sample = TrainingData(
            X=data.X[rows] if sparse.issparse(data.X) else data.X.take(rows, axis=0),
            n_categories=data.n_categories,
            weights=None if data.weights is None else data.weights[rows],
            absent_is_missing=data.absent_is_missing,
        )
    return find_bins_in_sample(sample, find_missing(data, params.n_threads), params)


def choose_binning_rows(
    n_rows: int, params: TreeParams, start: int = 0, stop: int | None = None
) -> Array:
    """Return the rows from `start` to `stop`, of a table of `n_rows`, that `find_bins` samples."""
    stop = n_rows if stop is None else stop
    fraction = max(_SAMPLE_ROWS, 16 * params.max_bin) / n_rows
    if fraction >= 1:
        return np.arange(start, stop)

    def choose(first: int, last: int) -> Array:
        draws = np.empty(last - first)
        fill_uniform(_SAMPLE_KEY, start + first, draws)
        return start + first + np.flatnonzero(draws < fraction)

    return np.concatenate(map_ranges(choose, stop - start, params.n_threads, _SAMPLE_ROWS))


def find_missing(data: TrainingData, n_threads: int) -> Array:
    """Say for each feature whether any row lacks it."""
    X = data.X
    if sparse.issparse(X):
        is_nan = np.isnan(X.data)
        if data.absent_is_missing:
            return np.bincount(X.indices[~is_nan], minlength=data.n_features) < data.n_rows
        return np.bincount(X.indices[is_nan], minlength=data.n_features) > 0

    def look(start: int, stop: int) -> Array:
        found = np.zeros(data.n_features, np.bool_)
        _mark_missing(read_only(X[start:stop]), found)
        return found

    min_rows = 16 * _CELLS_PER_TASK // data.n_features
    return np.any(map_ranges(look, data.n_rows, n_threads, min_rows), axis=0)


def find_bins_in_sample(sample: TrainingData, has_missing: Array, params: TreeParams) -> Bins:
    """Finish `find_bins` for a remote table, from `choose_binning_rows` and `find_missing`."""
    if params.max_bin > MAX_BIN:
        raise ValueError(
            f"max_bin={params.max_bin} is above the limit of {MAX_BIN}. Lower it, or use "
            "tree_method='exact' to try every threshold."
        )
    max_bins = (params.max_bin - has_missing).tolist()
    max_levels = (max(params.max_bin, CATEGORY_BINS) - has_missing).tolist()

    def choose(feature: int, values: Array, weights: Array) -> Array:
        if n_categories := sample.n_categories[feature]:
            return _group_categories(values, weights, n_categories, max_levels[feature])
        return _cut(values, weights, merge_rounding(values, weights), max_bins[feature])

    chosen: dict[int, Array] = {}
    if sparse.issparse(sample.X):
        sample = dataclasses.replace(sample, X=sample.X.tocsc())
        chosen = cut_short_columns(sample, params.max_bin - has_missing)
    rest = [feature for feature in range(sample.n_features) if feature not in chosen]
    chosen.update(zip(rest, map_columns(choose, sample, rest, params.n_threads), strict=True))
    columns = [chosen[feature] for feature in range(sample.n_features)]
    return _join_columns(columns, sample.n_categories, has_missing, params)


def find_exact_bins(data: TrainingData, params: TreeParams) -> Bins:
    """Give each distinct value and each category a bin of its own."""
    is_exact = np.ones(data.n_features, np.bool_)

    def choose(feature: int, values: Array, weights: Array) -> Array:
        if n_categories := data.n_categories[feature]:
            return np.arange(n_categories)
        if (count := merge_rounding(values, weights)) < len(values):
            # Halfway between a node's values may be amid the roundings of one that it lacks.
            is_exact[feature] = False
            return _cut(values, weights, count, count)
        return values.copy() if len(values) else np.zeros(1)

    unweighted = TrainingData(
        X=data.X, n_categories=data.n_categories, absent_is_missing=data.absent_is_missing
    )
    columns = map_columns(choose, unweighted, range(data.n_features), params.n_threads)
    has_missing = find_missing(data, params.n_threads)
    bins = _join_columns(columns, data.n_categories, has_missing, params)
    bins.features["is_exact"] = is_exact
    return bins


def _cut(values: Array, weights: Array, count: int, max_bins: int) -> Array:
    values, weights = values[:count], weights[:count]
    stretch_long_tails(values, weights, max_bins)
    edges = np.empty(min(max_bins, count + 1))
    return edges[: place_edges(values, weights, max_bins, edges)]


def _group_categories(codes: Array, weights: Array, n_categories: int, max_bins: int) -> Array:
    if n_categories <= max_bins:
        return np.arange(n_categories)
    heaviest = np.sort(codes[np.argsort(-weights, kind="stable")[: max_bins - 1]])
    category_bins = np.full(n_categories, len(heaviest))
    category_bins[heaviest.astype(np.intp)] = np.arange(len(heaviest))
    return category_bins


def _join_columns(
    columns: list[Array], n_categories: Array, has_missing: Array, params: TreeParams
) -> Bins:
    """Pack each numeric feature's edges, and each categorical one's bins, into `Bins`."""
    features = np.zeros(len(columns), FEATURE)
    features["index"] = np.arange(len(columns))
    features["n_categories"], features["has_missing"] = n_categories, has_missing
    sizes, joined = np.fromiter(map(len, columns), np.int64), np.concatenate(columns)
    features["n_bins"] = sizes
    for feature in np.flatnonzero(n_categories):
        features["n_bins"][feature] = columns[feature].max() + 1
    if params.monotone_constraints is not None:
        features["monotone"] = params.monotone_constraints
    n_slots = features["n_bins"].astype(np.int64) + 1
    features["first_slot"] = np.cumsum(n_slots) - n_slots
    features["first_category"] = np.cumsum(n_categories, dtype=np.int64) - n_categories

    edges = np.full(n_slots.sum(), np.inf)
    slots = np.arange(len(joined)) + np.repeat(
        features["first_slot"] + sizes - sizes.cumsum(), sizes
    )
    is_edge = np.repeat(features["n_categories"] == 0, sizes)
    edges[slots[is_edge]] = joined[is_edge]
    return Bins(features, edges, joined[~is_edge].astype(np.int32))


@kernel
def _mark_missing(X: Array, found: Array) -> None:
    for row in range(X.shape[0]):
        for feature in range(X.shape[1]):
            value = X[uint64(row), uint64(feature)]
            found[uint64(feature)] |= value != value
