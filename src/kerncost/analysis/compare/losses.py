"""Changes of times and of rates on one scale, and what can be counted on it."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Literal

from kerncost.model.findings import Comparison
from kerncost.records import json_keys

# "time": the extra time for the same work, so a rate that halves loses 100%, like a time that doubles.
# "raw": the change of the raw value, turned so that more is worse; there the halved rate loses 50%.
Scale = Literal["time", "raw"]
DEFAULT_BINS = (5.0, 10.0, 15.0, 20.0, 25.0, 30.0, 35.0)


def loss_percent(comparison: Comparison, scale: Scale = "time") -> float | None:
    """None where no ratio can be formed. A metric without a direction counts as a time."""
    if comparison.mean is None or comparison.change_percent is None:
        return None
    if comparison.better != "higher":
        return comparison.change_percent
    if scale == "raw":
        return -comparison.change_percent
    baseline, other = comparison.mean
    loss = 100 * (baseline - other) / other if baseline > 0 and other > 0 else math.inf
    return loss if math.isfinite(loss) else None


@json_keys("target config n left_out geometric_mean_percent counts most_frequent")
@dataclass(frozen=True)
class LossSummary:
    """One config on one target, over all the primary metrics."""

    target: str
    config: str
    n: int
    # Metrics that were left out for want of a direction or a ratio.
    left_out: int
    # On the time scale, since no other gives times and rates the same weight.
    geometric_mean_percent: float | None
    counts: dict[str, int]
    # For each group of workloads, the intervals that hold the most of its losses.
    most_frequent: dict[str, list[str]]


def bin_names(edges: Sequence[float]) -> list[str]:
    return ["gain", *(f"{low:g}-{high:g}" for low, high in pairwise([0, *edges])), f"over {edges[-1]:g}"]


def _bin_of(loss: float, edges: Sequence[float]) -> str:
    """No change counts as a loss, and an interval includes its upper edge."""
    return bin_names(edges)[0 if loss < 0 else 1 + bisect_left(edges, round(loss, 9))]


def _summary(
    comparisons: list[Comparison], groups: dict[str, str], scale: Scale, edges: Sequence[float]
) -> LossSummary:
    directed = [each for each in comparisons if each.better] or comparisons
    usable = [each for each in directed if each.mean and min(each.mean) > 0 and loss_percent(each) is not None]
    logs = [
        math.log(each.mean[1] / each.mean[0]) * (-1 if each.better == "higher" else 1) for each in usable if each.mean
    ]
    by_group: dict[str, Counter[str]] = {}
    for each in usable:
        by_group.setdefault(groups[each.workload], Counter())[_bin_of(loss_percent(each, scale) or 0, edges)] += 1
    total = sum(by_group.values(), Counter[str]())
    return LossSummary(
        target=comparisons[0].target,
        config=comparisons[0].config,
        n=len(usable),
        left_out=len(comparisons) - len(usable),
        geometric_mean_percent=100 * math.expm1(fmean(logs)) if logs else None,
        counts={name: total[name] for name in bin_names(edges)},
        most_frequent={
            group: [name for name in bin_names(edges) if counts[name] == max(counts.values())]
            for group, counts in by_group.items()
        },
    )


def loss_summaries(
    comparisons: Iterable[Comparison], groups: dict[str, str], scale: Scale, edges: Sequence[float]
) -> list[LossSummary]:
    """`groups` gives each workload's group."""
    columns: dict[tuple[str, str], list[Comparison]] = {}
    for each in comparisons:
        if each.primary:
            columns.setdefault((each.target, each.config), []).append(each)
    return [_summary(column, groups, scale, edges) for column in columns.values()]
