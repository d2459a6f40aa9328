"""From a definition and a plan's choices to a benchmark that can run."""

import re
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from kerncost.errors import InputError, suggestion
from kerncost.formats.quantities import parse_size
from kerncost.formats.text import decode, read_bytes
from kerncost.model.workloads import Metric
from kerncost.plan.mistakes import KeyMistakeError, blaming
from kerncost.plan.schema import BenchmarkTable, WorkloadTable
from kerncost.plan.sections.definitions import FILE_LIMIT, built_in
from kerncost.plan.sections.identity import identity_of
from kerncost.plan.sections.targets import absolute
from kerncost.workloads.benchmarks import COUNTING_PARSERS, CPU_PER_REQUEST, P99, STEPS, Benchmark
from kerncost.workloads.commands import DEFAULT_TIMEOUT, metrics_with_timings

# As a default, it stands for the number of CPUs that the target has in its default boot.
CPUS = "$CPUS"
_SIZE = re.compile(r"\d+(\.\d+)?([KMGT]iB|[kMGT]B)")
_SYSTEM_PATH = "PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin:/usr/local/bin\n"


@dataclass(frozen=True)
class BenchmarkChoice:
    """What `use` names, and the plan around it."""

    name: str
    definition: BenchmarkTable
    case: str | None
    quick: bool
    folder: Path
    # Turns a path that the plan gives into one on the target.
    on_target: Callable[[str], str]


def _variable(name: str, default: int | str, value: object) -> str:
    if isinstance(default, str) and _SIZE.fullmatch(default):
        return str(parse_size(value))
    if isinstance(default, int) or default == CPUS:
        if value != CPUS and not (isinstance(value, int) and value >= 0):
            raise ValueError(f"{name} is a whole number, not {value!r}.")
        return str(int(value)) if isinstance(value, int) else CPUS
    if isinstance(value, bool) or not isinstance(value, str | int) or "\0" in str(value):
        raise ValueError(f"{name} is text, not {value!r}.")
    return str(value)


def _variables(choice: BenchmarkChoice, given: Mapping[str, object]) -> dict[str, str]:
    definition, defaults = choice.definition, choice.definition.params
    for name in given.keys() - defaults.keys():
        raise ValueError(f"{choice.name} has no parameter {name!r}. {suggestion(name, defaults) if defaults else ''}")
    values = {**defaults, **(definition.quick if choice.quick else {}), **definition.cases.get(choice.case or "", {})}
    variables = {name: _variable(name, defaults[name], value) for name, value in {**values, **given}.items()}
    variables |= {name: choice.on_target(variables[name]) for name in definition.paths}
    return {name.upper(): value for name, value in variables.items()}


def _files(choice: BenchmarkChoice, given: Mapping[str, str]) -> dict[str, str]:
    contents = dict(choice.definition.files)
    for name, path in given.items():
        if name not in contents:
            raise ValueError(f"{choice.name} has no file {name!r}. {suggestion(name, contents) if contents else ''}")
        try:
            located = absolute(choice.folder, path)
            contents[name] = decode(read_bytes(Path(located), FILE_LIMIT), located)
        except InputError as error:
            raise ValueError(str(error)) from None
        if "\0" in contents[name]:
            raise ValueError(f"{path} is not text.")
    return contents


def _metrics(definition: BenchmarkTable, has_latency: bool) -> tuple[Metric, ...]:
    own = [(Metric(name, each.unit, each.better), each.primary) for name, each in definition.metrics.items()]
    own += [(P99, False)] * has_latency
    own += [(CPU_PER_REQUEST, False)] * bool(definition.server and definition.parser in COUNTING_PARSERS)
    return metrics_with_timings(own)


def _search_path(definition: BenchmarkTable, is_built_in: bool) -> str:
    """Shell that sets PATH."""
    folders = "".join(
        f'for folder in {pattern}; do [ ! -d "$folder" ] || PATH=$folder:$PATH; done\n' for pattern in definition.path
    )
    if folders and is_built_in:
        # A build that the user has put on PATH goes before the distribution's.
        folders = f"if ! command -v {definition.needs[0]} >/dev/null; then\n{folders}fi\n"
    return _SYSTEM_PATH + folders


def _unexported(definition: BenchmarkTable, variables: Mapping[str, str]) -> list[str]:
    """The variables that only the steps' shell may see. make would take each for one of the Makefile's own."""
    # The agent's paced client reads SECRET, which as an argument would show in ps.
    return [
        *variables,
        "CPUS",
        "KEPT",
        "AGENT",
        *(("ADDRESS", "PORT", "ENDPOINT") if definition.server else ["SECRET"]),
    ]


def benchmark_of(table: WorkloadTable, choice: BenchmarkChoice, key: str, thresholds: dict[str, Any]) -> Benchmark:
    definition = choice.definition
    with blaming(f"{key}.params"):
        variables = _variables(choice, table.params)
    with blaming(f"{key}.files"):
        files = _files(choice, table.files)
    if (table.client or table.server) and not definition.server:
        raise KeyMistakeError(f"{key}.{'client' if table.client else 'server'}", f"{choice.name} has only one end.")

    def filled(text: str) -> str:
        return Template(text).safe_substitute(variables)

    with blaming(f"{key}.use"):
        disk = parse_size(filled((definition.quick_disk if choice.quick else None) or definition.disk))
        setup_disk, memory = (parse_size(filled(size)) for size in (definition.setup_disk, definition.memory))
    steps = {step: line for step in STEPS if (line := getattr(definition, step))}
    if variables.get("RATE") == "0":
        steps.pop("latency", None)
    is_built_in = definition is built_in().get(choice.name)
    chosen = ",".join(f"{name}={value}" for name, value in table.params.items())
    facts = identity_of(choice.name, definition, variables, files)
    return Benchmark(
        name=table.name or f"{table.use}{f'({chosen})' * bool(chosen)}",
        group=table.group or definition.group,
        metrics=_metrics(definition, "latency" in steps),
        definition=facts | table.model_dump(include={"client", "server", "tmpfs"}, exclude_defaults=True),
        steps=steps,
        search_path=_search_path(definition, is_built_in),
        unexported=_unexported(definition, variables) if is_built_in else (),
        preface=definition.preface,
        variables=variables,
        files=files,
        needs=[filled(need) for need in definition.needs],
        client_needs=[filled(need) for need in definition.client_needs],
        disk=disk,
        setup_disk=setup_disk,
        memory=memory,
        stop_signal=signal.Signals[f"SIG{definition.stop_signal}"].value,
        pick=filled(definition.pick),
        parsed={name: each.source or name for name, each in definition.metrics.items() if not each.pattern},
        patterns={
            name: re.compile(each.pattern, re.MULTILINE) for name, each in definition.metrics.items() if each.pattern
        },
        failure=re.compile(definition.failure, re.MULTILINE) if definition.failure else None,
        timeout=table.timeout or DEFAULT_TIMEOUT,
        **definition.model_dump(include={"systems", "packages", "unprivileged", "server_reports", "parser"}),
        **table.model_dump(include={"client", "server", "tmpfs", "optional"}),
        **thresholds,
    )
