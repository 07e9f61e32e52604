"""An ONNX graph as plain data, which becomes a model of its own or a part of skl2onnx's."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper

from skboost.runtime.compiling.compile import Array

ML_DOMAIN = "ai.onnx.ml"


class Tensor(NamedTuple):
    """A named value with a row for each row of X. Strings have the dtype `object`."""

    name: str
    dtype: np.dtype[Any]
    width: int | None
    """The number of columns, or None for a vector."""


class Node(NamedTuple):
    """One operator."""

    operator: str
    inputs: list[str]
    outputs: list[str]
    domain: str
    attributes: dict[str, Any]


@dataclass
class Graph:
    """Nodes in the order of their evaluation, and constants. Their names start with `prefix`."""

    prefix: str
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, Array] = field(default_factory=dict)

    def add(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        """Append a node and return the name of its first output."""
        name = f"{self.prefix}_{operator}_{len(self.nodes)}"
        outputs = [name, f"{name}_indices"] if operator == "TopK" else [name]
        self.nodes.append(Node(operator, list(inputs), outputs, domain, attributes))
        return name

    def constant(self, value: ArrayLike, dtype: DTypeLike) -> str:
        """Add a constant and return its name."""
        name = f"{self.prefix}_constant_{len(self.constants)}"
        self.constants[name] = np.asarray(value, dtype)
        return name

    def cast(self, name: str, dtype: DTypeLike) -> str:
        """Convert a value to another dtype."""
        return self.add("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def take_columns(self, name: str, positions: ArrayLike) -> str:
        """Select columns of a matrix; one position, not in a list, gives a vector."""
        return self.add("Gather", name, self.constant(positions, np.int64), axis=1)

    def publish(self, name: str, output: str) -> None:
        """Give a value the name of one of the model's outputs."""
        self.nodes.append(Node("Identity", [name], [output], "", {}))
