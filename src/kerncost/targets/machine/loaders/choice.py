"""Finds the boot loader that a machine uses."""

from kerncost.errors import InputError
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.machine.loaders.bsd import DragonFlyLoader, FreeBsdNextboot, OpenBsdLoader
from kerncost.targets.machine.loaders.grub import Grub
from kerncost.targets.machine.loaders.kexec import Kexec
from kerncost.targets.machine.loaders.loader import BootLoader
from kerncost.targets.machine.loaders.systemd_boot import SystemdBoot

# The loaders to try, in order, for each value of a target's `loader`.
# kexec is used only when asked for: it carries CPU state from one config into the next.
# systemd-boot goes before GRUB, whose files often stay behind.
_LOADERS: dict[str, tuple[type[BootLoader], ...]] = {
    "auto": (FreeBsdNextboot, DragonFlyLoader, OpenBsdLoader, SystemdBoot, Grub),
    "grub": (Grub,),
    "systemd-boot": (SystemdBoot,),
    "kexec": (Kexec,),
}


def find_loader(connection: MachineConnection) -> BootLoader:
    """Returns the loader that the target names, or for "auto" the one in use. Raises InputError if there is none."""
    wanted = connection.target.loader
    for loader_class in _LOADERS[wanted]:
        loader = loader_class(connection)
        if loader.is_in_use():
            return loader
    if wanted != "auto":
        raise InputError(f"{connection.label} does not have {wanted}, which the target's `loader` asks for")
    message = f"{connection.label} has no boot loader that kerncost can ask for a single boot."
    if connection.root.os == "Linux":
        message += ' Install kexec-tools there, and give the target: loader = "kexec"'
    raise InputError(message)
