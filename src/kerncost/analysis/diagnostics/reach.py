"""Warnings that a trial may have measured something other than its own config."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from kerncost.formats.quantities import count_of
from kerncost.model.findings import IDENTICAL_BUILDS, Caveat
from kerncost.model.history import BEHIND_BASELINE, BUILD_CONTENTS
from kerncost.model.inputs import CHANGED_IN_BUILD, UNCHECKED, InputHistory
from kerncost.model.runs import OUTSIDE_WORK, Config, Run, Trial
from kerncost.model.workloads import Workload
from kerncost.settings import levels
from kerncost.stats.carry_over import carry_over
from kerncost.stats.diagnostics import PATTERN_P

RESUMED_UNCHECKED = (
    "an earlier version of kerncost began this, so it could not be checked that the scripts, programs and build "
    "environment were the same when it was resumed"
)
# The test takes the cube of this in time.
_MOST_CONFIGS_FOR_CARRY_OVER = 32


def _apart_from_build(config: Config) -> dict[str, str]:
    return {name: value for name, value in config.settings.items() if not levels.is_for_build(name)}


def _identical_builds(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    built: dict[str, dict[int, Trial]] = {config.name: {} for config in run.configs}
    for trial in trials:
        if BUILD_CONTENTS in trial.state:
            built[trial.config][trial.round] = trial
    baseline = next(config for config in run.configs if config.name == run.baseline)
    for config in run.configs:
        rounds = built[config.name].keys() & built[run.baseline].keys()
        pairs = [(built[run.baseline][number], built[config.name][number]) for number in rounds]
        if not pairs or _apart_from_build(config) != _apart_from_build(baseline):
            continue
        if all(a.build != b.build and a.state[BUILD_CONTENTS] == b.state[BUILD_CONTENTS] for a, b in pairs):
            message = (
                f"the builds of {config.name} and {run.baseline} are identical, byte for byte, so only noise was "
                "measured. If the change should matter, check that the build uses what it touches"
            )
            yield Caveat(IDENTICAL_BUILDS, message, {"target": target, "config": config.name})


def _stated_by_trials(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    about = {"target": target}
    for trial in trials:
        if count := trial.state.get(BEHIND_BASELINE):
            message = (
                f"{trial.config} lacks {count_of(int(count), 'commit')} of {run.baseline}, so the result includes "
                "their effect, reversed. To compare it with its merge base: kerncost try PLAN --revision ...BRANCH"
            )
            yield Caveat("behind_baseline", message, about | {"config": trial.config})
        if program := trial.state.get(OUTSIDE_WORK):
            message = (
                f"much of the work was done by {program}, which was running already, so the per-process settings did "
                "not reach it. Let the command start that program, or use a system-wide setting"
            )
            yield Caveat("setting_not_reached", message, about | {"workload": trial.workload})
        if files := trial.state.get(CHANGED_IN_BUILD):
            message = (
                f"{files} changed during the builds. If they write it themselves, all is well; "
                "if it was edited, the configs may have been built in different ways"
            )
            yield Caveat("input_changed", message, about)
        if UNCHECKED in trial.state:
            yield Caveat("inputs_unchecked", RESUMED_UNCHECKED, about)


def _edited_inputs(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    history = InputHistory(run, target, trials)
    for workload in run.workloads:
        for label, number in history.edits(workload.name).items():
            message = f"{label} changed in round {number}, so the rounds before and after may measure different things"
            yield Caveat("input_changed", message, {"target": target, "workload": workload.name})


def _runs_in_turn(workload: Workload) -> bool:
    """True if its trials follow each other. Probes and commands in slices are alive together."""
    return bool(workload.metrics) and "turns" not in workload.definition


def _carried_over(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    numbers = {config.name: number for number, config in enumerate(run.configs)}
    if not 1 < len(numbers) <= _MOST_CONFIGS_FOR_CARRY_OVER or run.plan.get("source", {}).get("repeats", 1) > 1:
        return
    workloads = [workload for workload in run.workloads if _runs_in_turn(workload)]
    for workload in workloads:
        metric = workload.primary.name
        pairs = [pair for pair in pairwise(trials) if pair[1].workload == workload.name and metric in pair[1].values]
        found = carry_over(
            np.array([trial.values[metric] for _, trial in pairs]),
            rounds=np.array([trial.round for _, trial in pairs]),
            configs=np.array([numbers[trial.config] for _, trial in pairs]),
            previous=np.array([numbers[before.config] for before, _ in pairs]),
        )
        if found and found.p < PATTERN_P / len(workloads) and found.percent > workload.margin_percent:
            message = (
                f"a trial's value depends on the config that ran before it: it is {found.percent:.2g}% higher after "
                f"{run.configs[found.highest].name} than after {run.configs[found.lowest].name}. So the comparison is "
                "biased. Let `prepare` undo or wait out what a trial leaves behind"
            )
            yield Caveat("carry_over", message, {"target": target, "workload": workload.name})


def reach_caveats(run: Run, trials: Sequence[Trial]) -> list[Caveat]:
    """`trials` are those that count, in the order in which they ran."""
    caveats: dict[str, Caveat] = {}
    for target in run.machines:
        own = [trial for trial in trials if trial.target == target]
        for check in (_identical_builds, _stated_by_trials, _edited_inputs, _carried_over):
            caveats |= {repr(caveat): caveat for caveat in check(run, target, own)}
    return list(caveats.values())
