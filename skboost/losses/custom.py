"""A loss given as a function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skboost.losses.compiled import CompiledObjective
from skboost.losses.objective import Objective
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.rows import Rows
from skboost.runtime.packages.published import list_parameters


class ObjectiveError(ValueError):
    """A custom objective returned something unusable. The caller adds the round."""


class Function(CompiledObjective):
    """Calls ``function(y_true, margins) -> (gradient, hessian)`` once a round, on all the rows.

    The task, the link and the metric are those of the estimator's default objective.
    """

    couples_rows = True

    def __init__(self, function: Callable[..., Any], default: Objective) -> None:
        self.function, self.default = function, default
        self.task, self.link = default.task, default.link
        self.default_metric = default.default_metric

    def compute_pairs(self, rows: Rows, margins: Array, n_threads: int) -> Array:
        # Copies, because functions written for XGBoost often work in place.
        y_true, y_pred = (
            np.array(array[0] if len(array) == 1 else array.T, np.float64, order="C")
            for array in (rows.y, margins)
        )
        shape = y_pred.shape
        # The weights multiply the result later, so a function that asks for them gets ones.
        takes_weights = "sample_weight" in list_parameters(self.function)
        keywords = {"sample_weight": np.ones(shape[0])} if takes_weights else {}
        result = self.function(y_true, y_pred, **keywords)
        pairs = np.stack(check_derivatives(result, shape), axis=-1)
        if not pairs[..., 1].any() and pairs[..., 0].any():
            raise ObjectiveError("no positive hessian; return ones for a loss without curvature")
        return np.ascontiguousarray(pairs).reshape(len(margins), -1)


def check_derivatives(result: Any, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the gradient and hessian of a user's code, both of shape (n_outputs, n_rows)."""
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise ObjectiveError(
            f"an object of type {type(result).__name__}, not a pair (gradient, hessian)"
        )
    gradient = _check_derivative(result[0], "gradient", shape)
    return gradient.T, np.maximum(_check_derivative(result[1], "hessian", shape).T, 0)


def _check_derivative(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ObjectiveError(f"a {name} that is not an array of numbers") from error
    if array.shape not in (shape, (*shape, 1)):
        raise ObjectiveError(f"a {name} of shape {array.shape}; the margins have {shape}")
    array = array.reshape(shape[0], -1)
    if not (finite := np.isfinite(array)).all():
        raise ObjectiveError(f"NaN or infinity in the {name} of row {finite.all(axis=1).argmin()}")
    return array
