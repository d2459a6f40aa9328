"""Checks out variants of a source on the controller, and applies their quirks and patches."""

import fcntl
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import resources
from pathlib import Path

from kerncost.errors import InputError, TargetError
from kerncost.formats.text import decode_text, printable, unix_lines
from kerncost.model.steps import ReportStep
from kerncost.secrecy import repo_without_password
from kerncost.source.git_folder import git_environment
from kerncost.source.kconfig_file import kconfig_fragment
from kerncost.source.pinned import PinnedSource, Variant, digest, is_file
from kerncost.source.repository import error_text, run_tool
from kerncost.source.step_progress import reporting_progress
from kerncost.targets.connection.local import local_agent

# The folder that kerncost adds to a source tree, for the preset's scripts, its configuration and its results.
SUPPORT_FOLDER = ".kerncost"


class BuildError(Exception):
    """The failure to patch or build one variant, with its log. It does not stop the other variants."""

    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.log = log


def apply_patch(name: str, patch: bytes, tree: Path, *options: str) -> None:
    """Applies a patch from git (-p1) or CVS (-p0), even one that Windows has saved. Raises BuildError.

    `options` are for `git apply`.
    """
    try:
        decoded = decode_text(patch, name)
    except InputError as error:
        raise BuildError(str(error)) from None
    unix_text = unix_lines(decoded.text).removesuffix("\n") + "\n"
    # A code page is only a guess, so such a patch keeps its bytes.
    normalized = unix_text.encode(decoded.encoding if decoded.is_guessed else "utf-8")
    # Inside some other repository, git would skip the patch without a word.
    variables = git_environment(GIT_CEILING_DIRECTORIES=str(tree.parent))
    errors = []
    for data, depth in ((patch, 1), (patch, 0), (normalized, 1), (normalized, 0)):
        result = run_tool(["git", "apply", "--whitespace=nowarn", f"-p{depth}", *options], tree, variables, data)
        if result.returncode == 0:
            return
        errors.append(error_text(result))
    cause = errors[0].splitlines()[0].removeprefix("error: ")
    raise BuildError(f"{name} does not apply: {cause}", errors[0])


def _read_preset_file(name: str) -> bytes:
    return resources.files("kerncost.source").joinpath("presets", name).read_bytes()


class Workspace:
    """The controller's folder for one source. It holds the checked-out tree and the cached builds."""

    def __init__(self, source: PinnedSource, report_step: ReportStep) -> None:
        self._source = source
        self._table = source.table
        self._report_step = report_step
        self.path = Path(self._table.workspace, digest(repo_without_password(self._table.repo), self._table.module))

    @cached_property
    def support_files(self) -> dict[str, bytes]:
        """The files that go into the tree's SUPPORT_FOLDER, by name."""
        preset = self._table.preset
        files = {"layout.sh": _read_preset_file("layout.sh"), "step.sh": _read_preset_file("step.sh")}
        files["compiler"] = _read_preset_file("compiler.sh")
        if preset:
            files["preset.sh"] = _read_preset_file(f"{preset}.sh")
        if preset == "linux":
            files["ld"] = _read_preset_file("linux-ld.sh")
            files["guest.config"] = _read_preset_file("linux-guest.config")
        for index, part in enumerate(self._table.config):
            if is_file(part):
                files[f"config.{index}"] = self._source.content(part)
        return files

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other kerncost processes out of the workspace during the block, and waits if one is in it."""
        try:
            (self.path / "builds").mkdir(parents=True, exist_ok=True)
            with (self.path / "lock").open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    self._report_step("waiting for another kerncost that builds this source")
                    fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except OSError as error:
            raise TargetError(f"cannot build in {error.filename or self.path}: {error.strerror}") from None

    def check_out(self, variant: Variant) -> Path:
        """Returns a clean tree of the variant, with its quirks, patches and support files. Raises BuildError."""
        tree = self.path / "source"
        for submodule in self._source.repository.submodules(variant.revision):
            if submodule.clone and not submodule.has_commit:
                raise BuildError(submodule.problem)
        with reporting_progress(f"checking out {variant.short_name}", self._report_step):
            self._source.repository.export(variant.revision, tree)
        for quirk in self._source.quirks_at(variant.revision):
            label = f"the quirk {quirk.name!r}"
            if quirk.patch:
                for _, diff in self._source.diffs(quirk.patch, variant.revision):
                    apply_patch(label, diff, tree)
            if quirk.command:
                self._run_quirk(label, quirk.command, tree)
        self._apply_patches(variant.patches, variant.revision, tree)
        support_folder = tree / SUPPORT_FOLDER
        support_folder.mkdir(exist_ok=True)
        for name, content in self.support_files.items():
            (support_folder / name).write_bytes(content)
            (support_folder / name).chmod(0o755)
        if fragment := kconfig_fragment(self._source, variant):
            (support_folder / "variant.config").write_text(fragment, "utf-8")
        return tree

    def _apply_patches(self, names: Iterable[str], revision: str, tree: Path) -> None:
        for name in names:
            for label, diff in self._source.diffs(name, revision):
                apply_patch(label, diff, tree)

    def _run_quirk(self, label: str, command: str, tree: Path) -> None:
        script = f"set -e; cd {shlex.quote(str(tree))}\n{command}"
        with local_agent() as agent:
            ok, log = agent.shell(script, {"GIT_CEILING_DIRECTORIES": str(self.path)}, self._table.timeout)
        if not ok:
            raise BuildError(f"{label} failed: {printable(log[-200:])}".removesuffix(": "), log)

    def _warn_of_what_is_left_out(self, variants: Iterable[Variant]) -> None:
        warnings = []
        for variant in variants:
            warnings += [warning for name in variant.patches for warning in self._source.series(name).warnings]
            for submodule in self._source.repository.submodules(variant.revision):
                if not submodule.clone:
                    warnings.append(f"the builds get an empty folder, since {submodule.problem}")
        for warning in dict.fromkeys(warnings):
            self._report_step(warning, "warning")

    def check_patches(self, variants: Iterable[Variant]) -> None:
        """Raises InputError if a patch does not apply, or a submodule lacks a commit. Those are not results."""
        variants = list(dict.fromkeys(variants))
        self._warn_of_what_is_left_out(variants)
        for variant in variants:
            submodules = self._source.repository.submodules(variant.revision)
            lacks_a_commit = any(submodule.clone and not submodule.has_commit for submodule in submodules)
            if not lacks_a_commit and (not variant.patches or any(other.extends(variant) for other in variants)):
                continue
            try:
                with self.locked():
                    self.check_out(variant)
            except BuildError as error:
                raise InputError(f"{variant.short_name}: {error}") from None

    def keep_log(self, error: BuildError) -> Path:
        """Saves the log of a failed build that has no trial to be stored with, and returns the file."""
        file = self.path / "failed.log"
        file.write_text(f"{error}\n{error.log}\n")
        return file
