"""Test boots on FreeBSD, DragonFly and OpenBSD: by a one-shot boot where there is one, else by a journalled edit."""

import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from kerncost.settings.host import Host, read_host_file, run_shell_checked
from kerncost.targets.connection.boot_commands import TOKEN_PARAMETER
from kerncost.targets.kernels import Kernel
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.loaders import boot_conf
from kerncost.targets.machine.loaders.loader import BootEntry, BootLoader

_NEXTBOOT_CONF = "/boot/nextboot.conf"
# From this release of FreeBSD, nextboot keeps its flag in the pool, where the loader can clear it.
_NEXTBOOT_ON_ZFS = (13, 0)
_BOOT_CONF = "/etc/boot.conf"
_UPGRADE = "/bsd.upgrade"
# From this release of OpenBSD, the loader clears the execute bits of /bsd.upgrade when it boots that.
_UPGRADE_BOOTS_ONCE = (6, 6)
# The hints go last, since the kernel distrusts them for a module that is newer.
_COPY_BESIDE_MODULES = """set -e; mkdir "$TO"
for file in "$FROM"/*; do
	case ${file##*/} in kernel | kernel.* | '*') ;; *) cp -R "$file" "$TO/" ;; esac
done
[ ! -e "$TO/linker.hints" ] || touch "$TO/linker.hints"
cp "$IMAGE" "$TO/kernel"; sync"""


class _FileSystem(NamedTuple):
    device: str
    kind: str


def _boot_file_system(host: Host) -> _FileSystem:
    """Returns the device and the kind of the file system under FreeBSD's /boot. Both are empty if df fails."""
    ok, table = host.shell("df -T /boot")
    last_row = table.rpartition("\n")[2] if ok else ""
    device, kind, *_ = [*last_row.split(), "", ""]
    return _FileSystem(device, kind)


def _tunables(entry: BootEntry) -> dict[str, str]:
    """Returns the loader variables of a test boot: the requested ones, and its token."""
    # A panic must reboot, and not wait in the debugger.
    return {"debug.debugger_on_panic": "0", **entry.request.tunables, TOKEN_PARAMETER: entry.token}


class _BsdLoader(BootLoader):
    """The base of the BSDs' loaders, of which each system has exactly one."""

    # As `uname -s` prints it.
    os: str

    def is_in_use(self) -> bool:
        """True if the machine runs this loader's system."""
        return self.host.os == self.os

    @property
    def _release(self) -> tuple[int, ...]:
        """The default kernel's release, such as (14, 1)."""
        return tuple(int(number) for number in re.findall(r"\d+", self.default_boot["release"])[:2])


class _KernelFolderLoader(_BsdLoader):
    """A loader that names a kernel by its folder, and looks for its modules only there: FreeBSD's and DragonFly's."""

    def _read_default_boot(self) -> dict[str, str]:
        name = PurePosixPath(self.host.shell("sysctl -n kern.bootfile").text).parent.name
        folder = name if name in self.host.list_folder("/boot") else "kernel"
        return super()._read_default_boot() | {"folder": f"/boot/{folder}"}

    @property
    def _default_folder(self) -> str:
        return self.default_boot.get("folder", "/boot/kernel")

    def bytes_needed_for(self, kernel: Kernel) -> int:
        """Returns the size of the image, plus that of the default kernel's folder."""
        kibibytes = re.match(r"\d+", self.host.shell(f"du -sk {shlex.quote(self._default_folder)}/").text)
        module_bytes = int(kibibytes[0]) * 1024 if kibibytes else 0
        return super().bytes_needed_for(kernel) + module_bytes

    def copy_kernel(self, image: str, path: str) -> None:
        """Makes a folder with the image, and with copies of the default kernel's modules."""
        run_shell_checked(self.host, _COPY_BESIDE_MODULES, {"FROM": self._default_folder, "TO": path, "IMAGE": image})


