"""Test boots through GRUB 2, with Debian's generated menu or Red Hat's entry files."""

import re
from collections.abc import Iterator
from functools import cached_property
from posixpath import basename, dirname, join

from kerncost.settings.host import RefusedError, read_host_file, run_shell_checked
from kerncost.targets.machine.hazards import is_on_encrypted_disk
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.loaders.loader import ENTRY_ID, BootEntry, BootLoader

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


def _quote_flag(flag: str) -> str:
    """Quotes a kernel flag for GRUB, which puts double quotes around one with blanks by itself."""
    return "'" + flag.replace('"', "").replace("'", "'\\''") + "'"


def _entry_file_commands(pairs: list[tuple[str, str]]) -> str:
    """Returns the GRUB commands that do what an entry file's keys and values say."""
    commands = "".join(f"linux {value}\n" for key, value in pairs if key == "linux")
    if initrds := [value for key, value in pairs if key == "initrd"]:
        commands += f"initrd {' '.join(initrds)}\n"
    return commands


class Grub(BootLoader):
    """GRUB 2. The test boot's entry goes last in the menu, in custom.cfg, and `next_entry` chooses it once."""

    name = "grub"

    @cached_property
    def _prefix(self) -> str:
        """The name of GRUB's folder in /boot, with which its programs' names begin too."""
        return "grub2" if {"grub.cfg", "grubenv"} & set(self.host.list_folder("/boot/grub2")) else "grub"

    @property
    def _grubenv(self) -> str:
        """The path of the file that holds GRUB's variables."""
        return f"/boot/{self._prefix}/grubenv"

    @cached_property
    def _menu_folder(self) -> str:
        """The folder of grub.cfg. RHEL 8 under UEFI has it on the EFI partition, to which grubenv is a link."""
        ok, real_path = self.host.shell(f"[ -d /sys/firmware/efi ] && readlink -f {self._grubenv}")
        if ok and "next_entry" in read_host_file(self.host, f"{dirname(real_path)}/grub.cfg"):
            return dirname(real_path)
        return dirname(self._grubenv)

    @cached_property
    def _menu(self) -> str:
        """The text of grub.cfg."""
        return read_host_file(self.host, f"{self._menu_folder}/grub.cfg")

    @property
    def _uses_entry_files(self) -> bool:
        return bool(re.search(r"^\s*blscfg\b", self._menu, re.MULTILINE))

    def _tool(self, name: str) -> str:
        """Returns the full name of one of GRUB's programs, such as grub2-probe."""
        return f"{self._prefix}-{name}"

    @property
    def _editenv(self) -> str:
        """The start of a command that reads or changes GRUB's variables."""
        return f"{self._tool('editenv')} {self._grubenv}"

    def is_in_use(self) -> bool:
        """True if the machine has a grub.cfg."""
        return bool(self._menu)

    @property
    def untested(self) -> str | None:
        """A name for those features of this GRUB that have been tested only on scripted hosts, or None."""
        features = {
            "entry files": self._uses_entry_files,
            "a raw environment block": self._has_raw_block,
            "its menu on the EFI partition": self._menu_folder != dirname(self._grubenv),
            "Ubuntu's boot without an initrd": bool(_INITRD_CHOICE.search(self._menu)),
        }
        in_use = [feature for feature, is_used in features.items() if is_used]
        return f"GRUB with {' and '.join(in_use)}" if in_use else None

    @cached_property
    def _default_commands(self) -> str:
        """The GRUB commands that boot the default kernel; "" if no entry does."""
        image = self.default_boot["image"]
        entries: list[str] = _MENU_ENTRY.findall(self._menu)
        if self._uses_entry_files:
            entries += map(_entry_file_commands, self._read_entry_files("/boot/loader/entries").values())
        for commands in entries:
            kernel_line = _KERNEL_LINE.search(commands)
            if not kernel_line or basename(kernel_line[2]) != image:
                continue
            if choice := _INITRD_CHOICE.search(commands):
                branch = "without" if "panic=-1" in self.default_boot["cmdline"].split() else "with_initrd"
                commands = commands.replace(choice[0], choice[branch])
            return _UNWANTED_LINE.sub("", commands)
        return ""

    def default_initrds(self) -> list[str] | None:
        """Returns the file names of the default entry's initrds; None if no entry boots the default kernel."""
        if not self._default_commands:
            return None
        words = (word for line in _INITRD_LINE.findall(self._default_commands) for word in line.split()[1:])
        return [basename(word) for word in words if not word.startswith("$")]

    @cached_property
    def _has_raw_block(self) -> bool:
        """True if GRUB keeps next_entry in a block outside the file system, as SUSE's does on btrfs."""
        is_named = re.search(r"^env_block=.", read_host_file(self.host, self._grubenv), re.MULTILINE)
        return bool(is_named) and "env_block" in self._menu

    def _read_variable(self, name: str) -> str:
        # Only editenv reads the raw block. It is not asked otherwise, since it makes a file that is missing.
        if self._has_raw_block:
            variables = run_shell_checked(self.host, f"{self._editenv} list")
        else:
            variables = read_host_file(self.host, self._grubenv)
        match = re.search(rf"^{name}=(.+)$", variables, re.MULTILINE)
        return match[1] if match else ""

    def obstacles(self) -> Iterator[str]:
        """Yields the reasons why GRUB would not boot the test entry, or could not forget it afterwards."""
        # With kexec too the run ends with a real reboot, which would wait for the passphrase.
        alternative = "" if is_on_encrypted_disk(self.host, "/boot") else '; loader = "kexec" does without it'
        if "next_entry" not in self._menu or "custom.cfg" not in self._menu:
            yield f"{self._menu_folder}/grub.cfg does not read both next_entry and custom.cfg{alternative}"
        if not self._default_commands:
            image = self.default_boot["image"]
            yield f"GRUB has no entry for the running kernel, {image}. Reboot into one that it has"
        if pending := self._read_variable("next_entry"):
            yield f"someone has already chosen the next boot's entry: {pending}"
        if self._read_variable("initrdfail"):
            yield (
                "initrdfail is set, so GRUB would overwrite the choice of the next boot. "
                f"Clear it with: {self._editenv} unset initrdfail"
            )
        probe = self._tool("probe")
        layers = self.host.shell(f"{probe} -t abstraction {self._grubenv}")
        file_system = self.host.shell(f"{probe} -t fs {self._grubenv}")
        if not (layers.ok and file_system.ok):
            yield f"{probe} cannot tell if a one-shot entry would stick: {layers.text or file_system.text}"
        elif layers.text or (file_system.text in _READ_ONLY_FILE_SYSTEMS and not self._has_raw_block):
            where = " and ".join(layers.text.split()) or file_system.text
            yield f"GRUB cannot write {self._grubenv} on {where}, so a one-shot entry would stick{alternative}"

    def _commands_for(self, entry: BootEntry) -> str:
        """Returns the default entry's commands, with the test boot's kernel, initrd and flags in them."""
        commands = self._default_commands
        if not (kernel_line := _KERNEL_LINE.search(commands)):
            raise RefusedError("GRUB has no entry for the running kernel")
        linux_command, image = kernel_line.groups()
        initrd_line = ""
        if entry.kernel:
            folder = dirname(image)
            image = join(folder, entry.kernel.image)
            commands = _INITRD_LINE.sub("", commands)
            if entry.kernel.initrd:
                initrd_line = f"\n{linux_command.replace('linux', 'initrd')} {join(folder, entry.kernel.initrd)}"
        new_lines = f"{linux_command} {image} {' '.join(map(_quote_flag, entry.flags))}{initrd_line}"
        return _KERNEL_LINE.sub(lambda _: new_lines, commands)

    def arm(self, entry: BootEntry, journal: Journal) -> None:
        """Adds the test boot's entry to custom.cfg, and sets `next_entry` to it."""
        # Where a password guards the menu, nobody is there to type it.
        heading = f"menuentry 'kerncost test boot' --unrestricted --id {ENTRY_ID}"
        # If the kernel cannot be loaded, GRUB would wait at its menu.
        fallback = f'if [ "$default" = {ENTRY_ID} ]; then set fallback=0; fi'
        journal.add_to_file(
            f"{self._menu_folder}/custom.cfg", f"{heading} {{\n{self._commands_for(entry)}}}\n{fallback}"
        )
        journal.back_up_file(self._grubenv)
        if self._has_raw_block:
            journal.record_undo(f"{self._editenv} unset next_entry")
        run_shell_checked(self.host, f"{self._editenv} set next_entry={ENTRY_ID} && sync")

    def is_still_armed(self) -> bool:
        """True if `next_entry` still names the test boot's entry."""
        return self._read_variable("next_entry") == ENTRY_ID
