import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skboost import SKBoostClassifier, SKBoostRegressor


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_stages_equal_shorter_fits(X, grades, method, n_classes):
    labels = np.array(["low", "mid", "top"])[grades % n_classes]
    model = SKBoostClassifier(n_estimators=3).fit(X, labels)
    stages = list(getattr(model, f"staged_{method}")(X))
    assert len(stages) == 3
    for n_rounds, stage in enumerate(stages, 1):
        shorter = SKBoostClassifier(n_estimators=n_rounds).fit(X, labels)
        assert_array_equal(stage, getattr(shorter, method)(X))
        assert_array_equal(stage, getattr(model, method)(X, iteration_range=(0, n_rounds)))


def test_applied_leaves_add_up_to_the_prediction(X, y):
    model = SKBoostRegressor(n_estimators=4).fit(X, y)
    leaves = model.apply(X).T
    values = [tree.nodes["value"][at] for tree, at in zip(model.model_.trees, leaves, strict=True)]
    assert_allclose(model.model_.intercept + np.sum(values, axis=0), model.predict(X), atol=1e-12)


@pytest.mark.parametrize(("n_classes", "shape"), [(2, (600, 5)), (3, (600, 3, 5))])
def test_shap_values_add_up_to_the_margins(X, grades, n_classes, shape):
    model = SKBoostClassifier(n_estimators=3).fit(X, grades % n_classes)
    values = model.shap_values(X)
    assert values.shape == shape
    assert_allclose(values.sum(axis=-1), model.predict(X, output_margin=True), atol=1e-10)


@pytest.mark.parametrize("importance_type", ["gain", "weight", "cover", "total_gain"])
def test_importances_are_shares(X, y, importance_type):
    model = SKBoostRegressor(n_estimators=3, max_depth=2, importance_type=importance_type)
    shares = model.fit(X, y).feature_importances_
    assert shares.sum() == pytest.approx(1)
    assert shares.argmax() == 0
    assert not model.fit(X, np.ones(len(X))).feature_importances_.any()


def test_base_score_is_a_prediction(X, y):
    model = SKBoostClassifier(n_estimators=0, base_score=0.2).fit(X, y > 0)
    assert_allclose(model.predict_proba(X[:1]), [[0.8, 0.2]])


def test_base_margin_needs_a_column_for_each_class(X, y, grades):
    with pytest.raises(ValueError, match=r"base_margin .* \(600, 3\)"):
        SKBoostClassifier().fit(X, grades, base_margin=y)


def test_a_pickle_predicts_the_same(X, grades):
    model = SKBoostClassifier(n_estimators=3).fit(X, grades)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))
