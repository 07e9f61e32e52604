"""Where each tree stands in its forest: its round, its outputs and its weight."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skboost.runtime.compiling.compile import Array


class Layout(NamedTuple):
    """Read-only arrays with an entry for each tree. A tree of vectors has its first output here."""

    rounds: Array
    outputs: Array
    weights: Array


def check_layout(
    widths: Array,
    n_outputs: int,
    rounds: ArrayLike | None,
    outputs: ArrayLike | None,
    weights: ArrayLike | None,
) -> Layout:
    """Lay out trees that have `widths` outputs each. By default they fill round after round."""
    if (rounds is None or outputs is None) and widths.sum() % n_outputs:
        raise ValueError(f"{len(widths)} trees do not make whole rounds of {n_outputs} outputs.")
    plain_rounds, plain_outputs = np.divmod(np.cumsum(widths) - widths, n_outputs)
    layout = Layout(
        _freeze(rounds, plain_rounds, "rounds"),
        _freeze(outputs, plain_outputs, "outputs"),
        _freeze(weights, np.ones(len(widths)), "weights"),
    )
    steps = layout.rounds[1:] - layout.rounds[:-1]
    if rounds is not None and (layout.rounds[:1].any() or ((steps < 0) | (steps > 1)).any()):
        raise ValueError("The trees' rounds must count from 0, in order, and skip none.")
    if ((layout.outputs < 0) | (layout.outputs > n_outputs - widths)).any():
        raise ValueError(f"A tree's output is not among the forest's {n_outputs}.")
    return layout


def _freeze(given: ArrayLike | None, default: Array, name: str) -> Array:
    array = np.asarray(default if given is None else given)
    if array.shape != default.shape or (
        array.size and not np.can_cast(array.dtype, default.dtype, "same_kind")
    ):
        raise ValueError(f"{name} must hold one {default.dtype} for each of {len(default)} trees.")
    return np.frombuffer(array.astype(default.dtype).tobytes(), default.dtype)