class FreeBsdNextboot(_KernelFolderLoader):
    """FreeBSD's loader, to which nextboot(8) gives variables and a kernel for one boot."""

    name = "nextboot"
    os = "FreeBSD"

    def obstacles(self) -> Iterator[str]:
        """Yields a reason if the loader could not clear a one-shot boot, or another one is waiting."""
        device, kind = _boot_file_system(self.host)
        if kind not in ("ufs", "zfs"):
            yield "nextboot works only where /boot is on UFS or ZFS"
        if kind == "zfs" and self._release < _NEXTBOOT_ON_ZFS:
            yield "/boot is on ZFS, where the loader cannot clear a one-shot boot before FreeBSD 13"
        # The loader writes to one disk of a mirror, and may read from the other.
        if device.startswith(("/dev/mirror/", "/dev/raid/")):
            yield "/boot is on a GEOM mirror, where the loader cannot be relied on to clear a one-shot boot"
        # On ZFS the file does not say whether it is armed. But every boot deletes it.
        pending = read_host_file(self.host, _NEXTBOOT_CONF)
        if pending and (kind == "zfs" or not pending.startswith('nextboot_enable="NO"')):
            yield "someone has already set up the next boot with nextboot"

    def _pool_flags_command(self) -> str | None:
        """Returns the start of a command for the loader's variables in the ZFS pool; None on UFS."""
        device, kind = _boot_file_system(self.host)
        return f"zfsbootcfg -z {shlex.quote(device.partition('/')[0])} -n freebsd:nvstore" if kind == "zfs" else None

    def arm(self, entry: BootEntry, journal: Journal) -> None:
        """Runs nextboot with the entry's tunables and kernel."""
        command = ["nextboot"]
        for name, value in _tunables(entry).items():
            command += ["-e", f"{name}={value}"]
        if entry.kernel:
            command += ["-k", entry.kernel.image]
        journal.back_up_file(_NEXTBOOT_CONF)
        if pool_flags := self._pool_flags_command():
            # `nextboot -D` leaves this. Without the file it does nothing, so a failure must not hold up a restore.
            journal.record_undo(f"{pool_flags} -k nextboot_enable -v NO || true")
        run_shell_checked(self.host, shlex.join(command))

    def is_still_armed(self) -> bool:
        """True if the pool's flag is still set, as a loader from before 13 leaves it. On UFS, rc deletes the file."""
        pool_flags = self._pool_flags_command()
        return bool(pool_flags and re.search(r"nextboot_enable\W+YES", self.host.shell(f"{pool_flags} -p").text))


class DragonFlyLoader(_KernelFolderLoader):
    """DragonFly's loader. It has no one-shot boot, so loader.conf is edited until the test boot is up."""

    name = "loader.conf"
    os = "DragonFly"

    @property
    def consent(self) -> str:
        """The word "edit_boot", since there is no one-shot boot."""
        return "edit_boot"

    def arm(self, entry: BootEntry, journal: Journal) -> None:
        """Appends the entry's tunables and kernel to loader.conf."""
        variables = _tunables(entry)
        if entry.kernel:
            # The loader's menu ignores `kernel`.
            variables["default_kernel"] = entry.kernel.image
        journal.add_to_file("/boot/loader.conf", "\n".join(f'{name}="{value}"' for name, value in variables.items()))


