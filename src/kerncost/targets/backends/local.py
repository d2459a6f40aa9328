"""The target `kind = "local"`."""

from kerncost.model.targets import Target
from kerncost.targets.backends.real_machine import RealMachineBackend
from kerncost.targets.connection.local import LocalTransport
from kerncost.targets.connection.transport import Transport


class LocalBackend(RealMachineBackend):
    """Runs trials on the machine on which kerncost itself runs."""

    kind = "local"
    keys = RealMachineBackend.keys | {"enter"}

    @classmethod
    def new_transport(cls, target: Target) -> Transport:
        return LocalTransport(target.enter)
