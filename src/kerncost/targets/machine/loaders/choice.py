"""Which loader boots a machine."""

from kerncost.errors import InputError
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.machine.loaders.bsd import DragonFlyEdit, Nextboot, OpenBsdBoot
from kerncost.targets.machine.loaders.grub import Grub
from kerncost.targets.machine.loaders.kexec import Kexec
from kerncost.targets.machine.loaders.loader import BootLoader
from kerncost.targets.machine.loaders.systemd_boot import SystemdBoot

# kexec is used only when asked for: it carries CPU state from one config into the next.
# systemd-boot goes before GRUB, whose files often stay behind.
_LOADERS: dict[str, tuple[type[BootLoader], ...]] = {
    "auto": (Nextboot, DragonFlyEdit, OpenBsdBoot, SystemdBoot, Grub),
    "grub": (Grub,),
    "systemd-boot": (SystemdBoot,),
    "kexec": (Kexec,),
}


def loader_of(link: MachineConnection) -> BootLoader:
    wanted = link.target.loader
    for loader in (kind(link) for kind in _LOADERS[wanted]):
        if loader.is_in_use():
            return loader
    if wanted != "auto":
        raise InputError(f"{link.label} does not have {wanted}")
    advice = ' With kexec-tools, loader = "kexec" needs none.' * (link.root.os == "Linux")
    raise InputError(f"{link.label} has no boot loader that kerncost can ask for a single boot.{advice}")
