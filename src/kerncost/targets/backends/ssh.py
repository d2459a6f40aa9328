"""The target `kind = "ssh"`."""

from collections.abc import Mapping
from typing import ClassVar

from kerncost.model.targets import Target
from kerncost.targets.backends.real_machine import RealMachineBackend
from kerncost.targets.connection.ssh import SshTransport
from kerncost.targets.connection.transport import Transport


class SshBackend(RealMachineBackend):
    """Runs trials on another machine, through the user's own OpenSSH client."""

    kind = "ssh"
    keys = RealMachineBackend.keys | {"host", "ssh_config", "reset", "console"}
    required_keys: ClassVar[Mapping[str, str]] = {"host": "any name that `ssh` takes"}
    is_remote = True

    @classmethod
    def new_transport(cls, target: Target) -> Transport:
        return SshTransport(target)
