import sys

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from skboost import SKBoostRegressor, plot_importance, plot_metric, plot_tree
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import TreeBuilder
from tests.model.forests import mixed_forest, random_forest

mpl.use("agg")

# As a formula, this does not parse.
PRICE = r"$\price^^{$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    def metric(y, predictions):
        return np.abs(y - predictions).max()

    metric.__name__ = PRICE
    rng = np.random.default_rng(0)
    X = pd.DataFrame({PRICE: rng.random(200), "b": rng.choice(["$^$", "x", "y"], 200), "same": 1})
    y = X[PRICE] + 3 * (X["b"] == "$^$")
    model = SKBoostRegressor(n_estimators=5, eval_metric=["rmse", metric], early_stopping_rounds=9)
    return model.fit(X, y, eval_set=[(X, y), (X[:50], y[:50])])


def shown(texts):
    """Return the strings, once they have been drawn without an error."""
    texts[0].figure.draw_without_rendering()
    return [text.get_text() for text in texts]


def stump(schema, **rule):
    builder = TreeBuilder()
    root, left, right = (builder.add_leaf(value, 1) for value in (0, -1.5, 2))
    builder.split(root, feature=0, left=left, right=right, gain=1, missing_go_to_left=False, **rule)
    return Forest([builder.build()], [0], schema)


@pytest.mark.parametrize("plot", [plot_importance, plot_metric, plot_tree])
def test_a_plot_goes_on_the_given_axes_and_opens_no_figure(plot, model):
    ax = Figure().subplots()
    assert plot(model, ax=ax) is ax
    assert ax.has_data()
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("plot", [plot_importance, plot_metric, plot_tree])
def test_what_is_not_a_fitted_model_is_refused(plot, model):
    with pytest.raises(NotFittedError):
        plot(SKBoostRegressor())
    with pytest.raises(TypeError, match="not a Pipeline"):
        plot(make_pipeline(model))


def test_the_bars_are_the_used_features_in_order(model):
    ax = plot_importance(model, importance_type="total_gain")
    assert shown(ax.get_yticklabels()) == ["b", PRICE]
    assert_array_equal(ax.containers[0].datavalues, model.model_.importances("total_gain")[[1, 0]])


def test_features_that_are_left_out_are_counted(model):
    ax = plot_importance(model.model_, max_num_features=1)
    assert shown(ax.get_yticklabels()) == ["b"]
    assert "top 1 of 2" in ax.get_xlabel()
    with pytest.raises(ValueError, match="max_num_features must be a positive"):
        plot_importance(model, max_num_features=-1)


def test_a_model_without_splits_has_one_leaf_and_no_importances():
    assert len(shown(plot_tree(random_forest([1])).texts)) == 1
    with pytest.raises(ValueError, match="No tree of the model has a split"):
        plot_importance(random_forest([1]))


def test_the_curves_are_the_watched_metric_of_each_set(model):
    ax = plot_metric(model)
    assert shown(ax.get_legend().texts) == ["validation_0", "validation_1", "best round: 4"]
    assert ax.get_ylabel() == PRICE
    assert_array_equal(ax.lines[1].get_ydata(), model.evals_result_["validation_1"][PRICE])


def test_a_metric_that_was_not_recorded_is_refused(model):
    with pytest.raises(ValueError, match="It recorded: rmse"):
        plot_metric(model, "auc")
    with pytest.raises(ValueError, match="Fit it with eval_set"):
        plot_metric(SKBoostRegressor(n_estimators=1).fit([[0], [1]], [0, 1]))


@pytest.mark.parametrize(
    ("columns", "rule", "text"),
    [
        ({"names": (PRICE,)}, {"threshold": 0.25}, f"{PRICE} ≤ 0.25"),
        ({"names": ("a\nb",)}, {"threshold": 20240101.5}, r"a\nb ≤ 20240101.5"),
        ({"kinds": {0: "datetime"}}, {"threshold": 86_400}, "x0 ≤ 1970-01-02 00:00:00"),
        ({"kinds": {0: "datetime"}}, {"threshold": np.inf}, "x0 ≤ inf"),
        ({"kinds": {0: "timedelta"}}, {"threshold": -90}, "x0 ≤ -0:01:30"),
        ({"kinds": {0: "ordered"}, "categories": {0: "SML"}}, {"threshold": 1.5}, "x0 ≤ M"),
        ({"categories": {0: ("$^$", "b", "c")}}, {"categories": [0]}, "x0 in {$^$}"),
        ({"categories": {0: ("a", "b", "c")}}, {"categories": [0, 2]}, "x0 not in {b}"),
        (
            {"categories": {0: range(100, 900)}},
            {"categories": range(20)},
            "x0\nin {100, 101, 102, 103,\n104, 105, 106, 107, 108,\n109, 110, 111, 112, 113, +6}",
        ),
    ],
)
def test_a_split_is_shown_in_the_users_terms(columns, rule, text):
    ax = plot_tree(stump(Schema.from_columns(1, **columns), **rule))
    assert sorted(shown(ax.texts)) == sorted([text, "yes", "no, missing", "-1.5", "2"])


def test_leaves_show_their_weighted_vectors_and_the_columns_of_their_terms():
    forest = mixed_forest("vectors", "terms").replace(weights=[0.5] * 11)
    ax, (first, second, _) = plot_tree(forest, 7), forest.tree(7).vectors[-1] / 2
    assert ax.get_title() == "Round 2, weight 0.5"
    assert f"{first:.4g}, {second:.4g}, +1 more" in shown(ax.texts)
    ax = plot_tree(forest, 1)
    assert ax.get_title() == "Round 0, output 2, weight 0.5"
    assert "+ linear(a$b$, " in shown(ax.texts)[0]


def test_a_deep_branch_is_drawn_as_one_box():
    ax = plot_tree(random_forest([1001], chain=True), max_depth=3)
    assert "998 leaves" in shown(ax.texts)


def test_no_two_boxes_of_a_tree_overlap():
    ax = plot_tree(random_forest([24]), max_depth=None)
    ax.figure.draw_without_rendering()
    boxes = [box.get_window_extent() for text in ax.texts if (box := text.get_bbox_patch())]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 47


def test_a_long_list_of_categories_hides_no_answer():
    schema = Schema.from_columns(1, categories={0: tuple(map(str, range(1000, 3000)))})
    ax = plot_tree(stump(schema, categories=range(900)))
    ax.figure.draw_without_rendering()
    answers = [text.get_window_extent() for text in ax.texts if not text.get_bbox_patch()]
    (split,) = (text.get_bbox_patch() for text in ax.texts if "1000" in text.get_text())
    assert split.get_window_extent().x1 < min(answer.x0 for answer in answers)


def test_an_absent_matplotlib_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plot_tree(model)
