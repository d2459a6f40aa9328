"""GRUB 2, with Debian's generated menu or Red Hat's entry files. The test entry goes last, in custom.cfg."""

import re
from collections.abc import Iterator
from functools import cached_property
from posixpath import basename, dirname, join

from kerncost.settings.host import RefusedError, must, text_of
from kerncost.targets.machine.hazards import is_on_encrypted_disk
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.loaders.loader import ENTRY, BootEntry, BootLoader

_MENU_ENTRY = re.compile(r"^[ \t]*menuentry [^\n]*\{[ \t]*\n(.*?)^[ \t]*\}[ \t]*$", re.MULTILINE | re.DOTALL)
_KERNEL_LINE = re.compile(r"^[ \t]*(linux(?:16|efi)?)[ \t]+(\S+).*$", re.MULTILINE)
_INITRD_LINE = re.compile(r"^[ \t]*initrd(?:16|efi)?[ \t].*$", re.MULTILINE)
# These would make the entry the default, or hold the menu after a boot that failed.
_UNWANTED_LINE = re.compile(r"^[ \t]*(savedefault|recordfail|initrdfail)\b.*$", re.MULTILINE)
# Ubuntu's cloud images boot without an initrd, and with one if that has failed. Only the first way has panic=-1.
_INITRD_CHOICE = re.compile(
    r'^[ \t]*if \[ "\$\{initrdfail\}" = 1 \]; then\n(?P<with_initrd>.*?)^[ \t]*else\n(?P<without>.*?)^[ \t]*fi\n',
    re.MULTILINE | re.DOTALL,
)
# GRUB can read through these, but cannot write.
_READ_ONLY_FILE_SYSTEMS = ("btrfs", "zfs", "f2fs", "squash4")


def _word(flag: str) -> str:
    """GRUB puts double quotes around a word with blanks by itself."""
    return "'" + flag.replace('"', "").replace("'", "'\\''") + "'"


