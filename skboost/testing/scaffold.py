"""Writing a new plugin project from the template."""

import keyword
import re
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from string import Template
from typing import NamedTuple

from sklearn.metrics import get_scorer_names

from skboost import backend
from skboost.losses.objective import OBJECTIVE_REGISTRY
from skboost.metrics.eval_metric import METRIC_REGISTRY


class _Kind(NamedTuple):
    noun: str
    parameter: str
    group: str
    is_reserved: Callable[[str], bool]


_KINDS = {
    "tree-method": _Kind(
        "tree method",
        "tree_method",
        "skboost.tree_methods",
        lambda name: name in ("auto", "hist", "exact", "gpu_hist"),
    ),
    # A model file calls a function "custom".
    "objective": _Kind(
        "objective", "objective", OBJECTIVE_REGISTRY.group, lambda name: name == "custom"
    ),
    "metric": _Kind(
        "metric",
        "eval_metric",
        METRIC_REGISTRY.group,
        lambda name: METRIC_REGISTRY.is_built_in(name) or name in get_scorer_names(),
    ),
}
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "$kind/README.md": "README.md",
    "$kind/plugin.py": "src/$module/__init__.py",
    "$kind/test_plugin.py": "tests/test_$name.py",
}


def write_plugin(name: str, folder: Path, kind: str = "tree-method") -> None:
    """Write an installable project, whose one plugin is called `name`, to a new folder."""
    noun, parameter, group, is_reserved = _KINDS[kind]
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or len(name) > 40:
        raise ValueError(
            f"{name!r} cannot name a plugin. Use up to 40 lowercase letters, digits and single "
            "underscores, beginning with a letter, as in 'my_trees'."
        )
    if is_reserved(name):
        raise ValueError(f"The name {name!r} belongs to skboost. Choose another.")
    fields = {
        "name": name,
        "module": f"skboost_{name}",
        "distribution": distribution_of(name),
        "Plugin": _class_name(name),
        "contract_version": backend.CONTRACT_VERSION,
        "kind": kind.replace("-", "_"),
        "noun": noun,
        "parameter": parameter,
        "group": group,
    }

    def fill(text: str) -> str:
        return Template(text).substitute(fields)

    templates = resources.files(__package__) / "template"
    texts = {
        fill(path): fill((templates / f"{fill(source)}.template").read_text(encoding="utf-8"))
        for source, path in _FILES.items()
    }
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        raise FileExistsError(f"{folder} exists. Nothing was written.") from None
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")


def distribution_of(name: str) -> str:
    """Return the name of the distribution, and of its folder, for a plugin's name."""
    return "skboost-" + name.replace("_", "-")


def _class_name(name: str) -> str:
    words = "".join(map(str.capitalize, name.split("_")))
    is_taken = keyword.iskeyword(words) or hasattr(backend, words)
    return f"{words}Plugin" if is_taken else words
