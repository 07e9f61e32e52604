import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skboost.backend import Targets, TreeBuilder
from skboost.boosting import CategoryTally
from skboost.boosting.sampling import assign_folds
from skboost.features.category_sums import N_FOLDS
from skboost.features.statistics import TargetStatistics
from skboost.losses import make_loss

N_ROWS, N_CATEGORIES = 900, 70
LOSS = make_loss("reg:squarederror")


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    codes = rng.integers(N_CATEGORIES + 1, size=N_ROWS).astype(float)
    y = np.sin(codes) + rng.normal(size=N_ROWS)
    codes[codes == N_CATEGORIES] = np.nan
    return codes, y


def make_tally(y):
    y_range = y.min(keepdims=True), y.max(keepdims=True)
    return CategoryTally(
        columns=(0,), n_categories=np.array([N_CATEGORIES], np.int32), seed=3, y_range=y_range
    )


def make_statistics(codes, y):
    tally = make_tally(y)
    return TargetStatistics(tally, tally.sum_rows({0: codes}, Targets(loss=LOSS, y=y)))


def smoothed_mean(y, chosen):
    return (y[chosen].sum() + 10 * y.mean()) / (chosen.sum() + 10)


def test_a_row_is_ranked_by_the_mean_of_its_category_in_the_other_folds(rows):
    codes, y = rows
    levels, folds = np.nan_to_num(codes, nan=-1), assign_folds(3, 0, N_ROWS, N_FOLDS)
    means = [
        smoothed_mean(y, (levels == level) & (folds != fold))
        for level, fold in zip(levels, folds, strict=True)
    ]
    ranks = make_statistics(codes, y).encode({0: codes})[0]
    assert_array_equal(*(np.unique(each, return_inverse=True)[1] for each in (ranks, means)))


def test_a_stored_split_orders_categories_by_their_mean_over_all_rows(rows):
    codes, y = rows
    builder = TreeBuilder()
    root, left, right = (builder.add_leaf(0, 1) for _ in range(3))
    builder.split(root, feature=0, left=left, right=right, gain=1, threshold=200.5)
    tree = make_statistics(codes, y).restore(builder.build())
    means = np.array([smoothed_mean(y, codes == code) for code in range(N_CATEGORIES)])
    goes_left = np.isin(np.arange(N_CATEGORIES), tree.left_categories(root))
    assert means[goes_left].max() < means[~goes_left].min()


def test_partitions_add_up_to_the_statistics_of_the_whole_table(rows):
    codes, y = rows
    weights = np.random.default_rng(1).lognormal(size=N_ROWS)
    tally, whole = make_tally(y), Targets(loss=LOSS, y=y, weights=weights)
    expected = TargetStatistics(tally, tally.sum_rows({0: codes}, whole))
    total = 0
    for part in (slice(601, N_ROWS), slice(0, 1), slice(1, 1), slice(1, 601)):
        targets = Targets(
            loss=LOSS,
            y=y[part],
            weights=weights[part],
            first_row=part.start,
            weighting=whole.rows.weighting,
        )
        total += tally.sum_rows({0: codes[part]}, targets)[0]
    merged = TargetStatistics(tally, [total])
    assert merged.digest == expected.digest
    assert_array_equal(
        merged.encode({0: codes[601:]}, 601)[0], expected.encode({0: codes})[0][601:]
    )
