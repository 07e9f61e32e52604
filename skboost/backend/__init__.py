"""Everything that a tree method imports."""

from skboost.backend.contract import (
    CONTRACT_VERSION,
    Capability,
    Gradients,
    Grower,
    GrownTree,
    Sample,
    TrainingData,
    TreeMethod,
    TreeParams,
)
from skboost.backend.device import DeviceArrays
from skboost.backend.margins import Margins, Targets
from skboost.backend.registry import (
    TreeMethodError,
    TreeMethodInfo,
    available_tree_methods,
    describe_tree_methods,
    load_tree_method,
)
from skboost.model.tree import LEAF, NODE, Tree, TreeBuilder

__all__ = [
    "CONTRACT_VERSION",
    "LEAF",
    "NODE",
    "Capability",
    "DeviceArrays",
    "Gradients",
    "Grower",
    "GrownTree",
    "Margins",
    "Sample",
    "Targets",
    "TrainingData",
    "Tree",
    "TreeBuilder",
    "TreeMethod",
    "TreeMethodError",
    "TreeMethodInfo",
    "TreeParams",
    "available_tree_methods",
    "describe_tree_methods",
    "load_tree_method",
]
