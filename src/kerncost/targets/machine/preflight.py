"""The checks that must pass before a real machine is changed: consent, valid settings, and a safe reboot.

`needed` maps the words that a run needs in the target's `allow` to a setting that needs each.
"""

from collections.abc import Iterator, Sequence

from kerncost.errors import InputError, PlanError
from kerncost.model.targets import Target
from kerncost.settings.levels import Settings
from kerncost.settings.system import SystemSettings
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.kernels import Kernel
from kerncost.targets.machine.hazards import Hazard, encryption_hazards, signature_hazards
from kerncost.targets.machine.loaders.installing import installation_hazards, is_installed
from kerncost.targets.machine.loaders.loader import BootLoader
from kerncost.targets.machine.occupants import occupant_hazards

# By word of `allow`, what a setting that needs it does.
_EFFECTS = {
    "runtime": "changes the whole running system",
    "reboot": "takes a reboot",
    "install": "puts a kernel on the machine",
    "edit_boot": "edits the boot configuration, since this system has no one-shot boot. "
    "If a test boot does not come up, only its console can bring the machine back",
}


def consents_needed(system: SystemSettings, all_settings: Sequence[Settings]) -> dict[str, str]:
    """Returns the words that `allow` must have for these settings, each with the name of a setting that needs it."""
    needed: dict[str, str] = {}
    for name in sorted({name for settings in all_settings for name in settings}):
        needed.setdefault("runtime" if system.scope(name) == "runtime" else "reboot", name)
        if name == "kernel":
            needed["install"] = name
    return needed


def missing_consent(target: Target, needed: dict[str, str]) -> str | None:
    """Returns a message that says what to add to the target's `allow`, or None if it has all that is needed."""
    if not (missing := [word for word in needed if word not in target.allow]):
        return None
    words = ", ".join(f'"{word}"' for word in (*target.allow, *missing))
    return f"{needed[missing[0]]} {_EFFECTS[missing[0]]}. To permit that, give the target: allow = [{words}]"


def require_consent(target: Target, needed: dict[str, str]) -> None:
    """Raises PlanError unless the target's `allow` has all the words that are needed."""
    if problem := missing_consent(target, needed):
        raise PlanError(problem)


def require_root_for(needed: dict[str, str], connection: MachineConnection) -> None:
    """Raises InputError if the run would reboot the controller's own machine, but was not started as root."""
    transport = connection.transport
    if "reboot" in needed and not transport.is_remote and not transport.identity.is_root:
        raise InputError("a run that reboots this machine must be started as root, to go on after each boot")


def require_valid_settings(system: SystemSettings, all_settings: Sequence[Settings]) -> None:
    """Raises a PlanError that lists every setting and value which this system does not have."""
    mistakes = {
        f"{name}: {mistake}."
        for settings in all_settings
        for name, value in settings.items()
        if (mistake := system.why_invalid(name, value, settings))
    }
    if mistakes:
        raise PlanError("\n".join(sorted(mistakes)))


def _reboot_hazards(
    connection: MachineConnection, loader: BootLoader, kernels: list[Kernel], builds_kernels: bool
) -> Iterator[Hazard]:
    host = connection.root
    yield from map(Hazard, loader.obstacles())
    yield from encryption_hazards(host, loader.kernel_folder)
    yield from occupant_hazards(host, connection.transport.identity.user)
    if host.os == "Linux" and (builds_kernels or not all(is_installed(host, kernel) for kernel in kernels)):
        yield from signature_hazards(host, by_kexec=loader.name == "kexec")
    yield from installation_hazards(connection, loader, kernels)


def require_safe_to_reboot(
    connection: MachineConnection, loader: BootLoader, kernels: list[Kernel], *, builds_kernels: bool
) -> None:
    """Raises an InputError that lists every hazard of a reboot which the target's `despite` does not overrule."""
    lines = []
    for hazard in _reboot_hazards(connection, loader, kernels, builds_kernels):
        if not hazard.code:
            lines.append(f"  {hazard.text}")
        elif hazard.code not in connection.target.despite:
            lines.append(f'  {hazard.text} (despite = ["{hazard.code}"] goes ahead all the same)')
    if lines:
        heading = f"{connection.label} is not safe to reboot, so nothing was changed on it:"
        raise InputError("\n".join([heading, *lines]))
