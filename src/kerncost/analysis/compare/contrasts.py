"""Decides which series are compared with which, and on which of their values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from kerncost.analysis.grouping import group_by
from kerncost.model.findings import Gap, Series
from kerncost.stats.intervals import Values

# A target, a workload and a metric's name. Series with the same key differ only in their config.
MetricKey = tuple[str, str, str]

_NO_VALUES = Gap("not_applicable", "it has no values")


def metric_key(series: Series) -> MetricKey:
    """Returns what a series measures."""
    return series.target, series.workload, series.metric.name


def group_by_metric(all_series: Iterable[Series]) -> list[list[Series]]:
    """Returns, for each metric of each workload on each target, its series under all configs."""
    return list(group_by(all_series, metric_key).values())


def are_interleaved(members: Sequence[Series]) -> bool:
    """True if these series were all measured in common rounds."""
    return members[0].interleaving is not None and len({series.interleaving for series in members}) == 1


def aligned_values(members: Sequence[Series], *, medians: bool = False) -> list[Values]:
    """Returns the values of each series. Interleaved ones keep only the rounds that all of them have, in order.

    With `medians`, a series that has them gives the median of each trial's repeats in place of their mean.
    """
    all_values = [
        np.asarray(series.medians if medians and series.medians else series.values, dtype=np.float64)
        for series in members
    ]
    if not are_interleaved(members):
        return all_values
    all_rounds = [np.asarray(series.rounds, dtype=np.int64) for series in members]
    first = all_rounds[0]
    if (np.diff(first) > 0).all() and all(np.array_equal(rounds, first) for rounds in all_rounds[1:]):
        return all_values
    common_rounds = reduce(np.intersect1d, all_rounds)
    return [
        values[np.intersect1d(rounds, common_rounds, return_indices=True)[1]]
        for values, rounds in zip(all_values, all_rounds, strict=True)
    ]


@dataclass(frozen=True)
class Contrast:
    """Two series that are to be compared, and the values on which they are."""

    baseline: Series
    other: Series
    # True if they are compared round by round.
    paired: bool
    # The baseline's first.
    values: tuple[Values, Values]
    # Why they cannot be compared, if they cannot.
    gap: Gap | None


def _contrast_of(baseline: Series, other: Series) -> Contrast:
    base_values, other_values = aligned_values([baseline, other])
    gap = None
    if other.gap:
        gap = other.gap
    elif baseline.gap is _NO_VALUES:
        gap = replace(_NO_VALUES, reason="the baseline has no values")
    elif baseline.gap:
        gap = replace(baseline.gap, reason=f"the baseline: {baseline.gap.reason}")
    elif not len(base_values) or not len(other_values):
        gap = Gap("failed", "no round was completed")
    return Contrast(baseline, other, are_interleaved([baseline, other]), (base_values, other_values), gap)


def contrasts_in(all_series: Iterable[Series], baseline: str, against: Mapping[str, str]) -> Iterator[Contrast]:
    """Yields every config against the baseline, or against the config that `against` names for it, for each metric.

    A config that has other values on a target, but none for some workload, shows as a gap there.
    """
    all_series = list(all_series)
    configs_by_target = {
        target: dict.fromkeys(series.config for series in members)
        for target, members in group_by(all_series, lambda series: series.target).items()
    }
    for members in group_by_metric(all_series):
        configs = configs_by_target[members[0].target]
        by_config = {series.config: series for series in members}
        for config in {baseline, *configs, *against.values()} - by_config.keys():
            by_config[config] = replace(members[0], config=config, values=[], interleaving=None, gap=_NO_VALUES)
        for config in configs:
            if config != baseline:
                yield _contrast_of(by_config[against.get(config, baseline)], by_config[config])
