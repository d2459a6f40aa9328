"""Where the variance of a run of builds comes from, and how many repeats and boots the next run should take."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from kerncost.analysis.grouping import group_by
from kerncost.model.findings import Variance, VarianceSource
from kerncost.model.history import LINK_SECONDS, MOVED_BY_CONFIG, MOVED_BY_LAYOUT, REPEAT_SECONDS
from kerncost.model.runs import Run, Trial
from kerncost.model.workloads import Workload
from kerncost.stats.variance import nested_components

# No more repeats or boots than this are advised.
_MOST_ADVISED = 20


@dataclass(frozen=True)
class _NestingLevel:
    """Repeats, boots or layouts: the variance that they add, if that is known, and the time that one takes."""

    variance: float | None
    seconds: float


def _mean_of_fact(fact: str, trials: Sequence[Trial]) -> float:
    """Returns the mean of a number in the trials' states; 0 if none has it."""
    return fmean([float(trial.state[fact]) for trial in trials if fact in trial.state] or [0])


def _best_count(inner: _NestingLevel, outer: _NestingLevel) -> int | None:
    """Returns how many of the inner level to take in each instance of the outer (Kalibera and Jones, 2013)."""
    if inner.variance is None or outer.variance is None:
        return None
    if not outer.variance or not inner.seconds:
        return _MOST_ADVISED if inner.variance else 1
    best = math.sqrt(inner.variance / outer.variance * outer.seconds / inner.seconds)
    return min(max(round(best), 1), _MOST_ADVISED)


def _best_boots(repeat: _NestingLevel, boot: _NestingLevel, layout: _NestingLevel, repeats: int) -> int | None:
    """Returns how many boots to take of each layout, where a boot's value is the mean of this many repeats."""
    if boot.variance is None:
        return None
    variance = boot.variance + (repeat.variance or 0) / repeats
    return _best_count(_NestingLevel(variance, boot.seconds + repeat.seconds * repeats), layout)


def _relative_components(workload: Workload, trials: Sequence[Trial], *, has_repeats: bool) -> list[float | None]:
    """Returns the variance that repeats, boots and layouts add, with values as shares of their config's mean."""
    metric = workload.primary.name
    by_config = group_by(trials, lambda trial: trial.config)
    means = {config: fmean(trial.values[metric] for trial in members) for config, members in by_config.items()}
    shares = []
    keys = []
    for trial in trials:
        values = trial.repeats[metric] if has_repeats else [trial.values[metric]]
        for value in values:
            shares.append(value / (abs(means[trial.config]) or 1))
            keys.append((trial.config, trial.layout, trial.round))
    return nested_components(shares, keys)


def _variance_sources(components: Sequence[float | None], names: Sequence[str]) -> Iterator[VarianceSource]:
    """Yields a source for each level that was repeated. A level that was not is named together with the next."""
    total = sum(variance or 0 for variance in components)
    merged_names = []
    for name, variance in zip(names, components, strict=True):
        merged_names.append(name)
        if variance is not None:
            yield VarianceSource(tuple(merged_names), 100 * math.sqrt(variance), 100 * variance / total if total else 0)
            merged_names = []


def _last_fact_by_config(fact: str, trials: Sequence[Trial]) -> dict[str, str]:
    last_states = {trial.config: trial.state for trial in trials}
    return {config: state[fact] for config, state in last_states.items() if fact in state}


def variances_in(run: Run, all_trials: Sequence[Trial]) -> Iterator[Variance]:
    """Yields the sources of variance of each workload that has values; nothing if the run built nothing."""
    passed = [trial for trial in all_trials if trial.values]
    if not run.builds or not passed:
        return
    # Whatever was not spent on the workloads themselves was spent on getting each config ready, mostly by a boot.
    workload_seconds = sum(float(trial.state.get(REPEAT_SECONDS, 0)) for trial in passed) * run.builds.repeats
    boot_seconds = max(run.seconds - workload_seconds, 0) / len({(trial.config, trial.round) for trial in passed})
    for workload in run.workloads:
        trials = [trial for trial in passed if trial.workload == workload.name]
        if not trials:
            continue
        components = _relative_components(workload, trials, has_repeats=run.builds.repeats > 1)
        repeat_variance, boot_variance, layout_variance = components
        repeat = _NestingLevel(repeat_variance, _mean_of_fact(REPEAT_SECONDS, trials))
        boot = _NestingLevel(boot_variance, boot_seconds)
        layout = _NestingLevel(layout_variance, _mean_of_fact(LINK_SECONDS, trials))
        has_rebooted = len({trial.boot for trial in trials}) > len({trial.config for trial in trials})
        names = ("repeats", "boots" if has_rebooted else "rounds", "layouts")
        best_repeats = _best_count(repeat, boot)
        yield Variance(
            workload=workload.name,
            sources=tuple(_variance_sources(components, names)),
            repeats=best_repeats,
            boots=_best_boots(repeat, boot, layout, best_repeats or 1),
            moved_by_layout=_last_fact_by_config(MOVED_BY_LAYOUT, trials),
            moved_by_config=_last_fact_by_config(MOVED_BY_CONFIG, trials),
        )
