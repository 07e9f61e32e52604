"""Parameters as plain data. A model file keeps the name of any code, never the code."""

import functools
import numbers
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import numpy as np

from skboost.backend import Capability, TreeMethod, TreeMethodError, load_tree_method
from skboost.backend.contract import CONTRACT_VERSION
from skboost.backend.registry import name_of_tree_method
from skboost.boosting.callbacks import Checkpoint, LearningRateScheduler
from skboost.losses import Objective
from skboost.metrics import EvalMetric
from skboost.model.json_file import PathLike
from skboost.model.plain import expect, read_scalar, write_scalar
from skboost.runtime.packages.published import PluginReference, Published, refer_to, revive

PLUGIN_KINDS: dict[str, type[Published]] = {"objective": Objective, "eval_metric": EvalMetric}


@dataclass(frozen=True)
class AbsentCallable:
    """Stands in for a function or a callback, of which a model file kept only the name."""

    name: str

    def __call__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise ValueError(f"The model file kept only the name of the callable {self.name}.")


@dataclass(frozen=True)
class AbsentSplitter:
    """Stands in for a splitter or for row indices, of which a model file kept only the type."""

    name: str

    def split(self, *arguments: Any, **options: Any) -> NoReturn:
        raise ValueError(
            f"cv was a {self.name}, which was not saved with the model. The model predicts; to fit "
            "it again, first call set_params(cv=...)."
        )

    get_n_splits = split


class AbsentTreeMethod(TreeMethod):
    """Stands in for a tree method that a model file names and that cannot be made here."""

    contract_version: ClassVar[int] = CONTRACT_VERSION
    # scikit-learn's tags follow from the capabilities, and a fitted model can predict any input.
    capabilities: ClassVar[frozenset[Capability]] = frozenset(Capability)

    def __init__(self, name: str, options: dict[str, Any], reason: str) -> None:
        self.name = name
        self.options = options
        self.reason = reason

    def why_unavailable(self) -> str:
        return f"It stands for {self.name!r}, which the model file names. {self.reason}"

    def prepare(self, data: Any, params: Any) -> NoReturn:
        raise TreeMethodError(self.why_unavailable())


StandIn = AbsentCallable | AbsentSplitter | AbsentTreeMethod


def refuse_absent_callables(parameters: Mapping[str, Any]) -> None:
    """Raise if a fit would need code that was left behind when the model was saved."""
    for name, value in parameters.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, AbsentCallable):
                raise ValueError(
                    f"{name} holds the callable {item.name}, of which the model file kept only the "
                    f"name. The model predicts; to fit it again, first call set_params({name}=...)."
                )


def write_parameter(value: Any, name: str, file: PathLike | None = None) -> Any:
    """Return data that strict JSON keeps. A one-key object says what is not a JSON value.

    A `Checkpoint` is kept only in its own `file`, so that no file can name another to overwrite.
    """
    if name == "cv" and not isinstance(value, numbers.Integral | None):
        return {"splitter": describe_splitter(value).name}
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, numbers.Real):
        return write_scalar(float(value))
    if isinstance(value, TreeMethod):
        return {"tree_method": _write_tree_method(value)}
    if isinstance(value, Published | PluginReference) and name in PLUGIN_KINDS:
        reference = refer_to(value)
        return {
            "plugin": {"name": reference.name, "options": _write_options(reference.options, name)}
        }
    # A subclass would come back as its base, so it is stored as any other callable is.
    if type(value) is Checkpoint and file and Path(value.path).resolve() == Path(file).resolve():
        return {"checkpoint": write_parameter(value.interval, name)}
    if type(value) is LearningRateScheduler and not callable(value.learning_rates):
        return {"learning_rates": write_parameter(list(value.learning_rates), name)}
    if callable(value):
        return {"callable": _name_callable(value)}
    if isinstance(value, Mapping):
        return {"dict": [write_parameter(list(pair), name) for pair in value.items()]}
    if isinstance(value, Iterable) and hasattr(value, "__len__") and not isinstance(value, bytes):
        items = [write_parameter(item, name, file) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    raise ValueError(
        f"A model file cannot hold {reprlib.repr(value)}, in the parameter {name}. Change it with "
        "set_params, or pickle the model."
    )


def read_parameter(data: Any, name: str, file: PathLike | None = None) -> Any:
    """Undo `write_parameter`; raise ValueError if the data is malformed."""
    match data := read_scalar(data):
        case list():
            return [read_parameter(item, name, file) for item in data]
        case {"tuple": list(items)} if len(data) == 1:
            return tuple(read_parameter(items, name, file))
        case {"dict": list(pairs)} if len(data) == 1:
            try:
                return dict(expect(pair, list, name) for pair in read_parameter(pairs, name))
            except (TypeError, ValueError):
                raise ValueError(f"{name} must be a list of pairs of a key and a value.") from None
        case {"callable": str(text)} if len(data) == 1:
            return AbsentCallable(text)
        case {"splitter": str(text)} if len(data) == 1:
            return AbsentSplitter(text)
        case {"checkpoint": interval} if len(data) == 1 and file:
            return Checkpoint(file, interval)
        case {"learning_rates": list(rates)} if len(data) == 1:
            return LearningRateScheduler(read_parameter(rates, name))
        case {"tree_method": {"name": str(method), "options": dict(options)}} if len(data) == 1:
            options = {key: read_parameter(value, name) for key, value in options.items()}
            return _make_tree_method(method, options)
        case {"plugin": {"name": str(plugin), "options": dict(options)}} if (
            len(data) == 1 and name in PLUGIN_KINDS
        ):
            options = {
                key: read_parameter(value, f"{name}__{key}") for key, value in options.items()
            }
            return revive(PLUGIN_KINDS[name], PluginReference(plugin, options), may_import=False)
        case dict():
            raise ValueError(f"The parameter {name} cannot be {reprlib.repr(data)}.")
    return data


def describe_splitter(cv: Any) -> AbsentSplitter:
    """Return the stand-in for a splitter or for row indices."""
    return cv if isinstance(cv, AbsentSplitter) else AbsentSplitter(type(cv).__name__)


def _name_callable(function: Any) -> str:
    if isinstance(function, AbsentCallable):
        return function.name
    while isinstance(function, functools.partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{getattr(named, '__module__', type(named).__module__)}.{named.__qualname__}"


def _write_tree_method(method: TreeMethod) -> dict[str, Any]:
    if isinstance(method, AbsentTreeMethod):
        name, options = method.name, method.options
    else:
        name = name_of_tree_method(method) or _name_callable(type(method))
        options = method.get_params(deep=False)
    return {"name": name, "options": _write_options(options, "tree_method")}


def _write_options(options: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: write_parameter(value, f"{name}__{key}") for key, value in options.items()}


def _make_tree_method(name: str, options: dict[str, Any]) -> TreeMethod:
    try:
        return load_tree_method(name).set_params(**options)
    except Exception as error:  # Whatever is wrong with a plugin, the model still predicts.
        return AbsentTreeMethod(name, options, str(error))
