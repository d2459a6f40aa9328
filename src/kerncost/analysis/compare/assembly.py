"""Puts the series of several files or runs together: who is compared with whom, and in what unit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kerncost.analysis.compare.sources import ResultSource, left_apart, unlike_configs, unlike_workloads
from kerncost.errors import InputError, suggestion
from kerncost.formats import units
from kerncost.formats.readers.reading import Role
from kerncost.model.findings import Caveat, Dataset, Series
from kerncost.model.runs import Config
from kerncost.model.workloads import UNNAMED_WORKLOAD, Better, Metric

MOST_CONFIGS = 1000
MOST_COMPARISONS = 200_000


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user says of the data."""

    baseline: str | None = None
    default: str | None = None
    sources_as: Role | None = None
    paired: bool = False
    margin_percent: float | None = None
    unit: str | None = None
    better: Better | None = None
    # The name of the metric that is to be primary wherever it occurs.
    metric: str | None = None


def _role(sources: Sequence[ResultSource], chosen: Role | None) -> Role | None:
    """None if the sources' own names keep them apart."""
    if chosen:
        return chosen
    if all(len(source.configs) == 1 for source in sources):
        names = {name for source in sources for name in source.configs}
        are_repeats = len(names) > 1 and all(source.usual_role == "repeats" for source in sources)
        unlabelled = not any(source.labelled for source in sources)
        return None if unlabelled and (are_repeats or len(names) == len(sources)) else "configs"
    cells = [{(each.target, each.workload, each.config) for each in source.series if each.config} for source in sources]
    overlap = sum(map(len, cells)) > len(set[tuple[str, str, str]]().union(*cells))
    return sources[0].usual_role if overlap else None


def _placed(source: ResultSource, role: Role | None, single_target: bool) -> ResultSource:
    """Gives every series its final target and config, and its warnings the same."""
    has_targets, has_configs = len({each.target for each in source.series}) > 1, len(source.configs) > 1

    def target(name: str) -> str:
        if role == "machines":
            return f"{source.label} {name}" if has_targets else source.label
        return "local" if not name or (role == "configs" and single_target) else name

    def place(series: Series) -> Series:
        if role == "configs":
            workload, config = [series.workload, series.config * has_configs], source.label
        else:
            workload, config = [series.workload], series.config or ("all" if role == "machines" else source.label)
        name = ", ".join(filter(None, workload)) or UNNAMED_WORKLOAD
        return replace(series, target=target(series.target), workload=name, config=config)

    def caveat(each: Caveat) -> Caveat:
        if role == "configs":
            return replace(each, about={"config": source.label} if each.about else {})
        return replace(each, about={key: target(name) if key == "target" else name for key, name in each.about.items()})

    placed = replace(source, series=[place(each) for each in source.series], caveats=[*map(caveat, source.caveats)])
    return replace(placed, settings={}, baseline=None, default=None) if role == "configs" else placed


def _described(series: Series, choices: Choices) -> Series:
    unit = units.spelling(series.metric.unit or choices.unit or "")
    better = series.metric.better or choices.better or units.direction(unit)
    margin = choices.margin_percent or series.margin_percent
    return replace(series, metric=replace(series.metric, unit=unit, better=better), margin_percent=margin)


def _with_distinct_names(series: list[Series]) -> list[Series]:
    """Workloads of one name in different groups, and metrics of one name in unlike units, are different things."""
    groups: dict[str, set[str]] = {}
    kinds: dict[tuple[str, str], dict[str, str]] = {}
    for each in series:
        groups.setdefault(each.workload, set()).add(each.group)
        seen = kinds.setdefault((each.workload, each.metric.name), {})
        if each.metric.unit:
            seen.setdefault(units.kind(each.metric.unit), each.metric.unit)
    renamed = []
    for each in series:
        workload, metric = each.workload, each.metric
        seen = kinds[workload, metric.name]
        if seen and not metric.unit and not each.gap:
            raise InputError(f"{each.config} has no unit for {workload}, and others have one. Name it with --unit.")
        if len(seen) > 1 and metric.unit:
            metric = replace(metric, name=f"{metric.name} ({seen[units.kind(metric.unit)]})")
        if len(groups[workload] - {""}) > 1:
            workload = f"{each.group} {workload}".strip()
        renamed.append(replace(each, workload=workload, metric=metric))
    return renamed


def _in_common_units(series: list[Series]) -> list[Series]:
    first: dict[tuple[str, str], Metric] = {}
    for each in sorted(series, key=lambda each: (each.gap is not None, each.metric.better is None)):
        first.setdefault((each.workload, each.metric.name), each.metric)
    converted = []
    for each in series:
        metric = first[each.workload, each.metric.name]
        if each.metric.better not in (None, metric.better):
            raise InputError(f"the sources disagree on whether higher or lower is better for {each.workload}")
        factor = units.factor(each.metric.unit, metric.unit)
        if factor != 1:
            each = replace(each, values=[value * factor for value in each.values], medians=None)
        converted.append(replace(each, metric=metric))
    return converted


