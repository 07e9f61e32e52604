"""For a block of 512 rows, one mask for each distinct split: the rows that it sends left.

Row r is bit ``r // 32`` of lane ``r % 32``, which is where `transpose` puts it.

A numeric column has a mask for each of its thresholds, in order. A row sets its bit in the first
that it does not exceed, and a running OR completes the rest. A categorical column's splits are
looked up sixteen at a time, as one uint16 for each row, and transposed.
"""

from typing import NamedTuple

import numpy as np
from numba import uint16, uint64

from skboost.model.packed import PackedTrees, tree_of_each_node
from skboost.model.tree import LEAF
from skboost.runtime.compiling.bits import LANE_BITS, N_LANES, load_bits, repeat_lane, store_bits
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel

_NO_ROWS = 0
"""The position of a mask that is always empty."""

# A grid this fine puts at most one quantile of a bell-shaped column in a cell.
_CELLS_PER_THRESHOLD = 4

# A numeric column. Its masks run from `first` to `last`, whose threshold is infinite; the next one
# holds its missing rows. An even grid over its thresholds says where to start looking for a value.
_COLUMN = np.dtype(
    [
        ("feature", np.uint64),
        ("first", np.uint64),
        ("last", np.uint64),
        ("first_cell", np.uint64),
        ("first_step", np.uint64),  # Of a binary search through its most crowded cell.
        ("origin", np.float64),
        ("scale", np.float64),
        ("last_cell", np.float64),  # One more cell follows it, for missing values.
    ],
    align=True,
)

# Up to sixteen categorical splits of one column. Its entries of `sides` are those of codes 0 to
# `n_codes`, the last of which stands for any other number, and then that of a missing value.
_GROUP = np.dtype(
    [(name, np.uint64) for name in ("feature", "first", "first_side", "n_codes")], align=True
)


class Splits(NamedTuple):
    """The distinct splits of a forest, arranged for `fill_masks`."""

    columns: Array
    thresholds: Array  # One for each numeric mask.
    cells: Array  # The first mask whose threshold is in the cell or after it.
    groups: Array
    sides: Array  # Bit i says whether a group's split i sends the code left.

    @property
    def n_masks(self) -> int:
        """The number of masks that `fill_masks` writes."""
        return len(self.thresholds) + LANE_BITS * len(self.groups)


def index_splits(trees: PackedTrees) -> tuple[Splits, Array]:
    """Arrange the splits, and give each node the two masks whose union it sends left."""
    nodes = trees.nodes
    node_masks = np.full((len(nodes), 2), _NO_ROWS, np.uint32)
    numeric = np.flatnonzero((nodes["feature"] != LEAF) & (nodes["category_words"] == 0))
    columns, thresholds, node_masks[numeric] = _index_thresholds(nodes, numeric)
    cells = _lay_grids(columns, thresholds)
    categorical = np.flatnonzero(nodes["category_words"])
    groups, sides, node_masks[categorical, 0] = _group_sets(trees, categorical, len(thresholds))
    return Splits(columns, thresholds, cells, groups, sides), node_masks


def _index_thresholds(nodes: Array, numeric: Array) -> tuple[Array, Array, Array]:
    features, column_of_node = np.unique(nodes["feature"][numeric], return_inverse=True)
    values, ranks = np.unique(
        np.append(nodes["threshold"][numeric], [np.inf, np.nan]), return_inverse=True
    )
    # Keys sort by column, then by threshold. Every column gets infinity and NaN, and one key that
    # comes before them all becomes the empty mask.
    node_keys = column_of_node * len(values) + ranks[:-2]
    closing_keys = np.add.outer(np.arange(len(features)) * len(values), ranks[-2:])
    keys, masks = np.unique(np.r_[node_keys, closing_keys.ravel(), -1], return_inverse=True)
    last = masks[len(numeric) : -1 : 2]
    columns = np.zeros(len(features), _COLUMN)
    columns["feature"], columns["first"], columns["last"] = features, np.r_[1, last + 2][:-1], last
    missing = np.where(nodes["missing_go_to_left"][numeric], last[column_of_node] + 1, _NO_ROWS)
    return columns, values[keys % len(values)], np.c_[masks[: len(numeric)], missing]


def _lay_grids(columns: Array, thresholds: Array) -> Array:
    """Complete the columns' records, and return their cells."""
    first, last = columns["first"], columns["last"]
    n_cells = _CELLS_PER_THRESHOLD * (last - first) + 2
    columns["first_cell"], columns["last_cell"] = np.cumsum(n_cells) - n_cells, n_cells - 2
    with np.errstate(all="ignore"):
        scale = columns["last_cell"] / (thresholds[last - 1] - thresholds[first])
    # The grid affects only the speed: a greater value never gets an earlier cell.
    columns["origin"], columns["scale"] = thresholds[first], np.where(np.isfinite(scale), scale, 0)
    cells = np.empty(n_cells.sum(), np.uint32)
    _fill_cells(columns, thresholds, cells)
    return cells


def _group_sets(trees: PackedTrees, categorical: Array, first: int) -> tuple[Array, Array, Array]:
    features, n_words = (trees.nodes[name][categorical] for name in ("feature", "category_words"))
    # Long sets come first and together, so that they do not lengthen the tables of short ones.
    order = np.lexsort((-n_words, features))
    features, n_words = features[order], n_words[order].astype(np.int64)
    lanes = (np.arange(len(order)) - np.searchsorted(features, features)) % LANE_BITS
    is_first = lanes == 0
    groups = np.zeros(is_first.sum(), _GROUP)
    groups["feature"], groups["n_codes"] = features[is_first], 64 * n_words[is_first]
    groups["first"] = first + LANE_BITS * np.arange(len(groups))
    n_sides = groups["n_codes"] + 2
    groups["first_side"] = np.cumsum(n_sides) - n_sides
    places = np.empty(len(order), np.int64)
    places[order] = LANE_BITS * (np.cumsum(is_first) - 1) + lanes
    sides = np.zeros(n_sides.sum(), np.uint16)
    if len(categorical):
        word_starts = trees.category_starts[tree_of_each_node(trees)[categorical]]
        _fill_sides(
            trees.nodes[categorical], trees.category_bits, word_starts, places, groups, sides
        )
    return groups, sides, first + places


