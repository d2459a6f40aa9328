"""Test boots through kexec, which bypasses the firmware and the boot loader."""

import shlex
from collections.abc import Iterator

from kerncost.settings.host import read_host_file, run_shell_checked
from kerncost.targets.connection.boot_commands import linux_reboot
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.loaders.grub import Grub
from kerncost.targets.machine.loaders.loader import BootEntry, BootLoader, InstalledKernel
from kerncost.targets.machine.loaders.systemd_boot import SystemdBoot


class Kexec(BootLoader):
    """Makes the running kernel start the next one. Any real reboot or reset then leads to the default."""

    name = "kexec"
    reboot = linux_reboot("kexec", "sync; kexec -e")

    def is_in_use(self) -> bool:
        """True if the machine has the program kexec."""
        return self.host.shell("command -v kexec").ok

    def _initrds_of_default_entry(self) -> list[str] | None:
        """Returns the initrds that the machine's real boot loader names, or None if its entry is not known."""
        for loader in (SystemdBoot(self._connection), Grub(self._connection)):
            if loader.is_in_use() and (initrds := loader.default_initrds()) is not None:
                return initrds
        return None

    def _find_initrd(self, names_in_boot: list[str]) -> str | None:
        """Returns the default boot's initrd: a name in /boot, "" if it has none, or None if that is not known."""
        initrds = self._initrds_of_default_entry()
        if initrds == []:
            return ""
        # kexec takes one. Those before the last hold microcode, which is loaded already.
        if initrds and initrds[-1] in names_in_boot:
            return initrds[-1]
        release = self.host.uname()[0]
        # Arch names its initrds after the kernel's package.
        package = read_host_file(self.host, f"/lib/modules/{release}/pkgbase")
        usual = (f"initrd.img-{release}", f"initramfs-{release}.img", f"initrd-{release}", f"initramfs-{package}.img")
        for name in usual:
            if name in names_in_boot:
                return name
        has_other_initrds = any(name.startswith(("initrd", "initramfs")) for name in names_in_boot)
        return None if has_other_initrds else ""

    def _read_default_boot(self) -> dict[str, str]:
        initrd = self._find_initrd(self.host.list_folder("/boot"))
        facts = super()._read_default_boot()
        if initrd is not None:
            facts["initrd"] = initrd
        return facts

    def obstacles(self) -> Iterator[str]:
        """Yields the reasons why kexec could not load the default kernel."""
        if self.default_boot["image"] not in self.host.list_folder("/boot"):
            yield f"the running kernel is not at /boot/{self.default_boot['image']}"
        if "initrd" not in self.default_boot:
            yield "kerncost cannot tell which initrd in /boot is the running kernel's, so kexec would boot without one"
        if read_host_file(self.host, "/proc/sys/kernel/kexec_load_disabled") != "0":
            yield "this kernel does not allow kexec"
        if read_host_file(self.host, "/sys/kernel/kexec_loaded") == "1":
            yield "someone has already loaded a kernel for kexec"

    def arm(self, entry: BootEntry, journal: Journal) -> None:
        """Loads the entry's kernel, which `reboot` then starts."""
        kernel = entry.kernel or InstalledKernel(self.default_boot["image"], self.default_boot.get("initrd"))
        words = [f"/boot/{kernel.image}", f"--command-line={' '.join(entry.flags)}"]
        if kernel.initrd:
            words.append(f"--initrd=/boot/{kernel.initrd}")
        journal.record_undo("kexec -u || kexec -s -u", lasting=False)
        # Lockdown allows only -s, and older kernels lack it.
        run_shell_checked(self.host, f"kexec -s -l {shlex.join(words)} || kexec -l {shlex.join(words)}")
