"""A kernel on the controller: an image, a package, an unpacked tree, or the one that is running."""

import gzip
import hashlib
import lzma
import os
import platform
import re
import shutil
import subprocess
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kerncost.errors import InputError
from kerncost.secrecy import environment_for_others
from kerncost.settings.host import Host
from kerncost.settings.levels import kernel_files
from kerncost.targets.connection.boot_commands import running_kernel
from kerncost.targets.kernel_packages import companions, is_package, unpacked

HOST_KERNEL = "host"
# The start of the name of a kernel that is built for each round.
BUILT = "built:"
_IMAGES = ("boot/vmlinuz*", "boot/Image*", "lib/modules/*/vmlinuz", "usr/lib/modules/*/vmlinuz", "boot/vmlinux*")
_MODULE = re.compile(r"\.ko(\.(xz|gz|zst))?$")
_ELF_MACHINES = {62: "x86_64", 183: "aarch64"}


def _module_name(name: str) -> str:
    return _MODULE.sub("", name).replace("-", "_")


def _unpacked_module(path: Path) -> bytes:
    if path.suffix != ".zst":
        return {".xz": lzma.decompress, ".gz": gzip.decompress}.get(path.suffix, bytes)(path.read_bytes())
    if not shutil.which("zstd"):
        raise InputError(f"{path} is packed with zstd. Install that program.")
    return subprocess.run(["zstd", "-dc", path], capture_output=True, check=True, env=environment_for_others()).stdout


def _advice_to_list(packages: Sequence[str]) -> str:
    return f'Fetch {" and ".join(packages)} too, and list all the files: kernel = ["…", "…"]'


@dataclass(frozen=True)
class Kernel:
    image: Path
    # The folder lib/modules/RELEASE.
    modules: Path | None = None
    # The files that it was unpacked from.
    packages: tuple[Path, ...] = ()

    @cached_property
    def _content(self) -> bytes:
        data = self.image.read_bytes()
        with suppress(OSError, EOFError, zlib.error):
            return gzip.decompress(data)
        return data

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.image.read_bytes()).hexdigest()[:16]

    @cached_property
    def architecture(self) -> str | None:
        data = self._content
        if data[0x202:0x206] == b"HdrS":
            return "x86_64"
        if data[0x38:0x3C] == b"ARM\x64":
            return "aarch64"
        if data[:2] == b"MZ" and data[4:8] == b"zimg":
            return platform.machine()
        return _ELF_MACHINES.get(data[18]) if data[:4] == b"\x7fELF" and len(data) > 18 else None

    @cached_property
    def release(self) -> str | None:
        """Of a Linux kernel."""
        if self._content[0x202:0x206] == b"HdrS":
            start = int.from_bytes(self._content[0x20E:0x210], "little") + 0x200
            return self._content[start : start + 100].partition(b" ")[0].decode(errors="replace")
        found = re.search(rb"Linux version (\d\S+) ", self._content)
        return found[1].decode(errors="replace") if found else self.modules.name if self.modules else None

    def why_not_running(self, host: Host) -> str | None:
        """Why the host's kernel is not this one. An image holds its version, with the build's number and time."""
        release, version = host.uname()
        running = running_kernel(host)
        if host.os != "Linux":
            # With its newline, or build #1 would pass for #12.
            is_this = f"{running}\n".encode() in self._content
        elif self._content[4:8] == b"zimg":
            is_this = release == self.release
        else:
            is_this = release.encode() in self._content and version[:60].split("  ")[0].encode() in self._content
        return None if is_this else f"the running kernel is {running}, which is not {self.image.name}"

    @cached_property
    def why_without_modules(self) -> str | None:
        """What to add, if a distribution has put this kernel's modules into another package."""
        if self._module_files or not (missing := companions(self.packages)):
            return None
        return f"{self.packages[0].name} has no modules. {_advice_to_list(missing)}"

    @cached_property
    def _module_files(self) -> dict[str, Path]:
        paths = sorted(self.modules.rglob("*.ko*")) if self.modules else []
        return {_module_name(path.name): path for path in paths if _MODULE.search(path.name)}

    def offers(self, module: str) -> bool:
        listing = self.modules and self.modules / "modules.builtin"
        built_in = listing.read_text().split() if listing and listing.exists() else []
        return _module_name(module) in {*self._module_files, *(_module_name(Path(line).name) for line in built_in)}

    def loadable(self, names: Iterable[str]) -> dict[str, bytes]:
        """Those of the modules that are files, unpacked, each after those that it needs."""
        found: dict[str, bytes] = {}

        def add(name: str) -> None:
            if name in self._module_files and name not in found:
                content = _unpacked_module(self._module_files[name])
                needs = re.search(rb"(?:\0|\b)depends=([\w,-]*)\0", content)
                for needed in needs[1].decode().split(",") if needs else ():
                    add(_module_name(needed))
                found[name] = content

        for name in names:
            add(_module_name(name))
        return found


def _modules_under(root: Path, release: str) -> Path | None:
    return next((path for top in ("lib", "usr/lib") if (path := root / top / "modules" / release).is_dir()), None)


def _image_in(tree: Path, name: str, packages: Sequence[Path]) -> Path:
    images = next((found for pattern in _IMAGES if (found := sorted(tree.glob(pattern)))), [])
    if len(images) == 1:
        return images[0]
    problem = f"{name} should hold one kernel image, and has {len(images)}."
    if images:
        raise InputError(problem)
    missing = companions(packages)
    raise InputError(
        f"{problem} {_advice_to_list(missing) if missing else 'A meta package only points to the real one.'}"
    )


def _running_image() -> Path:
    release = platform.release()
    places = [Path(f"/boot/vmlinuz-{release}"), Path(f"/lib/modules/{release}/vmlinuz")]
    if image := next((path for path in places if os.access(path, os.R_OK)), None):
        return image
    if os.path.exists(places[0]):
        raise InputError(
            f"only root may read this machine's kernel, {places[0]}. "
            'Name its package, or a copy that you may read, with kernel = "…".'
        )
    raise InputError(f'this machine\'s kernel is not at {places[0]}. Name an image or a package with kernel = "…".')


def find_kernel(name: str) -> Kernel:
    """The kernel that a plan names: "host", an image, a tree, or one or more packages."""
    paths = [_running_image()] if name == HOST_KERNEL else [Path(file) for file in kernel_files(name)]
    packages = tuple(path for path in paths if is_package(path))
    if len(paths) > 1 and (stray := [path for path in paths if path not in packages]):
        raise InputError(f"only packages can make up a kernel together, and {stray[0]} is none")
    try:
        tree = unpacked(packages) if packages else paths[0]
        image = _image_in(tree, name, packages) if tree.is_dir() else tree
        release = Kernel(image).release
    except OSError as error:
        raise InputError(f"cannot read the kernel {error.filename or name}: {error.strerror}") from None
    # An image in boot/ has its modules in lib/modules beside that.
    root = tree if tree.is_dir() else image.parent.parent if image.parent.name == "boot" else None
    root = Path("/") if name == HOST_KERNEL else root
    found = [*root.glob("lib/modules/*"), *root.glob("usr/lib/modules/*")] if root and tree.is_dir() else []
    if len(packages) > 1 and len(releases := sorted({folder.name for folder in found})) > 1:
        raise InputError(f"these packages are of different kernels: {' and '.join(releases)}")
    return Kernel(image, _modules_under(root, release) if root and release else next(iter(found), None), packages)
