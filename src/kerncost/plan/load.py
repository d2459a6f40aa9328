"""Reads a plan's file, and lays the command line's choices over it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kerncost.errors import InputError, PlanError
from kerncost.formats.text import read_bytes
from kerncost.plan.resolve import Plan, resolve
from kerncost.plan.toml_text import parse_toml

SIZE_LIMIT = 1 << 20
_STOP_KEYS = ("rounds", "budget", "precision")


def overridden(document: Mapping[str, Any], overrides: Mapping[str, object]) -> dict[str, Any]:
    """The document with other values for rounds, budget, precision, margin, seed or size."""
    given = {key: value for key, value in overrides.items() if value is not None}
    stop = {key: given.pop(key) for key in _STOP_KEYS if key in given}
    written = document.get("stop", {})
    if not stop or not isinstance(written, dict):
        return {**document, **given}
    # Whoever asks for a budget or a precision does not want the file's exact number of rounds.
    kept = {key: value for key, value in written.items() if key != "rounds"}
    return {**document, **given, "stop": kept | stop}


def read_document(path: Path) -> tuple[dict[str, Any], str]:
    """A TOML file's tables, and its text."""
    try:
        return parse_toml(read_bytes(path, SIZE_LIMIT), str(path))
    except InputError as error:
        raise PlanError(str(error)) from None


def load(path: Path, overrides: Mapping[str, object], edit: Callable[[dict[str, Any]], dict[str, Any]] = dict) -> Plan:
    document, text = read_document(path)
    try:
        return resolve(edit(overridden(document, overrides)), source=str(path), folder=path.parent, text=text)
    except RecursionError:
        raise PlanError(f"{path}: tables or lists are nested too deeply") from None
    except (InputError, ValueError) as error:
        raise PlanError(str(error) if isinstance(error, InputError) else f"{path}: {error}") from None
