"""Finding the bins of values: in a step or two with a guide, or by a binary search."""

from typing import NamedTuple, Self

import numpy as np
from numba import int32, uint32, uint64

from skboost.backend.binning.bins import Bins
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel

# Four buckets to a bin leave at most one edge in each bucket of a bell-shaped column.
_BUCKETS = 1024


class BinGuide(NamedTuple):
    """For each feature, buckets of equal width between its first and last finite edge.

    A value's bucket is ``(x - origin) * scale``, clipped. However that rounds, it never falls as
    `x` rises, so only the edges in the same bucket need a comparison.

    Attributes
    ----------
    origins, scales : ndarray of float64, shape (n_features,)
    first_bins : ndarray of uint16, shape (n_features, n_buckets)
        The number of edges in earlier buckets.
    depths : ndarray of int64, shape (n_features,)
        The steps of a binary search of the fullest bucket.
    """

    origins: Array
    scales: Array
    first_bins: Array
    depths: Array

    @classmethod
    def of(cls, bins: Bins, n_rows: int) -> Self:
        """Make the guide for binning `n_rows` rows."""
        features, n_buckets = bins.features, min(_BUCKETS, max(n_rows // 4, 1))
        first, n_edges = features["first_slot"], features["n_bins"] - 1
        owners = np.repeat(features["index"].astype(np.int64), features["n_bins"] + 1)
        is_edge = np.arange(len(owners)) < (first + n_edges)[owners]
        owners, origins = owners[is_edge], bins.edges[first]
        with np.errstate(all="ignore"):
            scales = n_buckets / (bins.edges[first + np.maximum(n_edges - 1, 0)] - origins)
            scales[~np.isfinite(scales)] = 0
            places = (bins.edges[is_edge] - origins[owners]) * scales[owners]
        buckets = np.fmin(np.fmax(places, 0), n_buckets - 1).astype(np.int64)
        cells, n_cells = owners * n_buckets + buckets, len(features) * n_buckets
        counts = np.bincount(cells, minlength=n_cells).reshape(len(features), n_buckets)
        depths = np.frexp(counts.max(axis=1))[1].astype(np.int64)
        return cls(origins, scales, (counts.cumsum(axis=1) - counts).astype(np.uint16), depths)


@inline_kernel
def assign_guided_bins(bins: Bins, guide: BinGuide, index: int, values: Array, out: Array) -> None:
    """Do what `assign_bins` does, in fewer steps."""
    origin, scale, first_bins = guide.origins[index], guide.scales[index], guide.first_bins[index]
    last_bucket = len(first_bins) - 1.0
    # Two loops, since the first vectorises only without the lookup.
    for row in range(len(values)):
        place = (values[uint64(row)] - origin) * scale
        place = place if place > 0 else 0.0
        out[uint64(row)] = int32(place if place < last_bucket else last_bucket)
    for row in range(len(values)):
        out[uint64(row)] = first_bins[out[uint64(row)]]
    _search_bins(bins, index, 1 << guide.depths[index] >> 1, values, out)


@kernel
def assign_bins(bins: Bins, index: int, values: Array, out: Array) -> None:
    """Write to `out`, an array of uint32, the bin of each of one feature's float64 `values`."""
    for row in range(len(values)):
        out[uint64(row)] = 0
    step = 1
    while 2 * step < bins.features[index].n_bins:
        step *= 2
    _search_bins(bins, index, step, values, out)


@inline_kernel
def _search_bins(bins: Bins, index: int, step: int, values: Array, out: Array) -> None:
    """Find the values' bins. A number's is from 0 to ``2 * step - 1`` above its entry in `out`."""
    feature = bins.features[index]
    edges, last = bins.edges[feature.first_slot :], uint32(feature.n_bins - 1)
    if feature.n_categories > 0:
        category_bins = bins.category_bins[feature.first_category :][: feature.n_categories]
        for row in range(len(values)):
            code = values[uint64(row)]
            out[uint64(row)] = category_bins[uint64(code)] if 0 <= code < len(category_bins) else 0
    else:
        # A binary search of all values in step: no branch to mispredict and no load to wait for.
        while step > 0:
            for row in range(len(values)):
                probe = min(uint32(out[uint64(row)] + step - 1), last)
                out[uint64(row)] += step * (edges[probe] < values[uint64(row)])
            step >>= 1
    for row in range(len(values)):
        value, bin_ = values[uint64(row)], min(out[uint64(row)], last)
        out[uint64(row)] = bin_ if value == value else uint32(last + 1)
