"""A store in one file. A run is claimed by a lock on a file beside it."""

import fcntl
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sqlalchemy import URL, Connection, create_engine, event

from kerncost.errors import InUseError, StoreError
from kerncost.store.database import BUSY_SECONDS, Database

_ADVICE = {
    "SQLITE_FULL": "the disk is full",
    "SQLITE_IOERR_WRITE": "a write failed; is the disk full, or a quota used up?",
    "SQLITE_NOTADB": "this file is not a kerncost store",
    "SQLITE_CANTOPEN": "the file cannot be opened; check the path and its permissions",
    "SQLITE_READONLY": "the file is read-only",
    "SQLITE_READONLY_DIRECTORY": "its folder is read-only",
}


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")


def _try_lock(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot create the store {path}: {error.strerror}") from None
        # The driver's own transactions would leave out reads and schema changes.
        engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": BUSY_SECONDS, "isolation_level": None}
        )
        event.listen(engine, "connect", _configure)
        super().__init__(str(path), engine)

    def _begin(self, connection: Connection, *, write: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def _cause(self, error: BaseException | None) -> str:
        return _ADVICE.get(getattr(error, "sqlite_errorname", ""), str(error))

    def exclude_others(self, connection: Connection, name: str) -> None:
        """There is only ever one writer."""

    def _lock_path(self, run_id: str) -> Path:
        return self._path.with_name(f"{self._path.name}-{run_id}.lock")

    def _is_claimed(self, run_id: str) -> bool:
        try:
            with self._lock_path(run_id).open("rb") as file:
                return not _try_lock(file, fcntl.LOCK_SH)
        except OSError:
            return False

    def claimed(self) -> Callable[[str], bool]:
        return self._is_claimed

    @contextmanager
    def claim(self, run_id: str) -> Iterator[None]:
        path = self._lock_path(run_id)
        try:
            file = path.open("ab")
        except OSError as error:
            raise StoreError(f"cannot write beside the store {self.label}: {error.strerror}") from None
        with file:
            if not _try_lock(file, fcntl.LOCK_EX):
                # `_is_claimed` holds the lock for an instant.
                time.sleep(0.1)
            if not _try_lock(file, fcntl.LOCK_EX) or not path.exists():
                raise InUseError(f"run {run_id[:8]} is in use by another kerncost")
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
