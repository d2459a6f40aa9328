"""The trial runner: rounds until the stop rule says enough, with every trial stored as it ends."""

import time
import uuid
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from kerncost.analysis.samples import Samples, counted
from kerncost.errors import InputError
from kerncost.experiment.bench import Bench, Outcome, Seat
from kerncost.experiment.benchmark_trials import BenchmarkTrials
from kerncost.experiment.command_trials import CommandTrials
from kerncost.experiment.evidence import gather
from kerncost.experiment.probe_trials import ProbeTrials
from kerncost.experiment.releases import install_release
from kerncost.experiment.repeats import repeated
from kerncost.experiment.schedule import configs_to_run, round_rng, shuffled
from kerncost.experiment.stage import Sitting, Stage
from kerncost.experiment.stopping import Forecast, StopRule
from kerncost.history import Point
from kerncost.model import EVIDENCE_ROUND, Config, LogKind, Machine, Round, Run, Status, StopReason, Trial
from kerncost.plan.resolve import Plan, resolve
from kerncost.plan.workloads import AnyWorkload
from kerncost.settings.mitigations import FACT_PREFIX
from kerncost.source.origin import Origin
from kerncost.source.repository import Repository
from kerncost.store.store import Store
from kerncost.targets.itinerary import Position
from kerncost.version import __version__
from kerncost.workloads.commands import Command
from kerncost.workloads.probes import Probe

# With any of these changed, new trials would not be samples of the same thing as the stored ones.
_SAME_ON_RESUME = (
    "kernel",
    "kernel_build",
    "microcode",
    "cmdline",
    "clocksource",
    "smt",
    "host.",
    "peer.",
    FACT_PREFIX,
)


@dataclass(frozen=True)
class Progress:
    # Empty until the run is stored.
    run: str
    round: int
    workload: str
    elapsed: float
    # At most; None until there is something to go by.
    seconds_left: float | None
    # Given once, after the first rounds.
    forecast: Forecast | None = None
    # What is being done to the machine, if no workload is running.
    step: str = ""
    # What a sweep or a bisection turns to next.
    news: str = ""


OnProgress = Callable[[Progress], None]


class _Reporter:
    def __init__(self, on_progress: OnProgress) -> None:
        self._on_progress = on_progress
        self.current: Callable[[], Progress] = lambda: Progress("", 0, "", 0, None)

    def __call__(self, **news: Any) -> None:
        self._on_progress(replace(self.current(), **news))

    def step(self, text: str) -> None:
        self(step=text)


def _trials_for(workload: AnyWorkload, stage: Stage) -> ProbeTrials | CommandTrials | BenchmarkTrials:
    if isinstance(workload, Probe):
        return ProbeTrials(workload, after_reboots=stage.scope == "boot")
    if isinstance(workload, Command):
        return CommandTrials(workload)
    return BenchmarkTrials(workload, replace(stage.cast, cpus=stage.machine.state["cpu_count"]))


