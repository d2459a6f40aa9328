"""Builds variants in their layouts, and keeps what they yield."""

import os
import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kerncost.errors import InputError, TargetError
from kerncost.formats.text import printable
from kerncost.settings.host import must, text_of
from kerncost.source.build_inputs import OF_AN_OUTER_MAKE, BuildInputs
from kerncost.source.cache import Cache
from kerncost.source.contents import contents_digest
from kerncost.source.git import environment
from kerncost.source.pinned import PinnedSource, Variant, digest, is_file
from kerncost.source.repository import call, complaint
from kerncost.source.trees import BuildError, BuildHost, Mirror
from kerncost.source.workspace import OWN, Workspace
from kerncost.targets.machine.hazards import lack_of_room
from kerncost.temporary import TemporaryFolder

_TELLING = re.compile(r"^.*(\berror\b|undefined reference|not found|kerncost: ).*$", re.MULTILINE | re.IGNORECASE)
# An estimate for a kernel's objects, which have debugging information. The benchmarks that build one ask for as much.
_ROOM_FOR_A_BSD_BUILD = 1 << 30


def _size_of(tree: Path) -> int:
    return sum(os.lstat(f"{folder}/{name}").st_size for folder, _, names in os.walk(tree) for name in names)


@dataclass(frozen=True)
class Layout:
    mode: str = "none"
    seed: int = 0

    @property
    def name(self) -> str | None:
        return None if self.mode == "none" else f"{self.mode}-{self.seed}" if self.seed else self.mode


@dataclass(frozen=True)
class CachedBuild:
    """`key` stands for all that went into the build, apart from its layout."""

    key: str
    layout: Layout
    folder: Path

    @property
    def files(self) -> Path:
        return self.folder / "files"

    @property
    def link_seconds(self) -> str:
        return (self.folder / "seconds").read_text()

    @property
    def contents(self) -> str:
        """A digest that is the same for builds that are byte for byte alike."""
        return (self.folder / "contents").read_text()

    def read_log(self) -> str:
        return (self.folder / "log").read_text()

    @cached_property
    def addresses(self) -> dict[str, list[str]]:
        """Of the functions, by name; empty unless the plan names `symbols`."""
        path, found = self.folder / "symbols", dict[str, list[str]]()
        text = path.read_text(errors="replace") if path.exists() else ""
        for address, name in re.findall(r"^([0-9a-f]+) [Tt] (\S+)$", text, re.MULTILINE):
            found.setdefault(name, []).append(address)
        return found

    def moved_from(self, other: "CachedBuild") -> str | None:
        common = self.addresses.keys() & other.addresses.keys()
        moved = sum(sorted(self.addresses[name]) != sorted(other.addresses[name]) for name in common)
        return f"{moved} of {len(common)}" if common else None


