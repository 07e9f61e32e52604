"""What depends on the operating system or the CPU. `make test-platforms` runs this on others."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from skboost import SKBoostRegressor, load_model
from skboost.__main__ import main
from skboost.boosting import Checkpoint

random = np.random.RandomState(0)
X = random.random_sample((40_000, 5))
y = X[:, 0] * X[:, 1] + X[:, 2] + random.random_sample(len(X))


def fit(**parameters):
    return SKBoostRegressor(**{"n_estimators": 6} | parameters).fit(X, y)


@pytest.fixture(scope="module")
def model():
    return fit(n_jobs=1)


def test_threads_grow_the_same_model(model):
    assert fit(n_jobs=3).model_ == model.model_


def test_fits_on_several_threads_do_not_disturb_each_other(model):
    with ThreadPoolExecutor(2) as pool:
        fits = [pool.submit(fit, n_jobs=2) for _ in range(2)]
    assert [each.result().model_ for each in fits] == [model.model_] * 2


@pytest.mark.parametrize("name", ["model.json", "modèle de 東京.json.gz"])
def test_a_model_replaces_an_earlier_file_and_loads(model, tmp_path, name):
    path = tmp_path / name
    fit(n_estimators=1).save_model(path)
    model.save_model(path)
    assert np.array_equal(load_model(path).predict(X), model.predict(X))
    assert list(tmp_path.iterdir()) == [path]


def test_a_fit_resumes_from_its_checkpoint(model, tmp_path):
    path = tmp_path / "checkpoint.json"
    fit(n_estimators=4, callbacks=[Checkpoint(path, interval=2)])
    resumed = load_model(path).set_params(n_estimators=6, warm_start=True, callbacks=None)
    assert resumed.fit(X, y).model_ == model.model_


def test_the_command_lists_the_built_in_methods():
    command = [sys.executable, "-m", "skboost", "backends", "--json"]
    methods = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert {"hist", "exact"} <= {method["name"] for method in methods if method["available"]}


def test_the_commands_write_and_check_a_plugin(tmp_path):
    assert main(["new-plugin", "mine", "--folder", str(tmp_path / "plugin")]) == 0
    assert "mine" in (tmp_path / "plugin" / "pyproject.toml").read_text("utf-8")
    assert main(["check-metric", "rmse"]) == 0
