"""Signs that a sample is not the well-behaved one that a t interval assumes."""

import math

import numpy as np

from kerncost.stats.intervals import Values, centred, common_scale, two_sided_p

# Fewer values than this show no pattern that chance would not.
PATTERN_MINIMUM = 8
# In robust deviations. The usual 3.5 fires on one normal sample of ten in eight.
OUTLIER_DISTANCE = 6.0
MAD_TO_DEVIATION = 1.4826
# A table holds dozens of samples, so each test must seldom fire by chance.
PATTERN_P = 0.002
PATTERN_Z = 2.88
# Split at its best point, an even spread gives 3.5 and a normal one less.
MODE_SEPARATION = 7.0
SMALLEST_MODE = 0.2


def count_outliers(values: Values) -> int:
    if len(values) < 5:
        return 0
    distances = np.abs(values - np.median(values))
    typical = MAD_TO_DEVIATION * float(np.median(distances))
    if typical == 0:
        # Mostly ties: measure against the size of the values instead.
        typical = abs(float(np.median(values))) / 100
    return int((distances > OUTLIER_DISTANCE * typical).sum()) if typical else 0


def _correlation(first: Values, second: Values) -> float:
    first, second = (centred(values / common_scale(values))[1] for values in (first, second))
    norm = math.sqrt(float(first @ first) * float(second @ second))
    return float(first @ second) / norm if norm else 0.0


def ranks_of(values: Values) -> Values:
    """Ties share their mean rank. SciPy has this, in a module that takes a second to import."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[places]


def trend(values: Values) -> float:
    """From the first third's median to the last third's, if Spearman's test finds a trend; else 0."""
    n = len(values)
    if n < PATTERN_MINIMUM:
        return 0.0
    rho = _correlation(ranks_of(values), np.arange(n, dtype=np.float64))
    if two_sided_p(rho, math.sqrt(max(1 - rho**2, 0) / (n - 2)), n - 2) > PATTERN_P:
        return 0.0
    return float(np.median(values[-(n // 3) :]) - np.median(values[: n // 3]))


def positive_autocorrelation(values: Values) -> float:
    """The correlation of neighbours, if it is more than chance and large enough to matter; else 0."""
    if len(values) < PATTERN_MINIMUM:
        return 0.0
    correlation = _correlation(values[:-1], values[1:])
    return correlation if correlation > max(0.2, PATTERN_Z / math.sqrt(len(values))) else 0.0


def two_modes(values: Values) -> tuple[float, float] | None:
    """The centres of two well separated clusters, if the values form such."""
    n = len(values)
    if n < PATTERN_MINIMUM:
        return None
    scale = common_scale(values)
    mean, deviations = centred(np.sort(values) / scale)
    smallest = max(3, math.ceil(SMALLEST_MODE * n))
    sizes = np.arange(smallest, n - smallest + 1)
    between = np.cumsum(deviations)[sizes - 1] ** 2 * n / (sizes * (n - sizes))
    split = int(sizes[between.argmax()])
    low, high = float(deviations[:split].mean()), float(deviations[split:].mean())
    within = math.sqrt(max(float(deviations @ deviations - between.max()), 0) / (n - 2))
    return ((mean + low) * scale, (mean + high) * scale) if high - low > MODE_SEPARATION * within else None


def is_coarse(values: Values) -> bool:
    """True if so many values are equal that rounding, not noise, sets their spread."""
    distinct = len(np.unique(values))
    return len(values) > 1 and distinct <= min(len(values) / 2, 4)
