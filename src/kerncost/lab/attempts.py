"""What the lab's database says about jobs and machines.

Procrastinate counts a job's attempts. Each write here first checks that count, so a worker that was given up for
dead can change nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from procrastinate import sql
from sqlalchemy import BigInteger, Boolean, Connection, Integer, Text, cast, column, select, table, text
from sqlalchemy.dialects.postgresql import JSONB, insert

from kerncost.errors import SupersededError
from kerncost.formats.text import printable
from kerncost.store.schema import job_notes, machines
from kerncost.store.store import Store

# Of a job; and in a row, of a machine. So one bad plan alone cannot put a machine out of service.
MOST_JOB_FAILURES, MOST_MACHINE_FAILURES = 3, 5
# A job that was cut short has left things on its machine, so it goes first. A night must not wait for a backlog.
USUAL, NIGHTLY, RESUMED = range(3)

jobs = table(
    "procrastinate_jobs",
    column("id", BigInteger),
    column("status"),
    column("attempts", Integer),
    column("abort_requested", Boolean),
    column("queue_name", Text),
    column("args", JSONB),
)
status = cast(jobs.c.status, Text)
is_open = status.in_(["todo", "doing"])


@dataclass(frozen=True)
class Attempt:
    job: int
    number: int
    arguments: Mapping[str, Any]

    @property
    def usual_priority(self) -> int:
        return NIGHTLY if "schedule" in self.arguments else USUAL

    def fence(self, connection: Connection, *, lock: Literal["share", "update"] | None = "share") -> bool:
        """With a lock, the job stays ours until the transaction ends. True if someone has cancelled it."""
        query = select(jobs.c.abort_requested)
        query = query.where(jobs.c.id == self.job, jobs.c.attempts == self.number, status == "doing")
        found = connection.scalar(query.with_for_update(read=lock == "share") if lock else query)
        if found is None:
            raise SupersededError(f"job {self.job} has passed to another worker")
        return bool(found)


@dataclass(frozen=True)
class AttemptResult:
    """Of an attempt. A `fault` is tried again; a job that has to `wait` or is `interrupted` has done no wrong."""

    kind: Literal["done", "failed", "fault", "wait", "interrupted"]
    note: str = ""
    # A machine that is to blame, and whether the job may be too.
    machine: str | None = None
    blames_job: bool = True


def requeue(connection: Connection, job: int, priority: int, seconds: float = 0) -> None:
    moment = datetime.now(UTC) + timedelta(seconds=seconds) if seconds else None
    row = {"job_id": job, "retry_at": moment, "new_priority": priority, "new_queue_name": None, "new_lock": None}
    connection.exec_driver_sql(sql.queries["retry_job"], row)


def release(connection: Connection, job: int) -> None:
    connection.execute(machines.update().where(machines.c.job == job).values(job=None))


def introduce(connection: Connection, names: Sequence[str]) -> None:
    rows = [{"name": name, "failures": 0} for name in sorted(set(names))]
    connection.execute(insert(machines).on_conflict_do_nothing(), rows)


class AttemptStore:
    def __init__(self, store: Store, attempt: Attempt, worker: str) -> None:
        self._store, self._attempt, self._job, self._worker = store, attempt, attempt.job, worker

    @contextmanager
    def _changing(self) -> Iterator[tuple[Connection, bool]]:
        with self._store.writing() as connection:
            is_cancelled = self._attempt.fence(connection, lock="update")
            self._store.database.exclude_others(connection, "machines")
            yield connection, is_cancelled

    def _note(self, connection: Connection, note: str, failures: int = 0) -> int:
        """Returns the job's failures so far."""
        row = {"worker": self._worker, "note": printable(self._store.hide(note))}
        statement = insert(job_notes).values(job=self._job, failures=failures, **row)
        statement = statement.on_conflict_do_update(
            index_elements=["job"], set_=row | {"failures": job_notes.c.failures + failures}
        )
        return int(connection.execute(statement.returning(job_notes.c.failures)).scalar_one())

    def last_note(self) -> str:
        with self._store.reading() as connection:
            return str(connection.scalar(select(job_notes.c.note).where(job_notes.c.job == self._job)) or "")

    def is_cancelled(self) -> bool:
        """Takes no lock: it is asked all the time, and a worker that froze here would hold up the takeover."""
        with self._store.reading() as connection:
            return self._attempt.fence(connection, lock=None)

    def take(self, names: Sequence[str]) -> AttemptResult | None:
        """All the job's machines, or none and the reason. Procrastinate's one lock cannot cover the peers."""
        holder = select(jobs.c.id).where(jobs.c.id == machines.c.job, is_open, jobs.c.id != self._job).scalar_subquery()
        with self._changing() as (connection, _):
            introduce(connection, names)
            rows: Any = connection.execute(
                select(*machines.c["name", "aside"], holder).where(machines.c.name.in_(names))
            )
            for name, aside, other in rows:
                if aside:
                    # A night is of no use later, and someone should hear of it.
                    return AttemptResult(
                        "failed" if self._attempt.usual_priority else "wait", f"{name} is set aside: {aside}"
                    )
                if other:
                    return AttemptResult("wait", f"job {other} has {name}")
            connection.execute(machines.update().where(machines.c.name.in_(names)).values(job=self._job))
            self._note(connection, "")
            # An earlier attempt that is frozen would keep its claim on the run.
            ended = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()"
            connection.execute(
                text(f"{ended} AND usename = current_user AND application_name = :name"),
                {"name": session_name(self._job)},
            )
        return None

    def _blame(self, connection: Connection, name: str, note: str) -> None:
        change = machines.update().where(machines.c.name == name)
        count = connection.scalar(change.values(failures=machines.c.failures + 1).returning(machines.c.failures))
        if count and count >= MOST_MACHINE_FAILURES:
            connection.execute(change.values(aside=printable(self._store.hide(note))))

    def settle(self, ending: AttemptResult, pause: float) -> str:
        """Returns the job's new state."""
        with self._changing() as (connection, is_cancelled):
            failures = self._note(connection, ending.note, int(ending.kind == "fault" and ending.blames_job))
            if ending.machine:
                self._blame(connection, ending.machine, ending.note)
            if ending.kind == "done":
                connection.execute(machines.update().where(machines.c.job == self._job).values(failures=0))
            if ending.kind != "interrupted" or is_cancelled:
                release(connection, self._job)
            state, end = "waiting", None
            if ending.kind == "done":
                state, end = "done", "succeeded"
            elif is_cancelled:
                state, end = "cancelled", "aborted"
            elif ending.kind == "failed" or failures >= MOST_JOB_FAILURES:
                state, end = "failed", "failed"
            if end:
                row = {"job_id": self._job, "status": end, "delete_job": False}
                connection.exec_driver_sql(sql.queries["finish_job"], row)
            elif ending.kind == "interrupted":
                requeue(connection, self._job, RESUMED)
            else:
                requeue(connection, self._job, self._attempt.usual_priority, pause)
        return state


def session_name(job: int) -> str:
    return f"kerncost job {job}"


def has_been_up_for(store: Store, seconds: float) -> bool:
    """After a restart of the server, every heartbeat is old."""
    with store.reading() as connection:
        return bool(connection.scalar(text("SELECT extract(epoch FROM now() - pg_postmaster_start_time())")) > seconds)


def has_work(store: Store, queues: Sequence[str]) -> bool:
    with store.reading() as connection:
        return bool(connection.scalar(select(jobs.c.id).where(is_open, jobs.c.queue_name.in_(queues)).limit(1)))
