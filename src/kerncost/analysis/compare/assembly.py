"""Joins the series of several files or runs into one dataset: what is compared with what, and in which unit."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kerncost.analysis.compare.contrasts import MetricKey, metric_key
from kerncost.analysis.compare.sources import ResultSource, not_compared_caveats, overlap, unlike_source_caveats
from kerncost.analysis.grouping import group_by
from kerncost.errors import InputError, suggestion
from kerncost.formats import units
from kerncost.formats.readers.result_file import FileRole
from kerncost.model.findings import Caveat, Dataset, Series
from kerncost.model.kernels import ConfigKernel
from kerncost.model.runs import Config
from kerncost.model.stopping import strictest
from kerncost.model.workloads import UNNAMED_WORKLOAD, Better, Metric

MOST_CONFIGS = 1000
MOST_COMPARISONS = 200_000


@dataclass(frozen=True, kw_only=True)
class AssemblyChoices:
    """What the user says about the data, through the options of `compare` and `import`."""

    baseline: str | None = None
    default: str | None = None
    sources_as: FileRole | None = None
    paired: bool = False
    margin_percent: float | None = None
    unit: str | None = None
    better: Better | None = None
    # The name of the metric that is to be primary wherever it occurs.
    metric: str | None = None


def _infer_role(sources: Sequence[ResultSource]) -> FileRole | None:
    """Returns what each source stands for: a config, a machine or a repeat. None if their contents keep them apart."""
    if all(len(source.configs) == 1 for source in sources):
        names = {name for source in sources for name in source.configs}
        are_repeats = len(names) > 1 and all(source.usual_role == "repeats" for source in sources)
        are_unlabelled = not any(source.labelled for source in sources)
        return None if are_unlabelled and (are_repeats or len(names) == len(sources)) else "configs"
    cells_by_source = [
        {(series.target, series.workload, series.config) for series in source.series if series.config}
        for source in sources
    ]
    return sources[0].usual_role if overlap(cells_by_source) else None


def _apply_role(source: ResultSource, role: FileRole | None, *, all_have_one_target: bool) -> ResultSource:
    """Gives every series of a source its final target, workload and config, and its warnings and kernels too."""
    has_several_targets = len(source.targets) > 1
    has_several_configs = len(source.configs) > 1

    def final_target(name: str) -> str:
        if role == "machines":
            return f"{source.label} {name}" if has_several_targets else source.label
        return "local" if not name or (role == "configs" and all_have_one_target) else name

    def final_series(series: Series) -> Series:
        workload = series.workload
        if role == "configs":
            config = source.label
            # The source's own configs become part of the workload's name.
            if has_several_configs:
                workload = ", ".join(filter(None, [series.workload, series.config]))
        elif role == "machines":
            config = series.config or "all"
        else:
            config = series.config or source.label
        return replace(series, target=final_target(series.target), workload=workload or UNNAMED_WORKLOAD, config=config)

    def final_caveat(caveat: Caveat) -> Caveat:
        if role == "configs":
            return replace(caveat, about={"config": source.label} if caveat.about else {})
        about = {key: final_target(name) if key == "target" else name for key, name in caveat.about.items()}
        return replace(caveat, about=about)

    def final_kernel(kernel: ConfigKernel) -> ConfigKernel:
        kernel = replace(kernel, target=final_target(kernel.target))
        if role != "configs":
            return kernel
        return replace(kernel, config=source.label, within=kernel.config if has_several_configs else None)

    renamed = replace(
        source,
        series=[*map(final_series, source.series)],
        caveats=[*map(final_caveat, source.caveats)],
        kernels=[*map(final_kernel, source.kernels)],
    )
    return replace(renamed, settings={}, baseline=None, default=None) if role == "configs" else renamed


def _complete_metric(series: Series, choices: AssemblyChoices) -> Series:
    """Fills in the unit and the direction where the source gave none, and applies the user's margin."""
    unit = units.spelling(series.metric.unit or choices.unit or "")
    better = series.metric.better or choices.better or units.direction(unit)
    margin = choices.margin_percent or series.margin_percent
    return replace(series, metric=replace(series.metric, unit=unit, better=better), margin_percent=margin)


