"""A `FitState` as plain data, for model files and pickles.

To store a new field, give it a default in `FitState` and a line in `_FIELDS`. Older files and
pickles then get the default, so the format's number need not change.
"""

import dataclasses
import re
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skboost.losses import LINKS
from skboost.model.plain import (
    expect,
    expect_keys,
    read_numbers,
    read_scalar,
    write_numbers,
    write_scalar,
)
from skboost.model.stored_forest import read_forest, write_forest
from skboost.runtime.compile import Array
from skboost.storage.state import FitState

# NumPy pads every string to the longest, so a small file could otherwise ask for a huge array.
_MAX_LABEL_CHARACTERS = 2**26

_NUMBER_TYPES = re.compile(r"u?int(8|16|32|64)|float(16|32|64)")
_TIME_TYPES = re.compile(r"(datetime|timedelta)64\[([YMWDhm]|[munpfa]?s)\]")
# What each other type of array may hold.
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
    """Return data that strict JSON keeps exactly; for a pickle, the labels stay an array."""
    fields = _PICKLED_FIELDS if for_pickle else _FIELDS
    return {name: field.write(getattr(state, name)) for name, field in fields.items()}


def read_state(data: Any, *, for_pickle: bool = False) -> FitState:
    """Check and rebuild what `write_state` returned; raise ValueError if it is malformed."""
    fields = _PICKLED_FIELDS if for_pickle else _FIELDS
    expect_keys(data, "state", _REQUIRED, fields)
    state = FitState(**{name: fields[name].read(value, name) for name, value in data.items()})
    if state.link not in LINKS:
        raise ValueError(f"The link {reprlib.repr(state.link)} is not one of {', '.join(LINKS)}.")
    if not -1 <= (state.best_iteration or -1) < state.forest.n_rounds:
        raise ValueError(f"best_iteration is not one of the {state.forest.n_rounds} rounds.")
    if not 0 <= state.first_cross_fitted_round <= state.forest.n_rounds:
        raise ValueError(f"first_cross_fitted_round is past the {state.forest.n_rounds} rounds.")
    if not state.forest.schema.codes.keys() >= set(state.encoded_columns):
        raise ValueError("encoded_columns must be positions of categorical columns.")
    if not set(state.encoded_columns) >= set(state.noise_columns):
        raise ValueError("noise_columns must be among the encoded_columns.")
    if state.classes is not None and not _suit_classes(state, len(state.classes)):
        raise ValueError(
            f"{len(state.classes)} classes do not suit the link {state.link!r} with "
            f"{state.forest.n_outputs} output(s)."
        )
    return state


def _suit_classes(state: FitState, n_classes: int) -> bool:
    if state.link == "softmax":
        return n_classes == state.forest.n_outputs
    return state.link == "logit" and n_classes in (1, 2)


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


def _read_count_or_number(value: Any, name: str) -> float:
    return value if type(value) is int else _NUMBER.read(value, name)


def _exactly(kind: type) -> _Field:
    return _Field(kind, lambda value, name: expect(value, kind, name))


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


_NUMBERS = _Field(
    lambda values: write_numbers(np.asarray(values, np.float64)),
    lambda values, name: read_numbers(values, np.float64, name).tolist(),
)
_NUMBER = _Field(
    lambda value: write_scalar(float(value)), lambda value, name: _NUMBERS.read([value], name)[0]
)
_POSITIONS = _Field(list, lambda values, name: tuple(read_numbers(values, np.int32, name).tolist()))

_FIELDS = {
    "objective": _exactly(str),
    "link": _exactly(str),
    "sorts_outputs": _exactly(bool),
    "classes": _or_none(_Field(_write_classes, _read_classes)),
    "best_iteration": _or_none(_exactly(int)),
    "best_score": _or_none(_NUMBER),
    "evals_result": _ordered(_ordered(_NUMBERS)),
    "used_base_margin": _exactly(bool),
    "adds_intercept": _exactly(bool),
    "base_margin_column": _or_none(_exactly(str)),
    "qid_column": _or_none(_exactly(str)),
    # As text, since many JSON tools round an integer above 2^53.
    "seed": _Field(str, _read_seed),
    "chosen": _ordered(_Field(lambda value: value, _read_count_or_number)),
    "encoded_columns": _POSITIONS,
    "noise_columns": _POSITIONS,
    "statistics_digest": _or_none(_exactly(str)),
    "first_cross_fitted_round": _exactly(int),
    "rows_digest": _or_none(_exactly(str)),
    "target_rounds": _exactly(int),
    "patience": _exactly(int),
    "least_rounds": _exactly(int),
    "forest": _Field(write_forest, lambda data, name: read_forest(data)),
}
_PICKLED_FIELDS = _FIELDS | {"classes": _or_none(_Field(np.array, lambda data, _: np.array(data)))}
_REQUIRED = [
    field.name
    for field in dataclasses.fields(FitState)
    if field.default is field.default_factory is dataclasses.MISSING
]
