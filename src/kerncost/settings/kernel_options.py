"""What is known about Linux's options, flags and sysctls. The data is in kernel_options.toml."""

import re
import tomllib
from collections.abc import Iterable
from fnmatch import translate
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from kerncost.model.kernels import Area
from kerncost.settings.boot_secrets import without_boot_secrets
from kerncost.settings.cmdline import kernel_flags, parameter_name
from kerncost.settings.definitions import all_definitions


class KnownCost(NamedTuple):
    """What an option affects, and its place in the list of its area."""

    rank: int
    text: str


@cache
def _document() -> dict[str, Any]:
    return tomllib.loads(files("kerncost.settings").joinpath("kernel_options.toml").read_text("utf-8"))


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


@cache
def _names_in(table: str, area: Area) -> re.Pattern[str]:
    return _any_of(_document()[table].get(area, ()))


def is_ignored(area: Area, name: str) -> bool:
    """True for what is neither stored nor compared: ids, keys, counters, and sizes that follow from free memory."""
    return bool(_names_in("ignored", area).match(name))


def is_capped_by_memory(area: Area, name: str) -> bool:
    """True for a default that is worth comparing, but moves a little with the free memory of a small machine."""
    return bool(_names_in("capped_by_memory", area).match(name))


def current_kconfig_name(name: str) -> str:
    """Returns the name that an option has in current kernels."""
    renamed: dict[str, str] = _document()["renamed"]
    return renamed.get(name, name)


@cache
def _costs_in(area: Area) -> list[tuple[re.Pattern[str], str]]:
    costs = [(_any_of(names), text) for text, names in _document()["costs"].get(area, {}).items()]
    if area is Area.CMDLINE:
        mitigations = (definition for definition in all_definitions() if definition.exposes)
        flags = {parameter_name(flag) for definition in mitigations for flag in definition.flags}
        costs.insert(0, (_any_of(["mitigations", *flags]), "switches CPU mitigations"))
    return costs


def known_cost(area: Area, name: str) -> KnownCost | None:
    """Returns what an option is known to affect; None if it is not listed."""
    return next(
        (KnownCost(rank, text) for rank, (names, text) in enumerate(_costs_in(area)) if names.match(name)), None
    )


def cmdline_values(line: str) -> dict[str, str]:
    """Returns the value of each parameter that the kernel reads, without secrets. Repeated ones are joined."""
    values: dict[str, list[str]] = {}
    for flag in kernel_flags(without_boot_secrets(line)):
        unquoted = flag.replace('"', "")
        if not is_ignored(Area.CMDLINE, name := parameter_name(unquoted)):
            values.setdefault(name, []).append(unquoted.partition("=")[2])
    return {name: " ".join(parts).strip() for name, parts in values.items()}
