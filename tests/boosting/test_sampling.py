import numpy as np
import pytest
from numpy.testing import assert_allclose

from skboost.backend import Gradients
from skboost.boosting import Schedule
from skboost.boosting.gradient_sampling import sample_by_gradient
from skboost.boosting.sampling import Sampler


def test_each_tree_gets_its_own_key_and_a_uniform_share_of_the_columns():
    sampler = Sampler(Schedule(n_rounds=1, learning_rate=1, colsample_bytree=0.35), n_features=10)
    samples = [sample for index in range(500) for sample in sampler.samples(index, 2)]
    features = np.array([sample.features for sample in samples])
    assert set(features.sum(axis=1)) == {3}
    assert_allclose(features.mean(axis=0), 0.3, atol=0.05)
    assert len({sample.key for sample in samples}) == 1000


def test_columns_are_drawn_in_proportion_to_their_weights():
    weights = np.array([1.0, 0.5, 0.25, 0.25, 1e-12])
    schedule = Schedule(n_rounds=1, learning_rate=1, colsample_bytree=0.2, feature_weights=weights)
    features = [sample.features for sample in Sampler(schedule, 5).samples(0, 3000)]
    assert_allclose(np.mean(features, axis=0), weights / 2, atol=0.025)


@pytest.mark.parametrize("subsample", [0.05, 0.2, 0.9])
def test_a_sample_by_gradient_is_unbiased_exact_and_steadier_than_a_uniform_one(subsample):
    rng = np.random.default_rng(0)
    pairs = np.rint(np.c_[rng.standard_t(2, 20_000), np.ones(20_000)] * 2**20) / 2**20
    pairs[::10] = 0
    gradients = Gradients(pairs=pairs, gradient_grid=2.0**-30, hessian_grid=2.0**-30)
    samples = [sample_by_gradient(gradients, subsample, key) for key in range(200)]
    kept = np.mean([each.hessian > 0 for each in samples], axis=0)
    assert not kept[::10].any()
    assert kept.sum() / 18_000 == pytest.approx(subsample, rel=0.1)
    sums = np.array([each.pairs.sum(axis=0) for each in samples])
    assert (np.abs(sums.mean(axis=0) - pairs.sum(axis=0)) < sums.std(axis=0) / 4).all()
    assert sums[:, 0].var() < np.square(pairs[:, 0]).sum() * (1 / subsample - 1) / 2
    steps = samples[0].pairs / [samples[0].gradient_grid, samples[0].hessian_grid]
    assert (steps % 1 == 0).all()
    assert np.abs(steps).sum(axis=0).max() < 2**53
