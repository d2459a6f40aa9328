"""What every boot loader has to offer."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from kerncost.records import json_keys
from kerncost.settings import cmdline
from kerncost.settings.host import Host, must, text_of
from kerncost.settings.system import CMDLINE, BootRequest
from kerncost.targets.connection.boot_commands import TOKEN, RebootCommand
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.kernels import Kernel
from kerncost.targets.machine.hazards import Hazard
from kerncost.targets.machine.journal import Journal

ENTRY = "kerncost"
# A test boot that goes wrong must end in a reboot, which is then the default's, and never at a prompt.
_SAFETY_FLAGS = ("panic=10", "oops=panic", "rd.shell=0", "rd.emergency=reboot")
# The loaders add these themselves.
_LOADERS_OWN = ("BOOT_IMAGE", "initrd")


@json_keys("image initrd")
@dataclass(frozen=True)
class InstalledKernel:
    """A kernel beside the default one: names in the loader's `kernel_folder`."""

    image: str
    initrd: str | None = None


@dataclass(frozen=True)
class BootEntry:
    request: BootRequest
    token: str
    default_cmdline: str
    kernel: InstalledKernel | None

    @property
    def flags(self) -> list[str]:
        dropped = [*_LOADERS_OWN, *self.request.dropped, *map(cmdline.parameter, _SAFETY_FLAGS)]
        return cmdline.composed(
            self.default_cmdline, dropped, [*_SAFETY_FLAGS, *self.request.flags, f"{TOKEN}={self.token}"]
        )


class BootLoader(ABC):
    """Everything that `arm` changes goes into the journal first."""

    name: ClassVar[str]
    # If the system's usual reboot will not do.
    reboot: ClassVar[RebootCommand | None] = None

    def __init__(self, link: MachineConnection) -> None:
        self._link = link

    @property
    def host(self) -> Host:
        return self._link.root

    @property
    def consent(self) -> str:
        """The word in `allow` that it takes besides "reboot"."""
        return "reboot"

    @property
    def untested(self) -> str | None:
        """Its name, if this way of booting has only met scripted hosts."""
        return None

    @property
    def kernel_folder(self) -> str:
        return "/boot"

    @abstractmethod
    def is_in_use(self) -> bool: ...

    def obstacles(self) -> Iterator[str]:
        """What would keep a boot from being a single one, or from happening."""
        return iter(())

    @abstractmethod
    def arm(self, entry: BootEntry, journal: Journal) -> None: ...

    def default_initrds(self) -> list[str] | None:
        """The file names of the initrds in the default boot's entry; None if that entry is not known."""
        return None

    def is_still_armed(self) -> bool:
        """Asked after a boot. True if the loader should have forgotten the entry, and has not."""
        return False

    def hazards_of(self, kernel: Kernel) -> Iterator[Hazard]:
        """What speaks against booting this kernel in place of the default one, on this system."""
        return iter(())

    def room_for(self, kernel: Kernel) -> int:
        """The bytes that `copy_kernel` needs."""
        return kernel.image.stat().st_size

    def copy_kernel(self, image: str, path: str) -> None:
        """Puts an image that is on the machine where the loader can boot it. `rm -rf PATH` must undo that."""
        must(self.host, f"cp {shlex.quote(image)} {shlex.quote(path)} && sync")

    def _read_default_boot(self) -> dict[str, str]:
        release = self.host.uname()[0]
        given = re.search(r"\bBOOT_IMAGE=(\S+)", flags := text_of(self.host, CMDLINE))
        image = given[1].rpartition("/")[2] if given else f"vmlinuz-{release}"
        return {"image": image, "release": release, "cmdline": flags}

    @cached_property
    def default_boot(self) -> dict[str, str]:
        """What the loader needs to know of the boot before the run, such as the file name of its kernel.

        A run that goes on in a test boot of its own machine sets this from its record.
        """
        return self._read_default_boot()

    def _entries_in(self, folder: str) -> dict[str, list[tuple[str, str]]]:
        """The files of the Boot Loader Specification, each as its keys and values."""
        paths = {f"{folder}/{name}": name for name in self.host.names_in(folder) if name.endswith(".conf")}
        pattern = re.compile(r"^[ \t]*([\w-]+)[ \t]+(.*?)\s*$", re.MULTILINE)
        return {paths[path]: pattern.findall(text) for path, text in self.host.read(list(paths)).items()}
