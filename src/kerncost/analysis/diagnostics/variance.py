"""Where the variance of a run of builds comes from, and how the next run would best be spent."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from kerncost.model.findings import Variance, VarianceSource
from kerncost.model.history import LINK_SECONDS, MOVED_BY_CONFIG, MOVED_BY_LAYOUT, REPEAT_SECONDS
from kerncost.model.runs import Run, Trial
from kerncost.model.workloads import Workload
from kerncost.stats.variance import nested_components

_MOST_ADVISED = 20


@dataclass(frozen=True)
class _Level:
    variance: float | None
    seconds: float


def _mean_of(fact: str, trials: Sequence[Trial]) -> float:
    return fmean([float(trial.state[fact]) for trial in trials if fact in trial.state] or [0])


def _best_count(inner: _Level, outer: _Level) -> int | None:
    """Of the inner level in each instance of the outer (Kalibera and Jones, 2013)."""
    if inner.variance is None or outer.variance is None:
        return None
    if not outer.variance * inner.seconds:
        return _MOST_ADVISED if inner.variance else 1
    best = math.sqrt(inner.variance / outer.variance * outer.seconds / inner.seconds)
    return min(max(round(best), 1), _MOST_ADVISED)


def _components(workload: Workload, trials: Sequence[Trial], has_repeats: bool) -> list[float | None]:
    """Of repeats, boots and layouts, as shares of each config's mean."""
    name, values, keys = workload.primary.name, [], []
    means = {
        config: fmean(each.values[name] for each in trials if each.config == config)
        for config in {each.config for each in trials}
    }
    for trial in trials:
        for value in trial.repeats[name] if has_repeats else [trial.values[name]]:
            values.append(value / (abs(means[trial.config]) or 1))
            keys.append((trial.config, trial.layout, trial.round))
    return nested_components(values, keys)


def _sources(components: Sequence[float | None], names: Sequence[str]) -> Iterator[VarianceSource]:
    """A level that was not repeated hides in the next."""
    total, hidden = sum(each or 0 for each in components), []
    for name, variance in zip(names, components, strict=True):
        hidden.append(name)
        if variance is not None:
            yield VarianceSource(tuple(hidden), 100 * math.sqrt(variance), 100 * variance / total if total else 0)
            hidden = []


def variances_in(run: Run, all_trials: Sequence[Trial]) -> Iterator[Variance]:
    passed, source = [trial for trial in all_trials if trial.values], run.plan["source"]
    count = source.get("repeats", 1)
    rounds = len({(trial.config, trial.round) for trial in passed})
    timed = sum(float(trial.state.get(REPEAT_SECONDS, 0)) for trial in passed) * count
    for workload in run.workloads:
        if not (trials := [trial for trial in passed if trial.workload == workload.name]):
            continue
        reboots = len({trial.boot for trial in trials}) > len({trial.config for trial in trials})
        components = _components(workload, trials, count > 1)
        seconds = _mean_of(REPEAT_SECONDS, trials), max(run.seconds - timed, 0) / rounds, _mean_of(LINK_SECONDS, trials)
        repeat, boot, layout = (_Level(*each) for each in zip(components, seconds, strict=True))
        repeats = _best_count(repeat, boot)
        # A boot's value is the mean of its repeats.
        whole = boot.variance if boot.variance is None else boot.variance + (repeat.variance or 0) / (repeats or 1)
        last = {trial.config: trial.state for trial in trials}
        yield Variance(
            workload=workload.name,
            sources=tuple(_sources(components, ("repeats", "boots" if reboots else "rounds", "layouts"))),
            repeats=repeats,
            boots=_best_count(_Level(whole, boot.seconds + repeat.seconds * (repeats or 1)), layout),
            moved_by_layout={name: state[MOVED_BY_LAYOUT] for name, state in last.items() if MOVED_BY_LAYOUT in state},
            moved_by_config={name: state[MOVED_BY_CONFIG] for name, state in last.items() if MOVED_BY_CONFIG in state},
        )
