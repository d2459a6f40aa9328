"""Starts and resumes runs. Every command that measures goes through here."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from kerncost.analysis.samples import Samples, trials_that_count
from kerncost.errors import InputError
from kerncost.experiment.run.leftovers import remove_leftovers
from kerncost.experiment.run.profiler import Profiler
from kerncost.experiment.run.progress import OnProgress, ProgressReporter
from kerncost.experiment.run.releases import install_release
from kerncost.experiment.run.rounds import RoundLoop
from kerncost.experiment.run.session import TargetSession
from kerncost.experiment.run.stop_rule import StopRule
from kerncost.experiment.run.target_threads import TargetThreads
from kerncost.model.campaigns import Point
from kerncost.model.inputs import BUILD_OWNER, InputHistory, InputRecord, describe_input_changes
from kerncost.model.runs import Run, StopReason, Trial
from kerncost.model.targets import Machine
from kerncost.plan.resolve import Plan, resolve_stored
from kerncost.plan.stopping import Extension, for_new_run
from kerncost.settings.boot_secrets import state_without_boot_secrets
from kerncost.settings.flaws import VULNERABILITY_PREFIX
from kerncost.source.pinned import PinnedSource
from kerncost.source.workspace import Workspace
from kerncost.store.store import Store
from kerncost.temporary import remove_abandoned_folders
from kerncost.version import __version__

# The starts of the facts that must not change. Else new trials would not be samples of the same thing.
_SAME_ON_RESUME = ("kernel", "microcode", "cmdline", "clocksource", "smt", "host.", "peer.", VULNERABILITY_PREFIX)

# Why more time is of no use to a finished run.
_NOTHING_TO_ADD = {
    StopReason.PRECISION: "it has reached its precision. For narrower intervals, give --precision too",
    StopReason.GATE: "more rounds would not change the outcome of its gate",
    StopReason.NOTHING_LEFT: "every comparison has failed or does not apply",
}

# Edits a stored plan before it is resumed, as a lab's worker does to say what each machine is.
EditPlan = Callable[[Mapping[str, Any]], Mapping[str, Any]]


@contextmanager
def _open_targets(
    plan: Plan, source: PinnedSource | None, run_id: str, store: Store, reporter: ProgressReporter
) -> Iterator[tuple[Mapping[str, TargetSession], TargetThreads]]:
    """Takes the plan's targets for a run, and removes what killed runs have left on them and here."""
    store.check_plan(plan.document, plan.text)
    with ExitStack() as stack:
        machine_by_target = {part.target.name: part.target.machine_name for part in plan.by_target}
        threads = stack.enter_context(closing(TargetThreads(machine_by_target)))
        sessions: dict[str, TargetSession] = {}
        for part in plan.by_target:
            if source:
                install_release(part, source, reporter.report_step)
            sessions[part.target.name] = stack.enter_context(TargetSession(part, source, reporter.report_step))
        remove_abandoned_folders()
        threads.on_all(lambda target: sessions[target].open(run_id))
        threads.on_all(lambda target: remove_leftovers(sessions[target].backend.machine.connection))
        yield sessions, threads


def _require_store_after_reboot(store: Store, session: TargetSession) -> None:
    """Refuses a run that reboots the controller, if it could not open its store again afterwards."""
    machine = session.backend.machine
    if machine.is_controller and machine.loader and store.has_password:
        raise InputError(
            "a run that reboots this machine must find its store again, and kerncost writes no password to the disk. "
            "Move it from the address or PGPASSWORD to root's ~/.pgpass."
        )


def start(
    plan: Plan, store: Store, on_progress: OnProgress, run_id: str | None = None, profiler: Profiler | None = None
) -> str:
    """Runs a plan to its end, and returns the id of the stored run."""
    reporter, source = ProgressReporter(on_progress), None
    if plan.source:
        source = PinnedSource(plan)
        plan = source.pin(plan)
        # Before a release is installed, which cannot be undone.
        Workspace(source, reporter.report_step).check_patches(
            source.variant(config.settings) for config in plan.configs
        )
    return _run(plan, source, store, reporter, run_id or str(uuid.uuid4()), profiler=profiler)


def start_point(
    plan: Plan,
    source: PinnedSource | None,
    point: Point,
    store: Store,
    on_progress: OnProgress,
    check_inputs: Callable[[InputRecord], None],
) -> str:
    """Runs one point of a sweep or a bisection, and returns the run's id. `check_inputs` may refuse it at the start."""
    plan = source.pin(plan) if source else plan
    return _run(plan, source, store, ProgressReporter(on_progress), str(uuid.uuid4()), point, check_inputs)


