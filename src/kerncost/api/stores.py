"""Copies runs from one store to another."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kerncost.errors import InputError, StoreError
from kerncost.store import transfer
from kerncost.store.location import is_postgres_address
from kerncost.store.store import Location, Store
from kerncost.store.transfer import Copied
from kerncost.temporary import TemporaryFolder


def is_store(name: str) -> bool:
    """True if the name is a PostgreSQL address or an SQLite file."""
    if is_postgres_address(name):
        return True
    # Looking into a pipe would take its first bytes.
    with suppress(OSError, ValueError):
        if os.path.isfile(name):
            with open(name, "rb") as file:
                return file.read(16) == b"SQLite format 3\0"
    return False


@contextmanager
def _reporting_damage(store: Store) -> Iterator[None]:
    """Turns the errors that come from reading damaged rows into a StoreError."""
    try:
        yield
    except (zlib.error, ValueError, LookupError, TypeError) as error:
        raise StoreError(
            f"the store {store.location} is damaged: {error!r}. The runs before that are copied."
        ) from None


def export_store(out: str | os.PathLike[str], run: str | None = None, *, store: Location = None) -> Copied:
    """Writes a new SQLite store with one run, sweep or bisection; or with all of them, if `run` is None."""
    path = Path(out)
    if os.path.lexists(path):
        raise InputError(f"{path} exists already, so nothing was written")
    with Store(store) as source:
        # For "last", this only checks that the store has any run.
        run_id = source.find("last" if run is None else run)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryFolder(path.parent) as folder:
                draft = Path(folder, "store")
                with Store(draft) as destination, _reporting_damage(source):
                    copied = transfer.copy_runs(source, destination, None if run is None else run_id)
                draft.rename(path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
    return copied


def import_store(other: str | os.PathLike[str], *, store: Location = None) -> Copied:
    """Copies into `store` the runs of the `other` store that it lacks."""
    with Store(other) as source, Store(store) as destination, _reporting_damage(source):
        # This raises an error if the other store is empty.
        source.find("last")
        return transfer.copy_runs(source, destination)
