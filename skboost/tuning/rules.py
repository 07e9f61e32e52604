"""The rules that turn "auto" parameters into values: which pilots to run, and in what order."""

from collections.abc import Collection, Sequence
from typing import Any

from skboost.backend import Capability
from skboost.features.choice import CLEAR_GAIN, Candidate
from skboost.losses import Loss
from skboost.tuning.blend import blend_pilots
from skboost.tuning.effort import MANY_OUTPUTS
from skboost.tuning.pilots import Pilot, Trials, run_pilots
from skboost.tuning.plan import Plan

# The same rate * rounds as XGBoost's defaults, in smaller steps.
_UNSCORED_SCHEDULE = {"n_estimators": 300, "learning_rate": 0.1}
_FEW_ROWS = 20
# From here on, classes gain from more random trees with smaller leaves.
_MANY_LABELS = 200
_LARGE_GAIN = 10 * CLEAR_GAIN
# The share of the loss that deeper trees must gain before still deeper ones are tried.
_GAIN_OF_DEPTH = 0.02
# With many outputs, the share of the loss that a tree for each must gain to be worth its cost.
_GAIN_OF_SEPARATE_TREES = 0.05
# A deep tree with more outputs than this takes half a megabyte.
_MOST_OUTPUTS_IF_DEEP = 50

# The kinds of member. "penalty" multiplies reg_lambda. Random cuts add up to smooth curves, and
# they err in other places than the best cuts do, so the two blend well.
_VECTORS = {"multi_strategy": "multi_output_tree"}
_SHALLOW, _MIDDLE = {"max_depth": 2}, {"max_depth": 4}
_STANDARD, _DEEP = {"max_depth": 6}, {"max_depth": 9}
_SMOOTH_SHALLOW = {"extra_trees": True, "max_depth": 3, "colsample_bynode": 1.0}
_SMOOTH_MIDDLE = {"extra_trees": True, "max_depth": 4, "colsample_bynode": 0.6}
_SMOOTH_STANDARD = {"extra_trees": True, "max_depth": 6, "colsample_bynode": 1.0, "penalty": 2}
_SMOOTH_DAMPED = {"extra_trees": True, "max_depth": 6, "colsample_bynode": 1.0, "penalty": 5}
_SMOOTH_DEEP = {"extra_trees": True, "max_depth": 9, "colsample_bynode": 0.7, "penalty": 2}
_LINEAR = {"linear_tree": True}
_DAMPED = {"max_depth": 6, "penalty": 8}
_NARROW = {"max_depth": 9, "colsample_bynode": 0.2, "penalty": 5}
_OF_HIGH_EFFORT: list[dict[str, Any]] = [_DAMPED, _NARROW]
_OF_HIGH_EFFORT += [kind | _LINEAR for kind in (_SHALLOW, _MIDDLE, _SMOOTH_MIDDLE)]
_VECTORS_OF_HIGH_EFFORT: list[dict[str, Any]] = [_NARROW, _SMOOTH_DAMPED, _SMOOTH_DEEP]


def regularise(
    plan: Plan, loss: Loss, capabilities: Collection[Capability], n_rows: int, row_weight: float
) -> Plan:
    """Choose the "auto" values that need no pilot, for so many distinct rows of that weight."""
    has_many_labels = loss.n_classes is not None and n_rows >= _MANY_LABELS
    unsupported = {each.value for each in set(Capability).difference(capabilities)}
    plan = plan.replace(automatic=plan.automatic - unsupported)
    plan = plan.suggest(colsample_bynode=0.35 if has_many_labels else 0.5)
    if plan.params.feature_weights is not None:
        # Keep this share in every kind of tree: a larger one would also draw columns of no weight.
        plan = plan.replace(automatic=plan.automatic - {"colsample_bynode"})
    # Both penalties are in units of hessians. Under softmax, most of those are tiny, and a leaf of
    # a very small table could never collect one.
    least_weight = 0.01 if loss.link.over_classes else min(n_rows / _FEW_ROWS, 1.0)
    shrinkage = 1.0
    if loss.hessian_scale == "probability" and has_many_labels:
        least_weight *= 0.3
    elif loss.hessian_scale == "unit":
        shrinkage = min(max(0.03 * n_rows, 1.0), 6.0)
    elif loss.refits_leaves:
        # These leaves are quantiles, which reg_lambda does not shrink: it would only block splits.
        # They need more rows instead, since the quantile of a few can be an outlier.
        shrinkage, least_weight = 0.0, least_weight * min(max(0.01 * n_rows, 1.0), 3.0)
    return plan.suggest(
        min_child_weight=row_weight * least_weight, reg_lambda=row_weight * shrinkage
    )


