"""The part of an ONNX graph that does what `skboost.inputs` does: markers and categories."""

import math
from typing import Any

import numpy as np

from skboost.inputs.messages import column_label, show
from skboost.interop.float32 import to_float32
from skboost.interop.onnx.graph import ML_DOMAIN, Graph, Tensor
from skboost.model.schema import Schema


def has_strings(schema: Schema, column: int) -> bool:
    """Say whether a column holds strings; refuse a mixture."""
    lookup = schema.lookups.get(column)
    if lookup and lookup.has_text and lookup.has_numbers:
        raise ValueError(
            f"{column_label(schema.names, column)} has both strings and numbers as categories, but "
            "an ONNX tensor has one type. Convert the column to strings and fit again."
        )
    return bool(lookup and lookup.has_text) or column in schema.text_columns


def check_categories(schema: Schema, dtype: np.dtype[Any]) -> None:
    """Refuse numeric categories that the graph's inputs could not tell apart."""
    for column, lookup in schema.lookups.items():
        if has_strings(schema, column) or _are_exact_integers(lookup.values, dtype):
            continue
        if len(np.unique(to_float32(np.array(lookup.values, np.float64)))) < len(lookup.values):
            raise ValueError(
                f"{column_label(schema.names, column)} has categories that ONNX's floats cannot "
                f"tell apart, among {show(lookup.values)}. Use dtype=np.float64 if they are "
                "integers, or convert them to strings and fit again."
            )


def add_columns(
    graph: Graph, schema: Schema, inputs: list[Tensor], dtype: np.dtype[Any]
) -> tuple[str, list[int]]:
    """Return one matrix of encoded features, and the place in it of each of the model's columns.

    Numbers pass through whole. The codes of each categorical column are appended to them.
    """
    sources = [(tensor, index) for tensor in inputs for index in range(tensor.width or 1)]
    if len(sources) != schema.n_features:
        raise ValueError(f"The model has {schema.n_features} columns, but is given {len(sources)}.")
    numbers = {t.name: _read_numbers(graph, t, schema, dtype) for t in inputs if t.dtype != object}
    parts, places = list(numbers.values()), []
    next_number, next_code = 0, sum(tensor.name in numbers for tensor, _ in sources)
    for column, (tensor, index) in enumerate(sources):
        label = column_label(schema.names, column)
        values = schema.categories[column] or schema.levels.get(column)
        if has_strings(schema, column) != (tensor.dtype == object):
            wanted = "strings" if has_strings(schema, column) else "numbers"
            raise ValueError(f"{label} holds {wanted}, but its ONNX input is of another type.")
        if tensor.dtype == object:
            values = values or ("",)  # No tree tests the column, but a look-up needs a key.
        if values and schema.kinds[column] != "code":
            cells = graph.take_columns(numbers.get(tensor.name, tensor.name), [index])
            parts.append(_look_up(graph, cells, values, dtype))
            places.append(next_code)
            next_code += 1
        else:
            places.append(next_number)
        next_number += tensor.name in numbers
    return parts[0] if len(parts) == 1 else graph.add("Concat", *parts, axis=1), places


def _read_numbers(graph: Graph, tensor: Tensor, schema: Schema, dtype: np.dtype[Any]) -> str:
    cells = tensor.name if tensor.dtype == dtype else graph.cast(tensor.name, dtype)
    if math.isnan(schema.missing) or float(np.finfo(dtype).max) < abs(schema.missing) < math.inf:
        return cells
    is_marker = graph.add("Equal", cells, graph.constant(schema.missing, dtype))
    return graph.add("Where", is_marker, graph.constant(np.nan, dtype), cells)


def _look_up(graph: Graph, cells: str, values: Any, dtype: np.dtype[Any]) -> str:
    """Return each cell's code, or NaN. LabelEncoder's keys are strings, int64 or float32."""

    def encode(cells: str, **keys: Any) -> str:
        codes = np.arange(len(values), dtype=float).tolist()
        options = {"values_floats": codes, "default_float": math.nan, **keys}
        return graph.cast(graph.add("LabelEncoder", cells, domain=ML_DOMAIN, **options), dtype)

    if isinstance(values[0], str):
        return encode(cells, keys_strings=list(values))
    if _are_exact_integers(values, dtype):
        integers = graph.cast(cells, np.int64)
        is_whole = graph.add("Equal", graph.cast(integers, dtype), cells)
        codes = encode(integers, keys_int64s=list(values))
        return graph.add("Where", is_whole, codes, graph.constant(np.nan, dtype))
    keys = to_float32(np.array(values, np.float64)).tolist()
    return encode(graph.cast(cells, np.float32), keys_floats=keys)


def _are_exact_integers(values: Any, dtype: np.dtype[Any]) -> bool:
    largest = 2 ** (np.finfo(dtype).nmant + 1)
    return all(isinstance(value, int) and abs(value) <= largest for value in values)
