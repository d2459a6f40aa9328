"""Puts the configs of a round in force, on a real machine, in guests, or both."""

import hashlib
import json
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Self

from kerncost.errors import InputError, PlanError
from kerncost.experiment.run.build_provider import BuildProvider
from kerncost.experiment.run.inputs import RunInputs
from kerncost.experiment.trials.benchmark_steps import BenchmarkHost
from kerncost.experiment.trials.benchmarks import RunMachines
from kerncost.experiment.trials.executor import MEMORY_SHARE, Surroundings, TrialExecutor
from kerncost.experiment.trials.requirements import UnmetRequirements, unmet_requirements
from kerncost.model.inputs import BUILD_OWNER, RECORD, InputRecord
from kerncost.model.runs import Config
from kerncost.model.targets import Machine
from kerncost.plan.resolve import Plan
from kerncost.settings import levels, process
from kerncost.settings.definitions import Scope
from kerncost.settings.system import System
from kerncost.source.pinned import PinnedSource
from kerncost.targets.connection.agent import AgentLostError
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.failures import ConfigFailure, ConfigFailureError
from kerncost.targets.inspection.inspector import MachineInspector
from kerncost.targets.machine import preflight
from kerncost.targets.machine.boot_state import RoundAttempt
from kerncost.targets.machine.managed_machine import ManagedMachine
from kerncost.targets.qemu.guest_files import BUILD
from kerncost.targets.qemu.guests import BootSpec, GuestLauncher, GuestNeeds, RunningGuest
from kerncost.workloads.benchmarks import Benchmark
from kerncost.workloads.commands import Command, arguments_of
from kerncost.workloads.probes import Probe

QEMU_MEMORY = 200 << 20


@dataclass(frozen=True)
class Sitting:
    """Configs that are in force at the same time, and the workloads to run on them now."""

    workloads: Sequence[str]
    benches: Mapping[str, TrialExecutor | ConfigFailure]


def _needs(plan: Plan) -> GuestNeeds:
    lines = [line for custom in plan.customs.values() for line in (custom.set, custom.check)]
    for each in plan.workloads:
        if isinstance(each, Command):
            lines += [" ".join(arguments_of(line)) for line in (each.command, each.prepare) if line]
        elif isinstance(each, Benchmark):
            lines += [each.preface, *each.steps.values(), *each.needs, *each.client_needs]
    libc = any(isinstance(each, Probe) and each.kind.group == "libc" for each in plan.workloads)
    return GuestNeeds([*lines, plan.profile] if plan.profile else lines, libc, plan.customs)


def _defaults(system: System, prefix: str = "") -> dict[str, str]:
    return {f"default.{prefix}{name}": state for name, state in system.states(system.usual).items()}


def _untested(station: ManagedMachine) -> list[str]:
    """The back ends in use that have met only scripted hosts."""
    system = station.system
    names = [f"{system.os} on {system.architecture}"] * ((system.os, system.architecture) != ("Linux", "x86_64"))
    return [*names, station.loader.untested] if station.loader and station.loader.untested else names


