"""Unpacks the packages of a kernel into one tree, in the controller's cache."""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kerncost.errors import InputError
from kerncost.processes import run_program
from kerncost.temporary import TemporaryFolder

_PACKAGE = re.compile(r"\.(deb|rpm|apk|tar|tar\.\w+|tgz|txz)$")


def is_package(path: Path) -> bool:
    """True if the path names a distribution's package or a tar archive."""
    return bool(_PACKAGE.search(path.name)) and not path.is_dir()


def _run_package_tool(package: Path, program: str, *arguments: str | Path) -> str:
    """Returns the output of a program that reads a package. Raises InputError if it is missing or fails."""
    if not shutil.which(program):
        raise InputError(f"{package} is unpacked with {program}. Install that, or name the unpacked folder.")
    result = run_program([program, *arguments])
    if result.returncode:
        raise InputError(f"{package} cannot be unpacked: {result.stderr.decode(errors='replace').strip()[-300:]}")
    return result.stdout.decode(errors="replace")


def _extract(package: Path, folder: Path) -> None:
    if package.suffix == ".deb":
        _run_package_tool(package, "dpkg-deb", "-x", package, folder)
    else:
        _run_package_tool(package, "bsdtar" if package.suffix == ".rpm" else "tar", "-xf", package, "-C", folder)


def _digest(package: Path) -> str:
    with package.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def unpack_packages(packages: Sequence[Path]) -> Path:
    """Returns a folder in the cache that holds the files of all the packages. Only the first call unpacks them."""
    digests = sorted({_digest(package) for package in packages})
    name = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kerncost", "kernels")
    if (folder := cache / name).exists():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryFolder(cache) as scratch:
        draft = Path(scratch, "tree")
        draft.mkdir()
        for package in packages:
            _extract(package, draft)
        # Another kerncost may have been quicker.
        with suppress(OSError):
            draft.rename(folder)
    return folder


def missing_packages(packages: Sequence[Path]) -> list[str]:
    """Returns the names of the other packages that belong to the same kernel, as far as these tell."""
    if any(re.fullmatch(r"kernel-(core|modules)-.*\.rpm", package.name) for package in packages):
        parts = ("kernel-core", "kernel-modules-core", "kernel-modules")
        return [part for part in parts if not any(re.match(rf"{part}-\d", package.name) for package in packages)]
    given, needed = set(), set()
    for package in packages:
        if package.suffix != ".deb":
            continue
        control = _run_package_tool(package, "dpkg-deb", "-W", "--showformat=${Package} ${Depends}", package)
        name, dependencies = control.split(" ", 1)
        given.add(name)
        needed.update(re.findall(r"\blinux-(?:image|binary|modules|base)-\d[\w.+~-]*", dependencies))
        # Debian's two halves do not depend on each other.
        if half := re.fullmatch(r"linux-(?:binary(?:-unsigned)?|modules)-(\d.*)", name):
            needed.add(f"linux-modules-{half[1]}" if "-binary-" in name else f"linux-binary-{half[1]}")
    return sorted(needed - given)
