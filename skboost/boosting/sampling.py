"""The core's random choices. Each is a hash of the seed and of what it is for."""

import enum
from typing import NamedTuple

import numpy as np

from skboost.backend.contract import Sample
from skboost.boosting.schedule import Schedule
from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.exp import log_each
from skboost.runtime.numerics.random import derive_key, fill_uniform


class Purpose(enum.IntEnum):
    """What a key is for. Renumbering these would change every sampled model."""

    ROWS = 0
    TREES = 1
    FEATURES = 2
    VALIDATION = 3
    DROPOUT = 4
    MEMBERS = 5


class Draws(NamedTuple):
    """The random choices of some layers: a key for each, and a key and features for each tree.

    If all trees have the same features, those are listed once.
    """

    row_keys: Array
    tree_keys: Array
    features: list[Array]


class _Keys(dict[int, int]):
    """A key's children, derived some at a time: a call of a kernel costs more than they do."""

    def __init__(self, key: int) -> None:
        self._key = key

    def __missing__(self, counter: int) -> int:
        self.clear()
        self.update(enumerate(self.derive(range(counter, counter + 64)).tolist(), counter))
        return self[counter]

    def derive(self, counters: range) -> Array:
        keys = np.empty(len(counters), np.int64)
        _fill_keys(self._key, counters.start, keys)
        return keys


@kernel
def _fill_keys(key: int, first_counter: int, out: Array) -> None:
    for index in range(len(out)):
        out[index] = derive_key(key, first_counter + index)


class Sampler:
    """Gives each layer of trees its key for rows, and each tree its columns."""

    def __init__(self, schedule: Schedule, n_features: int) -> None:
        self._rows_keys = _Keys(derive_key(schedule.seed, Purpose.ROWS.value))
        self._tree_keys = _Keys(derive_key(schedule.seed, Purpose.TREES.value))
        self._features_key = derive_key(schedule.seed, Purpose.FEATURES.value)
        self._dropout_key = derive_key(schedule.seed, Purpose.DROPOUT.value)
        self._all_features = read_only(np.ones(n_features, np.bool_))
        self._n_chosen = max(1, int(schedule.colsample_bytree * n_features))
        self._weights = schedule.feature_weights

    def rows_key(self, layer: int) -> int:
        """Return the key for `Margins.compute_gradients`."""
        return self._rows_keys[layer]

    def dropout_key(self, round_index: int) -> int:
        """Return the key that chooses a round's trees to drop."""
        return derive_key(self._dropout_key, round_index)

    def samples(self, layer: int, n_trees: int) -> list[Sample]:
        """Return the choices for each of a layer's trees."""
        trees = range(layer * n_trees, (layer + 1) * n_trees)
        return [
            Sample(features=self._choose_features(tree), key=self._tree_keys[tree])
            for tree in trees
        ]

    def draw_layers(self, layers: range, n_trees: int) -> Draws:
        """Return `rows_key` and `samples` for many layers at once."""
        trees = range(layers.start * n_trees, layers.stop * n_trees)
        differing = trees if self._n_chosen < len(self._all_features) else trees[:1]
        features = list(map(self._choose_features, differing))
        return Draws(self._rows_keys.derive(layers), self._tree_keys.derive(trees), features)

    def _choose_features(self, tree: int) -> Array:
        n_features = len(self._all_features)
        if self._n_chosen == n_features:
            return self._all_features
        draws = np.empty(n_features)
        fill_uniform(derive_key(self._features_key, tree), 0, draws)
        if self._weights is not None:
            # Taking the smallest of these exponential times samples by weight, without replacement.
            draws = -log_each(draws) / self._weights
        limit = np.partition(draws, self._n_chosen - 1)[self._n_chosen - 1]
        chosen = draws < limit
        chosen[np.flatnonzero(draws == limit)[: self._n_chosen - np.count_nonzero(chosen)]] = True
        return read_only(chosen)
