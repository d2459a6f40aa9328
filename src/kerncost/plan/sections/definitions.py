"""Loads the definitions of benchmarks: kerncost's own, and those in the user's folders."""

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from kerncost.formats.text import read_bytes
from kerncost.plan.mistakes import PlanKeyError, errors_in_file
from kerncost.plan.schema import BenchmarkTable
from kerncost.plan.toml_text import FILE_SIZE_LIMIT, parse_toml
from kerncost.workloads import built_in_names, read_data_file


def benchmark_tables(documents: Mapping[str, Any]) -> dict[str, BenchmarkTable]:
    """Returns the definitions in these TOML documents, under the same names."""
    return {name: BenchmarkTable.model_validate(document) for name, document in documents.items()}


@cache
def built_in_benchmarks() -> dict[str, BenchmarkTable]:
    """Returns the definitions in workloads/catalogue/, by name."""
    return benchmark_tables({name: read_data_file(f"catalogue/{name}.toml") for name in built_in_names()})


def _read_checked_definition(path: Path) -> dict[str, Any]:
    document, _ = parse_toml(read_bytes(path, FILE_SIZE_LIMIT), str(path))
    with errors_in_file(path, BenchmarkTable):
        BenchmarkTable.model_validate(document)
    return document


def read_user_benchmarks(benchmark_folder: Path | None = None) -> dict[str, dict[str, Any]]:
    """Returns the definitions in ~/.config/kerncost/benchmarks and in a plan's own folder of them, which wins."""
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    folders = [Path(config_home, "kerncost", "benchmarks")]
    if benchmark_folder:
        if not benchmark_folder.is_dir():
            raise PlanKeyError("benchmark_folder", f"{benchmark_folder} is not a folder.")
        folders.append(benchmark_folder)
    paths = [path for folder in folders if os.path.isdir(folder) for path in sorted(folder.glob("*.toml"))]
    return {path.stem: _read_checked_definition(path) for path in paths if re.fullmatch(r"[\w-]+", path.stem)}


def benchmark_cases(definitions: Mapping[str, BenchmarkTable]) -> dict[str, tuple[str, str | None]]:
    """Returns every word that `use` accepts for these definitions, each with its definition's name and its case."""
    cases: dict[str, tuple[str, str | None]] = {}
    for name, definition in definitions.items():
        cases[name] = (name, None)
        cases |= {f"{name}_{case}": (name, case) for case in definition.cases}
    return cases
