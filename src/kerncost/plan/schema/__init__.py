"""The tables of a plan, with their keys and types. docs/plans.md explains the keys.

This module has the top level, and each large section has a module beside it. Their `_check_` functions return the value
or raise ValueError. What spans several tables is checked in sections/.
"""

# ruff: noqa: RUF012 - pydantic copies a mutable default for each table.
import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from kerncost.model.choices import TABLES
from kerncost.model.workloads import DEFAULT_MARGIN_PERCENT
from kerncost.plan.schema.source import QuirkTable, SourceTable
from kerncost.plan.schema.targets import TargetTable
from kerncost.plan.schema.values import Duration, Name, Percent, ShellCommand, StrictTable, one_of
from kerncost.plan.schema.workloads import BenchmarkTable, WorkloadTable
from kerncost.settings.vectors import VECTORS

__all__ = [
    "AdviceTable",
    "BenchmarkTable",
    "PlanTable",
    "QuirkTable",
    "SourceTable",
    "StopTable",
    "TargetTable",
    "WorkloadTable",
]


def _check_gate_limits(value: object) -> object:
    for limit in value if isinstance(value, list) else [value]:
        if not isinstance(limit, str) or not re.fullmatch(r"\s*[0-9]{1,20}(\.[0-9]+)?\s*%\s*", limit):
            raise ValueError(f'{limit!r} is not a percentage of zero or more. Write it like "2%", with the sign.')
    return value


class CustomTable(StrictTable):
    """A [custom.NAME] table: the shell commands that set, read back and undo a setting of the user's own."""

    set: ShellCommand
    check: ShellCommand
    undo: ShellCommand


class StopTable(StrictTable):
    """The [stop] table: a run ends at a precision, a gate's decision or a budget, or after exact rounds."""

    precision: Percent | None = None
    budget: Duration = 300.0
    rounds: int | None = Field(default=None, ge=1, le=10_000_000)
    gate: Annotated[str | list[str], BeforeValidator(_check_gate_limits)] = []
    together: bool = False
    # `resume --budget` writes this.
    extended_after: list[int] = []


class LineTable(StrictTable):
    """The flags that one candidate of `kerncost advise` adds to today's boot, and those that it takes out."""

    add: list[Annotated[str, Field(pattern=r"^[\w.,=-]+$")]]
    remove: list[Annotated[str, Field(pattern=r"^[\w.-]+(=|$)")]]


class AdviceTable(StrictTable):
    """The [advice] table, which `kerncost advise` writes: the threat model, and the line behind each config."""

    protect: list[Annotated[str, one_of(VECTORS, "{name} is not an attack vector.")]]
    added: list[str]
    keep_smt: bool
    boot_setup: str
    lines: dict[Name, LineTable]


class PlanTable(StrictTable):
    """The top level of a plan's file."""

    format_version: Literal[1] = Field(default=1, alias="schema")
    name: Name | None = None
    baseline: str | None = None
    against: dict[str, str] = {}
    seed: int | None = Field(default=None, ge=0, lt=2**63)
    margin: Percent = DEFAULT_MARGIN_PERCENT
    folder: Name | None = None
    target: TargetTable | None = None
    targets: dict[Name, TargetTable] = {}
    source: SourceTable | None = None
    factors: dict[str, Any] = {}
    configs: dict[Name, dict[str, Any]] = {}
    attribute: dict[Name, list[str]] = {}
    shares: bool = False
    advice: AdviceTable | None = None
    custom: dict[str, CustomTable] = {}
    size: Literal["study", "quick"] = "study"
    tables: list[Annotated[str, one_of(TABLES, "no table is named {name}.")]] = []
    evidence: bool = False
    profile: ShellCommand | None = None
    ignore_changes: list[Name] = []
    benchmark_folder: Name | None = None
    benchmarks: dict[Name, BenchmarkTable] = {}
    workloads: list[WorkloadTable] = Field(min_length=1)
    stop: StopTable = StopTable()
