"""One target's part of each round, with every trial stored as it ends."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from kerncost.analysis.samples import Samples
from kerncost.experiment.run.progress import Reporter
from kerncost.experiment.run.schedule import configs_to_run, round_rng, shuffled
from kerncost.experiment.run.session import Sitting, TargetSession
from kerncost.experiment.trials.benchmarks import BenchmarkTrials
from kerncost.experiment.trials.commands import CommandTrials, SlicedTrials
from kerncost.experiment.trials.evidence import gather
from kerncost.experiment.trials.executor import ActiveConfig, TrialExecutor, TrialOutcome
from kerncost.experiment.trials.outside_work import OutsideWork
from kerncost.experiment.trials.probes import ProbeTrials
from kerncost.experiment.trials.repeats import repeated
from kerncost.formats.shell import variables_in
from kerncost.model.inputs import UNCHECKED, InputHistory
from kerncost.model.runs import EVIDENCE_ROUND, Config, LogKind, Status, Trial
from kerncost.plan.resolve import Plan
from kerncost.plan.sections.workloads import AnyWorkload, lines_of
from kerncost.settings import levels
from kerncost.store.store import Store
from kerncost.targets.machine.boot_state import RoundAttempt, own_command
from kerncost.workloads.commands import Command
from kerncost.workloads.probes import Probe


def _needs_reach(workload: AnyWorkload, plan: Plan) -> bool:
    """True if the configs differ in a per-process setting that must reach whoever does the work."""
    if plan.target.guest or not workload.metrics:
        return False
    # A variable that the command names is an argument to it.
    named = {f"env.{name}" for name in variables_in(" ".join(lines_of(workload)))}
    per_process = (levels.for_process(config.settings) for config in plan.configs)
    return not levels.are_alike({name: own[name] for name in own.keys() - named} for own in per_process)


def _trials_for(workload: AnyWorkload, stage: TargetSession) -> ProbeTrials | CommandTrials | BenchmarkTrials:
    if isinstance(workload, Probe):
        return ProbeTrials(workload, after_reboots=stage.scope == "boot")
    outside_work = OutsideWork() if _needs_reach(workload, stage.plan) else None
    if isinstance(workload, Command):
        kind = SlicedTrials if workload.in_slices else CommandTrials
        return kind(workload, stage.plan.target.scratch, outside_work)
    return BenchmarkTrials(workload, replace(stage.cast, cpus=stage.machine.state["cpu_count"]), outside_work)


class TargetRunner:
    def __init__(
        self, stage: TargetSession, samples: Samples, stored: Sequence[Trial], store: Store, report: Reporter
    ) -> None:
        self._plan, self._run, self._samples = stage.plan, samples.run, samples
        self._stage, self._store, self._report = stage, store, report
        self._stored = [each for each in stored if each.target == self._plan.target.name]
        stage.machine = self._run.machines[self._plan.target.name]
        self._trials_of = {each.name: _trials_for(each, stage) for each in self._plan.workloads}
        self._has_evidence = {(each.workload, each.config) for each in self._stored if each.round == EVIDENCE_ROUND}
        self._kept_logs: set[tuple[LogKind, str]] = set()
        earlier = InputHistory(self._run, self._plan.target.name, self._stored)
        stage.inputs.go_on_from(earlier.latest())
        # A run that an earlier version began has no record of its inputs.
        self._is_unchecked = bool(self._run.rounds) and not earlier.is_recorded and any(stage.inputs.record.values())

    def begin(self) -> None:
        if untested := self._stage.machine.state.get("untested"):
            self._report.step(f"warning: kerncost's support for {untested} has been tested only on scripted hosts")
        # A run that reboots its own machine needs these to build as before.
        variables = self._stage.supply.variables() if self._stage.supply else {}
        resume = own_command(["resume", self._run.id, "--store", str(self._store.place)], variables)
        self._stage.station.begin(self._run.id, resume)
        self._stage.station.install_kernels()

    def build_for(self, number: int) -> None:
        if self._stage.supply:
            plan = self._plan
            left = {each.name for own in plan.workloads for each in configs_to_run(plan, self._samples, own.name)}
            self._stage.supply.prepare([each for each in plan.configs if each.name in left], number)

    def run_round(self, position: RoundAttempt) -> list[Trial]:
        trials = [each for each in self._stored if (each.round, each.attempt) == (position.round, position.attempt)]
        with closing(self._outcomes(position, {(each.workload, each.config) for each in trials})) as batches:
            for workload, outcomes in batches:
                ended = [self._trial(outcome, workload, position) for outcome in outcomes]
                self._store.add_trials(self._run.id, ended)
                trials += [replace(trial, log="", repeats={}) for trial in ended]
        return trials

    def end(self) -> None:
        self._stage.drop_guests()
        self._stage.station.give_back()

    def _outcomes(
        self, position: RoundAttempt, done: set[tuple[str, str]]
    ) -> Generator[tuple[str, list[TrialOutcome]], None, None]:
        pending: dict[str, list[Config]] = {}
        for workload in (each.name for each in self._plan.workloads):
            reasons = [
                (each, self._stage.shortfall.skipped.get(workload) or self._stage.why_not_applicable(each))
                for each in configs_to_run(self._plan, self._samples, workload)
            ]
            for config, reason in reasons:
                if reason and (workload, config.name) not in done:
                    yield workload, [TrialOutcome(config, status=Status.SKIP, reason=reason)]
            applicable = [config for config, reason in reasons if not reason]
            if len(applicable) >= (1 if workload in self._plan.tests else self._plan.fewest_configs):
                pending[workload] = shuffled(applicable, round_rng(self._plan.seed, position.round, workload))
        boot_order = shuffled(self._plan.configs, round_rng(self._plan.seed, position.round, ""))
        # More than one pass only if a machine is lost: the workloads that had not begun get another boot.
        while pending := _without(pending, done):
            order = [config for config in boot_order if any(config in own for own in pending.values())]
            with closing(self._stage.sittings(pending, order, position)) as sittings:
                for sitting in sittings:
                    for workload, outcomes in self._sit(sitting, _without(pending, done), position.round):
                        done |= {(workload, outcome.config.name) for outcome in outcomes}
                        yield workload, outcomes

    def _sit(
        self, sitting: Sitting, pending: Mapping[str, list[Config]], number: int
    ) -> Iterator[tuple[str, list[TrialOutcome]]]:
        for workload in sitting.workloads:
            self._report(workload=workload)
            places = [
                (each, sitting.benches[each.name]) for each in pending.get(workload, []) if each.name in sitting.benches
            ]
            if failed := [
                TrialOutcome(config).fail_with(place)
                for config, place in places
                if not isinstance(place, TrialExecutor)
            ]:
                yield workload, failed
            if seats := [
                (config, place) for config, place in places if isinstance(place, TrialExecutor) and not place.loss
            ]:
                self._keep_logs(seats)
                rng = round_rng(self._plan.seed, number, f"turns of {workload}")
                run_once = partial(self._trials_of[workload].run, number=number, rng=rng)
                times = self._plan.source.repeats if self._plan.source else 1
                for outcomes in run_once(seats) if times == 1 else [repeated(run_once, seats, times)]:
                    agent = self._stage.station.connection.agent
                    outcomes[-1].state |= self._stage.inputs.files_written(workload, number, agent)
                    yield workload, outcomes
                self._gather_evidence(workload, seats)

    def _keep_logs(self, seats: Sequence[ActiveConfig]) -> None:
        """Of each build and each boot, once."""
        for config, bench in seats:
            logs: dict[tuple[LogKind, str], Callable[[], str]] = {("console", bench.boot or ""): bench.console}
            if self._stage.supply:
                built = self._stage.supply.delivery(config).built
                logs["build", built.key] = built.read_log
            for key in logs.keys() - self._kept_logs:
                self._kept_logs.add(key)
                if text := logs[key]():
                    self._store.add_log(self._run.id, *key, text)

    def _gather_evidence(self, workload: str, seats: Sequence[ActiveConfig]) -> None:
        """Once for each config, after trials that are timed."""
        for seat in seats if self._plan.evidence or self._plan.profile else ():
            if (workload, seat[0].name) not in self._has_evidence and not seat[1].loss:
                self._has_evidence.add((workload, seat[0].name))
                outcome = gather(self._plan, workload, seat, partial(self._run_alone, workload, seat))
                self._store.add_trials(
                    self._run.id, [self._trial(outcome, workload, RoundAttempt(EVIDENCE_ROUND, 1, 0))]
                )

    def _run_alone(self, workload: str, seat: ActiveConfig) -> TrialOutcome:
        ((outcome,),) = self._trials_of[workload].run([seat], 1, round_rng(self._plan.seed, EVIDENCE_ROUND, workload))
        return outcome

    def _trial(self, outcome: TrialOutcome, workload: str, position: RoundAttempt) -> Trial:
        if self._stage.supply:
            self._stage.supply.label(outcome)
        if self._is_unchecked:
            outcome.state[UNCHECKED] = "yes"
        measured: dict[str, Any] = vars(outcome) | {"config": outcome.config.name}
        where = self._plan.target.name
        return Trial(**measured, target=where, workload=workload, round=position.round, attempt=position.attempt)


def _without(pending: Mapping[str, list[Config]], done: set[tuple[str, str]]) -> dict[str, list[Config]]:
    left = {workload: [each for each in own if (workload, each.name) not in done] for workload, own in pending.items()}
    return {workload: configs for workload, configs in left.items() if configs}
