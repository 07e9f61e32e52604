"""The inputs that break other boosters give a cluster the model that they give one process."""

import numpy as np
import pandas as pd
import pytest

from plugins.dask.tests.layouts import (
    assert_same_fit,
    check_same_fit,
    classifier,
    in_thirds,
    make_frame,
    make_numbers,
    regressor,
)
from skboost.testing.inspection import depths_of

pytestmark = pytest.mark.usefixtures("client")

X, Y = make_numbers(300)
FRAME, TARGET = make_frame(300)
LARGEST = np.finfo(np.float64).max
UNREGULARISED = {"reg_lambda": 0, "min_child_weight": 0}


def memoriser(**params):
    return regressor(n_estimators=1, learning_rate=1, max_depth=0, **UNREGULARISED | params)


@pytest.mark.parametrize(
    "values",
    [
        np.array([20240101, 20240102, 1_700_000_000, 1_700_000_001]),
        np.array([-np.inf, -1, 1e-50, 2e-50, 1, np.nextafter(1, 2), 1e200, 2e200, np.nan]),
        np.array([np.nextafter(LARGEST, 0), LARGEST, np.inf]),
        np.arange(20, dtype=np.float16),
        np.array(["é", "e", "東京", "nan", None], object),
        np.array([1_700_000_000, 1_700_000_001, "NaT"], "datetime64[s]"),
    ],
    ids=["dates", "any scale", "the largest", "float16", "strings", "times"],
)
def test_distinct_values_are_separated_although_no_worker_sees_them_all(values):
    y = np.repeat(np.arange(len(values), dtype=float), 10)
    table = pd.DataFrame({'a[0]<1:"x"': values.repeat(10)})
    model = check_same_fit(memoriser(), table, y, in_thirds)
    np.testing.assert_allclose(model.predict(table), y, atol=1e-9)


def test_a_heavy_value_takes_one_bin():
    x = np.r_[np.zeros(100_000), np.linspace(1, 2, 500)]
    check_same_fit(memoriser(), x[:, None], np.floor(8 * x), in_thirds)


def test_one_huge_target():
    check_same_fit(regressor(), np.c_[X, np.arange(300) == 0], np.r_[1e9, Y[1:]], in_thirds)


@pytest.mark.parametrize("table", [np.ones((50, 3)), np.full((50, 1), np.nan), np.ones((1, 3))])
def test_a_table_without_a_split_gives_the_mean(table):
    y = np.arange(len(table)) + 3.0
    model = memoriser().fit(in_thirds(table), in_thirds(y))
    np.testing.assert_allclose(model.predict(table), y.mean())


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_columns_give_the_model_of_the_plain_ones(backend):
    plain = FRAME[["a", "b", "e", "shop", "day"]]
    model = regressor().fit(in_thirds(plain.convert_dtypes(dtype_backend=backend)), in_thirds(Y))
    assert_same_fit(model, regressor().to_local().fit(plain, Y))


def test_any_layout_is_left_alone():
    strided = np.asfortranarray(X.repeat(2, axis=0))[::2]
    model = regressor().fit(placed := in_thirds(strided), in_thirds(Y.astype(object)))
    assert_same_fit(model, regressor().to_local().fit(X, Y))
    np.testing.assert_array_equal(placed.compute(), X)


def test_validation_categories_are_matched_by_value():
    colours = pd.Categorical(FRAME["colour"], categories=["tan", "sky", "red", "jet", "ash"])
    other = FRAME.assign(colour=colours)
    model = check_same_fit(regressor(), FRAME, TARGET, in_thirds, X_val=other, y_val=TARGET)
    same = model.to_local().fit(FRAME, TARGET, X_val=FRAME, y_val=TARGET)
    assert model.evals_result_ == same.evals_result_


def test_ten_thousand_distinct_strings():
    codes = np.r_[np.arange(10_000), np.arange(4000) % 20]
    table = pd.DataFrame({"user": [f"user {code}" for code in codes]})
    model = check_same_fit(regressor(), table, np.where(codes < 20, codes % 2, 0.5), in_thirds)
    assert model.model_.schema.n_categories[0] == 10_000


@pytest.mark.parametrize(
    ("X_val", "y_val", "cause"),
    [
        (FRAME[["b", "a", *FRAME.columns[2:]]], Y > 0, "- b\n- a\n"),
        (FRAME.drop(columns="c"), Y > 0, "missing:\n- c"),
        (FRAME.assign(extra=0), Y > 0, "unseen at fit time:\n- extra"),
        (FRAME.assign(a="large"), Y > 0, "'a' held numbers.*'large'"),
        (FRAME, np.full(300, 7), r"not seen in training: \[7\]"),
    ],
    ids=["swapped", "absent", "extra", "strings", "label"],
)
def test_validation_rows_that_do_not_match_are_refused(X_val, y_val, cause):
    with pytest.raises(ValueError, match=cause):
        classifier().fit(
            *map(in_thirds, (FRAME, Y > 0)), eval_set=[(*map(in_thirds, (X_val, y_val)),)]
        )


@pytest.mark.parametrize("weight", [1e12, 1e-12])
def test_uniform_weights_of_any_size(weight):
    model = regressor(max_depth=3, **UNREGULARISED)
    check_same_fit(model, X, Y, in_thirds, sample_weight=np.full(300, weight))


def test_rows_of_zero_weight_leave_no_trace():
    at, model = [0, 100, 100], regressor(subsample=0.7)
    padded = np.insert(X, at, 1e300, 0), np.insert(Y, at, -1e300), np.insert(np.ones(300), at, 0)
    assert_same_fit(model.fit(*map(in_thirds, padded)), model.to_local().fit(X, Y))


def test_separable_classes_stay_finite_without_regularisation():
    model = classifier(n_estimators=40, learning_rate=1, max_depth=1, **UNREGULARISED)
    check_same_fit(model, X, X[:, 0] > 0, in_thirds)
    assert np.isfinite(model.decision_function(X)).all()


def test_three_classes_need_a_base_margin_for_each():
    with pytest.raises(ValueError, match="base_margin"):
        classifier().fit(*map(in_thirds, (X, np.digitize(Y, [0, 1]))), base_margin=in_thirds(Y))


def test_a_refit_forgets_classes_and_names():
    model = classifier().fit(in_thirds(FRAME), in_thirds(np.digitize(Y, [0, 1])))
    model.fit(in_thirds(X), in_thirds(Y > 0))
    assert_same_fit(model, classifier().to_local().fit(X, Y > 0))
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("grow_policy", ["depthwise", "lossguide"])
@pytest.mark.parametrize(
    ("max_depth", "max_leaves"), [(0, 64), (0, 0), (0, 1), (0, 2), (31, 0), (100, 0)]
)
def test_any_limits(grow_policy, max_depth, max_leaves):
    model = regressor(n_estimators=1, grow_policy=grow_policy, reg_lambda=0)
    model.set_params(max_depth=max_depth, max_leaves=max_leaves)
    assert model.fit(in_thirds(X), in_thirds(Y)).model_ == model.to_local().fit(X, Y).model_
    n_leaves = (len(model.model_.nodes) + 1) // 2
    assert n_leaves == max_leaves if max_leaves else n_leaves > 200


def test_a_chain_of_a_thousand_splits():
    # With alternating targets, the best split sets one row apart.
    x = np.arange(1001.0)
    model = check_same_fit(memoriser(max_bin=1024), x[:, None], (-1) ** x, in_thirds)
    assert depths_of(model.model_.trees[0]).max() == 1000
