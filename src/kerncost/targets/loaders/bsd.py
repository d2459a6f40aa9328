"""FreeBSD's nextboot; and for DragonFly and OpenBSD, which have no one-shot boot, a journalled edit."""

import re
import shlex
from collections.abc import Iterator

from kerncost.settings.host import must, text_of
from kerncost.targets.journal import Journal
from kerncost.targets.loaders.loader import Entry, Loader
from kerncost.targets.systems import TOKEN


def _tunables(entry: Entry) -> dict[str, str]:
    # A panic must reboot, and not wait in the debugger.
    return {"debug.debugger_on_panic": "0", **entry.request.tunables, TOKEN: entry.token}


class _Bsd(Loader):
    system: str

    def is_in_use(self) -> bool:
        return self.host.os == self.system

    def copy_kernel(self, image: str, path: str) -> None:
        if self.system == "OpenBSD":
            super().copy_kernel(image, path)
        else:
            # FreeBSD and DragonFly name a kernel by its folder.
            folder = shlex.quote(path)
            must(self.host, f"mkdir {folder} && cp {shlex.quote(image)} {folder}/kernel && sync")


class Nextboot(_Bsd):
    name, system = "nextboot", "FreeBSD"

    def _is_armed(self) -> bool:
        return 'nextboot_enable="YES"' in text_of(self.host, "/boot/nextboot.conf")

    def obstacles(self) -> Iterator[str]:
        kind = re.search(r"^\S+\s+(\w+)\s+\d", self.host.shell("df -T /boot").text, re.MULTILINE)
        if not kind or kind[1] not in ("ufs", "zfs"):
            yield "nextboot works only where /boot is on UFS or ZFS"
        # The loader writes to one disk of a mirror, and may read from the other.
        if re.search(r"^/dev/(mirror|raid)/", self.host.shell("df /boot").text, re.MULTILINE):
            yield "/boot is on a GEOM mirror, where the loader cannot be relied on to clear a one-shot boot"
        if self._is_armed():
            yield "someone has already set up the next boot with nextboot"

    def arm(self, entry: Entry, journal: Journal) -> None:
        words = [word for name, value in _tunables(entry).items() for word in ("-e", f"{name}={value}")]
        journal.keep("/boot/nextboot.conf")
        journal.record("nextboot -D || true")
        must(self.host, shlex.join(["nextboot", *words, *(["-k", entry.kernel.image] if entry.kernel else [])]))

    def is_still_armed(self) -> bool:
        return self._is_armed()


class DragonFlyEdit(_Bsd):
    name, system, consent = "loader.conf", "DragonFly", "edit_boot"

    def arm(self, entry: Entry, journal: Journal) -> None:
        settings = _tunables(entry) | ({"kernel": entry.kernel.image} if entry.kernel else {})
        journal.add_to("/boot/loader.conf", "\n".join(f'{name}="{value}"' for name, value in settings.items()))


class OpenBsdEdit(_Bsd):
    name, system, consent = "boot.conf", "OpenBSD", "edit_boot"

    @property
    def kernel_folder(self) -> str:
        return "/"

    def arm(self, entry: Entry, journal: Journal) -> None:
        journal.keep(journal.path("token"))
        self.host.save(journal.path("token"), entry.token)
        journal.add_to("/etc/sysctl.conf", "ddb.panic=0")
        if entry.kernel:
            # At the start, since a `boot` line further down would go first.
            journal.add_to("/etc/boot.conf", f"set image /{entry.kernel.image}", at_start=True)
