"""The finished builds of one source, within a size limit."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def _size(folder: Path) -> int:
    return sum(os.lstat(f"{top}/{name}").st_size for top, _, names in os.walk(folder) for name in names)


class Cache:
    """Each user lists the builds that it needs in a file, which counts for as long as that is locked."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit, self._users = folder, limit, folder.with_name("users")
        self._reserved: set[str] = set()
        self._list: IO[str] | None = None
        self._has_grown = False

    @contextmanager
    def _alone(self) -> Iterator[None]:
        self._users.mkdir(parents=True, exist_ok=True)
        with self._users.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def reserve(self, name: str) -> Path:
        """Where that build is, or will be. Nobody removes it before `close`."""
        if name not in self._reserved:
            self._reserved.add(name)
            # If this cannot be written, the build will say why.
            with suppress(OSError), self._alone():
                if not self._list:
                    self._list = (self._users / secrets.token_hex(8)).open("w")
                    fcntl.flock(self._list, fcntl.LOCK_EX)
                print(name, file=self._list, flush=True)
                self._has_grown |= not (self._folder / name).exists()
                os.utime(self._folder / name)
        return self._folder / name

    def _in_use(self) -> Iterator[str]:
        for path in self._users.iterdir():
            with path.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    path.unlink()
                except BlockingIOError:
                    yield from file.read().split()

    def _prune(self) -> None:
        in_use = set(self._in_use())
        # Any other name is a build that is still being put there.
        builds = sorted(self._folder.glob("[0-9a-f]" * 16), key=lambda each: each.stat().st_mtime)
        sizes = {each: _size(each) for each in builds}
        excess = sum(sizes.values()) - self._limit
        for build in (each for each in builds if each.name not in in_use):
            if excess > 0:
                # Half a build must not pass for a whole one.
                shutil.rmtree(trash := build.with_name("trash"), ignore_errors=True)
                shutil.rmtree(build.rename(trash), ignore_errors=True)
                excess -= sizes[build]

    def close(self) -> None:
        """Removes the builds that were used longest ago, until the rest fit. Its own stay for the next run."""
        if self._list:
            with suppress(OSError), self._list, self._alone():
                if self._has_grown:
                    self._prune()
                os.unlink(self._list.name)
            self._list = None
