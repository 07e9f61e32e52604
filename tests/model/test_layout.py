"""Forests whose trees have their own rounds, outputs and weights, and leaves of each kind."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skboost.model.forest import Forest
from skboost.model.predict import add_round
from skboost.model.schema import Schema
from tests.model.forests import (
    MIXTURES,
    SCHEMA,
    add_leaves,
    mixed_forest,
    random_forest,
    random_rows,
)


@pytest.mark.parametrize("kinds", MIXTURES)
@pytest.mark.parametrize("n_rows", [0, 1, 50, 300])
def test_margins_are_weighted_leaves_added_in_tree_order(kinds, n_rows):
    forest, X = mixed_forest(*kinds), random_rows(n_rows)
    expected = add_leaves(forest, X)
    assert_array_equal(forest.predict_margins(X), expected)
    assert_array_equal(forest.predict_margins(sparse.csr_array(X)), expected)
    assert_array_equal(forest.flatten().predict_margins(X), expected)


@pytest.mark.parametrize("kinds", MIXTURES)
def test_stages_ranges_and_slices_count_rounds_rather_than_trees(kinds):
    forest, X = mixed_forest(*kinds), random_rows(30)
    stages = list(forest.staged_margins(X))
    assert (len(stages), forest.n_rounds, forest[1:3].n_trees) == (4, 4, 5)
    for stop, stage in enumerate(stages, 1):
        assert_array_equal(stage, add_leaves(forest[:stop], X))
        assert_array_equal(stage, forest.predict_margins(X, iteration_range=(0, stop)))
    assert_array_equal(forest.apply(X, iteration_range=(1, 3)), forest.apply(X)[:, 3:8])
    rest = forest[2:]
    layout = rest.tree_rounds, rest.tree_outputs, rest.tree_weights
    assert forest[:2].extend(rest.trees, *layout) == forest == pickle.loads(pickle.dumps(forest))


def test_a_tree_of_vectors_is_a_whole_round_by_default():
    trees, X = mixed_forest("vectors").trees, random_rows(30)
    forest = Forest([trees[2], trees[0], trees[1], trees[3]], [0, 0, 0], SCHEMA).extend([trees[7]])
    assert forest.tree_rounds.tolist() == [0, 1, 1, 1, 2]
    assert forest.tree_outputs.tolist() == [0, 0, 1, 2, 0]
    add_round([trees[2]], X, margins := np.zeros((30, 3)))
    assert_array_equal(margins, add_leaves(forest[:1], X))


def test_members_of_unequal_length_combine_round_by_round():
    members, X = [random_forest([5] * 2, seed=1), random_forest([7] * 4, seed=2)], random_rows(30)
    stages = Forest.combine(members, [0.25, 0.75]).staged_margins(X)
    for stop, stage in zip(range(1, 5), stages, strict=True):
        short, long = (member[:stop].predict_margins(X) for member in members)
        assert_allclose(stage, 0.25 * short + 0.75 * long)
    with pytest.raises(ValueError, match="columns and outputs"):
        Forest.combine([members[0], random_forest(n_outputs=2)], [1, 1])


@pytest.mark.parametrize("kind", ["weight", "gain", "total_gain", "cover"])
def test_an_average_of_equal_members_has_their_importances(kind):
    forest = random_forest()
    average = Forest.combine([forest] * 3, [0.2, 0.3, 0.5])
    assert_allclose(average.importances(kind), forest.importances(kind))


def test_the_frame_shows_what_each_leaf_adds():
    forest = mixed_forest("vectors", "terms")
    frame, trees, weights = forest.to_frame(), forest.trees, forest.tree_weights
    roots = frame[frame["node"] == 0].set_index("tree")
    assert_array_equal(roots["round"], forest.tree_rounds)
    assert_array_equal(roots["output"], forest.tree_outputs)
    assert roots.loc[1, "value"] == weights[1] * trees[1].nodes["value"][0]
    assert roots.loc[1, "slopes"]["unused"] == weights[1] * trees[1].terms["slope"][-1]
    assert_array_equal(roots.loc[2, "value"], weights[2] * trees[2].vectors[0])


def test_forests_differ_by_their_weights_vectors_and_terms():
    forests = [mixed_forest(*kinds).replace(weights=[1] * 11) for kinds in MIXTURES]
    trees = forests[1].trees
    trees[2] = replace(trees[2], vectors=-trees[2].vectors)
    assert forests[1] != forests[1].replace(trees=trees)
    assert forests[0] not in [*forests[1:], forests[0].replace(weights=[2] * 11)]


def test_new_categories_go_where_missing_values_go_in_old_trees():
    forest, X = random_forest(features=(0, 1, 4)), random_rows(400)
    X[:, [1, 4]] = np.random.default_rng(0).integers([9, 300], size=(400, 2))
    more = {1: tuple("abcdefghi"), 4: tuple(range(1000, 1300))}
    extended = forest.with_schema(Schema.from_columns(6, categories=more, names=SCHEMA.names))
    before = np.where([np.inf, 5, np.inf, np.inf, 150, np.inf] <= X, np.nan, X)
    before[:, [0, 2, 3, 5]] = X[:, [0, 2, 3, 5]]
    assert_array_equal(extended.predict_margins(X), forest.predict_margins(before))
    assert (forest.predict_margins(X) != forest.predict_margins(before)).any()


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ({"rounds": [1, 1]}, "count from 0"),
        ({"rounds": [0, 2]}, "skip none"),
        ({"rounds": [0, 0.5]}, "rounds must hold one int64"),
        ({"outputs": [0, 2]}, "output is not among"),
        ({"outputs": [-1, 0]}, "output is not among"),
        ({"weights": [1]}, "for each of 2 trees"),
        ({"weights": [1, np.nan]}, "must be finite"),
    ],
)
def test_a_wrong_layout_is_refused(layout, cause):
    with pytest.raises(ValueError, match=cause):
        Forest(random_forest([2, 3]).trees, [0, 0], SCHEMA, **layout)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("leaf", 0, "belong to its leaves"),
        ("leaf", 99, "belong to its leaves"),
        ("feature", 6, "column of numbers"),
        ("feature", 1, "column of numbers"),
        ("slope", np.inf, "must be finite"),
        ("low", np.nan, "at most its high"),
    ],
)
def test_a_wrong_term_is_refused(field, value, cause):
    tree = mixed_forest("terms").tree(0).copy()
    tree.terms[field][0] = value
    with pytest.raises(ValueError, match=cause):
        Forest([tree], [0], SCHEMA)


def test_vectors_must_fit_their_tree_and_their_forest():
    tree = mixed_forest("vectors").tree(2)
    with pytest.raises(ValueError, match="a row for each node"):
        Forest([replace(tree, vectors=tree.vectors[1:])], [0, 0, 0], SCHEMA)
    with pytest.raises(ValueError, match="output is not among"):
        Forest([tree], [0, 0, 0], SCHEMA, [0], [1])
