"""Sorts a config's settings by what they apply to: a process, the build, the system, or a guest's host."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

# Values by the setting's name.
Settings = Mapping[str, str]

# These make a setting apply to the machine that a guest runs on, or to both that machine and the guest.
HOST_PREFIX = "host."
BOTH_PREFIX = "both."
# In a trial's state, this starts the key of the kernel's own text behind a setting.
EVIDENCE_PREFIX = "evidence."
# In a trial's state, this key lists what was delivered to the kernel but cannot be read back.
UNVERIFIED = "unverified"
# Values are text, so the settings `patches` and `kernel` join their lists with these.
PATCH_SEPARATOR = " + "
PACKAGE_SEPARATOR = " + "
NO_PATCHES = "none"
# The setting that names a file of Kconfig options, such as a whole .config.
KCONFIG_FILE = "kconfig_file"


def is_per_process(name: str) -> bool:
    """True if a new process is enough to change this setting."""
    return name.startswith(("process.", "env.", "planted."))


def is_for_build(name: str) -> bool:
    """True if changing this setting needs a new build."""
    return name in ("revision", "patches", KCONFIG_FILE) or name.startswith(("kconfig.", "build."))


def without_prefix(name: str) -> str:
    """Returns a setting's name without "host." or "both."."""
    return name.removeprefix(HOST_PREFIX) if name.startswith(HOST_PREFIX) else name.removeprefix(BOTH_PREFIX)


def for_process(settings: Settings) -> dict[str, str]:
    """Returns the settings that apply to the workload's processes."""
    return {name: value for name, value in settings.items() if is_per_process(name)}


def for_build(settings: Settings) -> dict[str, str]:
    """Returns the settings that decide what is built."""
    return {name: value for name, value in settings.items() if is_for_build(name)}


def for_system(settings: Settings) -> dict[str, str]:
    """Returns the system-wide settings of the target on which the workloads run, without prefixes."""
    return {
        without_prefix(name): value
        for name, value in settings.items()
        if not (is_per_process(name) or is_for_build(name) or name.startswith(HOST_PREFIX))
    }


def for_host(settings: Settings) -> dict[str, str]:
    """Returns the settings of the machine that a guest runs on, without prefixes."""
    prefixes = (HOST_PREFIX, BOTH_PREFIX)
    return {without_prefix(name): value for name, value in settings.items() if name.startswith(prefixes)}


def with_state_names(settings: Settings) -> dict[str, str]:
    """Returns the settings under the keys that a trial's state uses: "both.X" becomes "X" and "host.X"."""
    host_settings = {HOST_PREFIX + name: value for name, value in for_host(settings).items()}
    return for_process(settings) | for_build(settings) | for_system(settings) | host_settings


def are_identical(all_settings: Iterable[Settings]) -> bool:
    """True if all these configs have the same settings."""
    return len({frozenset(settings.items()) for settings in all_settings}) <= 1


def need_separate_systems(all_settings: Iterable[Settings]) -> bool:
    """True if the configs cannot run side by side in one kernel.

    That is so if they differ in more than per-process settings. It is also so if they are identical and have such a
    setting, since they are then a control for switching it.
    """
    configs = list(all_settings)
    system_wide = [{name: value for name, value in config.items() if not is_per_process(name)} for config in configs]
    return any(system_wide) and (are_identical(configs) or not are_identical(system_wide))


def patches_in(settings: Settings) -> list[str]:
    """Returns the patches that a config names, in order."""
    patches = settings.get("patches", NO_PATCHES)
    return [] if patches == NO_PATCHES else patches.split(PATCH_SEPARATOR)


def kernel_files(value: str, folder: Path = Path()) -> list[str]:
    """Returns the files that a value of `kernel` names. A single file may have the separator in its name."""
    return [value] if os.path.exists(folder / value) else value.split(PACKAGE_SEPARATOR)
