"""A cluster grows the model that one process grows."""

import functools

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from skboost_dask import DaskSKBoostClassifier, coordinator
from sklearn.metrics import median_absolute_error

from plugins.dask.tests.layouts import (
    N_ROWS,
    UNEVEN,
    assert_same_fit,
    check_same_fit,
    classifier,
    in_thirds,
    make_frame,
    make_numbers,
    regressor,
    spread,
)
from skboost.boosting import LearningRateScheduler
from skboost.methods import Hist

pytestmark = pytest.mark.usefixtures("client")

X, Y = make_numbers()
FRAME, TARGET = make_frame()
SAMPLED = {"subsample": 0.6, "colsample_bytree": 0.8, "colsample_bynode": 0.7, "random_state": 3}


@pytest.mark.parametrize(
    ("n_workers", "sizes"),
    [(1, (N_ROWS,)), (2, UNEVEN), (3, (*[1] * 10, 2990))],
    ids=["one block", "uneven and empty", "tiny"],
)
def test_the_layout_does_not_matter(n_workers, sizes):
    place = functools.partial(spread, sizes=sizes, n_workers=n_workers)
    check_same_fit(classifier(**SAMPLED), X, Y > 0, place)


def test_workers_relay_for_each_other(monkeypatch):
    monkeypatch.setattr(coordinator, "FAN_OUT", 1)
    check_same_fit(regressor(**SAMPLED), X, Y)


def test_a_large_table_is_binned_from_the_same_sample():
    X, y = make_numbers(200_000)
    X[7, 0] = np.nan
    place = functools.partial(spread, sizes=(150_000, 49_999, 1))
    check_same_fit(regressor(**SAMPLED), X.astype(np.float32), y, place, sample_weight=y * y)


@pytest.mark.parametrize(
    "params",
    [
        {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 40},
        {"max_depth": 0, "min_child_weight": 0, "reg_lambda": 0, "n_estimators": 1},
        {"tree_method": Hist(histogram_cache_bytes=0), "max_depth": 4},
        {"monotone_constraints": [1, 0, -1, 0, 0], "interaction_constraints": [[0, 1], [2, 3]]},
        {"reg_alpha": 2, "gamma": 1, "max_delta_step": 0.4, "max_bin": 16, "base_score": 0.3},
        {"missing": 0.0, "categorical_features": [4], "colsample_bylevel": 0.5},
        {"callbacks": [LearningRateScheduler(lambda index: 1 / (index + 2))]},
    ],
    ids=["lossguide", "no limits", "no cache", "constraints", "penalties", "columns", "callbacks"],
)
def test_tree_parameters(params):
    check_same_fit(regressor(**params), X, Y)


@pytest.mark.parametrize(
    "objective",
    ["reg:squaredlogerror", "reg:pseudohubererror", "count:poisson", "reg:gamma", "reg:tweedie"],
)
def test_objectives(objective):
    y = np.exp(Y) / 100
    model = regressor(objective=objective, min_child_weight=0)
    check_same_fit(model, X, y, X_val=X[:500], y_val=y[:500])


@pytest.mark.parametrize("objective", ["reg:squarederror", "reg:absoluteerror"])
def test_vector_leaves(objective):
    model = regressor(objective=objective, multi_strategy="multi_output_tree", **SAMPLED)
    targets = np.c_[Y, Y * Y, -Y]
    check_same_fit(model, X, targets, X_val=X[:500], y_val=targets[:500])


def test_a_blend_and_its_warm_start():
    blend = [
        {"weight": 0.3, "max_depth": 2},
        {"weight": 0.3, "multi_strategy": "multi_output_tree"},
    ]
    params = {"blend": blend, "feature_weights": [1, 2, 3, 4, 5], "n_estimators": 4} | SAMPLED
    labels = np.digitize(Y, [0, 1])
    whole = check_same_fit(classifier(**params), X, labels)
    parts = DaskSKBoostClassifier(**whole.get_params() | {"n_estimators": 2, "warm_start": True})
    rows = spread(X), spread(labels)
    assert parts.fit(*rows).set_params(n_estimators=4).fit(*rows).model_ == whole.model_


def test_several_targets_and_several_labels():
    targets = np.c_[Y, X[:, 0]]
    check_same_fit(regressor(), X, targets)
    check_same_fit(classifier(scale_pos_weight=2.5), X, (targets > 0).astype(int))


