import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, load_model
from skboost.methods import Hist
from tests.estimators.doubles import Stumps

XGBOOST_DEFAULTS = {
    "n_estimators": 100,
    "learning_rate": 0.3,
    "max_depth": 6,
    "min_child_weight": 1,
    "reg_lambda": 1,
    "colsample_bynode": 1,
    "multi_strategy": "one_output_per_tree",
    "linear_tree": False,
    "extra_trees": False,
    "blend": None,
    "target_statistics": [],
}


class Counted(Hist):
    """Notes how many rows each binning gets."""

    def __init__(self):
        super().__init__()
        self.sizes = []

    def prepare(self, data, params):
        self.sizes.append(data.n_rows)
        return super().prepare(data, params)


def test_auto_bins_once_and_its_choice_repeats_the_model(X, y, tmp_path):
    method, rounds = Counted(), []
    model = SKBoostRegressor(tree_method=method, callbacks=[lambda p: rounds.append(p.iteration)])
    model.fit(X, y).set_params(tree_method="auto", callbacks=None)
    assert method.sizes == [600]
    assert rounds == list(range(model.n_iter_))
    assert SKBoostRegressor(**model.chosen_params_).fit(X, y).model_ == model.model_
    model.save_model(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").chosen_params_ == model.chosen_params_


def test_auto_beats_xgboosts_defaults_on_a_noisy_table(X, y):
    auto, fixed = (
        root_mean_squared_error(y[400:], model.fit(X[:400], y[:400]).predict(X[400:]))
        for model in (SKBoostRegressor(), SKBoostRegressor(n_estimators=100))
    )
    assert auto < 0.95 * fixed


def test_auto_stops_on_the_users_validation_rows_and_holds_out_none(X, y):
    method = Counted()
    model = SKBoostRegressor(tree_method=method).fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    assert set(method.sizes) == {400}
    scores = model.evals_result_["validation_0"]["rmse"]
    assert np.argmin(scores) == model.best_iteration_ < len(scores) - 1
    assert SKBoostRegressor(**model.chosen_params_).fit(X[:400], y[:400]).model_ == model.model_


def test_the_training_rows_as_eval_set_are_logged_but_choose_nothing(X, y):
    model = SKBoostRegressor().fit(X, y, eval_set=[(X, y)])
    assert len(model.evals_result_["validation_0"]["rmse"]) == model.n_iter_
    assert model.model_ == SKBoostRegressor().fit(X, y).model_
    weights = 1 + np.arange(len(y)) % 3
    model.fit(X, y, weights, eval_set=[(X, y)])
    assert model.model_ == SKBoostRegressor().fit(X, y, weights).model_


def test_a_number_of_rounds_means_xgboosts_defaults_on_all_rows(X, y):
    method = Counted()
    model = SKBoostRegressor(n_estimators=100, tree_method=method).fit(X, y)
    assert method.sizes == [600]
    assert (model.n_iter_, model.learning_rate_) == (100, 0.3)
    assert model.chosen_params_ == XGBOOST_DEFAULTS


def test_explicit_values_are_kept_while_the_rounds_are_chosen(X, y):
    given = {"learning_rate": 0.2, "max_depth": 2, "reg_lambda": 0.5, "colsample_bynode": 1.0}
    model = SKBoostRegressor(early_stopping_rounds=4, **given).fit(X, y)
    assert model.chosen_params_.items() >= given.items()
    scores = model.evals_result_["validation_0"]["rmse"]
    assert model.best_score == min(scores) == scores[-5]
    assert model.best_iteration == len(scores) - 5


def test_a_metric_that_moves_in_steps_does_not_cut_the_fit_short(X):
    labels, validation = X[:, 0] > 1, {"X_val": X[400:], "y_val": X[400:, 0] > 1}
    for params, arguments in [
        ({"eval_metric": "error", "early_stopping_rounds": 10}, validation),
        ({"eval_metric": "auc", "learning_rate": 0.1}, {}),
    ]:
        model = SKBoostClassifier(**params).fit(X[:400], labels[:400], **arguments)
        assert model.score(X[400:], labels[400:]) > 0.97


def test_held_out_rows_may_lack_a_class_that_the_metric_needs(X):
    labels = np.isin(np.arange(len(X)), [0, 1])
    model = SKBoostClassifier(eval_metric="auc").fit(X, labels)
    assert model.model_ == SKBoostClassifier().fit(X, labels).model_


@pytest.mark.parametrize("main_effect", [0, 1])
def test_trees_grow_deeper_for_interactions_of_a_higher_order(main_effect):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1500, 5))
    parity = X.sum(axis=1) % 2 + main_effect * X[:, 0]
    model = SKBoostRegressor().fit(X, parity + rng.normal(size=len(X)) / 10)
    assert model.chosen_params_["max_depth"] > 4
    assert model.score(X, parity) > 0.95


