"""Counter-based random numbers.

A number is a hash of what it is for, never the next of a stream, so it does not depend on
threads, devices or earlier draws. Keys have 63 bits, so that Python, Numba and CUDA all hold them
in a signed integer.
"""

from numba import int64, uint64

from skboost.runtime.compiling.compile import Array, inline_kernel, kernel


@inline_kernel
def derive_key(key: int, counter: int) -> int:
    """Hash a key and a counter into a new key, with the SplitMix64 finaliser."""
    bits = uint64(key) + (uint64(counter) + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return int64((bits ^ (bits >> uint64(31))) >> uint64(1))


@inline_kernel
def uniform(key: int, counter: int) -> float:
    """Hash a key and a counter into a number in [0, 1)."""
    return (derive_key(key, counter) >> 10) * 2.0**-53


@kernel
def fill_uniform(key: int, first_counter: int, out: Array) -> None:
    """Write `uniform` of consecutive counters to `out`."""
    for index in range(len(out)):
        out[index] = uniform(key, first_counter + index)
