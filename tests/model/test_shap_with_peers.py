import warnings

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import xgboost
from matplotlib import pyplot
from numpy.testing import assert_allclose

from skboost import SKBoostClassifier, SKBoostRegressor

mpl.use("agg")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 5)).astype(np.float32), columns=list("abcde"))
    X["kind"] = pd.Categorical(rng.choice(list("pqrstuv"), 600))
    y = X["a"] * X["b"] + np.sin(3 * X["c"]) + 2 * X["kind"].isin(["p", "t"])
    return X.mask(rng.random(X.shape) < 0.1), y


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_shap_values_equal_xgboosts_on_the_exported_model(n_classes, table):
    X, y = table
    model = (SKBoostClassifier if n_classes else SKBoostRegressor)(n_estimators=10, max_depth=7)
    model.fit(X, np.digitize(y, [0, 1][: n_classes - 1]) if n_classes else y)
    rows = xgboost.DMatrix(X, enable_categorical=True)
    expected = model.to_xgboost().predict(rows, pred_contribs=True).astype(np.float64)
    assert_allclose(model.shap_values(X), expected, atol=1e-5, strict=True)


@pytest.mark.parametrize("plot", ["bar", "beeswarm", "waterfall"])
def test_the_shap_package_plots_the_values(plot, table):
    X, y = table
    values = SKBoostRegressor(n_estimators=10).fit(X, y).shap_values(X)
    with warnings.catch_warnings(action="ignore"):  # Its own uses of deprecated features.
        import shap

        explanation = shap.Explanation(
            values[:, :-1], values[:, -1], data=X.to_numpy(), feature_names=list(X.columns)
        )
        draw = getattr(shap.plots, plot)
        ax = draw(explanation[0] if plot == "waterfall" else explanation, show=False)
    axes = ax.figure.axes
    pyplot.close("all")
    assert any("kind" in label.get_text() for ax in axes for label in ax.get_yticklabels())
