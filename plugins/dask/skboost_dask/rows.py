"""One part of the training rows while trees grow: its margins, its gradients and its nodes."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from skboost.backend import Array, GrownTree, Targets, Tree, TreeParams
from skboost.backend.toolkit import BinnedRows, Frontier
from skboost.boosting import ConstantLeaves, HostMargins, VectorLeaves
from skboost.estimators import Fold
from skboost_dask.binning import BinnedPart
from skboost_dask.quantiles import GroupedValues

_PROBE_ROWS = 100


class Round(NamedTuple):
    """The arguments of `Margins.compute_gradients`."""

    number: int
    subsample: float
    key: int


class GrowingRows:
    """A part's rows in one run of the boosting loop.

    Attributes
    ----------
    targets : Targets
    trees : list of BinnedRows
        The rows by the nodes of each of a round's trees.
    """

    def __init__(
        self, binned: BinnedPart, params: TreeParams, fold: Fold | None, has_vectors: bool
    ) -> None:
        part, self._table = binned
        self.targets, self.trees = part.targets(fold), list[BinnedRows]()
        self._scored = self.targets
        self._positions: slice | Array = slice(None)
        if fold is not None:
            held = part.held_out(fold)
            self._positions = positions = np.flatnonzero(np.asarray(held.weights))
            arrays = {name: getattr(held, name) for name in ("y", "weights", "groups")}
            arrays = {name: each[positions] for name, each in arrays.items() if each is not None}
            self._scored = Targets(loss=held.loss, weighting=held.weighting, **arrays)
        params = dataclasses.replace(params, n_threads=1)
        # Trees arrive with their final values, even if the loss refits its leaves.
        self._leaves = VectorLeaves(params) if has_vectors else ConstantLeaves(params)
        self._margins = HostMargins(self.targets, params, self._leaves)
        self._pairs: list[Array] = []

    def allocate(self, frontiers: Sequence[Frontier]) -> None:
        """Follow these frontiers, one for each output."""
        self.trees = [BinnedRows(self._table, frontier) for frontier in frontiers]

    def scale_terms(self) -> Iterator[tuple[Array, Array | None]]:
        """Yield the terms of the loss's summary."""
        rows, margins = self.targets.rows, self._margins.to_host().T
        return ((each, rows.weights) for each in self.targets.loss.scale_terms(rows.y, margins))

    def write_gradients(self, round_: Round, grids: list[float], summary: Any) -> Array:
        """Compute the gradients, and return the largest. Without a summary, make the part's own."""
        if summary is None:
            summary = self._summarize(round_.number)
        gradients, largest = self._margins.write_gradients(grids, summary, *round_[1:])
        self._pairs = [each.pairs for each in gradients]
        return largest

    def start_tree(self, output: int) -> tuple[float, float]:
        """Give all rows to a tree's root, and return the sums of their pairs."""
        return self.trees[output].start(self._pairs[output])

    def group_residuals(self, output: int) -> GroupedValues:
        """Return the residuals by their leaves in a complete tree. Unsampled rows weigh nothing."""
        y, rounded = self.targets.rows.y, self.targets.loss.leaf_weights(self.targets.rows, output)
        own = output % len(self.trees)
        return GroupedValues(
            y[output % len(y)] - self._margins.to_host()[:, output],
            self.trees[own].find_leaves(),
            rounded * (self._pairs[own][:, 1] > 0),
        )

    def weigh_leaves(self, output: int, n_nodes: int) -> Array:
        """Return the sums that decide whether a far quantile is trusted."""
        _, leaves, weights = self.group_residuals(output)
        scales, margins = self.targets.loss.target_scales, self._margins.to_host()[:, output]
        return scales.weigh_leaves(output, leaves, weights, margins, n_nodes)

    def sum_by_leaf(self, n_nodes: int) -> Array:
        """Return each output's sums in the leaves of a complete tree of vectors."""
        assert isinstance(self._leaves, VectorLeaves)
        return self._leaves.sum_by_leaf(self.trees[0].find_leaves(), n_nodes, self._margins.rows)

    def add_tree(self, output: int, tree: Tree, leaves: Array) -> None:
        """Add a tree, as the model stores it, to the margins."""
        self._margins.add_tree(output, GrownTree(tree, leaves), 1.0)

    def read_scored(self) -> tuple[Targets, Array]:
        """Return the targets and the margins of the fold's rows, or of all if there is no fold."""
        return self._scored, self._margins.to_host()[self._positions]

    def _summarize(self, round_index: int) -> Array:
        loss, rows, margins = self.targets.loss, self.targets.rows, self._margins.to_host().T
        try:
            pairs = loss.summarize(rows, margins, 1)
        except ValueError as error:
            raise ValueError(
                f"In round {round_index} the objective failed on the {self.targets.n_rows} rows "
                f"from row {self.targets.first_row} on: {error}"
            ) from error
        if loss.is_function:
            count = min(_PROBE_ROWS, (self.targets.n_rows + 1) // 2)
            alone = expected = pairs[:, : 2 * count]
            with contextlib.suppress(ValueError):  # So few rows may have no positive hessian.
                alone = loss.summarize(rows._replace(y=rows.y[:, :count]), margins[:, :count], 1)
            if not np.array_equal(alone, expected):
                raise ValueError(
                    "On a cluster the objective function is called for each partition, but a row's "
                    "gradient changes with the rows beside it. Compute it from that row alone, or "
                    "fit on one machine."
                )
        return pairs
