import numpy as np
import pytest
from scipy import sparse

from skboost.backend import (
    Gradients,
    Sample,
    TrainingData,
    TreeParams,
    find_bins,
    lay_out_histogram,
)
from skboost.methods import Exact, Hist, hist
from skboost.methods.hist import growth
from tests.methods.growing import as_sparse, assert_same_bits, grow, make_gradients, make_table

GROUPS = np.array([[1, 1, 1, 0, 0, 0, 1, 0], [1, 0, 0, 1, 1, 1, 0, 1]], bool)
SETTINGS = {
    "depthwise": {"max_depth": 8},
    "lossguide": {"max_depth": 0, "max_leaves": 64, "grow_policy": "lossguide"},
    "unlimited": {"max_depth": 0, "grow_policy": "lossguide", "min_child_weight": 20.0},
    "leaves by depth": {"max_depth": 0, "max_leaves": 50},
    "sampled columns": {"colsample_bylevel": 0.8, "colsample_bynode": 0.6},
    "constrained": {
        "monotone_constraints": np.array([1, 0, -1, 0, 0, 0, 0, 0], np.int8),
        "interaction_constraints": GROUPS,
        "max_delta_step": 1.5,
    },
    "counted rows": {"max_depth": 8, "min_child_samples": 300},
    "random cuts": {"max_depth": 8, "extra_trees": True, "min_child_samples": 20},
    "wide bins": {"max_bin": 700},
}


@pytest.fixture(scope="module")
def large():
    """A table that occupies four threads."""
    data, signal = make_table(66_000)
    return data, make_gradients(signal, subsample=0.9)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("method", [Hist(), Exact()], ids=["hist", "exact"])
def test_threads_and_sparsity_change_nothing(large, method, setting, monkeypatch):
    # These sparse tables are to be sorted. test_bundles.py has those that are binned.
    monkeypatch.setattr(hist, "_MOST_CELLS_PER_VALUE", 0)
    data, gradients = large
    expected = grow(method, data, gradients, **SETTINGS[setting])
    assert len(expected.tree.nodes) > 60
    for table, n_threads in [(data, 2), (data, 4), (as_sparse(data), 1), (as_sparse(data), 3)]:
        grown = grow(method, table, gradients, n_threads=n_threads, **SETTINGS[setting])
        assert_same_bits(grown, expected)


def test_threads_change_nothing_on_a_table_of_several_blocks():
    random = np.random.default_rng(0)
    X = random.normal(size=(12_000, 70)).astype(np.float32)
    data = TrainingData(X=X, n_categories=np.zeros(70, np.int32))
    gradients = make_gradients(X[:, 0] * X[:, 40] + X[:, 69] + X[:, 30])
    expected = grow(Hist(), data, gradients)
    assert {30, 69} <= set(expected.tree.nodes["feature"])
    assert_same_bits(grow(Hist(), data, gradients, n_threads=6), expected)
    assert_same_bits(grow(Hist(), as_sparse(data), gradients), expected)


@pytest.mark.parametrize("n_columns", [5, 9, 33, 70])
def test_threads_that_divide_a_short_table_by_columns_change_nothing(n_columns):
    random = np.random.default_rng(0)
    X = random.normal(size=(9000, n_columns))
    X[:, 1::3] = X[:, 1::3] > 0
    data = TrainingData(X=X, n_categories=np.zeros(n_columns, np.int32))
    gradients, bins = make_gradients(X.sum(axis=1)), find_bins(data, TreeParams())
    expected = grow(Hist(), data, gradients, max_depth=8)
    for n_threads in (2, 3, 20):
        layout = lay_out_histogram(bins, len(X), n_threads)
        assert sorted(layout.members["feature"]) == list(range(n_columns))
        assert layout.n_blocks >= min(n_threads, len(layout.n_codes) // 4)
        assert_same_bits(grow(Hist(), data, gradients, max_depth=8, n_threads=n_threads), expected)


@pytest.mark.parametrize("setting", ["depthwise", "lossguide", "sampled columns", "wide bins"])
@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_node_that_is_searched_from_its_rows_has_the_split_of_its_histogram(
    setting, n_threads, monkeypatch
):
    data, signal = make_table(1500)
    gradients, trees = make_gradients(signal, subsample=0.8), []
    for few_rows in (0, 100, 2000):
        monkeypatch.setattr(growth, "count_few_rows", lambda *_, n_rows=few_rows: n_rows)
        trees.append(grow(Hist(), data, gradients, n_threads=n_threads, **SETTINGS[setting]))
        assert_same_bits(trees[-1], trees[0])
    assert len(trees[0].tree.nodes) > 60


@pytest.mark.parametrize("few_rows", [0, 100_000])
def test_of_hundreds_of_equally_good_features_the_first_wins(few_rows, monkeypatch):
    # More than a search lists at once. Each has rows of its own, so they are bundled.
    levels = np.arange(20_000) % 500
    X = sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))
    data = TrainingData(X=X, n_categories=np.zeros(500, np.int32))
    pairs = np.c_[np.where(levels < 2, 0.0, (-1.0) ** levels), np.ones(len(levels))]
    monkeypatch.setattr(growth, "count_few_rows", lambda *_: few_rows)
    gradients = Gradients(pairs=pairs, gradient_grid=1.0, hessian_grid=1.0)
    grown = grow(Hist(), data, gradients, max_depth=3)
    assert grown.tree.nodes["feature"][0] == 2
    assert_same_bits(grown, grow(Exact(), data, gradients, max_depth=3))