def _disambiguate_names(all_series: list[Series]) -> list[Series]:
    """Renames workloads of one name in different groups, and metrics of one name in unlike units."""
    groups_by_workload: dict[str, set[str]] = defaultdict(set)
    # By workload and metric: the first unit of each kind, such as a time or a size.
    units_by_metric: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for series in all_series:
        groups_by_workload[series.workload].add(series.group)
        if unit := series.metric.unit:
            units_by_metric[series.workload, series.metric.name].setdefault(units.kind(unit), unit)
    renamed = []
    for series in all_series:
        workload = series.workload
        metric = series.metric
        unit_by_kind = units_by_metric[workload, metric.name]
        if unit_by_kind and not metric.unit and not series.gap:
            raise InputError(f"{series.config} has no unit for {workload}, and others have one. Name it with --unit.")
        if len(unit_by_kind) > 1 and metric.unit:
            metric = replace(metric, name=f"{metric.name} ({unit_by_kind[units.kind(metric.unit)]})")
        if len(groups_by_workload[workload] - {""}) > 1:
            workload = f"{series.group} {workload}".strip()
        renamed.append(replace(series, workload=workload, metric=metric))
    return renamed


def _convert_to_common_units(all_series: list[Series]) -> list[Series]:
    """Gives each metric the unit of its first series, preferring one that has values and a direction."""
    common: dict[tuple[str, str], Metric] = {}
    for series in sorted(all_series, key=lambda series: (series.gap is not None, series.metric.better is None)):
        common.setdefault((series.workload, series.metric.name), series.metric)
    converted = []
    for series in all_series:
        metric = common[series.workload, series.metric.name]
        if series.metric.better not in (None, metric.better):
            raise InputError(f"the sources disagree on whether higher or lower is better for {series.workload}")
        factor = units.factor(series.metric.unit, metric.unit)
        if factor != 1:
            series = replace(series, values=[value * factor for value in series.values], medians=None)
        converted.append(replace(series, metric=metric))
    return converted


def _pool_repeats(all_series: list[Series]) -> list[Series]:
    """Joins the series of one metric and config. What is joined no longer has rounds."""
    pooled = []
    for parts in group_by(all_series, lambda series: (metric_key(series), series.config)).values():
        usable = [part for part in parts if not part.gap] or parts[:1]
        if len(usable) == 1:
            pooled.append(usable[0])
        else:
            values = np.concatenate([part.values for part in usable]).tolist()
            pooled.append(replace(usable[0], values=values, rounds=None, interleaving=None, medians=None))
    return pooled


def _declare_paired(all_series: list[Series]) -> list[Series]:
    """Marks all series as interleaved. Without round numbers, the nth values of all configs are one round."""
    first_sizes: dict[MetricKey, int] = {}
    for series in all_series:
        if series.rounds is not None or series.gap:
            continue
        first_size = first_sizes.setdefault(metric_key(series), len(series.values))
        if len(series.values) != first_size:
            raise InputError(
                f"--paired needs as many values of every config, and {series.config} has {len(series.values)} "
                f"of {series.workload} against {first_size}. Leave --paired out, or add a column of rounds."
            )
    return [
        replace(series, interleaving="declared", rounds=series.rounds or range(1, len(series.values) + 1))
        for series in all_series
    ]


def _make_primary(all_series: list[Series], metric_name: str) -> list[Series]:
    """Makes this metric the only primary one of each workload that has it."""
    workloads = {series.workload for series in all_series if series.metric.name == metric_name}
    if not workloads:
        names = dict.fromkeys(series.metric.name for series in all_series)
        raise InputError(f"--metric: no metric is named {metric_name!r}. {suggestion(metric_name, names)}")
    return [
        replace(series, metric=replace(series.metric, primary=series.metric.name == metric_name))
        if series.workload in workloads
        else series
        for series in all_series
    ]


def _require_distinct_rounds(all_series: list[Series]) -> None:
    for series in all_series:
        if series.interleaving and not series.gap and len(set(series.rounds or ())) < len(series.values):
            raise InputError(
                f"{series.workload} under {series.config} cannot be paired: each value needs a round of its own"
            )


