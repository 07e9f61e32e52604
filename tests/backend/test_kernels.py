"""The kernels of the toolkit against slow, obvious NumPy."""

import numpy as np
import pytest

from skboost import backend
from skboost.backend.binning.table import block_span
from skboost.backend.growth.partition import partition_rows
from skboost.backend.growth.row_index import start_shard
from skboost.backend.histograms.accumulate import Tile, accumulate_block


def bin_random_table(n_features, max_bin):
    random = np.random.default_rng(0)
    X = random.normal(size=(9000, n_features))
    X[:, ::3] = random.integers(0, 2, X[:, ::3].shape)
    X[:, 0] = 1
    X[:, 4::5] = np.exp(9 * X[:, 4::5])
    X[:, 5::6] *= 4e307 / np.abs(X[:, 5::6]).max(initial=1)
    X[:300, 2::8], X[300:600, 2::8] = -np.inf, np.inf
    X[:, 1::2][random.random(X[:, 1::2].shape) < 0.1] = np.nan
    data = backend.TrainingData(X=X, n_categories=np.zeros(n_features, np.int32))
    bins = backend.find_bins(data, backend.TreeParams(max_bin=max_bin))
    return X, bins, backend.bin_table(X, bins, backend.lay_out_histogram(bins, len(X)), 2)


@pytest.mark.parametrize(
    ("n_features", "max_bin"), [(2, 3), (7, 256), (45, 256), (70, 9), (9, 600)]
)
@pytest.mark.parametrize("share", [0.002, 0.3, 1.0])
def test_bins_and_histograms_are_those_of_searchsorted_and_bincount(n_features, max_bin, share):
    X, bins, table = bin_random_table(n_features, max_bin)
    random, layout = np.random.default_rng(1), table.layout
    pairs = random.integers([-50, 1], 50, (len(X), 2)).astype(float)
    pairs[random.random(len(X)) >= share] = 0
    index, tile = backend.RowIndex.allocate(len(X), 3, 1), Tile.allocate(table)
    for shard in range(3):
        start_shard(index, shard, pairs, index.allocate_spare())
    rows = np.flatnonzero(pairs[:, 1])[5:-7]
    histogram, bounds = np.zeros(layout.size), (5, 5 + len(rows))
    for block in range(len(table.blocks)):
        sums = histogram[slice(*block_span(layout, block))]
        accumulate_block(table, block, -1, index, 0, bounds, pairs, tile, sums)

    scan = backend.Scan.allocate(max_bin)
    for index, column, step, *_ in layout.members.tolist():
        feature = bins.features[index]
        n_bins, edges = feature["n_bins"], bins.edges[feature["first_slot"] :]
        expected = np.searchsorted(edges[:n_bins], X[:, index])
        np.testing.assert_array_equal(table.by_feature[index], expected)

        sums = [np.bincount(expected[rows], part, n_bins)[:n_bins] for part in pairs[rows].T]
        filled = np.flatnonzero(sums[1])
        codes = histogram[layout.starts[column] :][: 2 * layout.n_codes[column]]
        count = backend.read_feature(codes, step, feature, scan)
        np.testing.assert_array_equal(scan.bins[:count], filled)
        np.testing.assert_array_equal(scan.gradient[:count], sums[0].cumsum()[filled])
        np.testing.assert_array_equal(scan.hessian[:count], sums[1].cumsum()[filled])


@pytest.mark.parametrize(("n_features", "max_bin"), [(2, 3), (45, 256), (70, 256), (19, 600)])
def test_a_table_for_several_threads_regroups_into_the_blocks_of_one(n_features, max_bin):
    X, bins, _ = bin_random_table(n_features, max_bin)
    layout = backend.lay_out_histogram(bins, len(X), n_threads=4)
    table = backend.bin_table(X, bins, layout, 1).with_full_blocks()
    assert len(table.blocks) == table.layout.n_blocks == -(-len(layout.n_codes) // 32)
    for column, source in enumerate(table.sources):
        block, place = divmod(column, table.layout.block_size)
        np.testing.assert_array_equal(table.blocks[block, :, place], table.by_feature[source])
        start = block_span(table.layout, block)[0] + table.offsets[block, place]
        assert start == layout.starts[column]


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_a_partition_keeps_both_sides_in_order(share):
    random = np.random.default_rng(0)
    row_bins = random.integers(0, 256, 1000, dtype=np.uint8)
    goes_left, rows = random.random(256) < share, np.arange(0, 1000, 3, dtype=np.uint32)
    left = goes_left[row_bins[rows]]
    expected = np.concatenate([rows[left], rows[~left]])
    n_left = partition_rows(rows, row_bins, goes_left.view(np.uint8), np.empty_like(rows))
    assert n_left == left.sum()
    np.testing.assert_array_equal(rows, expected)


def test_more_rows_than_32_bits_number_are_refused():
    with pytest.raises(ValueError, match="4,294,967,296 rows"):
        backend.RowIndex.allocate(2**32, 1, 1)


def test_a_table_is_not_binned_by_the_bins_of_another():
    X, bins, table = bin_random_table(7, 16)
    with pytest.raises(ValueError, match="X has 3 features, but the bins are for 7"):
        backend.bin_table(X[:, :3].copy(), bins, table.layout, 1)
