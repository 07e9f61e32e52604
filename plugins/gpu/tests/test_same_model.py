"""gpu_hist grows the model of hist, bit for bit."""

import numpy as np
import pytest
from scipy import sparse
from skboost_gpu import binning, device

from plugins.gpu.tests.emulator import H100
from plugins.gpu.tests.fits import (
    assert_same_model,
    compare,
    make_estimator,
    make_table,
    on_gpu,
    run_every_kernel,
    to_classes,
)
from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor
from skboost.backend import TrainingData, TreeParams
from skboost.backend.toolkit import find_bins

pytestmark = pytest.mark.usefixtures("device_type")

N_RANDOM_FITS = 40
PARAMETERS = [
    {},
    {"max_depth": 1},
    {"max_depth": 8, "min_child_weight": 0, "reg_lambda": 0},
    {"grow_policy": "lossguide", "max_leaves": 13, "max_depth": 5},
    {"max_leaves": 11},
    {"reg_alpha": 4.0, "gamma": 2.0, "min_child_weight": 30},
    {"max_delta_step": 0.4},
    {"max_bin": 2},
    {"max_bin": 33},
    {"subsample": 0.6},
    {"colsample_bytree": 0.7},
    {"colsample_bytree": 0.9, "colsample_bylevel": 0.8, "colsample_bynode": 0.6},
    {"monotone_constraints": [0, 0, 1, -1, 0, 1]},
    {"interaction_constraints": [[0, 2], [2, 3, 4], [1, 5]]},
    {"max_cat_to_onehot": 100},
    {"min_child_samples": 40, "subsample": 0.8},
    {"min_child_samples": 25, "max_leaves": 11, "max_bin": 700},
    {"feature_weights": [1, 5, 0, 2, 1, 9], "colsample_bylevel": 0.8, "colsample_bynode": 0.6},
    {"extra_trees": True, "colsample_bynode": 0.7},
    {"extra_trees": True, "min_child_samples": 25, "max_bin": 700},
    {"extra_trees": True, "max_cat_threshold": 3},
    {"linear_tree": True},
    {"booster": "dart", "rate_drop": 0.5},
    {"num_parallel_tree": 2, "subsample": 0.5, "sampling_method": "gradient_based"},
    {"blend": [{"weight": 0.4, "max_depth": 2}]},
    {"max_cat_to_onehot": 1, "max_cat_threshold": 3},
]


def test_fits_that_run_every_kernel(to_device):
    run_every_kernel(to_device)


@pytest.mark.parametrize("parameters", PARAMETERS, ids=lambda each: "-".join(each) or "default")
def test_every_tree_parameter(parameters):
    estimator = make_estimator(categorical_features=[0, 1], **parameters)
    compare(estimator, *make_table(levels=(3, 40)), min_nodes=3)


def test_vector_leaves():
    X, y = make_table()
    compare(make_estimator(multi_strategy="multi_output_tree"), X, np.c_[y, y * y, -y], min_nodes=3)


@pytest.mark.parametrize("max_leaves", [0, 20], ids=["by levels", "by batches"])
def test_samples_and_constraints_over_more_features_and_groups_than_a_warp_has_lanes(max_leaves):
    groups = np.random.default_rng(0).random((40, 75)) < 0.2
    estimator = make_estimator(
        max_depth=5,
        max_leaves=max_leaves,
        max_bin=16,
        colsample_bytree=0.9,
        colsample_bylevel=0.8,
        colsample_bynode=0.6,
        interaction_constraints=[np.flatnonzero(group).tolist() for group in groups],
    )
    compare(estimator, *make_table(400, 75), min_nodes=31)


def test_grids_that_change_from_round_to_round_and_output_to_output():
    X, y = make_table(300, 3, missing=0)
    Y = np.column_stack([np.sign(X[:, 0]), y, np.zeros(300)])
    compare(make_estimator(n_estimators=8, learning_rate=0.9, max_bin=512), X, Y)


@pytest.mark.parametrize("n_features", [1, 3, 9, 32, 37, 100])
def test_every_width_of_the_last_group_of_features(n_features):
    X, y = make_table(700, n_features)
    compare(make_estimator(n_estimators=2, max_depth=3), X.astype(np.float32), y)


