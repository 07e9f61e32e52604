"""Refusing, before training, a fit that needs what its tree method lacks."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from skboost.backend import Capability, TrainingData, TreeMethod, TreeMethodError, TreeParams
from skboost.backend.registry import name_of_tree_method
from skboost.parameters.declaration import Parameters
from skboost.parameters.fields import list_declarations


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


def _list_needs(
    data: TrainingData | None, params: TreeParams, lacking: set[Capability]
) -> Iterator[tuple[Capability, str]]:
    """Yield each lacking capability that a fit needs, with the remedy."""
    for capability, (is_needed, remedy) in _NEEDS_OF_DATA.items():
        if capability in lacking and data is not None and is_needed(data):
            yield capability, remedy
    for name, each in list_declarations(Parameters).items():
        if each.needs and each.needs.capability in lacking:
            capability, remedy, when = each.needs
            value, default = getattr(params, name), getattr(TreeParams, name)
            if when(params) if when else not np.array_equal(value, default):
                yield capability, remedy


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
    needs = _list_needs(data, params, set(Capability).difference(method.capabilities))
    if lacking := [f"{capability.value} ({remedy})" for capability, remedy in needs]:
        name = name_of_tree_method(method) or type(method).__name__
        raise TreeMethodError(
            f"The tree method {name!r} does not support {', '.join(lacking)}. Or choose another "
            "tree_method: `python -m skboost backends` lists what each supports."
        )
