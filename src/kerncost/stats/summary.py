"""One sample on its own."""

import math
from dataclasses import dataclass

import numpy as np

from kerncost.records import json_keys
from kerncost.stats.intervals import Values, centred, common_scale

# The thresholds of Alexander Bluhm's OpenBSD performance pages.
UNSTABLE_FROM = 0.025
OUTLIER_FROM = 0.10


@json_keys("n mean minimum quartiles median maximum stddev deviation relative_deviation unstable outliers")
@dataclass(frozen=True)
class Summary:
    n: int
    mean: float
    minimum: float
    quartiles: tuple[float, float]
    median: float
    maximum: float
    # Of the sample, with the divisor n - 1.
    stddev: float | None
    # Of the values themselves, with the divisor n; and that over the mean.
    deviation: float
    relative_deviation: float | None
    unstable: bool
    # The places, from 0, of values that are far off the mean.
    outliers: tuple[int, ...]


def _quartiles(values: Values) -> list[float]:
    """With both ends. NumPy's percentile gives the same, and takes ten times as long on a few values."""
    ordered, last = np.sort(values), len(values) - 1
    places = (divmod(last * quarter, 4) for quarter in range(5))
    return [float(ordered[at] + (ordered[min(at + 1, last)] / 4 - ordered[at] / 4) * rest) for at, rest in places]


def summarise(values: Values) -> Summary:
    n, scale = len(values), common_scale(values)
    mean, deviations = centred(values / scale)
    squares = float(deviations @ deviations)
    relative = math.sqrt(squares / n) / abs(mean) if abs(mean) > 1e-100 else None
    minimum, lower, median, upper, maximum = _quartiles(values)
    far = np.abs(deviations) >= OUTLIER_FROM * abs(mean) * (1 - 1e-12)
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
        outliers=() if relative is None else tuple(np.flatnonzero(far).tolist()),
    )
