"""Putting a real machine back as it was, whichever controller changed it."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kerncost.errors import TargetError
from kerncost.formats.quantities import format_duration
from kerncost.records import json_keys
from kerncost.settings.system import System
from kerncost.targets.connection.boot_commands import running_kernel
from kerncost.targets.connection.interruption import heed_halt
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.machine.boot_state import BootState
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.reboots import POLL_SECONDS, Reboots

# For a guard to undo a journal, apart from any reboot.
_RESCUE_SECONDS = 60


@json_keys("machine run rebooted settings")
@dataclass(frozen=True)
class Restoration:
    machine: str
    # The run whose changes were undone; None if there were none.
    run: str | None
    rebooted: bool
    # The settings as read back afterwards.
    settings: Mapping[str, str]


def current_settings(link: MachineConnection) -> dict[str, str]:
    system = System.of(link.root, {})
    return system.states(system.usual)


def _default_kernel(link: MachineConnection, owner: Mapping[str, Any] | None) -> str | None:
    """The kernel that ran before the run, where only that tells a test boot from the default."""
    return None if link.boot_commands.loader_passes_token or not owner else owner.get("kernel")


def require_as_before(link: MachineConnection, owner: Mapping[str, Any] | None) -> dict[str, str]:
    """Returns the machine's settings. TargetError if they or its kernel are not those in the run's record."""
    now = current_settings(link)
    before = owner["settings"] if owner else {}
    changed = [f"{name} was {was} and is {now[name]}" for name, was in before.items() if now.get(name, was) != was]
    if (kernel := _default_kernel(link, owner)) and (running := running_kernel(link.root)) != kernel:
        changed.append(f"its kernel was {kernel} and is {running}")
    if changed:
        raise TargetError(f"kerncost has undone its changes, but {link.label} is NOT as it was: {'; '.join(changed)}")
    return now


def restore(link: MachineConnection, reboots: Reboots) -> Restoration:
    """TargetError unless the machine ends in a default boot, with the settings that it had before the run."""
    journal = Journal(link)
    owner = journal.owner()
    kernel = _default_kernel(link, owner)
    rebooted = bool(link.token() or (kernel and kernel != running_kernel(link.root)))
    if rebooted:
        if owner:
            # The hooks stay: if this controller is gone after the boot, the guard cleans up.
            journal.undo_to(owner["hooks"])
            is_awaited = link.target.kind != "local" or BootState.of(link)
            journal.set_grace(link.target.boot_timeout if is_awaited else 1)
        reboots.reboot()
        if link.token():
            raise TargetError(f"{link.label} came back in a test boot, and is NOT in its default state")
    if journal.owner():
        journal.end()
    return Restoration(link.label, owner["run"] if owner else None, rebooted, require_as_before(link, owner))


def _has_journal(link: MachineConnection) -> bool:
    """Asks without the agent, whose lock would hold the guard back. A machine that is down still has it."""
    with suppress(TargetError):
        return link.transport.peek(f"[ -e {Journal(link).quoted('rescue')} ]").ok
    return True


def await_rescue(link: MachineConnection, reboots: Reboots) -> None:
    """Hangs up, and waits until the guard has restored the machine. TargetError if it does not."""
    journal = Journal(link)
    owner = journal.owner()
    seconds = _RESCUE_SECONDS + (link.target.boot_timeout if link.token() else 0)
    journal.set_grace(1)
    link.close()
    deadline = time.monotonic() + seconds
    while _has_journal(link):
        if time.monotonic() > deadline:
            raise TargetError(f"the guard has not restored {link.label} in {format_duration(seconds)}")
        time.sleep(POLL_SECONDS)
        heed_halt()
    if not reboots.await_boot(None, link.target.boot_timeout):
        raise TargetError(f"{link.label} cannot be reached after its guard has restored it")
    if link.token():
        raise TargetError(f"the guard has left {link.label} in a test boot")
    require_as_before(link, owner)
