import warnings

import numpy as np
import pytest
import xgboost
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import sparse

from skboost import SKBoostClassifier, SKBoostRegressor, from_xgboost
from tests.interop.tables import make_frame, make_matrix

with warnings.catch_warnings(action="ignore"):  # It uses deprecated parts of matplotlib.
    import shap

SMALL = {"n_estimators": 4, "max_depth": 3}


@pytest.fixture(autouse=True)
def figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("cuts", [[0], [0, 1]])
def test_tree_explainer_gives_the_models_own_values(cuts):
    X, y = make_matrix()
    model = SKBoostClassifier(**SMALL).fit(X, np.digitize(y, cuts))
    theirs, ours = shap.TreeExplainer(model.to_shap())(X), model.shap_explanation(X)
    assert_allclose(theirs.values, ours.values, atol=1e-12, strict=True)
    assert_allclose(theirs.base_values, ours.base_values, atol=1e-12, strict=True)


def test_tree_explainer_explains_probabilities_against_a_background():
    X, y = make_matrix()
    model = SKBoostClassifier(**SMALL).fit(X := np.nan_to_num(X), y > 0)
    explanation = shap.TreeExplainer(model.to_shap(), X[:50], model_output="probability")(X[50:90])
    totals = explanation.values.sum(axis=1) + explanation.base_values
    assert_allclose(totals, model.predict_proba(X[50:90])[:, 1], atol=1e-6)


@pytest.mark.parametrize("base_score", [None, 3.0])
def test_offsets_are_in_an_explanations_base_values_and_not_in_the_trees(base_score):
    X, y = make_matrix()
    model = SKBoostRegressor(base_score=base_score, **SMALL).fit(X, y + 5, base_margin=y / 2)
    ours = model.shap_explanation(sparse.csr_array(X), base_margin=y / 2)
    assert_allclose(ours.values.sum(axis=1) + ours.base_values, model.predict(X, base_margin=y / 2))
    assert_allclose(ours.base_values, shap.TreeExplainer(model.to_shap()).expected_value + y / 2)


def test_what_tree_explainer_would_misread_is_refused():
    with pytest.raises(ValueError, match=r"'colour'.*shap_explanation"):
        SKBoostRegressor(**SMALL).fit(*make_frame()).to_shap()
    with pytest.raises(ValueError, match="only NaN"):
        SKBoostRegressor(missing=0, **SMALL).fit(*make_matrix()).to_shap()


def test_plots_take_an_explanation_of_any_table_and_print_its_categories():
    X, y = make_frame()
    X["day"] = np.datetime64("2024-01-01") + np.arange(len(X)) % 9
    model = SKBoostClassifier(**SMALL).fit(
        X, np.take(["low", "mid", "top"], np.digitize(y, [0, 1]))
    )
    explanation = model.shap_explanation(X)[:, :, "top"]
    shap.plots.waterfall(explanation[0], show=False)
    labels = " ".join(label.get_text() for label in pyplot.gcf().axes[0].get_yticklabels())
    assert f"{X['colour'][0]} = colour" in labels
    assert "2024-01-01" in labels
    for plot in (shap.plots.beeswarm, shap.plots.bar):
        pyplot.figure()
        assert "colour" in [
            label.get_text() for label in plot(explanation, show=False).get_yticklabels()
        ]
    shap.plots.scatter(explanation[:, "colour"], show=False)


def assert_adds_up(model, background, X):
    explanation = shap.TreeExplainer(model.to_shap(), background)(X, check_additivity=False)
    assert_allclose(explanation.values.sum(1) + explanation.base_values, model.predict(X), 0, 1e-5)


@pytest.mark.parametrize(("start", "span"), [(1.7e9, 3000), (1e6, 1)])
def test_a_column_that_shap_would_round_beside_a_background_is_refused(start, span):
    X = start + span * np.random.default_rng(0).random((500, 1))
    model = SKBoostRegressor(**SMALL).fit(X, np.sin(9 * (X[:, 0] - start) / span))
    with pytest.raises(ValueError, match=r"float32 of shap.*allow_rounding"):
        model.to_shap()
    values = shap.TreeExplainer(model.to_shap(allow_rounding=True)).shap_values(X)
    assert_allclose(values, model.shap_values(X)[:, :-1], atol=1e-12)


def test_short_decimals_on_a_threshold_add_up_beside_a_background():
    X = np.arange(-60, 60)[:, None] / 10
    model = SKBoostRegressor(n_estimators=5, max_depth=8, min_child_weight=0)
    model.fit(X[::2].repeat(20, axis=0), np.sin(50 * X[::2, 0]).repeat(20))
    assert_adds_up(model, X[::5], X)


def test_a_model_from_xgboost_adds_up_beside_a_background():
    X, y = make_matrix()
    X = np.nan_to_num(X) - [0, 0, 1]
    assert_adds_up(from_xgboost(xgboost.XGBRegressor(n_jobs=1, **SMALL).fit(X, y)), X[:30], X)
