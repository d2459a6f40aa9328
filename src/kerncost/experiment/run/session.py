"""A target opened for a run: its backend, its builds, its peers and its inputs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Self

from kerncost.errors import InputError, PlanError
from kerncost.experiment.run.build_provider import BuildProvider
from kerncost.experiment.run.inputs import RunInputs
from kerncost.experiment.trials.benchmark.requirements import UnmetRequirements, check_requirements
from kerncost.experiment.trials.benchmark.steps import BenchmarkHost
from kerncost.experiment.trials.benchmark.trials import RunMachines
from kerncost.experiment.trials.executor import TrialExecutor
from kerncost.model.inputs import BUILD_OWNER, INPUT_RECORD, InputRecord
from kerncost.model.runs import Config
from kerncost.model.steps import ReportStep
from kerncost.model.targets import Machine
from kerncost.plan.resolve import Plan
from kerncost.settings import process
from kerncost.source.pinned import PinnedSource
from kerncost.targets.backends import BACKENDS, new_connection
from kerncost.targets.backends.setup import RunningSystem, RunSetup
from kerncost.targets.connection.agent import AgentLostError
from kerncost.targets.failures import ConfigFailure
from kerncost.targets.inspection.services import ServiceWatcher
from kerncost.workloads.benchmarks import Benchmark
from kerncost.workloads.commands import Command, to_argv
from kerncost.workloads.observations import Observation
from kerncost.workloads.probes import Probe

# By the name of a config: what starts its trials, or why it is not in force.
ActiveConfigs = Mapping[str, TrialExecutor | ConfigFailure]


def _command_lines(plan: Plan) -> list[str]:
    """Returns all the shell text that a plan runs on its target."""
    lines = [line for custom in plan.customs.values() for line in (custom.set, custom.check)]
    for workload in plan.workloads:
        if isinstance(workload, Command):
            lines += [" ".join(to_argv(line)) for line in workload.lines]
        elif isinstance(workload, Benchmark):
            lines += [workload.preface, *workload.steps.values(), *workload.needs, *workload.client_needs]
    if plan.profile:
        lines.append(plan.profile)
    return lines


class TargetSession:
    """One target, opened for a run or for a look. Leaving its `with` block releases and restores the target."""

    # The target with no settings; and the per-process state that a process gets there. `default_executor` sets both.
    description: Machine
    inherited_state: Mapping[str, str]
    # Set by `connect_peers` and by `read_inputs`.
    machines: RunMachines
    inputs: RunInputs

    def __init__(self, plan: Plan, source: PinnedSource | None, report_step: ReportStep) -> None:
        """Takes a plan with one target, and that plan's source if it has one."""
        self.plan = plan
        self.unmet = UnmetRequirements()
        self.builds = None
        self._run_id = ""
        if source:
            self.builds = BuildProvider(
                plan, source, lambda: self.backend.machine.connection, lambda: self._run_id, report_step
            )
        setup = RunSetup(
            configs=plan.configs,
            baseline=plan.baseline_config,
            customs=plan.customs,
            locate=plan.with_absolute_kernel,
            command_lines=_command_lines(plan),
            needs_libc=any(isinstance(probe, Probe) and probe.kind.group == "libc" for probe in plan.workloads),
            builds=self.builds,
            keeps_boots=bool(plan.source and plan.source.between == "keep"),
            report_step=report_step,
        )
        self.backend = BACKENDS[plan.target.kind](plan.target, setup)
        self._resources = ExitStack()
        self._resources.enter_context(closing(self.backend))
        if self.builds:
            self._resources.enter_context(closing(self.builds))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def open(self, run_id: str) -> None:
        """Takes the target and its peers for a run. Raises InputError if the run could not finish there."""
        self._run_id = run_id
        self.backend.machine.open(run_id)
        with self.default_executor() as executor:
            self.connect_peers(run_id, executor)
            if self.unmet.problems:
                raise InputError("\n".join(self.unmet.problems))
            self.require_enough_boots()
            self.require_services()
            self.read_inputs()

    @contextmanager
    def default_executor(self, *, may_build: bool = True) -> Iterator[TrialExecutor]:
        """Gives the target with no settings, and describes it. The real machine must be open."""
        with self.backend.default_system(may_build=may_build) as (system, description):
            executor = TrialExecutor(system)
            self.description, self.inherited_state = description, executor.inherited_state
            yield executor

    def _add_facts(self, facts: Mapping[str, str]) -> None:
        self.description = Machine(self.description.id, {**self.description.state, **facts})

    def connect_peers(self, run_id: str | None, executor: TrialExecutor) -> None:
        """Connects to the other ends of network tests, and finds what any machine lacks. With no run, it locks none."""
        peers = {}
        for name, target in self.plan.peers.items():
            connection = self._resources.enter_context(closing(new_connection(target, as_root=False)))
            if run_id:
                connection.open()
            else:
                connection.open_read_only()
            peers[name] = BenchmarkHost(target, TrialExecutor(RunningSystem(connection.agent), self.plan.configs), True)
            state = peers[name].executor.inspector.machine().state
            self._add_facts({f"peer.{name}": ", ".join(state[fact] for fact in ("hostname", "cpu", "os", "kernel"))})
        self.machines = RunMachines(run_id or "", self.plan.target, peers, self.description.state["cpu_count"])
        benchmarks = [workload for workload in self.plan.workloads if isinstance(workload, Benchmark)]
        self.unmet = check_requirements(benchmarks, self.machines, executor)

    def read_inputs(self) -> InputRecord:
        """Reads what the builds, boots and workloads depend on, and adds that to the target's description."""
        self.inputs = RunInputs(self.plan, self.backend.machine.connection.agent)
        record = self.inputs.record
        if self.builds:
            record[BUILD_OWNER] = self.builds.inputs()
        self._add_facts({INPUT_RECORD: json.dumps(record)})
        return record

    def why_not_applicable(self, config: Config) -> str | None:
        """Returns why a config cannot matter on this target, if it cannot."""
        if shares := self.plan.shares:
            return shares.why_skipped(config, self._why_cannot_matter)
        return self._why_cannot_matter(config)

    def _why_cannot_matter(self, config: Config) -> str | None:
        reason = process.why_not_applicable(config.settings, self.plan.baseline_config.settings, self.inherited_state)
        return reason or self.backend.why_not_applicable(config)

    @property
    def boots_per_round(self) -> int:
        """How often one round reboots the real machine."""
        backend, configs = self.backend, self.plan.configs
        names = {name for config in configs for name in backend.machine_settings(config)}
        if not any(backend.machine.system.scope(name) == "boot" for name in names):
            return 0
        if backend.scope != "boot":
            return 1
        if self.plan.shares:
            return self.plan.shares.configs_per_round
        return sum(not self.why_not_applicable(config) for config in configs)

    def require_enough_boots(self) -> None:
        """Raises PlanError if `max_boots` is too low for the plan's rounds and the boot back to the default."""
        max_boots = self.backend.machine.max_boots
        needed = (self.plan.rounds or 1) * self.boots_per_round + 1
        if max_boots and needed > max_boots:
            raise PlanError(
                f"the plan needs {needed} boots, but the target's max_boots is {max_boots}. "
                "Raise that, or use fewer rounds."
            )

    def require_services(self) -> None:
        """Raises InputError if a service that the plan observes is not running."""
        for workload in self.plan.workloads:
            if isinstance(workload, Observation):
                ServiceWatcher(self.backend.machine.connection.agent, workload.service).read()

    def has_boots_left(self, configs: int) -> bool:
        """True if `max_boots` allows another round of so many configs, and the boot back to the default."""
        machine = self.backend.machine
        if not machine.max_boots:
            return True
        return machine.boot_state.boots + min(self.boots_per_round, configs) + 1 <= machine.max_boots

    def _new_executor(self, system: RunningSystem) -> TrialExecutor | ConfigFailure:
        try:
            executor = TrialExecutor(system, self.plan.configs, self.description.state if system.is_unchanged else None)
            if "advice" in self.plan.document:
                executor.record_flaws()
            return executor
        except AgentLostError as loss:
            if not system.explain_loss:
                raise
            return system.explain_loss(loss)

    @contextmanager
    def activate(self, configs: Sequence[Config]) -> Iterator[ActiveConfigs]:
        """Puts configs in force for the block. Those on one system share an executor. Raises ConfigFailureError."""
        with self.backend.activate(configs) as systems:
            running = dict.fromkeys(system for system in systems.values() if isinstance(system, RunningSystem))
            executors = {system: self._new_executor(system) for system in running}
            yield {
                name: executors[system] if isinstance(system, RunningSystem) else system
                for name, system in systems.items()
            }
