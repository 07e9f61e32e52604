"""The Python blocks of the README and the docs run, and so do the examples."""

import contextlib
import re
import runpy
import sys
import textwrap
import types
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import sklearn

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor
from skboost.losses import OBJECTIVES
from tests.fresh import in_new_process

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\b.*?\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
REFERENCE = ["parameters", "objectives"]
# It needs its plugin installed, which tests/testing/test_new_plugin.py does before running it.
PAGES.remove(ROOT / "docs/plugin-tutorial.md")
# It needs large optional packages, so tests/ecosystem runs it.
PAGES = [page for page in PAGES if page.name != "tools.md"]
EXAMPLES = sorted(ROOT.glob("docs/examples/*.py"))


def name_of(path):
    return path.relative_to(ROOT).as_posix()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    np.random.seed(0)  # For scikit-learn, where a page leaves out random_state.
    with sklearn.config_context():
        yield
    plt.close("all")


def run_blocks(page, folder):
    text, module = page.read_text("utf-8"), types.ModuleType("page")
    # As a module, so that its classes can be pickled.
    sys.modules["page"], namespace = module, vars(module)
    with contextlib.chdir(folder):
        for block in BLOCK.finditer(text):
            # Blank lines in front make a traceback point at the page's own line.
            source = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
            exec(compile(source, page, "exec"), namespace)


# Importing shap 0.51, the last for Python 3.11, calls these methods of matplotlib's.
@pytest.mark.filterwarnings("ignore:The set_(bad|over|under) function will be deprecated")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name_of
)
def test_the_blocks_of_a_page_run_in_order(page, tmp_path):
    if "LocalCluster(" in page.read_text("utf-8"):
        # Its workers would count pytest's memory as theirs, and leave sockets to later tests.
        in_new_process(run_blocks, page, tmp_path)
    else:
        run_blocks(page, tmp_path)


@pytest.mark.parametrize("example", EXAMPLES, ids=name_of)
def test_an_example_runs_and_reports(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


def test_the_architecture_names_only_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert "fitting/training.py" in paths
    folders = [ROOT, ROOT / "skboost"]
    assert [path for path in paths if not any((each / path).exists() for each in folders)] == []


def test_the_reference_covers_every_parameter_and_objective():
    pages = "".join((ROOT / f"docs/{name}.md").read_text("utf-8") for name in REFERENCE)
    names = set(OBJECTIVES)
    for estimator in (SKBoostClassifier(), SKBoostRegressor(), SKBoostRanker()):
        names |= estimator.get_params().keys()
    assert [name for name in names if f"`{name}`" not in pages] == []
