"""The lists of slow and quick tests keep up with renaming."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def exists(test_id):
    path, _, name = test_id.partition("[")[0].partition("::")
    return f"def {name}" in (ROOT / path).read_text("utf-8") if name else (ROOT / path).exists()


def test_each_listed_test_exists():
    lists = runpy.run_path(str(ROOT / "conftest.py"))
    assert [each for each in lists["SLOW"] + lists["QUICK"] if not exists(each)] == []
