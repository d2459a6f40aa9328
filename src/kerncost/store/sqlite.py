"""The database of a store that is one SQLite file."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sqlalchemy import URL, Connection, create_engine, event

from kerncost.errors import InUseError, StoreError
from kerncost.store.database import BUSY_SECONDS, Database

_ERRORS_IN_WORDS = {
    "SQLITE_FULL": "the disk is full",
    "SQLITE_IOERR_WRITE": "a write failed; is the disk full, or a quota used up?",
    "SQLITE_NOTADB": "this file is not a kerncost store",
    "SQLITE_CANTOPEN": "the file cannot be opened; check the path and its permissions",
    "SQLITE_READONLY": "the file is read-only",
    "SQLITE_READONLY_DIRECTORY": "its folder is read-only",
}


def _try_lock(file: IO[bytes], operation: int) -> bool:
    try:
        fcntl.flock(file, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class SqliteDatabase(Database):
    """An SQLite file, which is created if it is missing. A run is claimed by a lock on a file beside it."""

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
        event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"))
        super().__init__(str(path), engine)

    def _begin(self, connection: Connection, *, write: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def _describe_error(self, error: BaseException | None) -> str:
        return _ERRORS_IN_WORDS.get(getattr(error, "sqlite_errorname", ""), str(error))

    def exclude_others(self, connection: Connection, name: str) -> None:
        """Does nothing, since SQLite allows only one writer at a time."""

    def _lock_path(self, run_id: str) -> Path:
        return self._path.with_name(f"{self._path.name}-{run_id}.lock")

    def _is_claimed(self, run_id: str) -> bool:
        try:
            with self._lock_path(run_id).open("rb") as file:
                return not _try_lock(file, fcntl.LOCK_SH)
        except OSError:
            return False

    def claim_checker(self) -> Callable[[str], bool]:
        """Returns a function that looks at the lock file of a run."""
        return self._is_claimed

    @contextmanager
    def claim(self, run_id: str) -> Iterator[None]:
        """Locks the run's lock file, and removes that at the end."""
        path = self._lock_path(run_id)
        try:
            file = path.open("ab")
        except OSError as error:
            raise StoreError(f"cannot write beside the store {self.label}: {error.strerror}") from None
        with file:
            if not _try_lock(file, fcntl.LOCK_EX):
                # Another process may only be in `_is_claimed`, which holds the lock for an instant.
                time.sleep(0.1)
            # If the file is gone, its last holder has removed it, and a lock on it would keep nobody out.
            if not _try_lock(file, fcntl.LOCK_EX) or not path.exists():
                raise InUseError(f"run {run_id[:8]} is in use by another kerncost")
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
