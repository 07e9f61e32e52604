"""Settings that have no meaning together."""

from skboost.fitting.start import Start
from skboost.tuning.plan import Plan


def refuse_conflicts(plan: Plan, start: Start) -> None:
    """Raise a `ValueError` that names both settings, if any member of a plan has such a pair."""
    for _, member in plan.members():
        if conflict := find_conflict(member, start):
            raise ValueError(conflict)


def find_conflict(plan: Plan, start: Start) -> str | None:
    """Say what a plan's own settings ask in vain, or return None."""
    params, schedule, loss, forest = plan.params, plan.schedule, start.rows.loss, start.forest
    vectors, linear = "multi_strategy='multi_output_tree'", "linear_tree=True"
    has_vectors, is_dart = schedule.has_vector_leaves(loss.n_outputs), schedule.dropout is not None
    is_monotone = params.monotone_constraints is not None
    conflicts = [
        (has_vectors and schedule.linear_tree, vectors, linear),
        (has_vectors and is_monotone, vectors, "monotone_constraints"),
        (has_vectors and is_dart, vectors, "booster='dart'"),
        (schedule.linear_tree and is_monotone, linear, "monotone_constraints"),
        (schedule.linear_tree and is_dart, linear, "booster='dart'"),
        (schedule.linear_tree and loss.refits_leaves, linear, f"the objective {loss.name!r}"),
        (is_dart and plan.blend, "blend", "booster='dart'"),
        (
            is_dart and any(t.vectors is not None or t.terms is not None for t in forest.trees),
            "A continued model with vector or linear leaves",
            "booster='dart'",
        ),
    ]
    for holds, first, second in conflicts:
        if holds:
            return f"{first} cannot be combined with {second}. Leave one of them out."
    shares = schedule.colsample_bytree, params.colsample_bylevel, params.colsample_bynode
    if schedule.feature_weights is not None and min(shares) == 1:
        return (
            "feature_weights are the odds of being sampled, but every column is used. Set "
            "colsample_bytree, colsample_bylevel or colsample_bynode below 1."
        )
    return None
