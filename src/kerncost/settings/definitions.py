"""The catalogue of system-wide settings, as the files in data/ describe it."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from kerncost.settings import vectors

Scope = Literal["process", "runtime", "boot"]
# Any setting takes this value: leave it alone, and verify that it reads as in the default boot.
DEFAULT = "default"
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


@dataclass(frozen=True)
class Value:
    # A pattern for the read-back. A setting's state is the first of its values that matches.
    shows: str = ""
    # What Linux's command line gets; and other flags that must have the same effect.
    flags: str = ""
    also: Sequence[str] = ()
    # What the control or the tunable gets.
    text: str = ""


@dataclass(frozen=True, kw_only=True)
class Definition:
    """facts.py says how `reads`, `control`, `offers` and `needs` name a fact."""

    name: str
    title: str
    reads: str = ""
    # What is written at run time. Without a control, the setting takes a boot.
    control: str = ""
    tunable: str = ""
    # With none, the setting takes any word, and must read it back. With `words`, any set of those.
    values: Mapping[str, Value] = field(default_factory=dict)
    words: Sequence[str] = ()
    # States that the kernel picks by itself and no value asks for, each with a pattern for the read-back.
    variants: Mapping[str, str] = field(default_factory=dict)
    offers: str = ""
    # Valid flags that promise no particular state.
    other_flags: Sequence[str] = ()
    # Flags that act even where the setting cannot otherwise matter.
    forcing_flags: Sequence[str] = ()
    # Of several definitions with one name, the first holds whose fact can be read and matches `when`, and whose fact
    # `only_with` reads "yes".
    when: str = ""
    only_with: str = ""
    # Why the setting cannot matter: by pattern on the read-back, or for want of a fact that reads "yes".
    moot: Mapping[str, str] = field(default_factory=dict)
    needs: Mapping[str, str] = field(default_factory=dict)
    # Its file in /sys/devices/system/cpu/vulnerabilities. With `follows_flaw`, that file also decides whether it
    # can matter, though another fact is read.
    flaw: str = ""
    follows_flaw: bool = False
    # What an attacker gains when it is off. This makes the setting a mitigation.
    exposes: str = ""
    # States in which only processes that ask for the mitigation pay for it.
    opt_in: Sequence[str] = ()
    outlives_mitigations_off: bool = False
    # True for `mitigations`, which is read back through all the others.
    sums_up: bool = False
    # Settings that are expected to change with it, and advice for when it does not take effect.
    covers: Sequence[str] = ()
    coupling: str = ""
    # Mitigations that `attribute` can only switch together.
    group: str = ""
    group_if: Mapping[str, str] = field(default_factory=dict)

    @property
    def scope(self) -> Scope:
        return "runtime" if self.control else "boot"

    @property
    def flags(self) -> list[str]:
        own = [flag for value in self.values.values() for flag in (value.flags, *value.also) if flag]
        return [*own, *self.other_flags]

    def value(self, wanted: str) -> Value | None:
        if wanted in self.values:
            return self.values[wanted]
        if self.sums_up and (choice := vectors.parse(wanted)):
            return Value(flags=f"{self.name}={choice}")
        if self.words:
            asked = set(re.split(r"[ ,]+", wanted.upper()))
            each_there = "".join(rf"(?=.*\b{word}\b)" for word in asked)
            shows = rf"^{each_there}(({'|'.join(asked)})\b[ ,]*)+$"
            return Value(shows, text=" ".join(sorted(asked))) if asked <= set(self.words) else None
        if self.values or not re.fullmatch(r"[\w.+-]+", wanted):
            return None
        return Value(f"^{re.escape(wanted)}$", text=wanted)

    def value_shown(self, reading: str) -> str:
        return next((name for name, value in self.values.items() if re.search(value.shows, reading)), reading)

    def state(self, reading: str) -> str:
        variants = (name for name, shows in self.variants.items() if re.search(shows, reading))
        return next(variants, self.value_shown(reading))


@dataclass(frozen=True)
class Catalogue:
    definitions: tuple[Definition, ...]
    # Kernel parameters that do nothing here, with what to write instead.
    useless: Mapping[str, str]


def _definition(table: dict[str, Any]) -> Definition:
    values = {name: Value(**value) for name, value in table.get("values", {}).items()}
    reads = table.get("reads") or table.get("control") or (f"flaw:{table['flaw']}" if "flaw" in table else "")
    fields: dict[str, Any] = table | {"values": values, "reads": reads}
    return Definition(**fields)


@cache
def _files() -> dict[str, Catalogue]:
    found = {}
    for file in sorted(files("kerncost.settings").joinpath("data").iterdir(), key=lambda file: file.name):
        document = tomllib.loads(file.read_text("utf-8"))
        definitions = tuple(map(_definition, document["setting"]))
        found[file.name.removesuffix(".toml")] = Catalogue(definitions, document.get("useless", {}))
    return found


def plain_architecture(name: str) -> str:
    return _ARCHITECTURES.get(name, name)


def catalogue_for(os: str, architecture: str) -> Catalogue:
    names = (f"{os.lower()}-{plain_architecture(architecture)}", os.lower())
    parts = [_files()[name] for name in names if name in _files()]
    return Catalogue(
        tuple(definition for part in parts for definition in part.definitions),
        {flag: advice for part in parts for flag, advice in part.useless.items()},
    )


@cache
def everywhere() -> dict[str, list[Definition]]:
    """The definitions of all systems, by name: a plan is checked before its target is known."""
    named: dict[str, list[Definition]] = {}
    for catalogue in _files().values():
        for definition in catalogue.definitions:
            named.setdefault(definition.name, []).append(definition)
    return named
