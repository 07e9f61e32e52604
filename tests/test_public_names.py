"""What a release exports stays exported, so each export is a decision."""

import importlib
import re
from pathlib import Path

from skboost import backend
from skboost.backend import toolkit

PACKAGES = [
    "",
    ".backend",
    ".backend.toolkit",
    ".boosting",
    ".estimators",
    ".methods",
    ".metrics",
    ".objectives",
    ".testing",
]


def test_the_exports_are_those_on_record():
    """A new export needs a line in public_names.txt. A line that was released never goes."""
    recorded = Path(__file__).with_name("public_names.txt").read_text("utf-8").split()
    modules = [importlib.import_module(f"skboost{package}") for package in PACKAGES]
    exported = [
        f"{module.__name__}.{name}"
        for module in modules
        for name in module.__all__
        if hasattr(module, name)
    ]
    assert sorted(exported) == sorted(recorded)


def test_the_toolkit_is_a_tier_apart_that_skboost_backend_also_provides():
    assert set(toolkit.__all__).isdisjoint(backend.__all__)
    assert all(getattr(backend, name) is getattr(toolkit, name) for name in toolkit.__all__)


def test_the_tutorial_and_the_template_need_only_stable_names():
    root = Path(__file__).parents[1]
    paths = [root / "docs/plugin-tutorial.md", *root.glob("skboost/testing/template/tree_method/*")]
    text = "".join(path.read_text("utf-8") for path in paths)
    used = set(re.findall(r"\bbackend(?:\.| import )(\w+)", text))
    assert {"TreeMethod", "Capability"} <= used <= set(backend.__all__)


def test_the_reference_lists_each_export_or_its_whole_package():
    root = Path(__file__).parents[1]
    pages = "".join(page.read_text("utf-8") for page in root.glob("docs/api*.md"))
    listed = set(re.findall(r"^::: (\S+)", pages, re.MULTILINE))
    names = (root / "tests/public_names.txt").read_text("utf-8").split()
    assert [name for name in names if listed.isdisjoint({name, name.rpartition(".")[0]})] == []
