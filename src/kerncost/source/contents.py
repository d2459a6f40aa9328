"""Sizes and digests of the files in a folder on the controller."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from kerncost.source.pinned import digest

# A file in each build folder. It proves that the controller's record describes this very folder.
TOKEN_FILE = ".kerncost-token"
# Beside a compiled program, these have no part in a trial.
_SOURCE_SUFFIXES = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".S", ".s", ".rs", ".go", ".d", ".md", ".rst")
_ELF_MAGIC = b"\x7fELF"

# For each file's path, two strings: what stat says of it, and a digest of its mode and content.
Manifest = dict[str, list[str]]


def folder_size(folder: Path) -> int:
    """Returns the bytes of all files under a folder."""
    return sum(os.lstat(f"{parent}/{name}").st_size for parent, _, names in os.walk(folder) for name in names)


def _walk_files(folder: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yields every file and symbolic link under a folder, with its relative path."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _walk_files(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry


def manifest_of(tree: Path, earlier: Manifest) -> Manifest:
    """Returns the manifest of a tree. A file that stat shows unchanged since the earlier one is not read again."""
    manifest = {}
    for path, entry in _walk_files(str(tree)):
        status = entry.stat(follow_symlinks=False)
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        if path in earlier and earlier[path][0] == stamp:
            manifest[path] = earlier[path]
        else:
            content = os.fsencode(os.readlink(entry)) if entry.is_symlink() else Path(entry).read_bytes()
            manifest[path] = [stamp, f"{status.st_mode:o} {hashlib.sha256(content).hexdigest()[:24]}"]
    return manifest


def _is_elf_file(path: Path) -> bool:
    if path.is_symlink():
        return False
    with path.open("rb") as file:
        return file.read(len(_ELF_MAGIC)) == _ELF_MAGIC


def contents_digest(folder: Path) -> str:
    """Returns a digest of the files that are kept of a build. It shows when a change of source has not reached them."""
    files = {path: content for path, (_, content) in manifest_of(folder, {}).items() if path != TOKEN_FILE}
    if any(_is_elf_file(folder / path) for path in files):
        files = {path: content for path, content in files.items() if not path.endswith(_SOURCE_SUFFIXES)}
    return digest(files)
