"""The marker by which its owner offers a machine for experiments."""

import shlex

from kerncost.errors import InputError
from kerncost.settings.host import must
from kerncost.targets.connection.machine_connection import MachineConnection

# In the marker, so that a copy of an enrolled machine's disk is not enrolled.
_PRINT_IDENTITY = 'echo "$(uname -n) $(cat /etc/machine-id /etc/hostid 2>/dev/null | head -n 1)"'


def _marker(link: MachineConnection) -> str:
    return shlex.quote(f"{link.folder}/enrolled")


def is_enrolled(link: MachineConnection) -> bool:
    """Needs neither the agent nor root, so a machine that is not enrolled stays untouched."""
    return link.transport.peek(f'[ "$(cat {_marker(link)})" = "$({_PRINT_IDENTITY})" ]').ok


def require_enrolled(link: MachineConnection) -> None:
    if not is_enrolled(link):
        raise InputError(
            f"{link.label} is not enrolled, so nothing was changed on it. If it is yours to experiment on, "
            "and may run without its mitigations, say so with: kerncost enroll PLAN"
        )


def set_enrolled(link: MachineConnection, enrolled: bool) -> None:
    must(link.root, f"umask 022; {_PRINT_IDENTITY} > {_marker(link)} && sync" if enrolled else f"rm -f {_marker(link)}")
