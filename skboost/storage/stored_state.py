"""A `FitState` as plain data, for model files and pickles.

Each field is stored according to its annotation. A new one needs only a default, which older files
and pickles then get.
"""

import dataclasses
import numbers
import re
import reprlib
from collections.abc import Callable
from functools import partial
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_origin

import numpy as np

from skboost.losses import find_link
from skboost.model.forest import Forest
from skboost.model.plain import (
    expect,
    expect_keys,
    read_numbers,
    read_scalar,
    write_numbers,
    write_scalar,
)
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState
from skboost.storage.stored_forest import read_forest, write_forest
from skboost.storage.stored_parameters import read_parameter, write_parameter

# NumPy pads every string to the longest, so a small file could otherwise ask for a huge array.
_MAX_LABEL_CHARACTERS = 2**26

_NUMBER_TYPES = re.compile(r"u?int(8|16|32|64)|float(16|32|64)")
_TIME_TYPES = re.compile(r"(datetime|timedelta)64\[([YMWDhm]|[munpfa]?s)\]")
# For the remaining dtypes, the Python types that a label may have.
_LABEL_TYPES: dict[str, set[type]] = {
    "bool": {bool},
    "str": {str},
    "bytes": {str},
    "object": {str, bool, int, float},
}


class _Field(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any, str], Any]  # It also takes the field's name, for its errors.


def write_state(state: FitState, *, for_pickle: bool = False) -> dict[str, Any]:
    """Return data that strict JSON keeps exactly; for a pickle, labels stay an array."""
    return (_PICKLED_STATE if for_pickle else _STATE).write(_trim(state))


def _trim(state: FitState) -> FitState:
    """Drop unneeded categories. Both forests read the same encoded rows, so they keep the same."""
    forest, ends = state.forest, state.interval_forest
    if ends is None:
        return dataclasses.replace(state, forest=forest.trim())
    return dataclasses.replace(state, forest=forest.trim(ends), interval_forest=ends.trim(forest))


def read_state(data: Any, *, for_pickle: bool = False) -> FitState:
    """Check and rebuild what `write_state` returned; raise ValueError if it is malformed."""
    state: FitState = (_PICKLED_STATE if for_pickle else _STATE).read(data, "state")
    link = find_link(state.link)
    if not -1 <= (state.best_iteration or -1) < state.forest.n_rounds:
        raise ValueError(f"best_iteration is not one of the {state.forest.n_rounds} rounds.")
    if not 0 <= state.first_cross_fitted_round <= state.forest.n_rounds:
        raise ValueError(f"first_cross_fitted_round is past the {state.forest.n_rounds} rounds.")
    ends = state.interval_forest
    if ends is not None and (ends.n_outputs, ends.n_features) != (2, state.forest.n_features + 1):
        raise ValueError("interval_forest must have two outputs, and one feature more than forest.")
    start = state.unmatched_intercept
    if start is not None and not (
        start.shape == state.forest.intercept.shape and np.isfinite(start).all()
    ):
        raise ValueError("unmatched_intercept must hold one finite number for each output.")
    steps = state.baseline_hazard
    if steps is not None and not (
        steps.shape[:-1] == (2,) and np.isfinite(steps).all() and (np.diff(steps) >= 0).all()
    ):
        raise ValueError("baseline_hazard must be two rows of finite numbers that never fall.")
    if not state.forest.schema.codes.keys() >= set(state.encoded_columns):
        raise ValueError("encoded_columns must be positions of categorical columns.")
    if not set(state.encoded_columns) >= set(state.noise_columns):
        raise ValueError("noise_columns must be among the encoded_columns.")
    n_classes = None if state.classes is None else len(state.classes)
    if not link.suits(state.forest.n_outputs, n_classes):
        raise ValueError(
            f"{n_classes or 0} classes do not suit the link {reprlib.repr(state.link)} with "
            f"{state.forest.n_outputs} output(s)."
        )
    return state


def _write_classes(classes: Array) -> dict[str, Any]:
    kind, dtype = classes.dtype.kind, classes.dtype.name
    if kind in "Mm":
        values = classes.astype(np.int64).tolist()
    elif kind == "S":
        dtype, values = "bytes", [label.decode("latin-1") for label in classes.tolist()]
    else:
        dtype = "str" if kind == "U" else dtype
        values = [x.item() if isinstance(x, np.generic) else x for x in classes.tolist()]
    data = {"dtype": dtype, "values": list(map(write_scalar, values))}
    try:
        _read_classes(data, "classes")
    except ValueError as error:
        raise ValueError(
            f"A model file cannot hold these labels: {error} Pickle the model, or fit it on labels "
            "that are strings or numbers."
        ) from None
    return data


