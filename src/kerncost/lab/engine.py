"""Procrastinate, set up to outlast a restart of its database, and to leave the end of a job to the ledger."""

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
from sqlalchemy import Connection, text

from kerncost.errors import InputError, StoreError
from kerncost.store.location import PostgresAddress
from kerncost.store.postgres import parameters_of
from kerncost.store.store import Store

TASK = "kerncost"
Result = TypeVar("Result")


def night_queue(schedule: str, target: str) -> str:
    """A target's other jobs are in a queue of its own name."""
    return f"{target}\t{schedule}"


def server_of(store: Store) -> PostgresAddress:
    if not isinstance(store.place, PostgresAddress):
        raise InputError(
            "the queue lives in PostgreSQL. Give --store postgresql://USER@HOST/NAME, or set KERNCOST_STORE to that."
        )
    return store.place


def driver_of(connection: Connection) -> psycopg.Connection[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


def install(store: Store) -> None:
    """Creates Procrastinate's tables, or brings them up to date. It keeps no version itself, so a comment does."""
    server_of(store)
    folder = SchemaManager.get_migrations_path()
    steps = sorted(name for name in os.listdir(folder) if name.endswith(".sql"))
    with store.writing("queue") as connection:
        last = connection.scalar(text("SELECT obj_description(to_regclass('procrastinate_jobs'), 'pg_class')"))
        if last and last > steps[-1]:
            raise StoreError(f"the queue in {store.place} is from a newer Procrastinate; upgrade that to use it")
        if last == steps[-1]:
            return
        scripts = (
            [Path(folder, name).read_text() for name in steps if name > last] if last else [SchemaManager.get_schema()]
        )
        for script in (*scripts, f"COMMENT ON TABLE procrastinate_jobs IS '{steps[-1]}'"):
            connection.exec_driver_sql(script.replace("%", "%%"), ())


async def _patiently(query: Callable[[], Awaitable[Result]]) -> Result:
    while True:
        try:
            return await query()
        except exceptions.ConnectorException as error:
            if not isinstance(error.__cause__, psycopg.OperationalError):
                raise
            await asyncio.sleep(0.5)


class _Connector(PsycopgConnector):
    """A worker would else stop its heartbeats for good at the first that fails."""

    async def execute_query_async(self, query: Any, **arguments: Any) -> None:
        await _patiently(partial(super().execute_query_async, query, **arguments))

    async def execute_query_one_async(self, query: Any, **arguments: Any) -> dict[str, Any]:
        return dict(await _patiently(partial(super().execute_query_one_async, query, **arguments)))

    async def execute_query_all_async(self, query: Any, **arguments: Any) -> list[dict[str, Any]]:
        return list(await _patiently(partial(super().execute_query_all_async, query, **arguments)))


class Manager(JobManager):
    worker_id: int | None = None
    is_closed = False

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        self.worker_id = worker_id
        try:
            return None if self.is_closed else await super().fetch_job(queues, worker_id)
        except exceptions.UniqueViolation:
            # Another worker has just taken the same lock.
            return None

    async def finish_job(self, *_: Any, **__: Any) -> None:
        """This would end the job even if it had passed to another worker."""


def application(server: PostgresAddress) -> tuple[App, Manager]:
    # Each query is one statement. A worker that froze before a commit would keep its rows locked for ever.
    parameters = parameters_of(server) | {"autocommit": True}
    app = App(connector=_Connector(kwargs=parameters, min_size=1, max_size=2, timeout=5, reconnect_timeout=5))
    app.job_manager = manager = Manager(app.connector)
    return app, manager
