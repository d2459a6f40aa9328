"""Queries on Procrastinate's table of jobs and on the lab's table of machines, shared by the queue and its workers."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from enum import IntEnum

from procrastinate import sql
from sqlalchemy import Connection, select, text
from sqlalchemy.dialects.postgresql import insert

from kerncost.store.rows.lab import job_is_open, jobs
from kerncost.store.schema import machines
from kerncost.store.store import Store


class JobPriority(IntEnum):
    """The order in which waiting jobs start; the highest goes first."""

    USUAL = 0
    NIGHTLY = 1  # it must not wait for a backlog
    RESUMED = 2  # it was cut short, and has left changes on its machine


def requeue(connection: Connection, job_id: int, priority: JobPriority, delay_seconds: float = 0) -> None:
    """Returns a job to the queue. Procrastinate raises its count of attempts."""
    retry_at = datetime.now(UTC) + timedelta(seconds=delay_seconds) if delay_seconds else None
    row = {"job_id": job_id, "retry_at": retry_at, "new_priority": priority.value}
    connection.exec_driver_sql(sql.queries["retry_job"], row | {"new_queue_name": None, "new_lock": None})


def register_machines(connection: Connection, names: Sequence[str]) -> None:
    """Adds a row for each machine or queue that has none."""
    rows = [{"name": name, "failures": 0} for name in sorted(set(names))]
    connection.execute(insert(machines).on_conflict_do_nothing(), rows)


def release_machines(connection: Connection, job_id: int) -> None:
    """Frees the machines that a job has reserved."""
    connection.execute(machines.update().where(machines.c.job == job_id).values(job=None))


def has_open_jobs(store: Store, queues: Sequence[str]) -> bool:
    """True if a job of these queues is waiting or running."""
    query = select(jobs.c.id).where(job_is_open, jobs.c.queue_name.in_(queues)).limit(1)
    with store.reading() as connection:
        return bool(connection.scalar(query))


def server_uptime(store: Store) -> float:
    """Returns the seconds since the database server started."""
    with store.reading() as connection:
        return float(connection.scalar(text("SELECT extract(epoch FROM now() - pg_postmaster_start_time())")))
