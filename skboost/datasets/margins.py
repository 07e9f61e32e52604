"""The margins from which a part's rows start, and their gradients there."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.part import Part
from skboost.model.forest import Forest
from skboost.runtime.compiling.compile import Array


def start_from(part: Part, forest: Forest, n_threads: int = 1) -> Part:
    """Return a part whose `initial_margins` are those of a model.

    Parameters
    ----------
    part : Part
        Its `base_margin`, if it has one, stands in for the model's intercept.
    forest : Forest
    n_threads : int
    """
    base_margin = part.base_margin
    if forest.n_rounds == 0:
        margins = forest.intercept if base_margin is None else base_margin
    else:
        margins = part.table.predict_margins(forest, base_margin, n_jobs=n_threads)
    return part.replace(initial_margins=margins)


def go_on(part: Part, forest: Forest, n_threads: int = 1) -> Part:
    """Return a part to whose `initial_margins` a forest's trees have been added."""
    margins = part.table.predict_margins(forest, part.starting_margins().T, n_jobs=n_threads)
    return part.replace(initial_margins=margins)


def summarize(rows: Dataset) -> Any:
    """Return `Loss.summarize` of a row-wise loss, at the rows' initial margins."""
    return rows.loss.summary_from(rows.means(_scale_terms))


def compute_pairs(part: Part, summary: Any) -> Array:
    """Return unweighted gradients and hessians at the initial margins: (n_outputs, 2, n_rows)."""
    margins = part.starting_margins()
    pairs = np.empty((len(margins), 2 * part.n_rows))
    part.loss.write_gradients(part.targets().rows.y, margins, summary, pairs, 0, part.n_rows)
    return pairs.reshape(len(margins), -1, 2).swapaxes(1, 2)


def _scale_terms(part: Part) -> Iterator[Array]:
    return part.loss.scale_terms(part.targets().rows.y, part.starting_margins())
