"""A table as bins, laid out once for partitioning and once for histograms."""

from typing import NamedTuple, Self

import numpy as np
from numba import int64, uint64

from skboost.backend.binning.bins import Bins
from skboost.backend.binning.guide import BinGuide, assign_guided_bins
from skboost.runtime.compiling.compile import Array, aligned_empty, inline_kernel, kernel, read_only
from skboost.runtime.threads.pool import map_ranges

# The histograms of one block then take a quarter of a 512 KiB L2 cache.
BLOCK_COLUMNS = 32
# Up to here, threads divide a node by its columns, since its rows are too few to cut in pieces.
_MOST_ROWS_DEALT, _LEAST_BLOCK_COLUMNS = 20_000, 4
# Their sums about fill an L1 cache.
GROUP_COLUMNS = 8
# Histograms of 256 pairs would lie 4,096 bytes apart and so share L1 sets: on mostly-zero columns
# they evict each other, and a fit takes six times as long. One cache line of padding prevents it.
_LINE = 8
# Their values and codes stay in cache until the blocks are written.
FILL_ROWS = 256
# The codes of a column that features share fit in a byte.
MOST_SHARED_CODES = 256
# Each node pays for unpacking a shared column's codes, which it takes this many rows to win back.
_ROWS_PER_SHARED_CODE = 32

MEMBER = np.dtype(
    [
        ("feature", np.int32),
        ("column", np.int32),
        ("step", np.int32),
        # Its row of `BinnedTable.by_feature`.
        ("source", np.int32),
        # Above 0 in a bundle, where any code that is not one of its own stands for `default_bin`.
        ("first_code", np.int32),
        ("default_bin", np.int32),
    ],
    align=True,
)


