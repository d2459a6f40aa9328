"""Putting jobs into the queue, looking at it, and taking them out."""

import json
import os
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from procrastinate import SyncPsycopgConnector, sql
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from sqlalchemy import ColumnElement, select, text, true

from kerncost.errors import InputError, StoreError, suggestion
from kerncost.lab import engine
from kerncost.lab.attempts import NIGHTLY, USUAL, is_open, jobs, release, requeue, status
from kerncost.lab.routing import routes
from kerncost.plan.resolve import Plan
from kerncost.records import json_keys
from kerncost.secrecy import public_plan
from kerncost.source.pinned import PinnedSource
from kerncost.store.schema import job_notes, machines, runs
from kerncost.store.store import Location, Store

_STATES = {"todo": "waiting", "doing": "running", "succeeded": "done", "aborted": "cancelled"}
# Of those that have ended.
LATEST = 20


@json_keys("id state target name run worker note")
@dataclass(frozen=True)
class QueuedJob:
    id: int
    state: str
    target: str
    name: str
    # The run that it has made so far, if it is no night.
    run: str | None
    worker: str | None
    note: str


class Queue:
    def __init__(self, store: Store) -> None:
        engine.install(store)
        self._store = store

    def _defer(self, queues: Mapping[str, dict[str, Any]], priority: int) -> list[QueuedJob]:
        new = [
            Job(
                queue=queue,
                task_name=engine.TASK,
                task_kwargs=own,
                priority=priority,
                lock=own["target"],
                queueing_lock=None,
            )
            for queue, own in queues.items()
        ]
        with self._store.writing() as connection:
            try:
                made = JobManager(SyncPsycopgConnector()).batch_defer_jobs(new, engine.driver_of(connection))
            except ConnectorException as error:
                cause = str(error.__cause__ or error).partition("\n")[0]
                raise StoreError(f"cannot write to the store {self._store.place}: {cause}") from None
        return self.entries([each.id or 0 for each in made])

    def submit(self, plan: Plan, targets: Sequence[str] = ()) -> list[QueuedJob]:
        """One job for each target. A worker that takes a job over goes on with the run that it names."""
        if plan.source and (plan.source.module or os.path.isdir(plan.source.repo)):
            plan = PinnedSource(plan).pinned(plan)
        self._store.check_plan(plan.document, plan.text)
        # As text, since PostgreSQL would sort the keys, and their order has a meaning.
        queues = {
            target: {
                "target": target,
                "name": plan.name,
                "run": str(uuid.uuid4()),
                "plan": json.dumps(public_plan(own, plan.text)),
            }
            for target, own in routes(plan, targets).items()
        }
        return self._defer(queues, USUAL)

    def submit_night(self, schedule: str, targets: Sequence[str]) -> list[QueuedJob]:
        queues = {
            engine.night_queue(schedule, each): {"target": each, "schedule": schedule, "timestamp": int(time.time())}
            for each in targets
        }
        # It would hold up all other jobs of its machine.
        for queue in (each for each in queues if each not in self.served()):
            raise InputError(f"no worker has had a schedule {schedule!r} for {queues[queue]['target']}")
        return self._defer(queues, NIGHTLY)

    def served(self) -> set[str]:
        """The queues that any worker has ever asked for."""
        with self._store.reading() as connection:
            return set(connection.scalars(select(machines.c.name)))

    def entries(self, ids: Sequence[int] | None = None, *, every: bool = False) -> list[QueuedJob]:
        """Oldest first. By default those that are open, and the latest of the others."""
        wanted: ColumnElement[bool] = jobs.c.id.in_(ids) if ids is not None else true()
        if ids is None and not every:
            latest = select(jobs.c.id).where(~is_open).order_by(jobs.c.id.desc()).limit(LATEST).correlate(None)
            wanted = is_open | jobs.c.id.in_(latest)
        parts = (jobs.c.args[key].astext for key in ("target", "name", "schedule"))
        query = select(jobs.c.id, status, jobs.c.abort_requested, *parts, runs.c.uuid, *job_notes.c["worker", "note"])
        query = query.outerjoin(job_notes, job_notes.c.job == jobs.c.id)
        query = query.outerjoin(runs, runs.c.uuid == jobs.c.args["run"].astext)
        with self._store.reading() as connection:
            rows: Any = connection.execute(query.where(wanted).order_by(jobs.c.id)).all()
        return [
            QueuedJob(
                job,
                "cancelling" if state == "doing" and is_cancelled else _STATES.get(state, state),
                target,
                name or f"{schedule} (night)",
                run,
                worker,
                note or "",
            )
            for job, state, is_cancelled, target, name, schedule, run, worker, note in rows
        ]

    def set_aside(self) -> dict[str, str]:
        """By machine, the reason."""
        query = select(*machines.c["name", "aside"]).where(machines.c.aside.is_not(None)).order_by(machines.c.name)
        with self._store.reading() as connection:
            return {row.name: row.aside for row in connection.execute(query)}

    def workers_up(self, silence: float) -> int:
        """How many have sent a heartbeat within that many seconds, by the database's clock."""
        query = text("SELECT extract(epoch FROM now() - last_heartbeat) FROM procrastinate_workers")
        with self._store.reading() as connection:
            return sum(age <= silence for age in connection.scalars(query))

    def _entry(self, job: int) -> QueuedJob:
        if not 0 < job < 2**63 or not (found := self.entries([job])):
            raise InputError(f"there is no job {job}. `kerncost queue list` shows them.")
        return found[0]

    def cancel(self, job: int) -> QueuedJob:
        """A running job is interrupted by its worker, which puts the machine back."""
        self._entry(job)
        with self._store.writing() as connection:
            row = {"job_id": job, "abort": True, "delete_job": False}
            is_changed = connection.exec_driver_sql(sql.queries["cancel_job"], row).scalar()
        if not is_changed:
            raise InputError(f"job {job} has ended already: it is {self._entry(job).state}")
        return self._entry(job)

    def retry(self, job: int) -> QueuedJob:
        """It goes on with what it has stored."""
        self._entry(job)
        # Procrastinate retries only what has failed.
        reopen = (
            "UPDATE procrastinate_jobs SET status = 'failed', abort_requested = false WHERE id = :job AND status IN"
        )
        with self._store.writing() as connection:
            query = text(f"{reopen} ('failed', 'cancelled', 'aborted') RETURNING args ? 'schedule'")
            if (is_night := connection.scalar(query, {"job": job})) is not None:
                release(connection, job)
                connection.execute(job_notes.delete().where(job_notes.c.job == job))
                requeue(connection, job, NIGHTLY if is_night else USUAL)
        if is_night is None:
            raise InputError(f"job {job} is {self._entry(job).state}; only one that failed or was cancelled is retried")
        return self._entry(job)

    def put_back(self, machine: str) -> None:
        if machine not in (aside := self.set_aside()):
            raise InputError(f"no machine named {machine!r} is set aside. {suggestion(machine, aside) * bool(aside)}")
        with self._store.writing() as connection:
            connection.execute(machines.update().where(machines.c.name == machine).values(aside=None, failures=0))


@contextmanager
def queue_in(location: Location) -> Iterator[Queue]:
    with Store(location) as store:
        yield Queue(store)
