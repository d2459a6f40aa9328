"""Finds the QEMU that a machine has, and what it can give a guest."""

from dataclasses import dataclass

from kerncost.errors import InputError
from kerncost.model.targets import Guest
from kerncost.settings.facts import read_facts
from kerncost.targets.connection.machine_connection import MachineConnection

# Red Hat's only QEMU. It runs guests of the machine's own architecture, and is built without 9p.
_RED_HAT_PROGRAM = "/usr/libexec/qemu-kvm"
_AMD_FACT = "flag:svm"


@dataclass(frozen=True)
class Emulator:
    """A machine's QEMU program, and the facts that its command line depends on."""

    program: str
    # This is checked only if the guest shares folders.
    has_9p: bool = True
    is_on_amd: bool = False


def find_emulator(connection: MachineConnection, guest: Guest, architecture: str) -> Emulator:
    """Returns the machine's QEMU for guests of this architecture. Raises InputError if it has none."""
    host = connection.agent
    usual = f"qemu-system-{architecture}"
    programs = [usual, _RED_HAT_PROGRAM] if host.architecture == architecture else [usual]
    program = next((program for program in programs if host.shell(f"command -v {program}").ok), None)
    if not program:
        package = "qemu-system-x86" if architecture == "x86_64" else "qemu-system-arm"
        raise InputError(
            f"{connection.label} has no {usual}. On Debian: apt-get install {package}. On Red Hat: dnf install qemu-kvm"
        )
    has_9p = not guest.share or '"virtio-9p-pci"' in host.shell(f"{program} -device help 2>&1 | grep 9p").text
    return Emulator(program, has_9p, read_facts(host, [_AMD_FACT]).get(_AMD_FACT) == "yes")