@pytest.mark.parametrize("n_rows", [1, 2, 31, 511, 512, 513, 1025])
def test_row_counts_around_a_warps_share(n_rows):
    compare(make_estimator(min_child_weight=0), *make_table(n_rows), min_nodes=min(n_rows, 3))


@pytest.mark.parametrize("max_bin", [256, 257, 1000, 65_536])
def test_wide_bins(max_bin):
    X, y = make_table(9000 if max_bin > 1000 else 3000, 5, levels=(300,))
    compare(make_estimator(n_estimators=2, max_bin=max_bin, categorical_features=[0]), X, y)


def test_wide_bins_of_one_column_of_categories_leave_the_groups_wide():
    X, y = make_table(4000, 20, levels=(2000,))
    compare(make_estimator(n_estimators=2, max_depth=3, categorical_features=[0]), X, y)
    data = TrainingData(X=X, n_categories=np.array([2000] + [0] * 19, np.int32))
    assert binning.Layout.choose(find_bins(data, TreeParams()), len(X), H100).group_width == 32


@pytest.mark.parametrize("seed", range(N_RANDOM_FITS))
def test_random_combinations(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    n_features, levels = pick(3, 5, 18), (pick(2, 3, 12), pick(5, 70, 300))
    X, y = make_table(
        pick(30, 300, 1100), n_features, missing=pick(0, 0.3), levels=levels, seed=seed
    )
    # Few distinct values make ties, between thresholds and between gains.
    X, y = X.round(pick(0, 1, 9)), y.round(pick(0, 9))
    kind, y = pick((SKBoostRegressor, y), (SKBoostClassifier, y > 0))
    estimator = make_estimator(
        kind,
        n_estimators=2,
        base_score=pick(None, 0.5),
        categorical_features=pick([], [0, 1]),
        grow_policy=pick("depthwise", "lossguide"),
        max_depth=pick(0, 3, 6),
        max_leaves=pick(7, 30),
        max_bin=pick(3, 40, 256, 300),
        min_child_weight=pick(0, 1, 4),
        gamma=pick(0, 0.3),
        reg_lambda=pick(0, 1),
        reg_alpha=pick(0, 0, 0.5),
        max_delta_step=pick(0, 0, 0.8),
        max_cat_to_onehot=pick(1, 4, 13),
        max_cat_threshold=pick(1, 5, 64),
        monotone_constraints=pick(None, [0, 0, *rng.integers(-1, 2, n_features - 2)]),
        subsample=pick(1, 0.5),
        colsample_bynode=pick(1, 0.6),
    )
    weights = pick(None, rng.integers(1, 4, len(y)), rng.random(len(y)))
    compare(estimator, X, y, sample_weight=weights, min_nodes=1)


def test_ties_go_to_the_lowest_feature_and_threshold():
    X = np.tile(np.arange(200.0)[:, None], 70)
    X[::10] = np.nan
    y = np.abs(np.arange(200) - 99.5) // 20
    model = compare(make_estimator(), X, y)
    assert model.model_.nodes["feature"].max() == 0


def test_categories_with_equal_sums():
    codes = np.arange(900.0) % 90
    compare(
        make_estimator(categorical_features=[0], max_cat_threshold=7), codes[:, None], codes % 3
    )


def test_only_missingness_predicts():
    X = np.random.default_rng(0).choice([1.0, 2.0, np.nan], size=(300, 2))
    model = compare(make_estimator(), X, np.isnan(X[:, 1]) * 1.0, min_nodes=3)
    assert model.model_.nodes["threshold"][0] == np.inf


def test_constant_and_empty_columns():
    X = np.column_stack([np.ones(100), np.full(100, np.nan)])
    compare(make_estimator(), X, np.arange(100.0), min_nodes=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_subnormal_adjacent_and_infinite_values(dtype):
    tiny, largest = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    values = [-np.inf, -largest, -tiny, 0, tiny, 2 * tiny, 1, np.nextafter(dtype(1), 2), np.inf]
    X = np.array([*values, np.nan] * 10, dtype)[:, None]
    model = compare(make_estimator(max_depth=9, reg_lambda=0), X, np.arange(100.0) % 10)
    assert len(np.unique(model.predict(X))) == 10


@pytest.mark.parametrize("scale", [1e-140, 1e140])
def test_extreme_targets(scale):
    X, y = make_table()
    compare(make_estimator(), X, y * scale)


def test_a_round_that_samples_no_row():
    compare(make_estimator(subsample=1e-9), *make_table(40), min_nodes=1)


@pytest.mark.parametrize("missing", [np.nan, 0.0])
def test_sparse_tables(missing):
    X, y = make_table(levels=(5,))
    X[np.random.default_rng(1).random(X.shape) < 0.6] = 0
    X[100:140] = 0
    compare(make_estimator(missing=missing, categorical_features=[0]), sparse.csr_array(X), y)


def test_a_sparse_table_that_stores_nothing():
    compare(make_estimator(), sparse.csr_array((50, 3)), np.arange(50.0), min_nodes=1)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_table_that_crosses_in_many_pieces(container, monkeypatch):
    monkeypatch.setattr(binning, "STAGE_BYTES", 4000)
    monkeypatch.setattr(device, "STAGE_BYTES", 4000)
    X, y = make_table()
    X[X < 0] = 0
    compare(make_estimator(), container(X), y)


@pytest.mark.parametrize(
    "weigh",
    [lambda u: np.floor(4 * u), lambda u: u**8, lambda u: 1e12 * np.ceil(4 * u)],
    ids=["counts", "fractions", "huge"],
)
def test_sample_weights(weigh):
    X, y = make_table()
    weights = weigh(np.random.default_rng(1).random(len(y)))
    arguments = {"sample_weight": weights, "sample_weight_eval_set": [weights]}
    compare(make_estimator(SKBoostClassifier), X, y > 0, eval_set=[(X, y > 0)], **arguments)


@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [
        (2, {"scale_pos_weight": 3.0}),
        (2, {"objective": "multi:softprob"}),
        (4, {"subsample": 0.7}),
        (3, {"class_weight": {0: 1, 1: 0.3, 2: 5}}),
        (2, {"learning_rate": 900.0, "min_child_weight": 0, "reg_lambda": 0}),
    ],
)
def test_classifiers(n_classes, parameters):
    X, y = make_table()
    compare(make_estimator(SKBoostClassifier, **parameters), X, to_classes(y, n_classes))


def test_several_labels_and_several_targets():
    X, y = make_table()
    Y = np.column_stack([y, 100 * np.sin(y)])
    compare(make_estimator(SKBoostClassifier, scale_pos_weight=2.0), X, Y > 0)
    compare(make_estimator(), X, Y)


@pytest.mark.parametrize("scale", [1.0, 1e-6])
@pytest.mark.parametrize("objective", ["count:poisson", "reg:gamma", "reg:tweedie"])
def test_log_link_losses(objective, scale):
    X, y = make_table()
    y = np.exp(y / 2) * ((y > -1) | (objective == "reg:gamma"))
    options = {"tweedie_variance_power": 1.3} if objective == "reg:tweedie" else {}
    compare(make_estimator(objective=objective, **options), X, scale * y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "reg:absoluteerror", "subsample": 0.7},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.9]},
        {"objective": lambda y, margins: (margins - y, 1 + np.abs(y))},
    ],
    ids=["absolute", "quantiles", "custom"],
)
def test_losses_whose_gradients_come_from_the_host(parameters):
    estimator = make_estimator(categorical_features=[0], **parameters)
    compare(estimator, *make_table(levels=(9,)))


def test_ranking():
    X, y = make_table(600)
    compare(make_estimator(SKBoostRanker), X, to_classes(y, 4), qid=np.arange(600) // 20)


def test_base_margin():
    X, y = make_table()
    margins = np.random.default_rng(1).normal(size=(len(y), 3))
    compare(make_estimator(SKBoostClassifier), X, to_classes(y, 3), base_margin=margins)


def test_early_stopping():
    estimator = make_estimator(n_estimators=30, learning_rate=1.0, early_stopping_rounds=2)
    assert compare(estimator, *make_table(400)).n_iter_ < 28


def test_a_fit_on_the_cpu_continues_on_the_gpu():
    X, y = make_table()
    estimator = make_estimator(n_estimators=2, subsample=0.8, warm_start=True).fit(X, y)
    estimator.set_params(n_estimators=4, tree_method=on_gpu(estimator).tree_method).fit(X, y)
    assert_same_model(estimator, make_estimator(n_estimators=4, subsample=0.8).fit(X, y))
