"""The rules that every tree must keep, whichever splits its method chooses.

A rule is a generator of findings. They run in order, so a cause is named before its effects.
"""

from collections.abc import Callable, Iterator

import numpy as np

from skboost.backend import LEAF, Array, GrownTree
from skboost.model.check import check_tree
from skboost.testing.cases import Case
from skboost.testing.failure import ConformanceError
from skboost.testing.inspection import (
    depths_of,
    features_on_paths,
    predict,
    rows_by_node,
    splits_of,
)

# Wide enough for a method that does its arithmetic in another order, or in float32.
_TOLERANCE = 1e-5


class _Evidence:
    """A well-formed tree, and what its own splits imply for the rows of a case."""

    def __init__(self, case: Case, grown: GrownTree) -> None:
        self.case, self.params = case, case.params
        self.tree, self.nodes, self.splits = grown.tree, grown.tree.nodes, splits_of(grown.tree)
        self.claimed_leaves = np.asarray(grown.leaves)
        self.leaves = np.empty(len(case.X), np.int64)
        self.sampled_rows: list[Array] = []
        for position, rows in rows_by_node(self.tree, case.X):
            self.leaves[rows] = position
            self.sampled_rows.append(rows[case.pairs[rows, 1] > 0])
        sums = np.array([case.pairs[rows].sum(axis=0) for rows in self.sampled_rows])
        self.gradient, self.hessian = sums.T
        self.values, self.scores = self._solve_nodes()

    def _solve_nodes(self) -> tuple[Array, Array]:
        """Work out the split rule again, so that the kit can also check the toolkit."""
        params, gradient = self.params, self.gradient
        curvature = np.where(self.hessian > 0, self.hessian + params.reg_lambda, 1.0)
        values = -np.sign(gradient) * np.maximum(abs(gradient) - params.reg_alpha, 0) / curvature
        if params.max_delta_step > 0:
            values = values.clip(-params.max_delta_step, params.max_delta_step)
        losses = gradient * values + curvature * values**2 / 2 + params.reg_alpha * abs(values)
        return values, -2 * losses

    def column(self, split: int) -> Array:
        """Return the values that a split tests, of its node's sampled rows."""
        return self.case.X[self.sampled_rows[split], self.nodes["feature"][split]]


Rule = Callable[[_Evidence], Iterator[str]]
_RULES: dict[str, Rule] = {}


def _rule(statement: str) -> Callable[[Rule], Rule]:
    return lambda rule: _RULES.setdefault(statement, rule)


def audit(case: Case, grown: object, *, sets_leaf_values: bool = False) -> None:
    """Raise a `ConformanceError` for the first rule that a result of `grow` breaks."""
    statement = "grow must return a GrownTree that holds a valid tree."
    if not isinstance(grown, GrownTree):
        raise ConformanceError(statement, f"It returned a {type(grown).__name__}.", str(case))
    try:
        check_tree(grown.tree, case.category_counts)
    except ValueError as error:
        raise ConformanceError(statement, str(error), str(case)) from None
    evidence = _Evidence(case, grown)
    for statement, rule in _RULES.items():
        for finding in () if sets_leaf_values and rule is _values else rule(evidence):
            raise ConformanceError(statement, finding, str(case))


@_rule("GrownTree.leaves must give every row, sampled or not, the leaf that prediction reaches.")
def _leaf_map(seen: _Evidence) -> Iterator[str]:
    claimed = seen.claimed_leaves
    if claimed.shape != seen.leaves.shape or claimed.dtype.kind not in "iu":
        yield f"It has the shape {claimed.shape} and the dtype {claimed.dtype}."
        return
    wrong = np.flatnonzero(claimed != seen.leaves)
    for row in wrong:
        kind = "Row" if seen.case.pairs[row, 1] > 0 else "The unsampled row"
        values = ", ".join(map(str, seen.case.X[row]))
        yield (
            f"{kind} {row}, [{values}], is mapped to node {claimed[row]} but reaches node "
            f"{seen.leaves[row]}. In all, {len(wrong)} rows differ."
        )


