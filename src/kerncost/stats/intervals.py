"""The change of a mean, with its interval: as a difference, and as a ratio by Fieller's theorem."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from kerncost.model.findings import CONFIDENCE, Interval

Values = NDArray[np.float64]

# Stopping once the interval is narrow favours samples that understate the spread. With at least
# ten rounds, 96% intervals then cover about 95% of the time (tests/stats/test_coverage.py).
ADAPTIVE_CONFIDENCE = 0.96
_BOUND_STEPS = 12


@dataclass(frozen=True)
class Estimate:
    method: str
    n: tuple[int, int]
    mean: tuple[float, float]
    change: float
    change_percent: float | None
    interval: Interval | None = None
    interval_percent: Interval | None = None
    p: float | None = None

    @property
    def half_width_percent(self) -> float:
        if self.interval_percent is not None:
            return (self.interval_percent[1] - self.interval_percent[0]) / 2
        # More rounds cannot narrow an interval that has no width.
        return 0.0 if self.interval is not None and self.interval[0] == self.interval[1] else math.inf


def alpha_per_comparison(family_size: int, *, adaptive: bool) -> float:
    """Bonferroni's share of the error rate, so that all the intervals hold together."""
    return (1 - (ADAPTIVE_CONFIDENCE if adaptive else CONFIDENCE)) / max(family_size, 1)


def adjusted_p(p: float, alpha: float) -> float:
    """Below 0.05 exactly when the interval at `alpha` excludes zero."""
    return min(1.0, p * (1 - CONFIDENCE) / alpha)


@lru_cache(maxsize=4096)
def t_quantile(alpha: float, df: float) -> float:
    return -float(stdtrit(df, alpha / 2))


def two_sided_p(effect: float, standard_error: float, df: float) -> float:
    if standard_error == 0:
        return 1.0 if effect == 0 else 0.0
    return 2 * float(stdtr(df, -abs(effect) / standard_error))


def rarest_cost_seen(trials: int) -> int:
    """The largest k for which so many trials meet, with 95% certainty, a cost that hits one trial in k."""
    return math.floor(1 / (1 - math.pow(1 - CONFIDENCE, 1 / trials)))


def percent_of(change: float, baseline: float) -> float | None:
    """Against the baseline's size, so that the sign is that of the change."""
    percent = 100 * change / abs(baseline) if baseline else math.inf
    return percent if math.isfinite(percent) else None


def _fieller(
    base: float, change: float, base_variance: float, change_variance: float, covariance: float, t: float
) -> Interval | None:
    """Bounds of change / |base| in percent, from two means; None if the base may be zero."""
    denominator = base**2 - t**2 * base_variance
    if denominator <= 0:
        return None
    centre = base * change - t**2 * covariance
    # Expanded, because centre² minus the other product loses every digit when the noise is small.
    spread = base**2 * change_variance - 2 * base * change * covariance + change**2 * base_variance
    root = t * math.sqrt(max(spread - t**2 * (base_variance * change_variance - covariance**2), 0))
    centre *= math.copysign(1, base)
    low, high = 100 * (centre - root) / denominator, 100 * (centre + root) / denominator
    return (low, high) if math.isfinite(high - low) else None


def common_scale(*samples: Values) -> float:
    """A power of two near the largest value. Dividing by it is exact, and keeps squares in range."""
    largest = max(max(float(values.max()), -float(values.min())) for values in samples)
    return math.ldexp(1, math.frexp(largest)[1] - 1)


def centred(values: Values) -> tuple[float, Values]:
    """The mean, and the deviations from it; these are exactly zero if all values are equal."""
    shifted = values - values[0]
    shift = float(shifted.sum()) / len(values)
    return float(values[0]) + shift, shifted - shift


def paired(baseline: Values, other: Values, alpha: float) -> Estimate:
    """Compares values that were measured in the same rounds, so that what they share cancels."""
    n = len(baseline)
    scale = common_scale(baseline, other)
    base, base_deviations = centred(baseline / scale)
    change, change_deviations = centred(other / scale - baseline / scale)
    means = (base * scale, centred(other / scale)[0] * scale)
    if n < 2:
        return Estimate("paired-fieller", (n, n), means, change * scale, percent_of(change, base))
    divisor = n * (n - 1)
    base_variance = float(base_deviations @ base_deviations) / divisor
    change_variance = float(change_deviations @ change_deviations) / divisor
    covariance = float(base_deviations @ change_deviations) / divisor
    t, error = t_quantile(alpha, n - 1), math.sqrt(change_variance)
    return Estimate(
        "paired-fieller",
        (n, n),
        means,
        change * scale,
        percent_of(change, base),
        interval=((change - t * error) * scale, (change + t * error) * scale),
        interval_percent=_fieller(base, change, base_variance, change_variance, covariance, t),
        p=two_sided_p(change, error, n - 1),
    )


def welch_df(first: float, first_n: int, second: float, second_n: int) -> float:
    """Satterthwaite's degrees of freedom, from the variances of two means."""
    share = first / (first + second) if first + second else 0.5
    return 1 / (share**2 / (first_n - 1) + (1 - share) ** 2 / (second_n - 1))


def welch(baseline: Values, other: Values, alpha: float) -> Estimate:
    """Compares independent samples, whose variances and sizes may differ."""
    n = (len(baseline), len(other))
    scale = common_scale(baseline, other)
    (base, base_deviations), (mean, deviations) = centred(baseline / scale), centred(other / scale)
    change = mean - base
    point = Estimate("welch-fieller", n, (base * scale, mean * scale), change * scale, percent_of(change, base))
    if min(n) < 2:
        return point
    base_variance = float(base_deviations @ base_deviations) / (n[0] * (n[0] - 1))
    variance = float(deviations @ deviations) / (n[1] * (n[1] - 1))

    def df_at(ratio: float) -> float:
        return welch_df(min(abs(ratio), 1e100) ** 2 * base_variance, n[0], variance, n[1])

    def bound(side: int) -> float | None:
        # The degrees of freedom depend on the ratio under test, so each bound is found with its own.
        percent = point.change_percent
        for _ in range(_BOUND_STEPS):
            if percent is None:
                return None
            t = t_quantile(alpha, df_at(1 + math.copysign(1, base) * percent / 100))
            bounds = _fieller(base, change, base_variance, base_variance + variance, -base_variance, t)
            percent = None if bounds is None else bounds[side]
        return percent

    error, low, high = math.sqrt(base_variance + variance), bound(0), bound(1)
    reach = t_quantile(alpha, df_at(1)) * error
    return replace(
        point,
        interval=((change - reach) * scale, (change + reach) * scale),
        interval_percent=None if low is None or high is None else (low, high),
        p=two_sided_p(change, error, df_at(1)),
    )


def typical_percent(baseline: Values, other: Values, *, paired: bool) -> float | None:
    """The median of the changes, or the change of the medians. It ignores rare costs, so it sets no verdict."""
    if not paired:
        return percent_of(float(np.median(other) - np.median(baseline)), float(np.median(baseline)))
    with np.errstate(all="ignore"):
        changes = 100 * (other - baseline) / np.abs(baseline)
    return float(np.median(changes)) if np.isfinite(changes).all() else None


def half_width_after(half_width: float, rounds: int, later_rounds: int, alpha: float) -> float:
    """What a half-width shrinks to if the noise stays as it is."""
    quantiles = t_quantile(alpha, later_rounds - 1) / t_quantile(alpha, rounds - 1)
    return half_width * quantiles * math.sqrt(rounds / later_rounds)
