"""One attempt at a job, and what it writes to the database: its reserved machines, and how it ended.

Procrastinate counts a job's attempts. Each write here first checks that count, so a worker that was given up for
dead can change nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from procrastinate import sql
from sqlalchemy import Connection, select, text
from sqlalchemy.dialects.postgresql import insert

from kerncost.errors import SupersededError
from kerncost.formats.text import printable
from kerncost.lab.job_tables import (
    JobPriority,
    register_machines,
    release_machines,
    requeue,
)
from kerncost.store.rows.lab import job_is_open, job_status, jobs
from kerncost.store.schema import job_notes, machines
from kerncost.store.store import Store

MOST_JOB_FAILURES = 3
# In a row. It is more than a job gets, so that one bad plan cannot put a machine out of service.
MOST_MACHINE_FAILURES = 5

JobState = Literal["waiting", "done", "cancelled", "failed"]
_PROCRASTINATE_STATUSES = {"done": "succeeded", "cancelled": "aborted", "failed": "failed"}
_END_SESSIONS = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    "WHERE datname = current_database() AND usename = current_user AND application_name = :name"
)


@dataclass(frozen=True)
class Attempt:
    """One try at running a job."""

    job_id: int
    # From 0.
    number: int
    # As the queue stores them: "target", and either "name", "run" and "plan", or "schedule" and "timestamp".
    arguments: Mapping[str, Any]

    @property
    def target(self) -> str:
        """The name of the target that the job is for."""
        return str(self.arguments["target"])

    @property
    def schedule(self) -> str:
        """The name of a nightly job's schedule; empty for any other job."""
        return str(self.arguments.get("schedule", ""))

    @property
    def session_name(self) -> str:
        """The name that the job's process gives its database sessions. It is the same in every attempt."""
        return f"kerncost job {self.job_id}"

    def fence(self, connection: Connection, *, lock: Literal["share", "update"] | None = "share") -> bool:
        """Raises SupersededError unless this is still the job's current attempt. Returns True if it was cancelled.

        With a lock, it stays the current attempt until the transaction ends.
        """
        query = select(jobs.c.abort_requested)
        query = query.where(jobs.c.id == self.job_id, jobs.c.attempts == self.number, job_status == "doing")
        if lock:
            query = query.with_for_update(read=lock == "share")
        is_cancelled = connection.scalar(query)
        if is_cancelled is None:
            raise SupersededError(f"job {self.job_id} has passed to another worker")
        return bool(is_cancelled)


@dataclass(frozen=True)
class AttemptResult:
    """How an attempt ended.

    A job that is `done` or has `failed` is over. After a `fault` it is tried again, a few times. One that has to `wait`
    for a machine, or was `interrupted`, returns to the queue without counting as a failure.
    """

    kind: Literal["done", "failed", "fault", "wait", "interrupted"]
    note: str = ""
    # For a fault: the machine that it counts against, and whether it counts against the job too.
    blamed_machine: str | None = None
    blames_job: bool = True


def _next_state(result: AttemptResult, job_failures: int, is_cancelled: bool) -> JobState:
    """Returns the state in which an attempt leaves its job."""
    if result.kind == "done":
        return "done"
    if is_cancelled:
        return "cancelled"
    if result.kind == "failed" or job_failures >= MOST_JOB_FAILURES:
        return "failed"
    return "waiting"


