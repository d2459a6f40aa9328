"""systemd-boot, whose one-shot entry is an EFI variable that the loader deletes as it reads it."""

import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from posixpath import basename

from kerncost.settings.host import must, text_of
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.loaders.loader import ENTRY, BootEntry, BootLoader

_VARIABLE = "/sys/firmware/efi/efivars/{}-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


def _entry_id(name: str) -> str:
    """An entry's file name as the loader compares it: in lower case, and without a boot counter such as +2-1."""
    return re.sub(r"(\+\d+(-\d+)?)?(\.conf)?$", "", name.lower())


class SystemdBoot(BootLoader):
    name = "systemd-boot"

    def _variable(self, name: str) -> str:
        # Four bytes of attributes, then ASCII as UTF-16.
        return "".join(char for char in text_of(self.host, _VARIABLE.format(name)) if char.isprintable())

    def is_in_use(self) -> bool:
        return self._variable("LoaderInfo").startswith("systemd-boot")

    @cached_property
    def kernel_folder(self) -> str:
        return must(self.host, "bootctl --print-boot-path 2>/dev/null")

    def _read_default_boot(self) -> dict[str, str]:
        return super()._read_default_boot() | {"entry": self._variable("LoaderEntrySelected")}

    @property
    def _selected(self) -> str:
        return self.default_boot["entry"]

    @cached_property
    def _default_pairs(self) -> list[tuple[str, str]]:
        entries = self._entries_in(f"{self.kernel_folder}/loader/entries")
        return next((pairs for name, pairs in entries.items() if _entry_id(name) == _entry_id(self._selected)), [])

    def default_initrds(self) -> list[str] | None:
        if not self._default_pairs:
            return None
        return [basename(path) for key, path in self._default_pairs if key == "initrd"]

    def obstacles(self) -> Iterator[str]:
        if "linux" not in dict(self._default_pairs):
            yield (
                f"the running entry, {self._selected}, is no file with a `linux` line. A unified image "
                'takes no other command line; loader = "kexec" does without it'
            )
        if pending := self._variable("LoaderEntryOneShot"):
            yield f"someone has already chosen the next boot's entry: {pending}"

    def arm(self, entry: BootEntry, journal: Journal) -> None:
        kept = ("devicetree", "devicetree-overlay", "architecture", *(() if entry.kernel else ("linux", "initrd")))
        pairs = [("title", "kerncost test boot"), *(pair for pair in self._default_pairs if pair[0] in kept)]
        if entry.kernel:
            pairs += [
                ("linux", f"/{entry.kernel.image}"),
                *[("initrd", f"/{entry.kernel.initrd}")] * bool(entry.kernel.initrd),
            ]
        pairs.append(("options", " ".join(entry.flags)))
        # A new file may sort first, or be remembered as the last choice; either would make it the default.
        journal.record(f"bootctl set-default {shlex.quote(self._variable('LoaderEntryDefault'))}")
        must(self.host, f"bootctl set-default {shlex.quote(self._selected)}")
        path = f"{self.kernel_folder}/loader/entries/{ENTRY}.conf"
        journal.keep(path)
        self.host.save(path, "".join(f"{key} {value}\n" for key, value in pairs))
        journal.record("bootctl set-oneshot ''")
        must(self.host, f"bootctl set-oneshot {ENTRY}{'.conf' * self._selected.endswith('.conf')}")

    def is_still_armed(self) -> bool:
        return self._variable("LoaderEntryOneShot").startswith(ENTRY)