@kernel
def _fill_cells(columns: Array, thresholds: Array, cells: Array) -> None:
    for column in columns:
        origin, scale, last_cell = column.origin, column.scale, column.last_cell
        mask, most_crowded, own = np.int64(column.first), 1, cells[column.first_cell :]
        own[np.int64(last_cell) + 1] = column.last + uint64(1)
        for cell in range(np.int64(last_cell) + 1):
            own[cell] = start = mask
            while (
                mask < column.last
                and _find_cell(thresholds[mask], origin, scale, last_cell) == cell
            ):
                mask += 1
            while 2 * most_crowded <= mask - start:
                most_crowded *= 2
        column.first_step = most_crowded


@kernel
def _fill_sides(
    nodes: Array, words: Array, word_starts: Array, places: Array, groups: Array, sides: Array
) -> None:
    for index, node in enumerate(nodes):
        group, lane = groups[places[index] // LANE_BITS], places[index] % LANE_BITS
        table, node_words = sides[group.first_side :], words[word_starts[index] :]
        table[group.n_codes + uint64(1)] |= node.missing_go_to_left << lane
        for position in range(node.category_words):
            word = node_words[node.category_start + position]
            for bit in range(64):
                table[uint64(64 * position + bit)] |= (word >> uint64(bit) & uint64(1)) << lane


@inline_kernel
def _find_cell(x: float, origin: float, scale: float, last_cell: float) -> np.int32:
    position = (x - origin) * scale
    position = position if position > 0 else 0.0
    position = position if position < last_cell else last_cell
    return np.int32(position if x == x else last_cell + 1)


@kernel
def fill_masks(splits: Splits, X: Array, values: Array, places: Array, masks: Array) -> None:
    """Write every split's mask for at most 512 rows. The bits of absent rows mean nothing.

    `values` (float64) and `places` (uint32) are scratch space with an entry for each row.
    """
    store_bits(masks, _NO_ROWS, repeat_lane(0))
    for column in splits.columns:
        _read_column(X, column.feature, values)
        _search(column, splits.thresholds, splits.cells, values, places)
        _fill_numeric(column, splits.thresholds, values, places, masks)
    feature = uint64(X.shape[1])
    for group in splits.groups:
        if group.feature != feature:
            feature = group.feature
            _read_column(X, feature, values)
        _fill_categorical(group, splits.sides, values, places, masks[group.first :])


@inline_kernel
def _read_column(X: Array, feature: int, values: Array) -> None:
    for row in range(len(X)):
        values[row] = X[row, feature]


@inline_kernel
def _search(column: Record, thresholds: Array, cells: Array, values: Array, places: Array) -> None:
    """Find the first mask that each row belongs in, or the one before it."""
    origin, scale, last_cell = column.origin, column.scale, column.last_cell
    for row in range(len(values)):
        places[row] = _find_cell(values[row], origin, scale, last_cell)
    cells, step, last = cells[column.first_cell :], column.first_step, column.last
    for row in range(len(values)):
        places[row] = cells[places[row]]
    while step > 1:
        for row in range(len(values)):
            probe = min(places[row] + step - uint64(1), last)
            places[row] += step * uint64(thresholds[probe] < values[row])
        step >>= uint64(1)


@inline_kernel
def _fill_numeric(
    column: Record, thresholds: Array, values: Array, places: Array, masks: Array
) -> None:
    for position in range(column.first, column.last + uint64(2)):
        store_bits(masks, position, repeat_lane(0))
    for start in range(0, len(values), N_LANES):
        bit = uint16(1 << start // N_LANES)
        for lane in range(min(N_LANES, len(values) - start)):
            row = uint64(start + lane)
            mask = places[row] + uint64(thresholds[places[row]] < values[row])
            masks[mask, lane] |= bit
    rows = repeat_lane(0)
    for position in range(column.first, column.last + uint64(1)):
        rows = rows | load_bits(masks, position)
        store_bits(masks, position, rows)


@inline_kernel
def _fill_categorical(
    group: Record, sides: Array, values: Array, places: Array, masks: Array
) -> None:
    other, sides = np.float64(group.n_codes), sides[group.first_side :]
    for row in range(len(values)):
        x = values[row]
        code = x if (x >= 0) & (x < other) else other
        places[row] = np.int64(code if x == x else other + 1)
    for row in range(len(values)):
        masks[uint64(row // N_LANES), uint64(row % N_LANES)] = sides[places[row]]
    transpose(masks)


@kernel
def transpose(bits: Array) -> None:
    """In each lane of sixteen rows, exchange bit i of row j with bit j of row i."""
    for size, low_halves in ((8, 0x00FF), (4, 0x0F0F), (2, 0x3333), (1, 0x5555)):
        shift = repeat_lane(size)
        for row in range(LANE_BITS):
            if row & size == 0:
                upper, lower = load_bits(bits, row), load_bits(bits, row + size)
                change = ((upper >> shift) ^ lower) & repeat_lane(low_halves)
                store_bits(bits, row, upper ^ (change << shift))
                store_bits(bits, row + size, lower ^ change)
