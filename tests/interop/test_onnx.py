import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose

import skboost
from skboost import SKBoostClassifier, SKBoostRegressor, from_xgboost
from tests.interop.runtime import assert_agrees, run
from tests.interop.tables import TASKS, fit_task, make_frame, make_matrix


def fit(X, y, **params):
    return SKBoostRegressor(**{"n_estimators": 4, "max_depth": 4} | params).fit(X, y)


@pytest.mark.parametrize(("method", "dtype"), [("hist", np.float32), ("exact", np.float64)])
@pytest.mark.parametrize("task", TASKS)
def test_onnxruntime_predicts_as_the_model_does(task, method, dtype):
    model = fit_task(task, skboost, "SKBoost", *make_frame(), tree_method=method)
    X = make_frame(seed=1)[0].astype({"colour": object, "shop": float, "grade": float})
    X.loc[:20, ["colour", "shop", "grade"]] = ["unseen", 256, 2.5]
    assert_agrees(model.to_onnx(dtype=dtype), model, X)


@pytest.mark.parametrize("labels", [["né", "b", "c"], [2, 5, 9], [False, True, True], [7.0] * 3])
def test_labels_are_the_classes(labels):
    X, y = make_matrix()
    model = SKBoostClassifier(n_estimators=3).fit(X, np.array(labels)[np.digitize(y, [0, 1])])
    proto = model.to_onnx()
    assert [tensor.name for tensor in proto.graph.input] == ["X"]
    assert [tensor.name for tensor in proto.graph.output] == ["label", "probabilities"]
    assert_agrees(proto, model, X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_quantiles_are_sorted(dtype):
    X, y = make_matrix()
    model = fit(X, y, objective="reg:quantileerror", quantile_alpha=[0.49, 0.5, 0.51])
    assert (np.diff(model.predict(X, output_margin=True)) < 0).any()
    assert_agrees(model.to_onnx(dtype=dtype), model, X)


def test_the_missing_marker_is_part_of_the_graph():
    X, y = make_matrix()
    model = fit(np.nan_to_num(X, nan=1.5), y + 3 * np.isnan(X[:, 0]), missing=1.5)
    assert_agrees(model.to_onnx(), model, np.nan_to_num(X, nan=1.5))


def test_a_base_margin_is_an_input():
    X, y = make_matrix()
    offset = np.linspace(-1, 1, len(y))
    model = SKBoostRegressor(n_estimators=3, objective="count:poisson")
    model.fit(X, np.exp(y), base_margin=offset)
    (actual,) = run(model.to_onnx(), X, base_margin=offset[:, None])
    assert_allclose(actual[:, 0], model.predict(X, base_margin=offset), rtol=1e-5)


def test_a_column_of_offsets_is_an_input_under_its_name():
    X, y = make_frame()
    X["exposure"] = np.linspace(-1, 1, len(y))
    model = fit(X, np.exp(y), objective="count:poisson", base_margin_column="exposure")
    assert_agrees(model.to_onnx(), model, X)


@pytest.mark.parametrize("values", [[20240103, 20240104], [1e200, 2e200], [1e-50, 2e-50]])
def test_float64_keeps_thresholds_that_float32_cannot(values):
    X = pd.DataFrame({"day": values})
    model = fit(X, [0, 1])
    assert_agrees(model.to_onnx(dtype=np.float64), model, X)
    assert_agrees(model.to_onnx(), model, X)
    with pytest.raises((ValueError, UserWarning), match=r"'day'.*float64"):
        model.to_onnx(dtype=np.float32)


def test_times_are_seconds():
    X = pd.DataFrame({"when": np.array([1_700_000_000, 1_700_000_001], "datetime64[s]")})
    model = fit(X, [0, 1])
    (actual,) = run(model.to_onnx(), [[1_700_000_000], [1_700_000_001]])
    assert_allclose(actual[:, 0], model.predict(X), rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([0.1, 0.2, np.inf], np.float32), ([0.1, 2, 3], np.float64), ([2**40, 2**40 + 1, 0], float)],
)
def test_categories_that_are_fractions_or_large(values, dtype):
    X = np.array(values * 3)[:, None]
    model = fit(X, [0, 1, 5] * 3, categorical_features=[0])
    assert_agrees(model.to_onnx(dtype=dtype), model, np.r_[X, [[np.nan], [-7]]])


