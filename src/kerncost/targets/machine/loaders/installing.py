"""Putting a kernel beside the default one, under names that no boot menu picks up."""

import shlex
import tarfile
from collections.abc import Iterator
from pathlib import Path
from posixpath import join

from kerncost.errors import InputError
from kerncost.settings.host import must
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.kernels import Kernel
from kerncost.targets.machine.hazards import ROOM_FOR_AN_ENTRY, Hazard, lack_of_room
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.loaders.loader import BootLoader, InstalledKernel
from kerncost.temporary import TemporaryFolder

# Few initial file systems are larger.
_ROOM_FOR_AN_INITRD = 100 << 20
_MAKE_INITRD = """if command -v mkinitramfs >/dev/null; then mkinitramfs -o "$FILE" "$RELEASE"
elif command -v dracut >/dev/null; then dracut --force "$FILE" "$RELEASE"
else mkinitcpio -k "$RELEASE" -g "$FILE"; fi"""


def _has_modules(link: MachineConnection, kernel: Kernel) -> bool:
    return kernel.release in link.root.names_in("/lib/modules")


def is_installed(link: MachineConnection, kernel: Kernel) -> bool:
    places = (
        f"/boot/vmlinuz-{shlex.quote(kernel.release or '')} /lib/modules/{shlex.quote(kernel.release or '')}/vmlinuz"
    )
    return kernel.digest in link.root.shell(f"sha256sum {places}").text


def hazards_of(link: MachineConnection, loader: BootLoader, kernels: list[Kernel]) -> Iterator[Hazard]:
    room_for_initrd = _ROOM_FOR_AN_INITRD if link.root.os == "Linux" else 0
    needed = sum(loader.room_for(kernel) + room_for_initrd for kernel in kernels)
    yield from lack_of_room(link.root, loader.kernel_folder, ROOM_FOR_AN_ENTRY + needed)
    releases = [kernel.release for kernel in kernels if kernel.modules]
    for kernel in kernels:
        if kernel.architecture != link.root.architecture:
            yield Hazard("", f"{kernel.image} is no kernel for {link.root.architecture}")
        elif kernel.why_without_modules and not _has_modules(link, kernel):
            yield Hazard("", kernel.why_without_modules)
        elif kernel.modules and (
            releases.count(kernel.release) > 1 or (_has_modules(link, kernel) and not is_installed(link, kernel))
        ):
            yield Hazard("", f"another build of {kernel.release} has its modules there. Give this one a LOCALVERSION")
        yield from loader.hazards_of(kernel)


def _install_modules(link: MachineConnection, journal: Journal, modules: Path, release: str) -> None:
    folder = shlex.quote(f"/lib/modules/{release}")
    with TemporaryFolder() as scratch:
        with tarfile.open(archive := Path(scratch, "modules.tar"), "w") as tar:
            tar.add(modules, ".")
        placed = shlex.quote(link.transport.place(archive))
        journal.record(f"rm -rf {folder}")
        must(link.root, f"mkdir {folder} && tar -xof {placed} -C {folder} && depmod {shlex.quote(release)}")
        link.transport.discard(archive)


def _install_initrd(link: MachineConnection, journal: Journal, kernel: Kernel, path: str) -> None:
    release = kernel.release or ""
    # dracut writes to a file beside it first.
    journal.record(f"rm -f {shlex.quote(path)} {shlex.quote(path)}.tmp")
    usual = {f"initrd.img-{release}", f"initramfs-{release}.img"} & set(link.root.names_in("/boot"))
    variables = {"FILE": path, "RELEASE": release, "USUAL": min(usual, default="")}
    # mkinitramfs looks in the kernel's configuration for the compressions that it can unpack.
    config_name = f"config-{release}"
    places = (kernel.image.with_name(config_name), kernel.image.with_name("config"))
    config = next((place for place in places if place.exists()), None)
    if not usual and config and config_name not in link.root.names_in("/boot"):
        journal.keep(f"/boot/{config_name}")
        link.root.save(f"/boot/{config_name}", config.read_text())
    must(link.root, 'cp "/boot/$USUAL" "$FILE"' if usual else _MAKE_INITRD, variables)


def install(link: MachineConnection, loader: BootLoader, journal: Journal, kernel: Kernel) -> InstalledKernel:
    name = f"kerncost-{kernel.digest}"
    path, image = join(loader.kernel_folder, name), link.transport.place(kernel.image)
    journal.record(f"rm -rf {shlex.quote(path)}")
    loader.copy_kernel(image, path)
    if link.root.os != "Linux":
        return InstalledKernel(name)
    if not kernel.release:
        raise InputError(f"{kernel.image} is no Linux kernel")
    if kernel.modules and not _has_modules(link, kernel):
        _install_modules(link, journal, kernel.modules, kernel.release)
    if not _has_modules(link, kernel):
        return InstalledKernel(name)
    _install_initrd(link, journal, kernel, join(loader.kernel_folder, f"{name}.initrd"))
    must(link.root, "sync")
    return InstalledKernel(name, f"{name}.initrd")
