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
from skboost.model.tree import LEAF, NODE, Tree, TreeBuilder

__all__ = [
    "CONTRACT_VERSION",
    "LEAF",
    "NODE",
    "Capability",
    "Gradients",
    "Grower",
    "GrownTree",
    "Sample",
    "TrainingData",
    "Tree",
    "TreeBuilder",
    "TreeMethod",
    "TreeParams",
]
