"""Finds and reads a kernel on the controller: an image, packages, an unpacked tree, or the one that is running."""

import gzip
import hashlib
import lzma
import os
import platform
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kerncost.errors import InputError
from kerncost.processes import run_program
from kerncost.settings.host import Host
from kerncost.settings.levels import kernel_files
from kerncost.targets.connection.boot_commands import running_kernel
from kerncost.targets.kernel_packages import is_package, missing_packages, unpack_packages

# A plan's name for the controller's running kernel.
HOST_KERNEL = "host"
# The start of the name of a kernel that is built for each round.
BUILT_KERNEL_PREFIX = "built:"
_IMAGE_GLOBS = ("boot/vmlinuz*", "boot/Image*", "lib/modules/*/vmlinuz", "usr/lib/modules/*/vmlinuz", "boot/vmlinux*")
_MODULE_FOLDERS = ("lib/modules", "usr/lib/modules")
_MODULE_SUFFIX = re.compile(r"\.ko(\.(xz|gz|zst))?$")
_ELF_MACHINES = {62: "x86_64", 183: "aarch64"}


def _module_name(file_name: str) -> str:
    return _MODULE_SUFFIX.sub("", file_name).replace("-", "_")


def _read_module(path: Path) -> bytes:
    """Returns the content of a module's file, decompressed."""
    if path.suffix == ".xz":
        return lzma.decompress(path.read_bytes())
    if path.suffix == ".gz":
        return gzip.decompress(path.read_bytes())
    if path.suffix != ".zst":
        return path.read_bytes()
    if not shutil.which("zstd"):
        raise InputError(f"{path} is packed with zstd. Install that program.")
    result = run_program(["zstd", "-dc", path])
    if result.returncode:
        raise InputError(f"{path} cannot be unpacked: {result.stderr.decode(errors='replace').strip()[-300:]}")
    return result.stdout


def _advice_to_fetch(packages: Sequence[str]) -> str:
    return f'Fetch {" and ".join(packages)} too, and list all the files: kernel = ["…", "…"]'


@dataclass(frozen=True)
class Kernel:
    """A kernel image on the controller, with its modules if it has any."""

    image: Path
    # The folder lib/modules/RELEASE.
    modules: Path | None = None
    # The files that it was unpacked from.
    packages: tuple[Path, ...] = ()

    @cached_property
    def _content(self) -> bytes:
        """The image, decompressed if the whole file is gzipped."""
        data = self.image.read_bytes()
        with suppress(OSError, EOFError, zlib.error):
            return gzip.decompress(data)
        return data

    @property
    def _is_bzimage(self) -> bool:
        """True for Linux's compressed image for x86, whose header points to its version."""
        return self._content[0x202:0x206] == b"HdrS"

    @property
    def _is_efi_zboot(self) -> bool:
        """True for Linux's compressed EFI image, in which neither architecture nor version is looked up."""
        return self._content[:2] == b"MZ" and self._content[4:8] == b"zimg"

    @cached_property
    def digest(self) -> str:
        """The start of the image file's SHA-256."""
        return hashlib.sha256(self.image.read_bytes()).hexdigest()[:16]

    @cached_property
    def architecture(self) -> str | None:
        """The architecture that the image is for; None if it is no kernel for x86-64 or arm64."""
        if self._is_bzimage:
            return "x86_64"
        if self._content[0x38:0x3C] == b"ARM\x64":
            return "aarch64"
        if self._is_efi_zboot:
            return platform.machine()
        if self._content[:4] == b"\x7fELF" and len(self._content) > 18:
            return _ELF_MACHINES.get(self._content[18])
        return None

    @cached_property
    def release(self) -> str | None:
        """A Linux kernel's release, as `uname -r` prints it; None if neither image nor modules tell."""
        if self._is_bzimage:
            start = int.from_bytes(self._content[0x20E:0x210], "little") + 0x200
            return self._content[start : start + 100].partition(b" ")[0].decode(errors="replace")
        if banner := re.search(rb"Linux version (\d\S+) ", self._content):
            return banner[1].decode(errors="replace")
        return self.modules.name if self.modules else None

    def _config_files(self) -> Iterator[Path]:
        """Yields the places where this very image's .config may be. Another build may have the same release."""
        suffix = self.image.name.partition("-")[2]
        if suffix:
            yield self.image.with_name(f"config-{suffix}")
        if self.modules and suffix == self.modules.name:
            yield self.modules / "config"
        if self.image.parent.name == self.release:
            yield self.image.with_name("config")
        if self.image.match("arch/*/boot/*"):
            in_tree = self.image.parents[3] / ".config"
            # One that was changed after the build describes the next kernel.
            if in_tree.stat().st_mtime <= self.image.stat().st_mtime:
                yield in_tree

    def read_config(self) -> str:
        """Returns the text of the .config that came with the image, or "" if none can be read."""
        with suppress(OSError):
            for path in self._config_files():
                if path.is_file():
                    return path.read_text("utf-8", errors="replace")
        return ""

    def why_not_running(self, host: Host) -> str | None:
        """Returns a message if the host runs another kernel than this one, and else None.

        It looks for the host's version, which has the build's number and time, in the image.
        """
        release, version = host.uname()
        running = running_kernel(host)
        if host.os != "Linux":
            # With its newline, or build #1 would pass for #12.
            is_running = f"{running}\n".encode() in self._content
        elif self._is_efi_zboot:
            is_running = release == self.release
        else:
            is_running = release.encode() in self._content and version[:60].split("  ")[0].encode() in self._content
        return None if is_running else f"the running kernel is {running}, which is not {self.image.name}"

    @cached_property
    def why_without_modules(self) -> str | None:
        """A message that names the packages to add, if a distribution has put this kernel's modules elsewhere."""
        if self._module_files or not (missing := missing_packages(self.packages)):
            return None
        return f"{self.packages[0].name} has no modules. {_advice_to_fetch(missing)}"

    @cached_property
    def _module_files(self) -> dict[str, Path]:
        paths = sorted(self.modules.rglob("*.ko*")) if self.modules else []
        return {_module_name(path.name): path for path in paths if _MODULE_SUFFIX.search(path.name)}

    @cached_property
    def _built_in_modules(self) -> set[str]:
        if not self.modules or not (listing := self.modules / "modules.builtin").exists():
            return set()
        return {_module_name(Path(line).name) for line in listing.read_text().split()}

    def has_module(self, name: str) -> bool:
        """True if the kernel has this module, as a file or built in."""
        return _module_name(name) in self._module_files.keys() | self._built_in_modules

    def read_modules(self, names: Iterable[str]) -> dict[str, bytes]:
        """Returns those of the modules that are files, with all that they depend on, in the order to load them."""
        contents: dict[str, bytes] = {}

        def add(name: str) -> None:
            if name not in self._module_files or name in contents:
                return
            content = _read_module(self._module_files[name])
            if dependencies := re.search(rb"(?:\0|\b)depends=([\w,-]*)\0", content):
                for dependency in dependencies[1].decode().split(","):
                    add(_module_name(dependency))
            contents[name] = content

        for name in names:
            add(_module_name(name))
        return contents


