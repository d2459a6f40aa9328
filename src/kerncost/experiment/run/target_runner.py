"""Runs one target's trials of each round, and stores each as it ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from kerncost.analysis.samples import Samples
from kerncost.experiment.run.kernel_recorder import KernelRecorder
from kerncost.experiment.run.other_load import OtherLoad
from kerncost.experiment.run.profiler import Profiler
from kerncost.experiment.run.progress import ProgressReporter
from kerncost.experiment.run.schedule import (
    PendingTrials,
    configs_by_boot,
    configs_to_run,
    groups_in_boot,
    round_rng,
    trial_order,
)
from kerncost.experiment.run.session import ActiveConfigs, TargetSession
from kerncost.experiment.run.stop_rule import StopRule
from kerncost.experiment.trials.benchmark.trials import BenchmarkTrials
from kerncost.experiment.trials.commands import CommandTrials, SlicedTrials
from kerncost.experiment.trials.evidence import gather_evidence
from kerncost.experiment.trials.executor import ActiveConfig, WorkloadTrials
from kerncost.experiment.trials.observations import ObservationTrials
from kerncost.experiment.trials.outcome import TrialOutcome
from kerncost.experiment.trials.outside_work import OutsideWork
from kerncost.experiment.trials.probes import ProbeTrials
from kerncost.experiment.trials.repeats import run_repeats
from kerncost.formats.shell import variables_in
from kerncost.model.inputs import INPUTS_UNCHECKED, InputHistory
from kerncost.model.runs import EVIDENCE_ROUND, Config, LogKind, Status, Trial
from kerncost.plan.resolve import Plan
from kerncost.plan.sections.workloads import AnyWorkload, shell_lines_of
from kerncost.settings import levels
from kerncost.store.store import Store
from kerncost.targets.failures import ConfigFailure, ConfigFailureError
from kerncost.targets.machine.boot_state import RoundAttempt, restart_command
from kerncost.workloads.commands import Command
from kerncost.workloads.observations import Observation
from kerncost.workloads.probes import Probe


def _may_miss_a_server(workload: AnyWorkload, plan: Plan) -> bool:
    """True if the configs differ in a per-process setting, which would not reach a server that does the work."""
    if plan.target.guest or not workload.metrics:
        return False
    # A variable that the command names is an argument to it.
    arguments = {f"env.{name}" for name in variables_in(" ".join(shell_lines_of(workload)))}
    return not levels.are_identical(
        {name: value for name, value in levels.for_process(config.settings).items() if name not in arguments}
        for config in plan.configs
    )


def _trials_for(workload: AnyWorkload, session: TargetSession) -> WorkloadTrials:
    """Returns what runs the trials of a workload."""
    if isinstance(workload, Probe):
        return ProbeTrials(workload, after_reboots=session.backend.scope == "boot")
    if isinstance(workload, Observation):
        return ObservationTrials(workload)
    outside_work = OutsideWork() if _may_miss_a_server(workload, session.plan) else None
    if isinstance(workload, Command):
        trials_class = SlicedTrials if workload.in_slices else CommandTrials
        return trials_class(workload, session.plan.target.scratch, outside_work)
    machines = replace(session.machines, cpus=session.description.state["cpu_count"])
    return BenchmarkTrials(workload, machines, outside_work)


@dataclass
class _RoundInProgress:
    """The trials that a round has had so far, and those that it is to have."""

    attempt: RoundAttempt
    trials: list[Trial]
    planned: dict[str, list[Config]] = field(default_factory=dict)

    def configs_without_trial(self, workload: str, configs: Sequence[Config]) -> list[Config]:
        finished = {trial.config for trial in self.trials if trial.workload == workload}
        return [config for config in configs if config.name not in finished]

    def pending(self) -> PendingTrials:
        left = {workload: self.configs_without_trial(workload, configs) for workload, configs in self.planned.items()}
        return {workload: configs for workload, configs in left.items() if configs}


class TargetRunner:
    """Runs the trials of one target. The run calls `begin`, then `build` and `run_round` for each round, then `end`."""

    def __init__(
        self,
        session: TargetSession,
        samples: Samples,
        stop_rule: StopRule,
        stored: Sequence[Trial],
        store: Store,
        reporter: ProgressReporter,
        profiler: Profiler | None = None,
    ) -> None:
        """`stored` are the trials that a resumed run has had."""
        self._session, self._backend, self._plan = session, session.backend, session.plan
        self._samples, self._run, self._store, self._reporter = samples, samples.run, store, reporter
        self._stop_rule = stop_rule
        target = self._plan.target.name
        self._stored = [trial for trial in stored if trial.target == target]
        # A resumed run may be in a test boot, and so goes by what was found at its start.
        session.description = self._run.machines[target]
        self._trials_of = {workload.name: _trials_for(workload, session) for workload in self._plan.workloads}
        if profiler:
            self._trials_of = profiler.wrap(self._trials_of, session)
        self._has_evidence = {(trial.workload, trial.config) for trial in self._stored if trial.purpose == "evidence"}
        self._stored_logs: set[tuple[LogKind, str]] = set()
        self._kernels = KernelRecorder(self._plan, self._backend, self._stored)
        self._other_load = OtherLoad(is_remote=self._plan.target.real.is_remote)
        # A probe on a real machine sees for itself whether it gets its CPU. An observed service is another program.
        unwatched = (Observation,) if self._backend.is_guest else (Observation, Probe)
        self._needs_load = {workload.name for workload in self._plan.workloads if not isinstance(workload, unwatched)}
        history = InputHistory(self._run, target, self._stored)
        session.inputs.continue_from(history.latest())
        # A run that the first release began has no record of its inputs.
        self._are_inputs_unchecked = (
            bool(self._run.rounds) and not history.is_recorded and any(session.inputs.record.values())
        )

    def begin(self) -> None:
        """Starts the machine's journal and guard, and installs the kernels that configs name."""
        if untested := self._session.description.state.get("untested"):
            text = f"kerncost's support for {untested} has been tested only on scripted hosts"
            self._reporter.report_step(text, "warning")
        # A run that reboots its own machine needs these to build as before.
        variables = self._session.builds.variables() if self._session.builds else {}
        resume_command = restart_command(["resume", self._run.id, "--store", str(self._store.location)], variables)
        self._backend.machine.begin(self._run.id, resume_command)
        self._backend.machine.install_kernels()

    def _configs_due(self, workload: str, round_number: int) -> list[Config]:
        """Returns the round's configs under which a workload is neither given up nor finished."""
        configs, target = configs_to_run(self._plan, self._samples, workload), self._plan.target.name
        if shares := self._plan.shares:
            drawn = [config for pair in shares.pairs_in_round(round_number) for config in pair]
            # A group that cannot matter is noted at once, by skipping the config in which it alone is on.
            skipped = [config for config in map(shares.only, shares.groups) if self._session.why_not_applicable(config)]
            configs = [config for config in configs if config in drawn or config in skipped]
        return [config for config in configs if (target, workload, config.name) not in self._stop_rule.finished]

    def _configs_in_round(self, round_number: int) -> list[Config]:
        due = [self._configs_due(workload.name, round_number) for workload in self._plan.workloads]
        return [config for config in self._plan.configs if any(config in configs for configs in due)]

    def has_boots_left(self, round_number: int) -> bool:
        """True if `max_boots` allows this round."""
        return self._session.has_boots_left(len(self._configs_in_round(round_number)))

    def build(self, round_number: int) -> None:
        """Builds what the round needs."""
        if builds := self._session.builds:
            builds.prepare(self._configs_in_round(round_number), round_number)

    def end(self) -> None:
        """Stops any guests, and restores the real machine."""
        self._backend.stop_systems()
        self._backend.machine.restore()

    def run_round(self, attempt: RoundAttempt) -> list[Trial]:
        """Runs the trials that the round lacks, and returns all that it has, without logs and repeats."""
        earlier = [trial for trial in self._stored if (trial.round, trial.attempt) == (attempt.round, attempt.attempt)]
        current = _RoundInProgress(attempt, earlier)
        for workload in self._plan.workloads:
            self._plan_workload(current, workload.name)
        boot_order = trial_order(self._plan, self._plan.configs, attempt.round, "")
        # There is another pass if a build fails or a machine is lost: what had not begun then gets another boot.
        while pending := current.pending():
            order = [config for config in boot_order if any(config in configs for configs in pending.values())]
            if failures := self._session.builds and self._session.builds.failures(order):
                self._run_workloads(current, list(pending), failures)
                continue
            for configs in configs_by_boot(order, self._backend.scope):
                self._run_boot(current, pending, configs)
        return current.trials

    def _plan_workload(self, current: _RoundInProgress, workload: str) -> None:
        """Draws the order of a workload's configs, and skips those that cannot matter."""
        applicable = []
        for config in self._configs_due(workload, current.attempt.round):
            reason = self._session.unmet.skipped.get(workload) or self._session.why_not_applicable(config)
            if not reason:
                applicable.append(config)
            elif current.configs_without_trial(workload, [config]):
                self._record(current, workload, [TrialOutcome(config, status=Status.SKIP, reason=reason)])
        fewest = 1 if workload in self._plan.tests else self._plan.fewest_configs
        if len(applicable) >= fewest:
            current.planned[workload] = trial_order(self._plan, applicable, current.attempt.round, workload)

    def _run_boot(self, current: _RoundInProgress, pending: PendingTrials, configs: Sequence[Config]) -> None:
        """Boots the real machine if the configs take that, and runs their trials until the machine is lost."""
        backend = self._backend
        try:
            backend.boot(configs[0], current.attempt)
            groups = groups_in_boot(pending, configs, backend.scope, in_guests=backend.is_guest)
            batches = [(batch, group.workloads) for group in groups for batch in backend.batches(group.configs)]
        except ConfigFailureError as error:
            self._run_workloads(current, list(pending), {config.name: error.failure for config in configs})
            return
        losses = backend.machine.losses
        for batch, workloads in batches:
            try:
                with self._session.activate(batch) as active:
                    self._run_workloads(current, workloads, active)
            except ConfigFailureError as error:
                self._run_workloads(current, workloads, {config.name: error.failure for config in batch})
            if backend.machine.losses > losses:
                return

    def _run_workloads(self, current: _RoundInProgress, workloads: Sequence[str], active: ActiveConfigs) -> None:
        """Runs the pending trials of the active configs. A config that is not in force gets failed trials."""
        for workload in workloads:
            self._reporter.report_workload(workload)
            failed, ready = [], list[ActiveConfig]()
            for config in current.configs_without_trial(workload, current.planned[workload]):
                executor = active.get(config.name)
                if isinstance(executor, ConfigFailure):
                    failed.append(TrialOutcome(config).fail_with(executor))
                elif executor and not executor.loss:
                    ready.append(ActiveConfig(config, executor))
            if failed:
                self._record(current, workload, failed)
            if ready:
                self._store_logs(ready)
                self._kernels.read(ready)
                self._run_trials(current, workload, ready)
                self._gather_evidence(workload, ready)

    def _run_trials(self, current: _RoundInProgress, workload: str, ready: Sequence[ActiveConfig]) -> None:
        round_number = current.attempt.round
        rng = round_rng(self._plan.seed, round_number, f"turns of {workload}")
        run_once = partial(self._trials_of[workload].run, number=round_number, rng=rng)
        repeats = self._plan.source.repeats if self._plan.source else 1
        for outcomes in run_once(ready) if repeats == 1 else [run_repeats(run_once, ready, repeats)]:
            agent = self._backend.machine.connection.agent
            outcomes[-1].state |= self._session.inputs.files_written(workload, round_number, agent)
            if workload in self._needs_load and not any(active.executor.loss for active in ready):
                outcomes[-1].state |= self._other_load.state_since_last_reading(agent)
            self._record(current, workload, outcomes)

    def _record(self, current: _RoundInProgress, workload: str, outcomes: Sequence[TrialOutcome]) -> None:
        """Stores trials that have ended, and adds them to the round."""
        trials = [self._as_trial(outcome, workload, current.attempt) for outcome in outcomes]
        self._store.add_trials(self._run.id, trials)
        current.trials += [replace(trial, log="", repeats={}) for trial in trials]

    def _store_logs(self, ready: Sequence[ActiveConfig]) -> None:
        """Stores the log of each build and the console of each boot, once."""
        for config, executor in ready:
            readers: dict[tuple[LogKind, str], Callable[[], str]] = {("console", executor.boot or ""): executor.console}
            if self._session.builds:
                build = self._session.builds.build_of(config).cached
                readers["build", build.key] = build.read_log
            for key in readers.keys() - self._stored_logs:
                self._stored_logs.add(key)
                if text := readers[key]():
                    self._store.add_log(self._run.id, *key, text)

    def _gather_evidence(self, workload: str, ready: Sequence[ActiveConfig]) -> None:
        """Runs the workload once more for counters or a profile, if the plan asks and the config has none yet."""
        if not (self._plan.evidence or self._plan.profile):
            return
        for active in ready:
            config, executor = active
            if self._plan.shares and config not in self._plan.shares.ends:
                continue
            if (workload, config.name) not in self._has_evidence and not executor.loss:
                self._has_evidence.add((workload, config.name))
                outcome = gather_evidence(self._plan, workload, active, partial(self._run_alone, workload, active))
                trial = self._as_trial(outcome, workload, RoundAttempt(EVIDENCE_ROUND, 1, 0))
                self._store.add_trials(self._run.id, [trial])

    def _run_alone(self, workload: str, active: ActiveConfig) -> TrialOutcome:
        rng = round_rng(self._plan.seed, EVIDENCE_ROUND, workload)
        ((outcome,),) = self._trials_of[workload].run([active], 1, rng)
        return outcome

    def _as_trial(self, outcome: TrialOutcome, workload: str, attempt: RoundAttempt) -> Trial:
        if self._session.builds:
            self._session.builds.note_build_in(outcome)
        self._kernels.note_in(outcome)
        if self._are_inputs_unchecked:
            outcome.state[INPUTS_UNCHECKED] = "yes"
        return Trial(
            target=self._plan.target.name,
            workload=workload,
            config=outcome.config.name,
            round=attempt.round,
            attempt=attempt.attempt,
            status=outcome.status,
            reason=outcome.reason,
            started=outcome.started,
            values=outcome.values,
            repeats=outcome.repeats,
            calls=outcome.calls,
            state=outcome.state,
            build=outcome.build,
            layout=outcome.layout,
            boot=outcome.boot,
            process=outcome.process,
            log=outcome.log,
        )
