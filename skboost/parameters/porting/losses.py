"""Other libraries' names of objectives and metrics. A name that is installed here is not theirs."""

import contextlib
import re
from typing import Any

from skboost.losses.objective import OBJECTIVE_REGISTRY
from skboost.metrics.eval_metric import METRIC_REGISTRY
from skboost.parameters.porting.change import Change, Match, by_name, lacking, near

_HUBER = near("That is a smooth form of Huber's loss.", objective="reg:pseudohubererror")
_ONE_AGAINST_REST = near("The classes share one softmax.", objective="multi:softprob")
_LAMBDAMART = near("That is LambdaMART.", objective="rank:ndcg")

LIGHTGBM_OBJECTIVES: dict[str, str | Change] = by_name(
    {
        "regression regression_l2 l2 mse mean_squared_error rmse l2_root "
        "root_mean_squared_error": "reg:squarederror",
        "regression_l1 l1 mae mean_absolute_error": "reg:absoluteerror",
        "mape mean_absolute_percentage_error": "reg:mape",
        "huber fair": _HUBER,
        "tweedie": "reg:tweedie",
        "binary": "binary:logistic",
        "cross_entropy xentropy": "reg:logistic",
        "multiclass softmax": "multi:softprob",
        "multiclassova multiclass_ova ova ovr": _ONE_AGAINST_REST,
        "lambdarank": "rank:ndcg",
        "rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart": _LAMBDAMART,
        "cross_entropy_lambda xentlambda": lacking("Pass a function as objective."),
    }
)
CATBOOST_OBJECTIVES: dict[str, str | Change] = by_name(
    {
        "RMSE MultiRMSE": "reg:squarederror",
        "MAE": "reg:absoluteerror",
        "MAPE": "reg:mape",
        "Huber": _HUBER,
        "LogCosh": _HUBER._replace(note="That is another smooth form of the absolute error."),
        "Quantile MultiQuantile": "reg:quantileerror",
        "Poisson": "count:poisson",
        "Tweedie": "reg:tweedie",
        "Logloss CrossEntropy MultiLogloss MultiCrossEntropy": "binary:logistic",
        "MultiClass": "multi:softprob",
        "MultiClassOneVsAll": _ONE_AGAINST_REST,
        "PairLogit PairLogitPairwise": "rank:pairwise",
        "LambdaMart": "rank:ndcg",
        "YetiRank YetiRankPairwise StochasticRank QueryRMSE QuerySoftMax": _LAMBDAMART,
        "Cox SurvivalAft": lacking("Use the estimator SKBoostSurvival."),
        "RMSEWithUncertainty": lacking("For intervals, set coverage."),
        "Expectile Lq LogLinQuantile Focal": lacking("Pass a function as objective."),
    }
)
_OBJECTIVES: dict[str, str | Change] = {
    **LIGHTGBM_OBJECTIVES,
    **CATBOOST_OBJECTIVES,
    "squared_error": "reg:squarederror",
    "absolute_error": "reg:absoluteerror",
    "quantile": "reg:quantileerror",
    "poisson": "count:poisson",
    "gamma": "reg:gamma",
    "log_loss": Change(note="That is the default: remove it."),
}
# CatBoost writes options into the name, as in "Quantile:alpha=0.9".
_OPTIONS = {
    "alpha": "quantile_alpha",
    "delta": "huber_slope",
    "variance_power": "tweedie_variance_power",
}

