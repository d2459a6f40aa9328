"""What ministat works out of one file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kerncost.model.findings import Dataset, Series
from kerncost.stats.student import Moments, PooledTest, pooled_test


@dataclass(frozen=True)
class DataSet:
    name: str
    ordered: NDArray[np.float64]
    moments: Moments
    median: float

    @property
    def deviation(self) -> float:
        return math.sqrt(self.moments.variance)

    def against(self, baseline: "DataSet", confidence_percent: float) -> PooledTest:
        return pooled_test(baseline.moments, self.moments, confidence_percent)


def data_set(name: str, values: NDArray[np.float64]) -> DataSet:
    """Sorts the values in place."""
    n = len(values)
    # ministat takes nan and inf, and so gives them.
    with np.errstate(all="ignore"):
        # Added one by one, as ministat does: the last bit of the mean can decide a cell of the plot.
        mean = float(np.cumsum(values)[-1]) / n
        values.sort()
        deviations = values - mean
        variance = float(np.square(deviations, out=deviations).sum()) / (n - 1)
        median = float(values[n // 2] if n % 2 else (values[n // 2] + values[n // 2 - 1]) / 2)
    return DataSet(name, values, Moments(n, mean, variance), median)


def data_sets_of(dataset: Dataset) -> Iterator[tuple[Series, list[DataSet]]]:
    """For each primary metric and each timing that ministat could take, with the baseline first."""
    groups: dict[tuple[str, str, str], list[Series]] = {}
    for each in sorted(dataset.series, key=lambda each: each.config != dataset.baseline):
        is_wanted = each.metric.primary or (each.metric.name in ("user", "sys") and each.metric.unit == "s")
        if is_wanted and not each.gap and len(each.values) >= 3:
            groups.setdefault((each.target, each.workload, each.metric.name), []).append(each)
    for first, *others in groups.values():
        # ministat has symbols for seven.
        for start in range(0, len(others) if first.config == dataset.baseline else 0, 6):
            members = (first, *others[start : start + 6])
            yield first, [data_set(each.config, np.array(each.values, dtype=np.float64)) for each in members]
