"""The work of `kerncost submit` and `kerncost queue`."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kerncost.cli import console
from kerncost.cli.console import ExitStatus
from kerncost.lab.queue import JobQueue, open_queue
from kerncost.model.lab import QueuedJob
from kerncost.plan.load import load_plan_file
from kerncost.report.layout import Row, bold, columns, paragraph
from kerncost.report.render.json_documents import document
from kerncost.secrecy import repo_without_password


def _show_jobs(jobs: Sequence[QueuedJob], as_json: bool, **more_json: Any) -> None:
    """Prints jobs as a table, or as a JSON document with these further keys."""
    if as_json:
        console.print_json(document(jobs=jobs, **more_json))
    elif jobs:
        rows: list[Row] = [[bold(title) for title in ("job", "state", "target", "run", "name")]]
        for job in jobs:
            description = f"{job.name}: {job.note}" if job.note else job.name
            rows.append([str(job.id), job.state, job.target, (job.run or "")[:8], description])
        console.print_lines(columns(rows, console.output_width(), right=[0]))


def _show_submitted(queue: JobQueue, jobs: Sequence[QueuedJob], *, wait: bool, as_json: bool) -> ExitStatus:
    """Prints new jobs: at once, or with `wait` when all of them have ended."""
    if wait:
        job_ids = [job.id for job in jobs]
        console.print_message(
            f"Waiting for job {', '.join(map(str, job_ids))}. Ctrl-C ends the waiting, but cancels no job."
        )
        while not all(job.has_ended for job in jobs):
            time.sleep(1)
            jobs = queue.find_jobs(job_ids)
    _show_jobs(jobs, as_json)
    return ExitStatus.INCOMPLETE if wait and any(job.state != "done" for job in jobs) else ExitStatus.DONE


def submit_plan(
    plan_file: Path, overrides: dict[str, Any], targets: Sequence[str], wait: bool, as_json: bool, store: str | None
) -> ExitStatus:
    """Adds a job for each target of a plan, and warns of what may keep the jobs from running."""
    plan = load_plan_file(plan_file, overrides)
    with open_queue(store) as queue:
        jobs = queue.submit_plan(plan, targets)
        advice = "" if targets else " To choose a machine, give --target."
        for name in sorted({job.target for job in jobs} - queue.served_names()):
            console.print_message(
                f"warning: no worker has served a target named {name!r} yet, so the job waits for one.{advice}"
            )
        if plan.source and plan.source.module and (root := repo_without_password(plan.source.repo)) != plan.source.repo:
            console.print_message(
                f"warning: the CVS password is not stored, so the worker's user needs: cvs -d {root} login"
            )
        return _show_submitted(queue, jobs, wait=wait, as_json=as_json)


def submit_schedule(schedule: str, targets: Sequence[str], wait: bool, as_json: bool, store: str | None) -> ExitStatus:
    """Adds a schedule's nightly job for each target."""
    with open_queue(store) as queue:
        return _show_submitted(queue, queue.submit_schedule(schedule, targets), wait=wait, as_json=as_json)


def list_jobs(
    include_old: bool, require_worker: bool, silence_seconds: float, as_json: bool, store: str | None
) -> ExitStatus:
    """Prints the jobs and the machines that are set aside, and warns if no worker is up."""
    with open_queue(store) as queue:
        jobs = queue.list_jobs(include_old=include_old)
        set_aside = queue.machines_set_aside()
        workers_up = queue.count_live_workers(silence_seconds)
    _show_jobs(jobs, as_json, set_aside=set_aside, workers_up=workers_up)
    if not as_json:
        width = console.output_width()
        for name, reason in set_aside.items():
            console.print_lines(["", *paragraph(f"{name} is set aside: {reason}", width, 2)])
            console.print_lines(
                console.wrap_message(f"Once it works again: kerncost queue retry --machine {name}", width)
            )
        if not jobs:
            console.print_message("No jobs yet. `kerncost submit PLAN` makes one.")
    if workers_up:
        return ExitStatus.DONE
    console.print_message(
        "warning: no worker is up, so no job and no schedule runs. `kerncost worker CONFIG` starts one."
    )
    return ExitStatus.GATE if require_worker else ExitStatus.DONE


def cancel_jobs(job_ids: Sequence[int], as_json: bool, store: str | None) -> None:
    """Cancels jobs, and prints their new states."""
    with open_queue(store) as queue:
        _show_jobs([queue.cancel(job_id) for job_id in job_ids], as_json)


def retry_jobs(job_ids: Sequence[int], machine: str | None, as_json: bool, store: str | None) -> None:
    """Returns a machine to service and jobs to the queue, and prints the jobs' new states."""
    with open_queue(store) as queue:
        if machine:
            queue.return_to_service(machine)
            console.print_message(f"{machine} is in service again.")
        _show_jobs([queue.retry(job_id) for job_id in job_ids], as_json)
