"""All that a fit leaves behind."""

from dataclasses import dataclass, field
from typing import Any

from skboost.model.forest import Forest
from skboost.runtime.compiling.compile import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class FitState:
    """A fitted estimator's state, as plain data. It lives in ``_state``.

    Every fitted attribute is a property over it, and prediction reads nothing else, so one
    assignment fits an estimator and a failed fit changes nothing. A new field needs a default.

    Attributes
    ----------
    forest : Forest
        The rounds that predict. Early stopping drops those after the best.
    objective : str
        The name of the loss, or "custom" for a callable.
    link : str
        The key in `skboost.losses.LINKS` of what turns margins into predictions.
    objective_options : dict
        The objective's own parameters, such as `quantile_alpha`.
    sorts_outputs : bool
        Whether `predict` sorts each row, as it does for several quantiles.
    classes : ndarray of shape (n_classes,), or None
        A classifier's sorted labels. With the link "logit", several outputs mean multilabel.
    baseline_hazard : ndarray of shape (2, n_times), or None
        A Cox model's times of events, and its cumulative hazard at each.
    interval_forest : Forest or None
        For a regressor with `coverage`: what to add to a prediction for each end of its interval.
        Its features are the model's, and then the prediction.
    best_iteration : int or None
        The best round, from 0, if the fit used early stopping. It is the forest's last.
    best_score : float or None
        That round's score.
    evals_result : dict
        For each validation set and each metric, a list of every round's score.
    used_base_margin : bool
        Whether the fit had a `base_margin`, without which predictions mean little.
    adds_intercept : bool
        Whether the intercept was fitted on top of `base_margin`. Otherwise that replaces it.
    unmatched_intercept : ndarray of shape (n_outputs,), or None
        The intercept from which the trees were grown, if `match_total` has moved it since. A warm
        start goes back to it.
    target_labels : tuple of str, or None
        The text of the labels of `y`, if that was a frame of several columns.
    base_margin_column, qid_column : str or None
        The columns of X that held the offsets and the queries. They are not features.
    seed : int
        From 0 to 2^63 - 1. A warm start reuses it if `random_state` is a generator.
    chosen : dict
        The value that the fit used for each parameter that may be "auto".
    held_out : str or None
        A sentence on how the fit held rows out and why, if it held any out.
    weight_scale : float
        The scale of the sample weights. Chosen penalties are in proportion to it.
    encoded_columns : tuple of int
        The columns that the fit replaced by target statistics.
    noise_columns : tuple of int
        Those of them that it left out, since they told nothing of the target.
    statistics_digest : str or None
        A hash of the target statistics, by which a warm start knows that it has the same.
    first_cross_fitted_round : int
        The first round that was grown on those statistics. A warm start replays from there.
    rows_digest : str or None
        A hash of the training rows, by which a warm start knows them again.
    target_rounds, patience, least_rounds : int
        For a checkpoint to resume by: the rounds that the fit aims for, or 0 once it has ended,
        and its settings of early stopping.
    """

    forest: Forest
    objective: str
    link: str
    objective_options: dict[str, Any] = field(default_factory=dict)
    sorts_outputs: bool = False
    classes: Array | None = None
    baseline_hazard: Array | None = None
    interval_forest: Forest | None = None
    best_iteration: int | None = None
    best_score: float | None = None
    evals_result: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    used_base_margin: bool = False
    adds_intercept: bool = False
    unmatched_intercept: Array | None = None
    target_labels: tuple[str, ...] | None = None
    base_margin_column: str | None = None
    qid_column: str | None = None
    seed: int = 0
    chosen: dict[str, Any] = field(default_factory=dict)
    held_out: str | None = None
    weight_scale: float = 1.0
    encoded_columns: tuple[int, ...] = ()
    noise_columns: tuple[int, ...] = ()
    statistics_digest: str | None = None
    first_cross_fitted_round: int = 0
    rows_digest: str | None = None
    target_rounds: int = 0
    patience: int = 0
    least_rounds: int = 0