def choose_plan(plan: Plan, candidates: Sequence[Candidate], trials: Trials | None) -> Plan:
    """Settle the rest of the "auto" parameters.

    Parameters
    ----------
    plan : Plan
    candidates : sequence of Candidate
        The ways to depart from ``plan.encoded_columns``.
    trials : Trials or None
        None if nothing can be scored.

    Returns
    -------
    Plan
        To run on all the training rows. If it has a patience, its rounds are only a limit.
    """
    if trials is None:
        # No pilot can check that a column which looks like noise has no interactions, so keep it.
        plan = _partition(plan, *(each.columns for each in candidates if each.is_noise))
        return plan.suggest(**_UNSCORED_SCHEDULE) if plan.chooses_rounds else plan
    if not plan.chooses_rounds:
        return _try_candidates(run_pilots([plan], trials)[0], candidates, trials).plan
    pilots = _try_kinds(plan, trials)
    best = min(pilots, key=lambda pilot: pilot.loss)
    winner = _try_candidates(best, candidates, trials)
    plan = plan.replace(encoded_columns=winner.plan.encoded_columns)
    if winner.beats(best, _LARGE_GAIN):
        # The column matters in interactions, which a node sees only if it is offered both sides.
        unsampled = plan.suggest(colsample_bynode=1.0)
        pilots = _try_kinds(unsampled if trials.allows(unsampled) else plan, trials)
    elif winner is not best:
        pilots = [winner if pilot is best else pilot for pilot in pilots]
    return blend_pilots(pilots, trials).replace(encoded_columns=plan.encoded_columns)


def _try_kinds(plan: Plan, trials: Trials) -> list[Pilot]:
    """Try a few kinds of tree in waves, each chosen by how the last ones did."""
    pilots: list[Pilot] = []

    def attempt(*kinds: dict[str, Any]) -> list[Pilot]:
        """Return a pilot for each kind. The first of all stands in for a kind that cannot run."""
        plans = [_make_kind(plan, kind) for kind in kinds]
        known, new = [each.plan.chosen() for each in pilots], []
        for own in plans:
            # Parameters that the user has fixed can make two kinds the same.
            if own.chosen() not in known and (not known or trials.allows(own)):
                known.append(own.chosen())
                new.append(own)
        pilots.extend(run_pilots(new, trials))
        return [pilots[known.index(own.chosen()) if own.chosen() in known else 0] for own in plans]

    if plan.effort.kinds == "one":
        return attempt(_MIDDLE)
    is_high = plan.effort.kinds == "many"
    if trials.n_outputs >= MANY_OUTPUTS and not is_high:
        kinds: list[dict[str, Any]] = [_STANDARD, _SMOOTH_STANDARD]
        kinds += [_DEEP] if trials.n_outputs <= _MOST_OUTPUTS_IF_DEEP else []
        middle, *_ = attempt(_MIDDLE, *(kind | _VECTORS for kind in kinds))
        shared = [each for each in pilots if each.plan.schedule.has_vector_leaves(trials.n_outputs)]
        if not all(middle.beats(each, _GAIN_OF_SEPARATE_TREES) for each in shared):
            return shared
    elif trials.n_outputs > 1:
        middle, vectors = attempt(_MIDDLE, _STANDARD | _VECTORS)
        if vectors.beats(middle):
            (deep,) = attempt(_DEEP | _VECTORS)
            attempt((_SMOOTH_DEEP if deep.beats(vectors) else _SMOOTH_MIDDLE) | _VECTORS)
        if vectors.beats(middle, _GAIN_OF_DEPTH) and (
            not is_high or trials.n_outputs >= MANY_OUTPUTS
        ):
            attempt(*(kind | _VECTORS for kind in _VECTORS_OF_HIGH_EFFORT if is_high))
            return pilots
    # Shallow trees cannot see that an interaction of a higher order is there to be found.
    # The shallowest cost little, and spare most tables a second wave.
    middle, smooth, damped, _ = attempt(_MIDDLE, _SMOOTH_SHALLOW, _SMOOTH_DAMPED, _SHALLOW)
    has_detail = middle.beats(smooth, _GAIN_OF_DEPTH / 2) or (
        damped.beats(middle, _GAIN_OF_DEPTH) and damped.beats(smooth, _GAIN_OF_DEPTH)
    )
    others = [_SMOOTH_DEEP if has_detail else _SMOOTH_MIDDLE, *_OF_HIGH_EFFORT] if is_high else []
    attempt(_DEEP if has_detail else _SHALLOW, *others)
    return pilots


def _make_kind(plan: Plan, kind: dict[str, Any]) -> Plan:
    return plan.suggest(**kind, reg_lambda=plan.params.reg_lambda * kind.get("penalty", 1))


def _try_candidates(best: Pilot, candidates: Sequence[Candidate], trials: Trials) -> Pilot:
    for candidate in candidates:
        (pilot,) = run_pilots([_partition(best.plan, candidate.columns)], trials)
        if pilot.beats(best, candidate.least_gain):
            best = pilot
    return best


def _partition(plan: Plan, *groups: frozenset[int]) -> Plan:
    columns = tuple(sorted(set(plan.encoded_columns).difference(*groups)))
    return plan.replace(encoded_columns=columns)
