"""The mean of each config by itself, with its interval. That is the result of a plan with one config."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kerncost.model.findings import Dataset, Interval, Series
from kerncost.records import json_keys
from kerncost.stats.intervals import paired_estimate
from kerncost.stats.stopping import alpha_after


@json_keys("target workload metric unit config n mean interval")
@dataclass(frozen=True, kw_only=True)
class MeanEstimate:
    """The mean of a primary metric under one config. A single value gives no interval."""

    target: str
    workload: str
    metric: str
    unit: str
    config: str
    n: int
    mean: float
    interval: Interval | None


def _estimate(series: Series, dataset: Dataset, family_size: int) -> MeanEstimate:
    values = np.asarray(series.values, dtype=np.float64)
    estimate = paired_estimate(np.zeros_like(values), values, alpha_after(dataset.stopping, family_size, len(values)))
    return MeanEstimate(
        target=series.target,
        workload=series.workload,
        metric=series.metric.name,
        unit=series.metric.unit,
        config=series.config,
        n=len(values),
        mean=estimate.change,
        interval=estimate.interval,
    )


def means_of(dataset: Dataset) -> Sequence[MeanEstimate]:
    """Returns the mean of each primary series that has values. The intervals hold together."""
    usable = [series for series in dataset.series if series.metric.primary and len(series.values) and not series.gap]
    return [_estimate(series, dataset, len(usable)) for series in usable]