def _modules_of_release(root: Path, release: str) -> Path | None:
    return next((path for folder in _MODULE_FOLDERS if (path := root / folder / release).is_dir()), None)


def _image_in(tree: Path, name: str, packages: Sequence[Path]) -> Path:
    """Returns the one kernel image in a tree. Raises InputError if it has none, or several."""
    images = next((paths for pattern in _IMAGE_GLOBS if (paths := sorted(tree.glob(pattern)))), [])
    if len(images) == 1:
        return images[0]
    problem = f"{name} should hold one kernel image, and has {len(images)}."
    if images:
        raise InputError(problem)
    if missing := missing_packages(packages):
        raise InputError(f"{problem} {_advice_to_fetch(missing)}")
    raise InputError(f"{problem} A meta package only points to the real one.")


def _kernel_in_tree(tree: Path, name: str, packages: tuple[Path, ...]) -> Kernel:
    image = _image_in(tree, name, packages)
    module_folders = [path for folder in _MODULE_FOLDERS for path in tree.glob(f"{folder}/*")]
    releases = sorted({folder.name for folder in module_folders})
    if len(packages) > 1 and len(releases) > 1:
        raise InputError(f"these packages are of different kernels: {' and '.join(releases)}")
    if release := Kernel(image).release:
        return Kernel(image, _modules_of_release(tree, release), packages)
    return Kernel(image, next(iter(module_folders), None), packages)


def _kernel_from_image(image: Path, root: Path | None) -> Kernel:
    """Returns the kernel of an image file, with its modules if they are in the tree at `root`."""
    release = Kernel(image).release
    return Kernel(image, _modules_of_release(root, release) if root and release else None)


def _running_image() -> Path:
    release = platform.release()
    in_boot = Path(f"/boot/vmlinuz-{release}")
    for image in (in_boot, Path(f"/lib/modules/{release}/vmlinuz")):
        if os.access(image, os.R_OK):
            return image
    if os.path.exists(in_boot):
        raise InputError(
            f"only root may read this machine's kernel, {in_boot}. "
            'Name its package, or a copy that you may read, with kernel = "…".'
        )
    raise InputError(f'this machine\'s kernel is not at {in_boot}. Name an image or a package with kernel = "…".')


def _kernel_from_paths(paths: Sequence[Path], name: str) -> Kernel:
    if all(is_package(path) for path in paths):
        return _kernel_in_tree(unpack_packages(paths), name, tuple(paths))
    path = next(path for path in paths if not is_package(path))
    if len(paths) > 1:
        raise InputError(f"only packages can make up a kernel together, and {path} is none")
    if path.is_dir():
        return _kernel_in_tree(path, name, ())
    # An image in boot/ has its modules in lib/modules beside that.
    return _kernel_from_image(path, path.parent.parent if path.parent.name == "boot" else None)


def find_kernel(name: str) -> Kernel:
    """Returns the kernel that a plan names: "host", an image, a tree, or one or more packages."""
    try:
        if name == HOST_KERNEL:
            return _kernel_from_image(_running_image(), Path("/"))
        return _kernel_from_paths([Path(file) for file in kernel_files(name)], name)
    except OSError as error:
        raise InputError(f"cannot read the kernel {error.filename or name}: {error.strerror}") from None