@pytest.mark.parametrize("whole", [True, False], ids=["counts", "fractions"])
def test_weights_with_a_partition_of_zeros(whole):
    weights = np.random.default_rng(5).integers(0, 4, N_ROWS) * (1.0 if whole else 0.37)
    weights[1403:2000] = 0
    labels = np.where(weights == 0, 9, np.digitize(Y, [0, 1]))
    model = classifier(class_weight="balanced", extra_trees=True, **SAMPLED)
    fitted = check_same_fit(model, X, labels, sample_weight=weights)
    assert fitted.classes_.tolist() == [0, 1, 2, 9]
    assert 9 not in model.to_local().predict(X)


def test_base_margins():
    offsets = np.random.default_rng(5).normal(size=N_ROWS)
    validation = {"X_val": X[:99], "y_val": Y[:99], "base_margin_val": offsets[:99]}
    check_same_fit(regressor(), X, Y, base_margin=offsets, **validation)


@pytest.mark.parametrize("target_statistics", [False, True])
def test_a_frame_with_a_class_and_a_category_in_one_partition(target_statistics):
    labels = (TARGET > 0).map({True: "yes", False: "no"})
    labels.iloc[-1] = "perhaps"
    model = classifier(target_statistics=target_statistics, **SAMPLED)
    check_same_fit(model, FRAME, labels)
    assert model.classes_.tolist() == ["no", "perhaps", "yes"]
    assert "the only one" in model.model_.schema.categories[5]


def test_numbers_in_one_partition_and_text_in_another():
    cells = np.array([1, 2] * 1000 + ["a", "b"] * 500, object)[:, None]
    model = check_same_fit(regressor(), cells, Y)
    assert model.model_.schema.categories == ((1, 2, "a", "b"),)


def test_early_stopping_on_validation_sets():
    X_val, y_val = make_numbers(600, seed=9)
    model = classifier(n_estimators=50, learning_rate=1, early_stopping_rounds=2)
    model.set_params(eval_metric=["error", "logloss"])
    local = model.to_local().fit(X, y := Y > 0, eval_set=[(X, y), (X_val, y_val > 0)])
    training = spread(X), spread(y)
    # The validation rows are all on one worker, and the others have none to score.
    held = tuple(spread(each, (600,), first_worker=1) for each in (X_val, y_val > 0))
    assert_same_fit(model.fit(*training, eval_set=[training, held]), local)
    assert model.best_score == local.best_score
    assert model.n_iter_ < 40


def test_early_stopping_on_held_out_rows():
    model = classifier(n_estimators=50, learning_rate=1, early_stopping_rounds=2, **SAMPLED)
    weights = np.random.default_rng(5).random(N_ROWS)
    assert check_same_fit(model, X, np.digitize(Y, [0, 1]), sample_weight=weights).n_iter_ < 40


@pytest.mark.parametrize("has_validation", [False, True], ids=["held-out rows", "validation set"])
def test_the_defaults(has_validation):
    planned = []

    def stop_soon(progress):
        planned.append(progress.n_rounds)
        return progress.iteration == 4

    frame, target = make_frame(600)
    validation = {"X_val": FRAME[:200], "y_val": TARGET[:200] > 0.5} if has_validation else {}
    model = DaskSKBoostClassifier(callbacks=[stop_soon])
    check_same_fit(model, frame, target > 0.5, in_thirds, **validation)
    assert planned == [planned[0]] * 10


def test_a_warm_start_equals_one_fit():
    model, placed = regressor(warm_start=True, **SAMPLED), (spread(FRAME), spread(TARGET))
    local = model.to_local().set_params(n_estimators=7).fit(FRAME, TARGET)
    assert_same_fit(model.fit(*placed).set_params(n_estimators=7).fit(*placed), local)


def test_arguments_with_other_partitions_are_aligned_by_position():
    weights, model = np.random.default_rng(5).random(N_ROWS), regressor(**SAMPLED)
    local = model.to_local().fit(X, Y, weights)
    columns_apart = da.from_array(X, chunks=(700, 2))
    target = dd.from_pandas(TARGET * 0 + Y, npartitions=7)
    assert_same_fit(model.fit(columns_apart, target, spread(weights)), local)


