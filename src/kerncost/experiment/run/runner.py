"""The trial runner: rounds until the stop rule says enough, on one target or on several."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from kerncost.analysis.samples import Samples, counted
from kerncost.errors import InputError
from kerncost.experiment.run.leftovers import remove_leftovers
from kerncost.experiment.run.progress import OnProgress, Progress, Reporter
from kerncost.experiment.run.releases import install_release
from kerncost.experiment.run.session import TargetSession
from kerncost.experiment.run.stop_rule import StopRule
from kerncost.experiment.run.target_runner import TargetRunner
from kerncost.experiment.run.target_threads import TargetThreads
from kerncost.model.campaigns import Point
from kerncost.model.inputs import BUILD_OWNER, InputHistory, InputRecord, change_in_words
from kerncost.model.runs import Round, Run, StopReason, Trial
from kerncost.model.targets import Machine
from kerncost.plan.resolve import Plan, resolve
from kerncost.settings.mitigations import FACT_PREFIX
from kerncost.source.pinned import PinnedSource
from kerncost.source.repository import Repository
from kerncost.source.workspace import Workspace
from kerncost.store.store import Store
from kerncost.targets.machine.boot_state import RoundAttempt
from kerncost.temporary import remove_abandoned_folders
from kerncost.version import __version__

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


# Changes a stored plan before it is resumed.
Adapt = Callable[[Mapping[str, Any]], Mapping[str, Any]]


class _Runner:
    """Several targets go round by round together, and stop together."""

    def __init__(self, plan: Plan, run: Run, stored: Sequence[Trial], crew: "_Crew", store: Store, report: Reporter):
        self._plan, self._run, self._stored, self._store, self._report = plan, run, stored, store, report
        self._stages, self._abreast = crew.stages, crew.abreast
        self._rounds = list(run.rounds)
        self._samples = Samples(run, counted(run, stored))
        self._stop_rule = StopRule(plan, self._samples, self._rounds)
        self._elapsed = run.seconds
        # The time between rounds is spent from the budget too.
        self._mark = time.monotonic()
        self._lanes = {
            name: TargetRunner(stage, self._samples, stored, store, report) for name, stage in crew.stages.items()
        }
        report.current = self._progress

    def run_to_the_end(self) -> None:
        self._abreast(lambda name: self._lanes[name].begin())
        # A round that the controller's own reboot has cut in two goes on; any other is done again.
        begun = self._stages[self._plan.target.name].station.boot_state.position
        if begun and begun.round > len(self._rounds):
            self._mark -= max(time.time() - begun.started, 0)
            self._build_for(begun.round)
            self._run_round(begun)
        while not (reason := self._reason_to_stop()):
            number = len(self._rounds) + 1
            attempt = max((trial.attempt for trial in self._stored if trial.round == number), default=0) + 1
            self._build_for(number)
            self._run_round(RoundAttempt(number, attempt, time.time() - (time.monotonic() - self._mark)))
        self._report.current = lambda: replace(self._progress(), round=len(self._rounds))
        self._abreast(lambda name: self._lanes[name].end())
        self._store.finish(self._run.id, reason)
        for supply in (stage.supply for stage in self._stages.values() if stage.supply):
            supply.discard_layouts()

    def _build_for(self, number: int) -> None:
        """Building is not spent from the budget, or a first build would leave none."""
        started = time.monotonic()
        self._abreast(lambda name: self._lanes[name].build_for(number))
        self._mark += time.monotonic() - started

    def _reason_to_stop(self) -> StopReason | None:
        has_boots_left = all(stage.has_boots_left() for stage in self._stages.values())
        return self._stop_rule.reason_to_stop(self._elapsed) or (None if has_boots_left else StopReason.BOOTS)

    def _run_round(self, position: RoundAttempt) -> None:
        self._report(forecast=self._stop_rule.forecast(self._elapsed))
        trials = self._abreast(lambda name: self._lanes[name].run_round(position))
        done = Round(position.round, position.attempt, time.monotonic() - self._mark)
        self._store.add_round(self._run.id, done)
        self._rounds.append(done)
        self._samples.add(chain(*trials))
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


class _Crew(NamedTuple):
    stages: Mapping[str, TargetSession]
    abreast: TargetThreads

    def open(self, run_id: str) -> None:
        """Takes the machines for a run, and removes what killed runs have left on them and here."""
        remove_abandoned_folders()
        self.abreast(lambda name: self.stages[name].open(run_id))
        self.abreast(lambda name: remove_leftovers(self.stages[name].station.connection))


@contextmanager
def _crew_for(plan: Plan, store: Store, report: Reporter, repository: Repository | None) -> Iterator[_Crew]:
    store.check_plan(plan.document, plan.text)
    with ExitStack() as stack:
        machines = {each.target.name: each.target.real.host for each in plan.by_target}
        abreast, stages = stack.enter_context(closing(TargetThreads(machines))), {}
        for each in plan.by_target:
            origin = PinnedSource(each, repository) if each.source else None
            if origin:
                install_release(each, origin, report.step)
            stages[each.target.name] = stack.enter_context(TargetSession(each, report.step, origin))
        yield _Crew(stages, abreast)


def _require_way_back_to(store: Store, stage: TargetSession) -> None:
    if stage.plan.target.real.kind == "local" and stage.station.loader and store.has_password:
        raise InputError(
            "a run that reboots this machine must find its store again, and kerncost writes no password to the disk. "
            "Move it from the address or PGPASSWORD to root's ~/.pgpass."
        )


def start(
    plan: Plan,
    store: Store,
    on_progress: OnProgress,
    point: Point | None = None,
    repository: Repository | None = None,
    run_id: str | None = None,
    check_inputs: Callable[[InputRecord], None] | None = None,
) -> str:
    """Runs a plan to its end, and returns the id of the stored run. `check_inputs` may refuse it at the start."""
    key, report = run_id or str(uuid.uuid4()), Reporter(on_progress)
    if plan.source:
        origin = PinnedSource(plan, repository)
        plan, repository = origin.pinned(plan), origin.repository
        if not point:
            # Before a release is installed, which cannot be undone.
            Workspace(origin, report.step).check_patches(origin.variant(each.settings) for each in plan.configs)
    with store.claim(key), _crew_for(plan, store, report, repository) as crew:
        crew.open(key)
        _require_way_back_to(store, crew.stages[plan.target.name])
        if check_inputs:
            check_inputs(crew.stages[plan.target.name].inputs.record)
        run = Run(
            id=key,
            name=plan.name,
            started=datetime.now(UTC),
            seed=plan.seed,
            baseline=plan.baseline,
            configs=plan.configs,
            workloads=plan.workloads,
            machines={name: stage.machine for name, stage in crew.stages.items()},
            plan=plan.document,
            plan_text=plan.text,
            version=__version__,
        )
        store.add_run(run, point=point)
        _Runner(plan, run, [], crew, store, report).run_to_the_end()
    return key


def _obstacle_to_resuming(run: Run, plan: Plan, target: str, now: Machine) -> str | None:
    then = run.machines[target]
    if then.id != now.id:
        return f"it began on another machine ({then.state['hostname']}, {then.state['cpu']})"
    for fact in sorted(then.state.keys() | now.state.keys()):
        if fact.startswith(_SAME_ON_RESUME) and then.state.get(fact) != now.state.get(fact):
            return f"{fact} was {then.state.get(fact)!r} and is now {now.state.get(fact)!r}"
    for stored, current in zip(run.workloads, plan.workloads, strict=True):
        if stored.definition != current.definition:
            return f"this version of kerncost measures {stored.name} in another way"
    return None


def _changed_inputs(run: Run, trials: Sequence[Trial], stage: TargetSession) -> str | None:
    then = InputHistory(run, stage.plan.target.name, trials).latest()
    if not run.rounds:
        # No trial counts yet, and the workloads' outputs are not yet told from their inputs.
        then = {owner: inputs for owner, inputs in then.items() if owner == BUILD_OWNER}
    change = change_in_words(then, stage.inputs.record)
    return change and f"{change}, so new trials would measure something else. Undo that, or start a new run."


def resume(run_id: str, store: Store, on_progress: OnProgress, adapt: Adapt = dict) -> None:
    """Goes on with a run. The round that was cut short is done again whole."""
    with store.claim(run_id):
        run, trials = store.load(run_id)
        if run.stop_reason:
            return
        document = adapt(store.with_stored_password(run_id, run.plan))
        plan, report = resolve(document, source=f"run {run.short_id}", folder=Path()), Reporter(on_progress)
        with _crew_for(plan, store, report, None) as crew:
            crew.open(run_id)
            # A run that goes on after its own reboot is in a test boot, and unlike the default on purpose.
            for stage in (each for each in crew.stages.values() if not each.station.continuing):
                _require_way_back_to(store, stage)
                obstacle = _obstacle_to_resuming(run, plan, stage.plan.target.name, stage.machine)
                if obstacle := obstacle or _changed_inputs(run, trials, stage):
                    where = f"on {stage.plan.target.name}" if len(crew.stages) > 1 else "here"
                    raise InputError(f"run {run.short_id} cannot go on {where}: {obstacle}")
            _Runner(plan, run, trials, crew, store, report).run_to_the_end()