class Builder:
    def __init__(
        self,
        origin: PinnedSource,
        workshop: Callable[[], BuildHost],
        tell: Callable[[str], None],
        ignored: Sequence[str] = (),
    ) -> None:
        """`workshop` is asked each time, since a reboot replaces the connection."""
        self._origin, self._source, self._workshop, self._tell = origin, origin.source, workshop, tell
        self.workspace = Workspace(origin, tell)
        self._home = self.workspace.home
        self.inputs = BuildInputs(origin, lambda: workshop().host, self._home, ignored)
        self._keys: dict[Variant, str] = {}
        self._cache = Cache(self._home / "builds", self._source.cache_limit)

    def close(self) -> None:
        self._cache.close()

    def _recipe(self, variant: Variant) -> str:
        """What old objects cannot be trusted across."""
        source, quirks = self._source, self._origin.quirks_at(variant.revision)
        release = source.install and self._origin.release_at(variant.revision)
        prepared = [quirk.prepare for quirk in quirks if quirk.prepare]
        config = source.config if source.preset != "linux" else None
        options, inputs = variant.options_of("build"), self.inputs.of(variant)
        return digest(source.preset, source.build, config, prepared, options, release, inputs)

    def key(self, variant: Variant) -> str:
        if variant not in self._keys:
            origin = self._origin
            quirks = [
                (each.patch and origin.content(each.patch), each.command) for each in origin.quirks_at(variant.revision)
            ]
            how = self._source.model_dump(include={"relink", "config", "kernel", "outputs", "symbols", "incremental"})
            patches = [origin.content(name) for name in variant.patches]
            what = (variant.revision, patches, variant.options, quirks, how, self.workspace.own_files)
            self._keys[variant] = digest(self._recipe(variant), *what)
        return self._keys[variant]

    def built(self, variant: Variant, layout: Layout) -> CachedBuild:
        """Its folder exists once it has been built."""
        key = self.key(variant)
        return CachedBuild(key, layout, self._cache.reserve(digest(key, layout.name)))

    def _mirror(self) -> Mirror:
        workshop, folder = self._workshop(), str(self._home / "build")
        if self._source.build_folder:
            folder = f"{self._source.build_folder.rstrip('/')}/kerncost-build-{self._home.name}"
        elif workshop.transport.is_remote:
            cache = must(workshop.host, 'echo "${XDG_CACHE_HOME:-$HOME/.cache}"')
            folder = f"{cache}/kerncost/build-{self._home.name}"
        return Mirror(workshop, folder, self._home / f"mirror-{digest(workshop.host.shell('uname -n').text, folder)}")

    def _require_room(self, tree: Path, mirror: Mirror) -> None:
        """A build that fills a disk of the target may leave no room for the journal, or for a test kernel."""
        if self._source.on != "target":
            return
        host, folder = self._workshop().host, shlex.quote(mirror.folder)
        kibibytes_there = re.match(r"\d+", must(host, f"mkdir -p {folder} && {{ du -sk {folder} 2>/dev/null || :; }}"))
        needed = _size_of(tree) + (_ROOM_FOR_A_BSD_BUILD if self._source.preset not in (None, "linux") else 0)
        needed -= int(kibibytes_there[0]) << 10 if kibibytes_there else 0
        for hazard in lack_of_room(host, mirror.folder, needed):
            raise TargetError(f'{hazard.text} for the build. Name another place under [source]: build_folder = "…"')

    def _variables(self, variant: Variant, layout: Layout, folder: str) -> Mapping[str, str]:
        config = [f"{folder}/{OWN}/config.{n}" if is_file(part) else part for n, part in enumerate(self._source.config)]
        return {
            "REVISION": variant.revision,
            "LAYOUT": layout.mode,
            "LAYOUT_SEED": str(layout.seed),
            "CONFIG": "\n".join(config),
            "KCONFIG": "\n".join(f"{name}={value}" for name, value in variant.options_of("kconfig").items()),
            # Linux shows this in `uname -v`, which proves that the running kernel is this very link.
            "KBUILD_BUILD_VERSION": self.built(variant, layout).folder.name,
            "GIT_CEILING_DIRECTORIES": str(Path(folder).parent),
            **variant.options_of("build"),
        }

    def _step(self, line: str, variant: Variant, layout: Layout, mirror: Mirror) -> str:
        source = self._source
        script = ["set -e", f"cd {shlex.quote(mirror.folder)}", f". {OWN}/layout.sh"]
        inherited = set(OF_AN_OUTER_MAKE) - variant.options_of("build").keys()
        script += [f'[ -z "${{MAKELEVEL:-}}" ] || unset {" ".join(sorted(inherited))}']
        script += [quirk.prepare for quirk in self._origin.quirks_at(variant.revision) if quirk.prepare]
        script += [f". {OWN}/preset.sh"] * bool(source.preset) + [line]
        started = time.monotonic()
        try:
            variables = self._variables(variant, layout, mirror.folder)
            ok, log = self._workshop().host.shell("\n".join(script), variables, source.timeout)
            self.inputs.check_after_step(variant)
        except BaseException as error:
            # A compiler that is killed leaves half an object, which only Linux's preset clears away.
            if source.preset != "linux" or isinstance(error, InputError):
                mirror.forget()
            raise
        if ok:
            return log
        log = printable(log)
        if "No space left on device" in log or "Disk quota exceeded" in log:
            raise TargetError(f"the disk is full at {mirror.folder}, where {variant} is built")
        telling = _TELLING.search(log)
        cause = telling[0] if telling else log.rpartition("\n")[2] or "it printed nothing"
        is_late = time.monotonic() - started >= source.timeout
        raise BuildError(
            f"{variant} does not build: {'source.timeout has passed' if is_late else cause.strip()[:200]}", log
        )

    def _keep(self, variant: Variant, built: CachedBuild, mirror: Mirror, log: str, seconds: float) -> None:
        source, workshop = self._source, self._workshop()
        paths = [source.kernel] if source.kernel else source.outputs or ["."]
        lines = []
        for path in map(shlex.quote, [*paths, *filter(None, [source.symbols])]):
            lines += [f"[ -e ./{path} ] || {{ echo kerncost: it left no {path}; exit 1; }}"]
        self._step("\n".join(lines), variant, built.layout, mirror)
        with TemporaryFolder(built.folder.parent) as scratch:
            (draft := Path(scratch, "draft")).joinpath("files").mkdir(parents=True)
            inside, packed = f"cd {shlex.quote(mirror.folder)} &&", f"{mirror.folder}.out"
            # A kernel's image may be a link into another folder.
            words = shlex.join(["tar", "-chf" if source.kernel else "-cf", packed, *(f"./{path}" for path in paths)])
            must(workshop.host, f"{inside} {words}")
            workshop.transport.fetch(packed, Path(scratch, "files.tar"))
            if (done := call(["tar", "-xof", "../../files.tar"], draft / "files", environment())).returncode:
                raise TargetError(f"cannot keep the build in {built.folder.parent}: {complaint(done)}")
            if source.symbols:
                variables = {"FROM": f"./{source.symbols}", "TO": packed}
                must(workshop.host, f'{inside} {{ nm "$FROM" 2>/dev/null || cat "$FROM"; }} > "$TO"', variables)
                workshop.transport.fetch(packed, draft / "symbols")
            must(workshop.host, f"rm -f {shlex.quote(packed)}")
            # Each link of a Linux kernel has its own version string, so the preset lists what went into it.
            objects = text_of(workshop.host, f"{mirror.folder}/{OWN}/objects.sum") if source.preset == "linux" else ""
            (draft / "contents").write_text(digest(objects) if objects else contents_digest(draft / "files"))
            (draft / "log").write_text(printable(log))
            (draft / "seconds").write_text(f"{seconds:.3f}")
            draft.rename(built.folder)

    def _compile_and_link(self, variant: Variant, layouts: Sequence[Layout], mirror: Mirror) -> None:
        source = self._source
        log = self._step(source.build or "preset_build", variant, layouts[0], mirror)
        for number, layout in enumerate(layouts, 1):
            if not (built := self.built(variant, layout)).folder.exists():
                if len(layouts) > 1:
                    self._tell(f"linking layout {number} of {len(layouts)}: {variant}")
                started, line = time.monotonic(), source.relink or (source.preset and "preset_relink")
                linked = self._step(line, variant, layout, mirror) if line else ""
                self._keep(variant, built, mirror, f"{log}\n{linked}".strip(), time.monotonic() - started)

    def build(self, variant: Variant, layouts: Sequence[Layout]) -> None:
        """Several layouts at once, since another variant then takes the folder. Else BuildError."""
        with self.workspace.alone():
            if not (missing := [each for each in layouts if not self.built(variant, each).folder.exists()]):
                return
            self._tell(f"building {variant}")
            tree, mirror, is_linux = self.workspace.check_out(variant), self._mirror(), self._source.preset == "linux"
            self._require_room(tree, mirror)
            if not self._source.incremental:
                mirror.forget()
            has_old_objects = mirror.update(tree, self._recipe(variant), tracks_flags=is_linux)
            try:
                self._compile_and_link(variant, missing, mirror)
            except BuildError:
                if is_linux or not has_old_objects:
                    raise
                # The objects of another revision may be to blame.
                mirror.forget()
                mirror.update(tree, self._recipe(variant), tracks_flags=False)
                self._compile_and_link(variant, missing, mirror)
