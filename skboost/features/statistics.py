"""Categorical columns as cross-fitted target statistics, and the way back to sets of categories.

A training row gets its category's statistics over the other folds, so that it cannot leak its own
target. A stored split holds the categories whose statistics over all rows fall to its left.
"""

import dataclasses
import hashlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skboost.backend import Sample, TreeParams
from skboost.features.category_sums import N_FOLDS, CategoryTally
from skboost.inputs import Table
from skboost.inputs.columns import EXACT_IN_FLOAT32
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import LEAF, Tree
from skboost.runtime.compile import Array, kernel, read_only
from skboost.runtime.grid import exact_sum

# A category's mean is pulled towards the table's as if by this many more rows.
_PRIOR_ROWS = 10.0
# In standard deviations. About one column of noise in a hundred gets past it.
_LEAST_AGREEMENT = 2.5


class _Statistic(NamedTuple):
    """One statistic of one column, as ranks.

    Trees need only the order, and ranks are exact in float32. Each statistic of a column numbers
    on from the one before, so a stored threshold also says which statistic it cuts.
    """

    position: int
    source: int
    first_rank: int
    in_folds: Array
    overall: Array


class TargetStatistics:
    """Makes the wide table on which trees are grown, and translates them for the original one.

    A column's first statistic takes its place, and the others follow the table's last column.

    Parameters
    ----------
    tally : CategoryTally
    sums : list of ndarray
        The total of `CategoryTally.sum_rows` over the table.

    Attributes
    ----------
    sources : ndarray of int32
        For each column of the wide table, the original that it comes from.
    n_categories : ndarray of int32
        `TrainingData.n_categories` of the wide table.
    noise_columns : tuple of int
        The encoded columns that tell nothing of the target. No tree splits them.
    digest : str
        A hash of the sums: it tells whether a warm start has the earlier fit's rows.
    """

    def __init__(self, tally: CategoryTally, sums: Sequence[Array]) -> None:
        self._tally = tally
        self._statistics: list[_Statistic] = []
        sources = list(range(len(tally.n_categories)))
        silenced = []
        digest = hashlib.sha256(repr((tally.columns, tally.seed)).encode())
        for column, column_sums in zip(tally.columns, sums, strict=True):
            digest.update(column_sums.astype("<f8").tobytes())
            first_rank = 0
            if _tells_of_the_target(column_sums):
                tables = _compute_statistics(column_sums)
            else:
                tables = iter([np.zeros((N_FOLDS + 1, column_sums.shape[-1]))])
                silenced.append(column)
            for values in tables:
                position = len(sources) if first_rank else column
                sources += [column] if first_rank else []
                distinct, ranks = np.unique(values.ravel(), return_inverse=True)
                dtype = np.float32 if first_rank + len(distinct) < EXACT_IN_FLOAT32 else np.float64
                ranks = (first_rank + 1 + ranks.reshape(values.shape)).astype(dtype)
                self._statistics.append(
                    _Statistic(position, column, first_rank, ranks[:-1].ravel(), ranks[-1])
                )
                first_rank += len(distinct) + 1
        self.digest = digest.hexdigest()
        self.sources = read_only(np.array(sources, np.int32))
        self.noise_columns = tuple(silenced)
        self._is_of_use = ~np.isin(self.sources, silenced)
        is_encoded = np.isin(self.sources, tally.columns)
        n_categories = tally.n_categories[self.sources]
        self.n_categories = read_only(np.where(is_encoded, 0, n_categories).astype(np.int32))

        by_position = sorted(self._statistics, key=lambda statistic: statistic.position)
        self._ranks = np.concatenate([each.overall for each in by_position], dtype=np.float64)
        self._rank_starts = np.r_[0, np.cumsum(is_encoded * (n_categories.astype(np.int64) + 1))]
        # The extra zero answers for a leaf, whose feature is -1.
        self._n_words = np.r_[is_encoded * ((n_categories + 63) // 64), 0]

    def encode(self, codes: Mapping[int, Array], first_row: int = 0) -> dict[int, Array]:
        """Compute some training rows' statistics.

        Parameters
        ----------
        codes : dict
            As for `CategoryTally.sum_rows`.
        first_row : int
            The position of the first row in the whole table.

        Returns
        -------
        dict
            The new columns, by their positions in the wide table.
        """
        cells = dict(zip(self._tally.columns, self._tally.locate(codes, first_row), strict=True))
        return {each.position: each.in_folds[cells[each.source]] for each in self._statistics}

    def encode_table(self, table: Table, first_row: int = 0) -> Table:
        """Return some training rows as rows of the wide table."""
        return table.with_columns(self.encode(table.read_columns(self._tally.columns), first_row))

    def adapt(self, params: TreeParams) -> TreeParams:
        """Extend the constraints on each column to its statistics."""
        monotone, groups = params.monotone_constraints, params.interaction_constraints
        if groups is not None:
            # The statistics of a column that stands alone may follow each other.
            encoded = np.array(self._tally.columns, np.intp)
            alone = encoded[~groups[:, encoded].any(axis=0)]
            groups = np.vstack([groups, alone[:, None] == np.arange(groups.shape[1])])
        return dataclasses.replace(
            params,
            monotone_constraints=None if monotone is None else self._widen(monotone),
            interaction_constraints=None if groups is None else self._widen(groups),
        )

    def adapt_sample(self, sample: Sample) -> Sample:
        """Give a tree all the statistics of the columns that were sampled for it."""
        features = self._widen(sample.features)
        # A constant column would take the place of a useful one in each node's sample.
        if (useful := features & self._is_of_use).any():
            features = read_only(useful)
        return dataclasses.replace(sample, features=features)

    def restore(self, tree: Tree) -> Tree:
        """Turn a checked tree of the wide table into one of the original. Thresholds are kept."""
        nodes = tree.copy().nodes
        n_kept = len(tree.category_bits)
        bits = np.zeros(n_kept + self._n_words[nodes["feature"]].sum(), np.uint64)
        bits[:n_kept] = tree.category_bits
        n_words = _write_sets(nodes, self.sources, self._ranks, self._rank_starts, bits, n_kept)
        return Tree(nodes, bits[:n_words])

    def replay(self, forest: Forest) -> Forest:
        """Undo `restore` for every tree, to recover the training margins from the wide table."""
        trees = []
        for tree in forest.trees:
            nodes = tree.nodes.copy()
            for each in self._statistics:
                cuts = tree.nodes["feature"] == each.source
                nodes["category_words"][cuts] = 0
                nodes["feature"][cuts & (nodes["threshold"] >= each.first_rank)] = each.position
            trees.append(Tree(nodes, tree.category_bits))
        categories = {
            position: tuple(range(count))
            for position, count in enumerate(self.n_categories.tolist())
            if count
        }
        schema = Schema.from_columns(len(self.sources), categories=categories)
        return Forest(trees, forest.intercept, schema)

    def _widen(self, by_column: Array) -> Array:
        return read_only(by_column.take(self.sources, axis=-1))


def _tells_of_the_target(sums: Array) -> bool:
    """Say whether the folds agree, more than by chance, on which categories have high targets.

    Trees fit the noise of a column that fails, and no smoothing stops them: they see only order.
    """
    _, weights, *target_sums = sums
    scale = 1 / (weights.sum(axis=0) + _PRIOR_ROWS)
    agreement = variance = 0.0
    for target_sum in target_sums:
        residuals = target_sum - target_sum.sum() / weights.sum() * weights
        for first, second in itertools.combinations(residuals, 2):
            products = first * second * scale
            agreement += exact_sum(products)
            variance += exact_sum(products * products)
    return agreement > _LEAST_AGREEMENT * math.sqrt(variance)


def _compute_statistics(sums: Array) -> Iterator[Array]:
    """Yield tables with a column for each category: a row without each fold, then one with all."""
    totals = sums.sum(axis=1, keepdims=True)
    counts, weights, *target_sums = np.concatenate([totals - sums, totals], axis=1)
    for target_sum in target_sums:
        # One prior for all folds, so that a column of unique values stays constant.
        prior = target_sum[-1].sum() / weights[-1].sum()
        yield (target_sum - prior * weights) / (weights + _PRIOR_ROWS)
    # A count reveals no target, so it needs no folds.
    yield np.broadcast_to(counts[-1], counts.shape)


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
