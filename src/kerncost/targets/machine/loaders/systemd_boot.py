"""Test boots through systemd-boot."""

import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from posixpath import basename

from kerncost.settings.host import read_host_file, run_shell_checked
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.loaders.loader import ENTRY_ID, BootEntry, BootLoader

_EFI_VARIABLE = "/sys/firmware/efi/efivars/{}-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


def _comparable_name(name: str) -> str:
    """Returns an entry's name as the loader compares it: in lower case, and without a boot counter such as +2-1."""
    return re.sub(r"(\+\d+(-\d+)?)?(\.conf)?$", "", name.lower())


class SystemdBoot(BootLoader):
    """systemd-boot, whose one-shot entry is an EFI variable that the loader deletes as it reads it."""

    name = "systemd-boot"

    def _read_variable(self, name: str) -> str:
        """Returns one of the loader's EFI variables, or "" if it is not set."""
        # Four bytes of attributes, then ASCII as UTF-16.
        return "".join(char for char in read_host_file(self.host, _EFI_VARIABLE.format(name)) if char.isprintable())

    def is_in_use(self) -> bool:
        """True if systemd-boot has started the running boot."""
        return self._read_variable("LoaderInfo").startswith("systemd-boot")

    @cached_property
    def kernel_folder(self) -> str:
        """The partition that holds the loader's entries and kernels."""
        return run_shell_checked(self.host, "bootctl --print-boot-path 2>/dev/null")

    def _read_default_boot(self) -> dict[str, str]:
        return super()._read_default_boot() | {"entry": self._read_variable("LoaderEntrySelected")}

    @property
    def _default_entry_name(self) -> str:
        return self.default_boot["entry"]

    @cached_property
    def _default_entry(self) -> list[tuple[str, str]]:
        """The keys and values in the default boot's entry file; none if it has no such file."""
        entries = self._read_entry_files(f"{self.kernel_folder}/loader/entries")
        wanted = _comparable_name(self._default_entry_name)
        return next((pairs for name, pairs in entries.items() if _comparable_name(name) == wanted), [])

    def default_initrds(self) -> list[str] | None:
        """Returns the file names of the default entry's initrds; None if it has no entry file."""
        if not self._default_entry:
            return None
        return [basename(path) for key, path in self._default_entry if key == "initrd"]

    def obstacles(self) -> Iterator[str]:
        """Yields a reason if the default entry cannot be copied, or another one-shot entry is waiting."""
        if "linux" not in dict(self._default_entry):
            yield (
                f"the running entry, {self._default_entry_name}, is no file with a `linux` line. A unified "
                'image takes no other command line; loader = "kexec" does without it'
            )
        if pending := self._read_variable("LoaderEntryOneShot"):
            yield f"someone has already chosen the next boot's entry: {pending}"

    def _entry_text(self, entry: BootEntry) -> str:
        """Returns the text of the test boot's entry file, which takes what it can from the default entry."""
        copied_keys = ["devicetree", "devicetree-overlay", "architecture"]
        if not entry.kernel:
            copied_keys += ["linux", "initrd"]
        lines = ["title kerncost test boot"]
        lines += [f"{key} {value}" for key, value in self._default_entry if key in copied_keys]
        if entry.kernel:
            lines.append(f"linux /{entry.kernel.image}")
            if entry.kernel.initrd:
                lines.append(f"initrd /{entry.kernel.initrd}")
        lines.append(f"options {' '.join(entry.flags)}")
        return "\n".join(lines) + "\n"

    def arm(self, entry: BootEntry, journal: Journal) -> None:
        """Writes an entry file for the test boot, and makes it the one-shot entry."""
        text = self._entry_text(entry)
        # A new file may sort first, or be remembered as the last choice; either would make it the default.
        journal.record_undo(f"bootctl set-default {shlex.quote(self._read_variable('LoaderEntryDefault'))}")
        run_shell_checked(self.host, f"bootctl set-default {shlex.quote(self._default_entry_name)}")
        path = f"{self.kernel_folder}/loader/entries/{ENTRY_ID}.conf"
        journal.back_up_file(path)
        self.host.save(path, text)
        journal.record_undo("bootctl set-oneshot ''")
        # Only some versions of the loader have the suffix in an entry's name.
        suffix = ".conf" if self._default_entry_name.endswith(".conf") else ""
        run_shell_checked(self.host, f"bootctl set-oneshot {ENTRY_ID}{suffix}")

    def is_still_armed(self) -> bool:
        """True if the one-shot variable still names the test boot's entry."""
        return self._read_variable("LoaderEntryOneShot").startswith(ENTRY_ID)