class HistogramLayout(NamedTuple):
    """Where each feature's sums are in a histogram, which is a flat array of float64.

    Features with few bins share a column, whose code is ``sum(bin * step)`` over its members. A row
    then costs one addition for all of them. In a sparse table, features that no row stores together
    share a column as a bundle: its code is ``first_code + bin`` of the one that is stored. The sums
    of a column's code are at ``starts[column] + 2 * code`` and the next index.

    Attributes
    ----------
    members : ndarray of dtype MEMBER
        The features, in the order of their columns.
    first_members : ndarray of int64, shape (n_columns + 1,)
        Where each column's members start.
    n_codes : ndarray of int64, shape (n_columns,)
        The number of codes in each column.
    starts : ndarray of int64, shape (n_columns + 1,)
        Where each column starts.
    block_size : int
        The number of columns in a block, but for the last.
    """

    members: Array
    first_members: Array
    n_codes: Array
    starts: Array
    block_size: int = BLOCK_COLUMNS

    @classmethod
    def of(cls, members: Array, n_codes: Array) -> Self:
        """Lay out columns with these members and numbers of codes."""
        first_members = np.searchsorted(members["column"], np.arange(len(n_codes) + 1))
        starts = np.cumsum([0, *(-(-2 * n_codes // _LINE) + 1) * _LINE], dtype=np.int64)
        return cls(members, first_members.astype(np.int64), n_codes, starts)

    @property
    def size(self) -> int:
        """The length of a histogram."""
        return int(self.starts[-1])

    @property
    def n_blocks(self) -> int:
        """The number of blocks of columns, which are summed and searched one at a time."""
        return -(-len(self.n_codes) // self.block_size)

    def allocate(self, n_histograms: int, size: int | None = None) -> Array:
        """Return uninitialised histograms, or parts of a `size`, that start on cache lines."""
        return aligned_empty((n_histograms, self.size if size is None else size), np.float64)


class BinnedTable(NamedTuple):
    """The bins of a table, as uint8, or as uint16 if a feature has over 256.

    Attributes
    ----------
    by_feature : ndarray of shape (n_sources, n_rows)
        Each feature's bins, then the codes of the shared columns. A sparse table has only each
        column's codes.
    blocks : ndarray of shape (n_blocks, n_rows, width)
        The columns' codes. A block may be partly unused.
    offsets : ndarray of uint16 or uint32, shape (n_blocks, width)
        Where each column starts in its block's part of a histogram.
    sources : ndarray of int64, shape (n_columns,)
        The row of `by_feature` that holds each column's codes.
    homes : ndarray of dtype MEMBER, shape (n_features,)
        The layout's members, by feature.
    layout : HistogramLayout
        The columns.
    """

    by_feature: Array
    blocks: Array
    offsets: Array
    sources: Array
    homes: Array
    layout: HistogramLayout

    @classmethod
    def allocate(cls, layout: HistogramLayout, bins: Bins, shape: tuple[int, ...]) -> Self:
        """Make a table whose bins and codes are yet to be written."""
        n_rows, n_features = shape
        if not n_features == len(bins.features) == len(layout.members):
            raise ValueError(
                f"X has {n_features} features, but the bins are for {len(bins.features)} and the "
                f"layout is for {len(layout.members)}."
            )
        dtype = np.dtype(np.uint8 if layout.n_codes.max() <= 256 else np.uint16)
        blocks, offsets = _allocate_blocks(layout, n_rows, dtype)
        members, first_members = layout.members, layout.first_members
        sources = members["source"][first_members[:-1]].astype(np.int64)
        is_combined = members["source"][first_members[1:] - 1] != sources
        sources[is_combined] = len(members) + np.arange(is_combined.sum())
        return cls(
            by_feature=np.empty((sources.max() + 1, n_rows), dtype),
            blocks=blocks,
            offsets=offsets,
            sources=sources,
            homes=members[members["feature"].argsort()],
            layout=layout,
        )

    def with_full_blocks(self) -> Self:
        """Return the table as it suits one thread, which pays for each block at each node."""
        layout = self.layout._replace(block_size=BLOCK_COLUMNS)
        # A wide table's blocks are nearly full already, and not worth the memory of a copy.
        if 4 * layout.n_blocks > 3 * self.layout.n_blocks:
            return self
        blocks, offsets = _allocate_blocks(layout, self.blocks.shape[1], self.blocks.dtype)
        for block, first in zip(blocks, range(0, len(self.sources), BLOCK_COLUMNS), strict=True):
            codes = self.by_feature[self.sources[first : first + BLOCK_COLUMNS]]
            block[:, : len(codes)] = codes.T
        return self._replace(blocks=blocks, offsets=offsets, layout=layout)


def _allocate_blocks(layout: HistogramLayout, n_rows: int, dtype: np.dtype) -> tuple[Array, Array]:
    """Return room for `BinnedTable.blocks`, and their offsets."""
    n_columns = len(layout.n_codes)
    size = min(layout.block_size, n_columns)
    # With a power of two for a width, no row of a block spans two cache lines.
    width = max(1 << (size - 1).bit_length(), GROUP_COLUMNS)
    columns = np.arange(0, n_columns, size)[:, None] + np.minimum(np.arange(width), size - 1)
    starts = layout.starts[np.minimum(columns, n_columns - 1)]
    offsets = (starts - starts[:, :1]).astype(f"u{2 * dtype.itemsize}")
    return aligned_empty((len(starts), n_rows, width), dtype), offsets


@inline_kernel
def block_columns(layout: HistogramLayout, block: int) -> tuple[int, int]:
    """Return a block's first column, and the one after its last."""
    return block * layout.block_size, min((block + 1) * layout.block_size, len(layout.n_codes))


@inline_kernel
def block_span(layout: HistogramLayout, block: int) -> tuple[int, int]:
    """Return where the columns of one block start and stop in a histogram."""
    first, last = block_columns(layout, block)
    return layout.starts[first], layout.starts[last]


def lay_out_histogram(bins: Bins, n_rows: int, n_threads: int = 1) -> HistogramLayout:
    """Group the features into columns, for a table of `n_rows` rows.

    A short table gets blocks of about equal work, as many as suit `n_threads`.
    """
    n_states = (bins.features["n_bins"] + bins.features["has_missing"]).tolist()
    most_codes = min(MOST_SHARED_CODES, n_rows // _ROWS_PER_SHARED_CODE)
    columns: list[list[int]] = []
    n_codes: list[int] = []
    for feature in np.argsort(n_states, kind="stable").tolist():
        if not columns or n_codes[-1] * n_states[feature] > most_codes:
            columns.append([])
            n_codes.append(1)
        columns[-1].append(feature)
        n_codes[-1] *= n_states[feature]

    order, block_size = np.arange(len(columns)), BLOCK_COLUMNS
    if n_threads > 1 and n_rows <= _MOST_ROWS_DEALT:
        order, block_size = _deal_columns(len(columns), n_threads)
    members = []
    for position, column in enumerate(order.tolist()):
        step = 1
        for feature in columns[column]:
            members.append((feature, position, step, feature, 0, 0))
            step *= n_states[feature]
    layout = HistogramLayout.of(np.array(members, MEMBER), np.array(n_codes, np.int64)[order])
    return layout._replace(block_size=block_size)


def _deal_columns(n_columns: int, n_threads: int) -> tuple[Array, int]:
    """Deal columns, sorted by size, to blocks like cards. Return their order and a block's size."""
    n_blocks = n_threads * -(-n_columns // (n_threads * BLOCK_COLUMNS))
    block_size = max(-(-n_columns // n_blocks), _LEAST_BLOCK_COLUMNS)
    n_blocks = -(-n_columns // block_size)
    return np.argsort(np.arange(n_columns) % n_blocks, kind="stable"), block_size


def bin_table(X: Array, bins: Bins, layout: HistogramLayout, n_threads: int) -> BinnedTable:
    """Bin a dense `TrainingData.X`.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        The table for which `bins` were found, or some of its rows.
    bins : Bins
        From `find_bins`.
    layout : HistogramLayout
        From `lay_out_histogram`.
    n_threads : int
        The most threads to use.
    """
    n_rows, n_features = X.shape
    table, guide = BinnedTable.allocate(layout, bins, X.shape), BinGuide.of(bins, n_rows)

    def fill(start: int, stop: int) -> None:
        values, found = np.empty(FILL_ROWS), np.empty(FILL_ROWS, np.uint32)
        _fill_rows(read_only(X), bins, guide, table, (start, stop), values, found)

    map_ranges(fill, n_rows, n_threads, 2**16 // n_features)
    return table


@kernel
def _fill_rows(
    X: Array,
    bins: Bins,
    guide: BinGuide,
    table: BinnedTable,
    bounds: tuple[int, int],
    values: Array,
    found: Array,
) -> None:
    for first in range(bounds[0], bounds[1], FILL_ROWS):
        last = min(first + FILL_ROWS, bounds[1])
        rows = X[first:last]
        for index in range(len(table.layout.members)):
            member = table.layout.members[index]
            feature, step = int64(member.feature), member.step
            for row in range(len(rows)):
                values[uint64(row)] = rows[uint64(row), uint64(feature)]
            assign_guided_bins(bins, guide, feature, values[: len(rows)], found)
            own_bins = table.by_feature[feature, first:last]
            for row in range(len(rows)):
                own_bins[uint64(row)] = found[uint64(row)]
            if table.sources[member.column] != feature:
                codes = table.by_feature[table.sources[member.column], first:last]
                for row in range(len(rows)):
                    # A column's first member has a step of 1, as has any after a constant one.
                    earlier = codes[uint64(row)] if step > 1 else 0
                    codes[uint64(row)] = earlier + found[uint64(row)] * step
        write_blocks(table, first, last)


@inline_kernel
def write_blocks(table: BinnedTable, start: int, stop: int) -> None:
    """Copy the codes of a few rows from `by_feature` to `blocks`."""
    size = table.layout.block_size
    for column in range(len(table.sources)):
        codes = table.by_feature[table.sources[column], start:stop]
        block = table.blocks[column // size, start:stop]
        for row in range(len(codes)):
            block[uint64(row), uint64(column % size)] = codes[uint64(row)]
