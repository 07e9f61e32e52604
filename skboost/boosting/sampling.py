"""The core's random choices. Each is a hash of the seed and of what it is for."""

import enum

import numpy as np

from skboost.backend.contract import Sample
from skboost.runtime.compile import Array, kernel, read_only
from skboost.runtime.random import derive_key, fill_uniform, uniform


class Purpose(enum.IntEnum):
    """What a key is for. Renumbering these would change every sampled model."""

    ROWS = 0
    TREES = 1
    FEATURES = 2
    VALIDATION = 3
    FOLDS = 4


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


def assign_folds(seed: int, first_row: int, n_rows: int, n_folds: int) -> Array:
    """Return the fold of each of some consecutive rows."""
    draws = np.empty(n_rows)
    fill_uniform(derive_key(seed, Purpose.FOLDS.value), first_row, draws)
    return (draws * n_folds).astype(np.int64)


def hold_out(strata: Array, fraction: float, seed: int, n_before: Array | None = None) -> Array:
    """Choose the same fraction of each stratum for validation.

    A stratum's first member always stays in training. The others are cut into runs of
    ``1 / fraction``, and a hash picks one of each run. So a partition of a table can make its own
    share of the choice.

    Parameters
    ----------
    strata : ndarray of int, shape (n_rows,)
        Each row's class code, or zeros.
    fraction : float
        Between 0 and 1.
    seed : int
    n_before : ndarray of int, shape (n_strata,), optional
        For a partition, how many members each stratum has in the partitions before it.

    Returns
    -------
    ndarray of bool, shape (n_rows,)
        True for the rows to hold out.
    """
    strata = read_only(np.ascontiguousarray(strata, np.int32))
    if strata.min(initial=0) < 0:
        raise ValueError(f"strata must be codes from 0 up, but one is {strata.min()}.")
    counts = np.zeros(strata.max(initial=0) + 1, np.int64)
    if n_before is not None:
        counts += n_before[: len(counts)]
    held = np.empty(len(strata), np.bool_)
    # A shorter fraction holds nothing out of any table, and its runs would overflow.
    run_length = 1 / max(float(fraction), 2.0**-60)
    _mark_held(strata, run_length, derive_key(seed, Purpose.VALIDATION.value), counts, held)
    return held


@kernel
def _mark_held(strata: Array, run_length: float, key: int, counts: Array, out: Array) -> None:
    for row in range(len(out)):
        stratum = strata[row]
        rank = counts[stratum] - 1
        counts[stratum] += 1
        run = int(rank / run_length)
        start, stop = np.ceil(run * run_length), np.ceil((run + 1) * run_length)
        pick = start + np.floor(uniform(derive_key(key, stratum), run) * (stop - start))
        out[row] = rank >= 0 and rank == pick
