"""Large sets of categories as thresholds on a looked-up rank.

ONNX's tree operator tests one category at a time. But the sets that come from one target statistic
are nested, so one table of ranks can stand for them all.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skboost.interop.onnx.graph import Graph
from skboost.model.forest import Forest
from skboost.model.tree_edits import mark_left_categories
from skboost.runtime.compiling.compile import Array

# A table of ranks costs a look-up for every row, which pays only if it replaces many tests.
_MIN_TESTS = 256

Split = tuple[int, int]
"""A tree's position, and a node's."""


class Cut(NamedTuple):
    """A row goes left if the column at this place is at most the rank."""

    place: int
    rank: int


@dataclass
class _Nest:
    """A chain of splits, each of whose left sets contains the one before.

    A category's rank is the first split that sends it left. The last rank is that of NaN.
    """

    ranks: Array
    splits: list[Split] = field(default_factory=list)
    n_tests: int = 0

    def admits(self, is_left: Array) -> bool:
        return bool(is_left[self.ranks < len(self.splits)].all())

    def add(self, split: Split, is_left: Array) -> None:
        self.splits.append(split)
        self.ranks += ~is_left
        n_left = int(is_left.sum())
        self.n_tests += min(n_left, len(is_left) - n_left)


def add_ranks(
    graph: Graph, forest: Forest, X: str, places: list[int], dtype: np.dtype[Any]
) -> tuple[str, defaultdict[int, dict[int, Cut]]]:
    """Append ranks to the result of `add_columns`. Return it, and the cuts by tree and node."""
    cuts: defaultdict[int, dict[int, Cut]] = defaultdict(dict)
    parts, next_place = [X], max(places) + 1
    for column, splits in _sort_splits(forest).items():
        nests = [n for n in _find_nests(forest, column, splits) if n.n_tests >= _MIN_TESTS]
        if not nests:
            continue
        for nest in nests:
            for rank, (index, node) in enumerate(nest.splits):
                cuts[index][node] = Cut(next_place, rank)
            next_place += 1
        codes = graph.take_columns(X, places[column])
        missing = graph.constant(forest.schema.n_categories[column], dtype)
        codes = graph.add("Where", graph.add("Less", codes, missing), codes, missing)
        table = graph.constant(np.column_stack([nest.ranks for nest in nests]), dtype)
        parts.append(graph.add("Gather", table, graph.cast(codes, np.int64), axis=0))
    return graph.add("Concat", *parts, axis=1) if cuts else X, cuts


def _sort_splits(forest: Forest) -> dict[int, list[Split]]:
    """Return each categorical column's splits on target statistics, in the order of their cuts."""
    found = defaultdict(list)
    for index, tree in enumerate(forest.trees):
        nodes = tree.nodes
        for node in np.flatnonzero((nodes["category_words"] > 0) & (nodes["threshold"] > 0)):
            column, threshold = nodes[["feature", "threshold"]][node].tolist()
            if forest.schema.kinds[column] == "category":
                found[column].append((threshold, (index, int(node))))
    return {column: [split for _, split in sorted(each)] for column, each in found.items()}


def _find_nests(forest: Forest, column: int, splits: list[Split]) -> Iterator[_Nest]:
    n_categories, trees = forest.schema.n_categories[column], forest.trees
    nest = _Nest(np.zeros(n_categories + 1, np.int64))
    for index, node in splits:
        is_left = mark_left_categories(trees[index], node, n_categories)
        if not nest.admits(is_left):
            yield nest
            nest = _Nest(np.zeros(n_categories + 1, np.int64))
        nest.add((index, node), is_left)
    yield nest
