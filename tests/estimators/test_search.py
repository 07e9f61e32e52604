import doctest
import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, SKBoostSearchCV
from skboost.methods import Hist
from tests.estimators.doubles import Stumps

ROUNDS = {"n_estimators": [2, 6, 0, 4]}
GROUPS, WEIGHTS = np.arange(600) % 20, np.arange(600) % 3


def assert_same_search(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        actual = ours.cv_results_[key]
        if key.startswith("param"):
            assert list(map(str, actual)) == list(map(str, expected))
        elif not key.endswith("_time"):
            assert_array_equal(actual, expected, strict=True)
    fitted = {name for name in vars(theirs) if name.endswith("_")}
    assert fitted == {name for name in vars(ours) if name.endswith("_")}
    for name in fitted & {"best_index_", "best_score_", "multimetric_", "n_splits_"}:
        assert getattr(ours, name) == getattr(theirs, name)


def compare(estimator, grid, X, y, metadata=None, **options):
    ours, theirs = (
        search(estimator, grid, **{"cv": 2} | options).fit(X, y, **metadata or {})
        for search in (SKBoostSearchCV, GridSearchCV)
    )
    assert_same_search(ours, theirs)
    if ours.refit:
        assert_array_equal(ours.predict(X), theirs.predict(X))
    return ours


@parametrize_with_checks(
    [
        SKBoostSearchCV(kind(), {"n_estimators": [5, 10]}, cv=2, error_score="raise")
        for kind in (SKBoostClassifier, SKBoostRegressor)
    ]
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "grid",
    [
        ROUNDS | {"max_depth": [1, 3], "subsample": [0.7]},
        ROUNDS | {"max_bin": [4, 256], "tree_method": ["hist", "exact", Stumps()]},
        ROUNDS | {"early_stopping_rounds": [1], "learning_rate": [1.5]},
        ROUNDS | {"callbacks": [[lambda progress: progress.iteration > progress.n_rounds / 3]]},
        ROUNDS | {"categorical_features": [None, [1]], "target_statistics": [False, True]},
        {"n_estimators": [3], "categorical_features": [[1]], "target_statistics": [True]}
        | {"random_state": [0, 1, np.random.RandomState(0)]},
        [{"n_estimators": [3, "auto", 3]}, {"missing": [0, 1]}, {"missing": [0]}, {}],
    ],
)
def test_the_results_are_those_of_a_grid_search(X, y, grid):
    X[:, 1] = np.round(3 * X[:, 1]) % 12
    compare(SKBoostRegressor(n_estimators=3), grid, X, y, return_train_score=True)


def test_sparse_rows_and_weights_give_the_same_results(X, grades):
    grid, metadata = ROUNDS | {"missing": [np.nan, 0]}, {"sample_weight": WEIGHTS}
    compare(SKBoostClassifier(), grid, sparse.csr_array(X.clip(0)), grades, metadata)


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": ["accuracy", "neg_log_loss"], "refit": "neg_log_loss"},
        {"scoring": {"a": "accuracy"}, "refit": False},
        {"scoring": lambda model, X, y: {"rounds": model.n_iter_}, "refit": "rounds"},
        {"refit": lambda results: 3},
        {"n_jobs": 2, "refit": False},
    ],
)
def test_the_options_of_a_grid_search_mean_the_same(X, grades, options):
    compare(SKBoostClassifier(), ROUNDS | {"max_depth": [1, 2]}, X, grades, **options)