def test_partitions_of_unknown_length():
    kept, table = FRAME[FRAME["a"] > 0], dd.from_pandas(FRAME, npartitions=4)
    table, model = table[table["a"] > 0], regressor()
    local = model.to_local().fit(kept.drop(columns="c"), kept["c"])
    assert_same_fit(model.fit(table.drop(columns="c"), table["c"].to_dask_array()), local)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "reg:absoluteerror", "max_delta_step": 0.5, **SAMPLED},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9]},
        {"objective": "reg:absoluteerror", "monotone_constraints": [1, 0, -1, 0, 0]},
    ],
    ids=["median", "three quantiles", "monotone"],
)
def test_leaves_are_refitted_to_the_quantiles_of_all_workers_rows(params):
    offsets = X[:, [2] * len(params.get("quantile_alpha", [0.5]))]
    check_same_fit(regressor(**params), X, np.round(Y, 1))
    check_same_fit(regressor(**params), X, Y, sample_weight=np.abs(X[:, 0]), base_margin=offsets)


def test_a_function_as_the_objective():
    def logistic(y, margins):
        chances = 1 / (1 + np.exp(-margins))
        return chances - y, chances * (1 - chances)

    check_same_fit(classifier(objective=logistic, class_weight="balanced", **SAMPLED), X, Y > 1)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_metrics_that_rank_all_the_rows(n_classes):
    labels, weights = np.digitize(Y, [0, 1][: n_classes - 1]), np.abs(X[:, 0])
    model = classifier(eval_metric=["aucpr", "auc"], early_stopping_rounds=2)
    check_same_fit(model, X, labels, sample_weight=weights)
    check_same_fit(model, X[::-1], labels[::-1], X_val=X[:500] + 0.1, y_val=labels[:500])


def test_a_function_as_the_metric():
    model = regressor(eval_metric=[median_absolute_error, "mae"])
    check_same_fit(model, X, Y, X_val=X[:500] + 0.1, y_val=Y[:500])


@pytest.mark.parametrize("missing", [np.nan, 0.0])
def test_sparse_blocks(missing):
    random = np.random.default_rng(0)
    levels = random.integers(0, 40, N_ROWS)
    dense = np.c_[X * (random.random(X.shape) < 0.3), np.eye(40)[levels]]
    # In one partition alone, two columns are not exclusive. Another stores nothing.
    dense[-1, 5:7], dense[1401:1403] = 1, 0
    model = regressor(missing=missing, **SAMPLED)
    table, y = sparse.csr_array(dense), Y + levels % 3
    check_same_fit(model, table, y, X_val=table[:300], y_val=y[:300])
    assert np.array_equal(model.predict(spread(table)).compute(), model.predict(table))


def test_groups_are_held_out_together():
    groups = np.random.default_rng(0).integers(0, 200, N_ROWS)
    model = regressor(early_stopping_rounds=2)
    ungrouped = model.to_local().fit(X, Y)
    check_same_fit(model, X, Y, groups=pd.Series(groups).astype(str))
    assert model.evals_result_ != ungrouped.evals_result_


def test_offsets_from_a_column():
    frame = FRAME.assign(offset=np.abs(X[:, 0]))
    model = regressor(objective="count:poisson", base_margin_column="offset")
    local = check_same_fit(model, frame, counts := TARGET.abs().round()).to_local()
    assert np.array_equal(model.predict(spread(frame)).compute(), local.predict(frame))
    without = model.predict(spread(FRAME), base_margin=0).compute()
    assert np.array_equal(without, local.predict(FRAME, base_margin=0))
    assert model.shap_values(spread(frame)).columns.tolist() == [*FRAME, "expected_margin"]
    assert model.score(spread(frame), spread(counts)) == pytest.approx(local.score(frame, counts))


def test_ranks_and_dates_as_text():
    sizes = pd.cut(X[:, 0], [-9, -1, 0, 1, 9, 99], labels=["XS", "S", "M", "L", "XL"])
    frame = pd.DataFrame({"size": sizes, "day": FRAME["day"].dt.strftime("%Y-%m-%d")})
    assert check_same_fit(regressor(), frame, TARGET).model_.schema.kinds == ("ordered", "datetime")


def test_a_warm_start_learns_new_categories():
    later = FRAME.assign(shop=FRAME["shop"].where(FRAME.index < 2500, "a new shop"))
    model = regressor(warm_start=True)
    local = model.to_local().fit(FRAME, TARGET).set_params(n_estimators=7).fit(later, TARGET)
    model.fit(spread(FRAME), spread(TARGET)).set_params(n_estimators=7)
    assert_same_fit(model.fit(spread(later), spread(TARGET)), local)
    assert model.model_.schema.categories[5][-1] == "a new shop"
