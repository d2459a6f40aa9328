"""Which series are compared with which, and on what values."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from kerncost.model.findings import Gap, Series
from kerncost.stats.intervals import Values

_ABSENT = Gap("not_applicable", "it has no values")


def measurements(series: Iterable[Series]) -> list[list[Series]]:
    """Each metric of each workload on each target, under all its configs."""
    grouped: dict[tuple[str, str, str], list[Series]] = {}
    for each in series:
        grouped.setdefault((each.target, each.workload, each.metric.name), []).append(each)
    return list(grouped.values())


def about(series: Series) -> dict[str, str]:
    return {"target": series.target, "workload": series.workload, "metric": series.metric.name}


def are_interleaved(series: Sequence[Series]) -> bool:
    return series[0].interleaving is not None and len({each.interleaving for each in series}) == 1


def aligned(series: Sequence[Series], *, medians: bool = False) -> list[Values]:
    """The values of each. Interleaved series keep only the rounds that all of them have, in order."""
    values = [np.asarray((medians and each.medians) or each.values, dtype=np.float64) for each in series]
    if not are_interleaved(series):
        return values
    rounds = [np.asarray(each.rounds, dtype=np.int64) for each in series]
    common = reduce(np.intersect1d, rounds)
    return [each[np.intersect1d(own, common, return_indices=True)[1]] for each, own in zip(values, rounds, strict=True)]


@dataclass(frozen=True)
class Contrast:
    baseline: Series
    other: Series
    paired: bool
    values: tuple[Values, Values]
    gap: Gap | None


def _contrast(baseline: Series, other: Series) -> Contrast:
    base_values, other_values = aligned([baseline, other])
    gap = other.gap
    if not gap and baseline.gap:
        reason = "the baseline has no values" if baseline.gap is _ABSENT else f"the baseline: {baseline.gap.reason}"
        gap = replace(baseline.gap, reason=reason)
    if not gap and not (len(base_values) and len(other_values)):
        gap = Gap("failed", "no round was completed")
    return Contrast(baseline, other, are_interleaved([baseline, other]), (base_values, other_values), gap)


def contrasts_in(series: Iterable[Series], baseline: str) -> Iterator[Contrast]:
    """A config that has other values on a target, but none for some workload, shows as a gap there."""
    every = list(series)
    configs: dict[str, dict[str, None]] = {}
    for each in every:
        configs.setdefault(each.target, {})[each.config] = None
    for members in measurements(every):
        found = {each.config: each for each in members}
        absent = replace(members[0], values=[], interleaving=None, gap=_ABSENT)
        for config in configs[members[0].target]:
            if config != baseline:
                yield _contrast(*(found.get(name) or replace(absent, config=name) for name in (baseline, config)))
