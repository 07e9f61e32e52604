"""A radix sort, since NumPy's vector sorts are four times slower on some CPUs than on others."""

import numpy as np
from numba import int64, uint64

from skboost.runtime.compiling.compile import Array, inline_kernel, kernel

# Three digits then cover a float32.
DIGIT_BITS = 12
# Shorter arrays do not repay counting all the values of each digit.
_MIN_SIZE, _MIN_SIZE_WITH_PAYLOAD = 2**14, 2**11


class Sorter:
    """Sorts one array after another in the same scratch space."""

    def __init__(self, capacity: int) -> None:
        self._spare = np.empty((2, capacity), np.int64)

    def sort(self, keys: Array, payload: Array | None = None, n_bits: int = 64) -> None:
        """Sort `keys` in place, and move `payload` with them. NaN goes to either end.

        Parameters
        ----------
        keys : ndarray of float64, or of uint64 below 2**63
            Contiguous.
        payload : ndarray of float64, optional
            Contiguous, and as long.
        n_bits : int
            Keys whose first `n_bits` bits are equal must already be in order.
        """
        if len(keys) > self._spare.shape[1] or (payload is not None and len(payload) != len(keys)):
            raise ValueError(
                f"This Sorter takes up to {self._spare.shape[1]} keys, and a payload as long."
            )
        if len(keys) >= (_MIN_SIZE if payload is None else _MIN_SIZE_WITH_PAYLOAD):
            counts = np.zeros((-(-n_bits // DIGIT_BITS), 2**DIGIT_BITS), np.int64)
            moved = keys[:0] if payload is None else payload
            _radix_sort(keys.view(np.int64), moved.view(np.int64), self._spare, counts)
        elif payload is None:
            keys.sort()
        else:
            order = np.argsort(keys)
            keys[:], payload[:] = keys[order], payload[order]


@inline_kernel
def _digit(bits: int, place: int) -> int:
    """Return a digit, counted from the top, of a float's bits rewritten to order as it does."""
    ordered = uint64(bits ^ (bits >> 63 | -(2**63)))
    return ordered << uint64(DIGIT_BITS * place) >> uint64(64 - DIGIT_BITS)


@kernel
def _radix_sort(keys: Array, payload: Array, spare: Array, counts: Array) -> None:
    size, has_payload = len(keys), len(payload) > 0
    for place in range(len(counts)):
        for index in range(size):
            counts[uint64(place), _digit(keys[uint64(index)], place)] += 1
    source, target = (keys, payload), (spare[0], spare[1])
    n_passes = 0
    for place in range(len(counts) - 1, -1, -1):
        starts = counts[place]
        if starts[_digit(keys[0], place)] == size:
            continue
        total = int64(0)
        for digit in range(len(starts)):
            starts[uint64(digit)], total = total, total + starts[uint64(digit)]
        for index in range(size):
            key = source[0][uint64(index)]
            to = uint64(starts[_digit(key, place)])
            starts[_digit(key, place)] = to + uint64(1)
            target[0][to] = key
            if has_payload:
                target[1][to] = source[1][uint64(index)]
        source, target, n_passes = target, source, n_passes + 1
    if n_passes % 2:
        for index in range(size):
            keys[uint64(index)] = spare[0, uint64(index)]
        for index in range(len(payload)):
            payload[uint64(index)] = spare[1, uint64(index)]
