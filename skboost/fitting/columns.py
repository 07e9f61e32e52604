"""Which columns a fit encodes, given its parameters, its tree method and any earlier fit."""

import functools

from skboost.backend import Capability
from skboost.features import choice
from skboost.features.encoding import Features, encode
from skboost.fitting.members import split_members
from skboost.fitting.start import Start
from skboost.model.forest import Forest
from skboost.tuning.folds import Folds
from skboost.tuning.plan import Plan

_NEEDED_TO_PARTITION = {Capability.CATEGORICAL, Capability.MISSING_VALUES}


def encode_columns(
    start: Start, plan: Plan, folds: Folds, capabilities: frozenset[Capability], *, holds_out: bool
) -> Features:
    """Return the rows on which to grow trees. With `holds_out`, they can be cut into folds."""
    forest, earlier = start.forest, start.earlier
    chooses = "target_statistics" in plan.automatic

    def larger_than(n_categories: int) -> tuple[int, ...]:
        return choice.find_large_columns(n_categories, forest.schema, start.rows.loss, plan.params)

    def find_candidates(informative: set[int], noise: set[int]) -> list[choice.Candidate]:
        if not (chooses and (informative or noise) and capabilities >= _NEEDED_TO_PARTITION):
            return []
        # A plain fit spends pilots only on columns that it would otherwise drop.
        informative = informative if plan.chooses_rounds else set()
        informative = informative - {folds.dependence.entity_column}
        n_categories = forest.schema.n_categories
        return choice.list_candidates(informative, noise, n_categories, folds.n_observations)

    wanted, suspects = plan.encoded_columns, None
    if chooses and plan.chooses_rounds:
        wanted, suspects = larger_than(choice.MOST_WITH_PILOTS), larger_than(choice.MOST_IF_NOISE)
    elif chooses:
        wanted = larger_than(choice.MOST_IN_PLAIN_FIT)
    encode_from = functools.partial(
        encode,
        start.cross_fitted_rows
        or (folds.keyed_rows if holds_out or wanted or suspects else start.rows),
        forest,
        wanted,
        suspects=suspects or (),
        # A column of text holds only a hash.
        unused=[*forest.schema.text_columns, *start.stale_columns],
        find_candidates=find_candidates,
        replays=not plan.blend,
        n_threads=plan.params.n_threads,
    )
    if (
        earlier is not None
        and earlier.rows_digest == start.rows_digest
        and not _tests_any(forest, earlier.first_cross_fitted_round, start.stale_columns)
        and (not plan.blend or split_members(forest[earlier.first_cross_fitted_round :], plan))
    ):
        features = encode_from(first_round=earlier.first_cross_fitted_round)
        if features.digest(features.encoded_columns) == earlier.statistics_digest:
            return features
    return encode_from(first_round=forest.n_rounds)


def _tests_any(forest: Forest, first_round: int, columns: tuple[int, ...]) -> bool:
    """Such rounds cannot be replayed on a table in which those columns are blank."""
    return bool(columns) and bool(forest[first_round:].importances("weight").take(columns).any())
