"""A store on a PostgreSQL server. A run is claimed by an advisory lock."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, func, select, text

from kerncost.errors import InUseError, StoreError
from kerncost.store.database import BUSY_SECONDS, Database
from kerncost.store.location import PostgresAddress

# Each end notices within two minutes that the other is gone, and no frozen client keeps rows locked for longer.
_CLIENT = {"connect_timeout": 15, "keepalives_idle": 60, "keepalives_interval": 10, "tcp_user_timeout": 120_000}
_SESSION = (
    "SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 6; "
    "SET idle_in_transaction_session_timeout = '2min'; SET jit = off"
)
_HELD = (
    "SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND granted "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


def _key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 1


def parameters_of(server: PostgresAddress) -> dict[str, Any]:
    try:
        return _CLIENT | {"client_encoding": "UTF8"} | conninfo_to_dict(server.url)
    except (psycopg.Error, UnicodeError):
        # The message would quote the address.
        raise StoreError(
            f"the store {server} is no address that PostgreSQL takes. Is a % not written as %25?"
        ) from None


class Postgres(Database):
    def __init__(self, server: PostgresAddress, *, has_answered: bool) -> None:
        self._parameters, self._has_answered = parameters_of(server), has_answered
        self._claims: dict[str, psycopg.Connection[Any]] = {}
        self._claiming = Lock()
        super().__init__(str(server), create_engine("postgresql+psycopg://", creator=self._connect, pool_pre_ping=True))

    def _connect(self) -> psycopg.Connection[Any]:
        """A server that has answered before gets the time to restart."""
        deadline = time.monotonic() + BUSY_SECONDS * self._has_answered
        while True:
            try:
                # A plan that was made for any values can be very slow for ours.
                connection = psycopg.connect(**self._parameters, prepare_threshold=None)
                connection.execute(_SESSION)
                connection.commit()
            except psycopg.Error as error:
                if time.monotonic() >= deadline:
                    raise StoreError(f"cannot reach the store {self.label}: {self._cause(error)}") from None
                time.sleep(0.5)
            else:
                self._has_answered = True
                return connection

    def _cause(self, error: BaseException | None) -> str:
        first, _, _ = str(error).partition("\n")
        advice = ". Put it in ~/.pgpass, with mode 600, or set PGPASSWORD." * first.endswith("no password supplied")
        return first.removeprefix("connection failed: ") + advice

    def _begin(self, connection: Connection, *, write: bool) -> None:
        if not write:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            return
        with self._claiming:
            for run_id in list(self._claims):
                self._hold(run_id)

    def exclude_others(self, connection: Connection, name: str) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(_key(f"turns of {name}"))))

    def _hold(self, run_id: str) -> None:
        """A restart of the server ends every claim, so each write makes sure of its own."""
        if held := self._claims.get(run_id):
            with suppress(psycopg.Error):
                held.execute("SELECT")
                return
            held.close()
        connection = self._connect()
        try:
            connection.autocommit = True
            # The server takes a moment to notice that the last holder is gone.
            connection.execute("SET lock_timeout = '2s'")
            connection.execute("SELECT pg_advisory_lock(%s)", [_key(run_id)])
        except psycopg.Error as error:
            connection.close()
            if isinstance(error, psycopg.errors.LockNotAvailable):
                raise InUseError(f"run {run_id[:8]} is in use by another kerncost") from None
            raise StoreError(f"cannot write to the store {self.label}: {self._cause(error)}") from None
        self._claims[run_id] = connection

    @contextmanager
    def claim(self, run_id: str) -> Iterator[None]:
        self._hold(run_id)
        try:
            yield
        finally:
            with self._claims.pop(run_id) as connection, suppress(psycopg.Error):
                connection.execute("SELECT pg_advisory_unlock_all()")

    def claimed(self) -> Callable[[str], bool]:
        with self.transaction(write=False) as connection:
            held = set(connection.scalars(text(_HELD)))
        return lambda run_id: _key(run_id) in held
