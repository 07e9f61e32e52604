"""All that a fit leaves behind."""

from dataclasses import dataclass, field

from skboost.model.forest import Forest
from skboost.runtime.compile import Array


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
    sorts_outputs : bool
        Whether `predict` sorts each row, as it does for several quantiles.
    classes : ndarray of shape (n_classes,), or None
        A classifier's sorted labels. With the link "logit", several outputs mean multilabel.
    best_iteration : int or None
        The best round, from 0, if the fit used early stopping. It is the forest's last.
    best_score : float or None
        That round's score.
    evals_result : dict
        For each validation set and each metric, a list of every round's score.
    used_base_margin : bool
        Whether the fit had a `base_margin`, without which predictions mean little.
    seed : int
        From 0 to 2^63 - 1. A warm start reuses it if `random_state` is a generator.
    """

    forest: Forest
    objective: str
    link: str
    sorts_outputs: bool = False
    classes: Array | None = None
    best_iteration: int | None = None
    best_score: float | None = None
    evals_result: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    used_base_margin: bool = False
    seed: int = 0
