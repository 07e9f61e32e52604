"""The part of an ONNX graph that computes derived columns, as `skboost.model.derived` does."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skboost.inputs.messages import column_label
from skboost.interop.onnx.graph import Graph
from skboost.model.derived import Calendar, Pair, Projection
from skboost.model.derived.calendar import DAY, FARTHEST_TIME, PARTS, find_date
from skboost.model.schema import Schema


def check_derived(schema: Schema, dtype: np.dtype[Any]) -> None:
    """Refuse the derived columns that a graph with such inputs cannot compute."""
    for derivation in schema.derived:
        label = column_label(schema.names, derivation.sources[0])
        if derivation.reads_text:
            raise ValueError(
                f"{label} is read as text or tags, which ONNX cannot cut into words as skboost "
                "does. Fit with derived_columns=False, or without that column."
            )
        if dtype == np.float32 and schema.kinds[derivation.sources[0]] == "datetime":
            raise ValueError(
                f"{label} holds times, whose parts float32 cannot tell. Export the model with "
                "float64 inputs, or fit with derived_columns=False."
            )


def add_derived(
    graph: Graph, schema: Schema, X: str, places: list[int], dtype: np.dtype[Any]
) -> tuple[str, list[int]]:
    """Append the derived columns to the result of `add_columns`."""
    if not schema.derived:
        return X, places
    blocks = [X]
    for derivation in schema.derived:
        cells = graph.take_columns(X, np.take(places, derivation.sources))
        block = _compute(derivation, graph, graph.cast(cells, np.float64))
        blocks.append(graph.cast(graph.cast(block, np.float32), dtype))
    first = max(places) + 1
    added = range(first, first + schema.n_features - len(places))
    return graph.add("Concat", *blocks, axis=1), [*places, *added]


@functools.singledispatch
def _compute(derivation: Any, graph: Graph, cells: str) -> str:
    raise NotImplementedError


@_compute.register
def _(pair: Pair, graph: Graph, cells: str) -> str:
    operator = {"-": "Sub", "/": "Div"}[pair.operation]
    values = graph.add(operator, graph.take_columns(cells, [0]), graph.take_columns(cells, [1]))
    values = graph.cast(values, np.float32)
    return graph.add(
        "Where", graph.add("IsInf", values), graph.constant(np.nan, np.float32), values
    )


@_compute.register
def _(projection: Projection, graph: Graph, cells: str) -> str:
    constant = functools.partial(graph.constant, dtype=np.float64)
    values = graph.add("Sub", cells, constant(projection.centers))
    values = graph.add("Mul", values, constant(projection.scales))
    values = graph.add("Max", values, constant(projection.lows))
    values = graph.add("Min", values, constant(projection.highs))
    values = graph.add("Where", graph.add("IsNaN", cells), constant(0), values)
    coefficients = projection.coefficients.reshape(projection.n_columns, -1).T
    products = graph.add("MatMul", values, constant(coefficients))
    return graph.add("Add", products, constant(projection.intercepts))


@_compute.register
def _(calendar: Calendar, graph: Graph, cells: str) -> str:
    constant = functools.partial(graph.constant, dtype=np.float64)
    is_known = graph.add("Less", graph.add("Abs", cells), constant(FARTHEST_TIME))
    floored = graph.add("Floor", graph.add("Where", is_known, cells, constant(0)))
    second = _Integers(graph, graph.cast(floored, np.int64))

    # A binary search for the number of changes up to each time.
    n_steps = len(calendar.changes).bit_length()
    changes = np.r_[calendar.changes, np.full(2**n_steps - len(calendar.changes), 2**62)]
    count = second * 0
    for step in 2 ** np.arange(n_steps)[::-1]:
        count += second.is_at_least((count + (step - 1)).look_up(changes)) * step
    second += count.look_up(calendar.offsets)

    day = second // DAY
    month, day_of_month, day_of_year = find_date(day)
    values = [second % DAY // 900, (day + 3) % 7, day_of_month, day_of_year, month]
    names = [values[PARTS.index(part)].name for part in calendar.parts]
    parts = graph.cast(graph.add("Concat", *names, axis=1), np.float64)
    parts = graph.add("Mul", parts, constant([0.25 if p == "hour" else 1 for p in calendar.parts]))
    return graph.add("Where", is_known, parts, constant(np.nan))


@dataclass(frozen=True)
class _Integers:
    """A tensor of int64, with Python's operators."""

    graph: Graph
    name: str

    def is_at_least(self, other: "_Integers") -> "_Integers":
        return _Integers(
            self.graph, self.graph.cast(self._apply("GreaterOrEqual", other).name, np.int64)
        )

    def look_up(self, table: ArrayLike) -> "_Integers":
        table = self.graph.constant(table, np.int64)
        return _Integers(self.graph, self.graph.add("Gather", table, self.name))

    def _apply(self, operator: str, other: Any) -> "_Integers":
        name = other.name if isinstance(other, _Integers) else self.graph.constant(other, np.int64)
        return _Integers(self.graph, self.graph.add(operator, self.name, name))

    def __add__(self, other: Any) -> "_Integers":
        return self._apply("Add", other)

    def __sub__(self, other: Any) -> "_Integers":
        return self._apply("Sub", other)

    def __mul__(self, other: Any) -> "_Integers":
        return self._apply("Mul", other)

    def __mod__(self, other: int) -> "_Integers":
        return self._apply("Mod", other)

    def __floordiv__(self, other: int) -> "_Integers":
        # ONNX's division rounds towards zero.
        return (self - self % other)._apply("Div", other)
