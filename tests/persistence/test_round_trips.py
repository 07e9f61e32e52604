import copy
import dataclasses
import functools
import io
import json
import pickle
from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, load_model
from skboost.backend import TreeMethodError
from skboost.boosting import Checkpoint, LearningRateScheduler
from skboost.methods import Hist
from skboost.storage.state import FitState
from skboost.storage.stored_state import write_state
from tests.persistence.make_fixtures import FOLDER, make_model, make_table

X = np.random.default_rng(0).normal(size=(120, 3))
Y = X[:, 0] + X[:, 1] ** 2
CODES = np.digitize(Y, [0, 1])


def squared_error(y, margins):
    return margins - y, np.ones(len(y))


class Unpublished(Hist):
    pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def through_file(path):
    def reload(model):
        model.save_model(path)
        return load_model(path)

    return reload


@pytest.fixture(params=["json", "gzip", "pickle", "joblib"])
def reload(request, path, through_file):
    def through_gzip(model):
        model.save_model(path.with_suffix(".gz"))
        return load_model(path.with_suffix(".gz"))

    return {
        "json": through_file,
        "gzip": through_gzip,
        "pickle": lambda model: pickle.loads(pickle.dumps(model)),
        "joblib": lambda model: joblib.load(*joblib.dump(model, path), mmap_mode="r"),
    }[request.param]


def assert_same(loaded, model):
    assert type(loaded) is type(model)
    assert_equal(loaded.get_params(), model.get_params())
    assert_equal(vars(loaded._state), vars(model._state))


def test_everything_about_a_classifier_comes_back(reload):
    model, table = make_model(), make_table()[0]
    loaded = reload(model)
    assert_same(loaded, model)
    assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))
    assert_array_equal(loaded.predict(table), model.predict(table), strict=True)
    assert_array_equal(loaded.shap_values(table), model.shap_values(table))


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (SKBoostRegressor(objective="reg:quantileerror", quantile_alpha=(0.1, 0.9)), Y, {}),
        (SKBoostRegressor(missing=-np.inf, monotone_constraints={0: 1}), np.c_[Y, -Y], {}),
        (SKBoostRegressor(early_stopping_rounds=1), Y, {"X_val": X, "y_val": -Y}),
        (SKBoostClassifier(), X > 0, {}),
        (SKBoostClassifier(), np.ones(120), {}),
        (SKBoostClassifier(objective="multi:softprob"), np.ones(120), {}),
        (SKBoostClassifier(objective="multi:softmax"), Y > 0, {}),
        (SKBoostRanker(), CODES, {"qid": np.arange(120) % 9}),
    ],
)
def test_every_kind_of_model_predicts_the_same_bits(model, y, options, reload):
    model = clone(model).set_params(n_estimators=4).fit(X, y, **options)
    assert_same(reload(model), model)
    assert_array_equal(reload(model).predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([2, 5, 9], np.int8),
        np.array([0, 2**63, 2**64 - 1], np.uint64),
        np.array([-1, 0, 1e30], np.float32),
        np.array([False, True, True]),
        np.array(["1", "nan", "東京\n"], object),
        np.array([b"a", b"b", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[ns]"),
    ],
)
def test_labels_keep_their_type(labels, through_file):
    model = SKBoostClassifier(n_estimators=1).fit(X, labels[CODES])
    assert_array_equal(through_file(model).classes_, model.classes_, strict=True)


def test_labels_that_json_lacks_are_refused_by_the_file_and_kept_by_a_pickle(path):
    model = SKBoostClassifier(n_estimators=1).fit(X, [Decimal(int(code)) for code in CODES])
    with pytest.raises(ValueError, match=r"cannot hold Decimal.* Pickle the model"):
        model.save_model(path)
    assert not path.exists()
    assert isinstance(pickle.loads(pickle.dumps(model)).classes_[0], Decimal)


def test_arrays_and_numpy_scalars_in_parameters_become_plain(through_file):
    model = SKBoostRegressor(
        n_estimators=np.int64(2),
        subsample=np.float32(0.5),
        monotone_constraints=np.array([1, 0, 0]),
        interaction_constraints=[range(2), pd.Index([2])],
    ).fit(X, Y)
    loaded = through_file(model)
    assert loaded.interaction_constraints == [[0, 1], [2]]
    assert clone(loaded).fit(X, Y).model_ == model.model_


@pytest.mark.parametrize("make_seed", [int, np.random.RandomState, np.random.default_rng])
def test_a_loaded_model_goes_on_as_if_never_stopped(make_seed, reload):
    def fit(n_estimators):
        options = {"subsample": 0.6, "colsample_bynode": 0.6, "random_state": make_seed(7)}
        return SKBoostRegressor(n_estimators=n_estimators, **options).fit(X, Y)

    loaded = reload(fit(4)).set_params(n_estimators=8, warm_start=True)
    assert loaded.fit(X, Y).model_ == fit(8).model_


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("objective", squared_error, "squared_error"),
        ("objective", functools.partial(squared_error), "squared_error"),
        ("eval_metric", ["rmse", mean_absolute_error], "mean_absolute_error"),
        ("callbacks", [lambda progress: None], "<lambda>"),
    ],
)
def test_without_its_callable_a_model_predicts_but_does_not_refit(name, value, shown, through_file):
    model = SKBoostRegressor(n_estimators=3, **{name: value}).fit(X, Y)
    loaded = through_file(through_file(model))
    with pytest.raises(ValueError, match=rf"{name} holds .*{shown}.*set_params\({name}="):
        clone(loaded).fit(X, Y)
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.set_params(**{name: value}).fit(X, Y).model_ == model.model_


