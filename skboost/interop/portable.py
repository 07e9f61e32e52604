"""What every conversion starts from or ends with."""

import importlib
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from skboost.model.forest import Forest
from skboost.runtime.compile import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class PortableModel:
    """A forest, and what turns its margins into predictions.

    Attributes
    ----------
    forest : Forest
    objective : str
        The name of the loss, or "custom".
    link : str
        A key of `skboost.losses.LINKS`.
    sorts_outputs : bool
        Whether each row's predictions are sorted, as several quantiles are.
    classes : ndarray or None
        A classifier's labels.
    used_base_margin : bool
        Whether predictions need a base margin.
    loss_options : dict
        The estimator's parameters that belong to the objective, such as `quantile_alpha`.
    """

    forest: Forest
    objective: str
    link: str
    sorts_outputs: bool = False
    classes: Array | None = None
    used_base_margin: bool = False
    adds_intercept: bool = False
    loss_options: dict[str, Any] = field(default_factory=dict)


def import_optional(name: str, purpose: str) -> ModuleType:
    """Import a package that skboost does not depend on, or say how to install it."""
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
