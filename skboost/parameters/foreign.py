"""Names from XGBoost, LightGBM, CatBoost and scikit-learn's boosters, and what to use instead."""

# Each of skboost's parameters, and what the others call it.
_COUNTERPARTS = {
    "n_estimators": "iterations max_iter n_iter nrounds num_boost_round num_iteration "
    "num_iterations num_round num_rounds num_tree num_trees",
    "learning_rate": "eta shrinkage_rate",
    "objective": "app application loss loss_function objective_type",
    "base_score": "boost_from_average",
    "booster": "boost boosting boosting_type",
    "rate_drop": "drop_rate max_drop",
    "sample_type": "uniform_drop",
    "random_state": "bagging_fraction_seed bagging_seed data_random_seed data_seed drop_seed "
    "extra_seed feature_fraction_seed objective_seed random_seed seed",
    "max_depth": "depth",
    "max_leaves": "max_leaf max_leaf_nodes num_leaf num_leaves",
    "min_child_samples": "min_data min_data_in_leaf min_data_per_leaf min_samples_leaf",
    "min_child_weight": "min_hessian min_sum_hessian min_sum_hessian_in_leaf "
    "min_sum_hessian_per_leaf",
    "gamma": "min_gain_to_split min_split_gain min_split_loss",
    "reg_lambda": "cat_l2 l2_leaf_reg l2_regularization lambda lambda_l2 linear_lambda path_smooth",
    "reg_alpha": "l1_regularization lambda_l1",
    "max_delta_step": "max_leaf_output max_tree_output poisson_max_delta_step",
    "max_bin": "border_count feature_border_type max_bin_by_feature max_bins min_data_in_bin "
    "per_float_feature_quantization",
    "subsample": "bagging bagging_fraction bagging_temperature bootstrap_type sub_row",
    "colsample_bytree": "feature_fraction sub_feature",
    "colsample_bylevel": "rsm",
    "colsample_bynode": "feature_fraction_bynode max_features random_strength sub_feature_bynode",
    "missing": "nan_mode use_missing zero_as_missing",
    "categorical_features": "cat_column cat_feature cat_features categorical_column "
    "categorical_feature",
    "target_statistics": "cat_smooth combinations_ctr max_ctr_complexity min_data_per_group "
    "per_feature_ctr simple_ctr",
    "max_cat_to_onehot": "one_hot_max_size",
    "monotone_constraints": "mc monotone_constraint monotonic_cst",
    "interaction_constraints": "interaction_cst",
    "class_weight": "class_weights neg_bagging_fraction pos_bagging_fraction",
    "quantile_alpha": "quantile",
    "ndcg_exp_gain": "label_gain",
    "lambdarank_num_pair_per_sample": "lambdarank_truncation_level",
    "lambdarank_normalization": "lambdarank_norm",
    "lambdarank_bias_norm": "lambdarank_position_bias_regularization",
    "early_stopping_rounds": "early_stopping early_stopping_round n_iter_no_change od_type od_wait "
    "use_best_model",
    "early_stopping_min_delta": "min_delta od_pval tol",
    "eval_metric": "custom_loss custom_metric metric metric_types metrics scoring",
    "validation_fraction": "eval_fraction",
    "tree_method": "tree_learner updater",
    "n_jobs": "nthread nthreads num_thread num_threads thread_count",
    "verbosity": "logging_level silent verbose",
}

_OTHERS = {
    "Use reg_alpha, or for LightGBM's meaning quantile_alpha or huber_slope.": "alpha",
    "Use class_weight='balanced'.": "auto_class_weights is_unbalance unbalance unbalanced_sets",
    "Use device='cuda' or 'cuda:N'.": "device_type devices gpu_device_id gpu_id gpu_platform_id "
    "task_type",
    "Use eval_metric, as in 'ndcg@10'.": "eval_at map_at map_eval_at ndcg_at ndcg_eval_at",
    "Use fit(..., verbose=n).": "metric_freq metric_period output_freq",
    "Use callbacks=[skboost.boosting.Checkpoint(path)].": "save_period save_snapshot snapshot_file "
    "snapshot_freq snapshot_interval",
    "Use tree_method=Hist(histogram_cache_bytes=...).": "hist_pool_size histogram_pool_size "
    "max_cached_hist_node used_ram_limit",
    "A subsample below 1 samples in every round: remove it.": "bagging_freq sampling_frequency "
    "subsample_freq",
    "Drop those columns from X.": "ignore_column ignore_feature ignored_features",
    "Turn such columns into numbers in a Pipeline.": "embedding_features text_features",
    "Use the estimator SKBoostSurvival.": "aft_loss_distribution aft_loss_distribution_scale",
    "The classes are read from y: remove it.": "class_names classes_count num_class num_classes "
    "use_label_encoder",
    "Prediction runs where X is: remove it.": "predictor",
    "Use sampling_method='gradient_based' and subsample.": "data_sample_strategy mvs_reg "
    "other_rate top_rate",
    "Parameters are always checked: remove it.": "validate_parameters",
    "Fits always repeat: remove it.": "deterministic",
    "A fit writes no files: remove it.": "allow_writing_files train_dir",
    "The last metric of eval_metric decides: remove it.": "first_metric_only",
    "The tree method decides that itself: remove it.": "bin_construct_sample_cnt enable_bundle "
    "feature_pre_filter force_col_wise force_row_wise is_enable_sparse subsample_for_bin",
    "It has no counterpart: remove it.": "has_time leaf_estimation_iterations "
    "leaf_estimation_method model_size_reg monotone_constraints_method "
    "monotone_penalty score_function",
}

PARAMETER_ADVICE = {
    theirs: advice
    for advice, names in (
        *((f"Use {ours}.", names) for ours, names in _COUNTERPARTS.items()),
        *_OTHERS.items(),
    )
    for theirs in names.split()
}

ATTRIBUTE_ADVICE = {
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
