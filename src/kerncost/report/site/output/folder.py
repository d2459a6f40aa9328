"""A site's folder on the disk. New files are drafted aside, and take the place of the old ones only at the end."""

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
from typing import Any, TypedDict

from kerncost.errors import InputError
from kerncost.report.site import paths

# Inside the site. It holds the lock, the drafts, and the manifest, which lists the site's parts.
_STATE_FOLDER = ".kerncost"
# Only such files are ever replaced or removed, whatever the manifest says.
_SITE_FILE = re.compile(rf"({paths.FOLDER_PATTERN}/[\w-]+|index(-[\w-]+)?)\.(html|csv|svg|png|pdf|css|js)", re.ASCII)


class _ManifestEntry(TypedDict):
    """One part of a site, such as the pages of a run."""

    # A hash of what its files were made from; None if they are always made anew.
    stamp: str | None
    # Its RunDigest, if it has one.
    note: Any
    files: list[str]


def _files_in(manifest: Mapping[str, _ManifestEntry]) -> set[str]:
    return {path for part in manifest.values() for path in part["files"]}


@contextmanager
def _signals_deferred() -> Iterator[None]:
    old_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, old_mask)


class SiteFolder:
    """The folder of a site during a build. Every part is kept or added, and `publish` removes all other parts."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._manifest_path = path / _STATE_FOLDER / "parts.json"
        self._draft_folder = path / _STATE_FOLDER / "drafts"
        self._old_parts = self._read_manifest()
        self._new_parts: dict[str, _ManifestEntry] = {}
        # By its path in the site, the name of each new file's draft.
        self._drafts: dict[str, str] = {}
        self._draft_numbers = count()

    def _read_manifest(self) -> dict[str, _ManifestEntry]:
        """Returns the parts by name. A damaged manifest has none, so that all is built anew."""
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            parts: dict[str, _ManifestEntry] = {}
            for name, part in json.loads(self._manifest_path.read_bytes()).items():
                files = list(filter(_SITE_FILE.fullmatch, part["files"]))
                parts[name] = {"stamp": part["stamp"], "note": part["note"], "files": files}
            return parts
        return {}

    def _write_manifest(self, parts: Mapping[str, _ManifestEntry]) -> None:
        draft = self._draft_folder / "parts"
        draft.write_text(json.dumps(parts, separators=(",", ":")))
        draft.replace(self._manifest_path)

    def keep_if_current(self, name: str, stamp: str) -> bool:
        """Keeps an old part if it has this stamp and all its files, and returns whether it did."""
        part = self._old_parts.get(name)
        if part and part["stamp"] == stamp and all(os.path.exists(f"{self._path}/{path}") for path in part["files"]):
            self._new_parts[name] = part
        return name in self._new_parts

    def digest_of(self, name: str) -> Any:
        """Returns the digest of a part that was kept, as JSON has it."""
        return self._new_parts[name]["note"]

    def write_draft(self, content: bytes) -> str:
        """Writes a draft, and returns its name. Forks of this process may call this too."""
        name = f"{os.getpid()}-{next(self._draft_numbers)}"
        with open(f"{self._draft_folder}/{name}", "wb") as file:
            file.write(content)
        return name

    def add_part(self, name: str, drafts: Mapping[str, str], stamp: str | None = None, digest: Any = None) -> None:
        """Adds a new part. `drafts` has the name of the draft for every path in the site."""
        self._new_parts[name] = {"stamp": stamp, "note": digest, "files": list(drafts)}
        self._drafts |= drafts

    def publish(self) -> None:
        """Moves the drafts into place, and removes the files that no part has any more.

        New pages come before those that link to them, and old ones go last, so no link is ever dead.
        """
        old_files = _files_in(self._old_parts)
        stale_files = old_files - _files_in(self._new_parts)
        for folder in set(map(paths.folder_of, self._drafts)):
            (self._path / folder).mkdir(parents=True, exist_ok=True)
        # If this is cut short, the next build knows every file, and trusts none that may be half replaced.
        interim = {name: part for name, part in self._new_parts.items() if part is self._old_parts.get(name)}
        interim[""] = {"stamp": None, "note": None, "files": sorted(stale_files.union(self._drafts))}
        self._write_manifest(interim)
        with _signals_deferred():
            for path in sorted(self._drafts, key=lambda path: (path == paths.OVERVIEW, path in old_files)):
                os.replace(f"{self._draft_folder}/{self._drafts[path]}", f"{self._path}/{path}")
            for path in stale_files:
                (self._path / path).unlink(missing_ok=True)
                with suppress(OSError):
                    (self._path / path).parent.rmdir()
            self._write_manifest(self._new_parts)


@contextmanager
def _explain_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write the report {path}: {error.strerror}") from None


def _refuse_foreign_files(path: Path) -> None:
    """Raises if a new site in this folder would overwrite something."""
    for name in (paths.OVERVIEW, *paths.SECTIONS):
        if (path / name).exists():
            raise InputError(f"{path / name} is not kerncost's, and is left as it is. Name another folder.")


@contextmanager
def open_site_folder(path: Path) -> Iterator[SiteFolder]:
    """Locks a site's folder for a build, and publishes the site if the block succeeds. A second build waits."""
    state_folder = path / _STATE_FOLDER
    draft_folder = state_folder / "drafts"
    with _explain_write_errors(path):
        if not state_folder.is_dir():
            _refuse_foreign_files(path)
        state_folder.mkdir(parents=True, exist_ok=True)
        with (state_folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            shutil.rmtree(draft_folder, ignore_errors=True)
            draft_folder.mkdir()
            try:
                folder = SiteFolder(path)
                yield folder
                folder.publish()
            finally:
                shutil.rmtree(draft_folder, ignore_errors=True)


def write_file(path: Path, content: bytes) -> None:
    """Writes a report that is one file. If that fails, an old file of that name stays whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with _explain_write_errors(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
