"""Every rule of a fit gives the same answer however the table is cut into parts."""

import contextlib
import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest

from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.estimators import Dataset, ExactSums, HostDataset, LocalParts, Table
from skboost.runtime.numerics.grid import Weighting

BY_ROW = ("y", "weights", "base_margin", "groups", "places", "initial_margins")


class Cut(Dataset):
    """Answers from its parts, and joins them only to grow trees."""

    def __init__(self, whole):
        bounds = [0, 1, whole.n_rows // 3, whole.n_rows - 2, whole.n_rows]
        parts = [whole.part.take(np.arange(*pair)) for pair in itertools.pairwise(bounds)]
        super().__init__(LocalParts(parts), whole.loss)

    def join(self):
        parts = self.parts.collect(lambda part: part)
        names = [name for name in BY_ROW if getattr(parts[0], name) is not None]
        names = [name for name in names if name != BY_ROW[-1] or parts[0].initial_margins.ndim > 1]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        table = Table(np.concatenate([part.table.X for part in parts]))
        return HostDataset(parts[0].replace(table=table, **arrays))

    def prepare(self, *arguments):
        return self.join().prepare(*arguments)

    def watch(self, *arguments):
        return self.join().watch(*arguments)


def in_parts(kind):
    class InParts(kind):
        @contextlib.contextmanager
        def __skboost_read__(self, request):
            with super().__skboost_read__(request) as data:
                validation = list(map(Cut, data.validation))
                yield dataclasses.replace(data, training=Cut(data.training), validation=validation)

    return InParts


@pytest.mark.parametrize("case", ["classes", "offsets", "quantile", "groups", "time", "large"])
def test_a_table_in_parts_gives_the_same_model(case):
    rng = np.random.default_rng(0)
    n_rows = 20_000 if case == "large" else 600
    shops, x = rng.integers(40, size=n_rows), rng.normal(size=n_rows)
    walk = np.cumsum(rng.normal(size=n_rows))
    X, y = pd.DataFrame({"shop": shops.astype(str), "x": x}), np.sin(shops) + x + rng.random(n_rows)
    weights, kind = rng.lognormal(size=n_rows), SKBoostRegressor
    params, arguments = {"learning_rate": 0.5, "max_depth": 2}, {}
    if case == "classes":
        kind, y, arguments = SKBoostClassifier, np.digitize(y, [0, 1]), {"sample_weight": weights}
    elif case in ("offsets", "quantile"):
        params["objective"] = "count:poisson" if case == "offsets" else "reg:quantileerror"
        y, arguments = np.exp(y), {"base_margin": x + 3, "sample_weight": weights}
    elif case == "groups":
        arguments = {"groups": np.arange(n_rows) % 17}
    elif case == "time":
        X, y = X.assign(walk=walk), y + walk
    whole, cut = (each(**params).fit(X, y, **arguments) for each in (kind, in_parts(kind)))
    assert cut.model_ == whole.model_


@pytest.mark.parametrize("bounds", [[0, 100], [0, 0, 100, 100], [0, 1, 50, 100]])
def test_sums_over_parts_have_the_bits_of_one_sum(bounds):
    values, weights = np.random.default_rng(0).lognormal(0, 5, size=(2, 100))
    weighting = Weighting.of(weights, 100)
    sums = ExactSums(lambda part: [part, (-part[0] * np.inf, None)], weighting)
    for scale in (1, 1, 1e9):
        parts = [(scale * values[a:b], weights[a:b]) for a, b in itertools.pairwise(bounds)]
        assert sums.sums(LocalParts(parts)) == [weighting.sum(scale * values, weights), -np.inf]