def _run(
    plan: Plan,
    source: PinnedSource | None,
    store: Store,
    reporter: ProgressReporter,
    run_id: str,
    point: Point | None = None,
    check_inputs: Callable[[InputRecord], None] | None = None,
    profiler: Profiler | None = None,
) -> str:
    plan = for_new_run(plan)
    with store.claim(run_id), _open_targets(plan, source, run_id, store, reporter) as (sessions, threads):
        _require_store_after_reboot(store, sessions[plan.target.name])
        if check_inputs:
            check_inputs(sessions[plan.target.name].inputs.record)
        run = Run(
            id=run_id,
            name=plan.name,
            started=datetime.now(UTC),
            seed=plan.seed,
            baseline=plan.baseline,
            configs=plan.configs,
            workloads=plan.workloads,
            machines={target: session.description for target, session in sessions.items()},
            plan=plan.document,
            plan_text=plan.text,
            version=__version__,
        )
        store.add_run(run, point=point)
        RoundLoop(plan, run, [], sessions, threads, store, reporter, profiler).run_to_the_end()
    return run_id


def why_another_machine(then: Machine, now: Machine) -> str | None:
    """Returns on which other machine a run began; None if that is the same."""
    if then.id == now.id:
        return None
    return f"it began on another machine ({then.state['hostname']}, {then.state['cpu']})"


def first_changed_fact(then: Machine, now: Machine) -> str | None:
    """Returns in words a change of the machine that makes it measure something else; None if there is none."""
    for fact in sorted(then.state.keys() | now.state.keys()):
        if fact.startswith(_SAME_ON_RESUME) and then.state.get(fact) != now.state.get(fact):
            before, after = (state_without_boot_secrets(machine.state).get(fact) for machine in (then, now))
            return f"{fact} was {before!r} and is now {after!r}"
    return None


def _why_not_resumable(run: Run, trials: Sequence[Trial], session: TargetSession) -> str | None:
    """Returns what has changed since the run began, so that new trials would measure something else."""
    target = session.plan.target.name
    then, now = run.machines[target], session.description
    if change := why_another_machine(then, now) or first_changed_fact(then, now):
        return change
    for stored, current in zip(run.workloads, session.plan.workloads, strict=True):
        if stored.definition != current.definition:
            return f"this version of kerncost measures {stored.name} in another way"
    inputs = InputHistory(run, target, trials).latest()
    if not run.rounds:
        # No trial counts yet, and the workloads' outputs are not yet told from their inputs.
        inputs = {owner: digests for owner, digests in inputs.items() if owner == BUILD_OWNER}
    if change := describe_input_changes(inputs, session.inputs.record):
        return f"{change}, so new trials would measure something else. Undo that, or start a new run."
    return None


def _go_on(
    run: Run, trials: Sequence[Trial], plan: Plan, store: Store, on_progress: OnProgress, *, has_new_stop: bool = False
) -> None:
    """Runs more rounds of a claimed run. With `has_new_stop`, its [stop] table is stored once the targets are open."""
    source = PinnedSource(plan) if plan.source else None
    reporter = ProgressReporter(on_progress)
    with _open_targets(plan, source, run.id, store, reporter) as (sessions, threads):
        for target, session in sessions.items():
            # A run that goes on after its own reboot is in a test boot, and unlike the default on purpose.
            if session.backend.machine.is_continuing_after_boot:
                continue
            _require_store_after_reboot(store, session)
            if reason := _why_not_resumable(run, trials, session):
                where = f"on {target}" if len(sessions) > 1 else "here"
                raise InputError(f"run {run.short_id} cannot go on {where}: {reason}")
        if has_new_stop:
            store.reopen(run)
        RoundLoop(plan, run, trials, sessions, threads, store, reporter).run_to_the_end()


def resume(run_id: str, store: Store, on_progress: OnProgress, edit_plan: EditPlan = dict) -> None:
    """Goes on with a run. The round that was cut short is done again whole."""
    with store.claim(run_id):
        run, trials = store.load(run_id)
        if not run.stop_reason:
            plan = resolve_stored(edit_plan(store.with_stored_password(run_id, run.plan)), f"run {run.short_id}")
            _go_on(run, trials, plan, store, on_progress)


def extend(run_id: str, store: Store, on_progress: OnProgress, extension: Extension) -> None:
    """Goes on with a run, finished or not, for a further budget. One that has met its goals stays as it is."""
    with store.claim(run_id):
        run, trials = store.load(run_id)
        document = {**run.plan, "stop": extension.stop_table(run)}
        plan = resolve_stored(store.with_stored_password(run_id, document), f"run {run.short_id}")
        precisions = {workload.name: workload.precision_percent for workload in plan.workloads}
        workloads = tuple(replace(workload, precision_percent=precisions[workload.name]) for workload in run.workloads)
        reopened = replace(run, plan=document, workloads=workloads, stop_reason=None)
        samples = Samples(reopened, trials_that_count(run, trials))
        if run.stop_reason and (reason := StopRule(plan, samples, run.rounds).reason_to_stop(run.seconds)):
            ProgressReporter(on_progress).report_step(
                f"run {run.short_id} stays as it is: {_NOTHING_TO_ADD[reason]}", "warning"
            )
            return
        _go_on(reopened, trials, plan, store, on_progress, has_new_stop=True)
