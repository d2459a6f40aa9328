"""Reads a plan's file, and lets the command line's options override its keys."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kerncost.errors import InputError, PlanError
from kerncost.formats.quantities import parse_duration
from kerncost.formats.text import read_bytes
from kerncost.plan.resolve import Plan, resolve
from kerncost.plan.toml_text import FILE_SIZE_LIMIT, parse_toml

_STOP_KEYS = ("rounds", "budget", "precision")
# The keys that a command line or a function can give another value.
_OVERRIDES = {*_STOP_KEYS, "margin", "seed", "size"}


def require_known_overrides(overrides: Mapping[str, object]) -> None:
    """Raises InputError for a keyword that replaces no value of a plan."""
    if unknown := overrides.keys() - _OVERRIDES:
        raise InputError(f"there is no option {min(unknown)!r}")


def parse_budget(budget: str | None) -> float | None:
    """Returns the seconds of a --budget, if one is given. Raises InputError."""
    try:
        return None if budget is None else parse_duration(budget)
    except ValueError as error:
        raise InputError(f"--budget: {error}") from None


def with_overrides(document: Mapping[str, Any], overrides: Mapping[str, object]) -> dict[str, Any]:
    """Returns the document with other values for keys of [stop] or of the top level. None is no value."""
    given = {key: value for key, value in overrides.items() if value is not None}
    stop_overrides = {key: given.pop(key) for key in _STOP_KEYS if key in given}
    stop_in_file = document.get("stop", {})
    if not stop_overrides or not isinstance(stop_in_file, dict):
        return {**document, **given}
    # Whoever asks for a budget or a precision does not want the file's exact number of rounds.
    kept = {key: value for key, value in stop_in_file.items() if key != "rounds"}
    return {**document, **given, "stop": kept | stop_overrides}


def read_document(path: Path) -> tuple[dict[str, Any], str]:
    """Returns a TOML file's tables and its text. Raises PlanError."""
    try:
        return parse_toml(read_bytes(path, FILE_SIZE_LIMIT), str(path))
    except InputError as error:
        raise PlanError(str(error)) from None


def load_plan_file(
    path: Path, overrides: Mapping[str, object], edit: Callable[[dict[str, Any]], dict[str, Any]] = dict
) -> Plan:
    """Returns the plan in a file. `edit` may change its document before that is checked. Raises PlanError."""
    document, text = read_document(path)
    try:
        return resolve(edit(with_overrides(document, overrides)), source=str(path), folder=path.parent, text=text)
    except RecursionError:
        raise PlanError(f"{path}: tables or lists are nested too deeply") from None
    except InputError as error:
        raise PlanError(str(error)) from None
    except ValueError as error:
        raise PlanError(f"{path}: {error}") from None
