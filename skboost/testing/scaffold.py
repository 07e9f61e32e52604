"""Writing a new plugin project from the template."""

import keyword
import re
from importlib import resources
from pathlib import Path
from string import Template

from skboost import backend

_RESERVED = ("auto", "hist", "exact", "gpu_hist")
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "method.py": "src/$module/__init__.py",
    "test_method.py": "tests/test_$name.py",
}


def write_plugin(name: str, folder: Path) -> None:
    """Write an installable project, whose tree method is called `name`, to a new folder."""
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or len(name) > 40:
        raise ValueError(
            f"{name!r} cannot name a tree method. Use up to 40 lowercase letters, digits and "
            "single underscores, beginning with a letter, as in 'my_trees'."
        )
    if name in _RESERVED:
        raise ValueError(f"The name {name!r} belongs to skboost. Choose another.")
    fields = {
        "name": name,
        "module": f"skboost_{name}",
        "distribution": distribution_of(name),
        "Method": _class_name(name),
        "contract_version": backend.CONTRACT_VERSION,
    }
    templates = resources.files(__package__) / "template"
    texts = {
        Template(path).substitute(fields): Template(
            (templates / f"{source}.template").read_text(encoding="utf-8")
        ).substitute(fields)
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
    """Return the name of the distribution, and of its folder, for a method's name."""
    return "skboost-" + name.replace("_", "-")


def _class_name(name: str) -> str:
    words = "".join(map(str.capitalize, name.split("_")))
    is_taken = keyword.iskeyword(words) or hasattr(backend, words)
    return f"{words}Plugin" if is_taken else words