@_rule("Every child must hold a sampled row.")
def _no_empty_child(seen: _Evidence) -> Iterator[str]:
    for node in 1 + np.flatnonzero(seen.hessian[1:] == 0):
        yield f"Node {node} holds none."


@_rule("A node's cover must be the sum of its rows' hessians, which carry the sample weights.")
def _covers(seen: _Evidence) -> Iterator[str]:
    covers = seen.nodes["cover"]
    for node in np.flatnonzero(abs(covers - seen.hessian) > _TOLERANCE * seen.hessian):
        yield f"Node {node} has the cover {covers[node]}, and the sum is {seen.hessian[node]}."


@_rule("No value may exceed max_delta_step.")
def _max_delta_step(seen: _Evidence) -> Iterator[str]:
    values = seen.nodes["value"]
    for node in np.flatnonzero(abs(values) > (seen.params.max_delta_step or np.inf)):
        yield f"Node {node} has the value {values[node]}."


@_rule("A node's value must be the regularised Newton step of its rows, as from leaf_values.")
def _values(seen: _Evidence) -> Iterator[str]:
    values, expected = seen.nodes["value"], seen.values
    wrong = abs(values - expected) > _TOLERANCE * (abs(expected) + abs(expected).mean())
    for node in np.flatnonzero(wrong & ~_is_constrained(seen)):
        yield (
            f"Node {node} has the value {values[node]}, and its sums ({seen.gradient[node]}, "
            f"{seen.hessian[node]}) give {expected[node]}."
        )


@_rule("A split's gain must be its children's scores less its own, as from split_gains.")
def _gains(seen: _Evidence) -> Iterator[str]:
    constrained = _is_constrained(seen)
    for split in seen.splits:
        node = seen.nodes[split]
        children = seen.scores[node["left"]] + seen.scores[node["right"]]
        expected = children - seen.scores[split]
        if abs(node["gain"] - expected) > _TOLERANCE * children and not constrained[node["left"]]:
            yield f"Node {split} has the gain {node['gain']}, and its sums give {expected}."


def _is_constrained(seen: _Evidence) -> Array:
    """Mark the nodes whose values a monotone constraint may have moved."""
    directions = seen.params.monotone_constraints
    if directions is None:
        return np.zeros(len(seen.nodes), np.bool_)
    return features_on_paths(seen.tree, len(directions)) @ (directions != 0)


@_rule("No split may gain less than gamma.")
def _gamma(seen: _Evidence) -> Iterator[str]:
    gains = seen.nodes["gain"]
    for split in seen.splits[gains[seen.splits] < seen.params.gamma]:
        yield f"Node {split} gains {gains[split]}."


@_rule("No child may have fewer sampled rows than min_child_samples.")
def _min_child_samples(seen: _Evidence) -> Iterator[str]:
    for node, rows in enumerate(seen.sampled_rows[1:], 1):
        if 0 < len(rows) < seen.params.min_child_samples:
            yield f"Node {node} has {len(rows)}."


@_rule("No child may have a sum of hessians below min_child_weight.")
def _min_child_weight(seen: _Evidence) -> Iterator[str]:
    for node in 1 + np.flatnonzero(seen.hessian[1:] < seen.params.min_child_weight):
        yield f"Node {node} has {seen.hessian[node]}."


@_rule("No leaf may be deeper than max_depth.")
def _max_depth(seen: _Evidence) -> Iterator[str]:
    depth = depths_of(seen.tree).max()
    if 0 < seen.params.max_depth < depth:
        yield f"The tree has the depth {depth}."


