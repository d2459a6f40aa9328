"""Losses: the changes of times and of rates on one scale, where more is worse, and their summaries over workloads."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Literal

from kerncost.analysis.grouping import group_by
from kerncost.model.findings import Comparison
from kerncost.records import json_keys

# "time": the extra time for the same work, so a rate that halves loses 100%, like a time that doubles.
# "raw": the change of the raw value, turned so that more is worse; there the halved rate loses 50%.
Scale = Literal["time", "raw"]
# The upper edges, in percent, of the bins in which losses are counted.
DEFAULT_BINS = (5.0, 10.0, 15.0, 20.0, 25.0, 30.0, 35.0)


def loss_percent(comparison: Comparison, scale: Scale = "time") -> float | None:
    """Returns a comparison's loss; None where no ratio can be formed. A metric without a direction counts as a time."""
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
    """The losses of one config on one target, over all the primary metrics."""

    target: str
    config: str
    # How many metrics are included, and how many were left out for want of a direction or a ratio.
    n: int
    left_out: int
    # On the time scale, since no other gives times and rates the same weight.
    geometric_mean_percent: float | None
    # The number of losses in each bin.
    counts: dict[str, int]
    # For each group of workloads, the bins that hold the most of its losses.
    most_frequent: dict[str, list[str]]


def bin_names(edges: Sequence[float]) -> list[str]:
    """Returns the names of the bins with these upper edges, such as "gain", "0-5" and "over 5"."""
    return ["gain", *(f"{low:g}-{high:g}" for low, high in pairwise([0, *edges])), f"over {edges[-1]:g}"]


def _bin_of(loss: float, edges: Sequence[float]) -> str:
    """Returns the name of a loss's bin. No change counts as a loss, and a bin includes its upper edge."""
    return bin_names(edges)[0 if loss < 0 else 1 + bisect_left(edges, round(loss, 9))]


def _summarise_config(
    comparisons: list[Comparison], group_of_workload: Mapping[str, str], scale: Scale, edges: Sequence[float]
) -> LossSummary:
    # Metrics without a direction count only if no metric has one.
    with_direction = [comparison for comparison in comparisons if comparison.better] or comparisons
    log_time_ratios = []
    counts_by_group: dict[str, Counter[str]] = defaultdict(Counter)
    for comparison in with_direction:
        if not comparison.mean or min(comparison.mean) <= 0 or loss_percent(comparison) is None:
            continue
        log_ratio = math.log(comparison.mean[1] / comparison.mean[0])
        log_time_ratios.append(-log_ratio if comparison.better == "higher" else log_ratio)
        bin_name = _bin_of(loss_percent(comparison, scale) or 0, edges)
        counts_by_group[group_of_workload[comparison.workload]][bin_name] += 1
    total = sum(counts_by_group.values(), Counter[str]())
    return LossSummary(
        target=comparisons[0].target,
        config=comparisons[0].config,
        n=len(log_time_ratios),
        left_out=len(comparisons) - len(log_time_ratios),
        geometric_mean_percent=100 * math.expm1(fmean(log_time_ratios)) if log_time_ratios else None,
        counts={name: total[name] for name in bin_names(edges)},
        most_frequent={
            group: [name for name in bin_names(edges) if counts[name] == max(counts.values())]
            for group, counts in counts_by_group.items()
        },
    )


def loss_summaries(
    comparisons: Iterable[Comparison], group_of_workload: Mapping[str, str], scale: Scale, edges: Sequence[float]
) -> list[LossSummary]:
    """Returns a summary for each config on each target, with its losses counted in bins that end at `edges`."""
    primary = (comparison for comparison in comparisons if comparison.primary)
    by_config = group_by(primary, lambda comparison: (comparison.target, comparison.config))
    return [_summarise_config(members, group_of_workload, scale, edges) for members in by_config.values()]
