"""The catalogue of built-in probes."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from kerncost.errors import suggestion
from kerncost.formats.quantities import format_size, parse_size
from kerncost.model.workloads import Metric, Workload

Turns = Literal["slices", "blocks"]

COUNTERS = {"user": "user_ns", "sys": "sys_ns", "minor_faults": "minor_faults", "major_faults": "major_faults"}
_METRICS = (
    Metric("time", "ns", primary=True),
    Metric("user", "ns"),
    Metric("sys", "ns"),
    Metric("minor_faults", "faults"),
    Metric("major_faults", "faults"),
)
_RANGES = {
    "size": (1, 1 << 30),
    "area": (32 << 10, 1 << 42),
    "card": (4 << 10, 1 << 30),
    "descriptors": (1, 100_000),
}
_CARD_COUNTS = range(8, (1 << 26) + 1)
# The munmap probe prepares this many mappings at a time.
_UNMAPS_PER_BATCH = 256


def _parse_parameter(name: str, value: object) -> int:
    if name == "touched":
        if not isinstance(value, bool):
            raise ValueError(f"touched is true or false, not {value!r}.")
        return value
    if name == "descriptors" and type(value) is not int:
        raise ValueError(f"descriptors is a whole number, not {value!r}.")
    number = parse_size(value)
    low, high = _RANGES[name]
    if not low <= number <= high:
        raise ValueError(f"{name} must be from {format_parameter(name, low)} to {format_parameter(name, high)}.")
    return number


def _parse_parameters(parameters: Mapping[str, object]) -> dict[str, int]:
    return {name: _parse_parameter(name, value) for name, value in parameters.items()}


def format_parameter(name: str, value: int) -> str:
    if name == "touched":
        return "true" if value else "false"
    return str(value) if name == "descriptors" else format_size(value)


def format_parameters(parameters: Mapping[str, int]) -> str:
    return ",".join(f"{name}={format_parameter(name, value)}" for name, value in parameters.items())


@dataclass(frozen=True)
class ProbeKind:
    """An entry of the catalogue. A variant has its own name, and the `code` of its base."""

    name: str
    code: str
    group: str
    call: str
    sensitive_to: str
    defaults: Mapping[str, int]
    blocks: bool | Mapping[str, int]
    writes_cards: bool
    events: str | None
    version: int

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return (*_METRICS, Metric(self.events, "faults")) if self.events else _METRICS

    def parameters(self, chosen: Mapping[str, object]) -> dict[str, int]:
        """The defaults with the user's choices. A mistake raises ValueError."""
        for name in chosen:
            if name not in self.defaults:
                advice = suggestion(name, self.defaults) if self.defaults else "It takes none."
                raise ValueError(f"{self.name} has no parameter {name!r}. {advice}")
        parameters = {**self.defaults, **_parse_parameters(chosen)}
        if "card" in parameters:
            if parameters["card"] % 4096:
                raise ValueError("card must be a multiple of the page size, 4KiB.")
            if parameters["area"] // parameters["card"] not in _CARD_COUNTS:
                raise ValueError(f"area must hold from {_CARD_COUNTS[0]} to {_CARD_COUNTS[-1]:,} cards.")
        if self.code == "select" and parameters["descriptors"] > 1000:
            raise ValueError("select takes at most 1000 descriptors; poll and epoll take more.")
        return parameters

    def turns(self, parameters: Mapping[str, int]) -> Turns:
        if isinstance(self.blocks, bool):
            return "blocks" if self.blocks else "slices"
        return "blocks" if any(parameters[name] > limit for name, limit in self.blocks.items()) else "slices"


@dataclass(frozen=True, kw_only=True)
class Probe(Workload):
    kind: ProbeKind
    parameters: Mapping[str, int]
    turns: Turns
    timeout: float

    def memory_needed(self, page_size: int) -> int:
        """Roughly the bytes that one process of this probe keeps resident."""
        if "area" not in self.parameters:
            return self.parameters.get("size", 0) * (_UNMAPS_PER_BATCH if self.kind.code == "munmap" else 2)
        area, cards = self.parameters["area"], self.parameters["area"] // self.parameters["card"]
        page_tables = area // page_size * 8
        touched = area + page_tables if self.parameters["touched"] else 0
        return touched + (cards * page_size + page_tables if self.kind.writes_cards else 0)


def _kinds_of(code: str, entry: dict[str, Any]) -> list[ProbeKind]:
    blocks = entry.get("blocks", False)
    variants: dict[str, dict[str, object]] = {code: {}}
    variants |= {f"{code}_{suffix}": chosen for suffix, chosen in entry.get("variants", {}).items()}
    return [
        ProbeKind(
            name=name,
            code=code,
            group=entry["group"],
            call=entry["call"],
            sensitive_to=entry["sensitive_to"],
            defaults=_parse_parameters(entry.get("params", {}) | chosen),
            blocks=blocks if isinstance(blocks, bool) else _parse_parameters(blocks),
            writes_cards=entry.get("writes_cards", False),
            events=entry.get("events"),
            version=entry.get("version", 1),
        )
        for name, chosen in variants.items()
    ]


@cache
def catalogue() -> dict[str, ProbeKind]:
    entries = tomllib.loads(files("kerncost.workloads").joinpath("probes.toml").read_text("utf-8"))
    return {kind.name: kind for code, entry in entries.items() for kind in _kinds_of(code, entry)}
