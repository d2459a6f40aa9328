"""Which part of a config is for a process, for the build, for the system, or for the machine that a guest runs on."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

Settings = Mapping[str, str]

HOST, BOTH = "host.", "both."
# In a trial's state: the kernel's own words behind a setting.
EVIDENCE = "evidence."
# And what was delivered to the kernel, but has no read-back.
UNVERIFIED = "unverified"
# How the setting `patches` spells a list.
PATCH_SEPARATOR, NO_PATCHES = " + ", "none"
# Between the packages of one kernel.
PACKAGE_SEPARATOR = " + "


def is_per_process(name: str) -> bool:
    return name.startswith(("process.", "env.", "planted."))


def is_for_build(name: str) -> bool:
    return name in ("revision", "patches") or name.startswith(("kconfig.", "build."))


def bare(name: str) -> str:
    return name.removeprefix(HOST) if name.startswith(HOST) else name.removeprefix(BOTH)


def for_process(settings: Settings) -> dict[str, str]:
    return {name: value for name, value in settings.items() if is_per_process(name)}


def for_build(settings: Settings) -> dict[str, str]:
    return {name: value for name, value in settings.items() if is_for_build(name)}


def patches_in(settings: Settings) -> list[str]:
    patches = settings.get("patches", NO_PATCHES)
    return [] if patches == NO_PATCHES else patches.split(PATCH_SEPARATOR)


def for_system(settings: Settings) -> dict[str, str]:
    """Of the target on which the workloads run."""
    own = (name for name in settings if not (is_per_process(name) or is_for_build(name) or name.startswith(HOST)))
    return {bare(name): settings[name] for name in own}


def for_host(settings: Settings) -> dict[str, str]:
    return {bare(name): value for name, value in settings.items() if name.startswith((HOST, BOTH))}


def are_alike(all_settings: Iterable[Settings]) -> bool:
    return len({frozenset(settings.items()) for settings in all_settings}) <= 1


def are_apart(all_settings: Iterable[Settings]) -> bool:
    """True if each config needs the system to itself: they differ in it, or are a control of it."""
    every = list(all_settings)
    wide = [{name: value for name, value in each.items() if not is_per_process(name)} for each in every]
    return any(wide) and (are_alike(every) or not are_alike(wide))


def spelt_out(settings: Settings) -> dict[str, str]:
    """With the names that a trial's state has."""
    of_host = {HOST + name: value for name, value in for_host(settings).items()}
    return for_process(settings) | for_build(settings) | for_system(settings) | of_host


def kernel_files(value: str, folder: Path = Path()) -> list[str]:
    """The files that a value of `kernel` names. One file may have the separator in its name."""
    return [value] if os.path.exists(folder / value) else value.split(PACKAGE_SEPARATOR)
