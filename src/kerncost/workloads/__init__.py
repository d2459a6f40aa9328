"""The three kinds of workload: built-in probes, benchmark programs, and the user's own commands."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def read_data_file(name: str) -> dict[str, Any]:
    """Returns the tables of one of this package's TOML files. They are shared, so a caller must not change them."""
    return tomllib.loads(files(__name__).joinpath(name).read_text("utf-8"))


@cache
def built_in_names() -> list[str]:
    """Returns the names of the benchmarks in catalogue/, sorted."""
    return sorted(file.name.removesuffix(".toml") for file in files(__name__).joinpath("catalogue").iterdir())