@pytest.mark.parametrize("n_rows", [30, 199])
def test_small_tables_fit_a_clean_signal(X, n_rows):
    rows = X[:n_rows]
    y = rows[:, 0] + rows[:, 2]
    assert SKBoostRegressor().fit(rows, y).score(rows, y) > 0.95
    assert SKBoostClassifier().fit(rows, y > 0).score(rows, y > 0) > 0.95


@pytest.mark.parametrize(
    "params",
    [{"validation_fraction": None}, {"objective": lambda y, p: (p - y, np.ones_like(p))}],
    ids=["no rows to hold out", "no metric for the objective"],
)
def test_the_fixed_schedule_serves_where_nothing_can_be_scored(X, y, params):
    method = Counted()
    model = SKBoostRegressor(tree_method=method, **params).fit(X, y)
    assert (method.sizes, model.n_iter_) == ([600], 300)


def test_rounds_are_chosen_for_the_weighted_classes(X):
    labels = X[:, 0] + np.random.default_rng(1).normal(size=len(X)) > 1.8
    model = SKBoostClassifier(learning_rate=0.3, max_depth=3, class_weight="balanced")
    unweighted = clone(model).set_params(eval_metric="logloss", early_stopping_rounds=15)
    assert 3 * model.fit(X, labels).n_iter_ < unweighted.fit(X, labels).n_iter_


def test_a_ranker_works_at_its_defaults(X, grades):
    qid = np.arange(len(X)) % 40
    model = SKBoostRanker().fit(X[:400], grades[:400], qid=qid[:400])
    assert model.score(X[400:], grades[400:], qid=qid[400:]) > 0.95


def test_auto_asks_nothing_of_a_method_that_declares_nothing(X, y):
    model = SKBoostRegressor(tree_method=Stumps()).fit(X, y)
    assert model.chosen_params_["colsample_bynode"] == 1
    assert model.score(X, y) > 0.4


def test_a_warm_start_needs_the_total_number_of_rounds(X, y):
    model = SKBoostRegressor(warm_start=True).fit(X[:50], y[:50])
    before = model.predict(X)
    n_rounds = model.n_iter_
    with pytest.raises(ValueError, match=f"{n_rounds} rounds, and n_estimators must be the total"):
        model.fit(X, y)
    assert model.set_params(n_estimators=n_rounds + 3).fit(X, y).n_iter_ == n_rounds + 3
    assert_array_equal(model.predict(X, iteration_range=(0, n_rounds)), before)


def test_default_fits_have_the_same_bits_for_any_threads_and_cache(X, y):
    frame = pd.DataFrame(X[:, 1:]).assign(band=(X[:, 0] * 30).round().astype(str))
    frame.columns = list("abcd")
    first = SKBoostRegressor(n_jobs=1).fit(frame, y)
    second = SKBoostRegressor(n_jobs=2, tree_method=Hist(histogram_cache_bytes=0)).fit(frame, y)
    assert first.model_ == second.model_


@pytest.mark.parametrize("n_levels", [10, 30, 300, None])
def test_a_column_of_random_levels_or_of_ids_costs_no_accuracy(n_levels):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 4)), columns=list("abcd"))
    y = X["a"] * X["b"] + np.sin(2 * X["c"]) + rng.normal(size=len(X)) / 2
    noise = X.index if n_levels is None else rng.integers(n_levels, size=len(X))
    plain, noisy = (
        root_mean_squared_error(
            y[1000:], SKBoostRegressor().fit(table[:1000], y[:1000]).predict(table[1000:])
        )
        for table in (X, X.assign(noise=noise.astype(str)))
    )
    assert noisy <= 1.01 * plain


def test_categories_that_matter_only_in_an_interaction_are_partitioned():
    rng = np.random.default_rng(0)
    shop, size = rng.integers(30, size=2000), rng.normal(size=2000)
    X, y = np.c_[shop, size], np.where(shop % 2, size, -size) + rng.normal(size=2000) / 5
    model = SKBoostRegressor(categorical_features=[0]).fit(X[:1500], y[:1500])
    assert model.chosen_params_["target_statistics"] == []
    assert model.score(X[1500:], y[1500:]) > 0.85
