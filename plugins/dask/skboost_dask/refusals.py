"""What a cluster cannot fit. Whatever is not known to work there is refused."""

from typing import Any

from skboost.backend import TreeMethodError, load_tree_method
from skboost.backend.toolkit import Loss, check_cache_bytes

_KNOWN_PARAMETERS = frozenset(
    """
    base_margin_column base_score blend callbacks categorical_features colsample_bylevel
    colsample_bynode colsample_bytree class_weight cv device early_stopping_min_delta
    early_stopping_rounds enable_categorical eval_metric extra_trees feature_types feature_weights
    gamma grow_policy huber_slope importance_type interaction_constraints learning_rate linear_tree
    max_bin max_cat_threshold max_cat_to_onehot max_delta_step max_depth max_leaves min_child_weight
    match_total missing monotone_constraints multi_strategy n_estimators n_jobs ndcg_exp_gain
    objective quantile_alpha random_state reg_alpha reg_lambda scale_pos_weight subsample
    target_statistics tree_method tweedie_variance_power validation_fraction verbosity warm_start
    derived_columns text_features
    """.split()  # noqa: SIM905
)


def check_parameters(estimator: Any) -> None:
    """Refuse any other parameter unless it has its default."""
    defaults = type(estimator)().get_params(deep=False)
    for name, value in estimator.get_params(deep=False).items():
        if name not in _KNOWN_PARAMETERS and repr(value) != repr(defaults[name]):
            raise ValueError(
                f"A cluster cannot fit with {name}={value!r}. Leave it out, or fit on one machine."
            )


def check_method(method: Any, device: str) -> None:
    """Refuse all but `hist` on the CPU."""
    if device != "cpu":
        raise TreeMethodError(f"device={device!r} cannot run on a cluster. Set device to 'cpu'.")
    # The cluster grows the trees itself, so it would silently ignore what a subclass overrides.
    if type(method) is not type(load_tree_method("hist")):
        raise TreeMethodError(
            f"The tree method {type(method).__name__} cannot run on a cluster. Set tree_method to "
            "'hist'."
        )
    check_cache_bytes(method.histogram_cache_bytes)


def check_loss(loss: Loss) -> None:
    """Refuse an objective in which a row's gradient depends on rows outside its query."""
    if loss.couples_rows and not (loss.needs_groups or loss.is_function):
        raise ValueError(
            f"A cluster cannot compute the objective {loss.name!r}, which needs all the rows in "
            "one place. Choose another, or fit on one machine."
        )
