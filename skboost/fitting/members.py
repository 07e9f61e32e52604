"""Opening a run's members on the binned rows, each where an earlier fit left it."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from skboost.backend import TreeParams
from skboost.boosting import HostMargins, ValidationSet
from skboost.boosting.dropout import Dropout
from skboost.boosting.member import Member
from skboost.boosting.validation import BlendValidation, TrainingValidation
from skboost.datasets.contract import Dataset, PreparedRows
from skboost.datasets.margins import start_from
from skboost.datasets.part import Fold, Part
from skboost.features.encoding import Features
from skboost.fitting.start import Start
from skboost.model.forest import Forest
from skboost.runtime.compiling.compile import Array
from skboost.tuning.plan import Plan


class Binned(NamedTuple):
    """Prepared rows, and the parameters they were prepared for: as planned, and as widened."""

    rows: PreparedRows
    planned: TreeParams
    params: TreeParams


def open_members(
    stack: ExitStack,
    binned: Binned,
    start: Start,
    features: Features,
    plan: Plan,
    fold: Fold | None,
) -> tuple[list[Member], ValidationSet | None]:
    """Return the members of a plan, and the rows of `fold` under all of them together."""
    translation, forest = features.translate(plan.encoded_columns), start.forest
    replay = (lambda forest: forest) if translation is None else translation.replay
    earlier = split_members(forest[features.first_round :], plan) if plan.blend else []
    members, held_out = [], []
    for index, (weight, own) in enumerate(plan.members()):
        params = own.params if translation is None else translation.adapt(own.params)
        # The grower that binned the rows must be idle while others share them, so each member
        # of a blend gets a new one.
        params = binned.params if own.params is binned.planned and not plan.blend else params
        grown = replay(earlier[index]) if earlier else None
        run = stack.enter_context(binned.rows.open(params, own.schedule, fold, grown))
        dropout = None
        if (rule := own.schedule.dropout) is not None:
            assert isinstance(run.margins, HostMargins)
            first = features.first_round
            leaves = [
                *_find_leaves(start.rows, forest[:first]),
                *_find_leaves(features.rows, replay(forest[first:])),
            ]
            base = np.hstack(start.rows.parts.collect(_find_base, forest[:0]))
            dropout = Dropout(rule, run.margins, forest, base, leaves)
        member = Member(
            run.grower,
            run.margins,
            own.schedule,
            forest.schema,
            translation=translation,
            weight=weight,
            dropout=dropout,
            trusts_margins=run.trusts_margins,
        )
        members.append(member)
        held_out.append(run.held_out)
    if fold is None or not plan.blend:
        return members, held_out[0]
    if not (isinstance(held_out[0], TrainingValidation) and held_out[0].held_out):
        raise ValueError(
            "Here, early stopping of a blend needs its own rows. Pass X_val and y_val, or set "
            "blend=None."
        )
    margins = [(member.weight, member.margins) for member in members]
    return members, BlendValidation(margins, held_out[0].held_out)


def split_members(forest: Forest, plan: Plan) -> list[Forest]:
    """Return each member's own trees, unweighted; none unless this plan's blend grew the forest."""
    owners, weights = [], []
    for index, (weight, own) in enumerate(plan.members()):
        n_trees = 1 if own.schedule.has_vector_leaves(forest.n_outputs) else forest.n_outputs
        owners += [index] * n_trees * own.schedule.num_parallel_tree
        weights += [weight] * n_trees * own.schedule.num_parallel_tree
    if not forest.n_rounds or forest.tree_weights.tolist() != weights * forest.n_rounds:
        return []
    trees, owner_of_tree = forest.trees, np.tile(owners, forest.n_rounds)
    return [
        Forest(
            [trees[position] for position in np.flatnonzero(owner_of_tree == index)],
            forest.intercept,
            forest.schema,
        )
        for index in range(owners[-1] + 1)
    ]


def _find_leaves(rows: Dataset, forest: Forest) -> Iterator[Array]:
    """Yield each row's leaf, tree by tree."""
    if forest.n_trees:
        yield from np.vstack(rows.parts.collect(_apply, forest)).T


def _apply(part: Part, forest: Forest) -> Array:
    table = part.table.gather(forest.n_features)
    return forest.apply(table.X, absent_is_missing=table.absent_is_missing)


def _find_base(part: Part, forest: Forest) -> Array:
    return start_from(part, forest).starting_margins()
