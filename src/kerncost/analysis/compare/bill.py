"""The bill of the mitigations: what each group of them costs, and what their interactions leave over."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kerncost.analysis.compare.contrasts import aligned_values, group_by_metric
from kerncost.analysis.verdicts import blank_comparison, fill_comparison
from kerncost.formats import units
from kerncost.model.findings import Comparison, Dataset, Gap, Series
from kerncost.records import json_keys
from kerncost.stats import intervals

# A group's cost when it alone is on; what leaving it out of all saves; the total less the former; and all against none.
BillPart = Literal["alone", "left_out", "interactions", "total"]
# A config, named by the groups that are on in it.
_GroupsOn = frozenset[str]


@json_keys("part group cost")
@dataclass(frozen=True)
class BillItem:
    """One line of a bill. The interactions and the total have no group."""

    part: BillPart
    group: str | None
    # Its `change` is the cost, and its percentages are of the config with all off. A rate is turned into a time.
    cost: Comparison


@json_keys("target workload metric groups items")
@dataclass(frozen=True)
class Bill:
    """What the mitigations cost one workload on one target. `groups` has the settings of each group."""

    target: str
    workload: str
    metric: str
    groups: Mapping[str, Sequence[str]]
    items: tuple[BillItem, ...]


def _item_formulas(groups: Sequence[str]) -> Iterator[tuple[BillPart, str | None, list[tuple[int, _GroupsOn]]]]:
    """Yields the part and the group of each item, with the weighted sum of configs that gives its cost."""
    all_off = frozenset[str]()
    all_on = frozenset(groups)
    for group in groups:
        yield "alone", group, [(1, frozenset([group])), (-1, all_off)]
    if len(groups) > 1:
        for group in groups:
            yield "left_out", group, [(1, all_on), (-1, all_on - {group})]
        less_groups_alone = [(-1, frozenset([group])) for group in groups]
        yield "interactions", None, [(1, all_on), *less_groups_alone, (len(groups) - 1, all_off)]
    yield "total", None, [(1, all_on), (-1, all_off)]


def _cost_of(name: str, all_off: Series, terms: list[tuple[int, Series]], alpha: float) -> Comparison:
    """Estimates a weighted sum of series, round by round, as a change against the config with all off."""
    blank = blank_comparison(all_off, baseline=all_off.config, config=name)
    needed = [all_off, *(series for _, series in terms)]
    for series in needed:
        if series.gap:
            return replace(blank, status=series.gap.status, reason=f"{series.config}: {series.gap.reason}")
    base, *values_by_term = aligned_values(needed)
    if not len(base):
        return replace(blank, reason="no round has all the configs that it needs")
    change = sum(weight * values for (weight, _), values in zip(terms, values_by_term, strict=True))
    return fill_comparison(blank, intervals.paired_estimate(base, base + change, alpha), alpha)


def _rate_as_time(series: Series) -> Series:
    """Turns a rate into the time for the same work, since that is what adds up. Other series stay as they are."""
    if series.metric.better != "higher":
        return series
    metric = replace(series.metric, unit=units.inverse(series.metric.unit), better="lower")
    if min(series.values, default=1) <= 0:
        gap = Gap("failed", f"{series.metric.name} is not above zero, so it gives no time for the work")
        return replace(series, metric=metric, gap=series.gap or gap)
    return replace(series, metric=metric, values=[1 / value for value in series.values], medians=None)


def bills_of(dataset: Dataset) -> list[Bill]:
    """Returns a bill for each primary metric, if the dataset has groups. The intervals of all bills hold together."""
    groups = dataset.groups
    if not groups:
        return []
    groups_on = {
        config.name: frozenset(group for group, settings in groups.items() if config.settings[settings[0]] != "off")
        for config in dataset.configs
    }
    formulas = list(_item_formulas(list(groups)))
    by_metric = group_by_metric(series for series in dataset.series if series.metric.primary)
    # With one group, its cost is the total.
    distinct_items = len(formulas) if len(groups) > 1 else 1
    alpha = intervals.alpha_per_comparison(len(by_metric) * distinct_items, adaptive=dataset.adaptive)
    bills = []
    for members in by_metric:
        times = {groups_on[series.config]: _rate_as_time(series) for series in members}
        all_off = times[frozenset()]
        items = []
        for part, group, formula in formulas:
            terms = [(weight, times[config]) for weight, config in formula]
            items.append(BillItem(part, group, _cost_of(group or part, all_off, terms, alpha)))
        bills.append(Bill(all_off.target, all_off.workload, all_off.metric.name, groups, tuple(items)))
    return bills
