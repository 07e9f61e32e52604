"""Areas under the ROC and precision-recall curves."""

import math
from collections.abc import Callable

import numpy as np

from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.exp import log1p_each
from skboost.runtime.numerics.grid import exact_sum
from skboost.runtime.numerics.rows import Rows


def average_areas(
    area: Callable[[Array, Array], float],
    rows: Rows,
    predictions: Array,
    multiclass: bool,
    by_prevalence: bool,
) -> float | None:
    """Average an area for each label, or each class against the rest. None if none has a curve.

    `area` takes the weights of the true and of the false positives at each threshold, from zero up.
    With `by_prevalence`, an output counts by the weight of its positive rows.
    """
    weights = rows.weighting.round_weights(rows.weights)
    areas, shares = [], []
    for output, scores in enumerate(predictions.T):
        positive = rows.y[0] == output if multiclass else rows.y[output % len(rows.y)] == 1
        true, false = _count_positives(scores, weights * positive, weights)
        # A class or label that these rows lack has no curve.
        if true[-1] > 0 and false[-1] > 0:
            total = true[-1] + false[-1]
            areas.append(area(true / total, false / total))
            shares.append(true[-1] if by_prevalence else 1.0)
    return math.fsum(np.multiply(areas, shares)) / math.fsum(shares) if areas else None


def roc_area(true: Array, false: Array) -> float:
    return exact_sum(np.diff(false) * (true[1:] + true[:-1])) / float(2 * true[-1] * false[-1])


def precision_recall_area(true: Array, false: Array) -> float:
    """Integrate precision, with true and false positives growing in step between thresholds."""
    predicted = true + false
    gained, added = np.diff(true), np.diff(predicted)
    rising = (gained > 0) & (added > 0)
    gained, added = gained[rising], added[rising]
    true_before, predicted_before = true[:-1][rising], predicted[:-1][rising]
    # Within a step, precision tends to `slope`; `excess` is the part that fades as it goes on.
    slope = gained / added
    excess = true_before - slope * predicted_before
    growth = log1p_each(added / np.where(predicted_before > 0, predicted_before, 1))
    return exact_sum(slope * (gained + excess * growth)) / float(true[-1])


def _count_positives(scores: Array, positive_weights: Array, weights: Array) -> tuple[Array, Array]:
    # The sums are exact, so the order within a run of tied scores does not matter.
    order = np.argsort(scores)[::-1]
    ordered = scores[order]
    last_of_tie = np.r_[ordered[1:] != ordered[:-1], True]
    true = np.r_[0, np.cumsum(positive_weights[order])[last_of_tie]]
    return true, np.r_[0, np.cumsum(weights[order])[last_of_tie]] - true
