import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skboost.backend import TreeBuilder
from skboost.estimators import HostDataset, Part, Table
from skboost.features.category_sums import N_FOLDS, sum_categories
from skboost.features.statistics import WideTable
from skboost.features.translation import Translation
from skboost.losses import make_loss

N_ROWS, N_CATEGORIES = 900, np.array([70], np.int32)


@pytest.fixture
def part():
    rng = np.random.default_rng(0)
    codes = rng.integers(71, size=N_ROWS).astype(float)
    y = np.sin(codes) + rng.normal(size=N_ROWS)
    codes[codes == 70] = np.nan
    folds = rng.integers(N_FOLDS, size=N_ROWS)
    loss = make_loss("reg:squarederror")
    return Part(loss=loss, table=Table(codes[:, None]), y=y, statistic_folds=folds)


@pytest.fixture
def table(part):
    return WideTable(N_CATEGORIES, sum_categories(HostDataset(part), [0], N_CATEGORIES), [0])


def smoothed_mean(y, chosen):
    return (y[chosen].sum() + 10 * y.mean()) / (chosen.sum() + 10)


def test_a_row_is_ranked_by_the_mean_of_its_category_in_the_other_folds(part, table):
    levels, folds = np.nan_to_num(part.table.X[:, 0], nan=-1), part.statistic_folds
    means = [
        smoothed_mean(part.y, (levels == level) & (folds != fold))
        for level, fold in zip(levels, folds, strict=True)
    ]
    ranks = table.widen(part).table.X[:, 1]
    assert_array_equal(*(np.unique(each, return_inverse=True)[1] for each in (ranks, means)))


def test_a_stored_split_orders_categories_by_their_mean_over_all_rows(part, table):
    builder = TreeBuilder()
    root, left, right = (builder.add_leaf(0, 1) for _ in range(3))
    builder.split(root, feature=1, left=left, right=right, gain=1, threshold=200.5)
    tree = Translation(table, [0]).restore(builder.build())
    means = np.array([smoothed_mean(part.y, part.table.X[:, 0] == code) for code in range(70)])
    goes_left = np.isin(np.arange(70), tree.left_categories(root))
    assert tree.nodes["feature"][root] == 0
    assert means[goes_left].max() < means[~goes_left].min()
