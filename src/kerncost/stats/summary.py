"""Descriptive statistics of one sample."""

import math
from dataclasses import dataclass

import numpy as np

from kerncost.records import json_keys
from kerncost.stats.intervals import Values, common_scale, mean_and_deviations

# The thresholds of Alexander Bluhm's OpenBSD performance pages, as shares of the mean.
UNSTABLE_FROM = 0.025
OUTLIER_FROM = 0.10


@json_keys("n mean minimum quartiles median maximum stddev deviation relative_deviation unstable outliers")
@dataclass(frozen=True)
class Summary:
    """The centre, spread and outliers of one sample."""

    n: int
    mean: float
    minimum: float
    quartiles: tuple[float, float]
    median: float
    maximum: float
    # The sample's standard deviation, with the divisor n - 1.
    stddev: float | None
    # The standard deviation with the divisor n; and that as a share of the mean, unless the mean is zero.
    deviation: float
    relative_deviation: float | None
    unstable: bool
    # The indexes, from 0, of the values that are far off the mean.
    outliers: tuple[int, ...]


def _five_numbers(values: Values) -> list[float]:
    """Returns the minimum, the three quartiles and the maximum.

    On eight values `np.percentile` took 26 µs of CPU time and this 4 µs, and a result may have 200,000 samples.
    """
    ordered = np.sort(values)
    last = len(values) - 1
    numbers = []
    for quarter in range(5):
        index, quarters_beyond = divmod(last * quarter, 4)
        below, above = ordered[index], ordered[min(index + 1, last)]
        numbers.append(float(below + (above / 4 - below / 4) * quarters_beyond))
    return numbers


def summarise(values: Values) -> Summary:
    """Returns the summary of a sample of at least one value."""
    n = len(values)
    scale = common_scale(values)
    mean, deviations = mean_and_deviations(values / scale)
    squares = float(deviations @ deviations)
    relative = math.sqrt(squares / n) / abs(mean) if abs(mean) > 1e-100 else None
    minimum, lower, median, upper, maximum = _five_numbers(values)
    is_outlier = np.abs(deviations) >= OUTLIER_FROM * abs(mean) * (1 - 1e-12)
    return Summary(
        n=n,
        mean=mean * scale,
        minimum=minimum,
        quartiles=(lower, upper),
        median=median,
        maximum=maximum,
        stddev=math.sqrt(squares / (n - 1)) * scale if n > 1 else None,
        deviation=math.sqrt(squares / n) * scale,
        relative_deviation=relative,
        unstable=squares > 0 if relative is None else relative >= UNSTABLE_FROM,
        outliers=() if relative is None else tuple(np.flatnonzero(is_outlier).tolist()),
    )