def test_a_tree_method_is_stored_as_its_name_and_options(through_file):
    model = SKBoostRegressor(n_estimators=2, tree_method=Hist(histogram_cache_bytes=999)).fit(X, Y)
    method = through_file(model).tree_method
    assert (type(method), method.histogram_cache_bytes) == (Hist, 999)


def test_without_its_tree_method_a_model_predicts_but_does_not_refit(through_file, path):
    method = Unpublished(histogram_cache_bytes=999)
    model = SKBoostRegressor(n_estimators=2, tree_method=method).fit(X, Y)
    loaded, first = through_file(model), path.read_bytes()
    assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(TreeMethodError, match=r"Unpublished' is not installed"):
        clone(loaded).fit(X, Y)
    loaded.save_model(path)
    assert path.read_bytes() == first


def test_an_estimator_loads_a_file_of_its_own_kind(path):
    model = SKBoostRegressor(n_estimators=2).fit(X, Y)
    model.save_model(path)
    target = SKBoostRegressor(max_depth=1)
    target.load_model(path)
    assert_same(target, model)
    with pytest.raises(ValueError, match="holds a regressor, not a classifier"):
        SKBoostClassifier().load_model(path)


def test_an_unfitted_estimator_pickles_but_has_no_file(path):
    assert pickle.loads(pickle.dumps(SKBoostRanker(max_depth=2))).max_depth == 2
    with pytest.raises(NotFittedError):
        SKBoostRanker().save_model(path)


def test_a_file_that_windows_tools_saved_again_loads_the_same(path):
    model = make_model()
    model.save_model(path)
    # Tools built on doubles write 1.0 as 1.
    document = json.loads(path.read_bytes(), parse_float=lambda x: json.loads(x.removesuffix(".0")))
    text = json.dumps(document, indent=4, sort_keys=True, ensure_ascii=False)
    path.write_text(text, "utf-16", newline="\r\n")
    assert_same(load_model(path), model)
    assert list(load_model(path).evals_result_["validation_0"]) == ["merror", "mlogloss"]


def test_a_pickle_names_only_public_modules(through_file):
    options = {"n_estimators": 1, "callbacks": [LearningRateScheduler([1]), lambda progress: None]}
    loaded = through_file(SKBoostRegressor(tree_method=Unpublished(), **options).fit(X, Y))
    things = [make_model(), loaded, SKBoostRanker(tree_method=Hist(), callbacks=[Checkpoint("a")])]
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module)
            return super().find_class(module, name)

    again = Recorder(io.BytesIO(pickle.dumps(things))).load()[1]
    ours = {module for module in found if module.startswith("skboost")}
    assert ours == {"skboost", "skboost.boosting", "skboost.methods"}
    assert (again.callbacks, again.tree_method.name) == (loaded.callbacks, loaded.tree_method.name)


def test_a_file_keeps_a_checkpoint_only_if_it_is_that_checkpoints_file(through_file, path):
    own, other = Checkpoint(path, 7), Checkpoint(path.with_name("other.json"))
    model = SKBoostRegressor(n_estimators=1, callbacks=[own, other]).fit(X, Y)
    assert through_file(model).callbacks[0] == own
    assert "other.json" not in path.read_text()


def test_a_pickle_of_a_newer_format_is_refused():
    attributes = make_model().__getstate__()
    attributes["_state"]["format_version"] += 1
    with pytest.raises(ValueError, match="Upgrade skboost"):
        SKBoostClassifier().__setstate__(attributes)


def test_a_shallow_copy_shares_the_trees():
    model = make_model()
    assert copy.copy(model).model_ is model.model_


def test_every_field_of_the_fitted_state_is_stored():
    names = {field.name for field in dataclasses.fields(FitState)}
    assert write_state(make_model()._state).keys() == names


@pytest.mark.parametrize("suffix", ["json", "pickle"])
def test_format_1_still_loads(suffix):
    path = FOLDER / f"format-1.{suffix}"
    model = load_model(path) if suffix == "json" else pickle.loads(path.read_bytes())
    table = make_table(12)[0]
    margins = json.loads((FOLDER / "format-1.margins.json").read_bytes())
    assert_array_equal(model.decision_function(table), margins)
    assert_array_equal(model.predict(table), np.take(["hög", "low", "mid"], np.argmax(margins, 1)))
    assert (model.best_iteration_, model.class_weight) == (2, {"low": 2.0})
    assert model.best_score == model.evals_result_["validation_0"]["mlogloss"][2]
    assert model.set_params(n_estimators=4, warm_start=True).fit(*make_table()).n_iter_ == 4
