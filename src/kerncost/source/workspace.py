"""The controller's folder for one source, where a variant is checked out with its quirks and patches."""

import fcntl
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from kerncost.errors import InputError, TargetError
from kerncost.formats.text import printable
from kerncost.secrecy import public_repo
from kerncost.source.pinned import PinnedSource, Variant, digest, is_file
from kerncost.source.trees import BuildError, apply_patch
from kerncost.targets.connection.local import local_agent

# In the tree: the preset's scripts and configuration, and what it yields.
OWN = ".kerncost"


def _script(name: str) -> bytes:
    return files("kerncost.source").joinpath("presets", name).read_bytes()


class Workspace:
    def __init__(self, origin: PinnedSource, tell: Callable[[str], None]) -> None:
        self._origin, self._source, self._tell = origin, origin.source, tell
        self.home = Path(self._source.workspace, digest(public_repo(self._source.repo), self._source.module))

    @cached_property
    def own_files(self) -> dict[str, bytes]:
        source = self._source
        scripts = {"layout.sh": "layout.sh"} | ({"preset.sh": f"{source.preset}.sh"} if source.preset else {})
        scripts |= {"ld": "linux-ld.sh", "guest.config": "linux-guest.config"} if source.preset == "linux" else {}
        own = {name: _script(file) for name, file in scripts.items()}
        return own | {
            f"config.{n}": self._origin.content(part) for n, part in enumerate(source.config) if is_file(part)
        }

    @contextmanager
    def alone(self) -> Iterator[None]:
        try:
            (self.home / "builds").mkdir(parents=True, exist_ok=True)
            with (self.home / "lock").open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    self._tell("waiting for another kerncost that builds this source")
                    fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except OSError as error:
            raise TargetError(f"cannot build in {error.filename or self.home}: {error.strerror}") from None

    def check_out(self, variant: Variant) -> Path:
        origin, tree = self._origin, self.home / "source"
        origin.repository.export(variant.revision, tree)
        for quirk in origin.quirks_at(variant.revision):
            if quirk.patch:
                apply_patch(f"the quirk {quirk.name!r}", origin.content(quirk.patch), tree)
            if quirk.command:
                with local_agent() as agent:
                    line = f"set -e; cd {shlex.quote(str(tree))}\n{quirk.command}"
                    ok, log = agent.shell(line, {"GIT_CEILING_DIRECTORIES": str(self.home)}, self._source.timeout)
                if not ok:
                    raise BuildError(
                        f"the quirk {quirk.name!r} failed: {printable(log[-200:])}".removesuffix(": "), log
                    )
        for name in variant.patches:
            apply_patch(name, origin.content(name), tree)
        (tree / OWN).mkdir(exist_ok=True)
        for name, content in self.own_files.items():
            (tree / OWN / name).write_bytes(content)
            (tree / OWN / name).chmod(0o755)
        return tree

    def check_patches(self, variants: Iterable[Variant]) -> None:
        """A patch that the user named and that does not apply is a mistake, and no result."""
        for variant in dict.fromkeys(each for each in variants if each.patches):
            try:
                with self.alone():
                    self.check_out(variant)
            except BuildError as error:
                raise InputError(f"{variant}: {error}") from None

    def keep_log(self, error: BuildError) -> Path:
        """For a failure that has no trial to be stored with."""
        (path := self.home / "failed.log").write_text(f"{error}\n{error.log}\n")
        return path
