import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skboost.boosting import hold_out
from skboost.boosting.sampling import Sampler

STRATA = np.random.default_rng(0).choice(3, size=5000, p=[0.9, 0.09, 0.01])


@pytest.mark.parametrize("fraction", [0.01, 0.1, 0.3, 0.5, 0.9])
def test_each_stratum_gives_up_the_same_share(fraction):
    held = hold_out(STRATA, fraction, seed=0)
    assert_allclose(np.bincount(STRATA, held), fraction * (np.bincount(STRATA) - 1), atol=1)


def test_a_stratum_keeps_its_only_row():
    assert not hold_out(np.arange(100), 0.99, seed=0).any()


def test_held_rows_follow_no_period_and_depend_on_the_seed():
    first, second = (hold_out(np.zeros(10_000, int), 0.1, seed) for seed in (0, 1))
    assert first.reshape(-1, 10).sum(axis=0).min() > 60
    assert (first & second).sum() < 150


def test_partitions_make_the_choice_of_the_whole_table():
    parts = [
        hold_out(STRATA[start:stop], 0.3, 7, np.bincount(STRATA[:start], minlength=3))
        for start, stop in [(0, 1), (1, 1), (1, 777), (777, 5000)]
    ]
    assert_array_equal(np.concatenate(parts), hold_out(STRATA, 0.3, 7))


def test_each_tree_gets_its_own_key_and_a_uniform_share_of_the_columns():
    sampler = Sampler(0, n_features=10, colsample_bytree=0.35)
    samples = [sample for index in range(500) for sample in sampler.samples(index, 2)]
    features = np.array([sample.features for sample in samples])
    assert set(features.sum(axis=1)) == {3}
    assert_allclose(features.mean(axis=0), 0.3, atol=0.05)
    assert len({sample.key for sample in samples}) == 1000


def test_negative_strata_are_refused():
    with pytest.raises(ValueError, match="one is -7"):
        hold_out(np.array([0, -7]), 0.5, seed=0)
