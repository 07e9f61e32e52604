"""The class that an objective's author inherits from."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from skboost.runtime.compiling.compile import Array
from skboost.runtime.packages.entry_points import Registry
from skboost.runtime.packages.published import Published


class Objective(Published, ABC):
    """A loss to minimise, published in the entry-point group ``skboost.objectives``.

    Options are keyword arguments that ``__init__`` stores unchanged, as in a scikit-learn
    estimator, so ``objective__option`` works in a search. An objective keeps no state of a fit.

    The methods get any block of rows, on any thread, in read-only arrays of float64. `y` has shape
    (n_rows,), and a classifier's holds positions in ``classes_``, as integers. `margins` has shape
    (n_rows,), or (n_rows, n_outputs) if the link is a tuple, "softmax" or "ordinal". Several
    columns of `y` are passed one at a time. skboost applies the weights.

    Attributes
    ----------
    task : {"regression", "classification", "ranking"}
        The estimator that takes it. For ranking, a block of rows is one whole query.
    link : str or tuple of str
        How margins become predictions: "identity", "log", "logit" or "step"; a tuple of those,
        for several outputs; or for classes "softmax" or "ordinal". A model stores the link, and
        so predicts without the objective.
    n_targets : int
        Above 1, the number of columns of `y` that belong together, such as an amount and its cap.
        `y` then has shape (n_rows, n_targets).
    default_metric : str or EvalMetric
        What scores a validation set unless `eval_metric` is given. "loss" is the mean of `loss`.
    exact_gradients : bool
        False if `gradients` rescales or smooths the slope of `loss`. The conformance kit then
        checks only their sign.
    hessian_scale : {"auto", "unit", "probability", None}
        What a row's hessian is about, which sizes the default penalties: 1, as in squared error;
        p(1 - p), as in log loss; or None for anything else. "auto" goes by the link.
    is_robust : bool
        Whether a large residual's gradient is hardly more than its sign. Target statistics then
        use the ranks of the residuals.
    leaf_quantiles : tuple of float
        If not empty, the gradients only choose the splits, and each leaf is set to this quantile of
        its residuals. Each quantile is an output, and `margins` has a column for each if there are
        several.
    predicts_mean : bool
        Whether the prediction is the mean of `y`. With the link "log", `match_total` then applies.
    has_intercept : bool
        False if adding a constant to all margins changes nothing.
    """

    task: str = "regression"
    link: str | tuple[str, ...] = "identity"
    n_targets: int = 1
    default_metric: Any = "loss"
    exact_gradients: ClassVar[bool] = True
    hessian_scale: str | None = "auto"
    is_robust: bool = False
    leaf_quantiles: tuple[float, ...] = ()
    predicts_mean: bool = False
    has_intercept: bool = True

    # A name that subclasses keep, because a fitted model needs it to predict.
    _family: ClassVar[str | None] = None

    @abstractmethod
    def loss(self, y: Array, margins: Array) -> Array:
        """Return each row's loss, of shape (n_rows,)."""

    @abstractmethod
    def gradients(self, y: Array, margins: Array) -> tuple[Array, Array]:
        """Return the slope of each row's loss and its curvature, both shaped like `margins`.

        A leaf steps by minus the sum of the slopes over the sum of the curvatures. Where the true
        curvature is negative or vanishes, return its expectation or an upper bound.
        """

    def check_options(self) -> None:
        """Raise a ValueError that names an option with an unusable value."""

    def check_targets(self, y: Array) -> None:
        """Raise a ValueError that names a target outside the loss's domain. All are finite."""

    def check_classes(self, classes: Array) -> None:
        """Raise a ValueError if a classifier's sorted labels do not suit the loss."""

    def choose_link(self, n_classes: int | None) -> str | tuple[str, ...]:
        """Return `link`. Override this if it depends on the number of a classifier's classes."""
        return self.link

    def intercept_terms(self, y: Array) -> Array:
        """Return the columns whose weighted means `intercept` takes: by default `y` itself.

        Means can be taken over the parts of a table, with the same bits in any order.
        """
        return y

    def intercept(self, means: Array) -> Any:
        """Return the constant margins that a fit starts from, one for each output.

        Without this method, skboost searches for the best constants by the gradients.

        Parameters
        ----------
        means : ndarray
            The means of the columns of `intercept_terms`. With the link "softmax" or "ordinal",
            the share of each class.
        """
        raise NotImplementedError

    def quantile_weights(self, y: Array) -> Array | None:
        """Return how much each row counts in `leaf_quantiles`, if not all alike. It is positive."""
        return None


OBJECTIVE_REGISTRY: Registry[Objective] = Registry(
    group="skboost.objectives",
    base=Objective,
    noun="objective",
    parameter="objective",
    hints={
        "reg:linear": "It is XGBoost's former name for 'reg:squarederror'.",
        **dict.fromkeys(
            ["focal", "ordinal", "normal"],
            "To install it, run `pip install ./plugins/objectives` in a checkout of skboost.",
        ),
    },
)
Objective._registry = OBJECTIVE_REGISTRY


def name_objective(objective: Objective) -> str:
    """Return an objective's published name, or else its class's."""
    return objective._family or OBJECTIVE_REGISTRY.name_of(objective) or type(objective).__name__


def default_objective(n_classes: int | None) -> str:
    """Name the objective that a regressor, or a classifier of so many classes, uses by default."""
    if n_classes is None:
        return "reg:squarederror"
    return "multi:softprob" if n_classes > 2 else "binary:logistic"
