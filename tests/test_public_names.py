"""What a release exports stays exported, so each export is a decision."""

import importlib
import re
from pathlib import Path

PACKAGES = [
    "",
    ".backend",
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


def test_the_reference_lists_each_export_or_its_whole_package():
    root = Path(__file__).parents[1]
    pages = "".join(page.read_text("utf-8") for page in root.glob("docs/api*.md"))
    listed = set(re.findall(r"^::: (\S+)", pages, re.MULTILINE))
    names = (root / "tests/public_names.txt").read_text("utf-8").split()
    assert [name for name in names if listed.isdisjoint({name, name.rpartition(".")[0]})] == []
