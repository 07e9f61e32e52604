"""The core's random choices. Each is a hash of the seed and of what it is for."""

import enum

import numpy as np

from skboost.backend.contract import Sample
from skboost.runtime.compile import Array, read_only
from skboost.runtime.random import derive_key, fill_uniform


class Purpose(enum.IntEnum):
    """What a key is for. Renumbering these would change every sampled model."""

    ROWS = 0
    TREES = 1
    FEATURES = 2
    VALIDATION = 3


class Sampler:
    """Gives each round its key for rows, and each tree its columns."""

    def __init__(self, seed: int, n_features: int, colsample_bytree: float) -> None:
        self._rows_key = derive_key(seed, Purpose.ROWS.value)
        self._trees_key = derive_key(seed, Purpose.TREES.value)
        self._features_key = derive_key(seed, Purpose.FEATURES.value)
        self._all_features = read_only(np.ones(n_features, np.bool_))
        self._n_chosen = max(1, int(colsample_bytree * n_features))

    def rows_key(self, round_index: int) -> int:
        """Return the key for `Margins.compute_gradients`."""
        return derive_key(self._rows_key, round_index)

    def samples(self, round_index: int, n_outputs: int) -> list[Sample]:
        """Return the choices for each of a round's trees."""
        trees = range(round_index * n_outputs, (round_index + 1) * n_outputs)
        return [
            Sample(features=self._choose_features(tree), key=derive_key(self._trees_key, tree))
            for tree in trees
        ]

    def _choose_features(self, tree: int) -> Array:
        n_features = len(self._all_features)
        if self._n_chosen == n_features:
            return self._all_features
        draws, chosen = np.empty(n_features), np.zeros(n_features, np.bool_)
        fill_uniform(derive_key(self._features_key, tree), 0, draws)
        chosen[np.argsort(draws, kind="stable")[: self._n_chosen]] = True
        return read_only(chosen)
