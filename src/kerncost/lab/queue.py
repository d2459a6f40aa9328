"""The job queue as its users see it: submitting, listing, cancelling and retrying."""

import json
import os
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from procrastinate import SyncPsycopgConnector, sql
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from sqlalchemy import select, text, true

from kerncost.errors import InputError, StoreError, suggestion
from kerncost.lab.job_tables import JobPriority, release_machines, requeue
from kerncost.lab.procrastinate_app import TASK_NAME, install_tables, schedule_queue_name
from kerncost.lab.routing import job_documents
from kerncost.model.lab import QueuedJob
from kerncost.plan.resolve import Plan
from kerncost.secrecy import plan_without_password
from kerncost.source.pinned import PinnedSource
from kerncost.store.rows.lab import job_is_recent, jobs, read_jobs, read_worker_silences
from kerncost.store.schema import job_notes, machines
from kerncost.store.store import Location, Store

# Procrastinate retries only a job that has failed.
_MARK_AS_FAILED = text(
    "UPDATE procrastinate_jobs SET status = 'failed', abort_requested = false "
    "WHERE id = :job AND status IN ('failed', 'cancelled', 'aborted') RETURNING args ? 'schedule' AS is_nightly"
)


class JobQueue:
    """The queue in a PostgreSQL store. Its tables are created when it is first opened."""

    def __init__(self, store: Store) -> None:
        install_tables(store)
        self._store = store

    def _add_jobs(self, arguments_by_queue: Mapping[str, dict[str, Any]], priority: JobPriority) -> list[QueuedJob]:
        """Adds one job to each queue, in one transaction. The lock lets a target run one job at a time."""
        new_jobs = [
            Job(
                queue=queue,
                task_name=TASK_NAME,
                task_kwargs=arguments,
                priority=priority.value,
                lock=arguments["target"],
                queueing_lock=None,
            )
            for queue, arguments in arguments_by_queue.items()
        ]
        with self._store.writing() as connection:
            psycopg_connection = connection.connection.driver_connection
            try:
                added = JobManager(SyncPsycopgConnector()).batch_defer_jobs(new_jobs, psycopg_connection)
            except ConnectorException as error:
                cause = str(error.__cause__ or error).partition("\n")[0]
                raise StoreError(f"cannot write to the store {self._store.location}: {cause}") from None
        return self.find_jobs([job.id or 0 for job in added])

    def submit_plan(self, plan: Plan, targets: Sequence[str] = ()) -> list[QueuedJob]:
        """Adds a job for each of the targets, or of the plan's own. Its patches and revisions are fixed now."""
        if plan.source and (plan.source.module or os.path.isdir(plan.source.repo)):
            plan = PinnedSource(plan).pin(plan)
        self._store.check_plan(plan.document, plan.text)
        arguments_by_queue = {
            target: {
                "target": target,
                "name": plan.name,
                # Chosen now, so that a worker that takes the job over resumes the same run.
                "run": str(uuid.uuid4()),
                # As text, since PostgreSQL would sort the keys, and their order has a meaning.
                "plan": json.dumps(plan_without_password(document, plan.text)),
            }
            for target, document in job_documents(plan, targets).items()
        }
        return self._add_jobs(arguments_by_queue, JobPriority.USUAL)

    def submit_schedule(self, schedule: str, targets: Sequence[str]) -> list[QueuedJob]:
        """Adds a schedule's nightly job for each of the targets."""
        served_names = self.served_names()
        arguments_by_queue = {}
        for target in targets:
            queue = schedule_queue_name(schedule, target)
            if queue not in served_names:
                # A job that no worker takes would hold up all other jobs of its machine.
                raise InputError(
                    f"no worker has had a schedule {schedule!r} for {target}. "
                    "Check both names, and start a worker that has it."
                )
            arguments_by_queue[queue] = {"target": target, "schedule": schedule, "timestamp": int(time.time())}
        return self._add_jobs(arguments_by_queue, JobPriority.NIGHTLY)

    def served_names(self) -> set[str]:
        """Returns the names of the queues and machines that any worker has ever served."""
        with self._store.reading() as connection:
            return set(connection.scalars(select(machines.c.name)))

    def list_jobs(self, *, include_old: bool = False) -> list[QueuedJob]:
        """Returns the waiting and running jobs and the latest of the others, or all jobs. The oldest comes first."""
        with self._store.reading() as connection:
            return read_jobs(connection, true() if include_old else job_is_recent)

    def find_jobs(self, job_ids: Sequence[int]) -> list[QueuedJob]:
        """Returns the jobs with these ids, oldest first."""
        with self._store.reading() as connection:
            return read_jobs(connection, jobs.c.id.in_(job_ids))

    def _require_job(self, job_id: int) -> QueuedJob:
        """Returns a job, or raises InputError."""
        # A larger number would overflow the type of the column.
        matches = self.find_jobs([job_id]) if 0 < job_id < 2**63 else []
        if not matches:
            raise InputError(f"there is no job {job_id}. `kerncost queue list` shows the jobs.")
        return matches[0]

    def cancel(self, job_id: int) -> QueuedJob:
        """Cancels a job, and returns it. If it is running, its worker interrupts it and restores the machine."""
        self._require_job(job_id)
        with self._store.writing() as connection:
            row = {"job_id": job_id, "abort": True, "delete_job": False}
            was_open = connection.exec_driver_sql(sql.queries["cancel_job"], row).scalar()
        job = self._require_job(job_id)
        if not was_open:
            raise InputError(f"job {job_id} has ended already: it is {job.state}")
        return job

    def retry(self, job_id: int) -> QueuedJob:
        """Puts a failed or cancelled job back into the queue, and returns it. It resumes from what it has stored."""
        self._require_job(job_id)
        with self._store.writing() as connection:
            if row := connection.execute(_MARK_AS_FAILED, {"job": job_id}).first():
                release_machines(connection, job_id)
                connection.execute(job_notes.delete().where(job_notes.c.job == job_id))
                requeue(connection, job_id, JobPriority.NIGHTLY if row.is_nightly else JobPriority.USUAL)
        job = self._require_job(job_id)
        if not row:
            raise InputError(f"job {job_id} is {job.state}; only one that failed or was cancelled can be retried")
        return job

    def count_live_workers(self, silence_seconds: float) -> int:
        """Returns how many workers have sent a heartbeat within that time, by the database's clock."""
        with self._store.reading() as connection:
            return sum(seconds <= silence_seconds for seconds in read_worker_silences(connection))

    def machines_set_aside(self) -> dict[str, str]:
        """Returns the last error of each machine that gets no jobs because it kept failing."""
        query = select(*machines.c["name", "aside"]).where(machines.c.aside.is_not(None)).order_by(machines.c.name)
        with self._store.reading() as connection:
            return {row.name: row.aside for row in connection.execute(query)}

    def return_to_service(self, machine: str) -> None:
        """Lets a machine that was set aside take jobs again."""
        set_aside = self.machines_set_aside()
        if machine not in set_aside:
            advice = suggestion(machine, set_aside) if set_aside else "All machines are in service."
            raise InputError(f"no machine named {machine!r} is set aside. {advice}")
        with self._store.writing() as connection:
            connection.execute(machines.update().where(machines.c.name == machine).values(aside=None, failures=0))


@contextmanager
def open_queue(location: Location) -> Iterator[JobQueue]:
    """Opens the store at this location, and gives its queue."""
    with Store(location) as store:
        yield JobQueue(store)