def test_thousands_of_categories_make_a_small_model():
    rng = np.random.default_rng(0)
    codes = np.r_[np.arange(10_000), rng.integers(0, 50, 2000)]
    X = pd.DataFrame({"word": [f"mot {code} é" for code in codes]})
    model = fit(X, codes % 2, n_estimators=2)
    assert_agrees(proto := model.to_onnx(), model, X)
    assert proto.ByteSize() < 10**6


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_splits_on_target_statistics_do_not_list_their_categories(dtype):
    rng = np.random.default_rng(0)
    shops, towns = rng.integers(400, size=(2, 4000))
    X = pd.DataFrame({"shop": shops.astype(str), "size": rng.random(4000), "town": towns * 1.0})
    X.loc[:99, ["shop", "town"]] = None
    y = np.sin(shops) + np.cos(towns) + X["size"] + 2 * X["shop"].isna()
    model = SKBoostClassifier(n_estimators=6, max_depth=4, categorical_features=["town"])
    model.set_params(target_statistics=True).fit(X, np.digitize(y, [0, 1]))
    X.loc[100:199, ["shop", "town"]] = ["unseen", -1]

    assert_agrees(proto := model.to_onnx(dtype=dtype), model, X)
    (trees,) = (node for node in proto.graph.node if node.op_type == "TreeEnsembleRegressor")
    (tests,) = (field.ints for field in trees.attribute if field.name == "nodes_nodeids")
    assert len(tests) < 2 * len(model.model_.to_frame())

    # Other rows give other statistics, whose sets do not nest with the first.
    model.set_params(n_estimators=12, warm_start=True).fit(X[::2], np.digitize(y, [0, 1])[::2])
    assert_agrees(model.to_onnx(dtype=dtype), model, X)


def test_column_names_stay_text_and_cannot_clash_with_the_graphs():
    X, y = make_frame()
    X.columns = ["a[0]<1", 'b:"x"', "label", "größe", "skboost_constant_0", "probabilities"]
    model = SKBoostClassifier(n_estimators=3).fit(X, y > 0)
    proto = model.to_onnx()
    assert [tensor.name for tensor in proto.graph.input] == X.columns.tolist()
    assert_agrees(proto, model, X)


def test_a_model_that_xgboost_trained_on_codes():
    X, y = make_frame()
    X = X[["size", "grade"]].astype(float).to_numpy()
    original = xgboost.XGBRegressor(
        n_estimators=4, feature_types=["q", "c"], enable_categorical=True
    )
    original.fit(X, y)
    X[:60, 1] = np.resize([0, 3, 10, 500, -1], 60)
    assert_agrees(from_xgboost(original).to_onnx(), original, X)


def test_what_onnx_cannot_represent_is_named():
    with pytest.raises(ValueError, match=r"'odd'.*both strings and numbers"):
        fit(pd.DataFrame({"odd": ["one", 2]}), [0, 1]).to_onnx()
    with pytest.raises(ValueError, match=r"'id'.*cannot tell apart"):
        fit(pd.DataFrame({"id": pd.Categorical([2**40, 2**40 + 1])}), [0, 1]).to_onnx()
    with pytest.raises(ValueError, match="cannot be ONNX labels"):
        SKBoostClassifier().fit([[0], [1]], np.array([0, 1], "datetime64[D]")).to_onnx()
    with pytest.raises(ValueError, match="dtype must be"):
        fit([[0], [1]], [0, 1]).to_onnx(dtype=int)
