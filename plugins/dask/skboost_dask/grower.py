"""The client's side of growing trees: what the core's boosting loop calls."""

import functools
import math
from collections.abc import Sequence

from skboost.backend import Array, Gradients, Grower, GrownTree, Margins, Sample, Tree
from skboost.backend.toolkit import Forest, Metric
from skboost_dask.histograms import HistogramBuilder, Setup, method_step
from skboost_dask.parts import ClusterParts
from skboost_dask.rows import Round
from skboost_dask.runner import StepRunner, new_name
from skboost_dask.search import TreeSearch
from skboost_dask.validation import ClusterScores


class ClusterGrower(Grower, Margins):
    """Grows `hist`'s trees on the workers, and keeps the margins there.

    A round takes the client a single round trip: gradients are computed as its trees are started,
    and the trees are added to the margins with whichever call comes next.

    Parameters
    ----------
    rows, features : ClusterParts
        The parts as `GrowingRows`, and as they were before binning.
    setup : Setup
    grown : Forest or None
        Trees to add to the margins first.
    """

    def __init__(
        self, rows: ClusterParts, features: ClusterParts, setup: Setup, grown: Forest | None
    ) -> None:
        self._rows, self._setup, self._coordinator = rows, setup, rows.caller
        self._builder, self._search = new_name(), new_name()
        self._trees: list[tuple[int, Tree]] = []
        if grown is not None:
            self._trees += zip(grown.tree_outputs.tolist(), grown.trees, strict=True)
        # The journal holds this very list, so new runners get the trees as they are by then.
        arguments = self._builder, rows.name, features.name, setup, self._trees
        rows.caller.record(self._builder, functools.partial(_make_builder, *arguments))
        self._scores = ClusterScores(rows, setup.weighting)
        self._earlier_traffic = rows.caller.traffic.copy()

    def compute_gradients(
        self, round_index: int, subsample: float = 1.0, key: int = 0
    ) -> list[Gradients]:
        """Return placeholders that say which gradients to compute."""
        request = Round(round_index, subsample, key)
        placeholder = Gradients(pairs=request, gradient_grid=math.nan, hessian_grid=math.nan)
        return [placeholder] * self._setup.n_trees

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow the tree of a loss with one output."""
        return self.grow_round([gradients], [sample])[0]

    def grow_round(
        self, gradients: Sequence[Gradients], samples: Sequence[Sample]
    ) -> list[GrownTree]:
        """Grow a round's trees. Their rows' leaves stay on the workers."""
        names = self._search, self._rows.name, self._builder
        step = functools.partial(_grow_round, *names, gradients[0].pairs, samples)
        return [GrownTree(tree, None) for tree in self._coordinator.call_root(step)]

    def add_tree(self, output: int, grown: GrownTree, learning_rate: float) -> Tree:
        """Scale a tree, and have it added to the margins."""
        tree = grown.tree.copy()
        tree.values[:] *= learning_rate
        self._trees.append((output, tree))
        self._coordinator.defer(method_step(self._builder, HistogramBuilder.add_tree, output, tree))
        return tree

    def score(self, metric: Metric) -> float:
        """Score the training rows."""
        return self._scores.score([metric])[0]

    def to_host(self) -> Array:
        """Refuse: the client's memory must not grow with the rows."""
        raise NotImplementedError("The margins of a fit on a cluster stay on its workers.")

    def close(self) -> None:
        """Free the margins, and log what growing the trees sent."""
        for name in (self._search, self._builder, self._rows.name):
            self._coordinator.forget(name)
        traffic = self._coordinator.traffic - self._earlier_traffic
        self._coordinator.report({"action": "grow", "trees": len(self._trees), **traffic})


def _make_builder(
    name: str,
    rows: str,
    features: str,
    setup: Setup,
    trees: Sequence[tuple[int, Tree]],
    runner: StepRunner,
) -> None:
    runner.store[name] = HistogramBuilder(runner, rows, features, setup)
    if trees:
        runner.store[name].catch_up(trees)
        runner.remembered.clear()


def _grow_round(
    name: str, rows: str, builder: str, round_: Round, samples: Sequence[Sample], root: StepRunner
) -> list[Tree]:
    if name not in root.store:
        root.flush()
        root.store[name] = TreeSearch(root, rows, builder, root.store[builder].setup)
    return root.store[name].grow_round(round_, samples)
