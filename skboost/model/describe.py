"""What a forest's nodes say about it: importances, and a table of them all."""

from typing import Any

import numpy as np

from skboost.model.derived import name_all_columns
from skboost.model.layout import Layout
from skboost.model.packed import PackedTrees, node_of_each_term, tree_of_each_node, unpack_trees
from skboost.model.schema import Category, Schema
from skboost.model.tree import LEAF, Tree
from skboost.runtime.compiling.compile import Array
from skboost.runtime.packages.optional import import_optional

IMPORTANCE_TYPES = ("gain", "weight", "cover", "total_gain", "total_cover")


def compute_importances(
    trees: PackedTrees, layout: Layout, n_features: int, importance_type: str
) -> Array:
    """Count, sum or average each feature's splits."""
    if not isinstance(importance_type, str) or importance_type not in IMPORTANCE_TYPES:
        raise ValueError(
            f"importance_type must be one of {', '.join(IMPORTANCE_TYPES)}, "
            f"not {importance_type!r}."
        )
    is_split = trees.nodes["feature"] != LEAF
    features = trees.nodes["feature"][is_split]
    weights = np.abs(layout.weights).repeat(np.diff(trees.node_starts))[is_split]
    counts = np.bincount(features, weights, n_features).astype(np.float64)
    if importance_type == "weight":
        return counts
    field = importance_type.removeprefix("total_")
    totals = np.bincount(features, weights * trees.nodes[field][is_split], n_features)
    return totals / np.where((counts > 0) & (field == importance_type), counts, 1)


def name_features(schema: Schema) -> list[str]:
    """Return the column names, or x0, x1 and so on, as scikit-learn makes them up."""
    if schema.names is not None:
        return list(schema.names)
    names = [f"x{column}" for column in range(schema.inputs.n_features)]
    return list(name_all_columns(names, schema.derived))


def sum_by_source(values: Array, schema: Schema, axis: int = -1) -> Array:
    """Add the derived columns' entries to those of their sources. Any after them stay last."""
    if not schema.derived:
        return values
    values = np.moveaxis(values, axis, -1)
    sums = np.delete(values, np.s_[schema.inputs.n_features : schema.n_features], axis=-1)
    for derivation, columns in schema.locate_derived():
        total = values[..., columns.start : columns.stop].cumsum(axis=-1)[..., -1:]
        sums[..., derivation.sources] += total * derivation.share_among_sources()
    return np.moveaxis(sums, -1, axis)


def name_left_categories(tree: Tree, node: int, schema: Schema) -> list[Category]:
    """Return the values, rather than the codes, that a categorical split sends left."""
    values = schema.categories[tree.nodes["feature"][node]] or ()
    return [values[code] for code in tree.left_categories(node) if code < len(values)]


def list_nodes(trees: PackedTrees, layout: Layout, schema: Schema) -> Any:
    """Return a pandas DataFrame with a row for each node."""
    pd = import_optional("pandas", "to_frame")
    nodes, owners = trees.nodes, tree_of_each_node(trees)
    positions = np.arange(len(nodes)) - trees.node_starts[owners]
    is_leaf, is_categorical = nodes["feature"] == LEAF, nodes["category_words"] > 0
    categories = np.full(len(nodes), None)
    views = unpack_trees(trees, range(len(layout.rounds)))
    for row in np.flatnonzero(is_categorical):
        categories[row] = name_left_categories(views[owners[row]], positions[row], schema)
    values: Any = nodes["value"]
    names, slopes = name_features(schema), np.full(len(nodes), None)
    if len(trees.vectors):
        values = [row if len(row) > 1 else row[0] for tree in views for row in tree.values.tolist()]
    for row, term in zip(node_of_each_term(trees), trees.terms, strict=True):
        slopes[row] = (slopes[row] or {}) | {names[term["feature"]]: float(term["slope"])}
    return pd.DataFrame(
        {
            "tree": owners,
            "round": layout.rounds[owners],
            "output": layout.outputs[owners],
            "node": positions,
            "feature": np.array([*names, None], object)[nodes["feature"]],
            "threshold": np.where(is_leaf | is_categorical, np.nan, nodes["threshold"]),
            "left_categories": categories,
            "missing_go_to_left": pd.arrays.BooleanArray(nodes["missing_go_to_left"] > 0, is_leaf),
            "left": nodes["left"],
            "right": nodes["right"],
            "value": values,
            "gain": np.where(is_leaf, np.nan, nodes["gain"]),
            "cover": nodes["cover"],
            "weight": layout.weights[owners],
            "slopes": slopes,
        }
    )
