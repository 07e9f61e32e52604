"""Weighted quantiles of groups of rows on all workers, with the bits that one process finds.

A quantile is found a digit at a time. The workers add up the weights of the values that begin with
the digits so far, by their next digit, so what they send does not grow with the rows.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from skboost.backend import Array
from skboost.backend.toolkit import kernel, read_only
from skboost_dask.packing import Sums
from skboost_dask.parts import ClusterParts
from skboost_dask.runner import StepRunner

_SIGN = np.uint64(2**63)
_NO_KEY = np.uint64(2**64 - 1)
# Beyond this, the counts for a whole byte take longer to send than a second round trip does.
_MOST_GROUPS_BY_BYTE = 2**12


class GroupedValues(NamedTuple):
    """Some rows' values, their groups (int32), and their weights, whose sums are exact."""

    values: Array
    groups: Array
    weights: Array


def select_quantiles(parts: ClusterParts, n_groups: int, level: float | Array) -> Array:
    """Return the value that minimises each group's pinball loss, or 0 if it has no weight.

    Where a whole interval does, this is its middle. Each part's value is `GroupedValues`.
    """
    n_bits = 8 if n_groups <= _MOST_GROUPS_BY_BYTE else 4
    keys, below, each = np.zeros(n_groups, np.uint64), np.zeros(n_groups), np.arange(n_groups)
    for shift in range(64 - n_bits, -1, -n_bits):
        step = functools.partial(_count_digits, parts.name, keys, shift, n_bits)
        (weights,), next_keys = parts.caller.call(step, _merge)
        through = below[:, None] + weights.cumsum(axis=1)
        if shift == 64 - n_bits:
            totals = through[:, -1]
        wanted = (level * totals)[:, None]
        digits = np.argmax((through >= wanted) & (weights > 0), axis=1)
        below = through[each, digits] - weights[each, digits]
        prefixes, keys = keys, keys | digits.astype(np.uint64) << np.uint64(shift)
    is_beyond = through > wanted
    upper = np.where(is_beyond[:, -1], prefixes | is_beyond.argmax(axis=1).astype("u8"), next_keys)
    keys[totals == 0] = _SIGN
    lower, upper = _to_floats(keys), _to_floats(np.where(upper == _NO_KEY, keys, upper))
    return lower + (upper - lower) / 2


def _count_digits(
    name: str, keys: Array, shift: int, n_bits: int, runner: StepRunner
) -> tuple[Sums, Array]:
    weights, next_keys = np.zeros((len(keys), 2**n_bits)), np.full(len(keys), _NO_KEY)
    for get in runner.store[name].values():
        values, groups, own_weights = map(read_only, get())
        _add_digits(values, groups, own_weights, read_only(keys), shift, weights, next_keys)
    return Sums(weights), next_keys


def _merge(first: tuple[Sums, Array], second: tuple[Any, Array]) -> tuple[Sums, Array]:
    return first[0].merge(second[0]), np.minimum(first[1], second[1])


def _to_floats(keys: Array) -> Array:
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)


@kernel
def _add_digits(
    values: Array, groups: Array, weights: Array, keys: Array, shift: int, out: Array, above: Array
) -> None:
    """Count the values that begin as their group's key does, and find the least above those."""
    n_digits = uint64(out.shape[1])
    for row in range(len(values)):
        bits, group = np.float64(values[row] + 0.0).view(np.uint64), uint64(groups[row])
        # As integers, these sort as the floats do.
        key = ~bits if bits & _SIGN else bits | _SIGN
        digit = (key - keys[group]) >> uint64(shift)
        if key >= keys[group] and weights[row] > 0:
            if digit < n_digits:
                out[group, digit] += weights[row]
            else:
                above[group] = min(above[group], key)