_METRICS = by_name(
    {
        "l2 mse mean_squared_error regression regression_l2 l2_root root_mean_squared_error RMSE "
        "MultiRMSE": "rmse",
        "l1 mean_absolute_error regression_l1 MAE": "mae",
        "mean_absolute_percentage_error MAPE": "mape",
        "MSLE": "rmsle",
        "huber fair Huber": "mphe",
        "Quantile MultiQuantile": "quantile",
        "poisson Poisson": "poisson-nloglik",
        "gamma": "gamma-nloglik",
        "gamma_deviance": "gamma-deviance",
        "tweedie Tweedie": "tweedie-nloglik",
        "binary binary_logloss cross_entropy xentropy Logloss CrossEntropy MultiLogloss": "logloss",
        "multi_logloss multiclass softmax multiclassova MultiClass MultiClassOneVsAll": "mlogloss",
        "binary_error": "error",
        "multi_error": "merror",
        "AUC auc_mu": "auc",
        "PRAUC": "aucpr",
        "lambdarank rank_xendcg NDCG": "ndcg",
        "mean_average_precision MAP": "map",
        # These are scikit-learn's scorers.
        "Accuracy": "accuracy",
        "BalancedAccuracy": "balanced_accuracy",
        "Precision": "precision",
        "Recall": "recall",
        "F1": "f1",
        "TotalF1": "f1_weighted",
        "MCC": "matthews_corrcoef",
        "R2": "r2",
        "BrierScore": "neg_brier_score",
        "MedianAbsoluteError": "neg_median_absolute_error",
    }
)
_NOTES_ON_METRICS = by_name(
    {
        "l2 mse mean_squared_error regression regression_l2 MSLE": "Scores are square roots.",
        "huber fair Huber": "That is a smooth form of Huber's loss.",
        "auc_mu": "That sets each class against the rest.",
        "BrierScore MedianAbsoluteError": "Scores are negated.",
        "NDCG": "Its gain is 2^y - 1, unless ndcg_exp_gain=False.",
    }
)
_NO_METRIC = ("", "None", "na", "null", "custom")


def translate_objective(value: Any) -> Change | None:
    """Return what replaces a foreign name of an objective; None for any other value."""
    if not isinstance(value, str):
        return None
    name, options = _parse(value)
    if name not in _OBJECTIVES or value in OBJECTIVE_REGISTRY:
        return None
    change = _OBJECTIVES[name]
    if isinstance(change, str):
        change = Change({"objective": change})
    if not change.parameters:
        return change
    parameters = {_OPTIONS[key]: each for key, each in options.items() if key in _OPTIONS}
    change = change._replace(parameters={**change.parameters, **parameters})
    if others := ", ".join(key for key in options if key not in _OPTIONS):
        return change._replace(note=f"Its {others} has no counterpart.", match=Match.NEAR)
    return change


def translate_metrics(value: Any) -> Change | None:
    """Return what replaces metrics of which some have foreign names; None for any others."""
    given = list(value) if isinstance(value, list | tuple) else [value]
    if isinstance(value, str) and "=" not in value:
        given = [name.strip() for name in value.split(",")]
    metrics, notes = [], []
    is_foreign = len(given) > 1 and isinstance(value, str)
    for metric in given:
        name, options = _parse(metric) if isinstance(metric, str) else (None, {})
        if name in (*_METRICS, *_NO_METRIC) and metric not in METRIC_REGISTRY:
            is_foreign = True
            if name in _NO_METRIC:
                continue
            notes.append(_NOTES_ON_METRICS.get(name, ""))
            number = options.get("top", options.get("variance_power"))
            metric = _METRICS[name] + (f"@{number:g}" if isinstance(number, float) else "")
        if metric not in metrics:
            metrics.append(metric)
    if not is_foreign:
        return None
    if not metrics:
        return Change(note="The objective's own metric is scored: remove it.")
    parameters = {"eval_metric": metrics[0] if len(metrics) == 1 else metrics}
    return Change(parameters, " ".join(filter(None, dict.fromkeys(notes))))


def _parse(text: str) -> tuple[str, dict[str, Any]]:
    name, _, rest = text.partition(":")
    options: dict[str, Any] = dict(re.findall(r"(\w+)=([^;]*)", rest))
    for key, option in options.items():
        with contextlib.suppress(ValueError):
            numbers = [float(each) for each in option.split(",")]
            options[key] = numbers[0] if len(numbers) == 1 else numbers
    return (name if options else text), options
