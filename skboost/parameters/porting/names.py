"""Other libraries' names of parameters, and what replaces each.

An entry is the name of skboost's parameter, a `Change`, or a function that returns one.
"""

from collections.abc import Mapping
from typing import Any

from skboost.parameters.porting.change import (
    LACKING,
    UNUSED,
    Change,
    Translate,
    by_name,
    lacking,
    near,
)

Call = Mapping[str, Any]
Table = dict[str, str | Change | Translate]

POSITIONS = ("eval_at", "ndcg_at", "ndcg_eval_at", "map_at", "map_eval_at")

_CHECKPOINT = lacking("Use callbacks=[skboost.boosting.Checkpoint(path)].")
_CACHE = Change(note="To bound the cache, use tree_method=Hist(histogram_cache_bytes=...).")
_DROP_COLUMNS = lacking("Drop those columns from X.")
_FROM_Y = Change(note="The classes are read from y: remove it.")
_OWN_CHOICE = Change(note="The tree method decides that itself: remove it.")
_OWN_BINS = near("The tree method places the bins itself: remove it.")
_OWN_CATEGORIES = near("Large categories get target_statistics, which tune themselves: remove it.")
_BY_GRADIENT = "That is minimal variance sampling, which also prefers large gradients."


def _choice(table: Mapping[str, Change]) -> Translate:
    """Translate by the value, in any case of letters."""
    changes = by_name(table)
    return lambda value, call: changes.get(str(value).lower(), LACKING)


def _unless(default: Any, change: Change) -> Translate:
    """Make the change only for a value that asks for something."""
    return lambda value, call: UNUSED if value == default else change


def _balance(value: Any, call: Call) -> Change:
    if str(value).lower() in ("0", "false", "none"):
        return UNUSED
    return near("That gives every class the same total weight.", class_weight="balanced")


def _class_weights(value: Any, call: Call) -> Change:
    if isinstance(value, Mapping):
        return Change({"class_weight": value})
    return Change({"class_weight": dict(enumerate(value))}, "Its keys must be the labels.")


def _columns(value: Any, call: Call) -> Change:
    if not isinstance(value, str):
        return Change({"categorical_features": value})
    if value in ("auto", ""):
        return Change(note="Columns of strings or categories are found: remove it.")
    names = value.removeprefix("name:").split(",")
    return Change({"categorical_features": names if ":" in value else list(map(int, names))})


def _verbose(value: Any, call: Call) -> Change:
    if value <= 0:
        return Change({"verbosity": 0})
    return Change(note=f"To print scores, pass verbose={value!r} to fit.")


def _early_stopping(value: Any, call: Call) -> Change:
    if value is True:
        return Change({"early_stopping_rounds": call.get("n_iter_no_change", 10)})
    return UNUSED if value in (False, "auto") else Change({"early_stopping_rounds": value})


def _boosting(value: Any, call: Call) -> Change:
    return _choice(
        {
            "gbdt gbrt plain": Change(note="That is the default: remove it."),
            "dart": near("A round may drop any number of trees.", booster="dart"),
            "goss": _sample_by_gradient(call),
            "rf random_forest": near(
                "A forest is one round of parallel trees.",
                num_parallel_tree=call.get("n_estimators", 100),
            ),
            "ordered": lacking("There is no ordered boosting: remove it."),
        }
    )(value, call)


def _sample_by_gradient(call: Call) -> Change:
    share = round(call.get("top_rate", 0.2) + call.get("other_rate", 0.1), 12)
    return near(_BY_GRADIENT, sampling_method="gradient_based", subsample=share)


def _bootstrap(value: Any, call: Call) -> Change:
    share = call.get("subsample", 0.8 if value == "MVS" else 0.66)
    return _choice(
        {
            "no": UNUSED,
            "bernoulli": Change({"subsample": share}),
            "mvs": Change({"sampling_method": "gradient_based", "subsample": share}),
        }
    )(value, call)


def _first_metric_only(value: Any, call: Call) -> Change:
    return (
        Change(note="The last of eval_metric decides, so the first goes last.") if value else UNUSED
    )


