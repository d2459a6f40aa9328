"""The marker file by which a machine's owner permits kerncost to change it."""

import shlex

from kerncost.errors import InputError
from kerncost.settings.host import run_shell_checked
from kerncost.targets.connection.machine_connection import MachineConnection

# The marker holds this command's output, so that a copy of an enrolled machine's disk is not enrolled.
_PRINT_IDENTITY = 'echo "$(uname -n) $(cat /etc/machine-id /etc/hostid 2>/dev/null | head -n 1)"'


def _quoted_marker(connection: MachineConnection) -> str:
    return shlex.quote(f"{connection.folder}/enrolled")


def is_enrolled(connection: MachineConnection) -> bool:
    """True if the machine has its marker. This needs neither the agent nor root, so the machine stays untouched."""
    return connection.transport.peek(f'[ "$(cat {_quoted_marker(connection)})" = "$({_PRINT_IDENTITY})" ]').ok


def require_enrolled(connection: MachineConnection) -> None:
    """Raises InputError unless the machine is enrolled."""
    if not is_enrolled(connection):
        raise InputError(
            f"{connection.label} is not enrolled, so nothing was changed on it. If it is yours to experiment on, "
            "and may run without its mitigations, say so with: kerncost enroll PLAN"
        )


def set_enrolled(connection: MachineConnection, enrolled: bool) -> None:
    """Writes or removes the machine's marker."""
    marker = _quoted_marker(connection)
    run_shell_checked(
        connection.root, f"umask 022; {_PRINT_IDENTITY} > {marker} && sync" if enrolled else f"rm -f {marker}"
    )
