import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils.class_weight import compute_sample_weight

from skboost import SKBoostClassifier, SKBoostRegressor


@pytest.mark.parametrize("labels", [[2, 5, 9], ["ant", "bee", "cat"], [False, True], [-1.0, 1.0]])
def test_any_labels_give_the_model_of_their_codes(X, grades, labels):
    codes, labels = grades % len(labels), np.array(labels)
    model = SKBoostClassifier(n_estimators=3).fit(X, labels[codes])
    reference = clone(model).fit(X, codes)
    assert_array_equal(model.classes_, labels, strict=True)
    assert_array_equal(model.predict_proba(X), reference.predict_proba(X))
    assert_array_equal(model.predict(X), labels[reference.predict(X)], strict=True)


def test_a_fold_that_lacks_a_class_has_no_column_for_it(X, grades):
    model = SKBoostClassifier(n_estimators=3, class_weight={0: 1, 1: 2, 2: 3})
    model.fit(X[grades != 1], grades[grades != 1])
    assert model.classes_.tolist() == [0, 2]
    assert model.predict_proba(X).shape == (len(X), 2)


def test_a_single_class_is_certain(X):
    model = SKBoostClassifier(n_estimators=3).fit(X[:1], ["only"])
    assert model.predict(X[:2]).tolist() == ["only", "only"]
    assert model.predict_proba(X[:2]).tolist() == [[1.0], [1.0]]


def test_softmax_of_two_classes_has_one_decision_value(X, y):
    model = SKBoostClassifier(n_estimators=3, objective="multi:softprob").fit(X, y > 0)
    probabilities = model.predict_proba(X)
    assert_allclose(model.decision_function(X), np.log(probabilities[:, 1] / probabilities[:, 0]))


@pytest.mark.parametrize(
    ("target", "weight", "cause"),
    [
        (np.nan, 1, "y contains NaN"),
        (np.inf, 1, "y contains infinity"),
        (-1, 1, "needs y to be non-negative"),
        (1, -1, "sample_weight must not be negative"),
        (1, np.nan, "sample_weight contains NaN"),
        (1, 0, "sample_weight is all zero"),
    ],
)
def test_bad_targets_and_weights_name_the_cause(X, target, weight, cause):
    with pytest.raises(ValueError, match=cause):
        SKBoostRegressor(objective="count:poisson").fit(X[:2], [1, target], [weight] * 2)


def test_a_validation_label_must_have_been_seen(X, grades):
    with pytest.raises(ValueError, match=r"not seen in training: \[7\]"):
        SKBoostClassifier().fit(X, grades, X_val=X[:2], y_val=[0, 7])


@pytest.mark.parametrize("weight", [1e12, 1e-12])
def test_uniform_weights_of_any_size_change_nothing(X, y, weight, tree_method):
    model = SKBoostRegressor(
        n_estimators=5, max_depth=3, reg_lambda=0, min_child_weight=0, tree_method=tree_method
    )
    weighted = clone(model).fit(X, y, np.full(len(y), weight))
    assert_allclose(weighted.predict(X), model.fit(X, y).predict(X), atol=1e-6)


def test_rows_of_zero_weight_leave_no_trace(X, y, tree_method):
    model = SKBoostRegressor(
        n_estimators=8, subsample=0.7, early_stopping_rounds=2, tree_method=tree_method
    )
    at = [0, 100, 100]
    padded = clone(model).fit(
        np.insert(X, at, 1e300, axis=0), np.insert(y, at, -1e300), np.insert(np.ones(600), at, 0)
    )
    assert padded.model_ == model.fit(X, y).model_


def test_separable_classes_stay_finite_without_regularisation(X, tree_method):
    model = SKBoostClassifier(
        n_estimators=500, min_child_weight=0, reg_lambda=0, tree_method=tree_method
    )
    for labels in (X[:60, 0] > 0, np.digitize(X[:60, 0], [-0.5, 0.5])):
        assert np.isfinite(model.fit(X[:60], labels).decision_function(X)).all()
        assert model.score(X[:60], labels) == 1


@pytest.mark.parametrize("class_weight", ["balanced", {0: 4.0, 2: 0.5}])
def test_class_weights_act_as_sample_weights(X, grades, class_weight):
    model = SKBoostClassifier(n_estimators=3, max_depth=2, tree_method="exact")
    expected = clone(model).fit(X, grades, compute_sample_weight(class_weight, grades))
    model.set_params(class_weight=class_weight).fit(X, grades)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-9)


def test_scale_pos_weight_is_the_weight_of_the_second_class(X, y):
    scaled = SKBoostClassifier(n_estimators=3, scale_pos_weight=5).fit(X, y > 1)
    weighted = SKBoostClassifier(n_estimators=3, class_weight={True: 5}).fit(X, y > 1)
    assert (
        scaled.model_ == weighted.model_ != SKBoostClassifier(n_estimators=3).fit(X, y > 1).model_
    )


@pytest.mark.parametrize(
    ("rare", "common", "weight"), [("churn", "stay", 6), (1, 2, 6), ("good", "bad", 0.2)]
)
def test_scale_pos_weight_does_not_favour_a_majority_by_the_order_of_labels(
    X, y, rare, common, weight
):
    model = SKBoostClassifier(n_estimators=1, scale_pos_weight=weight)
    with pytest.raises(ValueError, match=f"class_weight={{{min(rare, common)!r}: {weight}}}"):
        model.fit(X, np.where(y > 2, rare, common))
    assert model.fit(X, np.where(y > 2, common, rare)).n_iter_ == 1


