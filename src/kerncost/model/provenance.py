"""Where a run came from: a plan that kerncost ran, or files that were imported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from kerncost.model.stopping import StopChoices, Stopping
from kerncost.records import json_keys, keys_of


def has_quick_size(document: Mapping[str, Any]) -> bool:
    """True if a stored plan runs a probe or a benchmark at the quick size. A command has no sizes."""
    tables = document.get("workloads", ())
    return any("use" in table and (table.get("size") or document.get("size")) == "quick" for table in tables)


@dataclass(frozen=True, kw_only=True)
class BuildChoices:
    """The keys of a plan's [source] that the analysis and the reports need."""

    # What changes between rounds; None where the plan leaves that to its preset.
    between: str | None
    boots: int
    repeats: int
    commit_url: str
    # True if the run is one of a sweep or a bisection.
    is_point: bool


@dataclass(frozen=True, kw_only=True)
class PlanDocument:
    """A stored plan, as far as the analysis and the reports need it."""

    # None if the plan builds nothing.
    source: BuildChoices | None
    # For a bill: the settings of each group of mitigations.
    attribute: Mapping[str, Sequence[str]]
    # True if the bill is one of shares.
    shares: bool = False
    # The tables that a result shows unless others are asked for.
    tables: Sequence[str]
    stop: StopChoices
    against: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_stored(cls, document: Mapping[str, Any]) -> Self:
        source = None
        if (table := document.get("source")) is not None:
            source = BuildChoices(
                between=table.get("between"),
                boots=table.get("boots", 1),
                repeats=table.get("repeats", 1),
                commit_url=table.get("commit_url", ""),
                is_point="reference" in table,
            )
        return cls(
            source=source,
            attribute=document.get("attribute", {}),
            shares=document.get("shares", False),
            tables=document.get("tables", ()),
            stop=StopChoices.from_stored(document.get("stop", {})),
            against=document.get("against", {}),
        )


@json_keys("sources paired default adaptive stopping complete warnings")
@dataclass(frozen=True, kw_only=True)
class ImportInfo:
    """What was known of the files of an imported run. The store keeps it in place of a plan."""

    # The files' names.
    sources: Sequence[str]
    # True if the values were measured in common rounds.
    paired: bool
    # These have the meaning that they have in a Dataset; a warning has the keys of a Caveat.
    default: str | None
    adaptive: bool
    stopping: Stopping
    complete: bool
    warnings: Sequence[Mapping[str, Any]]

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        stopping = Stopping.from_stored(stored.get("stopping"), adaptive=stored["adaptive"])
        return cls(**{key: stored[key] for key in keys_of(cls) if key != "stopping"}, stopping=stopping)
