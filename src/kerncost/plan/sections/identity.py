"""Computes a benchmark's identity in a store. Runs are resumed, and histories joined, only where it is equal."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from kerncost.plan.schema import BenchmarkTable
from kerncost.workloads import read_data_file
from kerncost.workloads.benchmarks import STEPS


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _recipe(definition: BenchmarkTable) -> dict[str, Any]:
    """Returns the keys of a definition that decide what is measured."""
    return definition.model_dump(include={*STEPS, "preface", "parser", "pick", "metrics"})


def recipe_digest(definition: BenchmarkTable) -> str:
    """Returns the digest of a definition's present form, which `same_as` in workloads/earlier_forms.toml holds."""
    return _digest(_recipe(definition))


def benchmark_identity(
    name: str, definition: BenchmarkTable, variables: Mapping[str, str], file_contents: Mapping[str, str]
) -> dict[str, Any]:
    """Returns a benchmark's name, its parameters, and a digest of its steps and files.

    If an earlier form of the definition measured the same, these are that form's, so that users' histories go on.
    """
    recipe = _recipe(definition)
    earlier = read_data_file("earlier_forms.toml").get(name, {})
    added = {parameter.upper(): str(value) for parameter, value in earlier.get("added", {}).items()}
    if earlier.get("same_as") == recipe_digest(definition) and added.items() <= variables.items():
        recipe |= earlier["keys"] | dict.fromkeys(earlier.get("lacked", ()))
        variables = {variable: value for variable, value in variables.items() if variable not in added}
    return {"benchmark": name, "params": dict(variables), "steps": _digest([recipe, file_contents])}
