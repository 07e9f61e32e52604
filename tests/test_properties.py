"""What holds for any table and any parameters. SKBOOST_EXAMPLES asks for a longer search."""

import contextlib
import os
import pickle

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier

from skboost import load_model
from skboost.methods import Hist
from skboost.testing.inspection import depths_of, features_on_paths, predict, splits_of
from tests.problems import TASKS, problems

seeded = settings(
    max_examples=int(os.environ.get("SKBOOST_EXAMPLES", 40)),
    derandomize=True,
    database=None,
    deadline=None,  # The first example waits for the compiler.
    suppress_health_check=[HealthCheck.too_slow],
)
on_each_method = pytest.mark.parametrize("tree_method", ["hist", "exact"])
POINTWISE = [objective for objective in TASKS if not objective.startswith("rank:")]


@pytest.fixture(autouse=True)
def _same_examples_in_any_order(monkeypatch):
    """Hypothesis draws constants from the modules that earlier tests happened to import."""
    finder = "hypothesis.internal.conjecture.providers.is_local_module_file"
    with contextlib.suppress(AttributeError, ImportError):
        monkeypatch.setattr(finder, lambda path: False)


def margins_of(model, X):
    return model.predict(X, output_margin=True).reshape(X.shape[0], -1)


@on_each_method
@seeded
@given(problems())
def test_trees_are_valid_and_keep_their_limits(tree_method, problem):
    params, n_features = problem.params, problem.shape[1]
    model = problem.fit(problem.estimator(tree_method=tree_method))
    assert model.n_iter_ == params["n_estimators"]
    for tree in model.model_.trees:
        nodes, splits = tree.nodes, splits_of(tree)
        left, right = nodes["left"][splits], nodes["right"][splits]
        assert sorted([*left, *right]) == list(range(1, len(nodes)))
        assert (np.minimum(left, right) > splits).all()
        assert_array_equal(nodes["cover"][left] + nodes["cover"][right], nodes["cover"][splits])
        assert (nodes["cover"][1:] > 0).all()
        assert (nodes["cover"][1:] >= params["min_child_weight"]).all()
        assert (nodes["gain"][splits] >= params["gamma"]).all()
        assert depths_of(tree).max() <= (params["max_depth"] or np.inf)
        assert len(splits) + 1 <= (params["max_leaves"] or np.inf)
        largest_step = params["learning_rate"] * (params["max_delta_step"] or np.inf)
        assert np.abs(np.delete(nodes["value"], splits)).max() <= largest_step
        for used in features_on_paths(tree, n_features):
            path = set(np.flatnonzero(used).tolist())
            groups = params.get("interaction_constraints", [range(n_features)])
            assert len(path) <= 1 or any(path <= set(group) for group in groups)


@on_each_method
@seeded
@given(problems())
def test_margins_are_finite_sums_of_leaves_and_of_shap_values(tree_method, problem):
    model = problem.fit(problem.estimator(tree_method=tree_method))
    forest, X = model.model_, problem.X.astype(np.float64)
    for column in problem.params["categorical_features"]:
        codes = {value: code for code, value in enumerate(forest.schema.categories[column])}
        X[:, column] = [codes.get(value, np.nan) for value in X[:, column].tolist()]
    expected = np.tile(forest.intercept, (len(X), 1))
    for index, tree in enumerate(forest.trees):
        expected[:, index % forest.n_outputs] += predict(tree, X)
    assert np.isfinite(expected).all()
    assert_array_equal(margins_of(model, problem.X), expected)
    totals = model.shap_values(problem.X[:20]).sum(axis=-1).reshape(expected[:20].shape)
    assert_allclose(totals, expected[:20], atol=1e-9 * np.abs(forest.nodes["value"]).max())


@on_each_method
@seeded
@given(problems(constrain=True))
def test_a_monotone_constraint_holds_for_any_row(tree_method, problem):
    model = problem.fit(problem.estimator(tree_method=tree_method))
    grid = np.r_[-np.inf, np.linspace(-100, 100, 62), np.inf]
    X = problem.X[:20].astype(np.float64).repeat(len(grid), axis=0)
    X[:, 0] = np.resize(grid, len(X))
    steps = np.diff(margins_of(model, X).reshape(len(X) // len(grid), len(grid), -1), axis=1)
    assert (steps * problem.params["monotone_constraints"][0] >= 0).all()


@on_each_method
@seeded
@given(problems())
def test_threads_cache_storage_and_warm_starts_change_no_bit(tree_method, problem):
    expected = problem.fit(problem.estimator(tree_method=tree_method, n_jobs=1))
    other = Hist(histogram_cache_bytes=0) if tree_method == "hist" else tree_method
    resumed = problem.estimator(tree_method=other, n_jobs=2, n_estimators=1, warm_start=True)
    problem.fit(problem.fit(resumed).set_params(n_estimators=expected.n_estimators))
    assert resumed.model_ == expected.model_

    X = sparse.csr_array(problem.X.astype(np.float64))
    assert problem.fit(problem.estimator(tree_method=tree_method), X).model_ == expected.model_
    assert_array_equal(margins_of(expected, X), margins_of(expected, problem.X))


@on_each_method
@seeded
@given(problems(POINTWISE, weightings=["counts"]))
def test_integer_weights_equal_repeated_rows_in_any_order(tree_method, problem):
    # Sampling and cross-fitting go by a row's position.
    params = {"tree_method": tree_method, "subsample": 1.0, "target_statistics": False}
    rows = np.arange(len(problem.y)).repeat(problem.weights)
    np.random.default_rng(0).shuffle(rows)
    # A class whose rows all weigh 0 stays in classes_, which repeated rows cannot express.
    assume(
        not is_classifier(problem.estimator()) or set(problem.y[rows].flat) == set(problem.y.flat)
    )
    repeated = problem.fit(problem.estimator(**params), rows=rows, weighted=False)
    assert repeated.model_ == problem.fit(problem.estimator(**params)).model_


@seeded
@given(problem=problems())
def test_a_file_and_a_pickle_give_back_every_bit(tmp_path_factory, problem):
    model, path = problem.fit(problem.estimator()), tmp_path_factory.getbasetemp() / "any.json"
    model.save_model(path)
    for copy in (load_model(path), pickle.loads(pickle.dumps(model))):
        assert copy.model_ == model.model_
        assert copy.get_params() == model.get_params() | {"missing": copy.missing}
        assert np.isnan(copy.missing)
        assert_array_equal(copy.predict(problem.X), model.predict(problem.X), strict=True)
