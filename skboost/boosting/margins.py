"""The training margins, in host memory."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from skboost.backend.contract import Gradients, GrownTree, Margins, TreeParams
from skboost.backend.margins import Targets
from skboost.boosting.leaves.base import ConstantLeaves, LeafFitter, RoundRows, check_leaves
from skboost.boosting.leaves.quantiles import QuantileLeaves
from skboost.boosting.pairs import LARGEST_SUM, SMALLEST_SUM, PairRule, finish_pairs, measure_pairs
from skboost.losses import ObjectiveError
from skboost.metrics import Metric
from skboost.model.tree import Tree
from skboost.runtime.compiling.compile import Array, pin_types, read_only
from skboost.runtime.numerics.grid import NO_WEIGHTS, choose_grid
from skboost.runtime.threads.pool import map_ranges

# Pairs are rounded while they are still in cache. With shorter blocks, threads queue for the GIL.
_BLOCK_PAIRS = 131_072
_MIN_PAIRS_PER_THREAD = 100_000

Result = TypeVar("Result")
_RangeTask = Callable[[int, int], Any]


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
    leaves : LeafFitter, optional
        By default, the tree method's constants, or quantiles if the loss refits its leaves.

    Attributes
    ----------
    targets : Targets
    leaves : LeafFitter
    rows : RoundRows
        What `leaves` works on.
    """

    def __init__(
        self, targets: Targets, params: TreeParams, leaves: LeafFitter | None = None
    ) -> None:
        if leaves is None:
            refits = targets.loss.refits_leaves
            leaves = QuantileLeaves(targets, params) if refits else ConstantLeaves(params)
        self.targets = targets
        self.leaves = leaves
        self._n_threads = params.n_threads
        n_outputs, n_rows = targets.loss.n_outputs, targets.n_rows
        margins = np.zeros((n_outputs, n_rows))
        if targets.initial_margins is not None:
            margins.T[:] = targets.initial_margins
        pairs = np.empty((n_outputs + leaves.has_vectors, 2 * n_rows))
        self.rows = RoundRows(margins, margins, pairs)
        grown = pairs[-1:] if leaves.has_vectors else pairs
        self._pair_views = [read_only(each.reshape(n_rows, 2)) for each in grown]
        _, weights, weighting, _ = targets.rows
        by_class = targets.class_weights
        self.pair_rule = PairRule(
            weights=NO_WEIGHTS if weights is None else weights,
            class_weights=np.array([] if by_class is None else by_class, np.float64),
            counts_rows=bool(weighting.counts_rows),
            has_sketch=leaves.has_vectors,
            first_row=int(targets.first_row),
        )
        self._grids = GradientGrids(len(pairs), weighting.total)
        self._measure_pairs, self._finish_pairs = pin_types(measure_pairs), pin_types(finish_pairs)
        self._summary: Any = None
        self._written_grids: list[float] = []

    def hold(self) -> None:
        """Fit all trees until the next call to the margins as they are now, as a forest does."""
        self.rows = self.rows._replace(gradient_margins=self.rows.margins.copy())

    def restart(self, margins: Array) -> None:
        """Take other margins, of shape (n_outputs, n_rows)."""
        self.rows.margins[:] = margins

    def compute_gradients(
        self, round_index: int, subsample: float = 1.0, key: int = 0
    ) -> list[Gradients]:
        summary = self._summarize(round_index)
        if len(self.rows.pairs) == 1:
            return self._grids.settle(
                lambda grids: self.write_gradients(grids, summary, subsample, key), round_index
            )
        # Of many grids, some change in most rounds. So measure all pairs before rounding any.
        largest = self._write_pairs(summary, key, None)
        grids = choose_gradient_grids(largest, self.targets.rows.weighting.total, round_index)
        self._map_rows(self._prepare_finish(grids, subsample, key))
        return self._gradients

    def _summarize(self, round_index: int) -> Any:
        if self._summary is not None:
            return self._summary
        loss = self.targets.loss
        try:
            summary = loss.summarize(self.targets.rows, self.rows.gradient_margins, self._n_threads)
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
            These rows' largest gradients and hessians. Vector leaves add a row, also to `grids`.
        """
        largest = self._write_pairs(summary, key, self._prepare_finish(grids, subsample, key))
        return self._gradients, largest

    def _prepare_finish(self, grids: list[float], subsample: float, key: int) -> _RangeTask:
        """Describe the gradients on these grids, and return what finishes a range of their rows."""
        if grids != self._written_grids:
            self._written_grids, self._grid_table = list(grids), np.array(grids).reshape(-1, 2)
            own = self._grid_table[-len(self._pair_views) :].tolist()
            self._gradients = [
                Gradients(pairs=pairs, gradient_grid=gradient_grid, hessian_grid=hessian_grid)
                for pairs, (gradient_grid, hessian_grid) in zip(self._pair_views, own, strict=True)
            ]
        if subsample != self.pair_rule.subsample:
            self.pair_rule = self.pair_rule._replace(subsample=float(subsample))
        pairs, rule = self.rows.pairs, self.pair_rule
        return functools.partial(self._finish_pairs, pairs, rule, self._grid_table, key)

    def _write_pairs(self, summary: Any, key: int, finish: _RangeTask | None) -> Array:
        """Write and measure the pairs, `finish` each block, and return the largest magnitudes."""
        loss, y, (_, margins, pairs) = self.targets.loss, self.targets.rows.y, self.rows
        block_rows = max(_BLOCK_PAIRS // len(pairs), 256)

        def write(first: int, last: int) -> Array:
            largest = np.zeros((len(pairs), 2), np.int64)
            for start in range(first, last, block_rows):
                stop = min(start + block_rows, last)
                loss.write_gradients(y, margins, summary, pairs[: len(margins)], start, stop)
                self._measure_pairs(pairs, y, self.pair_rule, key, start, stop, largest)
                if finish is not None:
                    finish(start, stop)
            return largest

        parts = self._map_rows(write)
        return (parts[0] if len(parts) == 1 else np.max(parts, axis=0)).view(np.float64)

    def _map_rows(self, task: _RangeTask) -> list[Any]:
        min_rows = _MIN_PAIRS_PER_THREAD // len(self.rows.pairs)
        return map_ranges(task, self.targets.n_rows, self._n_threads, min_rows)

    def add_tree(self, output: int, grown: GrownTree, learning_rate: float) -> Tree:
        tree, in_range = grown.tree.copy(), not self.leaves.checks_leaves
        leaves = check_leaves(grown.leaves, self.targets.n_rows, len(tree.nodes), in_range=in_range)
        return self.leaves.add_tree(tree, leaves, output, float(learning_rate), self.rows)

    def score(self, metric: Metric) -> float:
        return self.targets.score(metric, self.to_host(), self._n_threads)

    def to_host(self) -> Array:
        return read_only(self.rows.margins.T)
