"""The base class of the boot loaders, and the description of a test boot that they are given."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename
from typing import ClassVar

from kerncost.records import json_keys
from kerncost.settings import cmdline
from kerncost.settings.facts import CMDLINE
from kerncost.settings.host import Host, read_host_file, run_shell_checked
from kerncost.settings.system import BootRequest
from kerncost.targets.connection.boot_commands import TOKEN_PARAMETER, RebootCommand
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.kernels import Kernel
from kerncost.targets.machine.journal import Journal

# The id of the test boot's entry in a loader's menu.
ENTRY_ID = "kerncost"
# A test boot that goes wrong must end in a reboot, which is then the default's, and never at a prompt.
_SAFETY_FLAGS = ("panic=10", "oops=panic", "rd.shell=0", "rd.emergency=reboot")
_PARAMETERS_ADDED_BY_LOADERS = ("BOOT_IMAGE", "initrd")
_ENTRY_FILE_LINE = re.compile(r"^[ \t]*([\w-]+)[ \t]+(.*?)\s*$", re.MULTILINE)


@json_keys("image initrd")
@dataclass(frozen=True)
class InstalledKernel:
    """A kernel that is installed beside the default one: the names of its files in the loader's `kernel_folder`."""

    image: str
    initrd: str | None = None


@dataclass(frozen=True)
class BootEntry:
    """A test boot: how it differs from the default boot, and the token by which it is recognized."""

    request: BootRequest
    token: str
    default_cmdline: str
    # None for the default kernel.
    kernel: InstalledKernel | None

    @property
    def flags(self) -> list[str]:
        """The words of Linux's command line: the default ones, with the request, the safety flags and the token."""
        dropped = [*_PARAMETERS_ADDED_BY_LOADERS, *self.request.dropped, *map(cmdline.parameter_name, _SAFETY_FLAGS)]
        added = [*_SAFETY_FLAGS, *self.request.flags, f"{TOKEN_PARAMETER}={self.token}"]
        return cmdline.compose(self.default_cmdline, dropped, added)


class BootLoader(ABC):
    """A machine's way to make one test boot, after which it boots its default again.

    A new loader implements `is_in_use` and `arm`, and is listed in choice.py.
    """

    name: ClassVar[str]
    # The command that starts the test boot, if the system's usual reboot does not.
    reboot: ClassVar[RebootCommand | None] = None

    def __init__(self, connection: MachineConnection) -> None:
        self._connection = connection

    @property
    def host(self) -> Host:
        """The machine, with root's rights."""
        return self._connection.root

    @property
    def consent(self) -> str:
        """The word that the target's `allow` must have: "reboot", or "edit_boot" if there is no one-shot boot."""
        return "reboot"

    @property
    def untested(self) -> str | None:
        """A name for this way of booting if it has been tested only on scripted hosts, and else None."""
        return None

    @property
    def kernel_folder(self) -> str:
        """The folder from which the loader reads kernels."""
        return "/boot"

    @abstractmethod
    def is_in_use(self) -> bool:
        """True if the machine can boot with this loader."""

    def obstacles(self) -> Iterator[str]:
        """Yields the reasons why a test boot would not happen, or would happen more than once."""
        return iter(())

    @abstractmethod
    def arm(self, entry: BootEntry, journal: Journal) -> None:
        """Makes the next boot use this entry. Every change goes into the journal before it is made."""

    def is_still_armed(self) -> bool:
        """True if, after a boot, the loader has not forgotten an entry that was meant for that boot alone."""
        return False

    def default_initrds(self) -> list[str] | None:
        """Returns the file names of the initrds in the default boot's entry; None if that entry is not known."""
        return None

    def bytes_needed_for(self, kernel: Kernel) -> int:
        """Returns the space that `copy_kernel` needs."""
        return kernel.image.stat().st_size

    def copy_kernel(self, image: str, path: str) -> None:
        """Puts an image that is on the machine where the loader can boot it. `rm -rf PATH` must undo that."""
        run_shell_checked(self.host, f"cp {shlex.quote(image)} {shlex.quote(path)} && sync")

    def _read_default_boot(self) -> dict[str, str]:
        """Reads `default_boot` from the running boot. A loader adds keys of its own, which `owner` stores."""
        release = self.host.uname()[0]
        flags = read_host_file(self.host, CMDLINE)
        boot_image = re.search(r"\bBOOT_IMAGE=(\S+)", flags)
        image = basename(boot_image[1]) if boot_image else f"vmlinuz-{release}"
        return {"image": image, "release": release, "cmdline": flags}

    @cached_property
    def default_boot(self) -> dict[str, str]:
        """The facts of the boot before the run, such as its kernel's `image`, `release` and `cmdline`.

        A run that goes on in a test boot of the controller's own machine sets this from its record.
        """
        return self._read_default_boot()

    def _read_entry_files(self, folder: str) -> dict[str, list[tuple[str, str]]]:
        """Returns the keys and values of each Boot Loader Specification file in a folder, by file name."""
        paths = [f"{folder}/{name}" for name in self.host.list_folder(folder) if name.endswith(".conf")]
        return {basename(path): _ENTRY_FILE_LINE.findall(text) for path, text in self.host.read(paths).items()}
