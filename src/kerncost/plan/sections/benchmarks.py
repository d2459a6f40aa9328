"""Makes a benchmark that can run from its definition and a plan's [[workloads]] table."""

import re
import signal
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from kerncost.errors import InputError, suggestion
from kerncost.formats.quantities import parse_size
from kerncost.formats.text import decode_unicode, read_bytes
from kerncost.model.workloads import CPU_PER_REQUEST, Metric
from kerncost.plan.mistakes import PlanKeyError, errors_at_key
from kerncost.plan.schema.workloads import BenchmarkTable, WorkloadTable, compiled_patterns, declared_metrics
from kerncost.plan.sections.definitions import built_in_benchmarks
from kerncost.plan.sections.identity import benchmark_identity
from kerncost.plan.sections.targets import absolute
from kerncost.plan.toml_text import FILE_SIZE_LIMIT
from kerncost.workloads.benchmarks import COUNTING_PARSERS, P99, STEPS, Benchmark
from kerncost.workloads.commands import DEFAULT_TIMEOUT, metrics_with_timings

# As a parameter's value, this stands for the number of CPUs that the target has in its default boot.
CPUS_PLACEHOLDER = "$CPUS"
_SIZE = re.compile(r"\d+(\.\d+)?([KMGT]iB|[kMGT]B)")
_SYSTEM_PATH = "PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin:/usr/local/bin\n"


@dataclass(frozen=True)
class BenchmarkChoice:
    """The benchmark and the case that a workload's `use` names, with what else the plan decides about it."""

    name: str
    definition: BenchmarkTable
    case: str | None
    is_quick: bool
    plan_folder: Path
    # Turns a path that the plan gives into one on the target.
    path_on_target: Callable[[str], str]


def _check_known(benchmark: str, what: str, name: str, known: Collection[str]) -> None:
    """Raises ValueError if the benchmark has no parameter or file of this name."""
    if name not in known:
        advice = suggestion(name, known) if known else f"It has no {what}s at all."
        raise ValueError(f"{benchmark} has no {what} {name!r}. {advice}")


def _parameter_as_text(name: str, default: int | str, value: object) -> str:
    """Returns a parameter's value for the shell. Its default tells whether it is a size, a number or text."""
    if isinstance(default, str) and _SIZE.fullmatch(default):
        return str(parse_size(value))
    if isinstance(default, int) or default == CPUS_PLACEHOLDER:
        if value == CPUS_PLACEHOLDER:
            return CPUS_PLACEHOLDER
        if not isinstance(value, int) or value < 0:
            raise ValueError(f"{name} must be a whole number, not {value!r}.")
        return str(int(value))
    if isinstance(value, bool) or not isinstance(value, str | int) or "\0" in str(value):
        raise ValueError(f"{name} must be text, not {value!r}.")
    return str(value)


def _shell_variables(choice: BenchmarkChoice, given: Mapping[str, object]) -> dict[str, str]:
    """Returns the parameters as variables. The plan's values beat the case's, which beat the quick ones."""
    definition = choice.definition
    defaults = definition.params
    for name in given:
        _check_known(choice.name, "parameter", name, defaults)
    quick = definition.quick if choice.is_quick else {}
    values = {**defaults, **quick, **definition.cases.get(choice.case or "", {}), **given}
    texts = {name: _parameter_as_text(name, defaults[name], value) for name, value in values.items()}
    texts |= {name: choice.path_on_target(texts[name]) for name in definition.paths}
    return {name.upper(): text for name, text in texts.items()}


def _file_contents(choice: BenchmarkChoice, replacements: Mapping[str, str]) -> dict[str, str]:
    """Returns the text of the definition's files, with those that the plan replaces read from their paths."""
    contents = dict(choice.definition.files)
    for name, path in replacements.items():
        _check_known(choice.name, "file", name, contents)
        full_path = absolute(choice.plan_folder, path)
        try:
            contents[name] = decode_unicode(read_bytes(Path(full_path), FILE_SIZE_LIMIT), full_path)
        except InputError as error:
            raise ValueError(str(error)) from None
        if "\0" in contents[name]:
            raise ValueError(f"{path} is not text.")
    return contents


