"""The bill of the mitigations: what each group costs, and what their interactions leave over."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kerncost.analysis.compare.contrasts import aligned, measurements
from kerncost.analysis.verdicts import judged, unmeasured
from kerncost.formats import units
from kerncost.model.findings import Comparison, Dataset, Gap, Series
from kerncost.records import json_keys
from kerncost.stats import intervals

Part = Literal["alone", "left_out", "interactions", "total"]
# A config, as the groups that are on in it.
_On = frozenset[str]


@json_keys("part group cost")
@dataclass(frozen=True)
class Item:
    part: Part
    group: str | None
    # Against all off: its `change` is the item, and its percentages are of all off. A rate is turned into a time.
    cost: Comparison


@json_keys("target workload metric groups items")
@dataclass(frozen=True)
class Bill:
    target: str
    workload: str
    metric: str
    groups: Mapping[str, Sequence[str]]
    items: tuple[Item, ...]


def _contrasts(groups: Sequence[str]) -> Iterator[tuple[Part, str | None, list[tuple[int, _On]]]]:
    """Each item as a weighted sum of configs."""
    none, every = frozenset[str](), frozenset(groups)
    for group in groups:
        yield "alone", group, [(1, frozenset([group])), (-1, none)]
    if len(groups) > 1:
        for group in groups:
            yield "left_out", group, [(1, every), (-1, every - {group})]
        yield (
            "interactions",
            None,
            [(1, every), *((-1, frozenset([group])) for group in groups), (len(groups) - 1, none)],
        )
    yield "total", None, [(1, every), (-1, none)]


def _cost(name: str, off: Series, terms: list[tuple[int, Series]], alpha: float) -> Comparison:
    blank = unmeasured(off.target, off.workload, off.metric, off.margin_percent, baseline=off.config, config=name)
    needed = [off, *(series for _, series in terms)]
    for series in needed:
        if series.gap:
            return replace(blank, status=series.gap.status, reason=f"{series.config}: {series.gap.reason}")
    base, *values = aligned(needed)
    if not len(base):
        return replace(blank, reason="no round has all the configs that it needs")
    change = sum(weight * each for (weight, _), each in zip(terms, values, strict=True))
    return judged(blank, intervals.paired(base, base + change, alpha), alpha)


def _as_cost(series: Series) -> Series:
    """A rate as the time for the same work, since that is what adds up, and what rises with a cost."""
    if series.metric.better != "higher":
        return series
    metric = replace(series.metric, unit=units.inverse(series.metric.unit), better="lower")
    if min(series.values, default=1) <= 0:
        gap = Gap("failed", f"{series.metric.name} is not above zero, so it gives no time for the work")
        return replace(series, metric=metric, gap=series.gap or gap)
    return replace(series, metric=metric, values=[1 / value for value in series.values], medians=None)


def bills_of(dataset: Dataset) -> list[Bill]:
    """The intervals hold together over all the bills."""
    if not (groups := dataset.groups):
        return []
    on_in = {
        config.name: frozenset(group for group, members in groups.items() if config.settings[members[0]] != "off")
        for config in dataset.configs
    }
    contrasts, measured = list(_contrasts(list(groups))), measurements(s for s in dataset.series if s.metric.primary)
    # With one group, its cost is the total.
    family_size = len(measured) * (len(contrasts) if len(groups) > 1 else 1)
    alpha, bills = intervals.alpha_per_comparison(family_size, adaptive=dataset.adaptive), []
    for members in measured:
        series = {on_in[member.config]: _as_cost(member) for member in members}
        off = series[frozenset()]
        items = tuple(
            Item(part, group, _cost(group or part, off, [(weight, series[on]) for weight, on in terms], alpha))
            for part, group, terms in contrasts
        )
        bills.append(Bill(off.target, off.workload, off.metric.name, groups, items))
    return bills