LIGHTGBM: Table = by_name(
    {
        "num_iterations num_iteration n_iter num_tree num_rounds": "n_estimators",
        "shrinkage_rate": "learning_rate",
        "objective_type app application": "objective",
        "boosting boosting_type boost": _boosting,
        "data_sample_strategy": lambda value, call: (
            _sample_by_gradient(call) if value == "goss" else UNUSED
        ),
        "top_rate other_rate": Change(note="Under 'goss', subsample is their sum."),
        "drop_rate": "rate_drop",
        "uniform_drop": lambda value, call: Change(
            {"sample_type": "uniform" if value else "weighted"}
        ),
        "bagging_seed bagging_fraction_seed data_random_seed data_seed drop_seed extra_seed "
        "feature_fraction_seed objective_seed": Change(note="random_state seeds all: remove it."),
        "num_leaves num_leaf max_leaf": "max_leaves",
        "min_data min_data_per_leaf": "min_child_samples",
        "min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian "
        "min_hessian": "min_child_weight",
        "min_gain_to_split min_split_gain": "gamma",
        "lambda_l2": "reg_lambda",
        "lambda_l1 l1_regularization": "reg_alpha",
        "max_leaf_output max_tree_output": "max_delta_step",
        "poisson_max_delta_step": lambda value, call: near(
            "It also bounds the leaves.", max_delta_step=value
        ),
        "fair_c": "huber_slope",
        "extra_tree": "extra_trees",
        "linear_trees": "linear_tree",
        "bagging_fraction sub_row bagging": "subsample",
        "bagging_freq subsample_freq": lambda value, call: (
            near("Rows are drawn anew in every round: remove it.")
            if value > 1
            else Change(note="A subsample below 1 needs no frequency: remove it.")
        ),
        "feature_fraction sub_feature": "colsample_bytree",
        "feature_fraction_bynode sub_feature_bynode": "colsample_bynode",
        "zero_as_missing": _unless(False, Change({"missing": 0})),
        "use_missing": _unless(True, LACKING),
        "categorical_feature cat_feature categorical_column cat_column": _columns,
        "cat_smooth cat_l2 min_data_per_group": _OWN_CATEGORIES,
        "mc monotone_constraint": "monotone_constraints",
        "is_unbalance unbalance unbalanced_sets": _balance,
        "pos_bagging_fraction neg_bagging_fraction": _unless(1, lacking("Try class_weight.")),
        "lambdarank_truncation_level": "lambdarank_num_pair_per_sample",
        "lambdarank_norm": "lambdarank_normalization",
        "label_gain": lacking("The gain is 2^y - 1, or y with ndcg_exp_gain=False."),
        " ".join(POSITIONS): Change(note="A position is part of a metric's name: remove it."),
        "early_stopping_round": "early_stopping_rounds",
        "metric metrics metric_types": "eval_metric",
        "first_metric_only": _first_metric_only,
        "num_threads num_thread nthreads": "n_jobs",
        "device_type": "device",
        "metric_freq output_freq": _verbose,
        "snapshot_freq save_period": _CHECKPOINT,
        "histogram_pool_size hist_pool_size": _CACHE,
        "ignore_column ignore_feature": _DROP_COLUMNS,
        "deterministic": Change(note="Fits always repeat: remove it."),
        "subsample_for_bin bin_construct_sample_cnt enable_bundle feature_pre_filter "
        "force_col_wise force_row_wise is_enable_sparse tree_learner": _OWN_CHOICE,
        "min_data_in_bin max_bin_by_feature": _OWN_BINS,
        "max_drop xgboost_dart_mode": near("That part of 'dart' is as in XGBoost: remove it."),
        "path_smooth linear_lambda": _unless(0, lacking("Try reg_lambda.")),
        "sigmoid": _unless(1, LACKING),
        "monotone_penalty reg_sqrt use_quantized_grad": _unless(0, LACKING),
        "monotone_constraints_method": _unless("basic", LACKING),
    }
)
CATBOOST: Table = by_name(
    {
        "iterations": "n_estimators",
        "loss_function": "objective",
        "depth": "max_depth",
        "l2_leaf_reg": "reg_lambda",
        "rsm": "colsample_bylevel",
        # There is one bin more than borders, and one for missing values.
        "border_count": lambda value, call: Change({"max_bin": value + 2}, "That counts bins."),
        "feature_border_type per_float_feature_quantization": _OWN_BINS,
        "bootstrap_type": _bootstrap,
        "bagging_temperature": lacking("For random rows, try subsample."),
        "random_strength": lacking("For random splits, try colsample_bynode or extra_trees."),
        "cat_features": _columns,
        "one_hot_max_size": lambda value, call: Change(
            {"max_cat_to_onehot": value + 1}, "That is the first number of categories above it."
        ),
        "simple_ctr combinations_ctr per_feature_ctr max_ctr_complexity": _OWN_CATEGORIES,
        "embedding_features": lacking("Turn those into numbers in a Pipeline."),
        "ignored_features": _DROP_COLUMNS,
        "nan_mode": near("Each split learns where missing values go: remove it."),
        "class_weights": _class_weights,
        "auto_class_weights": _balance,
        "class_names classes_count": _FROM_Y,
        "od_wait": "early_stopping_rounds",
        "od_type": lambda value, call: near(
            "A fit stops after that many rounds without a better score.",
            early_stopping_rounds=call.get("od_wait", call.get("early_stopping_rounds", 20)),
        ),
        "use_best_model": Change(note="With early_stopping_rounds, the best round is the last."),
        "eval_fraction": "validation_fraction",
        "custom_metric custom_loss": "eval_metric",
        "thread_count": "n_jobs",
        "task_type": _choice({"gpu": Change({"device": "cuda"}), "cpu": UNUSED}),
        "logging_level": _choice(
            {"silent": Change({"verbosity": 0}), "verbose info debug": UNUSED}
        ),
        "metric_period verbose_eval": _verbose,
        "save_snapshot snapshot_file snapshot_interval": _CHECKPOINT,
        "used_ram_limit": _CACHE,
        "allow_writing_files train_dir": Change(note="A fit writes no files: remove it."),
        "has_time": lacking("For rows in the order of time, try cv=TimeSeriesSplit()."),
        "approx_on_full_history diffusion_temperature fold_len_multiplier fold_permutation_block "
        "langevin leaf_estimation_backtracking leaf_estimation_iterations leaf_estimation_method "
        "model_shrink_mode model_shrink_rate model_size_reg mvs_reg od_pval posterior_sampling "
        "sampling_frequency score_function": LACKING,
    }
)
# XGBoost's and scikit-learn's, and those that several libraries share.
_OTHERS: Table = by_name(
    {
        "max_iter nrounds num_boost_round num_round num_trees": "n_estimators",
        "eta": "learning_rate",
        "loss": "objective",
        "boost_from_average": _unless(True, near("To start elsewhere, set base_score.")),
        "seed random_seed": "random_state",
        "max_leaf_nodes": lambda value, call: Change(
            {"max_leaves": value, "grow_policy": "lossguide"}
        ),
        "min_data_in_leaf min_samples_leaf": "min_child_samples",
        "min_split_loss": "gamma",
        "lambda l2_regularization": "reg_lambda",
        "alpha": "reg_alpha",
        "quantile": "quantile_alpha",
        "max_bins": lambda value, call: Change(
            {"max_bin": value + 1}, "It counts the missing bin."
        ),
        "max_features": "colsample_bynode",
        "monotonic_cst": "monotone_constraints",
        "interaction_cst": "interaction_constraints",
        "early_stopping": _early_stopping,
        "n_iter_no_change": "early_stopping_rounds",
        "min_delta tol": "early_stopping_min_delta",
        "scoring": "eval_metric",
        "nthread": "n_jobs",
        "verbose": _verbose,
        "silent": _unless(False, Change({"verbosity": 0})),
        "devices gpu_device_id gpu_id gpu_platform_id": Change(note="Use device='cuda:N'."),
        "max_cached_hist_node": _CACHE,
        "updater": lacking("Use tree_method."),
        "predictor": Change(note="Prediction runs where X is: remove it."),
        "num_class num_classes use_label_encoder": _FROM_Y,
        "validate_parameters": Change(note="Parameters are always checked: remove it."),
        "aft_loss_distribution aft_loss_distribution_scale": lacking(
            "Use the estimator SKBoostSurvival."
        ),
    }
)
PARAMETERS = LIGHTGBM | CATBOOST | _OTHERS

