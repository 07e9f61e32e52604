import ast
import inspect

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import has_fit_parameter

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, from_xgboost
from skboost.parameters.porting import losses, names

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"age": RANDOM.random(300), "shop": RANDOM.integers(0, 5, 300)})
AMOUNT = 1 + X.age + X.shop % 2
ROWS = {
    SKBoostClassifier: {"X": X, "y": AMOUNT > 2},
    SKBoostRegressor: {"X": X, "y": AMOUNT},
    SKBoostRanker: {"X": X, "y": (AMOUNT > 2).astype(int), "qid": np.arange(300) // 10},
}


def read_pasted(error):
    call = ast.parse(f"f({str(error.value).splitlines()[-1]})", mode="eval").body
    return {each.arg: ast.literal_eval(each.value) for each in call.keywords}


def port(estimator, **call):
    """Return the message and its parameters, after a fit with them."""
    with pytest.raises((TypeError, ValueError), match="spells these") as error:
        estimator(**call).fit(**ROWS[estimator])
    pasted, rows = read_pasted(error), ROWS[estimator]
    queries = {"eval_qid": [rows["qid"]]} if "qid" in rows else {}
    model = estimator(**{"n_estimators": 2, "n_jobs": 1} | pasted)
    model.fit(**rows, eval_set=[(X, rows["y"])], **queries)
    return str(error.value), pasted


def test_a_lightgbm_call_ports_after_one_error():
    call = {
        "objective": "binary",
        "boosting_type": "gbdt",
        "metric": ["auc", "binary_logloss"],
        "first_metric_only": True,
        "num_leaves": 15,
        "feature_fraction": 0.8,
        "bagging_fraction": 0.7,
        "bagging_freq": 5,
        "lambda_l1": 0.1,
        "min_data_in_leaf": 10,
        "is_unbalance": True,
        "importance_type": "split",
        "verbose": -1,
        "seed": 42,
    }
    message, pasted = port(SKBoostClassifier, n_estimators=5, max_depth=-1, **call)
    assert all(f"\n- {name}=" in message for name in call)
    assert "categorical_feature" in message
    assert pasted == {
        "n_estimators": 5,
        "max_depth": -1,
        "objective": "binary:logistic",
        "eval_metric": ["logloss", "auc"],
        "max_leaves": 15,
        "colsample_bytree": 0.8,
        "subsample": 0.7,
        "reg_alpha": 0.1,
        "min_child_samples": 10,
        "class_weight": "balanced",
        "importance_type": "weight",
        "verbosity": 0,
        "random_state": 42,
        "grow_policy": "lossguide",
        "learning_rate": 0.1,
    }


def test_a_catboost_call_ports_after_one_error():
    _, pasted = port(
        SKBoostClassifier,
        iterations=5,
        depth=4,
        loss_function="Logloss",
        eval_metric="AUC",
        custom_metric=["F1", "Accuracy"],
        cat_features=pd.Index(["shop"]),
        od_type="Iter",
        od_wait=30,
        bootstrap_type="Bernoulli",
        border_count=128,
        random_strength=1,
        verbose=100,
    )
    assert pasted == {
        "n_estimators": 5,
        "max_depth": 4,
        "objective": "binary:logistic",
        "eval_metric": ["f1", "accuracy", "auc"],
        "categorical_features": ["shop"],
        "early_stopping_rounds": 30,
        "subsample": 0.66,
        "max_bin": 130,
        "learning_rate": 0.03,
    }


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({"objective": "quantile"}, {"quantile_alpha": 0.9}),
        ({"objective": "quantile", "alpha": 0.2}, {"quantile_alpha": 0.2}),
        ({"objective": "huber", "alpha": 2}, {"huber_slope": 2}),
        ({"alpha": 2}, {"reg_alpha": 2}),
        ({"loss_function": "MultiQuantile:alpha=0.1,0.9"}, {"quantile_alpha": [0.1, 0.9]}),
        ({"objective": "Tweedie:variance_power=1.2"}, {"tweedie_variance_power": 1.2}),
        ({"num_leaves": 7, "subsample": 0.5}, {"subsample": None}),
        ({"subsample_freq": 1, "subsample": 0.5}, {"subsample": 0.5}),
        ({"depth": 3, "subsample": 0.5}, {"subsample": 0.5}),
        ({"boosting_type": "goss", "top_rate": 0.3}, {"subsample": 0.4}),
        ({"boosting_type": "dart"}, {"rate_drop": 0.1, "skip_drop": 0.5}),
        ({"drop_rate": 0.2, "seed": 1}, {"rate_drop": None}),
        ({"boosting": "rf", "n_estimators": 3}, {"num_parallel_tree": 3, "n_estimators": 1}),
        ({"num_leaves": 7, "importance_type": "gain"}, {"importance_type": "total_gain"}),
        ({"n_estimators": 9, "num_boost_round": 3}, {"n_estimators": 3}),
        ({"metric": "l2,l1"}, {"eval_metric": ["rmse", "mae"]}),
        ({"custom_metric": "MAE"}, {"eval_metric": ["mae", "loss"]}),
        ({"categorical_feature": "name:shop"}, {"categorical_features": ["shop"]}),
        ({"max_iter": 3, "max_features": "sqrt"}, {"colsample_bynode": None}),
        ({"max_iter": 3, "early_stopping": False, "tol": 0.1}, {"early_stopping_min_delta": None}),
        ({"num_leaves": 7, "class_weight": None, "max_dpeth": 3}, {"max_leaves": 7}),
    ],
)
def test_a_setting_keeps_its_meaning(call, expected):
    _, pasted = port(SKBoostRegressor, **call)
    assert {name: pasted.get(name) for name in expected} == expected


