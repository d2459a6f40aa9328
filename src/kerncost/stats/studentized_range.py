"""The upper tail of the studentized range, which the post-hoc tests need once for every pair.

SciPy's `studentized_range.sf` integrates anew at each call, in about 14 ms of CPU time. That is ten minutes for
the pairs of 300 configs, which take 1.3 s here.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import interpolate, special

from kerncost.stats.intervals import Values

# The chance of a wider range among standard normal values is below 1e-40.
_WIDEST_RANGE = 20.0
# Gauss-Legendre quadrature on the interval from -1 to 1.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(200)


@lru_cache(maxsize=1024)
def _log_tail_of_range(k: int) -> interpolate.CubicSpline:
    """Returns a spline of the log of the chance that k standard normal values span more than a given width."""
    widths = np.linspace(0, _WIDEST_RANGE, 801)[:, None]
    least = np.linspace(-16, 8, 481)
    chance_above = special.ndtr(-least)
    # The least value's density, times the chance that one of the others lies more than the width above it.
    density = k * np.exp(-(least**2) / 2) / math.sqrt(2 * math.pi) * chance_above ** (k - 1)
    chance_beyond = np.minimum(special.ndtr(-least - widths) / chance_above, 1 - 1e-16)
    tails = (density * -np.expm1((k - 1) * np.log1p(-chance_beyond))).sum(axis=1) * (least[1] - least[0])
    return interpolate.CubicSpline(widths[:, 0], np.log(tails))


def _tail_of_range(widths: Values, k: int) -> Values:
    """Returns the chance that k standard normal values span more than each of these widths."""
    return np.asarray(np.exp(_log_tail_of_range(k)(np.minimum(widths, _WIDEST_RANGE))))


def upper_tail(q: float, k: int, df: float) -> float:
    """Returns the chance that the range of k means exceeds q standard errors, which have `df` degrees of freedom."""
    if math.isinf(df) or q <= 0:
        return float(_tail_of_range(np.array([max(q, 0)]), k)[0])
    # Integrate over the estimated standard error, as a share of the true one, where that has any weight.
    low, high = np.sqrt(special.chdtri(df, [1 - 1e-16, 1e-16]) / df)
    high = min(high, _WIDEST_RANGE / q)
    if high <= low:
        return 0.0
    shares = low + (high - low) * (_NODES + 1) / 2
    log_density = math.log(2) + df / 2 * math.log(df / 2) - math.lgamma(df / 2)
    log_density += (df - 1) * np.log(shares) - df * shares**2 / 2
    return float((_WEIGHTS * np.exp(log_density)) @ _tail_of_range(q * shares, k) * (high - low) / 2)
