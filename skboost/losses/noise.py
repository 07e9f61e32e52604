"""The noise of an accelerated failure time model, in logarithms, so that both tails keep digits.

A standardised residual z is normal, logistic, or "extreme": the logarithm of an exponential time.
"""

import numpy as np

from skboost.runtime.compiling.compile import Array, inline_kernel, kernel
from skboost.runtime.numerics.exp import exp, log

DISTRIBUTIONS = ("normal", "logistic", "extreme")
NORMAL, LOGISTIC, EXTREME = range(3)

_LOG_SQRT_2_PI = 0.9189385332046728
# (z + 4) times Mills' ratio, as a polynomial in (z - 4) / (z + 4), from the highest power. It
# interpolates at Chebyshev's points, and is good to 3e-13 for any z >= 0.
_MILLS = (
    *(-2.2379026631824672e-07, 1.5032916659644494e-07, 2.254851703279807e-06),
    *(-8.054196061695822e-07, -1.4535180854282866e-05, 1.1123041632446177e-06),
    *(8.791751083157981e-05, -4.410647892743529e-06, -0.0005792083725102179),
    *(0.00033412185235448527, 0.00408784393518713, -0.00872227214812968),
    *(-0.018900449724904102, 0.15139176010381333, -0.4675409630407117),
    *(0.9704095549495393, -1.5237709108197253, 1.893219063307981),
)


@kernel
def log_density(distribution: int, z: float) -> float:
    if distribution == NORMAL:
        return -0.5 * z * z - _LOG_SQRT_2_PI
    if distribution == LOGISTIC:
        return -abs(z) - 2.0 * log(1.0 + exp(-abs(z)))
    return z - exp(min(z, 700.0))


@kernel
def density_slopes(distribution: int, z: float) -> tuple[float, float]:
    """Return the first two derivatives of minus `log_density`."""
    if distribution == NORMAL:
        return z, 1.0
    if distribution == LOGISTIC:
        below = 1.0 / (1.0 + exp(-z))
        return 2.0 * below - 1.0, 2.0 * below * (1.0 - below)
    hazard = exp(min(z, 700.0))
    return hazard - 1.0, hazard


@kernel
def log_above(distribution: int, z: float) -> float:
    """Return the logarithm of the chance of a residual above z."""
    if distribution == EXTREME:
        return -exp(min(z, 700.0))
    if distribution == LOGISTIC:
        return -max(z, 0.0) - log(1.0 + exp(-abs(z)))
    if abs(z) == np.inf:
        return min(-z, 0.0)
    position, ratio = (abs(z) - 4.0) / (abs(z) + 4.0), 0.0
    for coefficient in _MILLS:
        ratio = ratio * position + coefficient
    log_tail = log_density(NORMAL, z) + log(ratio / (abs(z) + 4.0))
    return log_tail if z >= 0 else _log_complement(log_tail)


@kernel
def log_between(distribution: int, low: float, high: float) -> float:
    """Return the logarithm of the chance of a residual between two that may be infinite."""
    if high == np.inf:
        return log_above(distribution, low)
    if low > 0:
        larger, smaller = log_above(distribution, low), log_above(distribution, high)
    else:
        larger, smaller = _log_below(distribution, high), _log_below(distribution, low)
    return larger + _log_complement(smaller - larger)


@kernel
def replace_by_log_above(distribution: int, residuals: Array) -> None:
    """Apply `log_above` in place."""
    for index in range(len(residuals)):
        residuals[index] = log_above(distribution, residuals[index])


@inline_kernel
def _log_below(distribution: int, z: float) -> float:
    if distribution != EXTREME:
        return log_above(distribution, -z)
    return z if z < -36.0 else _log_complement(-exp(z))


@kernel
def _log_complement(log_chance: float) -> float:
    """Return log(1 - p) from log(p)."""
    if log_chance > -1e-4:
        return log(-log_chance * (1.0 + log_chance * (1 / 2 + log_chance * (1 / 6))))
    return log(1.0 - exp(log_chance))