@pytest.mark.parametrize("labels", [(0, 1), (-1.0, 1.0), (False, True), ("No", "Yes")])
def test_scale_pos_weight_may_favour_a_majority_that_is_plainly_positive(X, y, labels):
    model = SKBoostClassifier(n_estimators=0, scale_pos_weight=6)
    model.fit(X, np.where(np.arange(len(y)) % 4, *labels[::-1]))
    assert_allclose(model.predict_proba(X[:1]), [[1 / 19, 18 / 19]])


@pytest.mark.parametrize(
    "params",
    [
        {"scale_pos_weight": 2},
        {"class_weight": {"0": 2}},
        {"class_weight": {0: -1}},
        {"class_weight": "even"},
        {"class_weight": {0: 0, 1: 0, 2: 0}},
    ],
)
def test_class_weights_that_cannot_apply_are_refused(X, grades, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        SKBoostClassifier(**params).fit(X, grades)


def test_a_custom_objective_can_equal_a_built_in_one(X, y):
    model = SKBoostRegressor(n_estimators=3, objective=lambda y, p: (p - y, np.ones_like(y)))
    assert model.fit(X, y).model_ == SKBoostRegressor(n_estimators=3).fit(X, y).model_


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda g, h: (g * np.nan, h), "NaN"),
        (lambda g, h: (g, -h), "no positive hessian"),
        (lambda g, h: (g[1:], h), "shape"),
    ],
)
def test_a_faulty_objective_is_reported_with_its_round(X, y, spoil, cause):
    rounds = iter(range(10))

    def objective(y, margins):
        derivatives = margins - y, np.ones_like(y)
        return spoil(*derivatives) if next(rounds) == 2 else derivatives

    with pytest.raises(ValueError, match=f"round 2 .*{cause}"):
        SKBoostRegressor(objective=objective).fit(X, y)


def test_each_regression_output_is_its_own_model(X, y, tree_method):
    model = SKBoostRegressor(n_estimators=3, tree_method=tree_method)
    targets = np.column_stack([y, X[:, 2] ** 2])
    apart = [clone(model).fit(X, column).predict(X) for column in targets.T]
    assert_array_equal(model.fit(X, targets).predict(X), np.column_stack(apart))


def test_each_label_is_its_own_model(X, y, tree_method):
    model = SKBoostClassifier(n_estimators=3, tree_method=tree_method)
    labels = np.column_stack([y > 0, X[:, 2] > 0, X[:, 3] > 1]).astype(int)
    apart = [clone(model).fit(X, column).predict_proba(X)[:, 1] for column in labels.T]
    assert_array_equal(model.fit(X, labels).predict_proba(X), np.column_stack(apart))
    assert_array_equal(model.predict(X), np.column_stack(apart) > 0.5)
    assert model.classes_.tolist() == [0, 1, 2]


def test_quantiles_are_sorted_but_margins_are_not(X, y):
    model = SKBoostRegressor(
        n_estimators=20, objective="reg:quantileerror", quantile_alpha=[0.45, 0.5, 0.55]
    ).fit(X, y)
    margins = model.predict(X, output_margin=True)
    assert (np.diff(margins) < 0).any()
    assert_array_equal(model.predict(X), np.sort(margins))


@pytest.mark.parametrize("alpha", [0.9, [0.1, 0.9]])
def test_quantiles_are_scored_by_the_share_of_pinball_loss_explained(X, y, alpha):
    model = SKBoostRegressor(n_estimators=10, objective="reg:quantileerror", quantile_alpha=alpha)
    columns = model.fit(X, y).predict(X).reshape(len(y), -1).T
    shares = [
        1
        - mean_pinball_loss(y, column, alpha=level)
        / mean_pinball_loss(y, np.full_like(y, np.quantile(y, level)), alpha=level)
        for level, column in zip(np.atleast_1d(alpha), columns, strict=True)
    ]
    assert model.score(X, y) == pytest.approx(np.mean(shares))
    assert GridSearchCV(model, {"n_estimators": [1, 20]}, cv=2).fit(X, y).best_index_ == 1


def test_chosen_parameters_name_columns_so_that_others_may_be_dropped(X, y):
    frame = pd.DataFrame({"size": X[:, 0], "shop": np.where(X[:, 1] > 0, "a", "b"), "age": X[:, 2]})
    chosen = SKBoostRegressor(n_estimators=2, target_statistics=True).fit(frame, y).chosen_params_
    assert chosen["target_statistics"] == ["shop"]
    assert SKBoostRegressor(**chosen).fit(frame[["shop", "age"]], y).chosen_params_ == chosen


def test_a_refit_forgets_classes_and_names(X, y, grades):
    model = SKBoostClassifier(n_estimators=3).fit(pd.DataFrame(X, columns=list("abcd")), grades)
    model.fit(X[:, :3], y > 0)
    assert not hasattr(model, "feature_names_in_")
    assert model.classes_.tolist() == [False, True]
    assert model.model_ == clone(model).fit(X[:, :3], y > 0).model_


@pytest.mark.parametrize(
    ("option", "value", "metric"),
    [
        ("quantile_alpha", 0.9, "quantile"),
        ("huber_slope", 3, ["mae", "mphe"]),
        ("tweedie_variance_power", 1.2, "tweedie-deviance"),
    ],
)
def test_an_option_that_nothing_reads_is_warned_of(X, y, option, value, metric):
    model = SKBoostRegressor(n_estimators=1, **{option: value})
    with pytest.warns(UserWarning, match=f"{option}=.* has no effect"):
        model.fit(X, y)
    model.set_params(eval_metric=metric).fit(X, y)


def test_numeric_labels_in_an_array_of_objects_are_scored(X, grades):
    model = SKBoostClassifier(n_estimators=1).fit(X, grades.astype(object))
    assert model.score(X, grades.astype(object)) == model.score(X, grades)
