"""Where a run stands among its boots. A run on the controller's own machine saves this, since a reboot ends it."""

import json
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kerncost.records import as_dict, json_keys
from kerncost.settings.host import read_host_file, run_shell_checked
from kerncost.targets.connection.machine_connection import MachineConnection

# In the state folder. The name is released, and the boot hook and the guard's script use it too.
_FILE_NAME = "itinerary"
# What commands and Python need of the user's environment. The rest may be secret, and stays off the disk.
_KEPT_VARIABLES = ("PATH", "HOME", "LANG", "PYTHONPATH", "TMPDIR", "XDG_CACHE_HOME", "SUDO_USER", "KERNCOST_STATE")


@json_keys("round attempt started")
@dataclass(frozen=True)
class RoundAttempt:
    """One attempt at a round: the round's number, the attempt's, and when it started."""

    round: int
    attempt: int
    # By the wall clock, since the round outlasts this process.
    started: float


@json_keys("position purpose token boots setup_entries boot_entries kernels")
@dataclass
class BootState:
    """The latest test boot of a run, the number of boots so far, and the kernels that the run has installed."""

    # The latest boot: its round, what it is for, and its token.
    position: RoundAttempt | None = None
    purpose: str = ""
    token: str = ""
    boots: int = 0
    # The journal's entries up to this number last for the whole run.
    setup_entries: int = 0
    # Those up to this number last for the latest boot too, such as a kernel that was built for it.
    boot_entries: int = 0
    # By digest, the fields of each `InstalledKernel`.
    kernels: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, connection: MachineConnection) -> "BootState | None":
        """Returns the state that is saved on a machine, or None if there is none."""
        if not (text := read_host_file(connection.root, f"{connection.folder}/{_FILE_NAME}")):
            return None
        fields = json.loads(text)
        if fields["position"]:
            fields["position"] = RoundAttempt(**fields["position"])
        return cls(**fields)

    def save(self, connection: MachineConnection) -> None:
        """Saves the state on the machine, which makes the boot hook resume the run after the next boot."""
        connection.root.save(f"{connection.folder}/{_FILE_NAME}", json.dumps(self, default=as_dict))

    @staticmethod
    def cancel(connection: MachineConnection) -> None:
        """Removes the saved state, so that the next boot does not resume the run."""
        run_shell_checked(connection.root, f"rm -f {shlex.quote(connection.folder)}/{_FILE_NAME}")


def restart_command(arguments: Sequence[str], more_variables: Mapping[str, str]) -> str:
    """Returns a shell command that starts this installation of kerncost again after a boot, with these arguments."""
    variables = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ} | dict(more_variables)
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return shlex.join(["env", *assignments, sys.executable, "-m", "kerncost", *arguments])
