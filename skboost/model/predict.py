"""Prediction for a forest: the choice between walk.py and sweep.py, and the use of threads."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from skboost.model.leaf_models import LeafModelSweeper, LeafModelWalker
from skboost.model.packed import PackedTrees, drop_unused_features, pack_trees
from skboost.model.rows import dense_tiles
from skboost.model.shap import Explainer
from skboost.model.sweep import BLOCK_ROWS, MAX_LEAVES, Sweeper
from skboost.model.tree import LEAF, Tree
from skboost.model.walk import Walker
from skboost.runtime.compiling.compile import Array, read_only
from skboost.runtime.threads.pool import count_threads, map_ranges

# Work is counted in steps of one row from a node to its child, which take about 2 ns.
_STEPS_WORTH_A_THREAD = 120_000
# Compiled code cannot be interrupted, so it returns to Python after this much.
_STEPS_BETWEEN_INTERRUPTS = 100_000_000
# The sweep has kernels to compile or load, and tables to build, which is too slow for a small job.
_STEPS_TO_START_SWEEPING = 2_000_000
_STEPS_TO_INDEX_A_SPLIT = 100
# The cost of a sweep: the first is per call, the second per block of rows, the others per row.
_STEPS_TO_CALL_A_SWEEP = 7_000
_STEPS_TO_SWEEP_A_SPLIT = 2
_STEPS_TO_ADD_A_TREE = 0.25
_STEPS_TO_READ_A_COLUMN = 2
_STEPS_TO_LOOK_UP_A_SET = 0.05

Task = Callable[["Predictor", slice, Array], None]


class Predictor:
    """Applies checked trees to checked rows.

    Derived tables are built on first use and never changed. Threads that race to build one get
    equal results. `outputs` holds each tree's first output; by default, tree i has output i.
    """

    def __init__(self, trees: PackedTrees, n_features: int, outputs: Array | None = None) -> None:
        self.trees = trees
        self.n_features = n_features
        n_trees = len(trees.node_starts) - 1
        self._outputs = np.arange(n_trees) if outputs is None else outputs
        self._has_leaf_models = len(trees.vectors) + len(trees.terms) > 0
        self._n_splits = (len(trees.nodes) - n_trees) // 2
        self._typical_depth = 1 + math.log2(1 + self._n_splits / max(n_trees, 1))
        self._steps_until_sweeping = (
            _STEPS_TO_START_SWEEPING + _STEPS_TO_INDEX_A_SPLIT * self._n_splits
        )

    def add_margins(
        self, X: Any, trees: range, margins: Array, absent_is_missing: bool, n_jobs: int | None
    ) -> None:
        """Add the leaf values of some trees to `margins`, in tree order."""

        def walk(predictor: Predictor, rows: slice, block: Array) -> None:
            predictor._walker.add_margins(trees, block, margins[rows])

        def sweep(predictor: Predictor, rows: slice, block: Array) -> None:
            sweeper.add_margins(trees, block, margins[rows])

        n_rows, walk_steps = len(margins), len(trees) * self._typical_depth
        if sweep_steps := self._choose_sweep(n_rows, len(trees), walk_steps):
            sweeper = (self if isinstance(X, np.ndarray) else self._narrow[0])._sweeper
            self.map_blocks(sweep, X, sweep_steps, absent_is_missing, n_jobs)
        else:
            self.map_blocks(walk, X, walk_steps, absent_is_missing, n_jobs)

    def find_leaves(
        self, X: Any, trees: range, absent_is_missing: bool, n_jobs: int | None
    ) -> Array:
        """Return the position of each row's leaf in some trees."""
        leaves = np.empty((X.shape[0], len(trees)), np.int32)

        def find(predictor: Predictor, rows: slice, block: Array) -> None:
            predictor._walker.find_leaves(trees, block, leaves[rows])

        self.map_blocks(find, X, len(trees) * self._typical_depth, absent_is_missing, n_jobs)
        return leaves

    def explain(
        self,
        X: Any,
        trees: range,
        start: Array,
        with_pairs: bool,
        absent_is_missing: bool,
        n_jobs: int | None,
    ) -> Array:
        """Return SHAP values or interactions for each row and output, with the expected margin.

        `start` holds the margins before the first of the trees.
        """
        explainer, n_axes = self._explainer, 1 + with_pairs
        selections = [explainer.select(trees, output) for output in range(start.shape[1])]
        values: Any = np.zeros(start.shape + (self.n_features + 1,) * n_axes)
        values[..., *[-1] * n_axes] = start + list(map(explainer.expect, selections))
        tested = np.ix_(*[self._tested_features] * n_axes)
        block_rows = explainer.block_rows(with_pairs * len(self._tested_features) ** 2)

        def fill(predictor: Predictor, rows: slice, block: Array) -> None:
            for first in range(0, len(block), block_rows):
                part = slice(first, first + block_rows)
                columns = block[part].T[predictor._tested_features]
                for output, selected in enumerate(selections):
                    explained = explainer.explain(selected, columns, with_pairs)
                    values[rows][part, output, *tested] = np.moveaxis(explained, -1, 0)

        self.map_blocks(fill, X, n_axes * explainer.count_visits(trees), absent_is_missing, n_jobs)
        return values

    def map_blocks(
        self, task: Task, X: Any, steps_per_row: float, absent_is_missing: bool, n_jobs: int | None
    ) -> None:
        """Cover X with calls of ``task(predictor, rows, dense block)``, in threads if that pays."""

        def cover(start: int, stop: int) -> None:
            if isinstance(X, np.ndarray):
                task(self, slice(start, stop), read_only(X[start:stop]))
                return
            narrow, tile_columns = self._narrow
            for rows, tile in dense_tiles(X, start, stop, tile_columns, absent_is_missing):
                task(narrow, rows, tile)

        n_rows = X.shape[0]
        if n_rows * steps_per_row < 2 * _STEPS_WORTH_A_THREAD:
            cover(0, n_rows)
            return
        n_threads = count_threads(n_jobs)
        min_rows = int(_STEPS_WORTH_A_THREAD / steps_per_row)
        step = n_threads * math.ceil(_STEPS_BETWEEN_INTERRUPTS / steps_per_row)
        for first in range(0, n_rows, step):

            def cover_part(start: int, stop: int, first: int = first) -> None:
                cover(first + start, first + stop)

            map_ranges(cover_part, min(step, n_rows - first), n_threads, min_rows)

    def _choose_sweep(self, n_rows: int, n_trees: int, walk_steps: float) -> float | None:
        """Return what sweeping costs for each row, or None if it is better to walk.

        Both give the same bits. A model walks until that has cost as much as getting ready to
        sweep, so one small job pays nothing and a stream of them soon runs at full speed.
        """
        if self._steps_until_sweeping > 0:
            self._steps_until_sweeping -= int(n_rows * walk_steps)
        if self._steps_until_sweeping > 0 or n_rows * walk_steps <= _STEPS_TO_CALL_A_SWEEP:
            return None
        sweep_steps = (
            _STEPS_TO_CALL_A_SWEEP / n_rows
            + _STEPS_TO_SWEEP_A_SPLIT * self._n_splits / min(n_rows, BLOCK_ROWS)
            + _STEPS_TO_ADD_A_TREE * n_trees
            + self._steps_to_read_a_row
        )
        return sweep_steps if sweep_steps < walk_steps else None

    @cached_property
    def _steps_to_read_a_row(self) -> float:
        if np.diff(self.trees.node_starts).max() > 2 * MAX_LEAVES:
            return math.inf
        n_columns = len(self._tested_features)
        n_sets = np.count_nonzero(self.trees.nodes["category_words"])
        return _STEPS_TO_READ_A_COLUMN * n_columns + _STEPS_TO_LOOK_UP_A_SET * n_sets

    @cached_property
    def _walker(self) -> Walker:
        return (LeafModelWalker if self._has_leaf_models else Walker)(self.trees, self._outputs)

    @cached_property
    def _sweeper(self) -> Sweeper:
        return (LeafModelSweeper if self._has_leaf_models else Sweeper)(self.trees, self._outputs)

    @cached_property
    def _tested_features(self) -> Array:
        features = np.unique(self.trees.nodes["feature"])
        return features[features != LEAF]

    @cached_property
    def _explainer(self) -> Explainer:
        if len(self.trees.terms):
            raise ValueError(
                "TreeSHAP is exact only for constant leaves, but this model has linear leaves "
                "(linear_tree). Fit it without them, or explain `predict` with shap.Explainer."
            )
        return Explainer(self._narrow[0].trees, self._outputs)

    @cached_property
    def _narrow(self) -> tuple["Predictor", Array]:
        """A predictor for only the columns that trees read, and each column's position in it."""
        trees, used = drop_unused_features(self.trees)
        tile_columns = np.full(self.n_features, len(used), np.uint32)
        tile_columns[used] = np.arange(len(used))
        return Predictor(trees, len(used), self._outputs), tile_columns


def add_round(
    trees: Sequence[Tree],
    X: Any,
    margins: Array,
    absent_is_missing: bool = False,
    n_threads: int = 1,
) -> None:
    """Add a round's trees, one for each column of `margins` or one of vectors, to those margins.

    Nothing is checked here: the trees must have passed `check_tree` for the columns of X.
    """
    predictor = Predictor(pack_trees(trees), X.shape[1])
    predictor.add_margins(X, range(len(trees)), margins, absent_is_missing, n_threads)
