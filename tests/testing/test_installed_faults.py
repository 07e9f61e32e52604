"""Faulty plugins, built and installed by pip, side by side in one environment."""

import json
import sys

import pytest
from sklearn.datasets import load_diabetes

from skboost import SKBoostRegressor
from skboost.__main__ import main
from skboost.backend import TreeMethodError, available_tree_methods, load_tree_method
from skboost.methods import Hist
from tests.testing.installing import install

FAULTS = """
from dataclasses import replace
from skboost.methods import Hist

class Method(Hist):
    contract_version = 2

class Greedy(Hist):
    def prepare(self, data, params):
        return super().prepare(data, replace(params, max_leaves=0))

class Unplugged(Hist):
    def why_unavailable(self):
        return "Plug it in."
"""
# Each distribution's one module, and the classes that it publishes by name.
PLUGINS = {
    "broken_plugin": ("import a_library_that_is_absent", {"broken": "Method"}),
    "future_plugin": (
        FAULTS,
        {"future": "Method", "greedy": "Greedy", "unplugged": "Unplugged", "twin": "Greedy"},
    ),
    "usurper_plugin": ("raise SystemExit('imported')", {"hist": "Method", "twin": "Method"}),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    projects = []
    for module, (source, classes) in PLUGINS.items():
        projects.append(project := tmp_path_factory.mktemp(module))
        points = "".join(f'{name} = "{module}:{kind}"\n' for name, kind in classes.items())
        (project / f"{module}.py").write_text(source)
        (project / "pyproject.toml").write_text(
            f'[project]\nname = "{module}"\nversion = "1.0"\n'
            f'[project.entry-points."skboost.tree_methods"]\n{points}'
        )
    return install(projects, tmp_path_factory.mktemp("site"))


@pytest.fixture(autouse=True)
def _installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    yield
    for module in PLUGINS:
        sys.modules.pop(module, None)


def fit(tree_method):
    model = SKBoostRegressor(tree_method=tree_method, n_estimators=2, learning_rate=0.5)
    return model.fit(*load_diabetes(return_X_y=True))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("broken", "broken.plugin failed to import.*a_library_that_is_absent"),
        ("future", "future.plugin was written for contract version 2, but .* version 1"),
        ("twin", "both future.plugin and usurper.plugin"),
        ("unplugged", "cannot run here. Plug it in"),
        ("typo", "not installed.*'broken', 'exact'.*'hist'"),
    ],
)
def test_asking_for_a_faulty_plugin_names_the_cause(name, message, capsys):
    with pytest.raises(TreeMethodError, match=message) as caught:
        fit(name)
    assert main(["check-backend", name]) == 1
    assert str(caught.value) in capsys.readouterr().err


def test_other_fits_import_no_plugin_and_get_the_built_in():
    assert type(load_tree_method("hist")) is Hist
    assert fit("hist").model_ == fit(Hist()).model_
    assert not PLUGINS.keys() & sys.modules.keys()


def test_backends_lists_every_fault(capsys):
    assert main(["backends", "--json"]) == 0
    reasons = {
        (entry["name"], entry["provider"].replace("-", "_")): entry["why_unavailable"]
        for entry in json.loads(capsys.readouterr().out)
    }
    assert reasons["hist", "scikit_boost"] is reasons["greedy", "future_plugin"] is None
    assert "clashes with the built-in" in reasons["hist", "usurper_plugin"]
    assert "failed to import" in reasons["broken", "broken_plugin"]
    assert "usurper_plugin" not in sys.modules
    assert not {"broken", "future", "twin", "unplugged"} & set(available_tree_methods())


@pytest.mark.parametrize(("name", "path"), [("gpu_hist", "gpu"), ("oblivious", "oblivious")])
def test_an_absent_official_plugin_says_how_to_install_it(name, path, site, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(site)])
    with pytest.raises(TreeMethodError, match=rf"'broken'.*pip install \"\./plugins/{path}"):
        load_tree_method(name)


def test_check_backend_exits_with_0_only_if_no_check_fails(capsys):
    assert main(["check-backend", "greedy", "valid_trees", "kept_margins"]) == 0
    assert "1 passed, 0 failed, 1 skipped" in capsys.readouterr().out

    assert main(["check-backend", "greedy", "valid_trees", "supports_max_leaves"]) == 1
    report = capsys.readouterr().out
    assert [row.split()[:2] for row in report.splitlines()[:2]] == [
        ["valid_trees", "passed"],
        ["supports_max_leaves", "FAILED"],
    ]
    assert "No tree may have more than max_leaves leaves." in report
    assert "(400 x 6 float64); TreeParams(max_depth=6, max_leaves=1)" in report

    assert main(["check-backend", "greedy", "depth"]) == 1
    assert "no check 'depth'" in capsys.readouterr().err
