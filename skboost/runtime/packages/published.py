"""Plugins as values of parameters, which a model keeps by name and outlives."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from skboost.runtime.packages.entry_points import Registry


class PluginReference(BaseEstimator):
    """Stands in a loaded model for an objective or a metric, which only a new fit looks up."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.name = name
        self.options = options


class Published(BaseEstimator):
    """What objectives and metrics share: options as in scikit-learn, and a name to be found by."""

    _registry: ClassVar[Registry[Any]]

    @classmethod
    def _resolve(cls, value: "str | PluginReference | Self") -> Self:
        """Turn a parameter's value into an instance, which may import its plugin."""
        if isinstance(value, str):
            return cls._registry.load(value)
        if not isinstance(value, PluginReference):
            return value
        try:
            return cls._registry.load(value.name).set_params(**value.options)
        except ValueError as error:
            raise ValueError(
                f"The saved model names the {cls._registry.noun} {value.name!r}. It predicts "
                "without it; to fit it again, install that or first call "
                f"set_params({cls._registry.parameter}=...). {error}"
            ) from error


def list_parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return a function's parameters by name."""
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # Some compiled functions have no signature.
        return {}


def is_customised(plugin: Published, *names: str) -> bool:
    """Say whether any of these attributes comes from a class that is not skboost's own."""
    package = __name__.partition(".")[0]
    return any(_find_owner(plugin, name).__module__.partition(".")[0] != package for name in names)


def overrides(plugin: Published, first: str, second: str) -> bool:
    """Say whether `first` was redefined after `second`, which may then no longer agree with it."""
    order = type(plugin).__mro__
    return order.index(_find_owner(plugin, first)) < order.index(_find_owner(plugin, second))


def _find_owner(plugin: Published, name: str) -> type:
    return next(each for each in type(plugin).__mro__ if name in vars(each))


def refer_to(plugin: Published | PluginReference) -> PluginReference:
    """Return what a model file keeps: the published name, or else the class's, and the options."""
    if isinstance(plugin, PluginReference):
        return plugin
    name = plugin._registry.name_of(plugin)
    unpublished = f"{type(plugin).__module__}.{type(plugin).__qualname__}"
    return PluginReference(name or unpublished, plugin.get_params(deep=False))


def is_published(value: object) -> bool:
    """Say whether a value is an objective or a metric that can be made again from its name."""
    return isinstance(value, Published) and value._registry.name_of(value) is not None


def revive(kind: type[Published], reference: PluginReference, *, may_import: bool) -> Any:
    """Undo `refer_to` if the plugin is at hand. A model predicts whatever is wrong with it."""
    if may_import or kind._registry.is_imported(reference.name):
        with contextlib.suppress(ValueError):
            return kind._resolve(reference)
    return reference
