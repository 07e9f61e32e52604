"""Tells griffe which modules are public. By itself, it takes all without a leading underscore."""

from pathlib import Path
from typing import Any

import griffe

_NAMES = (Path(__file__).parents[1] / "tests/public_names.txt").read_text("utf-8").split()
_MODULES = {name.rpartition(".")[0] for name in _NAMES}


class PublicModules(griffe.Extension):
    """Leaves public only each top package, and the modules that export a recorded name."""

    def on_module(self, *, mod: griffe.Module, **details: Any) -> None:
        mod.public = mod.is_package or mod.path in _MODULES
