"""A site on the disk. It is built aside, and only then takes the place of the old one."""

import fcntl
import json
import os
import re
import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from kerncost.errors import InputError
from kerncost.report.site import paths

_OWN = ".kerncost"
# Only such files are ever replaced or removed, whatever the list in the folder says.
_SITE_FILE = re.compile(rf"({paths.FOLDER.pattern}/[\w-]+|index(-[\w-]+)?)\.(html|csv|svg|png|css|js)", re.ASCII)


class Folder:
    """A site is made of parts. Each has its files, a stamp of what they were made from, and a note for the others."""

    def __init__(self, path: Path) -> None:
        self._path, self._list, self._drafts = path, path / _OWN / "parts.json", path / _OWN / "drafts"
        self._old, self._new = self._read_parts(), dict[str, dict[str, Any]]()
        self._drafted: dict[str, str] = {}
        self._numbers = count()

    def _read_parts(self) -> dict[str, dict[str, Any]]:
        """If the list is damaged, all is built anew."""
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            parts = json.loads(self._list.read_bytes())
            return {
                name: {
                    "stamp": each["stamp"],
                    "note": each["note"],
                    "files": [*filter(_SITE_FILE.fullmatch, each["files"])],
                }
                for name, each in parts.items()
            }
        return {}

    def keeps(self, name: str, stamp: str | None) -> bool:
        """True if the part is there, and made from the same."""
        old = self._old.get(name)
        if (
            old
            and stamp
            and old["stamp"] == stamp
            and all(os.path.exists(f"{self._path}/{each}") for each in old["files"])
        ):
            self._new[name] = old
        return name in self._new

    def note(self, name: str) -> Any:
        return self._new[name]["note"]

    def draft(self, content: bytes) -> str:
        """The name of a new file with this content. Copies of the process may call this too."""
        name = f"{os.getpid()}-{next(self._numbers)}"
        with open(f"{self._drafts}/{name}", "wb") as file:
            file.write(content)
        return name

    def add_part(self, name: str, drafts: Mapping[str, str], stamp: str | None = None, note: Any = None) -> None:
        """`drafts` has the draft of each path."""
        self._new[name] = {"stamp": stamp, "note": note, "files": list(drafts)}
        self._drafted |= drafts

    def _write_parts(self, parts: dict[str, dict[str, Any]]) -> None:
        (draft := self._drafts / "parts").write_text(json.dumps(parts, separators=(",", ":")))
        draft.replace(self._list)

    def publish(self) -> None:
        """New pages come before those that link to them, and old ones go last, so no link is ever dead."""
        before, after = (
            {path for each in parts.values() for path in each["files"]} for parts in (self._old, self._new)
        )
        for folder in {path.rpartition("/")[0] for path in self._drafted}:
            (self._path / folder).mkdir(parents=True, exist_ok=True)
        # If this is cut short, the next build knows every file, and trusts none that may be half replaced.
        kept = {name: each for name, each in self._new.items() if each is self._old.get(name)}
        self._write_parts(
            kept | {"": {"stamp": None, "note": None, "files": sorted((before - after).union(self._drafted))}}
        )
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
        try:
            for path in sorted(self._drafted, key=lambda each: (each == paths.OVERVIEW, each in before)):
                os.replace(f"{self._drafts}/{self._drafted[path]}", f"{self._path}/{path}")
            for path in before - after:
                (self._path / path).unlink(missing_ok=True)
                with suppress(OSError):
                    (self._path / path).parent.rmdir()
            self._write_parts(self._new)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write the report {path}: {error.strerror}") from None


@contextmanager
def site_folder(path: Path) -> Iterator[Folder]:
    """A second build of the same folder waits for the first."""
    own = path / _OWN
    with writing(path):
        if not own.is_dir() and (
            theirs := [name for name in (paths.OVERVIEW, *paths.SECTIONS) if (path / name).exists()]
        ):
            raise InputError(f"{path / theirs[0]} is not kerncost's, and is left as it is. Name another folder.")
        own.mkdir(parents=True, exist_ok=True)
        with (own / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            shutil.rmtree(own / "drafts", ignore_errors=True)
            (own / "drafts").mkdir()
            try:
                yield (folder := Folder(path))
                folder.publish()
            finally:
                shutil.rmtree(own / "drafts", ignore_errors=True)


def write_file(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