def test_a_rankers_positions_join_its_metric():
    _, pasted = port(SKBoostRanker, objective="lambdarank", metric="ndcg", eval_at=[3, 5])
    assert pasted["eval_metric"] == ["ndcg@3", "ndcg@5"]


@pytest.mark.parametrize("name", [*losses.LIGHTGBM_OBJECTIVES, *losses.CATBOOST_OBJECTIVES])
def test_every_foreign_objective_gets_one_that_exists_or_advice(name):
    change = losses.translate_objective(name)
    assert change.parameters.get("objective") in losses.OBJECTIVE_REGISTRY or change.note


@pytest.mark.parametrize("value", [None, 1, 0.5, "text", [1], object()])
def test_no_value_breaks_the_advice(value):
    for name in names.PARAMETERS:
        with pytest.raises(TypeError, match=f"(?s)spells these.*- {name}="):
            SKBoostClassifier(**{name: value})
    with pytest.raises(TypeError, match="spells these"):
        SKBoostClassifier(**dict.fromkeys(names.PARAMETERS, value), subsample=value)


def test_objects_are_named_and_not_pasted():
    with pytest.raises(TypeError, match="Pass your own objective") as error:
        SKBoostRegressor(objective=lambda y, margins: None, eta=np.float32(0.5))
    assert read_pasted(error) == {"learning_rate": 0.5}


@pytest.mark.parametrize("estimator", ROWS)
def test_foreign_arguments_of_fit_move_to_the_estimator(estimator):
    model = estimator(n_estimators=2, subsample=0.5)
    with pytest.raises(TypeError, match="init_score: Pass it as base_margin") as error:
        model.fit(**ROWS[estimator], categorical_feature=["shop"], eval_metric="l1", init_score=0)
    assert read_pasted(error) == {
        "n_estimators": 2,
        "subsample": 0.5,
        "categorical_features": ["shop"],
        "eval_metric": "mae",
    }


def test_fit_keeps_its_signature_and_its_routing():
    model = SKBoostRegressor(n_estimators=2)
    assert has_fit_parameter(model, "sample_weight")
    assert not has_fit_parameter(model, "cat_features")
    assert "**" not in str(inspect.signature(model.fit))
    with config_context(enable_metadata_routing=True):
        make_pipeline(model).fit(X, AMOUNT, X_val=X, y_val=AMOUNT)
    assert model.evals_result_
    with pytest.raises(TypeError, match=r"sample_wieght.*unexpected keyword"):
        model.fit(X, AMOUNT, sample_wieght=AMOUNT)


def test_from_xgboost_points_gblinear_to_linear_models():
    with pytest.raises(ValueError, match=r"booster='gblinear'.*sklearn\.linear_model"):
        from_xgboost(xgboost.XGBRegressor(booster="gblinear"))