def _pooled(series: list[Series]) -> list[Series]:
    cells: dict[tuple[str, str, str, str], list[Series]] = {}
    for each in series:
        cells.setdefault((each.target, each.workload, each.metric.name, each.config), []).append(each)
    pooled = []
    for parts in cells.values():
        usable = [part for part in parts if not part.gap] or parts[:1]
        values = usable[0].values if len(usable) == 1 else np.concatenate([part.values for part in usable]).tolist()
        loose = replace(usable[0], values=values, rounds=None, interleaving=None, medians=None)
        pooled.append(usable[0] if len(usable) == 1 else loose)
    return pooled


def _declared_paired(series: list[Series]) -> list[Series]:
    """Without round numbers, the nth values of all configs are taken to be from one round."""
    sizes: dict[tuple[str, str, str], int] = {}
    for each in series:
        key = (each.target, each.workload, each.metric.name)
        if each.rounds is None and not each.gap and sizes.setdefault(key, len(each.values)) != len(each.values):
            raise InputError(
                f"--paired needs as many values of every config, and {each.config} has {len(each.values)} "
                f"of {each.workload} against {sizes[key]}"
            )
    return [
        replace(each, interleaving="declared", rounds=each.rounds or range(1, len(each.values) + 1)) for each in series
    ]


def _with_primary(series: list[Series], name: str) -> list[Series]:
    workloads = {each.workload for each in series if each.metric.name == name}
    if not workloads:
        names = dict.fromkeys(each.metric.name for each in series)
        raise InputError(f"--metric: no metric is named {name!r}. {suggestion(name, names)}")
    return [
        replace(each, metric=replace(each.metric, primary=each.metric.name == name))
        if each.workload in workloads
        else each
        for each in series
    ]


def _checked_rounds(series: list[Series]) -> list[Series]:
    for each in series:
        if each.interleaving and not each.gap and len(set(each.rounds or ())) < len(each.values):
            raise InputError(
                f"{each.workload} under {each.config} cannot be paired: each value needs a round of its own"
            )
    return series


def _in_order(series: list[Series]) -> list[Series]:
    """By target, workload, metric and config, each in the order of its first appearance."""
    places: dict[tuple[str, ...], int] = {}

    def place(each: Series) -> list[int]:
        names = (("target", each.target), ("workload", each.workload), ("metric", each.workload, each.metric.name))
        return [places.setdefault(name, len(places)) for name in (*names, ("config", each.config))]

    return sorted(series, key=place)


def _settings_in(name: str) -> dict[str, str]:
    """A name such as "pti=on,pcid=off" spells out its factors."""
    parts = [re.fullmatch(r"\s*([\w.-]+)=([^=]*)", part) for part in re.split(r",(?=\s*[\w.-]+=)", name)]
    return {part[1]: part[2].strip() for part in parts if part} if all(parts) else {}


def _config_named(name: str | None, names: Sequence[str], option: str) -> str | None:
    if name is None or name in names:
        return name
    alike = [each for each in names if each.casefold() == name.casefold()]
    if len(alike) != 1:
        raise InputError(f"{option}: no config is named {name!r}. {suggestion(name, names)}")
    return alike[0]


def assemble(sources: Sequence[ResultSource], choices: Choices) -> Dataset:
    if (most := max(len(source.configs) for source in sources)) > MOST_CONFIGS and choices.sources_as != "configs":
        raise InputError(f"{most:,} configs are beyond the limits: at most {MOST_CONFIGS:,} configs can be compared")
    role = _role(sources, choices.sources_as)
    doubts = [*unlike_workloads(sources), *unlike_configs(sources)]
    if not choices.sources_as:
        doubts += left_apart(sources, role)
    single_target = all(len({each.target for each in source.series}) == 1 for source in sources)
    sources = [_placed(source, role, single_target) for source in sources]
    series = _with_distinct_names([_described(each, choices) for source in sources for each in source.series])
    series = _pooled(_in_common_units(series))
    if choices.paired:
        series = _declared_paired(series)
    if choices.metric:
        series = _with_primary(series, choices.metric)
    names = list(dict.fromkeys(each.config for each in series))
    measured = {(each.target, each.workload, each.metric.name) for each in series}
    if len(names) > MOST_CONFIGS or len(names) * len(measured) > MOST_COMPARISONS:
        raise InputError(
            f"{len(names):,} configs of {len(measured):,} metrics are beyond the limits: "
            f"{MOST_CONFIGS:,} configs and {MOST_COMPARISONS:,} comparisons"
        )
    if len(names) > 1 and len(measured) == len(series):
        raise InputError(f"{names[0]} and {names[1]} have no workload and unit in common, so nothing can be compared")
    baseline = _config_named(choices.baseline, names, "--baseline")
    settings = {name: values for source in sources for name, values in source.settings.items()}
    return Dataset(
        series=tuple(_in_order(_checked_rounds(series))),
        configs=tuple(Config(name, settings.get(name) or _settings_in(name)) for name in names),
        baseline=baseline or (sources[0].baseline if sources[0].baseline in names else None) or names[0],
        default=_config_named(choices.default, names, "--default") or sources[0].default,
        adaptive=any(source.adaptive for source in sources),
        complete=all(source.complete for source in sources),
        caveats=(*{repr(caveat): caveat for source in sources for caveat in source.caveats}.values(), *doubts),
    )
