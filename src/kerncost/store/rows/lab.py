"""Reads a lab's jobs, workers and machines. Only PostgreSQL has them. The tables of jobs are Procrastinate's."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    Integer,
    Text,
    cast,
    column,
    func,
    inspect,
    select,
    table,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from kerncost.model.lab import LabMachine, LabState, QueuedJob
from kerncost.store.schema import job_notes, machines, runs

# Procrastinate's statuses in our words. "failed" and "cancelled" stay as they are.
_STATES = {"todo": "waiting", "doing": "running", "succeeded": "done", "aborted": "cancelled"}
_ENDED_JOBS_LISTED = 20

jobs = table(
    "procrastinate_jobs",
    column("id", BigInteger),
    column("status"),
    column("attempts", Integer),
    column("abort_requested", Boolean),
    column("queue_name", Text),
    column("args", JSONB),
)
job_status = cast(jobs.c.status, Text)
# Waiting or running.
job_is_open = job_status.in_(["todo", "doing"])
_latest_ended = select(jobs.c.id).where(~job_is_open).order_by(jobs.c.id.desc()).limit(_ENDED_JOBS_LISTED)
job_is_recent = job_is_open | jobs.c.id.in_(_latest_ended.correlate(None))


def read_jobs(connection: Connection, condition: ColumnElement[bool]) -> list[QueuedJob]:
    """Returns the jobs that meet the condition, oldest first."""
    arguments = (jobs.c.args[key].astext for key in ("target", "name", "schedule"))
    query = (
        select(jobs.c.id, job_status, jobs.c.abort_requested, *arguments, runs.c.uuid)
        .add_columns(job_notes.c.worker, job_notes.c.note)
        .outerjoin(job_notes, job_notes.c.job == jobs.c.id)
        .outerjoin(runs, runs.c.uuid == jobs.c.args["run"].astext)
    )
    rows: Any = connection.execute(query.where(condition).order_by(jobs.c.id)).all()
    selected = []
    for job_id, status, is_cancelled, target, name, schedule, run_id, worker, note in rows:
        state = "cancelling" if status == "doing" and is_cancelled else _STATES.get(status, status)
        selected.append(QueuedJob(job_id, state, target, name or f"{schedule} (night)", run_id, worker, note or ""))
    return selected


def read_worker_silences(connection: Connection) -> list[float]:
    """Returns for each worker the seconds since its last heartbeat, by the database's clock."""
    query = text("SELECT extract(epoch FROM now() - last_heartbeat) FROM procrastinate_workers ORDER BY id")
    return [float(seconds) for seconds in connection.scalars(query)]


def read_lab_state(connection: Connection) -> LabState | None:
    """Returns what the lab is doing; None if the store has never had a queue."""
    if not inspect(connection).has_table(jobs.name):
        return None
    rows = connection.execute(select(machines).order_by(machines.c.name))
    # The other rows are the queues of schedules.
    served = [LabMachine(row.name, row.job, row.failures, row.aside) for row in rows if "\t" not in row.name]
    now = connection.execute(select(func.now())).scalar_one()
    return LabState(now, read_jobs(connection, job_is_recent), served, read_worker_silences(connection))
