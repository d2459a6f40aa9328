"""What must hold before a real machine is changed."""

from collections.abc import Iterator, Sequence

from kerncost.errors import InputError, PlanError
from kerncost.model.targets import Target
from kerncost.settings.levels import Settings
from kerncost.settings.system import System
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.kernels import Kernel
from kerncost.targets.machine import hazards
from kerncost.targets.machine.hazards import Hazard
from kerncost.targets.machine.loaders import installing
from kerncost.targets.machine.loaders.loader import BootLoader
from kerncost.targets.machine.occupants import hazards_to_occupants

_MEANINGS = {
    "runtime": "changes the whole running system",
    "reboot": "takes a reboot",
    "install": "puts a kernel on the machine",
    "edit_boot": "edits the boot configuration, since this system has no one-shot boot. "
    "If a test boot does not come up, only its console can bring the machine back",
}


def consents_needed(system: System, all_settings: Sequence[Settings]) -> dict[str, str]:
    """Each word for `allow`, with a setting that needs it."""
    needed: dict[str, str] = {}
    for name in sorted({name for settings in all_settings for name in settings}):
        needed.setdefault("runtime" if system.scope(name) == "runtime" else "reboot", name)
        if name == "kernel":
            needed["install"] = name
    return needed


def missing_consent(target: Target, needed: dict[str, str]) -> str | None:
    if not (missing := [word for word in needed if word not in target.allow]):
        return None
    words = ", ".join(f'"{word}"' for word in (*target.allow, *missing))
    return f"{needed[missing[0]]} {_MEANINGS[missing[0]]}. To permit that, give the target: allow = [{words}]"


def require_consent(target: Target, needed: dict[str, str]) -> None:
    if problem := missing_consent(target, needed):
        raise PlanError(problem)


def require_root_for(needed: dict[str, str], target: Target, link: MachineConnection) -> None:
    if "reboot" in needed and target.kind == "local" and not link.transport.identity.is_root:
        raise InputError("a run that reboots this machine must be started as root, to go on after each boot")


def require_valid(system: System, all_settings: Sequence[Settings]) -> None:
    mistakes = {
        f"{name}: {why}."
        for settings in all_settings
        for name, value in settings.items()
        if (why := system.mistake(name, value, settings))
    }
    if mistakes:
        raise PlanError("\n".join(sorted(mistakes)))


def _hazards(
    link: MachineConnection, loader: BootLoader, kernels: list[Kernel], builds_kernels: bool
) -> Iterator[Hazard]:
    yield from (Hazard("", obstacle) for obstacle in loader.obstacles())
    yield from hazards.encrypted_disks(link.root, loader.kernel_folder)
    yield from hazards_to_occupants(link.root, link.transport.identity.user)
    if link.root.os == "Linux" and (
        builds_kernels or not all(installing.is_installed(link, kernel) for kernel in kernels)
    ):
        yield from hazards.signature_checks(link.root, by_kexec=loader.name == "kexec")
    yield from installing.hazards_of(link, loader, kernels)


def require_safe_to_reboot(
    link: MachineConnection, loader: BootLoader, kernels: list[Kernel], *, builds_kernels: bool
) -> None:
    lines = [
        f'  {text} (despite = ["{code}"] goes ahead all the same)' if code else f"  {text}"
        for code, text in _hazards(link, loader, kernels, builds_kernels)
        if code not in link.target.despite
    ]
    if lines:
        raise InputError("\n".join([f"{link.label} is not safe to reboot, so nothing was changed on it:", *lines]))
