"""A run's trials one by one, for the site: how far each lies from its config's mean, and what it read back."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kerncost.analysis.diagnostics.conditions import condition_caveats
from kerncost.analysis.grouping import group_by
from kerncost.analysis.samples import Samples, subject_of, trials_that_count
from kerncost.model.findings import Caveat, StatusCounts
from kerncost.model.kernels import KERNEL_RECORD
from kerncost.model.runs import OTHER_LOAD, Run, Status, Trial
from kerncost.settings import levels
from kerncost.settings.boot_secrets import state_without_boot_secrets, without_boot_secrets
from kerncost.stats.summary import Summary, summarise

# A target, a workload and a config.
TrialSubject = tuple[str, str, str]


@dataclass(slots=True)
class InspectedTrial:
    """A trial, with its number in the run and its place among the trials of the same workload and config."""

    # Counted from 1.
    number: int
    trial: Trial
    # False if its round was interrupted, or it was not timed.
    counts: bool
    # The value of the primary metric.
    value: float | None
    # The index of what it read back, in the inspection's `states`.
    state: int
    # How far its value lies from the mean of its config.
    off_percent: float | None = None
    is_outlier: bool = False


@dataclass(frozen=True)
class ReadBackState:
    """The state that some trials of one config read back, and the baseline's in the same round."""

    config: str
    facts: Mapping[str, str]
    baseline: Mapping[str, str] | None

    @cached_property
    def differences(self) -> list[str]:
        """The names of the facts that differ from the baseline's."""
        if self.baseline is None or not self.facts:
            return []
        return [name for name in {**self.facts, **self.baseline} if self.facts.get(name) != self.baseline.get(name)]


@dataclass(frozen=True)
class SettingVerification:
    """One setting of one config: the value that the plan asked for, and what its trials read back."""

    config: str
    setting: str
    asked: str
    # For each value, how many trials read it back. Only trials that ran to their end count.
    readings: Mapping[str, int]
    # The kernel's own words, or what it was given.
    evidence: str
    # Why the config has no such trial, if it has none.
    obstacle: str | None


def _without_record(state: Mapping[str, str]) -> Mapping[str, str]:
    """Returns a trial's state without what only some trials have: the record of its kernel, and the machine's load."""
    occasional = (KERNEL_RECORD, OTHER_LOAD)
    if state.keys().isdisjoint(occasional):
        return state
    return {fact: text for fact, text in state.items() if fact not in occasional}


class RunInspection:
    """All the trials of a run, with their outliers marked and their distinct states collected."""

    def __init__(self, run: Run, trials: Sequence[Trial]) -> None:
        self.run = run
        self._counted_trials = trials_that_count(run, trials)
        # The primary metric of each workload that has metrics.
        self.metrics = {workload.name: workload.primary for workload in run.workloads if workload.metrics}
        self.states: list[ReadBackState] = []
        self.trials = list(self._inspect(trials))
        measured = (inspected for inspected in self.trials if inspected.counts and inspected.value is not None)
        by_subject = group_by(measured, lambda inspected: subject_of(inspected.trial))
        self.summaries = {subject: _summarise_and_mark(members) for subject, members in by_subject.items()}

    def _inspect(self, trials: Sequence[Trial]) -> Iterator[InspectedTrial]:
        """Yields each trial with its value, and adds its state to `states` if that is new."""
        counted_ids = {id(trial) for trial in self._counted_trials}
        baseline_states = {
            (trial.target, trial.workload, trial.round, trial.attempt): _without_record(trial.state)
            for trial in trials
            if trial.config == self.run.baseline
        }
        state_indexes: dict[object, int] = {}
        for number, trial in enumerate(trials, 1):
            baseline = baseline_states.get((trial.target, trial.workload, trial.round, trial.attempt)) or None
            state = _without_record(trial.state)
            key = (trial.config, tuple(state.items()), tuple(baseline.items()) if baseline else None)
            if key not in state_indexes:
                state_indexes[key] = len(self.states)
                shown_baseline = state_without_boot_secrets(baseline) if baseline else None
                self.states.append(ReadBackState(trial.config, state_without_boot_secrets(state), shown_baseline))
            metric = self.metrics.get(trial.workload)
            value = trial.values.get(metric.name) if metric else None
            yield InspectedTrial(number, trial, id(trial) in counted_ids, value, state_indexes[key])

    @cached_property
    def tallies(self) -> list[StatusCounts]:
        """For each workload and config, how many of its trials ended in each status."""
        return list(Samples(self.run, self._counted_trials).tallies())

    @cached_property
    def conditions(self) -> list[Caveat]:
        """The warnings that need no comparison."""
        return list(condition_caveats(self.run, self._counted_trials))

    def verifications(self) -> Iterator[SettingVerification]:
        """Yields what was read back for each setting of each config."""
        for config in self.run.configs:
            trials = [trial for trial in self._counted_trials if trial.config == config.name]
            states = [trial.state for trial in trials if trial.status in (Status.PASS, Status.XFAIL, Status.XPASS)]
            obstacle = None
            if not trials:
                obstacle = "it has no trial"
            elif not states:
                obstacle = f"{trials[-1].status}: {trials[-1].reason}"
            for name, asked in levels.with_state_names(config.settings).items():
                prefix = levels.HOST_PREFIX if name.startswith(levels.HOST_PREFIX) else ""
                evidence = (
                    states[-1].get(prefix + levels.EVIDENCE_PREFIX + levels.without_prefix(name), "") if states else ""
                )
                readings = Counter(state[name] for state in states if name in state)
                if name.endswith("cmdline"):
                    asked, evidence = without_boot_secrets(asked), without_boot_secrets(evidence)
                yield SettingVerification(config.name, name, asked, readings, evidence, obstacle)


def _summarise_and_mark(members: Sequence[InspectedTrial]) -> Summary:
    """Returns the summary of one config's trials, and sets `off_percent` and `is_outlier` in each."""
    summary = summarise(np.array([inspected.value for inspected in members]))
    if summary.relative_deviation is not None:
        for inspected in members:
            inspected.off_percent = 100 * ((inspected.value or 0) - summary.mean) / abs(summary.mean)
    for index in summary.outliers:
        members[index].is_outlier = True
    return summary