class Grub(BootLoader):
    name = "grub"

    @cached_property
    def _prefix(self) -> str:
        """The name of GRUB's folder in /boot, with which its programs' names begin too."""
        return "grub2" if {"grub.cfg", "grubenv"} & set(self.host.names_in("/boot/grub2")) else "grub"

    @property
    def _environment(self) -> str:
        return f"/boot/{self._prefix}/grubenv"

    @cached_property
    def _folder(self) -> str:
        """Where the menu is. RHEL 8 under UEFI has it on the EFI partition, to which grubenv is a link."""
        linked = self.host.shell(f"[ -d /sys/firmware/efi ] && readlink -f {self._environment}")
        if linked.ok and "next_entry" in text_of(self.host, f"{dirname(linked.text)}/grub.cfg"):
            return dirname(linked.text)
        return dirname(self._environment)

    @cached_property
    def _menu(self) -> str:
        return text_of(self.host, f"{self._folder}/grub.cfg")

    @property
    def _uses_entry_files(self) -> bool:
        return bool(re.search(r"^\s*blscfg\b", self._menu, re.MULTILINE))

    def _tool(self, name: str) -> str:
        return f"{self._prefix}-{name}"

    def is_in_use(self) -> bool:
        return bool(self._menu)

    @property
    def untested(self) -> str | None:
        features = {
            "entry files": self._uses_entry_files,
            "a raw environment block": self._has_raw_block,
            "its menu on the EFI partition": self._folder != dirname(self._environment),
            "Ubuntu's boot without an initrd": bool(_INITRD_CHOICE.search(self._menu)),
        }
        in_use = [feature for feature, is_used in features.items() if is_used]
        return f"GRUB with {' and '.join(in_use)}" if in_use else None

    @cached_property
    def _default_lines(self) -> str:
        """The commands that boot the running kernel."""
        image = self.default_boot["image"]
        bodies = _MENU_ENTRY.findall(self._menu)
        for pairs in self._entries_in("/boot/loader/entries").values() if self._uses_entry_files else ():
            kernels, initrds = ([value for key, value in pairs if key == wanted] for wanted in ("linux", "initrd"))
            bodies.append(
                "".join(f"linux {each}\n" for each in kernels) + f"initrd {' '.join(initrds)}\n" * bool(initrds)
            )
        for body in bodies:
            if (line := _KERNEL_LINE.search(body)) and line[2].rpartition("/")[2] == image:
                branch = "without" if "panic=-1" in self.default_boot["cmdline"].split() else "with_initrd"
                if choice := _INITRD_CHOICE.search(body):
                    body = body.replace(choice[0], choice[branch])
                return _UNWANTED_LINE.sub("", body)
        return ""

    def default_initrds(self) -> list[str] | None:
        if not self._default_lines:
            return None
        words = (word for line in _INITRD_LINE.findall(self._default_lines) for word in line.split()[1:])
        return [basename(word) for word in words if not word.startswith("$")]

    @cached_property
    def _has_raw_block(self) -> bool:
        """True if GRUB keeps next_entry in a block outside the file system, as SUSE's does on btrfs."""
        is_named = re.search(r"^env_block=.", text_of(self.host, self._environment), re.MULTILINE)
        return bool(is_named) and "env_block" in self._menu

    def _variable(self, name: str) -> str:
        # Only editenv reads the raw block. It is not asked otherwise, since it makes a file that is missing.
        if self._has_raw_block:
            variables = must(self.host, f"{self._tool('editenv')} {self._environment} list")
        else:
            variables = text_of(self.host, self._environment)
        return next(iter(re.findall(rf"^{name}=(.+)$", variables, re.MULTILINE)), "")

    def obstacles(self) -> Iterator[str]:
        # With kexec too the run ends with a real reboot, which would wait for the passphrase.
        instead = "" if is_on_encrypted_disk(self.host, "/boot") else '; loader = "kexec" does without it'
        if "next_entry" not in self._menu or "custom.cfg" not in self._menu:
            yield f"{self._folder}/grub.cfg does not read both next_entry and custom.cfg{instead}"
        if not self._default_lines:
            image = self.default_boot["image"]
            yield f"GRUB has no entry for the running kernel, {image}. Reboot into one that it has"
        if pending := self._variable("next_entry"):
            yield f"someone has already chosen the next boot's entry: {pending}"
        if self._variable("initrdfail"):
            yield (
                "initrdfail is set, so GRUB would overwrite the choice of the next boot. "
                f"Clear it with: {self._tool('editenv')} {self._environment} unset initrdfail"
            )
        layers, system = (
            self.host.shell(f"{self._tool('probe')} -t {what} {self._environment}") for what in ("abstraction", "fs")
        )
        if not (layers.ok and system.ok):
            yield f"{self._tool('probe')} cannot tell if a one-shot entry would stick: {layers.text or system.text}"
        elif layers.text or (system.text in _READ_ONLY_FILE_SYSTEMS and not self._has_raw_block):
            where = " and ".join(layers.text.split()) or system.text
            yield f"GRUB cannot write {self._environment} on {where}, so a one-shot entry would stick{instead}"

    def _lines_for(self, entry: BootEntry) -> str:
        lines = self._default_lines
        if not (default := _KERNEL_LINE.search(lines)):
            raise RefusedError("GRUB has no entry for the running kernel")
        image, initrd = default[2], ""
        if entry.kernel:
            image, lines = join(dirname(default[2]), entry.kernel.image), _INITRD_LINE.sub("", lines)
            if entry.kernel.initrd:
                initrd = f"\n{default[1].replace('linux', 'initrd')} {join(dirname(default[2]), entry.kernel.initrd)}"
        kernel_line = f"{default[1]} {image} {' '.join(map(_word, entry.flags))}{initrd}"
        return _KERNEL_LINE.sub(lambda _: kernel_line, lines)

    def arm(self, entry: BootEntry, journal: Journal) -> None:
        # Where a password guards the menu, nobody is there to type it.
        heading = f"menuentry 'kerncost test boot' --unrestricted --id {ENTRY}"
        # If the kernel cannot be loaded, GRUB would wait at its menu.
        fallback = f'if [ "$default" = {ENTRY} ]; then set fallback=0; fi'
        journal.add_to(f"{self._folder}/custom.cfg", f"{heading} {{\n{self._lines_for(entry)}}}\n{fallback}")
        journal.keep(self._environment)
        edit = f"{self._tool('editenv')} {self._environment}"
        if self._has_raw_block:
            journal.record(f"{edit} unset next_entry")
        must(self.host, f"{edit} set next_entry={ENTRY} && sync")

    def is_still_armed(self) -> bool:
        return self._variable("next_entry") == ENTRY