@pytest.mark.parametrize("method", [Hist(), Exact()], ids=["hist", "exact"])
def test_the_order_of_the_rows_changes_nothing(method):
    data, signal = make_table(5000)
    gradients, order = make_gradients(signal), np.random.default_rng(1).permutation(5000)
    shuffled = TrainingData(X=data.X[order], n_categories=data.n_categories)
    moved = type(gradients)(**vars(gradients) | {"pairs": gradients.pairs[order]})
    first, second = grow(method, data, gradients), grow(method, shuffled, moved)
    assert first.tree.nodes.tobytes() == second.tree.nodes.tobytes()


@pytest.mark.parametrize("n_rows", [6000, 40_000])
def test_trees_grown_side_by_side_are_those_grown_in_turn(n_rows):
    data, signal = make_table(n_rows)
    gradients = [make_gradients(signal, seed) for seed in range(5)]
    samples = [Sample(features=np.arange(8) != key, key=key) for key in range(5)]
    with Hist().prepare(data, TreeParams(n_threads=3)) as grower:
        together = grower.grow_round(gradients, samples)
        for output, grown in enumerate(together):
            assert output not in grown.tree.nodes["feature"]
            assert_same_bits(grown, grower.grow(gradients[output], samples[output]))


@pytest.mark.parametrize("share", [0.0, 0.1, 0.5, 0.9])
def test_columns_outside_the_sample_act_as_constant_ones(share):
    random = np.random.default_rng(0)
    X = random.normal(size=(9000, 45))
    X[:, ::4] = X[:, ::4] > 0
    gradients, features = make_gradients(X.sum(axis=1)), random.random(45) < share
    data, blank = (
        TrainingData(X=x, n_categories=np.zeros(45, np.int32)) for x in (X, X * features)
    )
    with Hist().prepare(data, TreeParams(n_threads=3)) as grower:
        grower.grow(gradients, Sample(features=~features, key=1))
        grown = grower.grow(gradients, Sample(features=features, key=1))
    assert_same_bits(grown, grow(Hist(), blank, gradients))


@pytest.mark.parametrize("n_categories", [40, 256, 600, 4200])
def test_the_best_set_of_many_categories_is_a_prefix_by_leaf_value(n_categories):
    codes = np.arange(9000) % n_categories
    effects = np.random.default_rng(0).integers(-3, 4, n_categories)
    effects[4000:] = 1  # The rarest share a bin.
    data = TrainingData(X=codes[:, None] * 1.0, n_categories=np.array([n_categories], np.int32))
    gradients = make_gradients(100.0 * (effects[codes] > 0))
    tree = grow(Hist(), data, gradients, max_depth=1, max_cat_threshold=4200).tree
    left = np.isin(np.arange(n_categories), tree.left_categories(0))
    assert (left == (effects > 0)).all() or (left != (effects > 0)).all()


def count_evictions(grower):
    workspaces = [room._workspace for rooms in grower._idle.values() for room in rooms]
    assert workspaces
    return sum(workspace.histograms.cache.counts["n_evictions"] for workspace in workspaces)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("n_histograms", [0, 1, 2, 5])
@pytest.mark.parametrize("setting", ["lossguide", "unlimited"])
def test_a_full_cache_evicts_and_changes_nothing(large, setting, n_histograms, n_threads):
    data, _ = large
    params = TreeParams(n_threads=n_threads, **SETTINGS[setting])
    sample = Sample(features=np.ones(8, bool), key=0)
    layout = lay_out_histogram(find_bins(data, params), data.n_rows)
    small = Hist(histogram_cache_bytes=n_histograms * 8 * layout.size)
    with Hist().prepare(data, params) as ample, small.prepare(data, params) as tight:
        for seed in range(3):
            gradients = make_gradients(np.nan_to_num(data.X[:, seed] * data.X[:, 7]), seed)
            assert_same_bits(tight.grow(gradients, sample), ample.grow(gradients, sample))
        assert count_evictions(ample) == 0
        assert count_evictions(tight) > 0


@pytest.mark.parametrize("n_bytes", [-1, 1.5, "1GB", True, None])
def test_a_bad_cache_size_is_refused(large, n_bytes):
    with pytest.raises(ValueError, match="histogram_cache_bytes"):
        Hist(histogram_cache_bytes=n_bytes).prepare(large[0], TreeParams())
