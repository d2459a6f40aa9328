"""Writes a guest's initial file system as a cpio archive."""

import os
import stat
from pathlib import Path, PurePosixPath
from typing import BinaryIO

_CONSOLE_DEVICE = (5, 1)


class CpioArchive:
    """The files of an initramfs, collected until `write` is called. The first entry for a path wins."""

    def __init__(self) -> None:
        # By path, in the order of creation: the mode, and the content or where to read it.
        self._entries: dict[str, tuple[int, bytes | Path]] = {}
        self.add("/dev/console", b"", stat.S_IFCHR | 0o600)

    def add(self, path: str, content: bytes | Path, mode: int = stat.S_IFREG | 0o755) -> None:
        """Adds an entry and its parent folders. A `Path` as the content is read when the archive is written."""
        for parent in reversed(PurePosixPath(path).parents[:-1]):
            self._entries.setdefault(str(parent), (stat.S_IFDIR | 0o755, b""))
        self._entries.setdefault(path, (mode, content))

    def add_link(self, path: str, destination: str) -> None:
        """Adds a symbolic link."""
        self.add(path, os.fsencode(destination), stat.S_IFLNK | 0o777)

    def copy(self, path: Path) -> Path:
        """Adds a path of the controller's, with the links that lead to it. Returns where they lead."""
        resolved = Path("/")
        for part in path.parts[1:]:
            step = resolved.parent if part == ".." else resolved / part
            if step.is_symlink() and step.exists():
                self.add_link(str(step), os.readlink(step))
                step = self.copy(resolved / os.readlink(step))
            resolved = step
        if resolved != resolved.parent and resolved.exists():
            self.add(str(resolved), resolved if resolved.is_file() else b"", resolved.stat().st_mode)
        return resolved

    def copy_tree(self, folder: Path, destination: str | None = None) -> None:
        """Adds a folder of the controller's with all that is in it, at its own path or else at `destination`."""
        top = folder if destination else self.copy(folder)
        for parent, folders, files in os.walk(top):
            for name in sorted(folders + files):
                path = Path(parent, name)
                guest_path = f"{destination}/{path.relative_to(folder)}" if destination else str(path)
                if path.is_symlink():
                    self.add_link(guest_path, os.readlink(path))
                elif path.is_dir() or path.is_file():
                    self.add(guest_path, path if path.is_file() else b"", path.stat().st_mode)

    def write(self, file: BinaryIO) -> None:
        """Writes the archive in the "newc" format, uncompressed: an emulated CPU reads faster than it inflates."""
        entries = [*self._entries.items(), ("/TRAILER!!!", (0, b""))]
        for number, (path, (mode, source)) in enumerate(entries, 1):
            name = os.fsencode(path[1:]) + b"\0"
            content = source.read_bytes() if isinstance(source, Path) else source
            modified = max(int(source.stat().st_mtime), 0) if isinstance(source, Path) else 0
            device = _CONSOLE_DEVICE if stat.S_ISCHR(mode) else (0, 0)
            # inode, mode, uid, gid, links, time, size, its device (2), the device that it is (2), name size, checksum
            fields = (number, mode, 0, 0, 1, modified, len(content), 0, 0, *device, len(name), 0)
            header = b"070701" + b"".join(b"%08X" % field for field in fields)
            for part in (header + name, content):
                file.write(part + bytes(-len(part) % 4))
