"""The kit passes the built-in objectives and metrics, and names what is wrong with others."""

import numpy as np
import pytest

from skboost import SKBoostRegressor
from skboost.__main__ import main
from skboost.losses import OBJECTIVES
from skboost.metrics import EvalMetric
from skboost.objectives import Objective
from skboost.testing import ConformanceError, check_metric, check_objective
from tests.testing.installing import install, run_python


class Squared(Objective):
    def loss(self, y, margins):
        return (margins - y) ** 2 / 2

    def gradients(self, y, margins):
        return margins - y, np.ones_like(margins)


class HalfSlope(Squared):
    def gradients(self, y, margins):
        return (margins - y) / 2, np.ones_like(margins)


class Centred(Squared):
    def gradients(self, y, margins):
        return margins - y - (margins - y).mean(), np.ones_like(margins)


class Overflowing(Squared):
    def gradients(self, y, margins):
        return np.where(np.abs(margins) > 20, np.nan, margins - y), np.ones_like(margins)


class Unweighted(EvalMetric):
    greater_is_better = False

    def score(self, y, predictions, weights):
        return np.abs(y - predictions).mean()


class Backwards(Unweighted):
    greater_is_better = True


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_built_in_objective_passes(name):
    assert {result.status for result in check_objective(name)} <= {"passed", "skipped"}


@pytest.mark.parametrize(
    ("check", "plugin", "name"),
    [
        (check_objective, HalfSlope(), "gradients"),
        (check_objective, Centred(), "independent_rows"),
        (check_objective, Overflowing(), "extreme_margins"),
        (check_metric, Unweighted(), "sample_weights"),
        (check_metric, Backwards(), "direction"),
    ],
)
def test_a_fault_fails_its_check(check, plugin, name):
    right = Squared() if check is check_objective else "mae"
    assert [result.status for result in check(right, checks=[name])] == ["passed"]
    with pytest.raises(ConformanceError):
        check(plugin, checks=[name])


def test_an_objective_of_ones_own_grows_the_trees_of_the_built_in():
    X = np.random.default_rng(0).normal(size=(200, 2))
    models = [
        SKBoostRegressor(n_estimators=3, objective=each, base_score=0) for each in (Squared(), None)
    ]
    assert models[0].fit(X, X[:, 0]).model_ == models[1].fit(X, X[:, 0]).model_


SAVE = """
import numpy as np, skboost
X = np.random.default_rng(0).uniform(1, 2, (200, 2))
model = skboost.SKBoostRegressor(objective="own_objective", eval_metric="own_metric")
model.fit(X, X[:, 0], eval_set=[(X[:50], X[:50, 0])]).save_model("model.json")
print(model.predict(X).tolist())
"""
LOAD = """
import numpy as np, skboost
X = np.random.default_rng(0).uniform(1, 2, (200, 2))
print(skboost.load_model("model.json").predict(X).tolist())
"""


def test_generated_projects_pass_their_tests_and_their_models_predict_without_them(tmp_path):
    projects = [tmp_path / kind for kind in ("objective", "metric")]
    for folder in projects:
        main(["new-plugin", f"own_{folder.name}", "--kind", folder.name, "--folder", str(folder)])
    site = install(projects, tmp_path / "site")
    for folder in projects:
        assert " passed" in run_python("-m", "pytest", "-q", "-W", "error", site=site, cwd=folder)
    assert run_python("-c", SAVE, site=site, cwd=tmp_path) == run_python("-c", LOAD, cwd=tmp_path)