class TargetSession:
    machine: Machine
    cast: RunMachines
    inputs: RunInputs
    # The per-process state that a process gets by default.
    inherited_state: Mapping[str, str]

    def __init__(self, plan: Plan, tell: Callable[[str], None], origin: PinnedSource | None = None) -> None:
        self.plan, self._target, self._tell, self._run_id = plan, plan.target, tell, ""
        origin = origin or (PinnedSource(plan) if plan.source else None)
        self.supply = BuildProvider(plan, origin, lambda: self.station.connection, tell) if origin else None
        self._keeps_boots = bool(plan.source and plan.source.between == "keep")
        # The guests that stay up between rounds, by their configs' names.
        self._kept: dict[str, TrialExecutor | ConfigFailure] = {}
        self._running = ExitStack()
        self.station = ManagedMachine(
            plan.target.real, [self.outer(config) for config in plan.configs], plan.customs, tell
        )
        self._guests: GuestLauncher | None = None
        self._peers: list[MachineConnection] = []
        self.shortfall = UnmetRequirements()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()
        if self.supply:
            self.supply.close()
        if self._guests:
            self._guests.close()
        for link in self._peers:
            link.close()
        self.station.close()

    def outer(self, config: Config) -> dict[str, str]:
        """The settings of the real machine."""
        return self.plan.located(levels.for_host(config.settings)) if self._target.guest else self._own(config)

    def _own(self, config: Config) -> dict[str, str]:
        built = self.supply.kernel_setting(config) if self.supply else {}
        return self.plan.located(levels.for_system(config.settings)) | built

    def inner(self, config: Config) -> dict[str, str]:
        return self._own(config) if self._target.guest else {}

    @property
    def system(self) -> System:
        """Of the target on which the workloads run."""
        return self._guests.system if self._guests else self.station.system

    @contextmanager
    def default_bench(self, *, may_build: bool = True) -> Iterator[TrialExecutor]:
        """The target with no settings. Once the station is open, this learns `machine`.

        If a guest's kernel has to be built first and may not be, the real machine stands in.
        """
        station, agent = self.station, self.station.connection.agent
        real, untested = MachineInspector(agent).machine(), _untested(station)
        loader = {"loader": station.loader.name} if station.loader else {}
        to_build = self.supply if self.supply and self.supply.is_kernel else None
        if not self._target.guest or (to_build and not may_build):
            self._learn(
                real.id, {**real.state, **_defaults(station.system), **loader}, untested, bench := TrialExecutor(agent)
            )
            yield bench
            return
        inner = [self.inner(config) for config in self.plan.configs]
        built = to_build.default_kernel() if to_build else None
        self._guests = guests = GuestLauncher(
            self._target, self._target.guest, station.connection, _needs(self.plan), inner, built
        )
        preflight.require_valid(guests.system, inner)
        self._tell("booting the default guest")
        with guests.default() as guest:
            bench, command = TrialExecutor(guest.agent), guests.command
            state = {**bench.inspector.machine().state, **_defaults(guests.system), **loader}
            state |= {"hostname": f"guest on {real.state['hostname']}", "guest_cpu": command.cpu}
            state |= {"hypervisor": "KVM" if command.accel == "kvm" else "QEMU emulation"}
            state |= {f"host.{fact}": real.state.get(fact, "") for fact in ("cpu", "kernel", "microcode", "hypervisor")}
            state |= _defaults(station.system, levels.HOST)
            identity = "\n".join([real.id, command.accel, command.cpu, state["cpu_count"], str(command.guest.memory)])
            untested += ["KVM"] * (command.accel == "kvm")
            self._learn(hashlib.sha256(identity.encode()).hexdigest()[:16], state, untested, bench)
            yield bench

    def _learn(self, identity: str, state: dict[str, str], untested: list[str], bench: TrialExecutor) -> None:
        state |= {"untested": ", ".join(untested), "user": self.station.connection.transport.identity.user}
        self.machine = Machine(identity, {fact: value for fact, value in state.items() if value})
        self.inherited_state = bench.inherited_state

    def meet_peers(self, run_id: str | None, bench: TrialExecutor) -> None:
        """Connects to the other ends, and finds what any machine lacks. With no run, it takes no locks."""
        peers, state = {}, dict(self.machine.state)
        for name, target in self.plan.peers.items():
            self._peers.append(link := MachineConnection(target, as_root=False))
            (link.open if run_id else link.open_to_look)()
            peers[name] = BenchmarkHost(target, TrialExecutor(link.agent, self.plan.configs), True)
            theirs = peers[name].executor.inspector.machine().state
            state[f"peer.{name}"] = ", ".join(theirs[fact] for fact in ("hostname", "cpu", "os", "kernel"))
        self.machine = Machine(self.machine.id, state)
        self.cast = RunMachines(run_id or "", self._target, peers, state["cpu_count"])
        self.shortfall = unmet_requirements(
            [each for each in self.plan.workloads if isinstance(each, Benchmark)], self.cast, bench
        )

    def read_inputs(self) -> InputRecord:
        """Reads what the builds, boots and workloads depend on, and puts that into the machine's state."""
        self.inputs = RunInputs(self.plan, self.station.connection.agent)
        record = self.inputs.record
        if self.supply:
            record[BUILD_OWNER] = self.supply.inputs()
        self.machine = Machine(self.machine.id, {**self.machine.state, RECORD: json.dumps(record)})
        return record

    def require_enough_boots(self) -> None:
        most, rounds = self.station.most_boots, self.plan.rounds or 1
        if most and (needed := rounds * self.boots_per_round + 1) > most:
            raise PlanError(f"this takes {needed} boots, and the target's max_boots is {most}")

    def open(self, run_id: str) -> None:
        self._run_id = run_id
        self.station.open(run_id)
        with self.default_bench() as bench:
            self.meet_peers(run_id, bench)
            if self.shortfall.problems:
                raise InputError("\n".join(self.shortfall.problems))
            self.require_enough_boots()
            self.read_inputs()

    def why_not_applicable(self, config: Config) -> str | None:
        baseline, on_host = self.plan.baseline_config, " on the host" * bool(self._target.guest)
        inner = self._guests and self.system.why_not_applicable(self.inner(config), self.inner(baseline))
        outer = self.station.system.why_not_applicable(self.outer(config), self.outer(baseline))
        return (
            process.why_not_applicable(config.settings, baseline.settings, self.inherited_state)
            or inner
            or (outer and outer + on_host)
        )

    @property
    def scope(self) -> Scope:
        """The widest at which the real machine is made anew for each config."""
        outer, scope_of = [self.outer(config) for config in self.plan.configs], self.station.system.scope
        is_control = levels.are_alike(config.settings for config in self.plan.configs)
        for scope in ("boot", "runtime"):
            parts = [{name: each[name] for name in each if scope_of(name) == scope} for each in outer]
            if any(parts) and (is_control or not levels.are_alike(parts)):
                return scope
        return "process"

    @property
    def boots_per_round(self) -> int:
        """Of the real machine."""
        scope_of = self.station.system.scope
        if not any(scope_of(name) == "boot" for config in self.plan.configs for name in self.outer(config)):
            return 0
        return sum(not self.why_not_applicable(config) for config in self.plan.configs) if self.scope == "boot" else 1

    def has_boots_left(self) -> bool:
        most = self.station.most_boots
        return not most or self.station.boot_state.boots + self.boots_per_round + 1 <= most

    def sittings(
        self, pending: Mapping[str, Sequence[Config]], order: Sequence[Config], position: RoundAttempt
    ) -> Generator[Sitting, None, None]:
        """`pending` has each workload's configs in its own random order; `order` is that of the boots."""
        if unbuilt := {each.name: mishap for each in order if self.supply and (mishap := self.supply.failure(each))}:
            yield Sitting(list(pending), unbuilt)
            return
        for configs in [[config] for config in order] if self.scope == "boot" else [order]:
            try:
                self._boot(configs[0], position)
            except ConfigFailureError as error:
                yield Sitting(list(pending), {config.name: error.failure for config in configs})
                continue
            losses = self.station.losses
            for workloads, together in self._switches(pending, configs):
                try:
                    with self.station.switched(self.outer(together[0])) as state:
                        yield from self._seated(workloads, together, state)
                except ConfigFailureError as error:
                    yield Sitting(workloads, {config.name: error.failure for config in together})
                # What is left gets another boot.
                if self.station.losses > losses:
                    break

    def _boot(self, config: Config, position: RoundAttempt) -> None:
        station, purpose = self.station, config.name if self.scope == "boot" else "the machine"
        if station.loader and not (self._keeps_boots and station.is_in(purpose)):
            built = self.supply.delivery(config).kernel if self.supply and not self._target.guest else None
            self.drop_guests()
            station.boot(self.outer(config), purpose, position, built)

    def drop_guests(self) -> None:
        self._running.close()
        self._kept = {}

    def _switches(
        self, pending: Mapping[str, Sequence[Config]], configs: Sequence[Config]
    ) -> list[tuple[Sequence[str], Sequence[Config]]]:
        if self.scope != "runtime":
            return [(list(pending), configs)]
        if self._guests:
            return [(list(pending), [config]) for config in configs]
        # A switch is cheap, so the trials that are compared follow each other directly.
        return [([workload], [config]) for workload, own in pending.items() for config in own]

    def _seated(
        self, workloads: Sequence[str], configs: Sequence[Config], state: Mapping[str, str]
    ) -> Iterator[Sitting]:
        station, settings = self.station, self.outer(configs[0])
        if self._guests:
            yield from self._in_guests(self._guests, workloads, configs, state)
            return
        # The CPUs that are online may have changed.
        station.connection.agent.greet()
        builds = self.supply.deploy(configs, self._run_id) if self.supply else {}
        around = Surroundings(
            state,
            partial(station.problem_with, settings),
            station.console,
            station.explain,
            station.connection.root,
            builds,
        )
        bench = TrialExecutor(station.connection.agent, self.plan.configs, around)
        if not state:
            bench.expect_state(self.machine.state)
        yield Sitting(workloads, {config.name: bench for config in configs})

    def _guest_bench(
        self, guest: RunningGuest, config: Config, host_state: Mapping[str, str]
    ) -> TrialExecutor | ConfigFailure:
        def problem() -> str | None:
            on_host = self.station.problem_with(self.outer(config))
            return guest.problem() or (on_host and f"on the host, {on_host}")

        if guest.failure:
            return guest.failure
        state = guest.state | {levels.HOST + name: value for name, value in host_state.items()}
        try:
            if self.inner(config).get("smt"):
                guest.agent.greet()
            builds = {each.name: BUILD for each in self.plan.configs if self.supply and not self.supply.is_kernel}
            around = Surroundings(state, problem, guest.console, guest.explain, builds=builds)
            return TrialExecutor(guest.agent, self.plan.configs, around)
        except AgentLostError as loss:
            return guest.explain(loss, booting=True)

    def _fittings(self, config: Config) -> BootSpec:
        if not self.supply:
            return BootSpec(self.inner(config))
        delivery = self.supply.delivery(config)
        return BootSpec(self.inner(config), delivery.kernel, None if delivery.kernel else delivery.built.files)

    def _in_guests(
        self, guests: GuestLauncher, workloads: Sequence[str], configs: Sequence[Config], host_state: Mapping[str, str]
    ) -> Iterator[Sitting]:
        # Configs that differ only per process share a guest, and take their turns inside it.
        apart = levels.are_apart(config.settings for config in self.plan.configs)
        tenants = [[config] for config in configs] if apart else [configs]
        room = MEMORY_SHARE * MachineInspector(self.station.connection.agent).available_memory()
        at_once = max(int(room // (guests.command.guest.memory + QEMU_MEMORY)), 1)
        for first in range(0, len(tenants), at_once):
            batch = tenants[first : first + at_once]
            alive = {name for name, bench in self._kept.items() if isinstance(bench, TrialExecutor) and not bench.loss}
            if not (self._kept.keys() == alive == {config.name for each in batch for config in each}):
                self.drop_guests()
                self._tell(f"booting {len(batch)} guests" if len(batch) > 1 else "booting a guest")
                running = self._running.enter_context(guests.booted([self._fittings(each[0]) for each in batch]))
                for guest, each in zip(running, batch, strict=True):
                    bench = self._guest_bench(guest, each[0], host_state)
                    self._kept |= {config.name: bench for config in each}
            try:
                yield Sitting(workloads, self._kept)
            finally:
                if not self._keeps_boots:
                    self.drop_guests()