VALUES: dict[str, dict[str, Change]] = {
    "grow_policy": {
        "Depthwise": Change({"grow_policy": "depthwise"}),
        "Lossguide": Change({"grow_policy": "lossguide"}),
        "SymmetricTree": lacking("Symmetric trees are the plugin tree_method='oblivious'."),
    },
    "importance_type": {"split": Change({"importance_type": "weight"})},
    "categorical_features": {"from_dtype": Change(note="That is the default: remove it.")},
}
"""Foreign values of skboost's own parameters, other than objectives and metrics."""

FIT_ARGUMENTS = by_name(
    {
        "init_score baseline": "Pass it as base_margin, to predict too.",
        "eval_init_score": "Pass it as base_margin_eval_set.",
        "eval_sample_weight": "Pass it as sample_weight_eval_set.",
        "eval_X": "Pass it as X_val.",
        "eval_y": "Pass it as y_val.",
        "eval_class_weight": "Pass each row's weight in sample_weight_eval_set.",
        "eval_names": "The sets are named 'validation_0' and so on: remove it.",
        "group_id": "Pass it to SKBoostRanker as qid.",
        "init_model": "Pass it as xgb_model; for LightGBM's, skboost.from_lightgbm(model).",
        "feature_name": "Names are read from a data frame's columns: remove it.",
        "plot plot_file": "The scores are in evals_result_: remove it.",
    }
)
"""Foreign arguments of `fit` that no parameter of the estimator replaces."""

ATTRIBUTES = {
    "booster_": "Use model_.",
    "best_score_": "Use best_score.",
    "feature_name_": "Use feature_names_in_.",
    "get_best_iteration": "Use best_iteration_.",
    "get_booster": "Use model_ for the trees, or to_xgboost() for an xgboost.Booster. As "
    "xgb_model, pass the estimator itself.",
    "get_feature_importance": "Use feature_importances_, or shap_values(X).",
    "get_num_boosting_rounds": "Use n_iter_.",
    "get_xgb_params": "Use get_params(), and chosen_params_ for what 'auto' chose.",
    "intercept_": "Use model_.intercept, which holds margins.",
    "tree_count_": "Use n_iter_.",
}
