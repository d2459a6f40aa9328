"""Configs that form a grid of factors: the loss of each cell, and whether costs add up."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from kerncost.analysis.compare.contrasts import aligned, are_interleaved
from kerncost.model.findings import Series
from kerncost.model.runs import Config
from kerncost.records import json_keys
from kerncost.stats.intervals import common_scale

Levels = dict[str, list[str]]


@json_keys("factors F df p config loss_percent expected_percent p_adjusted")
@dataclass(frozen=True)
class Effect:
    """A factor's main effect, or the interaction of several."""

    factors: tuple[str, ...]
    F: float | None
    df: tuple[float, float] | None
    p: float | None
    # For an interaction, the cell where it is largest: its loss, and what the lower effects add up to.
    config: str | None = None
    loss_percent: float | None = None
    expected_percent: float | None = None
    # For an interaction: corrected for all the interactions that were tested.
    p_adjusted: float | None = None


@json_keys("target workload metric factors default loss_percent effects")
@dataclass(frozen=True)
class LossMatrix:
    target: str
    workload: str
    metric: str
    factors: Levels
    default: str | None
    # By config; the baseline's is 0.
    loss_percent: dict[str, float | None]
    effects: tuple[Effect, ...]


def factors_of(configs: Sequence[Config]) -> Levels:
    """The settings that vary, if there are two or more and every combination is a config; else nothing."""
    names = dict.fromkeys(name for config in configs for name in config.settings)
    levels = {name: list(dict.fromkeys(level_of(config, name) for config in configs)) for name in names}
    varying = {name: values for name, values in levels.items() if len(values) > 1}
    cells = {tuple(level_of(config, name) for name in varying) for config in configs}
    return varying if len(varying) > 1 and len(configs) == len(cells) == math.prod(map(len, varying.values())) else {}


def level_of(config: Config, factor: str) -> str:
    return config.settings.get(factor, "unset")


def _largest_interaction(
    term: tuple[int, ...], cells: Mapping[tuple[int, ...], str], origin: tuple[int, ...], losses: Mapping[str, float]
) -> tuple[str, float, float]:
    """Among the cells that differ from the baseline in just these factors."""
    candidates = []
    for cell, config in cells.items():
        if all((level != origin[factor]) == (factor in term) for factor, level in enumerate(cell)):
            # Inclusion and exclusion over the cells between this one and the baseline.
            expected = sum(
                (-1) ** (len(term) - size + 1)
                * losses[cells[tuple(cell[i] if i in part else origin[i] for i in range(len(cell)))]]
                for size in range(len(term))
                for part in combinations(term, size)
            )
            candidates.append((config, losses[config], expected))
    return max(candidates, key=lambda each: abs(each[1] - each[2]))


def loss_matrix(
    members: Sequence[Series],
    configs: Sequence[Config],
    baseline: str,
    losses: dict[str, float | None],
    default: str | None,
) -> LossMatrix | None:
    """`losses` has one for each config of the measurement but the baseline."""
    series = {each.config: each for each in members}
    configs = [config for config in configs if config.name in series]
    if baseline not in series or not (factors := factors_of(configs)):
        return None
    losses = {config.name: 0.0 if config.name == baseline else losses[config.name] for config in configs}
    known = {config: loss for config, loss in losses.items() if loss is not None}
    cells = {
        tuple(levels.index(level_of(each, name)) for name, levels in factors.items()): each.name for each in configs
    }
    ordered = [series[config] for config in cells.values()]
    effects = []
    if len(known) == len(losses) and len((values := aligned(ordered))[0]):
        # Late, because SciPy's statistics take a second to import.
        from kerncost.stats.anova import factorial

        if members[0].metric.better == "higher" and all(each.min() > 0 for each in values):
            # Costs add up, if they do, in time and not in rate.
            values = [1 / each for each in values]
        scale, origin = common_scale(*values), next(cell for cell, config in cells.items() if config == baseline)
        by_cell = {cell: each / scale for cell, each in zip(cells, values, strict=True)}
        for term, test in factorial(by_cell, in_rounds=are_interleaved(ordered)).items():
            names = tuple(list(factors)[factor] for factor in term)
            example = _largest_interaction(term, cells, origin, known) if len(term) > 1 else (None, None, None)
            effects.append(Effect(names, *((test.F, test.df, test.p) if test else (None, None, None)), *example))
    first = members[0]
    return LossMatrix(first.target, first.workload, first.metric.name, factors, default, losses, tuple(effects))


def with_adjusted_p(matrices: Sequence[LossMatrix]) -> list[LossMatrix]:
    """Among many interactions, some would be named by chance."""
    tested = sum(len(effect.factors) > 1 and effect.p is not None for matrix in matrices for effect in matrix.effects)

    def adjusted(effect: Effect) -> Effect:
        is_tested = len(effect.factors) > 1 and effect.p is not None
        return replace(effect, p_adjusted=min(1.0, (effect.p or 0) * tested)) if is_tested else effect

    return [replace(matrix, effects=tuple(map(adjusted, matrix.effects))) for matrix in matrices]
