"""The machine that builds, and the folder there in which it builds.

Only files whose content differs are copied to the folder, and they get the current time. So `make` rebuilds just what
it must, in whichever order the revisions are visited, and no patch or quirk leaves anything behind.
"""

import json
import os
import re
import secrets
import shlex
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kerncost.settings.host import read_host_file, run_shell_checked
from kerncost.source.contents import TOKEN_FILE, Manifest, manifest_of
from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.transport import Transport
from kerncost.temporary import TemporaryFolder

# An archive is held in memory on its way to another machine.
_ARCHIVE_BYTES = 128 << 20
_MAKEFILE = re.compile(r"(^|/)(GNUm|M|m)akefile[^/]*$|\.mk$")
_HEADER = re.compile(r"\.(h|hh|hpp|hxx|inc|def|ld|lds)$")
# Prints one of the files in which compilers and build systems note what each object includes.
_FIND_DEPENDENCY_FILE = (
    r"find . -type f \( -name '*.d' -o -name '.*.cmd' -o -name '*.Po' -o -name '*.Plo' -o -name '.depend*' "
    r"-o -name .ninja_deps \) | sed 1q"
)


@dataclass(frozen=True)
class BuildHost:
    """The machine that builds: the controller or a target. Its agent runs commands, and its transport moves files."""

    agent: Agent
    transport: Transport


def _run_with_file(host: BuildHost, file: Path, line: str) -> None:
    """Runs a shell line on the host, where $FILE is a temporary copy of one of the controller's files."""
    copy = host.transport.place(file)
    try:
        run_shell_checked(host.agent, line, {"FILE": copy})
    finally:
        host.transport.discard(file)


def _split_into_archives(tree: Path, paths: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for path in paths:
        batch.append(path)
        size += os.lstat(tree / path).st_size
        if size > _ARCHIVE_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def copy_to_host(host: BuildHost, tree: Path, paths: Iterable[str], folder: str, *, as_new: bool) -> None:
    """Copies paths of a tree on the controller into a folder on the host. With `as_new`, they get the current time."""
    # Not -o, which means something else to OpenBSD's tar.
    tar_flags = "-xmf" if as_new else "-xf"
    for batch in _split_into_archives(tree, paths):
        with TemporaryFolder() as scratch:
            archive = Path(scratch, "files.tar")
            with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as tar:
                for path in batch:
                    tar.add(tree / path, path)
            _run_with_file(host, archive, f'cd {shlex.quote(folder)} && tar {tar_flags} "$FILE"')


class BuildFolder:
    """The folder on a build host that holds a copy of the source tree, and the objects of the last build.

    The controller notes in `record_file` which files it has copied there.
    """

    def __init__(self, host: BuildHost, path: str, record_file: Path) -> None:
        self.path = path
        self._host = host
        self._record_file = record_file
        self._token_file = f"{path}/{TOKEN_FILE}"

    def invalidate(self) -> None:
        """Makes the next update start from an empty folder."""
        self._record_file.unlink(missing_ok=True)

    def update(self, tree: Path, recipe: str, *, tracks_dependencies: bool) -> bool:
        """Makes the folder's source files equal to the tree's. Returns True if the earlier objects were kept.

        They are removed if `recipe`, the digest of how they were built, has changed; or if `make` might miss the
        change. With `tracks_dependencies` it misses none, as in Linux's build system.
        """
        agent = self._host.agent
        present = self._recorded_files(recipe)
        wanted = manifest_of(tree, present)
        changed = [path for path, (_, content) in wanted.items() if path not in present or present[path][1] != content]
        removed = [path for path in present if path not in wanted]
        # If the update is interrupted, nothing is known of the folder.
        self.invalidate()
        keeps_objects = bool(present) and (tracks_dependencies or not self._could_mislead_make(changed, removed))
        if keeps_objects:
            # The changed ones too, since a file may have become a folder or a link.
            self._remove_files([*removed, *changed])
        else:
            changed = list(wanted)
            run_shell_checked(agent, f"rm -rf {shlex.quote(self.path)} && mkdir -p {shlex.quote(self.path)}")
        copy_to_host(self._host, tree, changed, self.path, as_new=True)
        token = secrets.token_hex(8)
        agent.save(self._token_file, token)
        self._record_file.write_text(json.dumps({"recipe": recipe, "token": token, "files": wanted}))
        return keeps_objects

    def _recorded_files(self, recipe: str) -> Manifest:
        """Returns the source files in the folder; none if the record is missing, or of another recipe or folder."""
        try:
            record = json.loads(self._record_file.read_text())
        except (OSError, ValueError):
            return {}
        token = read_host_file(self._host.agent, self._token_file)
        is_valid = record["recipe"] == recipe and record["token"] == token
        return record["files"] if is_valid else {}

    def _could_mislead_make(self, changed: Sequence[str], removed: Sequence[str]) -> bool:
        """True for what plain `make` misses: a removal, a changed Makefile, or a header that no compiler has listed."""
        if removed or any(map(_MAKEFILE.search, changed)):
            return True
        if not any(map(_HEADER.search, changed)):
            return False
        return not self._host.agent.shell(f"cd {shlex.quote(self.path)} && {_FIND_DEPENDENCY_FILE}").text

    def _remove_files(self, paths: Sequence[str]) -> None:
        if not paths:
            return
        line = f'cd {shlex.quote(self.path)} && xargs -0 rm -rf < "$FILE"'
        if self._host.agent.os != "Linux":
            # The BSDs' make compares whole seconds, so the new files must be a second younger than the objects.
            line += " && sleep 1"
        with TemporaryFolder() as scratch:
            listing = Path(scratch, "stale")
            listing.write_bytes(b"".join(os.fsencode(f"./{path}\0") for path in paths))
            _run_with_file(self._host, listing, line)
