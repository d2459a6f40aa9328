"""Installs a kernel beside the default one, under names that no boot menu picks up."""

import shlex
import tarfile
from collections.abc import Iterator
from pathlib import Path
from posixpath import join

from kerncost.errors import InputError
from kerncost.settings.host import Host, run_shell_checked
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.kernels import Kernel
from kerncost.targets.machine.hazards import Hazard, disk_space_hazards
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.loaders.loader import BootLoader, InstalledKernel
from kerncost.temporary import TemporaryFolder

# For a boot entry and its backups.
_BYTES_FOR_AN_ENTRY = 1 << 20
# Few initial file systems are larger.
_BYTES_FOR_AN_INITRD = 100 << 20
_MAKE_INITRD = """if command -v mkinitramfs >/dev/null; then mkinitramfs -o "$FILE" "$RELEASE"
elif command -v dracut >/dev/null; then dracut --force "$FILE" "$RELEASE"
else mkinitcpio -k "$RELEASE" -g "$FILE"; fi"""


def _has_modules(host: Host, kernel: Kernel) -> bool:
    """True if the machine has modules for the kernel's release."""
    return kernel.release in host.list_folder("/lib/modules")


def is_installed(host: Host, kernel: Kernel) -> bool:
    """True if this very image is one of a Linux machine's own kernels."""
    release = shlex.quote(kernel.release or "")
    return kernel.digest in host.shell(f"sha256sum /boot/vmlinuz-{release} /lib/modules/{release}/vmlinuz").text


def _modules_would_clash(host: Host, kernel: Kernel, all_kernels: list[Kernel]) -> bool:
    """True if another build, in the plan or on the machine, needs the same folder in /lib/modules."""
    if not kernel.modules:
        return False
    releases = [other.release for other in all_kernels if other.modules]
    return releases.count(kernel.release) > 1 or (_has_modules(host, kernel) and not is_installed(host, kernel))


def installation_hazards(connection: MachineConnection, loader: BootLoader, kernels: list[Kernel]) -> Iterator[Hazard]:
    """Yields the reasons why the machine cannot take a boot entry and these kernels."""
    host = connection.root
    initrd_bytes = _BYTES_FOR_AN_INITRD if host.os == "Linux" else 0
    kernel_bytes = sum(loader.bytes_needed_for(kernel) + initrd_bytes for kernel in kernels)
    yield from disk_space_hazards(host, loader.kernel_folder, _BYTES_FOR_AN_ENTRY + kernel_bytes)
    for kernel in kernels:
        if kernel.architecture != host.architecture:
            yield Hazard(f"{kernel.image} is no kernel for {host.architecture}")
        elif kernel.why_without_modules and not _has_modules(host, kernel):
            yield Hazard(kernel.why_without_modules)
        elif _modules_would_clash(host, kernel, kernels):
            yield Hazard(f"another build of {kernel.release} has its modules there. Give this one a LOCALVERSION")


def _install_modules(connection: MachineConnection, journal: Journal, modules: Path, release: str) -> None:
    folder = shlex.quote(f"/lib/modules/{release}")
    with TemporaryFolder() as scratch:
        archive = Path(scratch, "modules.tar")
        with tarfile.open(archive, "w") as tar:
            tar.add(modules, ".")
        uploaded = shlex.quote(connection.transport.place(archive))
        journal.record_undo(f"rm -rf {folder}")
        run_shell_checked(
            connection.root, f"mkdir {folder} && tar -xof {uploaded} -C {folder} && depmod {shlex.quote(release)}"
        )
        connection.transport.discard(archive)


def _install_config(host: Host, journal: Journal, image: Path, release: str) -> None:
    """Copies the kernel's configuration to /boot, where mkinitramfs looks up which compressions it can unpack."""
    name = f"config-{release}"
    config = next((path for path in (image.with_name(name), image.with_name("config")) if path.exists()), None)
    if config and name not in host.list_folder("/boot"):
        journal.back_up_file(f"/boot/{name}")
        host.save(f"/boot/{name}", config.read_text())


def _install_initrd(host: Host, journal: Journal, image: Path, release: str, path: str) -> None:
    """Copies the machine's initrd for this release to `path`, or makes one if it has none."""
    # dracut writes to a file beside it first.
    journal.record_undo(f"rm -f {shlex.quote(path)} {shlex.quote(path)}.tmp")
    existing = {f"initrd.img-{release}", f"initramfs-{release}.img"} & set(host.list_folder("/boot"))
    variables = {"FILE": path, "RELEASE": release, "USUAL": min(existing, default="")}
    if existing:
        run_shell_checked(host, 'cp "/boot/$USUAL" "$FILE"', variables)
    else:
        _install_config(host, journal, image, release)
        run_shell_checked(host, _MAKE_INITRD, variables)


def install_kernel(
    connection: MachineConnection, loader: BootLoader, journal: Journal, kernel: Kernel
) -> InstalledKernel:
    """Copies a kernel to the machine; for Linux with modules, also those and an initrd. All of it is journalled."""
    host = connection.root
    name = f"kerncost-{kernel.digest}"
    path = join(loader.kernel_folder, name)
    uploaded = connection.transport.place(kernel.image)
    journal.record_undo(f"rm -rf {shlex.quote(path)}")
    loader.copy_kernel(uploaded, path)
    if host.os != "Linux":
        return InstalledKernel(name)
    if not kernel.release:
        raise InputError(f"{kernel.image} is no Linux kernel")
    if kernel.modules and not _has_modules(host, kernel):
        _install_modules(connection, journal, kernel.modules, kernel.release)
    if not _has_modules(host, kernel):
        return InstalledKernel(name)
    _install_initrd(host, journal, kernel.image, kernel.release, f"{path}.initrd")
    run_shell_checked(host, "sync")
    return InstalledKernel(name, f"{name}.initrd")
