import random

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skboost import from_lightgbm, load_model
from tests.interop.runtime import assert_agrees
from tests.interop.tables import make_frame, make_matrix

SMALL = {"n_estimators": 5, "num_leaves": 12, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}


def fit(X, y, kind="Regressor", fit_options=None, **params):
    model = getattr(lightgbm, f"LGBM{kind}")(min_data_per_group=5, **SMALL | params)
    return model.fit(X, y, **fit_options or {})


def assert_same(imported, original, X):
    expected = (
        original.booster_.predict(X) if hasattr(original, "booster_") else original.predict(X)
    )
    if hasattr(imported, "classes_"):
        actual = imported.predict_proba(X)
        assert_allclose(actual[:, 1] if expected.ndim == 1 else actual, expected, atol=1e-12)
    else:
        assert_allclose(imported.predict(X), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    "objective",
    [
        "regression",
        "l1",
        "huber",
        "fair",
        "mape",
        "quantile",
        "poisson",
        "gamma",
        "tweedie",
        "cross_entropy",
    ],
)
def test_a_regressor_predicts_the_same(objective):
    X, y = make_frame()
    original = fit(X, 1 / (1 + np.exp(-y)), objective=objective)
    assert_same(from_lightgbm(original), original, make_frame(seed=1)[0])


@pytest.mark.parametrize(
    ("labels", "params"), [(["no", "yes", "yes"], {"sigmoid": 0.7}), (["a", "b", "c"], {})]
)
def test_a_classifier_its_booster_and_its_file_predict_the_same(labels, params, tmp_path):
    X, y = make_frame()
    original = fit(X, np.take(labels, np.digitize(y, [0, 1])), "Classifier", **params)
    original.booster_.save_model(tmp_path / "model.txt")
    (tmp_path / "windows.txt").write_text((tmp_path / "model.txt").read_text(), newline="\r\n")
    for source in (original, original.booster_, tmp_path / "model.txt", tmp_path / "windows.txt"):
        assert_same(from_lightgbm(source), original, X)
    assert_array_equal(from_lightgbm(original).predict(X), original.predict(X))


def test_a_ranker_stays_one():
    X, y = make_frame()
    original = fit(X, np.digitize(y, [0, 1]), "Ranker", {"group": [20] * 20})
    imported = from_lightgbm(original)
    assert type(imported).__name__ == "SKBoostRanker"
    assert_same(imported, original, X)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"use_missing": False},
        {"zero_as_missing": True},
        {"linear_tree": True},
        {"linear_tree": True, "use_missing": False},
        {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"boosting_type": "dart", "drop_rate": 0.5},
        {"min_child_samples": 1000},
    ],
    ids=str,
)
@pytest.mark.parametrize("has_gaps", [False, True])
def test_missing_values_and_zeros_go_where_lightgbm_sends_them(params, has_gaps, tmp_path):
    X, y = make_matrix()
    original = fit(X if has_gaps else np.nan_to_num(X), y, **params)
    from_lightgbm(original).save_model(tmp_path / "model.json")
    imported, X = load_model(tmp_path / "model.json"), make_matrix(seed=1)[0].copy()
    X[::9, 0] = 0
    for rows in (X, X.astype(np.float32), sparse.csr_matrix(X)):
        assert_same(imported, original, rows)
    assert_agrees(imported.to_onnx(dtype=np.float64), imported, X)


def test_linear_leaves_beside_categories_and_several_classes():
    X, y = make_frame()
    original = fit(X, np.digitize(y, [0, 1]), "Classifier", linear_tree=True)
    imported = from_lightgbm(original)
    assert imported.model_.has_linear_leaves
    assert_same(imported, original, make_frame(seed=1)[0])


def test_categories_are_matched_by_value_and_new_ones_go_where_lightgbm_sends_them():
    X, y = make_frame()
    original = fit(X, y)
    X["colour"] = pd.Categorical(np.resize([*"uvwxyz", "new"], len(X)))
    assert_same(from_lightgbm(original), original, X)
    expected = original.predict(X, pred_contrib=True)
    assert_allclose(
        from_lightgbm(original).shap_values(X.astype({"colour": str})), expected, 0, 1e-12
    )


def test_a_model_trained_on_codes_sends_other_codes_where_lightgbm_does():
    X, y = make_frame()
    X = X[["size", "grade"]].astype(float).to_numpy()
    original = fit(X, y, fit_options={"categorical_feature": [1]})
    X[:60, 1] = np.resize([0, 3, 9, 10, 500, -1, 2.5], 60)
    assert_same(from_lightgbm(original), original, X)
    original = fit(X.clip(0), y, fit_options={"categorical_feature": [1]}, zero_as_missing=True)
    with pytest.raises(ValueError, match="zero_as_missing"):
        from_lightgbm(original)


def test_a_frame_tells_which_columns_were_ordered_and_restores_spaces():
    X, y = make_frame()
    X = X.assign(colour=X["colour"].cat.as_ordered()).rename(columns={"size": "mean size"})
    original = fit(X, y)
    with pytest.raises(ValueError, match="Pass X"):
        from_lightgbm(original)
    imported = from_lightgbm(original, X[:0])
    assert_array_equal(imported.feature_names_in_, X.columns)
    assert_same(imported, original, X)


