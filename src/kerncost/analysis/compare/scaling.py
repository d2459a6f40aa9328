"""Scaling curves: how a metric depends on a factor whose levels are numbers, such as threads, under each config."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kerncost.analysis.compare.contrasts import Contrast, aligned_values, contrasts_in
from kerncost.analysis.compare.factors import level_of
from kerncost.analysis.diagnostics.patterns import pattern_caveats
from kerncost.analysis.findings import estimate_contrast, family_size_of
from kerncost.analysis.grouping import group_by
from kerncost.analysis.verdicts import downgrade_if_builds_identical
from kerncost.formats.quantities import parse_size
from kerncost.model.findings import IDENTICAL_BUILDS, Caveat, Comparison, Dataset, Gap, Interval, Series
from kerncost.model.runs import Config
from kerncost.model.workloads import Better
from kerncost.records import json_keys
from kerncost.stats.intervals import Values, t_quantile
from kerncost.stats.stopping import alpha_after
from kerncost.stats.summary import summarise

_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?")
_SIZE = re.compile(r"\d{1,18} ?(?:[KMGT]i?B?|B)", re.IGNORECASE)
_NO_COMMON_ROUND = Gap("failed", "no round has values of all configs")


@json_keys("level x config n mean interval gap change warnings")
@dataclass(frozen=True, kw_only=True)
class ScalingPoint:
    """The mean of one config, which is one curve's value at one level of the factor."""

    # The level as the config has it, and as a number. A size is in bytes.
    level: str
    x: float
    config: str
    n: int = 0
    mean: float | None = None
    # That of this mean alone. None if there is a single value.
    interval: Interval | None = None
    gap: Gap | None = None
    # Against the first curve at the same level; None on that curve, and where it lacks the level.
    change: Comparison | None = None
    # About patterns in the values of that change, such as a drift.
    warnings: tuple[Caveat, ...] = ()


@json_keys("name settings points")
@dataclass(frozen=True)
class ScalingCurve:
    """The configs that differ only in the factor, in its rising order."""

    name: str
    # What sets it apart from the other curves.
    settings: Mapping[str, str]
    points: tuple[ScalingPoint, ...]


@json_keys("target workload metric unit better factor factor_unit curves")
@dataclass(frozen=True, kw_only=True)
class Scaling:
    """The curves of one metric over one factor. The first has the baseline."""

    target: str
    workload: str
    metric: str
    unit: str
    better: Better | None
    factor: str
    # "B" if the levels are written as sizes, else empty.
    factor_unit: str
    curves: tuple[ScalingCurve, ...]


@dataclass(frozen=True)
class _NumericFactor:
    """A setting along which curves can be drawn."""

    name: str
    number_by_level: Mapping[str, float]
    # The other settings that vary.
    others: Sequence[str]
    # The configs of each curve, in rising order. The baseline's curve is first.
    curves: Sequence[Sequence[Config]]


def _numbers_of(levels: Sequence[str]) -> dict[str, float]:
    """Returns the number that each level stands for; nothing if the levels are no scale."""
    if not all(_NUMBER.fullmatch(level) or _SIZE.fullmatch(level) for level in levels):
        return {}
    numbers = [float(level) if _NUMBER.fullmatch(level) else _bytes_in(level) for level in levels]
    is_switch = len(numbers) == 2 and min(numbers) <= 0
    is_in_order = numbers in (sorted(numbers), sorted(numbers, reverse=True))
    # Such as 6.6 and 6.12 after 6.1.
    are_versions = any("." in level for level in levels) and not is_in_order
    if is_switch or are_versions or len(set(numbers)) < len(numbers):
        return {}
    return dict(zip(levels, numbers, strict=True))


def _bytes_in(size: str) -> float:
    return parse_size(re.sub("[iI]$", "", size))


def _numeric_factor(name: str, varying: Mapping[str, Sequence[str]], dataset: Dataset) -> _NumericFactor | None:
    """Returns the factor, unless its levels are no numbers or the configs do not line up along it."""
    numbers = _numbers_of(varying[name])
    if not numbers:
        return None
    others = [other for other in varying if other != name]
    in_order = sorted(dataset.configs, key=lambda config: config.name != dataset.baseline)
    groups = group_by(in_order, lambda config: tuple(level_of(config, other) for other in others)).values()
    curves = [sorted(configs, key=lambda config: numbers[config.settings[name]]) for configs in groups]
    has_twins = any(len({config.settings[name] for config in curve}) < len(curve) for curve in curves)
    if has_twins or all(len(curve) == 1 for curve in curves):
        return None
    return _NumericFactor(name, numbers, others, curves)


