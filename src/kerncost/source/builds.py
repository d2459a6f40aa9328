"""Compiles variants, links them in their layouts, and puts the results into the cache."""

import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from kerncost.errors import InputError, TargetError
from kerncost.formats.text import printable
from kerncost.model.steps import ReportStep
from kerncost.settings.host import read_host_file, run_shell_checked
from kerncost.source.build_folder import BuildFolder, FolderState
from kerncost.source.build_host import BuildHost
from kerncost.source.build_inputs import OUTER_MAKE_VARIABLES, BuildInputs
from kerncost.source.cache import BuildCache, CachedBuild, Layout
from kerncost.source.contents import contents_digest, folder_size
from kerncost.source.kconfig_file import kconfig_fragment
from kerncost.source.pinned import PinnedSource, Variant, digest, is_file
from kerncost.source.repository import error_text, run_tool
from kerncost.source.spare_folders import BuildFolders
from kerncost.source.step_progress import reporting_progress
from kerncost.source.step_times import BuildStep, StepTimes
from kerncost.source.workspace import SUPPORT_FOLDER, BuildError, Workspace
from kerncost.targets.machine.hazards import disk_space_hazards
from kerncost.temporary import TemporaryFolder

_ERROR_LINE = re.compile(r"^.*(\berror\b|undefined reference|not found|kerncost: ).*$", re.MULTILINE | re.IGNORECASE)
# An estimate for a kernel's objects, which have debugging information. The benchmarks that build one ask for as much.
_BSD_BUILD_BYTES = 1 << 30
# Kbuild names every file that it makes. That shows progress, but would bury the compiler's messages in the kept log.
_KBUILD_PROGRESS_LINE = r"^  [A-Z][A-Z0-9_]+ +(\[M\] +)?[^ ]+$"


def _failure_cause(log: str) -> str:
    """Returns the line of a failed build's log that most likely says why: the first error, or else the last line."""
    if error_line := _ERROR_LINE.search(log):
        cause = error_line[0]
    else:
        cause = log.rpartition("\n")[2] or "it printed nothing"
    return cause.strip()[:200]


