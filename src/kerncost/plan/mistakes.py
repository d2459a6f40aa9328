"""Describes the mistakes in a plan. Each message names the key, and the nearest valid word if there is one."""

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
from kerncost.settings.definitions import definitions_by_name

# Returns the class of the table that holds the key at a location.
FindTable = Callable[[Sequence[int | str]], type[StrictTable]]

_EXPECTED_BY_ERROR_TYPE = {
    "string_type": "text in quotes",
    "int_type": "a whole number, without quotes",
    "bool_type": "true or false, without quotes",
    "list_type": "a list in [brackets]",
    "dict_type": "a table",
    "model_type": "a table",
}
_PLACE_OF_TABLE: dict[type[StrictTable], str] = {
    PlanTable: "at the top of the file, before the first [table]",
    StopTable: "under [stop]",
    WorkloadTable: "under [[workloads]]",
    TargetTable: "under [target]",
    SourceTable: "under [source]",
}
_TOP_TABLES: dict[int | str, type[StrictTable]] = {"stop": StopTable, "custom": CustomTable, "source": SourceTable}
_TABLES_IN_SOURCE: dict[int | str, type[StrictTable]] = {
    "quirks": QuirkTable,
    "releases": ReleaseTable,
    "install": InstallTable,
}
_NO_WORKLOADS = 'a plan needs at least one [[workloads]] table, in double brackets, such as use = "getppid".'


class PlanKeyError(Exception):
    """A mistake at one key of a plan. `resolve` adds the file's name, and raises it as a PlanError."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


@contextmanager
def errors_at_key(key: str) -> Iterator[None]:
    """Turns a ValueError in its block into a mistake at this key."""
    try:
        yield
    except ValueError as error:
        raise PlanKeyError(key, str(error)) from None


def _format_key(location: Sequence[int | str]) -> str:
    """Returns a key such as "workloads[2].use". Tables in a list count from 1, as a reader of the file would."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location if part != "[key]")
    return "".join(parts).removeprefix(".")


def _keys_of(table: type[StrictTable]) -> list[str]:
    return [field.alias or name for name, field in table.model_fields.items()]


def _plan_table_holding(location: Sequence[int | str]) -> type[StrictTable]:
    """Returns the class of the plan's table that holds the key at a location."""
    if len(location) == 1:
        return PlanTable
    if location[0] == "benchmarks":
        return BenchmarkTable if len(location) == 3 else BenchmarkMetricTable
    if location[0] == "workloads":
        return WorkloadTable if len(location) == 3 else MetricTable
    if location[0] == "source" and len(location) > 2:
        return _TABLES_IN_SOURCE.get(location[1], PinnedTable)
    return _TOP_TABLES.get(location[0], TargetTable)


def _describe_unknown_key(location: Sequence[int | str], find_table: FindTable | None) -> str:
    key = str(location[-1])
    if find_table:
        return f"unknown key. {suggestion(key, _keys_of(find_table(location)))}"
    if location[0] in ("target", "targets") and key in definitions_by_name():
        return "this is a setting, and belongs under [factors] or [configs.NAME]."
    for table, place in _PLACE_OF_TABLE.items():
        if key in _keys_of(table) and location[0] != "benchmarks":
            return f"this key belongs {place}."
    return f"unknown key. {suggestion(key, _keys_of(_plan_table_holding(location)))}"


def _describe_error(error: ErrorDetails, location: tuple[int | str, ...], find_table: FindTable | None) -> str:
    kind = error["type"]
    value = error["input"]
    is_plan = find_table is None
    if is_plan and location == ("workloads",):
        return _NO_WORKLOADS
    if is_plan and location == ("schema",):
        return f"this version of kerncost reads schema 1, not {value!r}."
    if kind == "extra_forbidden":
        return _describe_unknown_key(location, find_table)
    if kind == "missing":
        return 'this key is required: "lower" or "higher".' if location[-1] == "better" else "this key is required."
    if kind == "literal_error":
        choices = re.findall(r"'([\w-]+)'", error["ctx"]["expected"])
        return f"{value!r} is not a valid value. {suggestion(str(value), choices)}"
    if kind in _EXPECTED_BY_ERROR_TYPE:
        return f"expected {_EXPECTED_BY_ERROR_TYPE[kind]}, found {value!r}."
    if kind == "value_error":
        return str(error["ctx"]["error"])
    return error["msg"].replace("Input", "it") + "."


def describe_validation_errors(
    invalid: ValidationError, within: tuple[str, ...] = (), holder: FindTable | None = None
) -> list[str]:
    """Returns one line for each of pydantic's errors, as "key: problem".

    If only a part of a plan was checked, `within` is its place in a plan. For a file that is not a plan, `holder` finds
    the table that holds a key.
    """
    lines = []
    for error in invalid.errors():
        location = list(error["loc"])
        if error["type"] != "extra_forbidden":
            # A value that fits neither side of a union is reported for each, with the side's type in its location.
            location = [part for part in location if part not in ("int", "str")]
        problem = _describe_error(error, (*within, *location), holder)
        lines.append(f"{_format_key(location)}: {problem}" if location else problem)
    return lines