def _numeric_factors(dataset: Dataset) -> list[_NumericFactor]:
    names = dict.fromkeys(name for config in dataset.configs for name in config.settings)
    levels = {name: list(dict.fromkeys(level_of(config, name) for config in dataset.configs)) for name in names}
    varying = {name: values for name, values in levels.items() if len(values) > 1}
    return [factor for name in varying if (factor := _numeric_factor(name, varying, dataset))]


def _contrasts_at_each_level(factor: _NumericFactor, members: Sequence[Series]) -> Iterator[Contrast]:
    """Yields each later curve's config against the first curve's of the same level."""
    by_config = {series.config: series for series in members}
    first, *later = factor.curves
    references = {config.settings[factor.name]: config.name for config in first if config.name in by_config}
    for curve in later:
        for config in curve:
            reference = references.get(config.settings[factor.name])
            if reference and config.name in by_config:
                yield from contrasts_in([by_config[reference], by_config[config.name]], reference, {})


def _with_mean(point: ScalingPoint, values: Values, dataset: Dataset) -> ScalingPoint:
    if not len(values):
        return replace(point, gap=_NO_COMMON_ROUND)
    summary = summarise(values)
    point = replace(point, n=summary.n, mean=summary.mean)
    if summary.stddev is None:
        return point
    t = t_quantile(alpha_after(dataset.stopping, 1, summary.n), summary.n - 1)
    half_width = t * summary.stddev / math.sqrt(summary.n)
    return replace(point, interval=(summary.mean - half_width, summary.mean + half_width))


def _with_change(point: ScalingPoint, contrast: Contrast, dataset: Dataset, family_size: int) -> ScalingPoint:
    change = estimate_contrast(contrast, dataset.stopping, family_size)
    warnings = () if contrast.gap else tuple(pattern_caveats(change, *contrast.values, is_paired=contrast.paired))
    return replace(point, change=change, warnings=warnings)


def _without_equivalence_of_identical_builds(points: Sequence[ScalingPoint], dataset: Dataset) -> list[ScalingPoint]:
    """Applies to a whole curve the warning of identical builds, which names only its config at the baseline's level."""
    configs = {point.config for point in points}
    caveats = [
        replace(caveat, about={key: name for key, name in caveat.about.items() if key != "config"})
        for caveat in dataset.caveats
        if caveat.code == IDENTICAL_BUILDS and caveat.about.get("config") in configs
    ]
    return [
        replace(point, change=downgrade_if_builds_identical(point.change, caveats)) if point.change else point
        for point in points
    ]


def _scaling_of(
    factor: _NumericFactor, members: Sequence[Series], contrasts: Sequence[Contrast], dataset: Dataset, family_size: int
) -> Scaling:
    """Returns the curves of one metric, with the changes of the `contrasts` in a family of so many."""
    contrast_by_config = {contrast.other.config: contrast for contrast in contrasts}
    gaps = {series.config: series.gap for series in members}
    usable = [series for series in members if not series.gap and len(series.values)]
    # Only the rounds that all configs have, or a drift of the machine would bend the curve where one left early.
    values = dict(zip((series.config for series in usable), aligned_values(usable), strict=True)) if usable else {}

    def point_of(config: Config) -> ScalingPoint:
        level = config.settings[factor.name]
        x = factor.number_by_level[level]
        point = ScalingPoint(level=level, x=x, config=config.name)
        if contrast := contrast_by_config.get(config.name):
            point = _with_change(point, contrast, dataset, family_size)
        if config.name in values:
            return _with_mean(point, values[config.name], dataset)
        return replace(point, gap=gaps.get(config.name) or Gap("not_applicable", "it has no values"))

    curves = []
    for configs in factor.curves:
        settings = {name: level_of(configs[0], name) for name in factor.others}
        name = ",".join(f"{setting}={value}" for setting, value in settings.items())
        points = _without_equivalence_of_identical_builds([point_of(config) for config in configs], dataset)
        curves.append(ScalingCurve(name, settings, tuple(points)))
    first = members[0]
    return Scaling(
        target=first.target,
        workload=first.workload,
        metric=first.metric.name,
        unit=first.metric.unit,
        better=first.metric.better,
        factor=factor.name,
        factor_unit="B" if any(map(_SIZE.fullmatch, factor.number_by_level)) else "",
        curves=tuple(curves),
    )


def scalings_of(dataset: Dataset, measurements: Sequence[Sequence[Series]], main_family_size: int) -> list[Scaling]:
    """Returns the curves of each measurement over each factor with numbers. The intervals of all changes hold together.

    Their family counts as no smaller than the result's main one, so that a comparison in both has one interval.
    """
    factors = _numeric_factors(dataset)
    parts = [
        (factor, members, list(_contrasts_at_each_level(factor, members)))
        for members in measurements
        for factor in factors
    ]
    family_size = max(main_family_size, sum(family_size_of(contrasts) for _, _, contrasts in parts))
    return [_scaling_of(factor, members, contrasts, dataset, family_size) for factor, members, contrasts in parts]
