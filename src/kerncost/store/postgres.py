"""The database of a store on a PostgreSQL server."""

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
_CLIENT_TIMEOUTS = {
    "connect_timeout": 15,
    "keepalives_idle": 60,
    "keepalives_interval": 10,
    "tcp_user_timeout": 120_000,
}
_SESSION_SETUP = (
    "SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 6; "
    "SET idle_in_transaction_session_timeout = '2min'; SET jit = off"
)
_SELECT_HELD_LOCKS = (
    "SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND granted "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


def _lock_number(name: str) -> int:
    """Returns the number of the advisory lock for a name. It fits a signed 64-bit integer."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 1


def connection_parameters(server: PostgresAddress) -> dict[str, Any]:
    """Returns the keyword arguments with which psycopg connects to a server."""
    try:
        return _CLIENT_TIMEOUTS | {"client_encoding": "UTF8"} | conninfo_to_dict(server.url)
    except (psycopg.Error, UnicodeError):
        # The message would quote the address.
        raise StoreError(
            f"the store {server} is not a valid PostgreSQL address. If it has a % in it, write that as %25."
        ) from None


class PostgresDatabase(Database):
    """A PostgreSQL database. A run is claimed by an advisory lock, on a connection that is kept open for it."""

    def __init__(self, server: PostgresAddress, *, has_answered: bool) -> None:
        """`has_answered` is True if the server is known to exist, so that even the first connection waits for it."""
        self._parameters = connection_parameters(server)
        self._has_answered = has_answered
        # By the id of a run, the connection that holds its lock.
        self._claims: dict[str, psycopg.Connection[Any]] = {}
        self._claims_lock = Lock()
        super().__init__(str(server), create_engine("postgresql+psycopg://", creator=self._connect, pool_pre_ping=True))

    def _connect(self) -> psycopg.Connection[Any]:
        """Opens a connection. A server that has answered before gets the time to restart."""
        deadline = time.monotonic() + (BUSY_SECONDS if self._has_answered else 0)
        while True:
            try:
                # No prepared statements: a query plan that was made for any values can be very slow for ours.
                connection = psycopg.connect(**self._parameters, prepare_threshold=None)
                connection.execute(_SESSION_SETUP)
                connection.commit()
            except psycopg.Error as error:
                if time.monotonic() >= deadline:
                    raise StoreError(f"cannot reach the store {self.label}: {self._describe_error(error)}") from None
                time.sleep(0.5)
            else:
                self._has_answered = True
                return connection

    def _describe_error(self, error: BaseException | None) -> str:
        cause = str(error).partition("\n")[0].removeprefix("connection failed: ")
        if cause.endswith("no password supplied"):
            return f"{cause}. Put it in ~/.pgpass, with mode 600, or set PGPASSWORD."
        return cause

    def _begin(self, connection: Connection, *, write: bool) -> None:
        if not write:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            return
        # A restart of the server ends every claim, so every write first makes sure that ours still hold.
        with self._claims_lock:
            for run_id in list(self._claims):
                self._ensure_claim(run_id)

    def exclude_others(self, connection: Connection, name: str) -> None:
        """Takes an advisory lock that lasts as long as the transaction."""
        connection.execute(select(func.pg_advisory_xact_lock(_lock_number(f"turns of {name}"))))

    def _ensure_claim(self, run_id: str) -> None:
        """Takes the lock of a run, unless a live connection of ours has it already."""
        if holder := self._claims.get(run_id):
            with suppress(psycopg.Error):
                holder.execute("SELECT")
                return
            holder.close()
        connection = self._connect()
        try:
            connection.autocommit = True
            # The server takes a moment to notice that the last holder is gone.
            connection.execute("SET lock_timeout = '2s'")
            connection.execute("SELECT pg_advisory_lock(%s)", [_lock_number(run_id)])
        except psycopg.Error as error:
            connection.close()
            if isinstance(error, psycopg.errors.LockNotAvailable):
                raise InUseError(f"run {run_id[:8]} is in use by another kerncost") from None
            raise StoreError(f"cannot write to the store {self.label}: {self._describe_error(error)}") from None
        self._claims[run_id] = connection

    @contextmanager
    def claim(self, run_id: str) -> Iterator[None]:
        """Holds the run's advisory lock, and takes it again if the server restarts meanwhile."""
        self._ensure_claim(run_id)
        try:
            yield
        finally:
            with self._claims.pop(run_id) as connection, suppress(psycopg.Error):
                connection.execute("SELECT pg_advisory_unlock_all()")

    def claim_checker(self) -> Callable[[str], bool]:
        """Returns a function that knows which locks were held at the time of this call."""
        with self.transaction(write=False) as connection:
            held = set(connection.scalars(text(_SELECT_HELD_LOCKS)))
        return lambda run_id: _lock_number(run_id) in held
