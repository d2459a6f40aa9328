"""A clean tree of one variant, and its mirror in the folder where it is built.

Only files whose content differs reach the mirror, with the time of now. So `make` rebuilds just what it must,
whichever way the revisions are visited, and no patch or quirk leaves anything behind.
"""

import hashlib
import json
import os
import re
import secrets
import shlex
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kerncost.errors import InputError
from kerncost.formats.text import decoded_text, unix_lines
from kerncost.settings.host import must, text_of
from kerncost.source.git import environment
from kerncost.source.repository import call, complaint
from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.transport import Transport
from kerncost.temporary import TemporaryFolder

# An archive is held in memory on its way to another machine.
_ARCHIVE_BYTES = 128 << 20
_MAKEFILE = re.compile(r"(^|/)(GNUm|M|m)akefile[^/]*$|\.mk$")
_HEADER = re.compile(r"\.(h|hh|hpp|hxx|inc|def|ld|lds)$")
# The files in which compilers and build systems note what each object includes.
_FIND_DEPENDENCY_FILES = (
    r"find . -type f \( -name '*.d' -o -name '.*.cmd' -o -name '*.Po' -o -name '*.Plo' -o -name '.depend*' "
    r"-o -name .ninja_deps \) | sed 1q"
)
# In the mirror: proves that the controller's record is of this very folder.
TOKEN = ".kerncost-token"

# By path: what stat says of a file, and the digest of its content.
Manifest = dict[str, list[str]]


class BuildError(Exception):
    """The fault of one variant, which does not stop the others."""

    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.log = log


@dataclass(frozen=True)
class BuildHost:
    """The machine that builds."""

    host: Agent
    transport: Transport


def apply_patch(name: str, patch: bytes, tree: Path) -> None:
    """As git or CVS writes one; if that fails, as it was before Windows saved it."""
    try:
        decoded = decoded_text(patch, name)
    except InputError as error:
        raise BuildError(str(error)) from None
    plain = unix_lines(decoded.text).removesuffix("\n") + "\n"
    # A code page is only a guess, so such a patch keeps its bytes.
    resaved = plain.encode(decoded.encoding if decoded.is_guessed else "utf-8")
    # Inside some other repository, git would skip the patch without a word.
    variables, complaints = environment(GIT_CEILING_DIRECTORIES=str(tree.parent)), []
    for data, depth in ((patch, 1), (patch, 0), (resaved, 1), (resaved, 0)):
        done = call(["git", "apply", "--whitespace=nowarn", f"-p{depth}"], tree, variables, data)
        if not done.returncode:
            return
        complaints.append(complaint(done))
    raise BuildError(f"{name} does not apply: {complaints[0].splitlines()[0].removeprefix('error: ')}", complaints[0])


def _files_in(folder: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files_in(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry


def manifest_of(tree: Path, known: Manifest) -> Manifest:
    manifest = {}
    for path, entry in _files_in(str(tree)):
        facts = entry.stat(follow_symlinks=False)
        stamp = f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns} {facts.st_ino}"
        if path in known and known[path][0] == stamp:
            manifest[path] = known[path]
        else:
            content = os.fsencode(os.readlink(entry)) if entry.is_symlink() else Path(entry).read_bytes()
            manifest[path] = [stamp, f"{facts.st_mode:o} {hashlib.sha256(content).hexdigest()[:24]}"]
    return manifest


def _batches(tree: Path, paths: Iterable[str]) -> Iterator[list[str]]:
    batch, size = list[str](), 0
    for path in paths:
        batch.append(path)
        if (size := size + os.lstat(tree / path).st_size) > _ARCHIVE_BYTES:
            yield batch
            batch, size = [], 0
    yield from [batch] if batch else ()


def _through(workshop: BuildHost, file: Path, line: str) -> None:
    placed = workshop.transport.place(file)
    try:
        must(workshop.host, line, {"FILE": placed})
    finally:
        workshop.transport.discard(file)


def send(workshop: BuildHost, tree: Path, paths: Iterable[str], folder: str, *, as_new: bool) -> None:
    """Copies files of the controller's into a folder of the machine."""
    for batch in _batches(tree, paths):
        with TemporaryFolder() as scratch:
            with tarfile.open(archive := Path(scratch, "files.tar"), "w", format=tarfile.GNU_FORMAT) as tar:
                for path in batch:
                    tar.add(tree / path, path)
            # Not -o, which means something else to OpenBSD's tar.
            _through(workshop, archive, f'cd {shlex.quote(folder)} && tar -x{"m" * as_new}f "$FILE"')


class Mirror:
    def __init__(self, workshop: BuildHost, folder: str, record: Path) -> None:
        """`record` is the controller's account of what the folder holds."""
        self._workshop, self.folder, self._record = workshop, folder, record
        self._token_file = f"{folder}/{TOKEN}"

    def _held(self, recipe: str) -> Manifest:
        try:
            record = json.loads(self._record.read_text())
        except (OSError, ValueError):
            return {}
        is_valid = [record["recipe"], record["token"]] == [recipe, text_of(self._workshop.host, self._token_file)]
        return record["files"] if is_valid else {}

    def forget(self) -> None:
        """The next update starts from an empty folder."""
        self._record.unlink(missing_ok=True)

    def _would_mislead_make(self, changed: Sequence[str]) -> bool:
        """Plain `make` notices no change of a Makefile, nor of a header unless the compiler has listed those."""
        if any(map(_MAKEFILE.search, changed)):
            return True
        if not any(map(_HEADER.search, changed)):
            return False
        return not self._workshop.host.shell(f"cd {shlex.quote(self.folder)} && {_FIND_DEPENDENCY_FILES}").text

    def update(self, tree: Path, recipe: str, *, tracks_flags: bool) -> bool:
        """True if earlier objects were kept. They are not if the recipe differs, or if plain `make` would be misled."""
        held, host, folder = self._held(recipe), self._workshop.host, shlex.quote(self.folder)
        files = manifest_of(tree, held)
        changed = [path for path, (_, content) in files.items() if held.get(path, ["", ""])[1] != content]
        gone = [path for path in held if path not in files]
        self.forget()
        if not held or (not tracks_flags and (gone or self._would_mislead_make(changed))):
            held, changed, gone = {}, list(files), []
            must(host, f"rm -rf {folder} && mkdir -p {folder}")
        with TemporaryFolder() as scratch:
            # The changed ones too, since a file may have become a folder or a link.
            stale = [*gone, *changed] if held else []
            (listing := Path(scratch, "stale")).write_bytes(b"".join(os.fsencode(f"./{path}\0") for path in stale))
            # The BSDs' make compares whole seconds.
            pause = " && sleep 1" * (host.os != "Linux")
            if stale:
                _through(self._workshop, listing, f'cd {folder} && xargs -0 rm -rf < "$FILE"{pause}')
        send(self._workshop, tree, changed, self.folder, as_new=True)
        host.save(self._token_file, token := secrets.token_hex(8))
        self._record.write_text(json.dumps({"recipe": recipe, "token": token, "files": files}))
        return bool(held)
