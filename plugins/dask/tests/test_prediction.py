"""Using a model that a cluster has fitted."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from skboost_dask import DaskSKBoostClassifier, DaskSKBoostRegressor
from sklearn.base import clone

from plugins.dask.tests.layouts import (
    UNEVEN,
    classifier,
    make_frame,
    make_numbers,
    regressor,
    spread,
)
from skboost import SKBoostClassifier, SKBoostRegressor, load_model

X, Y = make_numbers()
FRAME, TARGET = make_frame()
FRAME.index = FRAME.index[::-1]
LABELS = np.array(["low", "middle", "high"])[np.digitize(TARGET, [0, 1])]
METHODS = ["predict", "predict_proba", "decision_function", "apply", "shap_values"]


def fit_here(model, *arguments, **keywords):
    """Return a Dask estimator with a local fit, which is the same and quicker."""
    vars(model).update(vars(model.to_local().fit(*arguments, **keywords)))
    return model


@pytest.mark.parametrize("labels", [Y > 0, LABELS], ids=["two classes", "three"])
def test_arrays_give_lazy_arrays(labels):
    model, blocks = fit_here(classifier(), X, labels), da.from_array(X, (UNEVEN, (2, 3)))
    for name in METHODS:
        lazy = getattr(model, name)(blocks, iteration_range=(0, 3))
        expected = getattr(model.to_local(), name)(X, iteration_range=(0, 3))
        assert isinstance(lazy, da.Array)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert np.array_equal(lazy.compute(scheduler="sync"), expected)


def test_frames_keep_their_index_on_a_cluster(client):
    model, frame = fit_here(classifier(), FRAME, LABELS), spread(FRAME)
    local = model.to_local()
    labelled = frame.assign(label=model.predict(frame)).compute()
    assert labelled["label"].tolist() == local.predict(FRAME).tolist()
    pd.testing.assert_frame_equal(
        model.predict_proba(frame).compute(),
        pd.DataFrame(local.predict_proba(FRAME), FRAME.index, local.classes_),
        check_exact=True,
    )


def test_shap_values_of_a_frame():
    frame = dd.from_pandas(FRAME, npartitions=2, sort=False)
    model = fit_here(regressor(), FRAME, TARGET)
    values = model.shap_values(frame).compute(scheduler="sync")
    assert values.columns.tolist() == [*FRAME, "expected_margin"]
    assert np.array_equal(values, model.shap_values(FRAME))
    model = fit_here(classifier(), FRAME, LABELS)
    values = model.shap_values(frame).compute(scheduler="sync")
    assert np.array_equal(values, model.shap_values(FRAME))


def test_base_margins_at_prediction():
    model = fit_here(regressor(), X, Y, base_margin=X[:, 0])
    expected = model.predict(X, base_margin=X[:, 0])
    lazy = model.predict(da.from_array(X, 900), base_margin=da.from_array(X[:, 0], 700))
    assert np.array_equal(lazy.compute(scheduler="sync"), expected)
    frame = dd.from_pandas(pd.DataFrame(X), npartitions=3)
    assert np.array_equal(model.predict(frame, base_margin=frame[0]).compute(), expected)
    with pytest.raises(ValueError, match="3 partitions, but base_margin has 2"):
        model.predict(frame, base_margin=frame[0].repartition(npartitions=2))
    with pytest.raises(TypeError, match="base_margin must be a Dask array"):
        model.predict(da.from_array(X), base_margin=X[:, 0])


def test_mistakes_are_reported_before_anything_is_computed():
    model = fit_here(regressor(), FRAME, TARGET)
    frame = dd.from_pandas(FRAME, npartitions=2)
    with pytest.raises(ValueError, match="yet now missing:\n- shop"):
        model.predict(frame.drop(columns="shop"))
    with pytest.raises(TypeError, match="iteration_range"):
        model.staged_predict(frame)


def test_scores_are_computed_on_the_workers(client):
    weights, targets = np.abs(X[:, 0]), np.c_[Y + 1e6, X[:, 0]]
    quantiles = regressor(objective="reg:quantileerror", quantile_alpha=[0.2, 0.9])
    cases = [(classifier(), LABELS), (regressor(), targets), (quantiles, Y)]
    for model, y in [*cases, (regressor(objective="normal"), Y)]:
        expected = fit_here(model, X, y).score(X, y, weights)
        assert model.score(spread(X), spread(y), spread(weights)) == pytest.approx(expected, 1e-9)


def test_the_model_leaves_as_an_ordinary_one(client, tmp_path):
    model = classifier(max_depth=3).fit(spread(FRAME), spread(LABELS))
    local = SKBoostClassifier(n_estimators=4, max_depth=3).fit(FRAME, LABELS)
    model.save_model(tmp_path / "cluster.json")
    local.save_model(tmp_path / "local.json")
    assert (tmp_path / "cluster.json").read_bytes() == (tmp_path / "local.json").read_bytes()
    assert (
        type(model.to_local()) is type(load_model(tmp_path / "cluster.json")) is SKBoostClassifier
    )
    assert b"dask" not in pickle.dumps(model.to_local())
    loaded = DaskSKBoostClassifier().load_model(tmp_path / "local.json")
    assert pickle.loads(pickle.dumps(loaded)).model_ == local.model_


def test_the_parameters_are_the_ordinary_estimators():
    assert clone(DaskSKBoostClassifier()).get_params() == SKBoostClassifier().get_params()
    assert clone(DaskSKBoostRegressor()).get_params() == SKBoostRegressor().get_params()


def test_score_refuses_targets_in_another_order():
    targets = pd.DataFrame({"up": TARGET, "down": -TARGET}, FRAME.index)
    model = fit_here(regressor(), FRAME, targets)
    tables = (dd.from_pandas(each, 2, sort=False) for each in (FRAME, targets[["down", "up"]]))
    with pytest.raises(ValueError, match="same order"):
        model.score(*tables)
