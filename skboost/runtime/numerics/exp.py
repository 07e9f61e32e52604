"""Exponentials and logarithms that give the same bits on every machine.

Those of libm, NumPy and CUDA differ in the last place, and libm's do not vectorise. These use only
IEEE arithmetic, with no branch and no fused multiply-add, and are good to a few units in the last
place. A copy in another language must keep the order of the operations.
"""

import numpy as np
from numpy.typing import ArrayLike

from skboost.runtime.compiling.compile import Array, inline_kernel, kernel, read_only

LOG_2 = 0.6931471805599453

# log(2) in two parts. The first ends in 21 zero bits, so its product with an exponent is exact.
_LOG_2_HIGH = 0.6931471803691238
_LOG_2_LOW = 1.9082149292705877e-10
# Adding this rounds a number to an integer and leaves that integer in the lowest bits.
_SHIFTER = 1.5 * 2.0**52
_BITS_OF_SQRT_HALF = 0x3FE6A09E667F3BCD


@inline_kernel
def exp(x: float) -> float:
    """Return e^x: zero below -708 and infinity above 709."""
    shifted = x * (1 / LOG_2) + _SHIFTER
    exponent = shifted - _SHIFTER
    r = (x - exponent * _LOG_2_HIGH) - exponent * _LOG_2_LOW
    # Taylor's series for |r| <= log(2) / 2, in short chains that the CPU can overlap.
    r2 = r * r
    r4 = r2 * r2
    low = (1 / 2 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320 + r * (1 / 362880))
    high = (1 / 3628800 + r * (1 / 39916800)) + r2 * (1 / 479001600)
    series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    result: float = series * power
    result = 0.0 if x < -708.0 else result
    return np.inf if x > 709.0 else result


@inline_kernel
def log(x: float) -> float:
    """Return the natural logarithm."""
    subnormal = x < 2.0**-1022
    bits = np.float64(x * 2.0**54 if subnormal else x).view(np.int64)
    shift = (bits - _BITS_OF_SQRT_HALF) >> 52
    mantissa = np.int64(bits - (shift << 52)).view(np.float64)
    exponent = np.float64(np.int32(shift)) - (54.0 if subnormal else 0.0)
    # log(mantissa) = 2 atanh(s), and |s| < 0.172.
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    z2 = z * z
    z4 = z2 * z2
    low = (2 / 3 + z * (2 / 5)) + z2 * (2 / 7 + z * (2 / 9))
    high = (2 / 11 + z * (2 / 13)) + z2 * (2 / 15 + z * (2 / 17))
    tail = s * z * (low + z4 * (high + z4 * (2 / 19)))
    result: float = exponent * _LOG_2_HIGH + (2.0 * s + (tail + exponent * _LOG_2_LOW))
    result = result if x < np.inf else x
    result = -np.inf if x == 0 else result
    return np.nan if x < 0 else result


@kernel
def fill_exp(values: Array, out: Array) -> None:
    """Write `exp` of each value to `out`."""
    for index in range(len(out)):
        out[index] = exp(values[index])


@kernel
def _fill_log(values: Array, out: Array) -> None:
    for index in range(len(out)):
        out[index] = log(values[index])


def exp_each(values: ArrayLike) -> Array:
    """Return `exp` of each value."""
    out = np.empty(np.shape(values))
    fill_exp(read_only(np.asarray(values, np.float64).ravel()), out.reshape(-1))
    return out


def log_each(values: ArrayLike) -> Array:
    """Return `log` of each value."""
    out = np.empty(np.shape(values))
    _fill_log(read_only(np.asarray(values, np.float64).ravel()), out.reshape(-1))
    return out


def log1p_each(values: Array) -> Array:
    """Return log(1 + x) of each value, accurate for small ones too."""
    sums = 1.0 + values
    # To first order, the second term puts back what rounding took from the sum.
    return log_each(sums) + (values - (sums - 1.0)) / sums
