"""Describes the mistakes in a plan. Each message names the key, and the nearest valid word if there is one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import NoneType
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from kerncost.errors import PlanError, suggestion
from kerncost.plan.schema import PlanTable, SourceTable, StopTable, TargetTable, WorkloadTable
from kerncost.plan.schema.values import StrictTable
from kerncost.settings.definitions import definitions_by_name

# The keys and list indexes that lead from the top of a file to one of its keys.
KeyPath = Sequence[int | str]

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
_NO_WORKLOADS = 'a plan needs at least one [[workloads]] table, in double brackets, such as use = "getppid".'


class PlanKeyError(Exception):
    """A mistake at one key of a plan. `errors_in_file` adds the file's name, and raises it as a PlanError."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


@contextmanager
def errors_at_key(key: str) -> Iterator[None]:
    """Turns a ValueError in its block into a mistake at this key."""
    try:
        yield
    except ValueError as error:
        raise PlanKeyError(key, str(error)) from None


def _format_key(path: KeyPath) -> str:
    """Returns a key such as "workloads[2].use". Tables in a list count from 1, as a reader of the file would."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path if part != "[key]")
    return "".join(parts).removeprefix(".")


def _keys_beside(path: KeyPath, top: type[StrictTable]) -> list[str]:
    """Returns the known keys of the table that holds a key, by following the types of the fields down from `top`."""
    holder: Any = top
    for part in path[:-1]:
        holder = get_args(holder)[-1] if get_origin(holder) in (dict, list) else holder.model_fields[part].annotation
        if NoneType in get_args(holder):
            holder = get_args(holder)[0]
    return list(holder.known_keys())


def _describe_unknown_key(path: KeyPath, top: type[StrictTable]) -> str:
    key = str(path[-1])
    if top is PlanTable and path[0] != "benchmarks":
        if path[0] in ("target", "targets") and key in definitions_by_name():
            return "this is a setting, and belongs under [factors] or [configs.NAME]."
        for table, place in _PLACE_OF_TABLE.items():
            if key in table.known_keys():
                return f"this key belongs {place}."
    return f"unknown key. {suggestion(key, _keys_beside(path, top))}"


def _describe_problem(error: ErrorDetails, path: KeyPath, top: type[StrictTable]) -> str:
    kind = error["type"]
    value = error["input"]
    if top is PlanTable and path == ["workloads"]:
        return _NO_WORKLOADS
    if top is PlanTable and path == ["schema"]:
        return f"this version of kerncost reads schema 1, not {value!r}."
    if kind == "extra_forbidden":
        return _describe_unknown_key(path, top)
    if kind == "missing":
        return 'this key is required: "lower" or "higher".' if path[-1] == "better" else "this key is required."
    if kind == "literal_error":
        choices = re.findall(r"'([\w-]+)'", error["ctx"]["expected"])
        return f"{value!r} is not a valid value. {suggestion(str(value), choices)}"
    if kind in _EXPECTED_BY_ERROR_TYPE:
        return f"expected {_EXPECTED_BY_ERROR_TYPE[kind]}, found {value!r}."
    if kind == "value_error":
        return str(error["ctx"]["error"])
    return error["msg"].replace("Input", "it") + "."


def _describe_error(error: ErrorDetails, top: type[StrictTable]) -> str:
    """Returns one of pydantic's errors as "key: problem"."""
    path = list(error["loc"])
    if error["type"] != "extra_forbidden":
        # A value that fits neither side of a union is reported for each, with the side's type in its path.
        path = [part for part in path if part not in ("int", "str")]
    problem = _describe_problem(error, path, top)
    return f"{_format_key(path)}: {problem}" if path else problem


@contextmanager
def errors_in_file(name: object, top: type[StrictTable]) -> Iterator[None]:
    """Turns the mistakes in its block into a PlanError that names the file. `top` is the class of its top level."""
    try:
        yield
    except ValidationError as invalid:
        raise PlanError("\n".join(f"{name}: {_describe_error(error, top)}" for error in invalid.errors())) from None
    except PlanKeyError as mistake:
        raise PlanError(f"{name}: {mistake}") from None