def _read_classes(data: Any, name: str) -> Array:
    expect_keys(data, name, ("dtype", "values"))
    dtype, values = expect(data["dtype"], str, "dtype"), expect(data["values"], list, "values")
    if _NUMBER_TYPES.fullmatch(dtype):
        classes = read_numbers(values, dtype, name)
    elif _TIME_TYPES.fullmatch(dtype):
        classes = read_numbers(values, np.int64, name).astype(dtype)
    elif dtype in _LABEL_TYPES:
        classes = _read_labels(list(map(read_scalar, values)), dtype)
    else:
        raise ValueError(f"{name} cannot be of the type {reprlib.repr(dtype)}.")
    if (classes != classes).any() or len(set(classes.tolist())) != len(classes):
        raise ValueError(f"{name} must be distinct and not missing.")
    return classes


def _read_labels(labels: list[Any], dtype: str) -> Array:
    for label in labels:
        if type(label) not in _LABEL_TYPES[dtype]:
            raise ValueError(f"classes of the type {dtype} cannot hold {reprlib.repr(label)}.")
    if dtype in ("str", "bytes"):
        if len(labels) * max(map(len, labels), default=0) > _MAX_LABEL_CHARACTERS:
            raise ValueError(f"classes take more than {_MAX_LABEL_CHARACTERS:,} characters.")
        labels = labels if dtype == "str" else [label.encode("latin-1") for label in labels]
    return np.array(labels, dtype)


def _read_seed(digits: Any, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", expect(digits, str, name)) or int(digits) >= 2**63:
        raise ValueError(f"{name} must be the digits of an integer below 2^63.")
    return int(digits)


def _write_number(value: Any) -> Any:
    return int(value) if isinstance(value, numbers.Integral) else write_scalar(float(value))


def _read_number(value: Any, name: str) -> float:
    return value if type(value) is int else read_numbers([value], np.float64, name).item()


def _write_array(array: Array) -> dict[str, Any]:
    return {"shape": list(array.shape), "values": write_numbers(array.ravel())}


def _read_array(data: Any, name: str) -> Array:
    expect_keys(data, name, ("shape", "values"))
    shape = read_numbers(data["shape"], np.int32, name)
    return read_numbers(data["values"], np.float64, name).reshape(shape)


def _field_of(annotation: Any, for_pickle: bool) -> _Field:
    """Return the way to store values of a type. Any other is stored as a parameter is."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation in (bool, int, str):
        return _Field(annotation, lambda value, name: expect(value, annotation, name))
    if annotation is float:
        return _Field(_write_number, _read_number)
    if origin is np.ndarray:
        return _Field(_write_array, _read_array)
    if annotation is Forest:
        return _Field(
            partial(write_forest, for_pickle=for_pickle), lambda data, name: read_forest(data)
        )
    if dataclasses.is_dataclass(annotation):
        return _record(annotation, for_pickle)
    if origin is UnionType and parts[1:] == (NoneType,):
        return _or_none(_field_of(parts[0], for_pickle))
    if origin is dict and parts[0] is str:
        return _ordered(_field_of(parts[1], for_pickle))
    if annotation == list[float]:
        return _Field(
            lambda values: write_numbers(np.asarray(values, np.float64)),
            lambda values, name: read_numbers(values, np.float64, name).tolist(),
        )
    if origin is list or (origin is tuple and parts[1:] == (...,)):
        write, read = _field_of(parts[0], for_pickle)
        return _Field(
            lambda items: list(map(write, items)),
            lambda items, name: origin(read(item, name) for item in expect(items, list, name)),
        )
    return _Field(lambda value: write_parameter(value, "state"), read_parameter)


def _record(cls: Any, for_pickle: bool, **special: _Field) -> _Field:
    """Store a dataclass as an object, which may lack the fields that have defaults."""
    declared = dataclasses.fields(cls)
    fields = {
        each.name: special.get(each.name) or _field_of(each.type, for_pickle) for each in declared
    }
    required = [e.name for e in declared if e.default is e.default_factory is dataclasses.MISSING]

    def read(data: Any, name: str) -> Any:
        expect_keys(data, name, required, fields)
        return cls(**{key: fields[key].read(value, key) for key, value in data.items()})

    return _Field(
        lambda record: {key: field.write(getattr(record, key)) for key, field in fields.items()},
        read,
    )


def _or_none(field: _Field) -> _Field:
    return _Field(
        lambda value: None if value is None else field.write(value),
        lambda value, name: None if value is None else field.read(value, name),
    )


def _ordered(field: _Field) -> _Field:
    """Store a dict as a list of pairs, since tools reorder an object's keys."""

    def read(pairs: Any, name: str) -> dict[str, Any]:
        if any(len(expect(pair, list, name)) != 2 for pair in expect(pairs, list, name)):
            raise ValueError(f"{name} must be a list of pairs.")
        return {expect(key, str, name): field.read(value, name) for key, value in pairs}

    return _Field(lambda data: [[key, field.write(value)] for key, value in data.items()], read)


# The seed is stored as text, since many JSON tools round an integer above 2^53.
_SEED = _Field(str, _read_seed)
_STATE = _record(
    FitState, False, seed=_SEED, classes=_or_none(_Field(_write_classes, _read_classes))
)
_PICKLED_STATE = _record(
    FitState, True, seed=_SEED, classes=_or_none(_Field(np.array, lambda data, _: np.array(data)))
)
