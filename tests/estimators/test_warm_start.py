import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from skboost import SKBoostClassifier, SKBoostRegressor, load_model
from skboost.boosting import Checkpoint

SAMPLING = {
    "subsample": 0.7,
    "colsample_bytree": 0.75,
    "colsample_bylevel": 0.7,
    "colsample_bynode": 0.7,
}


@pytest.mark.parametrize("make_seed", [lambda: None, lambda: 3, lambda: np.random.RandomState(3)])
def test_a_warm_start_equals_one_fit(X, y, grades, tree_method, make_seed):
    params = {"tree_method": tree_method, **SAMPLING}
    arguments = {"X": X[:400], "y": grades[:400], "eval_set": [(X[400:], grades[400:])]}
    whole = SKBoostClassifier(n_estimators=8, random_state=make_seed(), **params).fit(**arguments)
    model = SKBoostClassifier(n_estimators=4, random_state=make_seed(), **params).fit(**arguments)
    model = pickle.loads(pickle.dumps(model))
    SKBoostRegressor(n_estimators=2, **params).fit(X, y)
    model.set_params(n_estimators=8, warm_start=True).fit(**arguments)
    assert model.model_ == whole.model_
    assert model.evals_result_ == whole.evals_result_


def test_the_seed_decides_the_samples(X, y):
    first, again, other = (
        SKBoostRegressor(n_estimators=3, random_state=seed, **SAMPLING).fit(X, y).model_
        for seed in (None, None, 1)
    )
    assert first == again != other


def test_a_warm_start_on_new_rows_fits_their_residuals(X, y):
    model = SKBoostRegressor(n_estimators=3).fit(X[:300], y[:300])
    offset = model.predict(X[300:])
    residual = clone(model).set_params(base_score=0).fit(X[300:], y[300:], base_margin=offset)
    model.set_params(n_estimators=6, warm_start=True).fit(X[300:], y[300:])
    assert_array_equal(model.predict(X[300:]), residual.predict(X[300:], base_margin=offset))


def test_a_warm_start_keeps_the_classes_that_new_rows_lack(X, grades):
    model = SKBoostClassifier(n_estimators=2, warm_start=True, class_weight="balanced")
    model.fit(X, grades).set_params(n_estimators=4).fit(X[grades > 0], grades[grades > 0])
    assert model.predict_proba(X).shape == (600, 3)
    assert model.n_iter_ == 4


def test_a_warm_start_continues_from_the_best_round(X, y):
    stopped = SKBoostRegressor(n_estimators=100, early_stopping_rounds=2, warm_start=True).fit(X, y)
    patient = SKBoostRegressor(n_estimators=100, early_stopping_rounds=30).fit(X, y)
    stopped.set_params(early_stopping_rounds=30).fit(X, y)
    assert stopped.model_ == patient.model_
    assert stopped.evals_result_ == patient.evals_result_
    assert stopped.set_params(early_stopping_rounds=None).fit(X, y).n_iter_ == 100
    assert not hasattr(stopped, "best_score")


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 2},
        {"objective": "count:poisson"},
        {"missing": -1},
        {"categorical_features": [0]},
    ],
)
def test_a_warm_start_that_cannot_continue_is_refused(X, grades, params):
    model = SKBoostRegressor(n_estimators=3, warm_start=True).fit(X, grades)
    with pytest.raises(ValueError, match=f"warm_start cannot .*{next(iter(params))}"):
        model.set_params(**params).fit(X, grades)


def test_new_rounds_keep_what_auto_chose(X, y):
    model = SKBoostRegressor(warm_start=True).fit(X[:300], y[:300])
    chosen = model.chosen_params_ | {"n_estimators": model.n_iter_ + 50}
    model.set_params(n_estimators=chosen["n_estimators"])
    assert model.fit(X[300:], y[300:]).chosen_params_ == chosen
    model.set_params(n_estimators=model.n_iter_ + 1).fit(X, y, np.full(len(y), 2.0**-10))
    assert model.chosen_params_["reg_lambda"] == chosen["reg_lambda"] / 1024


@pytest.mark.parametrize(
    ("params", "has_validation"), [({}, False), ({}, True), ({"early_stopping_rounds": 40}, False)]
)
def test_a_default_fit_resumes_from_its_checkpoint(X, y, params, has_validation, tmp_path):
    bands = (4 * X[:, 0]).round().astype(str)
    X = pd.DataFrame(X[:, 1:], columns=list("bcd")).assign(band=bands)
    arguments = {"X": X[:400], "y": y[:400]}
    arguments |= {"X_val": X[400:], "y_val": y[400:]} if has_validation else {}
    path = tmp_path / "model.json"

    def crash(progress):
        if progress.iteration == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        SKBoostRegressor(callbacks=[Checkpoint(path, 10), crash], **params).fit(**arguments)
    resumed = load_model(path).set_params(warm_start=True, callbacks=None)
    assert resumed.n_iter_ == 10
    assert resumed.fit(**arguments).model_ == SKBoostRegressor(**params).fit(**arguments).model_


def test_other_rows_with_no_rounds_left_are_refused(X, y):
    model = SKBoostRegressor(n_estimators=3, warm_start=True).fit(X[:300], y[:300])
    assert model.fit(X[:300].copy(), y[:300]).n_iter_ == 3
    with pytest.raises(ValueError, match="learn nothing from these rows"):
        model.fit(X[300:], y[300:])


@pytest.mark.parametrize(
    "constraint",
    [{"monotone_constraints": [0, 1, 0, 0]}, {"interaction_constraints": [[0, 2], [1, 3]]}],
    ids=["monotone", "interaction"],
)
def test_a_constraint_can_be_kept_but_not_added(X, y, constraint):
    model = SKBoostRegressor(n_estimators=5, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match=f"do not keep {next(iter(constraint))}"):
        model.set_params(n_estimators=8, **constraint).fit(X, y)
    assert clone(model).fit(X, y).set_params(n_estimators=10).fit(X, y).n_iter_ == 10


@pytest.mark.parametrize("n_shops", [10, 200])
def test_a_warm_start_learns_new_categories(n_shops):
    rng = np.random.default_rng(0)
    effects, old = rng.normal(size=2 * n_shops), rng.integers(n_shops, size=40 * n_shops)
    frames = [pd.DataFrame({"shop": [f"s{i}" for i in shops]}) for shops in (old, old + n_shops)]
    model = SKBoostRegressor(n_estimators=20, warm_start=True).fit(frames[0], effects[old])
    before = [model.predict(frame) for frame in frames]
    model.set_params(n_estimators=60).fit(frames[1], effects[old + n_shops])
    assert model.score(frames[1], effects[old + n_shops]) > 0.98
    for frame, expected in zip(frames, before, strict=True):
        assert_array_equal(model.predict(frame, iteration_range=(0, 20)), expected)
