import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier
from sklearn.feature_selection import RFE
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, get_tags

from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.backend import load_tree_method
from tests.estimators.doubles import Stumps

ESTIMATORS = [SKBoostClassifier, SKBoostRegressor]


@estimator_checks.parametrize_with_checks(
    [
        estimator_class(**params)
        for estimator_class in ESTIMATORS
        for params in ({}, {"n_estimators": 10, "tree_method": "exact"})
    ]
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_column_names_follow_sklearn_conventions(estimator_class):
    check = estimator_checks.check_dataframe_column_names_consistency
    check(estimator_class.__name__, estimator_class(n_estimators=2))


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_weights_equal_repeats_in_trees_that_split(estimator_class, tree_method, layout):
    sizes = []
    estimator = estimator_class(
        n_estimators=5,
        min_child_weight=0,
        tree_method=tree_method,
        callbacks=[lambda progress: sizes.append(len(progress.model().tree(-1).nodes))],
    )
    check = getattr(estimator_checks, f"check_sample_weight_equivalence_on_{layout}_data")
    check(estimator_class.__name__, estimator)
    assert min(sizes) >= 3


def test_tags_follow_the_tree_method():
    for method, expected in [("hist", True), (Stumps(), False)]:
        tags = get_tags(SKBoostRegressor(tree_method=method)).input_tags
        assert (tags.allow_nan, tags.sparse) == (expected, expected)


def test_scaling_in_a_pipeline_keeps_the_partitions(X, y, tree_method):
    model = SKBoostClassifier(n_estimators=5, tree_method=tree_method)
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(X, y > 0)
    assert_array_equal(pipeline.predict_proba(X), model.fit(X, y > 0).predict_proba(X))


def test_strings_passed_through_a_column_transformer_are_categories(X):
    frame = pd.DataFrame({"size": X[:, 0], "city": np.where(X[:, 1] > 0, "Oslo", "Lima")})
    y = (frame["city"] == "Oslo") & (frame["size"] > 0)
    columns = ColumnTransformer([("scale", StandardScaler(), ["size"])], remainder="passthrough")
    pipeline = make_pipeline(columns, SKBoostClassifier(n_estimators=10)).fit(frame, y)
    assert pipeline.score(frame, y) > 0.99
    assert pipeline[-1].model_.schema.categories == (None, ("Lima", "Oslo"))


def test_parallel_grid_search_over_methods_and_their_options(X, grades):
    grid = [
        {"tree_method": ["hist", "exact"]},
        {"tree_method__histogram_cache_bytes": [0, 2**20]},
    ]
    search = GridSearchCV(
        SKBoostClassifier(n_estimators=5), grid, cv=2, n_jobs=2, error_score="raise"
    ).fit(X, grades)
    hist, exact, *caches = search.cv_results_["mean_test_score"]
    assert min(hist, exact) > 0.7
    assert caches == [hist, hist]


def test_a_method_option_resolves_a_name_and_spares_a_shared_instance():
    model = SKBoostRegressor().set_params(tree_method__histogram_cache_bytes=7)
    assert model.get_params()["tree_method__histogram_cache_bytes"] == 7
    shared = load_tree_method("hist")
    SKBoostRegressor(tree_method=shared).set_params(tree_method__histogram_cache_bytes=7)
    assert shared.get_params() == load_tree_method("hist").get_params()


def test_calibration_and_stacking(X, grades):
    model = SKBoostClassifier(n_estimators=5)
    stack = StackingClassifier([("hist", model), ("stumps", clone(model).set_params(max_depth=1))])
    for ensemble in (CalibratedClassifierCV(model), stack):
        assert ensemble.fit(X[:400], grades[:400]).score(X[400:], grades[400:]) > 0.7


def test_feature_elimination_keeps_the_signal(X, y):
    selector = RFE(SKBoostRegressor(n_estimators=10), n_features_to_select=2).fit(X, y)
    assert selector.support_.tolist() == [True, True, False, False]


def test_partial_dependence_recovers_a_slope(X, y):
    result = partial_dependence(SKBoostRegressor(n_estimators=30).fit(X, y), X, [0])
    slope = np.polyfit(result["grid_values"][0], result["average"][0], 1)[0]
    assert slope == pytest.approx(2, abs=0.15)


def test_a_pipeline_scales_routed_validation_rows(X, y):
    X = 1000 + 50 * X
    model = SKBoostRegressor(n_estimators=100, early_stopping_rounds=3)
    pipeline = Pipeline(
        [("scale", StandardScaler()), ("model", clone(model))], transform_input=["X_val"]
    )
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    scaled = pipeline[0].transform(X)
    model.fit(scaled[:400], y[:400], X_val=scaled[400:], y_val=y[400:])
    assert pipeline[-1].evals_result_ == model.evals_result_


def test_base_margin_is_routed_to_fit_and_score(X, y):
    offset = np.random.default_rng(2).normal(scale=100, size=len(y))
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            SKBoostRegressor(n_estimators=5), X, y + offset, params={"base_margin": offset}, cv=2
        )
    assert scores.min() > 0.999


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_splitter_and_under_routing_the_fit(X, y, routing):
    seen, groups = [], np.arange(len(y)) % 10

    class Spy(SKBoostRegressor):
        def __skboost_read__(self, request):
            given = request.training.groups
            seen.append(None if given is None else len(set(given)))
            return super().__skboost_read__(request)

    model = make_pipeline(StandardScaler(), Spy(n_estimators=2))
    passed = {"params": {"groups": groups}} if routing else {"groups": groups}
    with sklearn.config_context(enable_metadata_routing=routing):
        GridSearchCV(model, {"spy__max_depth": [2]}, cv=GroupKFold(2)).fit(X, y, groups=groups)
        cross_validate(model, X, y, cv=GroupKFold(2), error_score="raise", **passed)
    assert seen == ([5, 5, 10, 5, 5] if routing else [None] * 5)
