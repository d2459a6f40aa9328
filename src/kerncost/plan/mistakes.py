"""Turns what is wrong with a plan into lines that name the key and the nearest valid word."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from kerncost.errors import suggestion
from kerncost.plan.schema import (
    BenchmarkMetricTable,
    BenchmarkTable,
    CustomTable,
    InstallTable,
    MetricTable,
    PinnedTable,
    PlanTable,
    QuirkTable,
    ReleaseTable,
    SourceTable,
    StopTable,
    StrictTable,
    TargetTable,
    WorkloadTable,
)
from kerncost.settings.definitions import everywhere

Holder = Callable[[Sequence[int | str]], type[StrictTable]]

_EXPECTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number, without quotes",
    "bool_type": "true or false, without quotes",
    "list_type": "a list in [brackets]",
    "dict_type": "a table",
    "model_type": "a table",
}
_PLACES: dict[type[StrictTable], str] = {
    PlanTable: "at the top of the file, before the first [table]",
    StopTable: "under [stop]",
    WorkloadTable: "under [[workloads]]",
    TargetTable: "under [target]",
    SourceTable: "under [source]",
}
_NO_WORKLOADS = 'a plan needs at least one [[workloads]] table, in double brackets, such as use = "getppid".'


class KeyMistakeError(Exception):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


@contextmanager
def blaming(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise KeyMistakeError(key, str(error)) from None


def key_path(location: Sequence[int | str]) -> str:
    """Tables in a list count from 1, as a reader of the file would."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location if part != "[key]")
    return "".join(parts).removeprefix(".")


def _keys_of(table: type[StrictTable]) -> list[str]:
    return [field.alias or name for name, field in table.model_fields.items()]


def _table_holding(location: Sequence[int | str]) -> type[StrictTable]:
    if len(location) == 1:
        return PlanTable
    if location[0] == "benchmarks":
        return BenchmarkTable if len(location) == 3 else BenchmarkMetricTable
    if location[0] == "workloads":
        return WorkloadTable if len(location) == 3 else MetricTable
    tables: dict[int | str, type[StrictTable]] = {"stop": StopTable, "custom": CustomTable, "source": SourceTable}
    if location[0] == "source" and len(location) > 2:
        tables = {"quirks": QuirkTable, "releases": ReleaseTable, "install": InstallTable}
        return tables.get(location[1], PinnedTable)
    return tables.get(location[0], TargetTable)


def _unknown_key(location: Sequence[int | str], holder: Holder | None) -> str:
    key = str(location[-1])
    if holder:
        return f"unknown key. {suggestion(key, _keys_of(holder(location)))}"
    if location[0] in ("target", "targets") and key in everywhere():
        return "this is a setting, and belongs under [factors] or [configs.NAME]."
    for table, place in _PLACES.items():
        if key in _keys_of(table) and location[0] != "benchmarks":
            return f"this key belongs {place}."
    return f"unknown key. {suggestion(key, _keys_of(_table_holding(location)))}"


def _problem(error: ErrorDetails, holder: Holder | None) -> str:
    kind, location, found = error["type"], error["loc"], error["input"]
    if location == ("workloads",) and not holder:
        return _NO_WORKLOADS
    if location == ("schema",) and not holder:
        return f"this version of kerncost reads schema 1, not {found!r}."
    if kind == "extra_forbidden":
        return _unknown_key(location, holder)
    if kind == "missing":
        return "this key is required" + (': "lower" or "higher".' if location[-1] == "better" else ".")
    if kind == "literal_error":
        choices = re.findall(r"'([\w-]+)'", error["ctx"]["expected"])
        return f"{found!r} is not a valid value. {suggestion(str(found), choices)}"
    if kind in _EXPECTED:
        return f"expected {_EXPECTED[kind]}, found {found!r}."
    return str(error["ctx"]["error"]) if kind == "value_error" else error["msg"].replace("Input", "it") + "."


def explain(invalid: ValidationError, within: tuple[str, ...] = (), holder: Holder | None = None) -> list[str]:
    """`within` is where in a plan the checked table would stand. For another file, `holder` gives a key's table."""
    lines = []
    for error in invalid.errors():
        # A value that fits neither side of a union is reported for each.
        place = [part for part in error["loc"] if part not in ("int", "str") or error["type"] == "extra_forbidden"]
        error["loc"] = (*within, *place)
        lines.append(f"{key_path(place)}: {_problem(error, holder)}".removeprefix(": "))
    return lines
