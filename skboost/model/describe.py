"""What a forest's nodes say about it: importances, and a table of them all."""

from typing import Any

import numpy as np

from skboost.model.packed import PackedTrees, tree_of_each_node, unpack_tree
from skboost.model.schema import Category, Schema
from skboost.model.tree import LEAF, Tree
from skboost.runtime.compile import Array

IMPORTANCE_TYPES = ("gain", "weight", "cover", "total_gain", "total_cover")


def compute_importances(nodes: Array, n_features: int, importance_type: str) -> Array:
    """Count, sum or average each feature's splits."""
    if not isinstance(importance_type, str) or importance_type not in IMPORTANCE_TYPES:
        raise ValueError(
            f"importance_type must be one of {', '.join(IMPORTANCE_TYPES)}, "
            f"not {importance_type!r}."
        )
    is_split = nodes["feature"] != LEAF
    features = nodes["feature"][is_split]
    counts = np.bincount(features, minlength=n_features).astype(np.float64)
    if importance_type == "weight":
        return counts
    field = importance_type.removeprefix("total_")
    totals = np.bincount(features, nodes[field][is_split], n_features).astype(np.float64)
    return totals / np.maximum(counts, 1) if field == importance_type else totals


def name_features(schema: Schema) -> list[str]:
    """Return the column names, or x0, x1 and so on, as scikit-learn makes them up."""
    return list(schema.names or (f"x{column}" for column in range(schema.n_features)))


def name_left_categories(tree: Tree, node: int, schema: Schema) -> list[Category]:
    """Return the values, rather than the codes, that a categorical split sends left."""
    values = schema.categories[tree.nodes["feature"][node]] or ()
    return [values[code] for code in tree.left_categories(node) if code < len(values)]


def list_nodes(trees: PackedTrees, n_outputs: int, schema: Schema) -> Any:
    """Return a pandas DataFrame with a row for each node."""
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("to_frame needs pandas: run `pip install pandas`.") from error

    nodes, owners = trees.nodes, tree_of_each_node(trees)
    positions = np.arange(len(nodes)) - trees.node_starts[owners]
    is_leaf, is_categorical = nodes["feature"] == LEAF, nodes["category_words"] > 0
    categories = np.full(len(nodes), None)
    for row in np.flatnonzero(is_categorical):
        tree = unpack_tree(trees, owners[row])
        categories[row] = name_left_categories(tree, positions[row], schema)
    return pd.DataFrame(
        {
            "tree": owners,
            "round": owners // n_outputs,
            "output": owners % n_outputs,
            "node": positions,
            "feature": np.array([*name_features(schema), None], object)[nodes["feature"]],
            "threshold": np.where(is_leaf | is_categorical, np.nan, nodes["threshold"]),
            "left_categories": categories,
            "missing_go_to_left": pd.arrays.BooleanArray(nodes["missing_go_to_left"] > 0, is_leaf),
            "left": nodes["left"],
            "right": nodes["right"],
            "value": nodes["value"],
            "gain": np.where(is_leaf, np.nan, nodes["gain"]),
            "cover": nodes["cover"],
        }
    )
