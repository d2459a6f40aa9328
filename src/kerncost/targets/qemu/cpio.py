"""An initial file system in the making, and its form as a cpio archive."""

import os
import stat
from pathlib import Path, PurePosixPath
from typing import BinaryIO

_CONSOLE_DEVICE = (5, 1)


class CpioArchive:
    def __init__(self) -> None:
        # By path, in the order of creation: the mode, and the content or where to read it.
        self._entries: dict[str, tuple[int, bytes | Path]] = {}
        self.add("/dev/console", b"", stat.S_IFCHR | 0o600)

    def add(self, path: str, content: bytes | Path, mode: int = stat.S_IFREG | 0o755) -> None:
        for parent in reversed(PurePosixPath(path).parents[:-1]):
            self._entries.setdefault(str(parent), (stat.S_IFDIR | 0o755, b""))
        self._entries.setdefault(path, (mode, content))

    def add_link(self, path: str, to: str) -> None:
        self.add(path, os.fsencode(to), stat.S_IFLNK | 0o777)

    def copy(self, path: Path) -> Path:
        """A path of this machine, with the links that lead to it. Returns where they lead."""
        here = Path("/")
        for part in path.parts[1:]:
            step = here.parent if part == ".." else here / part
            if step.is_symlink() and step.exists():
                self.add_link(str(step), os.readlink(step))
                step = self.copy(here / os.readlink(step))
            here = step
        if here != here.parent and here.exists():
            self.add(str(here), here if here.is_file() else b"", here.stat().st_mode)
        return here

    def copy_tree(self, folder: Path, to: str | None = None) -> None:
        """At its own path, or else at `to`."""
        for parent, folders, files in os.walk(folder if to else self.copy(folder)):
            for path in (Path(parent, name) for name in sorted(folders + files)):
                place = f"{to}/{path.relative_to(folder)}" if to else str(path)
                if path.is_symlink():
                    self.add_link(place, os.readlink(path))
                elif path.is_dir() or path.is_file():
                    self.add(place, path if path.is_file() else b"", path.stat().st_mode)

    def write(self, file: BinaryIO) -> None:
        """In the "newc" format, unpacked: an emulated CPU reads far faster than it inflates."""
        entries = [*self._entries.items(), ("/TRAILER!!!", (0, b""))]
        for number, (path, (mode, source)) in enumerate(entries, 1):
            name = os.fsencode(path[1:]) + b"\0"
            content = source.read_bytes() if isinstance(source, Path) else source
            changed = max(int(source.stat().st_mtime), 0) if isinstance(source, Path) else 0
            device = _CONSOLE_DEVICE if stat.S_ISCHR(mode) else (0, 0)
            fields = (number, mode, 0, 0, 1, changed, len(content), 0, 0, *device, len(name), 0)
            for part in (b"070701" + b"".join(b"%08X" % field for field in fields) + name, content):
                file.write(part + b"\0" * (-len(part) % 4))
