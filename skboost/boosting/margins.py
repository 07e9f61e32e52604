"""The training margins, in host memory."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from skboost.backend.contract import Gradients, GrownTree, Margins, TreeParams
from skboost.backend.margins import Targets
from skboost.backend.rounding import (
    LARGEST_SUM,
    SMALLEST_SUM,
    drop_unsampled,
    round_pairs,
    weight_by_class,
)
from skboost.boosting.refit import LeafRefitter
from skboost.losses import ObjectiveError
from skboost.metrics import Metric
from skboost.model.tree import LEAF, Tree
from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.grid import NO_WEIGHTS, choose_grid
from skboost.runtime.threads.pool import map_ranges

# Pairs are rounded while they are still in cache. With shorter blocks, threads queue for the GIL.
_BLOCK_PAIRS = 131_072
_MIN_PAIRS_PER_THREAD = 100_000
_MIN_ADDITIONS_PER_THREAD = 250_000

Result = TypeVar("Result")


def choose_gradient_grids(largest: Array, total_weight: float, round_index: int) -> list[float]:
    """Return the grid for each of a round's largest gradients and hessians.

    Parameters
    ----------
    largest : ndarray of shape (n_outputs, 2)
        Magnitudes over all rows, sampled or not, with class weights but without sample weights.
    total_weight : float
        The sum of the sample weights.
    round_index : int
        The round, for the error that is raised if a gain would overflow.

    Returns
    -------
    list of float
        Each output's gradient grid and then its hessian grid.
    """
    magnitudes = largest.ravel().tolist()
    for magnitude in magnitudes:
        if not magnitude * total_weight < LARGEST_SUM:
            cause = "too large to square" if math.isfinite(magnitude) else "not finite"
            raise ValueError(
                f"The gradients of round {round_index} are {cause}. Scale down y, sample_weight "
                "or base_margin; if the fit diverged, lower learning_rate or set max_delta_step."
            )
    # Later rounds may be this small because the fit has converged.
    if round_index == 0 and any(0 < size * total_weight < SMALLEST_SUM for size in magnitudes[::2]):
        raise ValueError(
            "The gradients of round 0 are too small to square. Scale up y or sample_weight."
        )
    return [choose_grid(magnitude, total_weight) for magnitude in magnitudes]


class GradientGrids:
    """A fit's current grids. They seldom change, so trying the last round's saves a second pass.

    Parameters
    ----------
    n_outputs : int
    total_weight : float
        The sum of the sample weights.
    """

    def __init__(self, n_outputs: int, total_weight: float) -> None:
        self._grids, self._total_weight = [1.0] * (2 * n_outputs), total_weight

    def settle(
        self, write: Callable[[list[float]], tuple[Result, Array]], round_index: int
    ) -> Result:
        """Have a round's gradients written, and once more if they need other grids.

        `write` takes grids. It returns any result, and `largest` as for `choose_gradient_grids`.
        """
        result, largest = write(self._grids)
        for size, grid in zip(largest.ravel().tolist(), self._grids, strict=True):
            total = size * self._total_weight
            if not (SMALLEST_SUM < total < LARGEST_SUM and 2**51 <= total / grid < 2**52):
                break
        else:
            return result
        grids = choose_gradient_grids(largest, self._total_weight, round_index)
        if grids != self._grids:
            self._grids = grids
            result, _ = write(grids)
        return result


class HostMargins(Margins):
    """Keeps the margins in NumPy arrays, for any loss.

    Parameters
    ----------
    targets : Targets
    params : TreeParams
        For the number of threads, and the limits that refitted leaves must keep.
    refits : bool, default=True
        False for a partition, whose trees come with their final leaves.
    """

    # Further pairs of each row, after those of the outputs.
    _n_sketches = 0

    def __init__(self, targets: Targets, params: TreeParams, *, refits: bool = True) -> None:
        self._targets, self._params, self._n_threads = targets, params, params.n_threads
        n_outputs, n_rows = targets.loss.n_outputs, targets.n_rows
        # Trees are fitted to `_aim`, which differs from the margins only after `hold`.
        self._aim = self._margins = np.zeros((n_outputs, n_rows))
        if targets.initial_margins is not None:
            self._margins.T[:] = targets.initial_margins
        self._pairs = np.empty((n_outputs + self._n_sketches, 2 * n_rows))
        self._pair_views = [read_only(pairs.reshape(n_rows, 2)) for pairs in self._pairs]
        self._class_weights = targets.class_weights
        if self._class_weights is not None:
            self._class_weights = np.array(self._class_weights, np.float64)
        self._grids = GradientGrids(len(self._pairs), targets.rows.weighting.total)
        self._summary: Any = None
        self._written_grids: list[float] = []
        refits = refits and targets.loss.refits_leaves
        self._refitter = LeafRefitter(targets.rows, params) if refits else None

    @property
    def targets(self) -> Targets:
        """What the trees are fitted to."""
        return self._targets

    def hold(self) -> None:
        """Fit all trees until the next call to the margins as they are now, as a forest does."""
        self._aim = self._margins.copy()

    def restart(self, margins: Array) -> None:
        """Take other margins, of shape (n_outputs, n_rows)."""
        self._margins[:] = margins

    def compute_gradients(
        self, round_index: int, subsample: float = 1.0, key: int = 0
    ) -> list[Gradients]:
        summary = self._summarize(round_index)
        return self._grids.settle(
            lambda grids: self.write_gradients(grids, summary, subsample, key), round_index
        )

    def _summarize(self, round_index: int) -> Any:
        if self._summary is not None:
            return self._summary
        loss = self._targets.loss
        try:
            summary = loss.summarize(self._targets.rows, self._aim, self._n_threads)
        except ObjectiveError as error:
            raise ValueError(f"In round {round_index} the objective returned {error}.") from None
        if not loss.summarizes_each_round:
            self._summary = summary
        return summary

    def write_gradients(
        self, grids: list[float], summary: Any, subsample: float, key: int
    ) -> tuple[list[Gradients], Array]:
        """Compute the gradients on given grids: the step of a round that a partition does alone.

        Parameters
        ----------
        grids : list of float
            As from `choose_gradient_grids`.
        summary : object
            What `Loss.summarize` gives for the whole table.
        subsample, key
            As for `compute_gradients`.

        Returns
        -------
        gradients : list of Gradients
            Usable only if `grids` are the ones for the maximum of all partitions' `largest`.
        largest : ndarray of shape (n_outputs, 2)
            These rows' largest gradients and hessians.
        """
        if grids != self._written_grids:
            self._written_grids, self._grid_table = list(grids), np.array(grids).reshape(-1, 2)
            self._gradients = [
                Gradients(pairs=pairs, gradient_grid=gradient_grid, hessian_grid=hessian_grid)
                for pairs, gradient_grid, hessian_grid in zip(
                    self._pair_views, grids[::2], grids[1::2], strict=True
                )
            ]
        write = functools.partial(self._write_range, self._grid_table, summary, subsample, key)
        n_rows, min_rows = self._margins.shape[1], _MIN_PAIRS_PER_THREAD // len(self._pairs)
        parts = map_ranges(write, n_rows, self._n_threads, min_rows)
        largest = parts[0] if len(parts) == 1 else np.max(parts, axis=0)
        return self._gradients, largest.view(np.float64)

    def _write_range(
        self, grids: Array, summary: Any, subsample: float, key: int, first: int, last: int
    ) -> Array:
        targets, pairs = self._targets, self._pairs
        y, weights, weighting, _ = targets.rows
        weights = NO_WEIGHTS if weights is None else weights
        largest = np.zeros(grids.shape, np.int64)
        block_rows, own = max(_BLOCK_PAIRS // len(pairs), 256), pairs[: len(self._aim)]
        for start in range(first, last, block_rows):
            stop = min(start + block_rows, last)
            targets.loss.write_gradients(y, self._aim, summary, own, start, stop)
            if self._class_weights is not None:
                weight_by_class(own, y, self._class_weights, start, stop)
            self._write_sketch(key, start, stop)
            round_pairs(pairs, weights, weighting.counts_rows, grids, start, stop, largest)
            if subsample < 1:
                drop_unsampled(pairs, float(subsample), key, targets.first_row, start, stop)
        return largest

    def _write_sketch(self, key: int, start: int, stop: int) -> None:
        pass

    def add_tree(self, output: int, grown: GrownTree, learning_rate: float) -> Tree:
        tree, margins, refits = grown.tree.copy(), self._margins[output], self._refitter is not None
        nodes = tree.nodes
        leaves = self._check_leaves(grown.leaves, len(nodes), in_range=refits)
        if refits:
            self._refit(output, nodes, leaves)
        values, n_rows = np.empty(len(nodes) + 1), len(leaves)
        _scale_values(nodes, float(learning_rate), values)
        add = functools.partial(_add_values, values, leaves, margins)
        require_leaves(all(map_ranges(add, n_rows, self._n_threads, _MIN_ADDITIONS_PER_THREAD)))
        return tree

    def _refit(self, output: int, nodes: Array, leaves: Array) -> Array:
        assert self._refitter is not None
        y, level = self._targets.rows.y, self._targets.loss.leaf_level(output)
        aim, pairs = self._aim[output], self._pairs[output]
        self._refitter.refit(nodes, leaves, y[output % len(y)], aim, pairs, level)
        return nodes

    def _check_leaves(self, leaves: Any, n_nodes: int, *, in_range: bool) -> Array:
        leaves = np.asarray(leaves)
        require_leaves(leaves.shape == self._margins.shape[1:] and leaves.dtype.kind in "iu")
        if in_range or leaves.dtype != np.int32:
            require_leaves(0 <= leaves.min(initial=0) <= leaves.max(initial=0) < n_nodes)
        return read_only(np.ascontiguousarray(leaves, np.int32))

    def score(self, metric: Metric) -> float:
        return self._targets.score(metric, self.to_host(), self._n_threads)

    def to_host(self) -> Array:
        return read_only(self._margins.T)


def require_leaves(holds: bool) -> None:
    """Blame the tree method for its rows' leaves, unless a condition holds."""
    if not holds:
        raise ValueError(
            "The tree method returned an invalid result: GrownTree.leaves must hold, for each "
            "training row, the integer position of a leaf with a finite value."
        )


@kernel
def _scale_values(nodes: Array, learning_rate: float, out: Array) -> None:
    """List the leaves' new values. NaN marks other nodes, and last, any position out of range."""
    for index in range(len(nodes)):
        node = nodes[index]
        node.value *= learning_rate
        out[index] = node.value if node.left == LEAF else np.nan
    out[len(nodes)] = np.nan


@kernel
def _add_values(
    values: Array, all_leaves: Array, all_margins: Array, start: int, stop: int
) -> bool:
    """Add each row's leaf value to its margin, and say whether all were numbers."""
    leaves, margins = all_leaves[start:stop], all_margins[start:stop]
    last = np.uint32(len(values) - 1)
    invalid = 0
    for row in range(len(leaves)):
        value = values[min(np.uint32(leaves[row]), last)]
        invalid |= value != value
        margins[row] += value
    return invalid == 0
