"""Which categorical columns get target statistics."""

import math
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from skboost.backend import TreeParams
from skboost.features.residuals import count_means
from skboost.inputs.messages import column_label, show
from skboost.inputs.names import find_columns
from skboost.losses import Loss
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array

# "auto" encodes a column that has more categories than this: in a fit with a number of rounds; in
# one with pilots; and in one with pilots if the categories' mean targets look like noise.
MOST_IN_PLAIN_FIT, MOST_WITH_PILOTS, MOST_IF_NOISE = 64, 16, 4
_MANY_CATEGORIES, _MOST_TO_PARTITION = 255, 4095
# Each mean is a column to bin and search, in every tree.
_MOST_MEANS = 32
CLEAR_GAIN = 0.005


class Candidate(NamedTuple):
    """Columns to partition instead of encoding, if that lowers the loss by a share of itself."""

    columns: frozenset[int]
    least_gain: float
    is_noise: bool = False


def list_encoded_columns(target_statistics: Any, schema: Schema) -> tuple[int, ...]:
    """Return the positions of the columns that a `target_statistics` other than "auto" names."""
    n_categories = schema.n_categories
    if isinstance(target_statistics, bool | np.bool_):
        return tuple(np.flatnonzero(n_categories).tolist()) if target_statistics else ()
    if isinstance(target_statistics, str | dict) or not isinstance(target_statistics, Iterable):
        raise ValueError(
            f"target_statistics={show(target_statistics)} is not valid. Set target_statistics to "
            "'auto', True, False, or a list of categorical columns by name or position."
        )
    schema = schema.inputs
    listed = find_columns(target_statistics, schema.names, schema.n_features, "target_statistics")
    for column in listed:
        if schema.categories[column] is None:
            raise ValueError(
                f"{column_label(schema.names, column)} is listed in target_statistics, but it is "
                "not categorical. List it in categorical_features too."
            )
    return tuple(column for column in sorted(set(listed)) if n_categories[column])


def find_large_columns(
    most_categories: int, schema: Schema, loss: Loss, params: TreeParams
) -> tuple[int, ...]:
    """Return the columns with more categories than that, if "auto" may encode them."""
    if count_means(loss) > _MOST_MEANS:
        return ()
    most_categories = max(most_categories, params.max_cat_to_onehot - 1)
    return tuple(np.flatnonzero(schema.n_categories > most_categories).tolist())


def list_candidates(
    informative: Collection[int], noise: Collection[int], n_categories: Array, n_rows: int
) -> list[Candidate]:
    """Group the columns that may matter in ways that their means do not show.

    Partitioning categories of a few rows each would only learn those rows by heart.
    """

    def select(columns: Collection[int], fewest: int, most: float) -> frozenset[int]:
        most = min(most, _MOST_TO_PARTITION)
        return frozenset(column for column in columns if fewest < n_categories[column] <= most)

    most = n_rows / 10
    candidates = [
        Candidate(select(informative, 0, min(most, _MANY_CATEGORIES)), CLEAR_GAIN),
        Candidate(select(informative, _MANY_CATEGORIES, most), CLEAR_GAIN),
        # Few rows can show an interaction by luck.
        Candidate(
            select(noise, 0, n_rows / 4), max(CLEAR_GAIN, 2 / math.sqrt(n_rows)), is_noise=True
        ),
    ]
    return [candidate for candidate in candidates if candidate.columns]
