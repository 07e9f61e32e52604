"""Tells griffe what is public. By itself, it takes all that has no leading underscore."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

_PATHS = (Path(__file__).parents[1] / "tests/public_names.txt").read_text("utf-8").split()
_MODULES = {path.rpartition(".")[0] for path in _PATHS}
_NAMES = {path.rpartition(".")[2] for path in _PATHS}
# Python calls these itself, so no program misses them.
_HOOKS = ("__init_subclass__", "__post_init__")


class PublicModules(griffe.Extension):
    """Leaves public only each top package, the modules that export a recorded name, and those."""

    def on_module(self, *, mod: griffe.Module, **details: Any) -> None:
        mod.public = mod.is_package or mod.path in _MODULES

    def on_package(self, *, pkg: griffe.Module, **details: Any) -> None:
        """Show each class as a user sees it: with all that it inherits, from public bases only."""
        classes = [
            (each, each.all_members, _name_public_bases(each)) for each in _find_classes(pkg)
        ]
        for each, members, bases in classes:
            each.members = {name: members[name] for name in members if name not in _HOOKS}
            each.bases = list(bases)


def _find_classes(module: griffe.Module) -> Iterator[griffe.Class]:
    for member in module.members.values():
        if isinstance(member, griffe.Class):
            yield member
        elif isinstance(member, griffe.Module):
            yield from _find_classes(member)


def _name_public_bases(cls: griffe.Class) -> list[str]:
    """Name the ancestors that are exported or are scikit-learn's, wherever they are defined."""
    paths = [
        base if isinstance(base, str) else base.canonical_path
        for each in (cls, *cls.mro())
        for base in each.bases
    ]
    names = {path: path.rpartition(".")[2] for path in paths}
    return sorted({name for path, name in names.items() if name in _NAMES or "sklearn." in path})
