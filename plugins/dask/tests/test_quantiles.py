"""Quantiles that are found a digit at a time are those of the sorted values."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from skboost_dask.parts import ClusterParts
from skboost_dask.quantiles import GroupedValues, select_quantiles


def holding(*arrays):
    return SimpleNamespace(store={"values": {0: lambda: GroupedValues(*arrays)}})


def quantile_by_sorting(values, weights, level):
    repeated = np.sort(values.repeat(weights.astype(int)))
    if len(repeated) == 0:
        return 0.0
    rank = level * len(repeated)
    lower, upper = repeated[int(np.ceil(rank)) - 1], repeated[int(rank)]
    return lower + (upper - lower) / 2


@pytest.mark.parametrize("n_groups", [1, 40, 5000])
@pytest.mark.parametrize("level", [0.01, 0.25, 0.5, 0.999])
def test_ties_neighbours_and_any_scale(n_groups, level):
    random = np.random.default_rng(n_groups)
    pool = [0.0, -0.0, 5e-324, 1.0, np.nextafter(1, 2), -1.0, np.nextafter(-1, 0), 1e300, -1e300]
    values = random.choice(np.r_[pool, random.normal(size=9)], 200)
    groups = random.integers(0, min(n_groups, 50), 200, np.int32)
    weights = random.integers(0, 3, 200).astype(float)
    here, there = (holding(values[s], groups[s], weights[s]) for s in np.s_[:70, 70:])
    root = SimpleNamespace(
        call=lambda step, merge: merge(step(here), pickle.loads(pickle.dumps(step(there))))
    )
    expected = [
        quantile_by_sorting(values[groups == each], weights[groups == each], level)
        for each in range(n_groups)
    ]
    assert select_quantiles(ClusterParts(root, "values"), n_groups, level).tolist() == expected
