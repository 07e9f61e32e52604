"""The estimators' parameters: how they are declared, and their defaults."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, clone

from skboost.backend import TreeMethod
from skboost.losses import Objective, copy_objective
from skboost.metrics.names import copy_metric
from skboost.parameters.foreign import ATTRIBUTE_ADVICE, PARAMETER_ADVICE
from skboost.parameters.methods import choose_tree_method

Auto = Literal["auto"]
Estimator = TypeVar("Estimator", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def declares_parameters(cls: Estimator) -> Estimator:
    """Write a keyword-only ``__init__`` for a class's annotated attributes and its bases'.

    Only the constructor is borrowed from `dataclasses`. A real dataclass would be hashed and copied
    by its fields alone, by Dask among others, and so lose its fitted state.
    """
    annotations = getattr(cls, "_parameter_types", {}) | inspect.get_annotations(cls)
    fields = [(name, kind, getattr(cls, name)) for name, kind in annotations.items()]
    template = dataclasses.make_dataclass(cls.__name__, fields, kw_only=True)
    cls.__init__ = template.__init__  # type: ignore[misc]
    cls._parameter_types = annotations  # type: ignore[attr-defined]
    return cls


@declares_parameters
class Parameters(BaseEstimator):
    """The parameters that all estimators share. A pickle that predates one gets its default."""

    n_estimators: int | Auto = "auto"
    learning_rate: float | Auto = "auto"
    objective: str | Objective | Callable[..., Any] | None = None
    effort: str = "normal"
    base_score: float | Sequence[float] | None = None
    base_margin_column: str | None = None
    warm_start: bool = False
    random_state: int | np.random.RandomState | np.random.Generator | None = None

    booster: str = "gbtree"
    multi_strategy: str = "auto"
    linear_tree: bool | Auto = "auto"
    num_parallel_tree: int = 1
    blend: Sequence[Mapping[str, Any]] | Auto | None = "auto"

    rate_drop: float = 0.0
    skip_drop: float = 0.0
    one_drop: bool = False
    sample_type: str = "uniform"
    normalize_type: str = "tree"

    max_depth: int | Auto | None = "auto"
    max_leaves: int | None = 0
    grow_policy: str = "depthwise"
    min_child_weight: float | Auto = "auto"
    min_child_samples: int = 1
    extra_trees: bool | Auto = "auto"
    gamma: float = 0.0
    reg_lambda: float | Auto = "auto"
    reg_alpha: float = 0.0
    max_delta_step: float | None = None
    max_bin: int = 256

    subsample: float = 1.0
    sampling_method: str = "uniform"
    colsample_bytree: float = 1.0
    colsample_bylevel: float = 1.0
    colsample_bynode: float | Auto = "auto"
    feature_weights: Mapping[Any, float] | Sequence[float] | None = None

    missing: float = np.nan
    categorical_features: Any = None
    feature_types: Sequence[str] | None = None
    enable_categorical: bool = True
    target_statistics: Auto | bool | Sequence[Any] = "auto"
    max_cat_to_onehot: int = 4
    max_cat_threshold: int = 64
    monotone_constraints: Mapping[Any, int] | Sequence[int] | str | None = None
    interaction_constraints: Sequence[Sequence[Any]] | str | None = None

    scale_pos_weight: float = 1.0

    early_stopping_rounds: int | None = None
    early_stopping_min_delta: float = 0.0
    eval_metric: Any = None
    validation_fraction: float | None = 0.1
    cv: Any = None
    callbacks: Sequence[Callable[..., Any]] | None = None

    tree_method: str | TreeMethod = "auto"
    device: str = "cpu"
    n_jobs: int | None = None
    verbosity: int = 1
    importance_type: str = "gain"

    def __new__(cls, *arguments: Any, **params: Any) -> Self:
        cls._refuse_foreign(params, TypeError)
        return super().__new__(cls)

    # Hidden from type checkers, which would otherwise accept any attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if advice := ATTRIBUTE_ADVICE.get(name):
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}. {advice}")
            # Looking again keeps the message of a property that raised.
            return object.__getattribute__(self, name)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``tree_method__option`` and the like also work on a plugin's name.

        Parameters
        ----------
        **params : dict
            New values, by name.

        Returns
        -------
        self
        """
        self._refuse_foreign(params, ValueError)
        device = params.get("device", self.device)
        copiers: dict[str, Callable[[Any], Any]] = {
            "tree_method": lambda method: clone(choose_tree_method(method, device)),
            "objective": copy_objective,
            "eval_metric": copy_metric,
        }
        for name, make_copy in copiers.items():
            if any(key.startswith(f"{name}__") for key in params):
                # A copy, since one instance may be shared among estimators or the points of a grid.
                params[name] = make_copy(params.get(name, getattr(self, name)))
        return super().set_params(**params)

    @classmethod
    def _refuse_foreign(cls, names: Iterable[str], error: type[Exception]) -> None:
        for name in names:
            if name in PARAMETER_ADVICE and name not in inspect.signature(cls.__init__).parameters:
                raise error(f"{cls.__name__} has no parameter {name!r}. {PARAMETER_ADVICE[name]}")
