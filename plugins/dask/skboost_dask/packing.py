"""Histograms in as few bits as hold them exactly, for the trip between workers.

Every sum is a whole number of steps of its grid, and most need half of a float's bits. Pairs are
packed in runs: a mask of those that are not empty, then their gradients and then their hessians,
as integers without the leading and the trailing bits that none of them uses.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba import int64, uint64

from skboost.backend import Array
from skboost.backend.toolkit import inline_kernel, kernel

_RUN_PAIRS = 32
# The exponent of a step (11 bits), the width of a number (6), and whether it has a sign (1).
_HEADER_BITS = 18
_MAGNITUDE = 2**63 - 1
_MANTISSA_BITS = 52


class Sums(NamedTuple):
    """Histograms of shape (n_histograms, size). Pickling turns them into `PackedSums`."""

    values: Array

    def merge(self, other: "PackedSums") -> Self:
        """Add another worker's, in place."""
        _add_packed(other.words, self.values.reshape(-1))
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        words = np.empty(self.values.size + 2, np.uint64)
        n_words = _pack(self.values.reshape(-1), np.empty((2, _RUN_PAIRS)), words)
        return PackedSums, (words[:n_words],)


class PackedSums(NamedTuple):
    """What `Sums` arrive as."""

    words: Array


@kernel
def _pack(sums: Array, kept: Array, words: Array) -> int:
    """Return the number of words written. `kept` is scratch space for a run."""
    words[0] = position = 0
    for start in range(0, len(sums), 2 * _RUN_PAIRS):
        run, mask, count = sums[start : start + 2 * _RUN_PAIRS], 0, 0
        for pair in range(len(run) // 2):
            gradient, hessian = run[uint64(2 * pair)], run[uint64(2 * pair + 1)]
            kept[0, uint64(count)], kept[1, uint64(count)] = gradient, hessian
            is_kept = int64((gradient != 0) | (hessian != 0))
            mask, count = mask | is_kept << pair, count + is_kept
        position = _write(words, position, mask, _RUN_PAIRS)
        for column in range(2 * (count > 0)):
            position = _pack_numbers(kept[column, :count], words, position)
    # `_read` looks one word ahead.
    return position // 64 + 2


@inline_kernel
def _pack_numbers(numbers: Array, words: Array, position: int) -> int:
    largest = is_signed = used = 0
    for index in range(len(numbers)):
        largest = max(largest, _float_bits(numbers[uint64(index)]) & _MAGNITUDE)
        is_signed |= numbers[uint64(index)] < 0
    # The last bit of the largest number is no coarser than the grid.
    exponent = max((largest >> _MANTISSA_BITS) - _MANTISSA_BITS, 1)
    per_step = 1 / _power_of_two(exponent)
    for index in range(len(numbers)):
        used |= int64(abs(numbers[uint64(index)]) * per_step)
    # Only sums that are not finite have higher bits, and the fit discards those.
    used &= (2 << _MANTISSA_BITS) - 1
    n_zeros = max(_bit_length(used & -used) - 1, 0)
    exponent, width = exponent + n_zeros, _bit_length(used) - n_zeros + is_signed
    position = _write(words, position, exponent << 7 | width << 1 | is_signed, _HEADER_BITS)
    per_step = 1 / _power_of_two(exponent)
    for index in range(len(numbers)):
        position = _write(words, position, int64(numbers[uint64(index)] * per_step), width)
    return position


@kernel
def _add_packed(words: Array, sums: Array) -> None:
    position = 0
    for start in range(0, len(sums), 2 * _RUN_PAIRS):
        mask, position = _read(words, position, _RUN_PAIRS), position + _RUN_PAIRS
        for column in range(2 * (mask != 0)):
            header, position = _read(words, position, _HEADER_BITS), position + _HEADER_BITS
            step, width = _power_of_two(header >> 7), header >> 1 & 63
            sign_bit, left = (header & 1) << width >> 1, mask
            while left:
                pair, left = _bit_length(left & -left) - 1, left & (left - 1)
                steps, position = (_read(words, position, width) ^ sign_bit), position + width
                sums[uint64(start + 2 * pair + column)] += (steps - sign_bit) * step


@inline_kernel
def _write(words: Array, position: int, value: int, width: int) -> int:
    """Append the low bits of a value, and return the position after them."""
    word, offset, bits = position >> 6, uint64(position & 63), uint64(value & ((1 << width) - 1))
    words[uint64(word)] |= bits << offset
    # In two shifts, because one by 64 is undefined.
    words[uint64(word + 1)] = bits >> uint64(1) >> (uint64(63) - offset)
    return position + width


@inline_kernel
def _read(words: Array, position: int, width: int) -> int:
    word, offset = position >> 6, uint64(position & 63)
    high = words[uint64(word + 1)] << uint64(1) << (uint64(63) - offset)
    return int64(words[uint64(word)] >> offset | high) & ((1 << width) - 1)


@inline_kernel
def _float_bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@inline_kernel
def _power_of_two(biased_exponent: int) -> float:
    return np.int64(biased_exponent << _MANTISSA_BITS).view(np.float64)


@inline_kernel
def _bit_length(value: int) -> int:
    """Count the bits of an integer below 2^53."""
    return max((_float_bits(float(value)) >> _MANTISSA_BITS) - 1022, 0)
