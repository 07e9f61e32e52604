"""Everything that an estimator does, with derived columns."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from skboost import SKBoostRegressor, SKBoostSearchCV, plot_importance, plot_tree
from skboost.datasets.disk import scanner
from skboost.fitting import screening
from skboost.inputs import encode_table
from tests.derived.tables import make_measurements, make_orders, regressor, rmse
from tests.interop.runtime import run

X, Y = make_orders()
X_NEW, Y_NEW = make_orders(seed=1)


@pytest.fixture(scope="module")
def model():
    return regressor().fit(X, Y)


def test_users_see_their_own_columns(model):
    assert model.feature_names_in_.tolist() == X.columns.tolist()
    assert model.n_features_in_ == len(model.feature_importances_) == 5
    assert model.derived_columns_[:3] == ["placed: hour", "placed: weekday", "review: words"]
    gains = model.model_.importances("gain")
    own = [name.startswith("placed") for name in model.model_.schema.names]
    assert model.feature_importances_[0] == pytest.approx(gains[own].sum() / gains.sum())


def test_columns_without_names_get_made_up_ones(model):
    unnamed = regressor().fit(X.to_numpy(), Y)
    assert unnamed.derived_columns_[0] == "x0: hour"
    assert_array_equal(unnamed.predict(X.to_numpy()), model.predict(X))


def test_a_derived_name_gives_way_to_the_users():
    model = regressor().fit(X.rename(columns={"amount": "placed: hour"}), Y)
    assert model.derived_columns_[0] == "placed: hour (2)"


def test_shap_values_add_up_by_source(model):
    values, pairs = model.shap_values(X[:9]), model.shap_interaction_values(X[:9])
    assert (values.shape, pairs.shape) == ((9, 6), (9, 6, 6))
    assert_allclose(values.sum(axis=1), model.predict(X[:9]), atol=1e-9)
    assert_allclose(pairs.sum(axis=1), values, atol=1e-9)
    parts = model.model_.shap_values(encode_table(X[:9], model.model_.schema).X)[:, 0, :-1]
    own = [name.startswith("review") for name in model.model_.schema.names]
    assert_allclose(values[:, 1], parts[:, own].sum(axis=1))


def test_plots_and_the_notebook_view_name_the_parts(model):
    labels = plot_importance(model, ax=Figure().subplots()).get_yticklabels()
    assert {label.get_text() for label in labels} <= set(X.columns)
    texts = plot_tree(model, ax=Figure().subplots()).texts
    assert any("placed: weekday" in text.get_text() for text in texts)
    assert "placed: weekday" in set(model.model_.to_frame()["feature"])
    marked = regressor().fit(X.assign(genres=X["genres"].str.replace("Film", "<b>")), Y)
    assert "genres: has &quot;&lt;b&gt; noir" in marked._repr_html_()


def test_a_monotone_date_stays_monotone():
    model = regressor(monotone_constraints={"placed": 1}).fit(X, Y)
    rows = X.iloc[[0] * 500].assign(placed=pd.date_range("2024-03-01", periods=500, freq="h"))
    assert (np.diff(model.predict(rows)) >= 0).all()
    assert "review: words" in model.derived_columns_


def test_interaction_constraints_and_weights_apply_to_a_columns_parts():
    model = regressor(interaction_constraints=[["review", "amount"]]).fit(X, Y * (X["amount"] + 4))
    pairs = np.abs(model.shap_interaction_values(X[:50])).max(axis=0)[:5, :5] > 1e-9
    assert np.argwhere(np.triu(pairs, 1)).tolist() == [[1, 3]]
    weighted = regressor(feature_weights={"placed": 0}, colsample_bynode=0.5).fit(X, Y)
    assert weighted.feature_importances_[0] == 0


def test_files_and_pickles_predict_the_same(model, tmp_path):
    model.save_model(tmp_path / "model.json")
    loaded = SKBoostRegressor()
    loaded.load_model(tmp_path / "model.json")
    for other in (loaded, pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.predict(X_NEW), model.predict(X_NEW))
        assert other.telling_words("review") == model.telling_words("review")
        other.set_params(warm_start=True, n_estimators=35).fit(X, Y)
        assert_array_equal(other.predict(X), regressor(n_estimators=35).fit(X, Y).predict(X))


def test_threads_and_the_order_of_rows_change_nothing(model):
    assert regressor(n_jobs=3).fit(X, Y).model_ == model.model_
    assert regressor().fit(X[::-1], Y[::-1]).model_ == model.model_


@pytest.mark.parametrize("open_file", [pyarrow.dataset.dataset, pl.scan_parquet])
def test_a_table_on_disk_gives_the_same_bits(monkeypatch, tmp_path, open_file):
    monkeypatch.setattr(scanner, "BATCH_CELLS", 1000)
    monkeypatch.setattr(screening, "_FEWEST_ROWS", 700)
    frame = X.assign(
        placed=X["placed"].dt.tz_localize("UTC").dt.tz_convert("Europe/Lisbon"),
        genres=X["genres"].str.split("|"),
    )
    frame.to_parquet(tmp_path / "X.parquet")
    frame[:300].to_parquet(tmp_path / "validation.parquet")
    disk, validation = (open_file(tmp_path / f"{name}.parquet") for name in ("X", "validation"))
    weights = np.arange(len(Y)) % 9 / 4
    expected = regressor().fit(frame, Y, weights, eval_set=[(frame[:300], Y[:300])])
    model = regressor().fit(disk, Y, weights, eval_set=[(validation, Y[:300])])
    assert {"placed: hour", "review: words", "genres: tags"} <= set(model.derived_columns_)
    assert (model.model_, model.evals_result_) == (expected.model_, expected.evals_result_)
    assert_array_equal(model.predict(disk), expected.predict(frame))
    for each, rows in ((model, disk), (expected, frame)):
        each.set_params(warm_start=True, n_estimators=33).fit(rows, Y)
    assert model.model_ == expected.model_


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"target_statistics": True},
        {"booster": "dart", "rate_drop": 0.3},
        {"blend": [{"weight": 0.5, "max_depth": 2}]},
    ],
)
def test_a_warm_start_gives_the_model_of_one_fit(parameters):
    model = regressor(n_estimators=4, warm_start=True, **parameters).fit(X, Y)
    model.set_params(n_estimators=9).fit(X, Y)
    assert model.model_ == regressor(n_estimators=9, **parameters).fit(X, Y).model_


def test_a_warm_start_on_other_rows_learns_their_words(model):
    has_news = np.arange(len(Y)) % 2
    other = X_NEW.assign(review=X_NEW["review"] + np.where(has_news, " novel", ""))
    continued = regressor().fit(other, Y_NEW + 3 * has_news, xgb_model=model)
    assert "review: words (2)" in continued.derived_columns_
    assert_array_equal(continued.predict(X, iteration_range=(0, 30)), model.predict(X))
    assert rmse(continued, X.assign(review=X["review"] + " novel"), Y + 3) < 0.7
    assert "review: words" not in set(continued.model_[30:].to_frame()["feature"])
    with pytest.raises(ValueError, match="fitted with derived_columns"):
        regressor(derived_columns=False).fit(X, Y, xgb_model=model)


def test_a_warm_start_does_not_split_on_words_that_have_seen_its_rows(model):
    continued = regressor().fit(X[:800], Y[:800], xgb_model=model)
    assert not {"review: words", "genres: tags"} & set(continued.model_[30:].to_frame()["feature"])
    assert rmse(continued, X_NEW, Y_NEW) < 1.02 * rmse(model, X_NEW, Y_NEW)


def test_logged_scores_are_those_of_the_stored_model():
    sets = [(X, Y), (X_NEW, Y_NEW), (X.copy(), Y.copy())]
    model = regressor(early_stopping_rounds=3).fit(X, Y, eval_set=sets)
    logs = [log["rmse"][model.best_iteration_] for log in model.evals_result_.values()]
    assert_allclose(logs, [rmse(model, *each) for each in sets])
    assert model.best_score == logs[1]


def test_intervals_hold_their_share():
    model = regressor(coverage=0.8).fit(X, Y)
    lower, upper = model.predict_interval(X_NEW).T
    assert 0.76 < np.mean((lower <= Y_NEW) & (upper >= Y_NEW)) < 0.9
    assert np.mean(upper - lower) < 2
    reloaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(reloaded.predict_interval(X_NEW.iloc[0].to_dict()), [[lower[0], upper[0]]])


def test_searches_and_splitters_work():
    search = SKBoostSearchCV(regressor(), {"n_estimators": [5, 30]}, cv=2).fit(X, Y)
    assert search.best_score_ == pytest.approx(cross_val_score(regressor(), X, Y, cv=2).mean())
    assert search.best_score_ > 0.85
    model = regressor(cv=TimeSeriesSplit(2), early_stopping_rounds=5).fit(X, Y)
    assert model.score(X_NEW, Y_NEW) > 0.85


def test_onnx_computes_calendar_parts_and_combinations():
    numbers, y = make_measurements(1500)
    times = pd.date_range("1968-01-01", periods=1500, freq="1234min", tz="America/New_York")
    y = y + 3 * (times.hour > 11) + times.day_of_week + (times.day > 14) * 3 + times.month / 2
    numbers.iloc[::50, ::3], numbers.iloc[7, -1] = np.nan, 0
    frame = numbers.assign(at=times.where(np.arange(1500) != 5))
    model = regressor(derived_columns="all", n_estimators=60).fit(frame, y)
    assert {type(each).kind for each in model.model_.schema.derived} == {
        "calendar",
        "pair",
        "projection",
    }
    assert len(model.model_.schema.derived[0].parts) == 5
    rows = encode_table(frame, model.model_.schema.inputs).X
    assert_allclose(run(model.to_onnx(), rows)[0][:, 0], model.predict(frame), atol=1e-4)
    with pytest.raises(ValueError, match="float64"):
        model.to_onnx(dtype=np.float32)


def test_onnx_takes_text_that_no_tree_reads():
    frame, y = X[["review", "amount"]], X["amount"]
    model = regressor().fit(frame, y)
    assert_allclose(run(model.to_onnx(), frame)[0][:, 0], model.predict(frame), atol=1e-4)


@pytest.mark.parametrize("export", ["to_onnx", "to_xgboost", "to_shap"])
def test_an_export_that_cannot_derive_names_the_way_out(model, export):
    with pytest.raises(ValueError, match="derived_columns=False"):
        getattr(model, export)()
