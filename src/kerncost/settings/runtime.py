"""Changes settings on a running machine. How to undo each change is recorded before the change is made."""

import shlex
from collections.abc import Callable

from kerncost.settings.definitions import DEFAULT
from kerncost.settings.facts import command_to_write, expand_wildcard, read_facts, write_fact
from kerncost.settings.host import Host, RefusedError, run_shell_checked
from kerncost.settings.levels import Settings
from kerncost.settings.system import SystemSettings

# Takes the shell command that undoes a change, and whether the change would outlast a reboot.
RecordUndo = Callable[[str, bool], None]

# Writing one of a pair sets the other to zero, and a zero cannot always be written back.
_PAIRS = [
    ("sysctl:vm.dirty_bytes", "sysctl:vm.dirty_ratio"),
    ("sysctl:vm.dirty_background_bytes", "sysctl:vm.dirty_background_ratio"),
    ("sysctl:vm.overcommit_kbytes", "sysctl:vm.overcommit_ratio"),
]
_PARTNERS = dict(_PAIRS) | {second: first for first, second in _PAIRS}
# SMT on brings CPUs that the other settings must reach, and SMT off takes their files away. The rest have 0.
_ORDER = {("smt", "on"): -1, ("smt", "off"): 1}


def _write_control(host: Host, control: str, text: str, record_undo: RecordUndo) -> None:
    """Writes a sysctl or a file, or every file that a * matches, unless it already has this text."""
    facts = expand_wildcard(host, control)
    before = read_facts(host, [*facts, _PARTNERS.get(control, "")])
    # The files of a CPU that is offline cannot be read.
    readable = [fact for fact in facts if fact in before]
    if not readable:
        raise RefusedError(f"{control.removeprefix('sysctl:')} does not exist, or cannot be read")
    for fact in readable:
        if before[fact] != text:
            to_restore = _PARTNERS[fact] if before[fact] == "0" and _PARTNERS.get(fact) in before else fact
            record_undo(command_to_write(host, to_restore, before[to_restore]), False)
            write_fact(host, fact, text)


def _set_custom(host: Host, system: SystemSettings, name: str, wanted: str, record_undo: RecordUndo) -> None:
    custom = system.customs[name.removeprefix("custom.")]
    old = system.read_custom(host, name)
    if old is None:
        raise RefusedError(f"its check, `{custom.check}`, failed")
    if old != wanted:
        record_undo(f"OLD={shlex.quote(old)} VALUE={shlex.quote(wanted)} /bin/sh -c {shlex.quote(custom.undo)}", True)
        run_shell_checked(host, custom.set, {"VALUE": wanted, "OLD": old})


def apply_settings(host: Host, system: SystemSettings, settings: Settings, record_undo: RecordUndo) -> str | None:
    """Applies the settings that need no boot. Returns why one was refused, or None.

    Only a read-back shows whether the others have taken effect.
    """
    for name, wanted in sorted(settings.items(), key=lambda setting: _ORDER.get(setting, 0)):
        definition = system.find_definition(name)
        value = system.find_value(name, wanted)
        is_left_alone = name in system.definitions and (wanted == DEFAULT or system.why_irrelevant(name))
        try:
            if name.startswith("custom."):
                _set_custom(host, system, name, wanted, record_undo)
            elif definition and definition.control and value and not is_left_alone:
                _write_control(host, definition.control, value.text, record_undo)
        except RefusedError as refusal:
            problem = f"{name} cannot be set to {wanted}: {refusal}"
            offered = read_facts(host, [definition.offers] if definition else [])
            return ". ".join([problem, *(f"This machine offers: {values}" for values in offered.values())])
    return None
