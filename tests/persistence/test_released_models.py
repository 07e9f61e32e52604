"""What each release saved or pickled opens with the same predictions."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skboost import load_model
from skboost.backend import TreeMethodError
from skboost.methods import Exact, Hist
from tests.persistence.make_fixtures import FOLDER, make_matrix, make_rows, record

FORMATS = sorted(path.name for path in FOLDER.iterdir() if path.is_dir())
EXPECTED = {each: json.loads((FOLDER / each / "expected.json").read_bytes()) for each in FORMATS}


def unpickle(version, name):
    return pickle.loads((FOLDER / version / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize(
    ("version", "name"), [(version, name) for version in FORMATS for name in EXPECTED[version]]
)
def test_a_released_model_predicts_the_same_and_can_be_stored_again(version, name, tmp_path):
    for model in (load_model(FOLDER / version / f"{name}.json"), unpickle(version, name)):
        model.save_model(tmp_path / "again.json")
        for each in (model, load_model(tmp_path / "again.json"), pickle.loads(pickle.dumps(model))):
            assert record(each, name) == EXPECTED[version][name]


@pytest.mark.parametrize("version", FORMATS)
def test_pickled_methods_and_callbacks_come_back_whole(version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    method = unpickle(version, "binary").tree_method
    assert (type(method), method.histogram_cache_bytes) == (Hist, 999)
    assert type(unpickle(version, "multilabel").tree_method) is Exact
    model = unpickle(version, "callbacks").fit(*make_matrix())
    assert model.callbacks[0].learning_rates == [0.5, 0.2]
    assert load_model("each-round.json").model_ == model.model_


@pytest.mark.parametrize("version", FORMATS)
def test_pickled_stand_ins_still_name_what_is_absent(version):
    model = unpickle(version, "absent-code")
    with pytest.raises(ValueError, match=r"holds the callable .*set_params"):
        model.fit(*make_matrix())
    with pytest.raises(TreeMethodError, match="'gone'"):
        model.set_params(callbacks=None, eval_metric=None).fit(*make_matrix())


@pytest.mark.parametrize("version", FORMATS)
def test_a_forest_that_was_pickled_alone_opens(version):
    margins = unpickle(version, "forest").predict_margins(make_rows("multilabel")[0])
    assert_array_equal(margins, np.array(EXPECTED[version]["multilabel"]["margins"]))


@pytest.mark.parametrize("version", FORMATS)
def test_the_plugins_classes_are_found(version):
    for plugin in ("skboost_oblivious", "skboost_gpu", "skboost_dask"):
        pytest.importorskip(plugin)
    names = [type(each).__name__ for each in unpickle(version, "plugins") if each.get_params()]
    assert names == ["Oblivious", "GPUHist", "DaskSKBoostClassifier", "DaskSKBoostRegressor"]