class Builder:
    """Builds the variants of one source, unless the cache has them.

    `get_host` is called for each use, since a reboot replaces the connection. `ignored` is the plan's `ignore_changes`.
    """

    def __init__(
        self,
        source: PinnedSource,
        get_host: Callable[[], BuildHost],
        report_step: ReportStep,
        ignored: Sequence[str] = (),
    ) -> None:
        self._source = source
        # The plan's [source] table.
        self._table = source.table
        self._get_host = get_host
        self._report_step = report_step
        self.workspace = Workspace(source, report_step)
        self.inputs = BuildInputs(source, lambda: get_host().agent, self.workspace.path, ignored)
        self._shares_a_folder = False
        self._keys: dict[Variant, str] = {}
        self._cache = BuildCache(self.workspace.path / "builds", self._table.cache_limit)
        choices = self._table.model_dump(include={"preset", "config", "build", "relink", "on", "build_folder"})
        self.times = StepTimes(self.workspace.path / f"times-{digest(choices)}.json")

    def close(self) -> None:
        """Releases the builds that this builder has used, and prunes the cache."""
        self._cache.close()

    def key(self, variant: Variant) -> str:
        """Returns a digest of all that goes into the variant's build, apart from its layout."""
        if variant not in self._keys:
            quirks = []
            for quirk in self._source.quirks_at(variant.revision):
                patch = quirk.patch and [diff for _, diff in self._source.diffs(quirk.patch, variant.revision)]
                quirks.append((patch, quirk.command))
            choices = self._table.model_dump(
                include={"relink", "config", "kernel", "outputs", "symbols", "incremental"}
            )
            parts = (self._source.files_key(variant), variant.options, quirks, choices, self.workspace.support_files)
            self._keys[variant] = digest(self._recipe(variant), *parts, kconfig_fragment(self._source, variant))
        return self._keys[variant]

    def cached_build(self, variant: Variant, layout: Layout) -> CachedBuild:
        """Reserves and returns the cache's entry for a variant in a layout. Its folder exists once it is built."""
        key = self.key(variant)
        return CachedBuild(key, layout, self._cache.reserve(digest(key, layout.name)))

    def is_cached(self, variant: Variant, layout: Layout) -> bool:
        """True if the cache has a variant in a layout. It changes nothing."""
        return self._cache.has(digest(self.key(variant), layout.name))

    def discard(self, builds: Sequence[CachedBuild]) -> None:
        """Removes builds from the cache, unless another run is using them."""
        self._cache.discard(build.folder.name for build in builds)

    def keep_objects_of(self, variant: Variant, mode: str) -> None:
        """Reserves the variant's build folder until `close`, since more layouts of this mode will be asked for."""
        self._cache.reserve(self._owner(variant, mode))

    def next_compile(self, variant: Variant, mode: str, after: Sequence[Variant]) -> BuildStep | None:
        """Returns how a variant would be compiled after these others; None if it needs only a link."""
        states, recipe = self._build_folders().states().values(), self._recipe(variant)
        if any(state.owner == self._owner(variant, mode) and state.compile_log is not None for state in states):
            return None
        has_objects = recipe in [*(state.recipe for state in states), *map(self._recipe, after)]
        return "incremental" if has_objects and self._table.incremental else "clean"

    def build(self, variant: Variant, layout: Layout) -> CachedBuild:
        """Returns a variant in a layout. It is compiled and linked only as far as it must be. Raises BuildError."""
        build = self.cached_build(variant, layout)
        if build.folder.exists():
            return build
        with self.workspace.locked():
            if build.folder.exists():
                return build
            folders, owner = self._build_folders(), self._owner(variant, layout.mode)
            in_use = self._cache.in_use()
            if not folders.turn_to(owner, self._recipe(variant), in_use, copies=self._table.incremental):
                self._warn_of_shared_folder(folders.active)
            state = folders.active.state
            if state and state.owner == owner and state.compile_log is not None:
                self._link(variant, build, folders.active, state.compile_log)
            else:
                self._compile_and_link(variant, build, folders.active)
                folders.prune(in_use)
        return build

    def _warn_of_shared_folder(self, folder: BuildFolder) -> None:
        if not self._shares_a_folder:
            self._shares_a_folder = True
            problem = f"the disk has no room for a copy of {folder.path}, so the configs recompile in every round"
            self._report_step(problem, "warning")

    def prune_folders(self) -> None:
        """Removes the spare build folders beyond those that stay between runs, unless another run is using them."""
        with self.workspace.locked():
            self._build_folders().prune(self._cache.in_use(by_others=True))

    def _owner(self, variant: Variant, mode: str) -> str:
        """Returns the name of a variant's objects. Some modes of layout compile with other options."""
        return f"{self.key(variant)}-{mode}"

    @property
    def _is_linux(self) -> bool:
        return self._table.preset == "linux"

    def _recipe(self, variant: Variant) -> str:
        """Returns a digest of how the variant is compiled. Objects that were compiled otherwise are not reused."""
        table = self._table
        preparations = [quirk.prepare for quirk in self._source.quirks_at(variant.revision) if quirk.prepare]
        release = self._source.release_at(variant.revision) if table.install else None
        # Linux's build system notices a change of its configuration by itself.
        config = None if self._is_linux else table.config
        options = variant.options_of("build")
        return digest(table.preset, table.build, config, preparations, options, release, self.inputs.digests(variant))

    def _build_folders(self) -> BuildFolders:
        """Returns where to build: under the plan's `build_folder`, in a remote host's cache, or in the workspace."""
        host = self._get_host()
        workspace = self.workspace.path
        if self._table.build_folder:
            path = f"{self._table.build_folder.rstrip('/')}/kerncost-build-{workspace.name}"
        elif host.transport.is_remote:
            cache_home = run_shell_checked(host.agent, 'echo "${XDG_CACHE_HOME:-$HOME/.cache}"')
            path = f"{cache_home}/kerncost/build-{workspace.name}"
        else:
            path = str(workspace / "build")
        hostname = host.agent.shell("uname -n").text
        records = workspace / f"folders-{digest(hostname, path)}"
        return BuildFolders(host, path, records, self._table.timeout, self._report_step)

    def _require_disk_space(self, tree: Path, folder: BuildFolder) -> None:
        """Raises TargetError if the build would fill a target's disk, leaving no room for the journal or a kernel."""
        agent = self._get_host().agent
        path = shlex.quote(folder.path)
        usage = run_shell_checked(agent, f"mkdir -p {path} && {{ du -sk {path} 2>/dev/null || :; }}")
        needed = folder_size(tree)
        if self._table.preset and not self._is_linux:
            needed += _BSD_BUILD_BYTES
        if kibibytes_used := re.match(r"\d+", usage):
            needed -= int(kibibytes_used[0]) << 10
        if hazard := next(iter(disk_space_hazards(agent, folder.path, needed)), None):
            raise TargetError(f'{hazard.text} for the build. Name another place under [source]: build_folder = "…"')

    def _compile_and_link(self, variant: Variant, build: CachedBuild, folder: BuildFolder) -> None:
        self._report_step(f"building {variant.short_name}")
        started = time.monotonic()
        tree = self.workspace.check_out(variant)
        if self._table.on == "target":
            self._require_disk_space(tree, folder)
        state = FolderState(self._recipe(variant), self._owner(variant, build.layout.mode))
        for keeps_objects in (self._table.incremental, False):
            with reporting_progress(f"copying the source of {variant.short_name}", self._report_step):
                update = folder.update(tree, state, keeps_objects=keeps_objects, tracks_dependencies=self._is_linux)
            try:
                command, variables = self._table.build or "preset_build", {"KERNCOST_SCRIPTS": update.scripts_digest}
                log = self._run_step("compiling", command, variant, build.layout, folder, variables)
                self.times.add("incremental" if update.has_old_objects else "clean", time.monotonic() - started)
                self._link(variant, build, folder, log)
                return
            except BuildError:
                # Otherwise the objects of another revision may be to blame.
                if self._is_linux or not update.has_old_objects:
                    raise

    def _link(self, variant: Variant, build: CachedBuild, folder: BuildFolder, compile_log: str) -> None:
        command = self._table.relink or (self._table.preset and "preset_relink")
        started, link_log = time.monotonic(), ""
        # After a link that fails or is cut short, the folder is not known to be ready for another.
        folder.set_compile_log(None)
        if command:
            self._report_step(f"linking {variant.short_name}", "routine")
            # Only the preset's own build is known to leave nothing to compile.
            variables = {"KERNCOST_COMPILED": "" if self._table.build else "yes"}
            link_log = self._run_step("linking", command, variant, build.layout, folder, variables)
        self._add_to_cache(variant, build, folder, f"{compile_log}\n{link_log}".strip(), time.monotonic() - started)
        folder.set_compile_log(compile_log)
        self.times.add("link", time.monotonic() - started)

    def _step_script(self, command: str, variant: Variant, folder: BuildFolder) -> str:
        """Returns the command with what precedes it in every step: the support scripts and the quirks' `prepare`."""
        inherited = sorted(set(OUTER_MAKE_VARIABLES) - variant.options_of("build").keys())
        lines = ["set -e", f"cd {shlex.quote(folder.path)}", f". {SUPPORT_FOLDER}/layout.sh"]
        lines += [f". {SUPPORT_FOLDER}/step.sh", f'[ -z "${{MAKELEVEL:-}}" ] || unset {" ".join(inherited)}']
        lines += [quirk.prepare for quirk in self._source.quirks_at(variant.revision) if quirk.prepare]
        if self._table.ccache:
            lines.append(f"use_ccache {shlex.quote(f'{folder.path}.ccache')}")
        if self._table.preset:
            lines.append(f". {SUPPORT_FOLDER}/preset.sh")
        return "\n".join([*lines, command])

    def _step_variables(self, variant: Variant, layout: Layout, folder: BuildFolder) -> dict[str, str]:
        config_parts = [
            f"{folder.path}/{SUPPORT_FOLDER}/config.{index}" if is_file(part) else part
            for index, part in enumerate(self._table.config)
        ]
        return {
            "REVISION": variant.revision,
            "LAYOUT": layout.mode,
            "LAYOUT_SEED": str(layout.seed),
            "CONFIG": "\n".join(config_parts),
            "KCONFIG": "\n".join(f"{name}={value}" for name, value in variant.options_of("kconfig").items()),
            # Linux shows this in `uname -v`, which proves that the running kernel is this very link.
            "KBUILD_BUILD_VERSION": self.cached_build(variant, layout).folder.name,
            "GIT_CEILING_DIRECTORIES": str(Path(folder.path).parent),
            **variant.options_of("build"),
        }

    def _run_with_log(self, step: str, script: str, variables: Mapping[str, str], log_file: str) -> tuple[bool, str]:
        """Runs a script with its output in a file, which is watched. Returns whether it succeeded, and the output."""
        host, file = self._get_host(), shlex.quote(log_file)
        with reporting_progress(step, self._report_step, (host.transport, log_file)):
            ok, start_error = host.agent.shell(
                f": >{file}; exec >>{file} 2>&1\n{script}", variables, self._table.timeout
            )
        read = f"grep -avE '{_KBUILD_PROGRESS_LINE}'" if self._is_linux else "cat"
        # A full disk cannot say so in the file, but it does when more is written there.
        write_more = ":" if ok else f"printf '%8192s' '' | cat >>{file}"
        log = host.agent.shell(f"[ ! -e {file} ] || {{ {read} {file}; {write_more}; rm -f {file}; }}").text
        return ok, f"{start_error}\n{log}".strip()

    def _run_step(
        self,
        action: str,
        command: str,
        variant: Variant,
        layout: Layout,
        folder: BuildFolder,
        variables: Mapping[str, str] | None = None,
    ) -> str:
        """Runs a shell command in the build folder, and returns its output. Raises BuildError if it fails."""
        timeout = self._table.timeout
        script = self._step_script(command, variant, folder)
        started = time.monotonic()
        try:
            variables = {**self._step_variables(variant, layout, folder), **(variables or {})}
            ok, log = self._run_with_log(f"{action} {variant.short_name}", script, variables, f"{folder.path}.log")
            self.inputs.check_after_step(variant)
        except BaseException as error:
            # A compiler that is killed leaves half an object, which only Linux's preset clears away.
            if not self._is_linux or isinstance(error, InputError):
                folder.invalidate()
            raise
        if ok:
            return log
        log = printable(log)
        if "No space left on device" in log or "Disk quota exceeded" in log:
            raise TargetError(f"the disk is full at {folder.path}, where {variant} is built")
        cause = "source.timeout has passed" if time.monotonic() - started >= timeout else _failure_cause(log)
        raise BuildError(f"{variant.short_name} does not build: {cause}", log)

    def _add_to_cache(
        self, variant: Variant, build: CachedBuild, folder: BuildFolder, log: str, link_seconds: float
    ) -> None:
        """Fetches the results of a link into the cache. The entry appears at once, and only when it is complete."""
        table = self._table
        outputs = [table.kernel] if table.kernel else list(table.outputs or ["."])
        required = [*outputs, table.symbols] if table.symbols else outputs
        checks = [
            f"[ -e ./{path} ] || {{ echo kerncost: it left no {path}; exit 1; }}" for path in map(shlex.quote, required)
        ]
        self._run_step("checking", "\n".join(checks), variant, build.layout, folder)
        with TemporaryFolder(build.folder.parent) as scratch:
            draft = Path(scratch, "draft")
            self._fetch_outputs(outputs, folder, draft)
            (draft / "contents").write_text(self._contents_digest(folder, draft / "files"))
            (draft / "log").write_text(printable(log))
            (draft / "seconds").write_text(f"{link_seconds:.3f}")
            draft.rename(build.folder)

    def _fetch_outputs(self, outputs: Sequence[str], folder: BuildFolder, draft: Path) -> None:
        """Copies the outputs from the build host to draft/files, and the table of symbols to draft/symbols."""
        host = self._get_host()
        enter_folder = f"cd {shlex.quote(folder.path)}"
        transfer_file = f"{folder.path}.out"
        (draft / "files").mkdir(parents=True)
        # A kernel's image may be a link into another folder.
        tar_flags = "-chf" if self._table.kernel else "-cf"
        pack = shlex.join(["tar", tar_flags, transfer_file, *(f"./{path}" for path in outputs)])
        run_shell_checked(host.agent, f"{enter_folder} && {pack}")
        host.transport.fetch(transfer_file, draft.parent / "files.tar")
        result = run_tool(["tar", "-xof", "../../files.tar"], draft / "files", {"LC_ALL": "C"})
        if result.returncode:
            raise TargetError(f"cannot keep the build in {self.workspace.path / 'builds'}: {error_text(result)}")
        if self._table.symbols:
            variables = {"FROM": f"./{self._table.symbols}", "TO": transfer_file}
            run_shell_checked(
                host.agent, f'{enter_folder} && {{ nm "$FROM" 2>/dev/null || cat "$FROM"; }} > "$TO"', variables
            )
            host.transport.fetch(transfer_file, draft / "symbols")
        run_shell_checked(host.agent, f"rm -f {shlex.quote(transfer_file)}")

    def _contents_digest(self, folder: BuildFolder, files: Path) -> str:
        # Each link of a Linux kernel has its own version string, so the preset lists the objects that went into it.
        listing = f"{folder.path}/{SUPPORT_FOLDER}/objects.sum"
        if self._is_linux and (objects := read_host_file(self._get_host().agent, listing)):
            return digest(objects)
        return contents_digest(files)
