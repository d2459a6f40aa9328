"""Finds the kernel of each config in a stored run."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import PurePath

from kerncost.analysis.grouping import group_by
from kerncost.model.kernels import (
    CURRENT_CLOCKSOURCE,
    THP_ENABLED,
    Area,
    ConfigKernel,
    KernelIdentity,
    KernelRecord,
    records_in,
)
from kerncost.model.runs import Config, Run, Status, Trial
from kerncost.settings import levels
from kerncost.settings.flaws import VULNERABILITY_PREFIX
from kerncost.settings.kernel_options import cmdline_values

_NOT_RECORDED = "the run did not record that"
_DID_NOT_RUN = KernelRecord(unread=dict.fromkeys(Area, "no trial has run"))


def _uname_of(trial: Trial) -> str:
    """Returns the release and version of the kernel on which a trial ran; "" if it never started."""
    return trial.state.get(levels.EVIDENCE_PREFIX + "uname", trial.build) or ""


def _builds_kernels(run: Run) -> bool:
    source = run.plan.get("source", {})
    return bool(source.get("kernel") or source.get("preset"))


def _identity_in(trial: Trial, os: str, *, is_built: bool) -> KernelIdentity:
    release, _, version = _uname_of(trial).partition(" ")
    name = f"{os} {release}".strip()
    if is_built:
        return KernelIdentity(name=name, release=release, image=trial.build or "")
    return KernelIdentity(name=name, release=release, version=version, image=trial.state.get("kernel", ""))


def _identity_in_plan(config: Config, machine_state: Mapping[str, str], *, is_built: bool) -> KernelIdentity:
    """Returns what can be said of the kernel of a config that never ran."""
    if is_built:
        return KernelIdentity(name=f"the build of {config.name}")
    if "kernel" in config.settings:
        return KernelIdentity(name=PurePath(config.settings["kernel"].split(levels.PACKAGE_SEPARATOR)[0]).name)
    os, release, version = (machine_state.get(fact, "") for fact in ("os", "kernel", "kernel_build"))
    return KernelIdentity(name=f"{os} {release}".strip(), release=release, version=version)


def _record_from_state(state: Mapping[str, str]) -> KernelRecord:
    """Returns the little that the state of a machine or a trial tells, for a run that has stored no record."""
    values: dict[str, Mapping[str, str]] = {}
    flaws = {
        fact.removeprefix(VULNERABILITY_PREFIX): text
        for fact, text in state.items()
        if fact.startswith(VULNERABILITY_PREFIX)
    }
    if flaws:
        values[Area.MITIGATIONS] = flaws
    if clocksource := state.get("clocksource") or state.get("timecounter"):
        values[Area.CLOCKSOURCE] = {CURRENT_CLOCKSOURCE: clocksource}
    if "cmdline" in state:
        values[Area.CMDLINE] = cmdline_values(state["cmdline"])
    unread: dict[str, str] = {area: _NOT_RECORDED for area in Area if area not in values}
    if "transparent_hugepage" in state:
        values[Area.HUGE_PAGES] = {THP_ENABLED: state["transparent_hugepage"]}
        unread[Area.HUGE_PAGES] = f"the run recorded only {THP_ENABLED}"
    return KernelRecord(values, unread)


def _state_under(config: Config, trial: Trial, machine_state: Mapping[str, str], *, is_built: bool) -> dict[str, str]:
    """Returns what is known of the system under a config. The machine's state holds only if that changes nothing."""
    state = {} if is_built or levels.for_system(config.settings) else dict(machine_state)
    for fact in ("clocksource", "transparent_hugepage"):
        if fact in trial.state:
            state[fact] = trial.state[fact]
    if cmdline := trial.state.get(levels.EVIDENCE_PREFIX + "cmdline"):
        state["cmdline"] = cmdline
    return state


def _kernel_settings(config: Config, *, is_built: bool) -> Hashable:
    """Returns the part of a config that chooses its kernel."""
    return frozenset(levels.for_build(config.settings).items()) if is_built else config.settings.get("kernel")


def _kernels_on(run: Run, target: str, trials: Sequence[Trial]) -> Iterator[ConfigKernel]:
    is_built, machine_state = _builds_kernels(run), run.machines[target].state
    records = records_in(trials, target)
    tried = {trial.config for trial in trials if trial.status is not Status.SKIP}
    first_started = {trial.config: trial for trial in reversed(trials) if _uname_of(trial)}
    # A config that did not boot may share its kernel with one that did.
    identities = {
        _kernel_settings(config, is_built=is_built): _identity_in(trial, machine_state.get("os", ""), is_built=is_built)
        for config in run.configs
        if (trial := first_started.get(config.name))
    }
    for config in run.configs:
        if config.name not in tried:
            continue
        identity = identities.get(_kernel_settings(config, is_built=is_built))
        record = records.get(config.name)
        if not record and (trial := first_started.get(config.name)):
            record = _record_from_state(_state_under(config, trial, machine_state, is_built=is_built))
        yield ConfigKernel(
            target=target,
            config=config.name,
            identity=identity or _identity_in_plan(config, machine_state, is_built=is_built),
            record=record or _DID_NOT_RUN,
        )


def kernels_in(run: Run, trials: Sequence[Trial]) -> Iterator[ConfigKernel]:
    """Yields the kernel of each config on each target, given all the trials of a measured run.

    A config is left out if it was skipped, or has not had its turn.
    """
    for target, target_trials in group_by(trials, lambda trial: trial.target).items():
        yield from _kernels_on(run, target, target_trials)
