"""Definitions of benchmarks: kerncost's own, those in the user's folders, and those in a plan."""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kerncost.errors import PlanError
from kerncost.formats.text import read_bytes
from kerncost.plan.mistakes import KeyMistakeError, explain
from kerncost.plan.schema import BenchmarkTable
from kerncost.plan.toml_text import parse_toml

FILE_LIMIT = 1 << 20


@cache
def built_in() -> dict[str, BenchmarkTable]:
    entries = sorted(files("kerncost.workloads").joinpath("catalogue").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): BenchmarkTable.model_validate(tomllib.loads(file.read_text("utf-8")))
        for file in entries
    }


def _read(path: Path) -> dict[str, Any]:
    try:
        document = parse_toml(read_bytes(path, FILE_LIMIT), str(path))[0]
        BenchmarkTable.model_validate(document)
    except ValidationError as invalid:
        raise PlanError("\n".join(f"{path}: {line}" for line in explain(invalid, ("benchmarks", path.stem)))) from None
    return document


def users_definitions(folder: Path | None) -> dict[str, dict[str, Any]]:
    """From the user's own folder, and from a plan's."""
    if folder and not folder.is_dir():
        raise KeyMistakeError("benchmark_folder", f"{folder} is no folder.")
    own = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "kerncost", "benchmarks")
    paths = [path for each in (own, folder) if each and os.path.isdir(each) for path in sorted(each.glob("*.toml"))]
    return {path.stem: _read(path) for path in paths if re.fullmatch(r"[\w-]+", path.stem)}


def uses_of(definitions: Mapping[str, BenchmarkTable]) -> dict[str, tuple[str, str | None]]:
    """Every word for `use`, with its definition's name and its case."""
    uses: dict[str, tuple[str, str | None]] = {}
    for name, definition in definitions.items():
        uses |= {name: (name, None)} | {f"{name}_{case}": (name, case) for case in definition.cases}
    return uses