def test_metadata_is_routed_as_in_a_grid_search(X, y, grades):
    compare(SKBoostRegressor(), ROUNDS, X, y, {"groups": GROUPS}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        metadata = {"groups": GROUPS, "qid": GROUPS}
        compare(SKBoostRanker(), ROUNDS, X, grades, metadata, cv=GroupKFold(2))
        compare(Ridge(), {"alpha": [1, 99]}, X, y, {"groups": GROUPS}, cv=GroupKFold(2))


def test_a_pipeline_may_vary_any_step(X, y):
    pipeline = Pipeline([("scale", StandardScaler()), ("boost", SKBoostRegressor(missing=0))])
    grid = [
        {"scale__with_mean": [True, False], "boost__n_estimators": [1, 3]},
        {"scale": ["passthrough"], "boost": [Ridge(), SKBoostRegressor(n_estimators=2)]},
    ]
    search = compare(pipeline, grid, X.round(), y)
    assert pipeline.memory is search.best_estimator_.memory is None


def test_each_fold_is_scaled_and_binned_once_and_boosted_once_for_all_rounds(X, y):
    calls = []

    class Scaler(StandardScaler):
        def fit(self, X, y=None):
            calls.append("scale")
            return super().fit(X, y)

    class Method(Hist):
        def prepare(self, data, params):
            calls.append("bin")
            return super().prepare(data, params)

    def objective(y, margins):
        calls.append("round")
        return margins - y, np.ones_like(y)

    booster = SKBoostRegressor(tree_method=Method(), objective=objective)
    grid = {"boost__n_estimators": [2, 5, 3], "boost__max_depth": [1, 2]}
    pipeline = Pipeline([("scale", Scaler()), ("boost", booster)])
    SKBoostSearchCV(pipeline, grid, cv=KFold(3).split(X), refit=False).fit(X, y)
    assert calls == ["scale", "bin", *["round"] * 2 * 5] * 3


@pytest.mark.parametrize("n_iter", [None, 3])
def test_distributions_are_drawn_as_in_a_randomised_search(X, y, n_iter):
    space = {"n_estimators": stats.randint(1, 6), "max_depth": [1, 2]}
    ours = SKBoostSearchCV(SKBoostRegressor(), space, n_iter=n_iter, cv=2, random_state=0)
    theirs = RandomizedSearchCV(
        SKBoostRegressor(), space, n_iter=n_iter or 10, cv=2, random_state=0
    )
    assert_same_search(ours.fit(X, y), theirs.fit(X, y))


@pytest.mark.parametrize("error_score", [np.nan, -7])
def test_a_failed_fit_follows_error_score(X, y, error_score):
    grid = {"n_estimators": [2, -1], "subsample": [1, 2]}
    search = SKBoostSearchCV(SKBoostRegressor(), grid, cv=2, error_score=error_score)
    with warnings.catch_warnings(record=True, action="always") as caught:
        search.fit(X, y)
    assert any("subsample=2" in str(w.message) for w in caught if w.category is FitFailedWarning)
    with warnings.catch_warnings(action="ignore"):
        compare(SKBoostRegressor(), grid, X, y, error_score=error_score)
    with pytest.raises(ValueError, match="n_estimators=-1"):
        search.set_params(error_score="raise").fit(X, y)


@pytest.mark.parametrize(
    ("grid", "options", "cause"),
    [
        ({"subsample": [2, 3]}, {}, "fits failed"),
        ([ROUNDS, {"max_dpeth": [2]}], {}, "max_dpeth"),
        (ROUNDS, {"scoring": "nonsense"}, "scoring"),
        (ROUNDS, {"scoring": ["r2", "neg_max_error"]}, "refit must name"),
        (ROUNDS, {"n_iter": 0}, "n_iter"),
        (ROUNDS, {"cv": []}, "no folds"),
    ],
)
def test_a_search_that_cannot_run_is_refused(X, y, grid, options, cause):
    with pytest.raises(ValueError, match=cause):
        SKBoostSearchCV(SKBoostRegressor(n_estimators=1), grid, **options).fit(X, y)


def test_one_bar_counts_all_fits(X, y, capsys):
    SKBoostSearchCV(SKBoostRegressor(), ROUNDS, cv=3).fit(X, y)
    assert capsys.readouterr() == ("", "")
    SKBoostSearchCV(SKBoostRegressor(), ROUNDS, cv=3, verbose=1).fit(X, y)
    assert "/12 " in capsys.readouterr().err


def test_the_docstring_example_holds():
    example = doctest.DocTestParser().get_doctest(SKBoostSearchCV.__doc__, {}, "", None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > failed == 0
