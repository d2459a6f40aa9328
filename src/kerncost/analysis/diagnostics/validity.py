"""Warnings that a trial may have measured something other than its own config."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from kerncost.formats.quantities import count_of
from kerncost.model.findings import IDENTICAL_BUILDS, Caveat
from kerncost.model.history import BEHIND_BASELINE, BUILD_CONTENTS
from kerncost.model.inputs import CHANGED_IN_BUILD, INPUTS_UNCHECKED, InputHistory
from kerncost.model.runs import OUTSIDE_WORK, Config, Run, Trial
from kerncost.model.workloads import SERVER_CPU, Workload
from kerncost.settings import levels
from kerncost.stats.carry_over import carry_over
from kerncost.stats.diagnostics import PATTERN_P

RESUMED_UNCHECKED_MESSAGE = (
    "an earlier version of kerncost began this, so it could not be checked that the scripts, programs and build "
    "environment were the same when it was resumed. If they changed, start again"
)
# The test's time grows with the cube of the number of configs.
_MOST_CONFIGS_FOR_CARRY_OVER = 32
# As a share of one CPU.
_IDLE_SERVER_LOAD = 0.02
# The seconds that a client with a time limit takes to start and to report.
_FIXED_TIME_SLACK = 0.15


def _settings_apart_from_build(config: Config) -> dict[str, str]:
    return {name: value for name, value in config.settings.items() if not levels.is_for_build(name)}


def _built_to_same_bytes(first: Trial, second: Trial) -> bool:
    """True if the trials ran builds that were meant to differ, and came out the same."""
    return first.build != second.build and first.state[BUILD_CONTENTS] == second.state[BUILD_CONTENTS]


def _identical_build_caveats(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Warns of a config that differs from the baseline only in its build, if that is the same in every round."""
    by_config_and_round: dict[str, dict[int, Trial]] = defaultdict(dict)
    for trial in trials:
        if BUILD_CONTENTS in trial.state:
            by_config_and_round[trial.config][trial.round] = trial
    configs = {config.name: config for config in run.configs}
    for config in run.configs:
        baseline = configs[run.against.get(config.name, run.baseline)]
        baseline_trials, config_trials = by_config_and_round[baseline.name], by_config_and_round[config.name]
        rounds = config_trials.keys() & baseline_trials.keys()
        if not rounds or _settings_apart_from_build(config) != _settings_apart_from_build(baseline):
            continue
        if all(_built_to_same_bytes(baseline_trials[number], config_trials[number]) for number in rounds):
            message = (
                f"the builds of {config.name} and {baseline.name} are identical, byte for byte, so only noise was "
                "measured. If the change should matter, check that the build uses what it touches"
            )
            yield Caveat(IDENTICAL_BUILDS, message, {"target": target, "config": config.name})


def _recorded_caveats(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Warns of what the trials noticed while they ran, and noted in their state."""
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
        if INPUTS_UNCHECKED in trial.state:
            yield Caveat("inputs_unchecked", RESUMED_UNCHECKED_MESSAGE, about)


def _edited_input_caveats(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    history = InputHistory(run, target, trials)
    for workload in run.workloads:
        for label, number in history.edits(workload.name).items():
            message = (
                f"{label} changed in round {number}, so the rounds before and after may measure different things. "
                "Run again, or list it in the plan's ignore_changes if it cannot matter"
            )
            yield Caveat("input_changed", message, {"target": target, "workload": workload.name})


def _has_consecutive_trials(workload: Workload) -> bool:
    """True if its trials follow each other. Probes and commands in slices are alive together."""
    return bool(workload.metrics) and "turns" not in workload.definition


def _carry_over_caveats(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Warns of each workload whose value depends on the config that ran before it."""
    has_repeats = run.builds is not None and run.builds.repeats > 1
    if has_repeats or not 1 < len(run.configs) <= _MOST_CONFIGS_FOR_CARRY_OVER:
        return
    config_indexes = {config.name: index for index, config in enumerate(run.configs)}
    workloads = [workload for workload in run.workloads if _has_consecutive_trials(workload)]
    for workload in workloads:
        metric = workload.primary.name
        pairs = [
            (before, trial)
            for before, trial in pairwise(trials)
            if trial.workload == workload.name and metric in trial.values
        ]
        effect = carry_over(
            np.array([trial.values[metric] for _, trial in pairs]),
            rounds=np.array([trial.round for _, trial in pairs]),
            configs=np.array([config_indexes[trial.config] for _, trial in pairs]),
            previous=np.array([config_indexes[before.config] for before, _ in pairs]),
        )
        if effect and effect.p < PATTERN_P / len(workloads) and effect.percent > workload.margin_percent:
            message = (
                f"a trial's value depends on the config that ran before it: it is {effect.percent:.2g}% higher after "
                f"{run.configs[effect.highest].name} than after {run.configs[effect.lowest].name}. So the comparison "
                "is biased. Let `prepare` undo or wait out what a trial leaves behind"
            )
            yield Caveat("carry_over", message, {"target": target, "workload": workload.name})


def _own_server_caveats(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
    """Warns of a client whose values say nothing about its server."""
    for workload in run.workloads:
        values = [
            trial.values for trial in trials if trial.workload == workload.name and SERVER_CPU.name in trial.values
        ]
        if not values:
            continue
        about = {"target": target, "workload": workload.name}
        seconds = [value["real"] for value in values]
        load = sum(value[SERVER_CPU.name] for value in values) / sum(seconds)
        if load < _IDLE_SERVER_LOAD:
            message = (
                f"the server was busy for only {load:.1%} of the client's time, so that time hardly depends on it. "
                "Check that the client reaches this server, and give it more to do"
            )
            yield Caveat("idle_server", message, about)
        whole = math.floor(min(seconds))
        if workload.primary.name == "real" and whole and len(seconds) > 3 and max(seconds) < whole + _FIXED_TIME_SLACK:
            message = (
                f"the client seems to stop after {whole} s whatever the server does, so its time can show no cost. "
                "Give it a fixed amount of work, or judge by what it prints, with --rate or `metrics`"
            )
            yield Caveat("fixed_duration", message, about)


def validity_caveats(run: Run, target: str, trials: Sequence[Trial]) -> list[Caveat]:
    """Returns each of this module's warnings once. `trials` are the target's that count, in the order of running."""
    checks = (
        _identical_build_caveats,
        _recorded_caveats,
        _edited_input_caveats,
        _carry_over_caveats,
        _own_server_caveats,
    )
    return list({repr(caveat): caveat for check in checks for caveat in check(run, target, trials)}.values())