class AttemptStore:
    """Reads and writes the rows of one attempt. A write raises SupersededError if the job has passed to another."""

    def __init__(self, store: Store, attempt: Attempt, worker_name: str) -> None:
        self._store = store
        self._attempt = attempt
        self._job_id = attempt.job_id
        self._worker_name = worker_name

    @contextmanager
    def _transaction(self) -> Iterator[tuple[Connection, bool]]:
        """Locks the job and the table of machines. Gives the connection, and whether the job was cancelled."""
        with self._store.writing() as connection:
            is_cancelled = self._attempt.fence(connection, lock="update")
            self._store.database.exclude_others(connection, "machines")
            yield connection, is_cancelled

    def _write_note(self, connection: Connection, note: str, new_failures: int = 0) -> int:
        """Replaces the job's note and adds to its failures. Returns how many it has had in all."""
        row = {"worker": self._worker_name, "note": printable(self._store.hide_password(note))}
        statement = insert(job_notes).values(job=self._job_id, failures=new_failures, **row)
        statement = statement.on_conflict_do_update(
            index_elements=["job"], set_=row | {"failures": job_notes.c.failures + new_failures}
        )
        return int(connection.execute(statement.returning(job_notes.c.failures)).scalar_one())

    def last_note(self) -> str:
        """Returns the note that `kerncost queue` now shows for the job."""
        with self._store.reading() as connection:
            return str(connection.scalar(select(job_notes.c.note).where(job_notes.c.job == self._job_id)) or "")

    def is_cancelled(self) -> bool:
        """True if someone has cancelled the job.

        It takes no lock: this is asked all the time, and a worker that froze here would hold up the takeover.
        """
        with self._store.reading() as connection:
            return self._attempt.fence(connection, lock=None)

    def reserve_machines(self, names: Sequence[str]) -> AttemptResult | None:
        """Reserves all of the job's machines and returns None, or reserves none and returns why.

        Procrastinate has one lock for a job, which cannot also cover the other end of a network test.
        """
        other_job = select(jobs.c.id).where(jobs.c.id == machines.c.job, job_is_open, jobs.c.id != self._job_id)
        query = select(*machines.c["name", "aside"], other_job.scalar_subquery()).where(machines.c.name.in_(names))
        with self._transaction() as (connection, _):
            register_machines(connection, names)
            rows: Any = connection.execute(query)
            for name, why_set_aside, other_job_id in rows:
                if why_set_aside:
                    # A nightly job is of no use later, and someone should hear of it.
                    note = f"{name} is set aside: {why_set_aside}"
                    return AttemptResult("failed" if self._attempt.schedule else "wait", note)
                if other_job_id:
                    return AttemptResult("wait", f"job {other_job_id} is using {name}")
            connection.execute(machines.update().where(machines.c.name.in_(names)).values(job=self._job_id))
            self._write_note(connection, "")
            # An earlier attempt that is frozen would keep its claim on the run.
            connection.execute(_END_SESSIONS, {"name": self._attempt.session_name})
        return None

    def _count_machine_failure(self, connection: Connection, name: str, note: str) -> None:
        """Counts a failure against a machine, and sets it aside if it has had too many in a row."""
        update = machines.update().where(machines.c.name == name)
        failures = connection.scalar(update.values(failures=machines.c.failures + 1).returning(machines.c.failures))
        if failures and failures >= MOST_MACHINE_FAILURES:
            connection.execute(update.values(aside=printable(self._store.hide_password(note))))

    def record_result(self, result: AttemptResult, retry_seconds: float) -> JobState:
        """Ends the attempt: finishes the job or returns it to the queue. Returns the job's new state."""
        new_failures = 1 if result.kind == "fault" and result.blames_job else 0
        with self._transaction() as (connection, is_cancelled):
            job_failures = self._write_note(connection, result.note, new_failures)
            if result.blamed_machine:
                self._count_machine_failure(connection, result.blamed_machine, result.note)
            if result.kind == "done":
                connection.execute(machines.update().where(machines.c.job == self._job_id).values(failures=0))
            # An interrupted job keeps its machines, since it may have left changes on them.
            if result.kind != "interrupted" or is_cancelled:
                release_machines(connection, self._job_id)

            state = _next_state(result, job_failures, is_cancelled)
            if state != "waiting":
                row = {"job_id": self._job_id, "status": _PROCRASTINATE_STATUSES[state], "delete_job": False}
                connection.exec_driver_sql(sql.queries["finish_job"], row)
            elif result.kind == "interrupted":
                requeue(connection, self._job_id, JobPriority.RESUMED)
            else:
                priority = JobPriority.NIGHTLY if self._attempt.schedule else JobPriority.USUAL
                requeue(connection, self._job_id, priority, retry_seconds)
        return state