def test_a_model_that_stopped_early_ends_at_its_best_round_and_can_be_trained_further():
    (X, y), stop = make_matrix(), lightgbm.early_stopping(2, verbose=False)
    others = lightgbm.Dataset(*make_matrix(seed=1))
    params = {"learning_rate": 0.9, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(params, lightgbm.Dataset(X, y), 50, [others], callbacks=[stop])
    imported = from_lightgbm(booster)
    assert_same(imported, booster, X)
    score, n_rounds = imported.score(X, y), imported.n_iter_
    assert (
        imported.set_params(warm_start=True, n_estimators=n_rounds + 5).fit(X, y).score(X, y)
        > score
    )


@pytest.mark.parametrize(
    "params", [{"reg_sqrt": True}, {"objective": "cross_entropy_lambda"}], ids=["sqrt", "lambda"]
)
def test_a_link_that_skboost_lacks_is_refused_by_name(params):
    X, y = make_matrix()
    with pytest.raises(ValueError, match=r"'(regression sqrt|cross_entropy_lambda)'"):
        from_lightgbm(fit(X, y > 0, **params))


def test_a_damaged_file_gives_a_model_or_a_value_error(tmp_path):
    text = fit(*make_frame(), n_estimators=2, linear_tree=True).booster_.model_to_string()
    path, rng, n_refused = tmp_path / "model.txt", random.Random(0), 0
    words = ["", "-", " ", "\n", "9", " 0", " -99", "9" * 12, "9" * 30, "nan", "1e999", "é"]
    for _ in range(600):
        place = rng.choice(
            [rng.randrange(text.index("end of trees"))] * 9 + [-rng.randrange(2, 90)]
        )
        path.write_text(text[:place] + rng.choice(words) + text[place + rng.choice([0, 1]) :])
        try:
            model = from_lightgbm(path).model_
        except ValueError:
            n_refused += 1
        else:
            assert len(model.predict_margins(np.ones((3, model.n_features)))) == 3
    assert 100 < n_refused < 500
    path.write_text(text[: len(text) // 2])
    with pytest.raises(ValueError, match="cut short"):
        from_lightgbm(path)
    with pytest.raises(TypeError, match="not a dict"):
        from_lightgbm({})


def make_levels(levels, n_rows=600):
    """Return an ordered column before one of integers, and a target that follows both."""
    rng = np.random.default_rng(0)
    ranks, codes = rng.integers(0, 3, (2, n_rows))
    X = pd.DataFrame({"level": pd.Categorical.from_codes(ranks, levels, True), "shop": codes})
    return X, (ranks == 1) + 2.0 * (ranks == 0) + (codes == 1)


@pytest.mark.parametrize("levels", [[10, 20, 30], [3, 1, 2, 0]])
def test_categories_are_not_given_to_a_column_that_may_not_be_theirs(levels):
    X, y = make_levels(levels)
    original = fit(X, y, fit_options={"categorical_feature": ["shop"]})
    with pytest.raises(ValueError, match="Pass X"):
        from_lightgbm(original)
    assert_same(from_lightgbm(original, X), original, X)


def test_a_flag_beside_many_numbered_categories_needs_no_frame():
    row = np.arange(600)
    X = pd.DataFrame({"flag": row % 2, "shop": pd.Categorical(row // 2 % 9 + 1)})
    original = fit(X, row % 2 + row // 2 % 3)
    assert_same(from_lightgbm(original), original, X)


@pytest.mark.parametrize("levels", [["S", "M", "L"], [10, 20, 30], [0, 1, 2]])
def test_zero_as_missing_takes_the_lowest_level_for_missing(levels):
    X, y = make_levels(levels)
    original = fit(X, y, zero_as_missing=True)
    X.loc[::7, "level"] = np.nan
    assert_same(from_lightgbm(original, X), original, X)


def test_large_integers_are_rounded_in_the_containers_in_which_lightgbm_rounds_them(tmp_path):
    X = 1_700_000_000 + np.random.default_rng(0).integers(0, 3000, (2000, 1))
    original = fit(X + 0.0, X[:, 0] % 1000 / 10)
    from_lightgbm(original).save_model(tmp_path / "model.json")
    imported = load_model(tmp_path / "model.json")
    assert (original.predict(X) != original.predict(X + 0.0)).any()
    for rows in (X, X.astype(np.uint32), X.tolist(), X + 0.0, pd.DataFrame(X), *X[:60, None]):
        assert_same(imported, original, rows)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_any_kind_of_frame_tells_the_dtypes(convert):
    X, y = make_levels(["S", "M", "L"])
    original = fit(X, y)
    assert_same(from_lightgbm(original, convert(X)), original, X)


def test_a_category_in_another_spelling_is_new_as_it_is_to_lightgbm():
    X, y = make_frame()
    original = fit(X, y)
    X["colour"] = X["colour"].cat.rename_categories(str.upper)
    assert_same(from_lightgbm(original), original, X)


@pytest.mark.parametrize(
    ("params", "factor"),
    [
        ({"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}, 1 / 5),
        ({"sigmoid": 0.7}, 0.7),
        ({"boosting_type": "dart"}, 1),
    ],
)
def test_shap_values_are_lightgbms_scaled_to_add_up_to_the_margin(params, factor):
    X, y = make_matrix()
    original = fit(X, y > 0, "Classifier", **params)
    expected = factor * original.predict(X, pred_contrib=True)
    assert_allclose(from_lightgbm(original).shap_values(X), expected, atol=1e-12)


def test_codes_in_place_of_a_frames_strings_are_refused():
    X, y = make_frame()
    imported = from_lightgbm(fit(X, y))
    with pytest.raises(ValueError, match="not their codes"):
        imported.predict(X.assign(colour=X["colour"].cat.codes))
