"""The figures that FreeBSD's ministat gives for each sample, computed as it does.

`kerncost ministat` imports this module, so it must not import SciPy, not even through its siblings.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kerncost.analysis.grouping import group_by
from kerncost.model.findings import Dataset, Series
from kerncost.stats.student import Moments, PooledTest, pooled_test

# ministat refuses fewer values, and has symbols for only this many samples beside the baseline.
_FEWEST_VALUES = 3
_MOST_BESIDE_BASELINE = 6


@dataclass(frozen=True)
class MinistatSample:
    """One sample, with the figures of its row in ministat's table."""

    name: str
    sorted_values: NDArray[np.float64]
    moments: Moments
    median: float

    @property
    def deviation(self) -> float:
        """The standard deviation."""
        return math.sqrt(self.moments.variance)

    def against(self, baseline: Self, confidence_percent: float) -> PooledTest:
        """Returns ministat's test of this sample against the baseline."""
        return pooled_test(baseline.moments, self.moments, confidence_percent)


def make_ministat_sample(name: str, values: NDArray[np.float64]) -> MinistatSample:
    """Returns the sample of these values, which it sorts in place."""
    n = len(values)
    # ministat accepts nan and inf, and so prints them.
    with np.errstate(all="ignore"):
        # Added one by one, as ministat does: the last bit of the mean can decide a cell of the plot.
        mean = float(np.cumsum(values)[-1]) / n
        values.sort()
        deviations = values - mean
        variance = float(np.square(deviations, out=deviations).sum()) / (n - 1)
        median = float(values[n // 2] if n % 2 else (values[n // 2] + values[n // 2 - 1]) / 2)
    return MinistatSample(name, values, Moments(n, mean, variance), median)


def _suits_ministat(series: Series) -> bool:
    """True for a primary metric or a CPU time, if it has enough values."""
    is_cpu_time = series.metric.name in ("user", "sys") and series.metric.unit == "s"
    return (series.metric.primary or is_cpu_time) and not series.gap and len(series.values) >= _FEWEST_VALUES


def ministat_samples_of(dataset: Dataset) -> Iterator[tuple[Series, list[MinistatSample]]]:
    """Yields the baseline's series and the samples of each plot, the baseline first. A plot holds up to seven."""
    baseline_first = sorted(dataset.series, key=lambda series: series.config != dataset.baseline)
    by_metric = group_by(
        filter(_suits_ministat, baseline_first), lambda series: (series.target, series.workload, series.metric.name)
    )
    for first, *others in by_metric.values():
        if first.config != dataset.baseline:
            continue
        for start in range(0, len(others), _MOST_BESIDE_BASELINE):
            members = (first, *others[start : start + _MOST_BESIDE_BASELINE])
            samples = [make_ministat_sample(series.config, np.array(series.values, np.float64)) for series in members]
            yield first, samples
