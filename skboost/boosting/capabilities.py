"""Refusing, before training, a fit that needs what its tree method lacks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skboost.backend import Capability, TrainingData, TreeMethod, TreeMethodError, TreeParams
from skboost.backend.registry import name_of_tree_method


def _has_missing_values(data: TrainingData) -> bool:
    X = data.X
    if sparse.issparse(X):
        if data.absent_is_missing and X.nnz < data.n_rows * data.n_features:
            return True
        X = X.data
    # Rows that are not on this host cannot be searched.
    return not isinstance(X, np.ndarray) or bool(np.isnan(X.min(initial=0)))


# For each capability: when a fit needs it, and the cause and the remedy in words.
_NEEDS_OF_DATA: dict[Capability, tuple[Callable[[TrainingData], object], str]] = {
    Capability.MISSING_VALUES: (_has_missing_values, "X has missing values: impute them"),
    Capability.CATEGORICAL: (
        lambda data: data.n_categories.any(),
        "X has categorical columns: set target_statistics=True, or encode them as numbers",
    ),
    Capability.SPARSE: (
        lambda data: sparse.issparse(data.X),
        "X is sparse: pass X.toarray()",
    ),
}
_NEEDS_OF_PARAMS: dict[Capability, tuple[Callable[[TreeParams], object], str]] = {
    Capability.LOSSGUIDE: (
        lambda params: params.grow_policy == "lossguide",
        "grow_policy is 'lossguide': set it to 'depthwise'",
    ),
    Capability.UNLIMITED_DEPTH: (
        lambda params: params.max_depth == 0,
        "max_depth sets no limit: set it above 0",
    ),
    Capability.MAX_LEAVES: (
        lambda params: params.max_leaves > 0,
        "max_leaves sets a limit: set it to 0",
    ),
    Capability.MONOTONE_CONSTRAINTS: (
        lambda params: params.monotone_constraints is not None,
        "set monotone_constraints to None",
    ),
    Capability.INTERACTION_CONSTRAINTS: (
        lambda params: params.interaction_constraints is not None,
        "set interaction_constraints to None",
    ),
    Capability.COLSAMPLE_BYLEVEL: (
        lambda params: params.colsample_bylevel < 1,
        "set colsample_bylevel to 1",
    ),
    Capability.COLSAMPLE_BYNODE: (
        lambda params: params.colsample_bynode < 1,
        "set colsample_bynode to 1",
    ),
    Capability.CUDA: (
        lambda params: params.device.partition(":")[0] == "cuda",
        "set device to 'cpu'",
    ),
    Capability.MIN_CHILD_SAMPLES: (
        lambda params: params.min_child_samples > 1,
        "set min_child_samples to 1, and use min_child_weight",
    ),
    Capability.EXTRA_TREES: (lambda params: params.extra_trees, "set extra_trees to False"),
    Capability.FEATURE_WEIGHTS: (
        lambda params: (
            params.feature_weights is not None
            and min(params.colsample_bylevel, params.colsample_bynode) < 1
        ),
        "set colsample_bylevel and colsample_bynode to 1, so that only trees sample by weight",
    ),
}


def require_capabilities(method: TreeMethod, data: TrainingData | None, params: TreeParams) -> None:
    """Make sure that a tree method declares everything that a fit needs.

    Parameters
    ----------
    method : TreeMethod
    data : TrainingData or None
        None to check the parameters alone.
    params : TreeParams

    Raises
    ------
    TreeMethodError
        It names each capability that is lacking, and how to do without it.
    """
    if params.device.partition(":")[0] not in {"cpu", "cuda", *method.devices}:
        others = "".join(f"{kind!r}, " for kind in sorted(method.devices))
        raise TreeMethodError(
            f"device={params.device!r} is not valid. Set device to {others}'cpu', 'cuda' or "
            "'cuda:N', or choose a tree_method that runs on that device."
        )
    needs: list[tuple[dict[Capability, Any], object]] = [
        (_NEEDS_OF_DATA, data),
        (_NEEDS_OF_PARAMS, params),
    ]
    lacking = [
        f"{capability.value} ({remedy})"
        for tests, subject in needs
        for capability, (is_needed, remedy) in tests.items()
        if capability not in method.capabilities and subject is not None and is_needed(subject)
    ]
    if lacking:
        name = name_of_tree_method(method) or type(method).__name__
        raise TreeMethodError(
            f"The tree method {name!r} does not support {', '.join(lacking)}. Or choose another "
            "tree_method: `python -m skboost backends` lists what each supports."
        )
