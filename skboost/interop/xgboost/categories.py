"""The table of category values that XGBoost keeps in a model, as "cats"."""

from itertools import pairwise
from typing import Any

import numpy as np

from skboost.inputs.messages import column_label, show
from skboost.interop.xgboost.fields import get_array, malformed
from skboost.model.schema import Category, Schema
from skboost.runtime.compiling.compile import Array

# Before this version, XGBoost measures a pandas string in characters but cuts it in bytes.
_KEEPS_UNICODE = (3, 4)
_INT64_TYPE = 15
_SMALL_INTEGERS = 2**12
_CODES = 2**24
# XGBoost compares text as signed bytes.
_SIGNED_ORDER = bytes(byte ^ 0x80 for byte in range(256))


def read_categories(entry: Any, version: tuple[int, ...], label: str) -> tuple[Category, ...]:
    """Return one column's categories, in the order of XGBoost's codes."""
    categories: list[Any]
    if isinstance(entry, dict) and "offsets" not in entry:
        categories = get_array(entry, "values", np.int64).tolist()
    else:
        offsets = get_array(entry, "offsets", np.int32).tolist()
        key = "utf8_bytes" if isinstance(entry.get("utf8_bytes"), list) else "values"
        text = get_array(entry, key, np.int16).astype(np.uint8).tobytes()
        if version < _KEEPS_UNICODE and not text.isascii():
            raise ValueError(
                f"{label} has categories that are not ASCII, which XGBoost before 3.4 cuts short "
                "in its models. Train with a later XGBoost, or on codes."
            )
        if offsets != sorted(offsets) or (offsets and (offsets[0], offsets[-1]) != (0, len(text))):
            raise malformed(f"{label} has category offsets that do not span its text")
        try:
            categories = [text[start:stop].decode() for start, stop in pairwise(offsets)]
        except UnicodeDecodeError:
            raise malformed(f"{label} has categories that are not UTF-8") from None
    if len(set(categories)) < len(categories):
        raise malformed(f"{label} has a category twice")
    return tuple(categories)


def choose_codes(schema: Schema, column: int, version: tuple[int, ...]) -> Array:
    """Return XGBoost's code for each category of a column, or refuse the column.

    XGBoost takes an array's numbers as codes, so integers keep their values where they can.
    """
    values, label = schema.categories[column] or (), column_label(schema.names, column)
    if all(isinstance(value, str) for value in values):
        if version < _KEEPS_UNICODE and not all(str(value).isascii() for value in values):
            raise ValueError(
                f"{label} has categories that are not ASCII, which XGBoost before 3.4 cannot "
                "match. Upgrade XGBoost."
            )
        return np.arange(len(values))
    if not all(isinstance(value, int) and -(2**63) <= value < 2**63 for value in values):
        raise ValueError(
            f"{label} has the categories {show(values)}, but XGBoost's must be all strings or all "
            "64-bit integers. Convert the column to strings and fit again."
        )
    integers = np.array(values, np.int64)
    if integers.min() >= 0 and integers.max() < (_SMALL_INTEGERS if schema.names else _CODES):
        return integers
    if schema.names is None:
        raise ValueError(
            f"{label} has the categories {show(values)}, but in an array XGBoost takes only codes "
            f"from 0 to {_CODES - 1:,}. Fit on such codes, or on a data frame."
        )
    return np.arange(len(values))


def lists_categories(schema: Schema) -> bool:
    """Say whether XGBoost is to match categories by value, rather than take numbers as codes."""
    has_strings = any(lookup.has_text for lookup in schema.lookups.values())
    return "code" not in schema.kinds and bool(schema.names or has_strings)


def write_categories(schema: Schema, codes: dict[int, Array]) -> dict[str, Any]:
    """Return the "cats" of a model. Without `codes`, it lists nothing."""
    if not codes:
        return {"enc": [], "feature_segments": [], "sorted_idx": []}
    entries, orders = zip(
        *(_write_column(values, codes.get(j)) for j, values in enumerate(schema.categories)),
        strict=True,
    )
    for column, order in enumerate(orders):
        if is_code(schema.missing, len(order)):
            raise ValueError(
                f"{column_label(schema.names, column)} holds categories, and with "
                f"missing={schema.missing:g} XGBoost would take the one of that code for a missing "
                "value. Replace the marker by NaN and fit again, or use to_onnx."
            )
    return {
        "enc": entries,
        "feature_segments": _find_starts(orders),
        "sorted_idx": np.array([position for order in orders for position in order], np.int32),
    }


def is_code(marker: float, n_categories: int) -> bool:
    """Say whether XGBoost, which looks for the marker among a frame's codes, would find it."""
    return 0 <= marker < n_categories and marker == int(marker)


def _write_column(values: Any, codes: Any) -> tuple[dict[str, Any], list[int]]:
    """Return a column's entry, and the order in which XGBoost searches its categories."""
    if not values:
        return {"offsets": [], "values": []}, []
    keys: list[Any]
    if isinstance(values[0], str):
        keys = [value.encode() for value in values]
        text = np.frombuffer(b"".join(keys), np.int8)
        entry: dict[str, Any] = {"offsets": _find_starts(keys), "values": text}
        keys = [key.translate(_SIGNED_ORDER) for key in keys]
    else:
        keys = list(range(max(values) + 1) if np.array_equal(codes, values) else values)
        entry = {"type": _INT64_TYPE, "values": np.array(keys, np.int64)}
    return entry, sorted(range(len(keys)), key=keys.__getitem__)


def _find_starts(parts: Any) -> Array:
    return np.cumsum([0, *map(len, parts)], dtype=np.int32)
