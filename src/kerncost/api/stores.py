"""Moving runs between stores."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kerncost.errors import InputError, StoreError
from kerncost.store import transfer
from kerncost.store.location import is_address
from kerncost.store.store import Location, Store
from kerncost.store.transfer import Copied
from kerncost.temporary import TemporaryFolder


def is_store(name: str) -> bool:
    if is_address(name):
        return True
    # Looking into a pipe would take its first bytes.
    with suppress(OSError, ValueError):
        if os.path.isfile(name):
            with open(name, "rb") as file:
                return file.read(16) == b"SQLite format 3\0"
    return False


@contextmanager
def _trusting(store: Store) -> Iterator[None]:
    try:
        yield
    except (zlib.error, ValueError, LookupError, TypeError) as error:
        raise StoreError(f"the store {store.place} is damaged: {error!r}. The runs before that are copied.") from None


def export_store(out: str | os.PathLike[str], run: str | None = None, *, store: Location = None) -> Copied:
    """Writes a new SQLite store with one run, sweep or bisection, or with all."""
    path = Path(out)
    if os.path.lexists(path):
        raise InputError(f"{path} exists already, so nothing was written")
    with Store(store) as source:
        only = source.find("last" if run is None else run)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryFolder(path.parent) as folder:
                with Store(draft := Path(folder, "store")) as sink, _trusting(source):
                    copied = transfer.copy(source, sink, None if run is None else only)
                draft.rename(path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
    return copied


def import_store(other: str | os.PathLike[str], *, store: Location = None) -> Copied:
    """Adds the runs of another store that this one lacks."""
    with Store(other) as source, Store(store) as sink, _trusting(source):
        source.find("last")
        return transfer.copy(source, sink)
