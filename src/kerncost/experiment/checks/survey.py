"""A look at the machine, and at what a plan would do there, without measuring anything."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal

from kerncost.errors import InputError
from kerncost.experiment.run.session import TargetSession
from kerncost.experiment.trials.executor import START_SECONDS, TrialError, TrialExecutor
from kerncost.experiment.trials.probes import lack_of_memory
from kerncost.model.runs import Config
from kerncost.model.targets import Machine, Target
from kerncost.plan.builtin import DEFAULT_PROBES, default_plan, probe_tables
from kerncost.plan.resolve import Plan
from kerncost.records import json_keys
from kerncost.settings import process
from kerncost.settings.definitions import Scope
from kerncost.settings.levels import Settings
from kerncost.settings.system import System
from kerncost.targets.kernels import BUILT, find_kernel
from kerncost.targets.machine import preflight
from kerncost.targets.machine.enrolment import is_enrolled, require_enrolled
from kerncost.workloads.commands import Command
from kerncost.workloads.probes import Probe


@json_keys("setting meaning state obstacle")
@dataclass(frozen=True)
class Switch:
    setting: str
    meaning: str
    state: str
    # None if it can be switched.
    obstacle: str | None


@json_keys("name meaning scope state reading exposes moot")
@dataclass(frozen=True)
class SystemSetting:
    name: str
    meaning: str
    scope: Scope
    state: str | None
    # The kernel's own words.
    reading: str | None
    # What turning it off exposes, if it is a mitigation.
    exposes: str | None
    # Why it cannot matter here; None if it can.
    moot: str | None


@json_keys("source found advice")
@dataclass(frozen=True)
class Noise:
    source: str
    found: str
    advice: str


@json_keys("config status reason")
@dataclass(frozen=True)
class ConfigCheck:
    config: str
    status: Literal["ready", "untried", "not_applicable", "failed"]
    reason: str | None = None


@json_keys("machine switches noise configs settings enrolled boots_per_round lacking refusals failures")
@dataclass(frozen=True)
class Survey:
    machine: Machine
    switches: tuple[Switch, ...]
    noise: tuple[Noise, ...]
    configs: tuple[ConfigCheck, ...]
    settings: tuple[SystemSetting, ...]
    # Of the real machine: the target, or the one that it runs on.
    enrolled: bool
    boots_per_round: int
    # What the plan's benchmarks need and do not find.
    lacking: tuple[str, ...]
    # Why a run would be refused before it starts, and which of its workloads would fail.
    refusals: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()

    @property
    def switchable(self) -> list[str]:
        return [switch.setting for switch in self.switches if not switch.obstacle]


def _refusal(bench: TrialExecutor, settings: Settings) -> str | None:
    """Tries the settings on a throwaway process: a sandbox may forbid what the kernel offers."""
    try:
        child, _ = bench.start(settings, [])
    except TrialError as error:
        return str(error)
    bench.agent.end(child)
    return None


def _switch(bench: TrialExecutor, setting: str) -> Switch:
    obstacle = (
        process.obstacle(setting, bench.inherited_state)
        or _refusal(bench, {setting: "on"})
        or _refusal(bench, {setting: "off"})
    )
    return Switch(setting, process.MITIGATIONS[setting], bench.inherited_state[setting], obstacle)


def _check(stage: TargetSession, bench: TrialExecutor, config: Config, target: Target) -> ConfigCheck:
    if reason := stage.why_not_applicable(config):
        return ConfigCheck(config.name, "not_applicable", reason)
    needed = preflight.consents_needed(stage.station.system, [stage.outer(config)])
    if reason := preflight.missing_consent(target.on or target, needed):
        return ConfigCheck(config.name, "failed", reason)
    if needed or stage.inner(config):
        way = "a boot" if "reboot" in needed or stage.inner(config) else "a change to the running system"
        return ConfigCheck(config.name, "untried", f"it takes {way}, and is verified then")
    if not (reason := _refusal(bench, config.settings)) and stage.supply:
        return ConfigCheck(config.name, "untried", "it takes a build")
    return ConfigCheck(config.name, "failed" if reason else "ready", reason)


def _system_settings(system: System) -> Iterator[SystemSetting]:
    states = system.states(system.usual)
    for name, each in system.definitions.items():
        reading = system.usual.get(f"flaw:{each.flaw}") or system.usual.get(each.reads)
        yield SystemSetting(
            name, each.title, each.scope, states.get(name), reading, each.exposes or None, system.moot(name)
        )


def noise_sources(machine: Machine, load: float | None) -> Iterator[Noise]:
    state = machine.state
    if load is not None and load > 0.5:
        yield Noise("load", f"{load:.1f}", "Other programs are running. Stop them, or allow a larger budget.")
    if machine.is_emulated:
        yield Noise("hypervisor", state["hypervisor"], "Costs under emulation say little about hardware.")
    elif "hypervisor" in state:
        advice = "Other guests add noise, and the host's own mitigations stay on. Bare metal is quieter."
        yield Noise("hypervisor", state["hypervisor"], advice)
    if state.get("governor", "performance") != "performance":
        advice = "The clock speed follows the load. As root: cpupower frequency-set -g performance"
        yield Noise("governor", state["governor"], advice)
    if state.get("turbo") == "on":
        yield Noise("turbo", "on", "The clock speed follows the temperature. Turn it off for long commands.")
    if state.get("smt") == "on":
        yield Noise("smt", "on", "Each core is shared by two threads. Keep the machine idle while measuring.")
    if state.get("clocksource") in ("hpet", "acpi_pm", "jiffies", "refined-jiffies", "xen"):
        advice = "Reading this clock is slow. Look in the kernel's log for why it does not use the TSC."
        yield Noise("clocksource", state["clocksource"], advice)
    if state.get("numa_nodes", "0") != "0":
        advice = "Placement can give two modes. Set process.cpus and process.numa_nodes in every config."
        yield Noise("numa_nodes", state["numa_nodes"], advice)


@contextmanager
def _looking_at(plan: Plan, *, may_build: bool = False) -> Iterator[tuple[TargetSession, TrialExecutor]]:
    with TargetSession(plan, lambda _: None) as stage:
        stage.station.look()
        with stage.default_bench(may_build=may_build) as bench:
            yield stage, bench


def _refusals(stage: TargetSession) -> Iterator[str]:
    """What `Stage.open` would refuse, as far as that can be seen without root."""
    plan, outer = stage.plan, [stage.outer(config) for config in stage.plan.configs]
    needed = preflight.consents_needed(stage.station.system, outer)
    kernels = {settings["kernel"] for settings in outer if not settings.get("kernel", BUILT).startswith(BUILT)}
    checks: list[Callable[[], object]] = [partial(preflight.require_consent, plan.target.real, needed)]
    checks.append(partial(preflight.require_root_for, needed, plan.target.real, stage.station.connection))
    if needed:
        checks.append(partial(require_enrolled, stage.station.connection))
    checks += [*(partial(find_kernel, kernel) for kernel in kernels), stage.require_enough_boots]
    for check in checks:
        try:
            check()
        except InputError as error:
            yield str(error)


def _missing_program(command: Command, bench: TrialExecutor) -> str | None:
    """Why a command cannot start, if that is sure."""
    if not bench.agent.shell('[ -d "$FOLDER" ]', {"FOLDER": command.cwd}).ok and command.cwd.startswith("/"):
        return f"its folder {command.cwd} does not exist"
    first = command.prepare or command.command
    words = re.match(r"\s*([\w./+-]+)(\s+[^\s(]|\s*$)", first) if isinstance(first, str) else None
    program = first[0] if isinstance(first, list) else words and words[1]
    if not program:
        return None
    # Not through `shell`, which adds to the PATH.
    line = ("/bin/sh", "-c", 'command -v "$0"', program)
    child, _ = bench.agent.start([("cwd", command.cwd), *(("arg", word) for word in line)], START_SECONDS)
    return None if bench.agent.run(child, START_SECONDS).text("exit") == "0" else f"{program} is not found"


def _failures(plan: Plan, bench: TrialExecutor) -> Iterator[str]:
    """The workloads that could not start. Builds, guests and a config's own PATH may bring what is missing now."""
    if plan.source or plan.target.guest:
        return
    has_own_path = any("env.PATH" in config.settings for config in plan.configs)
    # An earlier command may make the next one's program.
    commands = [workload for workload in plan.workloads if isinstance(workload, Command)]
    for command in commands:
        reason = None if has_own_path else _missing_program(command, bench)
        if reason and (command is commands[0] or "/" not in reason):
            yield f"{command.name} cannot start: {reason}"
    for probe in (workload for workload in plan.workloads if isinstance(workload, Probe)):
        if reason := lack_of_memory(probe, bench):
            yield f"{probe.name} cannot start: {reason}"