@_rule("No tree may have more than max_leaves leaves.")
def _max_leaves(seen: _Evidence) -> Iterator[str]:
    n_leaves = np.count_nonzero(seen.nodes["feature"] == LEAF)
    if 0 < seen.params.max_leaves < n_leaves:
        yield f"The tree has {n_leaves}."


@_rule("A tree may split only on the columns in Sample.features.")
def _sampled_features(seen: _Evidence) -> Iterator[str]:
    if (allowed := seen.case.features) is not None:
        features = seen.nodes["feature"]
        for split in seen.splits[~allowed[features[seen.splits]]]:
            yield f"Node {split} splits column {features[split]}."


@_rule("Where a node's sampled rows have no missing value, NaN must follow the heavier child.")
def _unseen_missing(seen: _Evidence) -> Iterator[str]:
    for split in seen.splits:
        node = seen.nodes[split]
        left, right = seen.hessian[node["left"]], seen.hessian[node["right"]]
        if node["missing_go_to_left"] != (left >= right) and not np.isnan(seen.column(split)).any():
            yield (
                f"Node {split} has missing_go_to_left={node['missing_go_to_left']}, with covers of "
                f"{left} on the left, which wins a tie, and {right} on the right."
            )


@_rule("A categorical column must be split by a set of categories, since codes have no order.")
def _category_sets(seen: _Evidence) -> Iterator[str]:
    for split in _categorical_splits(seen):
        if seen.nodes["category_words"][split] == 0:
            yield f"Node {split} splits column {seen.nodes['feature'][split]} by a threshold."


@_rule("A set of categories must respect max_cat_to_onehot and max_cat_threshold.")
def _category_limits(seen: _Evidence) -> Iterator[str]:
    params = seen.params
    for split in _categorical_splits(seen):
        n_categories = seen.case.category_counts[seen.nodes["feature"][split]]
        # Rare categories may then share a bin, and count as one.
        if n_categories >= params.max_bin:
            continue
        codes = np.unique(seen.column(split))
        n_left = np.isin(codes, seen.tree.left_categories(split)).sum()
        n_right = np.count_nonzero(~np.isnan(codes)) - n_left
        limit = 1 if n_categories < params.max_cat_to_onehot else params.max_cat_threshold
        if min(n_left, n_right) > limit:
            yield f"Node {split} parts {n_left} categories from {n_right}; the limit is {limit}."


def _categorical_splits(seen: _Evidence) -> Array:
    return seen.splits[seen.case.category_counts[seen.nodes["feature"][seen.splits]] > 0]


@_rule("Predictions must follow monotone_constraints.")
def _monotone(seen: _Evidence) -> Iterator[str]:
    if (directions := seen.params.monotone_constraints) is None:
        return
    # Mixing the columns reaches corners that hold no training row.
    probes = np.random.default_rng(0).permuted(seen.case.X, axis=0)[:200].astype(np.float64)
    for feature in np.flatnonzero(directions):
        cuts = np.unique(seen.nodes["threshold"][seen.nodes["feature"] == feature])
        steps = np.r_[cuts, np.inf]
        X = probes.repeat(len(steps), axis=0)
        X[:, feature] = np.tile(steps, len(probes))
        curves = predict(seen.tree, X).reshape(len(probes), -1)
        for probe, cut in np.argwhere(directions[feature] * np.diff(curves) < 0):
            yield (
                f"As column {feature} of the row {probes[probe].tolist()} passes {cuts[cut]}, the "
                f"prediction goes from {curves[probe, cut]} to {curves[probe, cut + 1]}."
            )


@_rule("The features on a path must be the same, or lie in one group of interaction_constraints.")
def _interactions(seen: _Evidence) -> Iterator[str]:
    if (groups := seen.params.interaction_constraints) is not None:
        for node, used in enumerate(features_on_paths(seen.tree, groups.shape[1])):
            if used.sum() > 1 and not groups[:, used].all(axis=1).any():
                yield f"The path to node {node} tests the columns {np.flatnonzero(used).tolist()}."
