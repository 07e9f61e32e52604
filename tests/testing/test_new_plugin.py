"""A new author's first minutes: generate a project, install it, test it and share a model."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

from skboost.__main__ import main
from skboost.backend import TreeMethod
from skboost.testing import check_tree_method
from tests.testing.installing import install, run_python

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Generate the project with an installed wheel of skboost, which must hold the template."""
    source, work = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("work")
    for name in ("skboost", "build_support"):
        shutil.copytree(ROOT / name, source / name, ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    wheel = install([source], tmp_path_factory.mktemp("wheel"))
    script = "import skboost.__main__ as m; print(m.__file__); m.main(['new-plugin', 'extra'])"
    assert run_python("-c", script, site=wheel, cwd=work).startswith(str(wheel))
    return work / "skboost-extra"


@pytest.fixture(scope="module")
def site(project, tmp_path_factory):
    return install([project], tmp_path_factory.mktemp("site"))


def blocks_of(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def test_a_generated_project_passes_its_tests(project, site):
    summary = run_python("-m", "pytest", "-q", "-W", "error", site=site, cwd=project)
    assert re.search(r"\b\d\d passed, 1 skipped", summary)


def test_its_models_load_and_predict_where_it_is_absent(project, site, tmp_path):
    (usage,) = blocks_of(project / "README.md")
    run_python("-c", usage + SAVE, site=site, cwd=tmp_path)
    assert run_python("-c", LOAD, cwd=tmp_path).count("'extra' is not installed") == 2


def test_the_tutorial_runs(site, tmp_path):
    page = ROOT / "docs/plugin-tutorial.md"
    blocks = blocks_of(page)
    (edit,) = (index for index, block in enumerate(blocks) if block.startswith("# src/"))
    printed = run_python("-W", "error", "-c", "".join(blocks[:edit]), site=site, cwd=tmp_path)
    assert blocks_of(page, "text")[0] in printed

    # As with an editable install, the edit needs no second installation.
    edited = shutil.copytree(site, tmp_path / "site")
    (edited / "skboost_extra/__init__.py").write_text(blocks[edit])
    run_python("-W", "error", "-c", "".join(blocks[edit + 1 :]), site=edited, cwd=tmp_path)
    assert (tmp_path / "model.json").exists()


SAVE = """
import numpy as np
for file, method in {"name": "extra", "instance": Extra(balance=2.0)}.items():
    model = SKBoostRegressor(tree_method=method, n_estimators=3, learning_rate=0.5).fit(X, y)
    model.save_model(f"{file}.json")
    np.savez(file, X=X, y=y, predictions=model.predict(X))
"""

LOAD = """
import importlib.util, numpy as np, skboost
assert importlib.util.find_spec("skboost_extra") is None
for file in ("name", "instance"):
    model, saved = skboost.load_model(f"{file}.json"), np.load(f"{file}.npz")
    assert np.array_equal(model.predict(saved["X"]), saved["predictions"])
    assert saved["predictions"].std() > 0
    try:
        model.fit(saved["X"], saved["y"])
    except ValueError as error:
        print(error)
    else:
        raise AssertionError("Another method stood in for the absent one.")
"""


def generate(name, folder):
    assert main(["new-plugin", name, "--folder", str(folder)]) == 0
    (module,) = folder.glob("src/*/__init__.py")
    return module


def test_the_method_has_under_a_hundred_lines(tmp_path):
    assert len(generate("brief", tmp_path / "new").read_text().splitlines()) < 100


@pytest.mark.parametrize("name", ["none", "grower", "x2", "class"])
def test_a_name_that_python_or_skboost_uses_still_works(name, tmp_path):
    namespace = runpy.run_path(str(generate(name, tmp_path / "new")))
    (method,) = (
        each for each in namespace.values() if TreeMethod in getattr(each, "__bases__", ())
    )
    check_tree_method(method(balance=1.0), checks=["valid_trees"])


@pytest.mark.parametrize("name", ["", "My", "my-trees", "2x", "a_", "../up", "a\n", "hist", "auto"])
def test_an_unusable_name_is_refused(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["new-plugin", name]) == 1
    assert repr(name) in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_nothing_is_overwritten(tmp_path, capsys):
    module = generate("mine", tmp_path / "new")
    module.write_text("my work")
    for taken in (tmp_path / "new", module):
        assert main(["new-plugin", "mine", "--folder", str(taken)]) == 1
        assert "Nothing was written" in capsys.readouterr().err
    assert module.read_text() == "my work"