def survey(plan: Plan | None = None, *, may_build: bool = False) -> Survey:
    """Without a plan, of this machine. With `may_build`, a guest's kernel is built if it has to be."""
    with _looking_at(plan or default_plan([], probe_tables(DEFAULT_PROBES), {}), may_build=may_build) as (stage, bench):
        stage.meet_peers(None, bench)
        return Survey(
            stage.machine,
            tuple(_switch(bench, setting) for setting in process.MITIGATIONS),
            tuple(noise_sources(stage.machine, bench.inspector.load_average())),
            tuple(_check(stage, bench, config, plan.target) for config in plan.configs) if plan else (),
            tuple(_system_settings(stage.system)),
            is_enrolled(stage.station.connection),
            stage.boots_per_round,
            tuple(stage.shortfall.problems),
            tuple(_refusals(stage)) if plan else (),
            tuple(_failures(plan, bench)) if plan else (),
        )


def active_groups(plan: Plan) -> dict[str, list[str]]:
    """The mitigations that the plan's target pays for by default."""
    with _looking_at(plan, may_build=True) as (stage, _):
        system = stage.system
        if (system.os, system.architecture) == ("Linux", "aarch64") and system.moot("pti") and not plan.target.guest:
            # Only the kernel's log tells, and only root may read that.
            system = System.of(stage.station.connection.start_root_agent(), {})
        if not (groups := system.active_groups()):
            raise InputError("the target has no mitigation on that kerncost can switch off; see `kerncost status PLAN`")
        return groups
