"""The client's side of growing trees: what the core's boosting loop calls."""

import dataclasses
import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from skboost.backend import (
    Array,
    Bins,
    Gradients,
    Grower,
    GrownTree,
    Loss,
    Margins,
    Metric,
    Sample,
    Targets,
    TrainingData,
    Tree,
    TreeParams,
    Weighting,
    choose_binning_rows,
    find_bins_in_sample,
    find_missing,
    lay_out_histogram,
)
from skboost_dask.driver import Driver, Round, on_share
from skboost_dask.member import Member
from skboost_dask.pieces import Pieces, reduce_step
from skboost_dask.shard import Shard
from skboost_dask.share import Setup, Share
from skboost_dask.sums import Scores

Prepared = tuple[TrainingData, Targets]


class ClusterGrower(Grower, Margins):
    """Grows `hist`'s trees on the workers, and keeps the margins there.

    A round takes the client a single round trip: gradients are computed as its trees are started,
    and the trees are added to the margins with whichever call comes next.
    """

    def __init__(
        self, rows: Pieces, loss: Loss, weighting: Weighting, params: TreeParams, cache_bytes: int
    ) -> None:
        """Bin `rows`, whose values are those of `HostDataset.prepare`."""
        team = self._team = rows.team
        bins = team.lead(functools.partial(_find_bins, rows.name, weighting.n_rows, params))
        setup = Setup(params, bins, lay_out_histogram(bins, weighting.n_rows), loss.n_outputs)
        self._shards = rows.derive(_make_shard, setup)
        self._share, self._driver = team.new_name(), team.new_name()
        driver = Driver((self._shards.name, self._share), setup, loss, weighting, cache_bytes)
        team.record(
            self._share, functools.partial(_make_share, self._shards.name, self._share, setup)
        )
        team.record(self._driver, functools.partial(_keep, self._driver, driver))
        self._scores = Scores(self._shards, Shard.score_terms, weighting)
        self._n_outputs, self._n_trees = loss.n_outputs, 0
        self._earlier_traffic = team.traffic.copy()

    def compute_gradients(
        self, round_index: int, subsample: float = 1.0, key: int = 0
    ) -> list[Gradients]:
        """Return placeholders that say which gradients to compute."""
        request = Round(round_index, subsample, key)
        placeholder = Gradients(pairs=request, gradient_grid=math.nan, hessian_grid=math.nan)
        return [placeholder] * self._n_outputs

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow the tree of a loss with one output."""
        return self.grow_round([gradients], [sample])[0]

    def grow_round(
        self, gradients: Sequence[Gradients], samples: Sequence[Sample]
    ) -> list[GrownTree]:
        """Grow a round's trees. Their rows' leaves stay on the workers."""
        step = functools.partial(_grow_round, self._driver, gradients[0].pairs, samples)
        trees = self._team.lead(step)
        self._n_trees += len(trees)
        return [GrownTree(tree, None) for tree in trees]

    def add_tree(self, output: int, grown: GrownTree, learning_rate: float) -> Tree:
        """Scale a tree, and have it added to the margins."""
        tree = grown.tree.copy()
        tree.nodes["value"] *= learning_rate
        self._team.record(self._share, on_share(self._share, Share.add_tree, output, tree))
        return tree

    def score(self, metric: Metric) -> float:
        """Score the training rows."""
        return self._scores([metric])[0]

    def to_host(self) -> Array:
        """Refuse: the client's memory must not grow with the rows."""
        raise NotImplementedError("The margins of a fit on a cluster stay on its workers.")

    def close(self) -> None:
        """Free the bins and margins, and log what growing the trees sent."""
        team = self._team
        for name in (self._driver, self._share, self._shards.name):
            team.forget(name)
        team.report(
            {"action": "grow", "trees": self._n_trees, **team.traffic - self._earlier_traffic}
        )


def _find_bins(name: str, n_rows: int, params: TreeParams, root: Member) -> Bins:
    """Run on the root, so that not even the sample visits the client."""
    step = reduce_step(
        name, operator.add, _sample_rows, n_rows, dataclasses.replace(params, n_threads=1)
    )
    parts, has_missing = zip(*root.call(step, operator.add), strict=True)
    sample = TrainingData(
        X=np.concatenate([part.X for part in parts]),
        n_categories=parts[0].n_categories,
        weights=None if parts[0].weights is None else np.concatenate([p.weights for p in parts]),
    )
    params = dataclasses.replace(params, n_threads=root.n_threads)
    return find_bins_in_sample(sample, np.any(has_missing, axis=0), params)


def _sample_rows(
    piece: Prepared, n_rows: int, params: TreeParams
) -> list[tuple[TrainingData, Array]]:
    data, first = piece[0], piece[1].first_row
    rows = choose_binning_rows(n_rows, params, first, first + data.n_rows) - first
    weights = None if data.weights is None else data.weights[rows]
    sample = dataclasses.replace(data, X=data.X.take(rows, axis=0), weights=weights)
    return [(sample, find_missing(data, 1))]


def _make_shard(number: int, piece: Prepared, setup: Setup) -> Shard:
    return Shard(piece[0].X, piece[1], setup.bins, setup.layout, setup.params)


def _make_share(shards: str, name: str, setup: Setup, member: Member) -> None:
    member.store[name] = Share(list(member.store[shards].values()), setup, member.n_threads)


def _keep(name: str, value: Any, member: Member) -> None:
    member.store[name] = value


def _grow_round(name: str, round_: Round, samples: Sequence[Sample], root: Member) -> list[Tree]:
    if name not in root.store:
        root.flush()
    return root.store[name].grow_round(root, round_, samples)
