"""The converter through which skl2onnx turns a step of a Pipeline into nodes."""

from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types
from sklearn.base import ClassifierMixin

from skboost.interop.onnx.export import add_model, describe_outputs
from skboost.interop.onnx.graph import Graph, Tensor
from skboost.storage.state import FitState

_TENSOR_TYPES: dict[np.dtype[Any], Any] = {
    np.dtype(np.float32): data_types.FloatTensorType,
    np.dtype(np.float64): data_types.DoubleTensorType,
    np.dtype(np.int32): data_types.Int32TensorType,
    np.dtype(np.int64): data_types.Int64TensorType,
    np.dtype(np.bool_): data_types.BooleanTensorType,
    np.dtype(object): data_types.StringTensorType,
}
_CLASSIFIER_OPTIONS = {
    "nocl": [False],
    "output_class_labels": [False, True],
    "zipmap": [True, False, "columns"],
}


def register(estimator_type: type) -> None:
    """Teach skl2onnx a class of estimators."""

    def calculate_shapes(operator: Any) -> None:
        model = operator.raw_operator._fitted_state()
        tensors = describe_outputs(model, _choose_dtype(_read_inputs(operator, model)))
        for output, tensor in zip(operator.outputs, tensors, strict=True):
            shape = [None] if tensor.width is None else [None, tensor.width]
            output.type = _TENSOR_TYPES[tensor.dtype](shape)

    def convert(scope: Any, operator: Any, container: Any) -> None:
        model = operator.raw_operator._fitted_state()
        if model.used_base_margin:
            raise ValueError(
                "The model was fitted with a base_margin, which a Pipeline in ONNX cannot supply. "
                "Its own `to_onnx` has an input for it."
            )
        inputs = _read_inputs(operator, model)
        graph = Graph(scope.get_unique_operator_name("skboost"))
        results = add_model(
            graph, model, operator.raw_operator._kind, inputs, _choose_dtype(inputs)
        )
        for name, output in zip(results, operator.outputs, strict=True):
            graph.publish(name, output.full_name)
        _copy_graph(graph, container)

    update_registered_converter(
        estimator_type,
        estimator_type.__name__,
        calculate_shapes,
        convert,
        options=_CLASSIFIER_OPTIONS if issubclass(estimator_type, ClassifierMixin) else None,
    )


def _read_inputs(operator: Any, model: FitState) -> list[Tensor]:
    dtypes = {tensor_type: dtype for dtype, tensor_type in _TENSOR_TYPES.items()}
    inputs = []
    for variable in operator.inputs:
        shape = variable.type.shape
        # Some transformers do not say how many columns they give.
        width = shape[1] if len(shape) == 2 else None
        width = width or (
            model.forest.schema.inputs.n_features if len(operator.inputs) == 1 else None
        )
        if type(variable.type) not in dtypes or width is None:
            raise ValueError(
                f"The input {variable.raw_name!r} is a {variable.type}, but the model takes "
                "matrices of numbers or strings, of known widths."
            )
        inputs.append(Tensor(variable.full_name, dtypes[type(variable.type)], width))
    return inputs


def _choose_dtype(inputs: list[Tensor]) -> np.dtype[Any]:
    return np.dtype(np.float64 if any(t.dtype == np.float64 for t in inputs) else np.float32)


def _copy_graph(graph: Graph, container: Any) -> None:
    for name, value in graph.constants.items():
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        container.add_initializer(name, element, list(value.shape), value.ravel().tolist())
    for node in graph.nodes:
        # By default skl2onnx would take the newest versions, which it then refuses.
        version = {"TreeEnsembleRegressor": 1, "LabelEncoder": 2}.get(node.operator)
        container.add_node(
            node.operator,
            node.inputs,
            node.outputs,
            op_domain=node.domain,
            op_version=3 if "nodes_values_as_tensor" in node.attributes else version,
            name=f"{node.outputs[0]}_node",
            **node.attributes,
        )