class OpenBsdLoader(_BsdLoader):
    """OpenBSD's loader, which prefers /bsd.upgrade for one boot. Where that cannot work, boot.conf is edited."""

    name = "boot(8)"
    os = "OpenBSD"

    @property
    def consent(self) -> str:
        """The word "reboot" where /bsd.upgrade boots only once, and else "edit_boot"."""
        return "reboot" if self._has_one_shot() else "edit_boot"

    @property
    def kernel_folder(self) -> str:
        """The root folder, where OpenBSD keeps its kernels."""
        return "/"

    def _is_root_on_softraid(self) -> bool:
        disk = re.search(r"^/dev/([a-z]+\d+)[a-z]\s", self.host.shell("df /").text, re.MULTILINE)
        return bool(disk and disk[1] in self.host.shell("bioctl softraid0 2>/dev/null").text.split())

    def _has_one_shot(self) -> bool:
        # boot.conf overrules the loader's choice. And most loaders cannot write to a softraid volume.
        return (
            self._release >= _UPGRADE_BOOTS_ONCE
            and not boot_conf.may_choose_kernel(read_host_file(self.host, _BOOT_CONF))
            and not self._is_root_on_softraid()
        )

    def _is_upgrade_armed(self) -> bool:
        # Older loaders take the file whatever its mode.
        file_test = "-x" if self._release >= _UPGRADE_BOOTS_ONCE else "-e"
        return self.host.shell(f"[ {file_test} {_UPGRADE} ]").ok

    def obstacles(self) -> Iterator[str]:
        """Yields a reason if a real upgrade is waiting for the next boot."""
        if self._is_upgrade_armed():
            yield f"an upgrade is waiting in {_UPGRADE}, and a reboot would start it"

    def _arm_token(self, entry: BootEntry, journal: Journal) -> None:
        """Writes the files from which the hook in rc.securelevel tells a test boot."""
        owner = journal.owner()
        default_kernel = owner.kernel if owner else None
        if entry.kernel and default_kernel:
            variables = {"VERSION": default_kernel, "IMAGE": f"/{entry.kernel.image}"}
            # A plan may name a copy of the default kernel.
            if not self.host.shell('grep -aqF -e "$VERSION" "$IMAGE"', variables).ok:
                journal.back_up_file(journal.path("fallback"))
                self.host.save(journal.path("fallback"), default_kernel)
        journal.back_up_file(journal.path("token"))
        self.host.save(journal.path("token"), entry.token)

    def _arm_upgrade(self, entry: BootEntry, journal: Journal) -> None:
        """Puts the entry's kernel, or the default one, at /bsd.upgrade."""
        if self.host.shell(f"[ -e {_UPGRADE} ]").ok:
            # Left by an upgrade that failed.
            aside = "/kerncost-old-upgrade"
            journal.record_undo(f"[ ! -e {aside} ] || mv {aside} {_UPGRADE}")
            run_shell_checked(self.host, f"mv {_UPGRADE} {aside}")
        journal.record_undo(f"rm -f {_UPGRADE} {_UPGRADE}.kerncost-new")
        # The default kernel goes the same way, so that a rehearsal shows whether this loader clears the bits.
        # It is copied, since the loader would change the mode of /bsd through a link.
        link_or_copy = f"ln {shlex.quote(f'/{entry.kernel.image}')}" if entry.kernel else "cp /bsd"
        draft = f"{_UPGRADE}.kerncost-new"
        run_shell_checked(
            self.host, f"{link_or_copy} {draft} && chmod 700 {draft} && sync && mv {draft} {_UPGRADE} && sync"
        )

    def arm(self, entry: BootEntry, journal: Journal) -> None:
        """Saves the token, makes a panic reboot, and chooses the entry's kernel for the next boot."""
        self._arm_token(entry, journal)
        journal.add_to_file("/etc/sysctl.conf", "ddb.panic=0")
        if self._has_one_shot():
            self._arm_upgrade(entry, journal)
        elif entry.kernel:
            journal.back_up_file(_BOOT_CONF)
            self.host.save(
                _BOOT_CONF, boot_conf.with_kernel(read_host_file(self.host, _BOOT_CONF), f"/{entry.kernel.image}")
            )

    def is_still_armed(self) -> bool:
        """True if /bsd.upgrade has booted and would boot again, unless the target allows that risk."""
        # A file that sticks is no worse than the edit. And the loader leaves the bits of a kernel that it cannot load.
        if "edit_boot" in self._connection.target.allow or not self._connection.test_boot_token():
            return False
        return self._is_upgrade_armed()
