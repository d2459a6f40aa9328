"""Unpacks the packages of a kernel into one tree, in the controller's cache."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kerncost.errors import InputError
from kerncost.secrecy import environment_for_others
from kerncost.temporary import TemporaryFolder

_PACKAGE = re.compile(r"\.(deb|rpm|apk|tar|tar\.\w+|tgz|txz)$")


def is_package(path: Path) -> bool:
    return bool(_PACKAGE.search(path.name)) and not path.is_dir()


def _run_on(package: Path, program: str, *arguments: str) -> str:
    if not shutil.which(program):
        raise InputError(f"{package} is unpacked with {program}. Install that, or name the unpacked folder.")
    done = subprocess.run(
        [program, *arguments], capture_output=True, text=True, errors="replace", env=environment_for_others()
    )
    if done.returncode:
        raise InputError(f"{package} cannot be unpacked: {done.stderr.strip()[-300:]}")
    return done.stdout


def _digest(package: Path) -> str:
    with package.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def unpacked(packages: Sequence[Path]) -> Path:
    """The folder that holds the files of all the packages."""
    digests = sorted({_digest(package) for package in packages})
    name = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kerncost", "kernels")
    if (folder := cache / name).exists():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryFolder(cache) as scratch:
        (draft := Path(scratch, "tree")).mkdir()
        for package in packages:
            if package.suffix == ".deb":
                _run_on(package, "dpkg-deb", "-x", str(package), str(draft))
            else:
                _run_on(package, "bsdtar" if package.suffix == ".rpm" else "tar", "-xf", str(package), "-C", str(draft))
        # Another kerncost may have been quicker.
        with suppress(OSError):
            draft.rename(folder)
    return folder


def companions(packages: Sequence[Path]) -> list[str]:
    """The names of the other packages of the same kernel, as far as these tell."""
    if any(re.fullmatch(r"kernel-(core|modules)-.*\.rpm", package.name) for package in packages):
        parts = ("kernel-core", "kernel-modules-core", "kernel-modules")
        return [part for part in parts if not any(re.match(rf"{part}-\d", package.name) for package in packages)]
    given, named = set(), set()
    for package in (package for package in packages if package.suffix == ".deb"):
        own, relations = _run_on(package, "dpkg-deb", "-W", "--showformat=${Package} ${Depends}", str(package)).split(
            " ", 1
        )
        given.add(own)
        named.update(re.findall(r"\blinux-(?:image|binary|modules|base)-\d[\w.+~-]*", relations))
        # Debian's two halves do not depend on each other.
        if half := re.fullmatch(r"linux-(?:binary(?:-unsigned)?|modules)-(\d.*)", own):
            named.add(f"linux-modules-{half[1]}" if "-binary-" in own else f"linux-binary-{half[1]}")
    return sorted(named - given)
