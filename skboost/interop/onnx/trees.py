"""A forest as one TreeEnsembleRegressor, the newest tree operator that skl2onnx accepts."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from onnx import numpy_helper

from skboost.interop.category_sets import divide_categories, list_categories
from skboost.interop.float32 import narrow_thresholds
from skboost.interop.onnx.graph import ML_DOMAIN, Graph
from skboost.interop.onnx.linear import add_terms
from skboost.interop.onnx.ranks import Cut, add_ranks
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import LEAF, Tree
from skboost.model.tree_edits import constant_tree


class _Test(NamedTuple):
    """A node. Its fields are named after the operator's attributes."""

    nodeids: int
    modes: str = "LEAF"
    featureids: int = 0
    values: float = 0.0
    truenodeids: int = 0
    falsenodeids: int = 0
    missing_value_tracks_true: int = 0


def add_trees(graph: Graph, forest: Forest, X: str, places: list[int], dtype: np.dtype[Any]) -> str:
    """Return what the trees add to the intercept. The operator rounds its sums to float32."""
    X, cuts = add_ranks(graph, forest, X, places, dtype)
    forest = forest if forest.n_trees else forest.extend([constant_tree(0)], [0], [0])
    attributes: dict[str, Any] = defaultdict(list)
    n_targets = forest.n_outputs
    for index, tree in enumerate(forest.trees):
        tests = sorted(_list_tests(tree, forest.schema, places, cuts[index], dtype))
        for name, values in zip(_Test._fields, zip(*tests, strict=True), strict=True):
            attributes[f"nodes_{name}"] += values
        attributes["nodes_treeids"] += [index] * len(tests)
        leaves = np.flatnonzero(tree.nodes["feature"] == LEAF)
        weights = forest.tree_weights[index] * tree.values[leaves]
        targets = forest.tree_outputs[index] + np.arange(weights.shape[1])
        if tree.terms is not None:
            # A further target tells `add_terms` which leaf a row has reached.
            weights, targets = np.c_[weights, leaves], np.r_[targets, n_targets]
            n_targets += 1
        attributes["target_treeids"] += [index] * weights.size
        attributes["target_ids"] += targets.tolist() * len(leaves)
        attributes["target_nodeids"] += leaves.repeat(len(targets)).tolist()
        attributes["target_weights"] += weights.ravel().tolist()
    if dtype == np.float64:
        for name in ("nodes_values", "target_weights"):
            attributes[f"{name}_as_tensor"] = numpy_helper.from_array(
                np.array(attributes.pop(name))
            )
    sums = graph.add(
        "TreeEnsembleRegressor", X, domain=ML_DOMAIN, n_targets=n_targets, **attributes
    )
    return graph.cast(
        add_terms(graph, forest, X, places, sums) if forest.has_linear_leaves else sums, dtype
    )


def _list_tests(
    tree: Tree, schema: Schema, places: list[int], cuts: dict[int, Cut], dtype: np.dtype[Any]
) -> Iterator[_Test]:
    thresholds = tree.nodes["threshold"]
    thresholds = narrow_thresholds(thresholds) if dtype == np.float32 else thresholds
    fields = tree.nodes[["feature", "left", "right", "missing_go_to_left", "category_words"]]
    next_id = len(tree.nodes)
    for node, (column, left, right, missing_left, n_words) in enumerate(fields.tolist()):
        if column == LEAF:
            yield _Test(node)
        elif not n_words:
            threshold = float(thresholds[node])
            yield _Test(node, "BRANCH_LEQ", places[column], threshold, left, right, missing_left)
        elif node in cuts:
            place, rank = cuts[node]
            yield _Test(node, "BRANCH_LEQ", place, float(rank), left, right)
        else:
            # The operator has no sets: a chain tests one category after another.
            codes, are_left = _shortest_list(tree, node, schema)
            match, other = (left, right) if are_left else (right, left)
            ids = [node, *range(next_id, next_id + len(codes) - 1), other]
            next_id += len(codes) - 1
            tracks = int(missing_left == are_left)
            for step, code in enumerate(codes):
                yield _Test(
                    ids[step], "BRANCH_EQ", places[column], code, match, ids[step + 1], tracks
                )


def _shortest_list(tree: Tree, node: int, schema: Schema) -> tuple[list[float], bool]:
    """Return the codes on one side of a split, at least one, and whether it is the left side."""
    if schema.kinds[tree.nodes[node]["feature"]] == "code":
        codes, are_left = list_categories(tree, node, schema)
    else:
        left, right = divide_categories(tree, node, schema)
        codes, are_left = (left, True) if len(left) <= len(right) else (right, False)
    # A chain needs at least one test, and no code equals 0.5.
    return codes.astype(float).tolist() or [0.5], are_left
