"""Linear leaves, which ONNX's tree operator lacks, as look-ups by each row's leaves."""

import numpy as np

from skboost.interop.onnx.graph import Graph
from skboost.model.forest import Forest
from skboost.model.packed import node_of_each_term, pack_trees, weigh_trees
from skboost.model.tree import TERM


def add_terms(graph: Graph, forest: Forest, X: str, places: list[int], targets: str) -> str:
    """Complete the trees' sums. After those, `targets` has the leaf in each tree with terms."""
    trees = forest.trees
    linear = [index for index, tree in enumerate(trees) if tree.terms is not None]
    packed = weigh_trees(
        pack_trees([trees[index] for index in linear]), forest.tree_weights[linear]
    )
    owners = node_of_each_term(packed)
    slots = np.arange(len(owners)) - owners.searchsorted(owners)
    # A leaf with fewer terms than the longest has terms of zeros, which add nothing.
    tables = np.zeros((slots.max() + 1, len(packed.nodes)), TERM)
    tables[slots, owners] = packed.terms

    X, targets = graph.cast(X, np.float64), graph.cast(targets, np.float64)
    leaves = graph.take_columns(targets, range(forest.n_outputs, forest.n_outputs + len(linear)))
    roots = graph.constant(packed.node_starts[:-1], np.int64)
    leaves = graph.add("Add", graph.cast(leaves, np.int64), roots)
    total = zero = graph.constant(0, np.float64)
    for table in tables:
        slope, center, low, high = (
            graph.add("Gather", graph.constant(table[name], np.float64), leaves)
            for name in ("slope", "center", "low", "high")
        )
        columns = graph.constant(np.take(places, table["feature"]), np.int64)
        x = graph.add("GatherElements", X, graph.add("Gather", columns, leaves), axis=1)
        clipped = graph.add("Min", graph.add("Max", x, low), high)
        term = graph.add("Mul", slope, graph.add("Sub", clipped, center))
        total = graph.add("Add", total, graph.add("Where", graph.add("IsNaN", x), zero, term))
    outputs = forest.tree_outputs[linear, np.newaxis] == np.arange(forest.n_outputs)
    by_output = graph.add("MatMul", total, graph.constant(outputs, np.float64))
    return graph.add("Add", graph.take_columns(targets, range(forest.n_outputs)), by_output)