class _Runner:
    def __init__(self, plan: Plan, run: Run, stored: Sequence[Trial], stage: Stage, store: Store, report: _Reporter):
        self._plan, self._run, self._stage, self._store, self._report = plan, run, stage, store, report
        self._rounds = list(run.rounds)
        self._samples = Samples(run, counted(run, stored))
        self._stop_rule = StopRule(plan, self._samples, self._rounds)
        self._stored = stored
        self._elapsed = run.seconds
        # The time between rounds is spent from the budget too.
        self._mark = time.monotonic()
        stage.machine = run.machines[plan.target.name]
        self._trials_of = {each.name: _trials_for(each, stage) for each in plan.workloads}
        self._has_evidence = {(each.workload, each.config) for each in stored if each.round == EVIDENCE_ROUND}
        self._kept_logs: set[tuple[LogKind, str]] = set()
        report.current = self._progress

    def run_to_the_end(self) -> None:
        station = self._stage.station
        if untested := self._stage.machine.state.get("untested"):
            self._report.step(f"warning: kerncost's support for {untested} has been tested only on scripted hosts")
        station.begin(self._run.id, str(self._store.path.absolute()))
        # A round that the controller's own reboot has cut in two goes on; any other is done again.
        begun = station.itinerary.position
        if begun and begun.round > len(self._rounds):
            self._mark -= max(time.time() - begun.started, 0)
            self._build_for(begun.round)
            self._run_round(begun)
        while not (reason := self._reason_to_stop()):
            number = len(self._rounds) + 1
            attempt = max((trial.attempt for trial in self._stored if trial.round == number), default=0) + 1
            self._build_for(number)
            self._run_round(Position(number, attempt, time.time() - (time.monotonic() - self._mark)))
        self._stage.drop_guests()
        station.give_back()
        self._store.finish(self._run.id, reason)
        if self._stage.supply:
            self._stage.supply.discard_layouts()

    def _build_for(self, number: int) -> None:
        """Building is not spent from the budget, or a first build would leave none."""
        if self._stage.supply:
            plan = self._plan
            left = {each.name for own in plan.workloads for each in configs_to_run(plan, self._samples, own.name)}
            self._mark += self._stage.supply.prepare([each for each in plan.configs if each.name in left], number)

    def _reason_to_stop(self) -> StopReason | None:
        return self._stop_rule.reason_to_stop(self._elapsed) or (
            None if self._stage.has_boots_left() else StopReason.BOOTS
        )

    def _run_round(self, position: Position) -> None:
        self._report(forecast=self._stop_rule.forecast(self._elapsed))
        trials = [each for each in self._stored if (each.round, each.attempt) == (position.round, position.attempt)]
        with closing(self._outcomes(position, {(each.workload, each.config) for each in trials})) as batches:
            for workload, outcomes in batches:
                ended = [self._trial(outcome, workload, position) for outcome in outcomes]
                self._store.add_trials(self._run.id, ended)
                trials += [replace(trial, log="", repeats={}) for trial in ended]
        done = Round(position.round, position.attempt, time.monotonic() - self._mark)
        self._store.add_round(self._run.id, done)
        self._rounds.append(done)
        self._samples.add(trials)
        self._elapsed += done.seconds
        self._mark += done.seconds

    def _progress(self) -> Progress:
        in_round = time.monotonic() - self._mark
        if self._rounds:
            left = self._stop_rule.rounds_left(self._elapsed) * self._stop_rule.seconds_per_round
        else:
            left = 0 if self._plan.rounds else self._plan.budget_seconds
        seconds_left = max(left - in_round, 0) if left else None
        return Progress(self._run.id, len(self._rounds) + 1, "", self._elapsed + in_round, seconds_left)

    def _outcomes(
        self, position: Position, done: set[tuple[str, str]]
    ) -> Generator[tuple[str, list[Outcome]], None, None]:
        pending: dict[str, list[Config]] = {}
        for workload in (each.name for each in self._plan.workloads):
            reasons = [
                (each, self._stage.shortfall.skipped.get(workload) or self._stage.why_not_applicable(each))
                for each in configs_to_run(self._plan, self._samples, workload)
            ]
            for config, reason in reasons:
                if reason and (workload, config.name) not in done:
                    yield workload, [Outcome(config, status=Status.SKIP, reason=reason)]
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
    ) -> Iterator[tuple[str, list[Outcome]]]:
        for workload in sitting.workloads:
            self._report(workload=workload)
            places = [
                (each, sitting.benches[each.name]) for each in pending.get(workload, []) if each.name in sitting.benches
            ]
            if failed := [Outcome(config).suffer(place) for config, place in places if not isinstance(place, Bench)]:
                yield workload, failed
            if seats := [(config, place) for config, place in places if isinstance(place, Bench) and not place.loss]:
                self._keep_logs(seats)
                rng = round_rng(self._plan.seed, number, f"turns of {workload}")
                run_once = partial(self._trials_of[workload].run, number=number, rng=rng)
                times = self._plan.source.repeats if self._plan.source else 1
                for outcomes in run_once(seats) if times == 1 else [repeated(run_once, seats, times)]:
                    yield workload, outcomes
                self._gather_evidence(workload, seats)

    def _keep_logs(self, seats: Sequence[Seat]) -> None:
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

    def _gather_evidence(self, workload: str, seats: Sequence[Seat]) -> None:
        """Once for each config, after trials that are timed."""
        for seat in seats if self._plan.evidence or self._plan.profile else ():
            if (workload, seat[0].name) not in self._has_evidence and not seat[1].loss:
                self._has_evidence.add((workload, seat[0].name))
                outcome = gather(self._plan, workload, seat, partial(self._run_alone, workload, seat))
                self._store.add_trials(self._run.id, [self._trial(outcome, workload, Position(EVIDENCE_ROUND, 1, 0))])

    def _run_alone(self, workload: str, seat: Seat) -> Outcome:
        ((outcome,),) = self._trials_of[workload].run([seat], 1, round_rng(self._plan.seed, EVIDENCE_ROUND, workload))
        return outcome

    def _trial(self, outcome: Outcome, workload: str, position: Position) -> Trial:
        if self._stage.supply:
            self._stage.supply.label(outcome)
        measured: dict[str, Any] = vars(outcome) | {"config": outcome.config.name}
        where = self._plan.target.name
        return Trial(**measured, target=where, workload=workload, round=position.round, attempt=position.attempt)


