"""Packages that skboost does not depend on."""

import importlib
from types import ModuleType


def import_optional(name: str, purpose: str) -> ModuleType:
    """Import a package, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        if error.name != name:
            raise ImportError(
                f"{purpose} needs {name}, which is installed but fails to import: {error}. Upgrade "
                f"{name}, or install the versions of its dependencies that it supports."
            ) from error
        raise ModuleNotFoundError(
            f"{purpose} needs the {name} package. Install it with `pip install {name}`.", name=name
        ) from None
