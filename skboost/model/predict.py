"""Feeds rows to the prediction kernels: picks the kernel, splits the work, keeps derived tables."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from skboost.model.packed import PackedTrees, drop_unused_features, pack_trees
from skboost.model.rows import dense_tiles
from skboost.model.shap import Explainer
from skboost.model.sweep import BLOCK_ROWS, MAX_LEAVES, Sweeper
from skboost.model.tree import LEAF, Tree
from skboost.model.walk import Walker
from skboost.runtime.compile import Array, read_only
from skboost.runtime.threads import count_threads, map_ranges

# Work is counted in steps of one row from a node to its child, which take about 2 ns.
_STEPS_WORTH_A_THREAD = 120_000
# Compiled code cannot be interrupted, so it returns to Python after this much.
_STEPS_BETWEEN_INTERRUPTS = 100_000_000
# The sweep has kernels to compile or load, and tables to build, which a small job never repays.
_STEPS_TO_START_SWEEPING = 2_000_000
_STEPS_TO_INDEX_A_SPLIT = 100
# What a sweep spends on each call, on a split for each block, and on the rest for each row.
_STEPS_TO_CALL_A_SWEEP = 7_000
_STEPS_TO_SWEEP_A_SPLIT = 2
_STEPS_TO_ADD_A_TREE = 0.25
_STEPS_TO_READ_A_COLUMN = 2
_STEPS_TO_LOOK_UP_A_SET = 0.05

Task = Callable[["Predictor", slice, Array], None]


class Predictor:
    """Applies checked trees to checked rows.

    Derived tables are built on first use and never changed. Threads that race to build one get
    equal results.
    """

    def __init__(self, trees: PackedTrees, n_features: int) -> None:
        self.trees = trees
        self.n_features = n_features
        n_trees = len(trees.node_starts) - 1
        self._n_splits = (len(trees.nodes) - n_trees) // 2
        self._typical_depth = 1 + math.log2(1 + self._n_splits / max(n_trees, 1))
        self._steps_until_sweeping = (
            _STEPS_TO_START_SWEEPING + _STEPS_TO_INDEX_A_SPLIT * self._n_splits
        )

    def add_margins(
        self, X: Any, trees: range, margins: Array, absent_is_missing: bool, n_jobs: int | None
    ) -> None:
        """Add the leaf values of some rounds to `margins`, in tree order."""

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
        self, X: Any, trees: range, n_outputs: int, absent_is_missing: bool, n_jobs: int | None
    ) -> Array:
        """Return SHAP values, then the trees' expected value, for each row and output."""
        explainer, tested = self._explainer, self._tested_features
        values = np.zeros((X.shape[0], n_outputs, self.n_features + 1))
        expected_values = explainer.expected_values[trees.start : trees.stop]
        values[:, :, -1] = expected_values.reshape(-1, n_outputs).sum(axis=0)

        def fill(predictor: Predictor, rows: slice, block: Array) -> None:
            for start in range(0, len(block), explainer.block_rows):
                part = slice(start, start + explainer.block_rows)
                columns = block[part].T[predictor._tested_features]
                for output in range(n_outputs):
                    output_values = explainer.explain(trees[output::n_outputs], columns)
                    values[rows][part, output, tested] = output_values.T

        steps_per_row = explainer.count_visits(trees)
        self.map_blocks(fill, X, steps_per_row, absent_is_missing, n_jobs)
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
        return Walker(self.trees)

    @cached_property
    def _sweeper(self) -> Sweeper:
        return Sweeper(self.trees)

    @cached_property
    def _tested_features(self) -> Array:
        features = np.unique(self.trees.nodes["feature"])
        return features[features != LEAF]

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._narrow[0].trees)

    @cached_property
    def _narrow(self) -> tuple["Predictor", Array]:
        """A predictor that reads only the tested columns, and where it wants each column of X."""
        trees, used = drop_unused_features(self.trees)
        tile_columns = np.full(self.n_features, len(used), np.uint32)
        tile_columns[used] = np.arange(len(used))
        return Predictor(trees, len(used)), tile_columns


def add_round(
    trees: Sequence[Tree],
    X: Any,
    margins: Array,
    absent_is_missing: bool = False,
    n_threads: int = 1,
) -> None:
    """Add a round's trees, one for each column of `margins`, to the margins of encoded rows.

    Nothing is checked here: the trees must have passed `check_tree` for the columns of X.
    """
    predictor = Predictor(pack_trees(trees), X.shape[1])
    predictor.add_margins(X, range(len(trees)), margins, absent_is_missing, n_threads)
