"""Plugins as values of parameters, which a model keeps by name and outlives."""

from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from skboost.runtime.entry_points import Registry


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

    def __reduce__(self) -> Any:
        # By name, so that a pickled model opens where the plugin is absent.
        if self._registry.name_of(self) is None:
            return super().__reduce__()
        kind = self._registry.base
        return _unpickle, (kind, (reference := refer_to(self)).name, reference.options)


def refuse_overrides(subclass: type, base: type, module: str) -> None:
    """Raise if a built-in's subclass, outside its module, changes what compiled code does."""
    changed = [name for name in vars(subclass) if name in dir(base) and not name.startswith("_")]
    if changed and subclass.__module__ != module:
        raise TypeError(
            f"A fit would ignore {subclass.__name__}.{changed[0]}, since its base class is "
            f"compiled. Inherit from {base.__name__}, and call the built-in's methods from yours."
        )


def refer_to(plugin: Published | PluginReference) -> PluginReference:
    """Return what a model file keeps: the published name, or else the class's, and the options."""
    if isinstance(plugin, PluginReference):
        return plugin
    name = plugin._registry.name_of(plugin)
    unpublished = f"{type(plugin).__module__}.{type(plugin).__qualname__}"
    return PluginReference(name or unpublished, plugin.get_params(deep=False))


def revive(kind: type[Published], name: str, options: dict[str, Any]) -> Any:
    """Undo `refer_to` for a model file, but keep the reference rather than import anything."""
    if kind._registry.is_imported(name):
        return _unpickle(kind, name, options)
    return PluginReference(name, options)


def _unpickle(kind: type[Published], name: str, options: dict[str, Any]) -> Any:
    reference = PluginReference(name, options)
    try:
        return kind._resolve(reference)
    except ValueError:  # Whatever is wrong with a plugin, the model still predicts.
        return reference
