"""Puts a real machine back as it was, whichever controller changed it."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from kerncost.errors import TargetError
from kerncost.formats.quantities import format_duration
from kerncost.records import json_keys
from kerncost.settings.system import SystemSettings
from kerncost.targets.connection.boot_commands import running_kernel
from kerncost.targets.connection.interruption import raise_if_interrupted
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.machine.boot_state import BootState
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.reboots import POLL_SECONDS, Rebooter
from kerncost.targets.machine.run_record import RunRecord

# How long a guard may take to undo a journal, apart from any reboot.
_RESCUE_SECONDS = 60


@json_keys("machine run rebooted settings")
@dataclass(frozen=True)
class Restoration:
    """The result of restoring a machine."""

    machine: str
    # The run whose changes were undone; None if there were none.
    run: str | None
    rebooted: bool
    # The settings as read back afterwards.
    settings: Mapping[str, str]


def current_settings(connection: MachineConnection) -> dict[str, str]:
    """Reads the machine's settings as they are now."""
    system = SystemSettings.from_host(connection.root, {})
    return system.states(system.default_facts)


def _kernel_change(connection: MachineConnection, owner: RunRecord | None) -> str | None:
    """Returns how the running kernel differs from that before the run, on a system whose loader passes no token."""
    if connection.boot_commands.loader_passes_token or not owner or not owner.kernel:
        return None
    running = running_kernel(connection.root)
    return None if running == owner.kernel else f"its kernel was {owner.kernel} and is {running}"


def require_as_before(connection: MachineConnection, owner: RunRecord | None) -> dict[str, str]:
    """Returns the machine's settings. Raises TargetError if they or its kernel are not those from before the run."""
    now = current_settings(connection)
    before = owner.settings if owner else {}
    changes = [f"{name} was {old} and is {now[name]}" for name, old in before.items() if now.get(name, old) != old]
    if kernel_change := _kernel_change(connection, owner):
        changes.append(kernel_change)
    if changes:
        raise TargetError(
            f"kerncost has undone its changes, but {connection.label} is NOT as it was: {'; '.join(changes)}"
        )
    return now


def restore(connection: MachineConnection, rebooter: Rebooter) -> Restoration:
    """Undoes the machine's journal, and reboots it if it is in a test boot.

    Raises TargetError unless it ends in its default boot, with the settings that it had before the run.
    """
    journal = Journal(connection)
    owner = journal.owner()
    needs_reboot = bool(connection.test_boot_token() or _kernel_change(connection, owner))
    if needs_reboot:
        if owner:
            # The boot hooks stay: if this controller is gone after the boot, the guard cleans up.
            journal.undo_to(owner.last_hook_entry)
            controller_will_return = connection.transport.is_remote or BootState.of(connection)
            journal.set_grace(connection.target.boot_timeout if controller_will_return else 1)
        rebooter.reboot()
        if connection.test_boot_token():
            raise TargetError(f"{connection.label} came back in a test boot, and is NOT in its default state")
    if journal.owner():
        journal.undo_and_remove()
    settings = require_as_before(connection, owner)
    return Restoration(connection.label, owner.run_id if owner else None, needs_reboot, settings)


def _has_journal(connection: MachineConnection) -> bool:
    """True if the machine still has a journal, or is down. It asks without the agent, whose lock holds the guard."""
    with suppress(TargetError):
        return connection.transport.peek(f"[ -e {Journal(connection).quoted_path('rescue')} ]").ok
    return True


def restore_through_guard(connection: MachineConnection, rebooter: Rebooter) -> None:
    """Closes the connection, waits until the guard has restored the machine, and checks that. Raises TargetError."""
    journal = Journal(connection)
    owner = journal.owner()
    seconds = float(_RESCUE_SECONDS)
    if connection.test_boot_token():
        seconds += connection.target.boot_timeout
    journal.set_grace(1)
    connection.close()
    deadline = time.monotonic() + seconds
    while _has_journal(connection):
        if time.monotonic() > deadline:
            raise TargetError(f"the guard has not restored {connection.label} in {format_duration(seconds)}")
        time.sleep(POLL_SECONDS)
        raise_if_interrupted()
    if not rebooter.await_boot(None, connection.target.boot_timeout):
        raise TargetError(f"{connection.label} cannot be reached after its guard has restored it")
    if connection.test_boot_token():
        raise TargetError(f"the guard has left {connection.label} in a test boot")
    require_as_before(connection, owner)
