"""What the words of a text are fitted to, when other columns explain most of the target."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.hashing import spread_columns
from skboost.datasets.part import Part
from skboost.features.derived.sample import draw_sample
from skboost.features.residuals import N_FOLDS, Residuals, count_means, find_residuals
from skboost.fitting.quick_models import MOST_OUTPUTS, QuickModels
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array

_SAMPLED_ROWS, _MOST_COLUMNS = 4096, 64
_MOST_LEFT = 0.6


def list_residuals(rows: Dataset, schema: Schema) -> Iterator[Residuals]:
    """Yield the residuals, and then what the other columns leave of them if that is much less.

    Those columns would drown what the words add. But words that echo them do better on the whole.
    """
    yield (residuals := find_residuals(rows))
    columns = spread_columns(schema.n_features, _MOST_COLUMNS)
    if count_means(rows.loss) > MOST_OUTPUTS or schema.text_columns.keys() >= set(columns):
        return
    sample = draw_sample(rows, _SAMPLED_ROWS, columns, residuals)
    sample = sample._replace(places=(sample.statistic_folds + 0.5) / N_FOLDS)
    models = QuickModels(sample, schema.select(columns), [], n_threads=1)
    if models.share_left < _MOST_LEFT:
        yield partial(_subtract_predictions, residuals, columns, models.forests)


def _subtract_predictions(
    residuals: Residuals, columns: Sequence[int], forests: Mapping[int, Forest], part: Part
) -> Iterator[Array]:
    X = np.column_stack(list(part.table.read_columns(columns).values()))
    pairs = np.column_stack(list(residuals(part)))
    for fold, forest in forests.items():
        rows = part.statistic_folds == fold
        pairs[rows, ::2] -= forest.predict_margins(X[rows], n_jobs=1)
    pairs[:, ::2] /= 2  # A difference has twice the range.
    return iter(pairs.clip(-1, 1).T)
