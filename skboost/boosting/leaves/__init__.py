"""The kinds of leaf. Each is a `LeafFitter` in a file of its own."""

from collections.abc import Callable

from skboost.backend import Targets, TreeParams
from skboost.boosting.leaves.base import LeafFitter
from skboost.boosting.leaves.linear import LinearLeaves
from skboost.boosting.leaves.quantiles import QuantileLeaves
from skboost.boosting.leaves.vectors import VectorLeaves
from skboost.boosting.schedule import Schedule
from skboost.inputs import Table


def choose_leaves(
    targets: Targets, params: TreeParams, schedule: Schedule, read_table: Callable[[], Table]
) -> LeafFitter | None:
    """Return the fitter that a schedule asks for, or None if any margins' own leaves will do."""
    if schedule.has_vector_leaves(targets.loss.n_outputs):
        quantiles = QuantileLeaves(targets, params) if targets.loss.refits_leaves else None
        return VectorLeaves(params, quantiles)
    if schedule.linear_tree:
        assert schedule.numeric_columns is not None
        return LinearLeaves(params, read_table(), schedule.numeric_columns)
    return None
