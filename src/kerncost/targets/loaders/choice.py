"""Which loader boots a machine."""

from kerncost.errors import InputError
from kerncost.targets.link import Link
from kerncost.targets.loaders.bsd import DragonFlyEdit, Nextboot, OpenBsdBoot
from kerncost.targets.loaders.grub import Grub
from kerncost.targets.loaders.kexec import Kexec
from kerncost.targets.loaders.loader import Loader
from kerncost.targets.loaders.systemd_boot import SystemdBoot

# kexec is used only when asked for: it carries CPU state from one config into the next.
# systemd-boot goes before GRUB, whose files often stay behind.
_LOADERS: dict[str, tuple[type[Loader], ...]] = {
    "auto": (Nextboot, DragonFlyEdit, OpenBsdBoot, SystemdBoot, Grub),
    "grub": (Grub,),
    "systemd-boot": (SystemdBoot,),
    "kexec": (Kexec,),
}


def loader_of(link: Link) -> Loader:
    wanted = link.target.loader
    for loader in (kind(link) for kind in _LOADERS[wanted]):
        if loader.is_in_use():
            return loader
    if wanted != "auto":
        raise InputError(f"{link.label} does not have {wanted}")
    advice = ' With kexec-tools, loader = "kexec" needs none.' * (link.root.os == "Linux")
    raise InputError(f"{link.label} has no boot loader that kerncost can ask for a single boot.{advice}")
