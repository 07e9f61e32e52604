"""A model as an ONNX graph: columns, trees, link and labels."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from skboost.inputs.messages import show, warn
from skboost.interop.float32 import check_outputs_fit_float32, find_float32_fault
from skboost.interop.onnx.columns import add_columns, check_categories, has_strings
from skboost.interop.onnx.derived import add_derived, check_derived
from skboost.interop.onnx.graph import ML_DOMAIN, Graph, Tensor
from skboost.interop.onnx.links import add_link
from skboost.interop.onnx.trees import add_trees
from skboost.losses import find_link
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState

# Old enough for most runtimes. Version 3 of the second domain brought float64 thresholds.
_OPSETS = {"": 15, ML_DOMAIN: 3}


def to_model_proto(model: FitState, dtype: np.dtype[Any] | None, kind: str = "") -> onnx.ModelProto:
    """Convert a model, or raise a ValueError that names what ONNX cannot represent."""
    if dtype is None:
        needs_digits = model.forest.schema.derived or find_float32_fault(model.forest, "ONNX")
        dtype = np.dtype(np.float64 if needs_digits else np.float32)
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {dtype}.")
    inputs = _describe_inputs(model.forest.schema.inputs, dtype)
    # If a column has the name of an output or of the offsets, the latter is renamed.
    taken = [tensor.name for tensor in inputs]
    offsets = []
    if model.used_base_margin:
        taken.append(_unused(model.base_margin_column or "base_margin", taken))
        offsets.append(Tensor(taken[-1], dtype, model.forest.n_outputs))
    graph = Graph(_unused("skboost", taken, as_prefix=True))
    outputs = [
        tensor._replace(name=_unused(tensor.name, taken))
        for tensor in describe_outputs(model, dtype)
    ]
    for name, output in zip(
        add_model(graph, model, kind, inputs, dtype, *offsets), outputs, strict=True
    ):
        graph.publish(name, output.name)
    nodes = [
        helper.make_node(n.operator, n.inputs, n.outputs, domain=n.domain, **n.attributes)
        for n in graph.nodes
    ]
    body = helper.make_graph(
        nodes,
        "skboost",
        [_value_info(tensor) for tensor in inputs + offsets],
        [_value_info(tensor) for tensor in outputs],
        [numpy_helper.from_array(value, name) for name, value in graph.constants.items()],
    )
    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
    return helper.make_model_gen_version(body, opset_imports=opsets, producer_name="skboost")


def describe_outputs(model: FitState, dtype: np.dtype[Any]) -> list[Tensor]:
    """Return the names, types and widths of what `add_model` computes."""
    n_outputs = model.forest.n_outputs
    if model.classes is None:
        return [Tensor("prediction", dtype, n_outputs)]
    width = n_outputs if _is_multilabel(model) else None
    return [
        Tensor("label", _convert_labels(model.classes).dtype, width),
        Tensor("probabilities", dtype, max(n_outputs, len(model.classes))),
    ]


def add_model(
    graph: Graph,
    model: FitState,
    kind: str,
    inputs: list[Tensor],
    dtype: np.dtype[Any],
    base_margin: Tensor | None = None,
) -> list[str]:
    """Add the nodes that predict as this kind of estimator does; return the results' names."""
    check_categories(model.forest.schema, dtype)
    check_derived(model.forest.schema, dtype)
    forest = model.forest.trim()
    check_outputs_fit_float32(forest, "ONNX's trees")
    if dtype == np.float32 and (fault := find_float32_fault(forest, "this ONNX model")):
        message = f"{fault.message} Export it with float64 inputs."
        if fault.is_out_of_range:
            raise ValueError(message)
        warn(message)
    X, places = add_columns(graph, forest.schema.inputs, inputs, dtype)
    X, places = add_derived(graph, forest.schema, X, places, dtype)
    margins = add_trees(graph, forest, X, places, dtype)
    if base_margin is None or model.adds_intercept:
        margins = graph.add("Add", margins, graph.constant(forest.intercept, dtype))
    if base_margin is not None:
        margins = graph.add("Add", margins, base_margin.name)
    if (kind, model.objective) == ("survival", "survival:aft"):
        margins = graph.add("Neg", margins)  # It predicts a risk, which falls as the time rises.
    n_classes = 0 if model.classes is None else len(model.classes)
    # The softmax of one margin is 1, the probability of an only class.
    link = find_link("softmax" if n_classes == 1 else model.link)
    predictions = add_link(graph, link, margins, forest.n_outputs, dtype)
    if model.sorts_outputs:
        count = graph.constant([forest.n_outputs], np.int64)
        predictions = graph.add("TopK", predictions, count, axis=1, largest=0)
    if model.classes is None:
        return [predictions]
    if _is_multilabel(model):
        is_present = graph.add("Greater", margins, graph.constant(0, dtype))
        return [graph.cast(is_present, np.int64), predictions]
    if not link.over_classes:
        complement = graph.add("Sub", graph.constant(1, dtype), predictions)
        predictions = graph.add("Concat", complement, predictions, axis=1)
        margins = graph.add("Concat", graph.add("Neg", margins), margins, axis=1)
    labels = _convert_labels(model.classes)
    best = graph.add("ArgMax", predictions if link.extra_columns else margins, axis=1, keepdims=0)
    return [graph.add("Gather", graph.constant(labels, labels.dtype), best), predictions]


def _describe_inputs(schema: Schema, dtype: np.dtype[Any]) -> list[Tensor]:
    strings = {column for column in schema.special_columns if has_strings(schema, column)}
    if not strings:
        return [Tensor("X", dtype, schema.n_features)]
    names = schema.names or [f"x{column}" for column in range(schema.n_features)]
    if "" in names:
        raise ValueError(f"Column {names.index('')} has an empty name, which ONNX does not allow.")
    return [
        Tensor(name, np.dtype(object) if column in strings else dtype, 1)
        for column, name in enumerate(names)
    ]


def _is_multilabel(model: FitState) -> bool:
    return not find_link(model.link).over_classes and model.forest.n_outputs > 1


def _convert_labels(classes: Array) -> Array:
    labels = classes.tolist()
    if all(isinstance(label, str) for label in labels):
        return np.array(labels, object)
    if classes.dtype.kind in "biuf" and all(-(2**63) <= label < 2**63 for label in labels):
        return classes.astype(np.int64)
    raise ValueError(
        f"The classes {show(labels)} cannot be ONNX labels, which are strings or 64-bit integers. "
        "Convert y to strings and fit again."
    )


def _unused(name: str, taken: list[str], *, as_prefix: bool = False) -> str:
    while any(other.startswith(name) if as_prefix else other == name for other in taken):
        name += "_"
    return name


def _value_info(tensor: Tensor) -> onnx.ValueInfoProto:
    shape: list[str | int] = ["n_rows"] if tensor.width is None else ["n_rows", tensor.width]
    element = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(tensor.name, element, shape)
