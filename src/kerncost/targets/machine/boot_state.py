"""Where a run on the controller's own machine stands, kept across the reboots that end its process."""

import json
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kerncost.records import as_dict, json_keys
from kerncost.settings.host import must, text_of
from kerncost.targets.connection.machine_connection import MachineConnection

# What commands and Python need of the user's environment. The rest may be secret, and stays off the disk.
_KEPT_VARIABLES = ("PATH", "HOME", "LANG", "PYTHONPATH", "TMPDIR", "XDG_CACHE_HOME", "SUDO_USER", "KERNCOST_STATE")


@json_keys("round attempt started")
@dataclass(frozen=True)
class RoundAttempt:
    round: int
    attempt: int
    # By the wall clock, since the round outlasts this process.
    started: float


@json_keys("position purpose token boots setup_entries boot_entries kernels")
@dataclass
class BootState:
    position: RoundAttempt | None = None
    # The boot that is under way: what it is for, and its token.
    purpose: str = ""
    token: str = ""
    boots: int = 0
    # The journal's entries that last for the whole run.
    setup_entries: int = 0
    # And those that last for this boot too: a kernel that was built for it.
    boot_entries: int = 0
    # By digest, the fields of each kernel that is installed.
    kernels: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, link: MachineConnection) -> "BootState | None":
        if not (text := text_of(link.root, f"{link.folder}/itinerary")):
            return None
        fields = json.loads(text)
        return cls(**fields | {"position": fields["position"] and RoundAttempt(**fields["position"])})

    def save(self, link: MachineConnection) -> None:
        link.root.save(f"{link.folder}/itinerary", json.dumps(self, default=as_dict))

    @staticmethod
    def cancel(link: MachineConnection) -> None:
        must(link.root, f"rm -f {shlex.quote(link.folder)}/itinerary")


def own_command(arguments: Sequence[str], more_variables: Mapping[str, str]) -> str:
    """A line for the shell that starts this kerncost again after a boot."""
    variables = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ} | dict(more_variables)
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return shlex.join(["env", *assignments, sys.executable, "-m", "kerncost", *arguments])
