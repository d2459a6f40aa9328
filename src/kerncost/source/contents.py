"""A digest of what a build gives, to tell when a change of the source has not reached it."""

from pathlib import Path

from kerncost.source.pinned import digest
from kerncost.source.trees import TOKEN, manifest_of

# Beside a compiled program, these have no part in a trial.
_SOURCE_SUFFIXES = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".S", ".s", ".rs", ".go", ".d", ".md", ".rst")
_ELF = b"\x7fELF"


def _is_compiled(path: Path) -> bool:
    if path.is_symlink():
        return False
    with path.open("rb") as file:
        return file.read(len(_ELF)) == _ELF


def contents_digest(folder: Path) -> str:
    """Of the files that are kept of a build."""
    files = {path: content for path, (_, content) in manifest_of(folder, {}).items() if path != TOKEN}
    if any(_is_compiled(folder / path) for path in files):
        files = {path: content for path, content in files.items() if not path.endswith(_SOURCE_SUFFIXES)}
    return digest(files)