def _without(pending: Mapping[str, list[Config]], done: set[tuple[str, str]]) -> dict[str, list[Config]]:
    left = {workload: [each for each in own if (workload, each.name) not in done] for workload, own in pending.items()}
    return {workload: configs for workload, configs in left.items() if configs}


def _stage_for(plan: Plan, report: _Reporter, repository: Repository | None) -> Stage:
    origin = Origin(plan, repository) if plan.source else None
    if origin:
        install_release(plan, origin, report.step)
    return Stage(plan, report.step, origin)


def start(
    plan: Plan, store: Store, on_progress: OnProgress, point: Point | None = None, repository: Repository | None = None
) -> str:
    """Runs a plan to its end, and returns the id of the stored run."""
    run_id, report = str(uuid.uuid4()), _Reporter(on_progress)
    if plan.source:
        origin = Origin(plan, repository)
        plan, repository = origin.pinned(plan), origin.repository
    with store.claim(run_id), _stage_for(plan, report, repository) as stage:
        if stage.supply and not point:
            stage.supply.check_patches()
        stage.open(run_id)
        run = Run(
            id=run_id,
            name=plan.name,
            started=datetime.now(UTC),
            seed=plan.seed,
            baseline=plan.baseline,
            configs=plan.configs,
            workloads=plan.workloads,
            machines={plan.target.name: stage.machine},
            plan=plan.document,
            plan_text=plan.text,
            version=__version__,
        )
        store.add_run(run, point=point)
        _Runner(plan, run, [], stage, store, report).run_to_the_end()
    return run_id


def _obstacle_to_resuming(run: Run, plan: Plan, now: Machine) -> str | None:
    then = run.machines[plan.target.name]
    if then.id != now.id:
        return f"it began on another machine ({then.state['hostname']}, {then.state['cpu']})"
    for fact in sorted(then.state.keys() | now.state.keys()):
        if fact.startswith(_SAME_ON_RESUME) and then.state.get(fact) != now.state.get(fact):
            return f"{fact} was {then.state.get(fact)!r} and is now {now.state.get(fact)!r}"
    for stored, current in zip(run.workloads, plan.workloads, strict=True):
        if stored.definition != current.definition:
            return f"this version of kerncost measures {stored.name} in another way"
    return None


def resume(run_id: str, store: Store, on_progress: OnProgress) -> None:
    """Goes on with a run. The round that was cut short is done again whole."""
    with store.claim(run_id):
        run, trials = store.load(run_id)
        if run.stop_reason:
            return
        plan = resolve(run.plan, source=f"run {run.short_id}", folder=Path())
        report = _Reporter(on_progress)
        with _stage_for(plan, report, None) as stage:
            stage.open(run_id)
            # A run that goes on after its own reboot is in a test boot, and unlike the default on purpose.
            if not stage.station.continuing and (obstacle := _obstacle_to_resuming(run, plan, stage.machine)):
                raise InputError(f"run {run.short_id} cannot go on here: {obstacle}")
            _Runner(plan, run, trials, stage, store, report).run_to_the_end()
