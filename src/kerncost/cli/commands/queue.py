"""Declares `submit`, `queue` and `worker`: the commands of a lab's job queue."""

from pathlib import Path
from typing import Any

import click

from kerncost.cli import options
from kerncost.cli.dispatch import run_action
from kerncost.formats.quantities import parse_duration


def _parse_seconds(_context: click.Context, _parameter: click.Parameter, text: str) -> float:
    """Returns the seconds in a value such as "1m"."""
    try:
        return parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


_list_options = options.combine(
    click.option("--all", "include_old", is_flag=True, help="Also list the jobs that ended long ago."),
    click.option("--require-worker", is_flag=True, help="Exit with 1 if no worker is up."),
    click.option(
        "--silence",
        "silence_seconds",
        metavar="TIME",
        # Six heartbeats of the default length, which is how the workers judge each other.
        default="1m",
        show_default=True,
        callback=_parse_seconds,
        help="Count a worker as down after this long without a heartbeat.",
    ),
    options.as_json,
    options.store,
)


@click.command("submit")
@options.optional_plan_file
@click.option(
    "--target",
    "targets",
    metavar="NAME",
    multiple=True,
    help="Run it on the target of this name; may be repeated. [default: the plan's own targets]",
)
@click.option("--schedule", metavar="NAME", help="Instead of a plan, start this nightly schedule of a worker now.")
@click.option("--wait", is_flag=True, help="Wait until the jobs have ended, and exit with 3 unless all are done.")
@options.plan_overrides
@options.as_json
@options.store
def submit_command(plan_file: Path | None, schedule: str | None, overrides: dict[str, Any], **arguments: Any) -> None:
    """Add the PLAN to the queue, as one job for each target. A worker that serves the target runs the job.

    The queue needs a store in PostgreSQL. A job's result is an ordinary run, which `kerncost show` prints.

    \b
    Examples:
      kerncost submit plan.toml --target lab1 --target lab2
      kerncost submit --schedule linux --target lab1
    """
    if bool(plan_file) == bool(schedule):
        raise click.UsageError("give either a plan or --schedule.")
    if plan_file:
        run_action("queue.submit_plan", plan_file=plan_file, overrides=overrides, **arguments)
        return
    if not arguments["targets"]:
        raise click.UsageError("--schedule needs --target. Name the machine to run it on.")
    if any(value is not None for value in overrides.values()):
        raise click.UsageError("--schedule cannot be combined with a plan's options. Set them in the schedule's plan.")
    run_action("queue.submit_schedule", schedule=schedule, **arguments)


@click.group("queue", invoke_without_command=True)
@_list_options
@click.pass_context
def queue_command(context: click.Context, /, **arguments: Any) -> None:
    """List, cancel and retry the jobs that `kerncost submit` has added. Without a COMMAND, this lists them."""
    if not context.invoked_subcommand:
        context.invoke(queue_list_command, **arguments)
    elif arguments["require_worker"]:
        raise click.UsageError("give --require-worker to `queue` alone, or after `queue list`.")


@queue_command.command("list", short_help="List the jobs, and the machines that are out of service.")
@_list_options
def queue_list_command(**arguments: Any) -> None:
    """List the jobs, and the machines that were set aside because they kept failing. Warn if no worker is up."""
    run_action("queue.list_jobs", **arguments)


@queue_command.command("cancel", short_help="Cancel waiting or running jobs.")
@click.argument("job_ids", metavar="JOB...", type=int, nargs=-1, required=True)
@options.as_json
@options.store
def queue_cancel_command(**arguments: Any) -> None:
    """Cancel jobs, by their numbers. A running job first restores its machine, and keeps the trials it has made."""
    run_action("queue.cancel_jobs", **arguments)


@queue_command.command("retry", short_help="Retry jobs, or put a machine back into service.")
@click.argument("job_ids", metavar="[JOB]...", type=int, nargs=-1)
@click.option("--machine", metavar="NAME", help="Put a machine that was set aside back into service.")
@options.as_json
@options.store
def queue_retry_command(**arguments: Any) -> None:
    """Return failed or cancelled jobs to the queue, by their numbers. Each continues from the trials it has stored."""
    if not arguments["job_ids"] and not arguments["machine"]:
        raise click.UsageError("name a job, or give --machine.")
    run_action("queue.retry_jobs", **arguments)


@click.command("worker")
@click.argument("config_file", metavar="[CONFIG]", default="worker.toml", type=click.Path(path_type=Path))
@click.option("--drain", is_flag=True, help="Start no scheduled job, and exit once the queue is empty.")
@options.store
def worker_command(**arguments: Any) -> None:
    """Run the queue's jobs and the nightly schedules on the targets that CONFIG lists, until it is stopped.

    CONFIG is worker.toml by default, and `kerncost init worker` writes an example. On Ctrl-C or SIGTERM, each running
    job restores its machine and returns to the queue.
    """
    run_action("worker.run_worker", **arguments)
