"""Sets up Procrastinate, the job queue library: its tables, and a worker's connection to them.

Two things differ from its defaults. A worker outlasts a restart of the database, and only `AttemptStore` ends a job.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from procrastinate import App, PsycopgConnector, exceptions
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from procrastinate.schema import SchemaManager
from sqlalchemy import text

from kerncost.errors import InputError, StoreError
from kerncost.store.location import PostgresAddress
from kerncost.store.postgres import connection_parameters
from kerncost.store.store import Store

TASK_NAME = "kerncost"
Answer = TypeVar("Answer")


def schedule_queue_name(schedule: str, target: str) -> str:
    """Returns the queue for a schedule's jobs on a target. The queue for its other jobs has the target's name."""
    return f"{target}\t{schedule}"


def postgres_address(store: Store) -> PostgresAddress:
    """Returns the address of the store's server. Raises InputError for an SQLite store, which can hold no queue."""
    if not isinstance(store.location, PostgresAddress):
        raise InputError(
            "the queue lives in PostgreSQL. Give --store postgresql://USER@HOST/NAME, or set KERNCOST_STORE to that."
        )
    return store.location


def install_tables(store: Store) -> None:
    """Creates Procrastinate's tables, or brings them up to date.

    Procrastinate does not record its last migration, so a comment on its table of jobs does.
    """
    address = postgres_address(store)
    folder = SchemaManager.get_migrations_path()
    migrations = sorted(name for name in os.listdir(folder) if name.endswith(".sql"))
    newest = migrations[-1]
    with store.writing("queue") as connection:
        applied = connection.scalar(text("SELECT obj_description(to_regclass('procrastinate_jobs'), 'pg_class')"))
        if applied == newest:
            return
        if not applied:
            scripts = [SchemaManager.get_schema()]
        elif applied < newest:
            scripts = [Path(folder, name).read_text() for name in migrations if name > applied]
        else:
            raise StoreError(f"the queue in {address} was made by a newer Procrastinate. Upgrade that package.")
        for script in (*scripts, f"COMMENT ON TABLE procrastinate_jobs IS '{newest}'"):
            connection.exec_driver_sql(script.replace("%", "%%"), ())


async def _retry_until_connected(query: Callable[[], Awaitable[Answer]]) -> Answer:
    while True:
        try:
            return await query()
        except exceptions.ConnectorException as error:
            if not isinstance(error.__cause__, psycopg.OperationalError):
                raise
            await asyncio.sleep(0.5)


class _RetryingConnector(PsycopgConnector):
    """A connector that waits for a database that is down. Without it, one failed heartbeat would be a worker's last."""

    async def execute_query_async(self, query: Any, **arguments: Any) -> None:
        """Runs a query that gives no rows."""
        await _retry_until_connected(partial(super().execute_query_async, query, **arguments))

    async def execute_query_one_async(self, query: Any, **arguments: Any) -> dict[str, Any]:
        """Returns a query's one row."""
        return dict(await _retry_until_connected(partial(super().execute_query_one_async, query, **arguments)))

    async def execute_query_all_async(self, query: Any, **arguments: Any) -> list[dict[str, Any]]:
        """Returns all of a query's rows."""
        return list(await _retry_until_connected(partial(super().execute_query_all_async, query, **arguments)))


class FetchOnlyJobManager(JobManager):
    """A job manager that hands jobs to its worker, but never ends one."""

    # Procrastinate's number for this worker; None until it first asks for a job.
    worker_id: int | None = None
    accepts_jobs = True

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        """Takes the next job that can start, if there is one."""
        self.worker_id = worker_id
        if not self.accepts_jobs:
            return None
        try:
            return await super().fetch_job(queues, worker_id)
        except exceptions.UniqueViolation:
            # Another worker has just taken the same lock.
            return None

    async def finish_job(self, *_: Any, **__: Any) -> None:
        """Does nothing. Procrastinate's own method would end the job even if it had passed to another worker."""


def create_app(server: PostgresAddress) -> tuple[App, FetchOnlyJobManager]:
    """Returns a worker's Procrastinate application, and the application's job manager."""
    # Each query is one statement. A worker that froze before a commit would keep its rows locked for ever.
    parameters = connection_parameters(server) | {"autocommit": True}
    app = App(connector=_RetryingConnector(kwargs=parameters, min_size=1, max_size=2, timeout=5, reconnect_timeout=5))
    manager = FetchOnlyJobManager(app.connector)
    app.job_manager = manager
    return app, manager