def _all_metrics(definition: BenchmarkTable, has_latency: bool) -> tuple[Metric, ...]:
    declared = declared_metrics(definition.metrics)
    if has_latency:
        declared.append((P99, False))
    counts_requests = any(metric.name == metric.unit == "requests" for metric, _ in declared)
    if definition.server and (counts_requests or definition.parser in COUNTING_PARSERS):
        declared.append((CPU_PER_REQUEST, False))
    return metrics_with_timings(declared)


def _script_that_sets_path(definition: BenchmarkTable, is_built_in: bool) -> str:
    add_folders = "".join(
        f'for folder in {pattern}; do [ ! -d "$folder" ] || PATH=$folder:$PATH; done\n' for pattern in definition.path
    )
    if add_folders and is_built_in and definition.needs:
        # A build that the user has put on PATH goes before the distribution's.
        add_folders = f"if ! command -v {definition.needs[0]} >/dev/null; then\n{add_folders}fi\n"
    return _SYSTEM_PATH + add_folders


def _unexported_variables(definition: BenchmarkTable, variables: Mapping[str, str]) -> list[str]:
    """Returns the variables that only the steps' shell may see: make would take them for the Makefile's own."""
    names = [*variables, "CPUS", "KEPT", "AGENT"]
    # With a server SECRET stays exported for the agent's paced client, since an argument would show in ps.
    return [*names, "ADDRESS", "PORT", "ENDPOINT"] if definition.server else [*names, "SECRET"]


def resolve_benchmark(table: WorkloadTable, choice: BenchmarkChoice, key: str, thresholds: dict[str, Any]) -> Benchmark:
    """Returns the benchmark of the workload at `key`. `thresholds` has its margin and its precision."""
    definition = choice.definition
    with errors_at_key(f"{key}.params"):
        variables = _shell_variables(choice, table.params)
    with errors_at_key(f"{key}.files"):
        files = _file_contents(choice, table.files)
    if (table.client or table.server) and not definition.server:
        role = "client" if table.client else "server"
        raise PlanKeyError(f"{key}.{role}", f"{choice.name} has only one end: it runs no server. Remove this key.")

    def fill_in(text: str) -> str:
        return Template(text).safe_substitute(variables)

    sizes = {"disk": definition.disk, "setup_disk": definition.setup_disk, "memory": definition.memory}
    if choice.is_quick and definition.quick_disk:
        sizes["disk"] = definition.quick_disk
    with errors_at_key(f"{key}.use"):
        bytes_needed: dict[str, Any] = {name: parse_size(fill_in(size)) for name, size in sizes.items()}
    steps = {step: script for step in STEPS if (script := getattr(definition, step))}
    if variables.get("RATE") == "0":
        steps.pop("latency", None)
    is_built_in = bool(definition.based_on) or definition is built_in_benchmarks().get(choice.name)
    chosen = ",".join(f"{name}={value}" for name, value in table.params.items())
    default_name = f"{table.use}({chosen})" if chosen else str(table.use)
    identity = benchmark_identity(choice.name, definition, variables, files)
    return Benchmark(
        name=table.name or default_name,
        group=table.group or definition.group,
        metrics=_all_metrics(definition, "latency" in steps),
        definition=identity | table.model_dump(include={"client", "server", "tmpfs"}, exclude_defaults=True),
        steps=steps,
        search_path=_script_that_sets_path(definition, is_built_in),
        unexported=_unexported_variables(definition, variables) if is_built_in else (),
        variables=variables,
        files=files,
        needs=[fill_in(need) for need in definition.needs],
        client_needs=[fill_in(need) for need in definition.client_needs],
        stop_signal=signal.Signals[f"SIG{definition.stop_signal}"].value,
        pick=fill_in(definition.pick),
        parsed={name: metric.source or name for name, metric in definition.metrics.items() if not metric.pattern},
        patterns=compiled_patterns(definition.metrics),
        failure=re.compile(definition.failure, re.MULTILINE) if definition.failure else None,
        timeout=table.timeout or DEFAULT_TIMEOUT,
        add_up=definition.add_up,
        **definition.model_dump(include={"preface", "systems", "packages", "unprivileged", "server_reports", "parser"}),
        **table.model_dump(include={"client", "server", "tmpfs", "optional"}),
        **bytes_needed,
        **thresholds,
    )
