"""Three inputs on which other boosters have crashed."""

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skboost.backend import Capability, TreeMethod
from skboost.testing.cases import Case, make_pairs, numeric_case, subsampled
from skboost.testing.failure import ConformanceError
from skboost.testing.trials import (
    blaming,
    grow,
    grow_next,
    make_classifier,
    prepared,
    require_same,
)


def check_threads_on_binary_columns(method: TreeMethod) -> None:
    """Threaded fits on mostly-zero 0/1 columns, in a pipeline, give the serial model."""
    input = (
        "a pipeline of StandardScaler and SKBoostClassifier on 10000 x 4 mostly-zero 0/1 columns"
    )
    random = np.random.default_rng(0)
    X = (random.random((10_000, 4)) < [0.1, 0.02, 0.005, 0.0002]).astype(np.float64)
    y = random.random(len(X)) < 0.2 + 0.5 * X[:, 0] + 0.2 * X[:, 1]
    with blaming(input):
        serial, *threaded = (
            make_pipeline(StandardScaler(), make_classifier(method, n_jobs=n_jobs)).fit(X, y)[-1]
            for n_jobs in (1, 2, 4, 4)
        )
    for model in threaded:
        if model.model_ != serial.model_:
            finding = f"n_jobs={model.n_jobs} gives other trees than n_jobs=1."
            raise ConformanceError("A model must be the same for any n_jobs.", finding, input)


def check_full_histogram_cache(method: TreeMethod) -> None:
    """The trees after a very large one are right, for any histogram_cache_bytes."""
    large = numeric_case(1000).using(max_depth=9, min_child_weight=0.0, reg_lambda=0.0)
    cases = [large, subsampled(large).but("after a large tree", key=2)]
    with prepared(method, large) as grower:
        expected = [grow_next(grower, case) for case in cases]
    if "histogram_cache_bytes" not in method.get_params():
        return
    for n_bytes in (0, 2**18):
        with prepared(clone(method).set_params(histogram_cache_bytes=n_bytes), large) as grower:
            for case, tree in zip(cases, expected, strict=True):
                cramped = case.but(f"histogram_cache_bytes={n_bytes}")
                rule = "A cache may only save time: every size must give the same tree."
                require_same(rule, tree, grow_next(grower, cramped), cramped)


def check_deep_trees(method: TreeMethod) -> None:
    """Nothing is sized by 2 ** depth, and nothing recurses."""
    case = numeric_case(150).using(reg_lambda=0.0)
    grow(method, case.using(max_depth=100))
    needed = {Capability.LOSSGUIDE, Capability.UNLIMITED_DEPTH, Capability.MAX_LEAVES}
    if needed <= method.capabilities:
        grow(method, case.using(grow_policy="lossguide", max_depth=0, max_leaves=64))
    grow(method, _chain_case())


def _chain_case() -> Case:
    """Alternate the gradients, so that a greedy split takes off one row at a time."""
    n_rows, n_values = 1100, 220
    rows = np.arange(n_rows)[:, np.newaxis]
    # Several columns share the order of the rows, so that each has a bin for every value.
    X = np.clip(rows - np.arange(0, n_rows, n_values), -1, n_values).astype(np.float64)
    return Case(
        about="gradients that make a greedy tree a chain over 1000 deep",
        X=X,
        pairs=make_pairs((-1.0) ** rows[:, 0]),
        options={"max_depth": 5000, "reg_lambda": 0.0},
    )
