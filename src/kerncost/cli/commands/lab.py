"""The commands of a lab's queue."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kerncost.cli import console, options
from kerncost.cli.commands.measuring import overrides_in, stop_options
from kerncost.errors import StoreError
from kerncost.formats.quantities import parse_duration
from kerncost.secrecy import public_repo

if TYPE_CHECKING:
    from kerncost.lab.queue import Queue, QueuedJob

# Six heartbeats of the usual length, as the workers judge each other.
_USUAL_SILENCE = "1m"


def _seconds(_context: click.Context, _option: click.Parameter, value: str) -> float:
    try:
        return parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


_every = click.option("--all", "every", is_flag=True, help="Also the jobs that ended long ago.")
_require_worker = click.option("--require-worker", is_flag=True, help="Exit with 1 if no worker is up.")
_silence = click.option(
    "--silence",
    metavar="TIME",
    default=_USUAL_SILENCE,
    show_default=True,
    callback=_seconds,
    help="A worker is down after this long without a heartbeat.",
)


@contextmanager
def _with_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise StoreError(
            "the queue takes PostgreSQL and the extra `lab`. Install that from kerncost's folder: pip install '.[lab]'"
        ) from None


@contextmanager
def _queue(store: str | None) -> Iterator["Queue"]:
    with _with_the_extra():
        from kerncost.lab.queue import queue_in
    with queue_in(store) as opened:
        yield opened


def _show(entries: Sequence["QueuedJob"], as_json: bool, **more: Any) -> None:
    from kerncost.report.json_documents import document
    from kerncost.report.layout import Row, bold, columns

    if as_json:
        console.show_json(document(jobs=entries, **more))
    elif entries:
        rows: list[Row] = [[bold(title) for title in ("job", "state", "target", "run", "name")]]
        rows += (
            [
                str(each.id),
                each.state,
                each.target,
                (each.run or "")[:8],
                each.name + f": {each.note}" * bool(each.note),
            ]
            for each in entries
        )
        console.show(columns(rows, console.width(), right=[0]))


def _awaited(opened: "Queue", entries: Sequence["QueuedJob"]) -> Sequence["QueuedJob"]:
    console.tell(f"Waiting for job {', '.join(str(each.id) for each in entries)}. Ctrl-C leaves the queue as it is.")
    while any(each.state not in ("done", "failed", "cancelled") for each in entries):
        time.sleep(1)
        entries = opened.entries([each.id for each in entries])
    return entries


@click.command(short_help="Put a plan into a lab's queue.")
@click.argument("plan_file", metavar="[PLAN]", required=False, type=click.Path(path_type=Path))
@click.option("--target", "targets", metavar="NAME", multiple=True, help="Run it on this target; may be repeated.")
@click.option("--schedule", metavar="NAME", help="In place of a plan, run a night of this schedule now.")
@click.option("--wait", is_flag=True, help="Wait for the jobs' end, and exit with 3 unless all are done.")
@stop_options
@options.as_json
@options.store
def submit(
    plan_file: Path | None,
    targets: tuple[str, ...],
    schedule: str | None,
    wait: bool,
    as_json: bool,
    store: str | None,
    **rest: Any,
) -> None:
    """Put the PLAN into the queue, as one job for each target. A worker that serves that target runs it."""
    from kerncost import api

    overrides = overrides_in(rest)
    if bool(plan_file) == bool(schedule):
        raise click.UsageError("give either a plan or --schedule.")
    if schedule and not targets:
        raise click.UsageError("--schedule takes --target: the machine whose night it is.")
    if schedule and any(value is not None for value in overrides.values()):
        raise click.UsageError("--schedule takes none of a plan's options; the worker's configuration has them.")
    plan = api.load_plan(plan_file, **overrides) if plan_file else None
    with _queue(store) as opened:
        entries: Sequence[QueuedJob] = (
            opened.submit(plan, targets) if plan else opened.submit_night(schedule or "", targets)
        )
        for name in sorted({each.target for each in entries} - opened.served()):
            advice = ". To choose a machine, give --target." * (not targets)
            console.tell(f"warning: no worker has served a target named {name!r} yet, so the job waits for one{advice}")
        if plan and plan.source and (root := public_repo(plan.source.repo)) != plan.source.repo and plan.source.module:
            console.tell(f"warning: the CVS password is not stored, so the worker's user needs: cvs -d {root} login")
        entries = _awaited(opened, entries) if wait else entries
    _show(entries, as_json)
    if wait and any(each.state != "done" for each in entries):
        raise SystemExit(console.Exit.INCOMPLETE)


@click.command(short_help="Run the queue's jobs on the targets of a configuration.")
@click.argument("config_file", metavar="[CONFIG]", default="worker.toml", type=click.Path(path_type=Path))
@click.option("--drain", is_flag=True, help="Start no schedule, and exit when no job is left.")
@options.store
def worker(config_file: Path, drain: bool, store: str | None) -> None:
    """Run jobs and schedules on the targets of CONFIG, by default worker.toml. `kerncost init worker` writes one.

    On Ctrl-C or SIGTERM each job puts its machine back, and returns to the queue.
    """
    with _with_the_extra():
        from kerncost.lab.config import load_config
        from kerncost.lab.worker import Worker
    from kerncost.store.store import Store

    config = load_config(config_file)
    with Store(store) as opened:
        Worker(config, opened, drain=drain).run()


@click.group(short_help="List, cancel and retry a lab's jobs.", invoke_without_command=True)
@_every
@_require_worker
@_silence
@options.as_json
@options.store
@click.pass_context
def queue(context: click.Context, /, **given: Any) -> None:
    """List, cancel and retry jobs. By itself, this lists them."""
    if not context.invoked_subcommand:
        context.invoke(list_, **given)
    elif given["require_worker"]:
        raise click.UsageError("give --require-worker to `queue` alone, or after `queue list`.")


@queue.command("list")
@_every
@_require_worker
@_silence
@options.as_json
@options.store
def list_(every: bool, require_worker: bool, silence: float, as_json: bool, store: str | None) -> None:
    """List the jobs and the machines that are set aside, and warn if no worker is up."""
    from kerncost.report.layout import paragraph

    with _queue(store) as opened:
        entries, aside, workers_up = opened.entries(every=every), opened.set_aside(), opened.workers_up(silence)
    _show(entries, as_json, set_aside=aside, workers_up=workers_up)
    for name, reason in () if as_json else aside.items():
        console.show(["", *paragraph(f"{name} is set aside: {reason}", console.width(), 2)])
        console.show(console.fitted(f"When it is mended: kerncost queue retry --machine {name}", console.width()))
    if not entries and not as_json:
        console.tell("No jobs yet. `kerncost submit PLAN` makes one.")
    if not workers_up:
        console.tell("warning: no worker is up, so no job and no night runs. `kerncost worker CONFIG` starts one.")
        if require_worker:
            raise SystemExit(console.Exit.GATE)


@queue.command()
@click.argument("jobs", metavar="JOB...", type=int, nargs=-1, required=True)
@options.as_json
@options.store
def cancel(jobs: tuple[int, ...], as_json: bool, store: str | None) -> None:
    """Cancel jobs. One that is running puts its machine back, and keeps its trials."""
    with _queue(store) as opened:
        _show([opened.cancel(job) for job in jobs], as_json)


@queue.command()
@click.argument("jobs", metavar="[JOB]...", type=int, nargs=-1)
@click.option("--machine", metavar="NAME", help="Put a machine that was set aside back into service.")
@options.as_json
@options.store
def retry(jobs: tuple[int, ...], machine: str | None, as_json: bool, store: str | None) -> None:
    """Go on with jobs that failed or were cancelled, or with a machine."""
    if not jobs and not machine:
        raise click.UsageError("name a job, or give --machine.")
    with _queue(store) as opened:
        if machine:
            opened.put_back(machine)
            console.tell(f"{machine} is in service again.")
        _show([opened.retry(job) for job in jobs], as_json)
