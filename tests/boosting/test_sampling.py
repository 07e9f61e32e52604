import numpy as np
from numpy.testing import assert_allclose

from skboost.boosting.sampling import Sampler


def test_each_tree_gets_its_own_key_and_a_uniform_share_of_the_columns():
    sampler = Sampler(0, n_features=10, colsample_bytree=0.35)
    samples = [sample for index in range(500) for sample in sampler.samples(index, 2)]
    features = np.array([sample.features for sample in samples])
    assert set(features.sum(axis=1)) == {3}
    assert_allclose(features.mean(axis=0), 0.3, atol=0.05)
    assert len({sample.key for sample in samples}) == 1000
