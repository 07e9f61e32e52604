"""The part of an ONNX graph that turns margins into predictions."""

from typing import Any

import numpy as np

from skboost.interop.onnx.graph import Graph
from skboost.losses import Link

_OPERATORS = {"identity": "Identity", "log": "Exp", "logit": "Sigmoid", "softmax": "Softmax"}


def add_link(graph: Graph, link: Link, margins: str, n_outputs: int, dtype: np.dtype[Any]) -> str:
    """Return the inverse of a link."""
    if link.parts:
        columns = [
            _invert(graph, part, graph.take_columns(margins, [output]), dtype)
            for output, part in enumerate(link.parts)
        ]
        return graph.add("Concat", *columns, axis=1)
    if link.name != "ordinal":
        return _invert(graph, link, margins, dtype)
    falls = graph.add("Neg", graph.add("Exp", graph.take_columns(margins, range(1, n_outputs))))
    steps = graph.add("Concat", graph.take_columns(margins, [0]), falls, axis=1)
    above = graph.add("Sigmoid", graph.add("CumSum", steps, graph.constant(1, np.int64)))
    # A class has the chance of exceeding the one before it, less that of exceeding itself.
    identity = np.eye(n_outputs + 1)
    changes = graph.add("MatMul", above, graph.constant(np.diff(identity, axis=0), dtype))
    return graph.add("Add", changes, graph.constant(identity[0], dtype))


def _invert(graph: Graph, link: Link, margins: str, dtype: np.dtype[Any]) -> str:
    if link.name == "step":
        return graph.cast(graph.add("Greater", margins, graph.constant(0, dtype)), dtype)
    return graph.add(_OPERATORS[link.name], margins)
