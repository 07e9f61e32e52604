"""The stable tier of what a tree method imports. `CONTRACT_VERSION` guards every name in it.

The provisional tier is `skboost.backend.toolkit`. Its names can be imported from here too.
"""

from skboost.backend.array_rule import leaf_values, split_gains
from skboost.backend.binning.edges import midpoint
from skboost.backend.contract import (
    CONTRACT_VERSION,
    Capability,
    Gradients,
    Grower,
    GrownTree,
    Margins,
    Sample,
    TrainingBatches,
    TrainingData,
    TreeMethod,
    TreeParams,
)
from skboost.backend.device import DeviceArrays
from skboost.backend.leaf_map import find_leaves
from skboost.backend.margins import Targets
from skboost.backend.registry import (
    TreeMethodError,
    TreeMethodInfo,
    available_tree_methods,
    describe_tree_methods,
    load_tree_method,
)
from skboost.backend.toolkit import *  # noqa: F403
from skboost.model.tree import LEAF, NODE, Tree, TreeBuilder
from skboost.runtime.compiling.compile import Array

__all__ = [
    "CONTRACT_VERSION",
    "LEAF",
    "NODE",
    "Array",
    "Capability",
    "DeviceArrays",
    "Gradients",
    "Grower",
    "GrownTree",
    "Margins",
    "Sample",
    "Targets",
    "TrainingBatches",
    "TrainingData",
    "Tree",
    "TreeBuilder",
    "TreeMethod",
    "TreeMethodError",
    "TreeMethodInfo",
    "TreeParams",
    "available_tree_methods",
    "describe_tree_methods",
    "find_leaves",
    "leaf_values",
    "load_tree_method",
    "midpoint",
    "split_gains",
]