def _require_comparable(all_series: list[Series], configs: Sequence[str]) -> None:
    """Raises an InputError if there is too much to compare, or if no two configs share a metric."""
    metric_count = len(set(map(metric_key, all_series)))
    if len(configs) > MOST_CONFIGS or len(configs) * metric_count > MOST_COMPARISONS:
        raise InputError(
            f"{len(configs):,} configs of {metric_count:,} metrics are beyond the limits: "
            f"{MOST_CONFIGS:,} configs and {MOST_COMPARISONS:,} comparisons"
        )
    if len(configs) > 1 and metric_count == len(all_series):
        raise InputError(
            f"{configs[0]} and {configs[1]} have no workload and unit in common, so nothing can be compared"
        )


def _sort_by_first_appearance(all_series: list[Series]) -> list[Series]:
    """Sorts by target, workload, metric and config, each in the order in which it first appears."""
    ranks: dict[tuple[str, ...], int] = {}

    def ranks_of(series: Series) -> list[int]:
        names = (
            ("target", series.target),
            ("workload", series.workload),
            ("metric", series.workload, series.metric.name),
            ("config", series.config),
        )
        return [ranks.setdefault(name, len(ranks)) for name in names]

    return sorted(all_series, key=ranks_of)


def _settings_in_name(name: str) -> dict[str, str]:
    """Returns the settings that a config's name spells out, as "pti=on,pcid=off" does; none for any other name."""
    matches = [re.fullmatch(r"\s*([\w.-]+)=([^=]*)", part) for part in re.split(r",(?=\s*[\w.-]+=)", name)]
    return {match[1]: match[2].strip() for match in matches if match} if all(matches) else {}


def _find_config(name: str | None, configs: Sequence[str], option: str) -> str | None:
    """Returns the config that an option names, in any case; None if the option was not given."""
    if name is None or name in configs:
        return name
    matches = [config for config in configs if config.casefold() == name.casefold()]
    if len(matches) != 1:
        raise InputError(f"{option}: no config is named {name!r}. {suggestion(name, configs)}")
    return matches[0]


def assemble_dataset(sources: Sequence[ResultSource], choices: AssemblyChoices) -> Dataset:
    """Joins files and runs into one dataset, with their warnings and those about comparing them."""
    most_configs = max(len(source.configs) for source in sources)
    if most_configs > MOST_CONFIGS and choices.sources_as != "configs":
        raise InputError(
            f"{most_configs:,} configs are beyond the limits: at most {MOST_CONFIGS:,} configs can be compared"
        )
    role = choices.sources_as or _infer_role(sources)
    joining_caveats = list(unlike_source_caveats(sources))
    if not choices.sources_as:
        joining_caveats += not_compared_caveats(sources, role)
    all_have_one_target = all(len(source.targets) == 1 for source in sources)
    sources = [_apply_role(source, role, all_have_one_target=all_have_one_target) for source in sources]
    all_series = [_complete_metric(series, choices) for source in sources for series in source.series]
    all_series = _pool_repeats(_convert_to_common_units(_disambiguate_names(all_series)))
    if choices.paired:
        all_series = _declare_paired(all_series)
    if choices.metric:
        all_series = _make_primary(all_series, choices.metric)
    configs = list(dict.fromkeys(series.config for series in all_series))
    _require_comparable(all_series, configs)
    baseline = _find_config(choices.baseline, configs, "--baseline")
    if not baseline and sources[0].baseline in configs:
        baseline = sources[0].baseline
    _require_distinct_rounds(all_series)
    settings = {config: values for source in sources for config, values in source.settings.items()}
    distinct_caveats = {repr(caveat): caveat for source in sources for caveat in source.caveats}.values()
    return Dataset(
        series=tuple(_sort_by_first_appearance(all_series)),
        configs=tuple(Config(name, settings.get(name) or _settings_in_name(name)) for name in configs),
        baseline=baseline or configs[0],
        default=_find_config(choices.default, configs, "--default") or sources[0].default,
        stopping=strictest(source.stopping for source in sources),
        complete=all(source.complete for source in sources),
        caveats=(*distinct_caveats, *joining_caveats),
        kernels=tuple(kernel for source in sources for kernel in source.kernels),
    )
