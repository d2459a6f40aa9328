"""A run's trials one by one: how far each lies from its like, and what was read back in it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kerncost.analysis.diagnostics.conditions import condition_caveats
from kerncost.analysis.samples import Samples, counted
from kerncost.model.findings import Caveat, StatusCounts
from kerncost.model.runs import Run, Status, Trial
from kerncost.model.workloads import Metric
from kerncost.settings import levels
from kerncost.stats.summary import Summary, summarise

# A target, a workload and a config.
Subject = tuple[str, str, str]


@dataclass(slots=True)
class Inspected:
    number: int
    trial: Trial
    counts: bool
    # Of the primary metric.
    value: float | None
    # Its place among the inspection's `states`.
    state: int
    # From the mean of its config.
    off_percent: float | None = None
    is_outlier: bool = False


@dataclass(frozen=True)
class State:
    """What some trials read back, and what the baseline's did in the same round."""

    config: str
    facts: Mapping[str, str]
    baseline: Mapping[str, str] | None

    @cached_property
    def differences(self) -> list[str]:
        if self.baseline is None or not self.facts:
            return []
        return [name for name in {**self.facts, **self.baseline} if self.facts.get(name) != self.baseline.get(name)]


@dataclass(frozen=True)
class Verification:
    config: str
    setting: str
    asked: str
    # How many trials that passed read back each value.
    readings: Mapping[str, int]
    # The kernel's own words, or what it was given.
    evidence: str
    # Why the config has no such trial.
    obstacle: str | None


class Inspection:
    def __init__(self, run: Run, trials: Sequence[Trial]) -> None:
        self.run, self._counted = run, counted(run, trials)
        self.metrics: dict[str, Metric] = {each.name: each.primary for each in run.workloads if each.metrics}
        self.states: list[State] = []
        self.trials = list(self._inspected(trials))
        alike: dict[Subject, list[Inspected]] = defaultdict(list)
        for each in self.trials:
            if each.counts and each.value is not None:
                alike[each.trial.target, each.trial.workload, each.trial.config].append(each)
        self.summaries: dict[Subject, Summary] = {subject: _marked(own) for subject, own in alike.items()}

    def _inspected(self, trials: Sequence[Trial]) -> Iterator[Inspected]:
        counting, places = {id(trial) for trial in self._counted}, dict[object, int]()
        baselines = {
            (each.target, each.workload, each.round, each.attempt): each.state
            for each in trials
            if each.config == self.run.baseline
        }
        for number, trial in enumerate(trials, 1):
            baseline = baselines.get((trial.target, trial.workload, trial.round, trial.attempt)) or None
            key = (trial.config, tuple(trial.state.items()), baseline and tuple(baseline.items()))
            if key not in places:
                places[key] = len(self.states)
                self.states.append(State(trial.config, trial.state, baseline))
            metric = self.metrics.get(trial.workload)
            value = trial.values.get(metric.name) if metric else None
            yield Inspected(number, trial, id(trial) in counting, value, places[key])

    @cached_property
    def tallies(self) -> list[StatusCounts]:
        return list(Samples(self.run, self._counted).tallies())

    @cached_property
    def conditions(self) -> list[Caveat]:
        """For a run with an exact number of rounds, the warnings that take no comparison."""
        return condition_caveats(self.run, self._counted, tuple)

    def verifications(self) -> Iterator[Verification]:
        for config in self.run.configs:
            own = [trial for trial in self._counted if trial.config == config.name]
            states = [trial.state for trial in own if trial.status in (Status.PASS, Status.XFAIL, Status.XPASS)]
            obstacle = None if states else f"{own[-1].status}: {own[-1].reason}" if own else "it has no trial"
            for name, asked in levels.spelt_out(config.settings).items():
                level = levels.HOST * name.startswith(levels.HOST)
                evidence = states[-1].get(level + levels.EVIDENCE + levels.bare(name), "") if states else ""
                readings = Counter(state[name] for state in states if name in state)
                yield Verification(config.name, name, asked, readings, evidence, obstacle)


def _marked(trials: Sequence[Inspected]) -> Summary:
    summary = summarise(np.array([each.value for each in trials]))
    for each in trials if summary.relative_deviation is not None else ():
        each.off_percent = 100 * ((each.value or 0) - summary.mean) / abs(summary.mean)
    for place in summary.outliers:
        trials[place].is_outlier = True
    return summary
