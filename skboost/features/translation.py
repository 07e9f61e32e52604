"""Between trees of the wide table, which methods grow, and those of the user's columns."""

import dataclasses
from collections.abc import Collection

import numpy as np

from skboost.backend import Sample, TreeParams
from skboost.features.statistics import WideTable
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import LEAF, Tree, copy_nodes
from skboost.runtime.compiling.compile import Array, kernel, read_only


class Translation:
    """One choice of the columns that trees split by their statistics instead of as they are.

    Parameters
    ----------
    table : WideTable
    encoded : collection of int
        Those columns. One that has no statistics is left out.
    """

    def __init__(self, table: WideTable, encoded: Collection[int]) -> None:
        self._table, self._encoded = table, np.array(sorted(encoded), np.intp)
        self._statistics = [each for each in table.statistics if each.source in encoded]
        self.n_categories = table.n_categories
        self._is_in_use = np.arange(len(table.sources)) < len(table.original_categories)
        self._is_in_use[self._encoded] = False
        n_ranks = np.zeros(len(table.sources), np.int64)
        for each in self._statistics:
            self._is_in_use[each.position], n_ranks[each.position] = True, len(each.overall)
        self._ranks = np.concatenate([[], *(each.overall for each in self._statistics)])
        self._rank_starts = np.r_[0, np.cumsum(n_ranks)]
        self._most_words = int(n_ranks.max() + 62) // 64
        self._sampled: tuple[Array | None, Array] = None, self._is_in_use

    def adapt(self, params: TreeParams) -> TreeParams:
        """Extend the constraints on each column to its statistics."""
        monotone, groups = params.monotone_constraints, params.interaction_constraints
        if groups is not None:
            # The statistics of a column that stands alone may follow each other.
            alone = self._encoded[~groups[:, self._encoded].any(axis=0)]
            groups = np.vstack([groups, alone[:, None] == np.arange(groups.shape[1])])
        weights = params.feature_weights
        return dataclasses.replace(
            params,
            feature_weights=None if weights is None else self._widen(weights),
            monotone_constraints=None if monotone is None else self._widen(monotone),
            interaction_constraints=None if groups is None else self._widen(groups),
        )

    def adapt_sample(self, sample: Sample) -> Sample:
        """Give a tree what stands for the columns that were sampled for it."""
        if sample.features is not self._sampled[0]:
            features = read_only(self._widen(sample.features) & self._is_in_use)
            self._sampled = sample.features, features
        return Sample(features=self._sampled[1], key=sample.key)

    def restore(self, tree: Tree) -> Tree:
        """Turn a checked tree of the wide table into one of the original. Thresholds are kept."""
        nodes, kept = copy_nodes(tree.nodes), tree.category_bits
        bits = np.empty(len(kept) + len(nodes) // 2 * self._most_words, np.uint64)
        bits[: len(kept)] = kept
        sources = self._table.sources
        n_words = _write_sets(nodes, sources, self._ranks, self._rank_starts, bits, len(kept))
        return Tree(nodes, bits[:n_words].copy(), tree.vectors, tree.terms)

    def replay(self, forest: Forest) -> Forest:
        """Undo `restore` for every tree, to recover the training margins from the wide table."""
        trees = []
        for tree in forest.trees:
            nodes = copy_nodes(tree.nodes)
            for each in self._statistics:
                cuts = tree.nodes["feature"] == each.source
                nodes["category_words"][cuts] = 0
                nodes["feature"][cuts & (nodes["threshold"] >= each.first_rank)] = each.position
            trees.append(dataclasses.replace(tree, nodes=nodes))
        categories = {
            position: tuple(range(count))
            for position, count in enumerate(self.n_categories.tolist())
            if count
        }
        schema = Schema.from_columns(len(self.n_categories), categories=categories)
        return forest.replace(trees=trees, schema=schema)

    def _widen(self, by_column: Array) -> Array:
        return read_only(by_column.take(self._table.sources, axis=-1))


@kernel
def _write_sets(
    nodes: Array, sources: Array, ranks: Array, rank_starts: Array, bits: Array, n_words: int
) -> int:
    for index in range(len(nodes)):
        node = nodes[index]
        if node.feature == LEAF:
            continue
        own_ranks = ranks[rank_starts[node.feature] : rank_starts[node.feature + 1]]
        node.feature = sources[node.feature]
        n_categories, threshold = len(own_ranks) - 1, node.threshold
        if n_categories < 0:
            continue
        node.missing_go_to_left = own_ranks[n_categories] <= threshold
        node.category_start, node.category_words = n_words, 1
        for first in range(0, n_categories, 64):
            word, part = np.uint64(0), own_ranks[first:n_categories]
            for bit in range(min(64, len(part))):
                word |= np.uint64(part[bit] <= threshold) << np.uint64(bit)
            bits[n_words + first // 64] = word
            # A set takes the fewest words, as it does once it has been saved and loaded.
            if word:
                node.category_words = 1 + first // 64
        n_words += node.category_words
    return n_words
