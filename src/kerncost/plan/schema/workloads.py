"""The [[workloads]] tables of a plan, and the definitions of benchmarks."""

# ruff: noqa: RUF012 - pydantic copies a mutable default for each table.
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kerncost.errors import suggestion
from kerncost.model.workloads import Better, Metric
from kerncost.plan.schema.values import (
    AnyCommand,
    Duration,
    Name,
    Percent,
    ShellCommand,
    StrictTable,
    check_name,
)
from kerncost.workloads import built_in_names, read_data_file
from kerncost.workloads.commands import TIMINGS
from kerncost.workloads.probes import Turns

# Variables that kerncost gives every step, and those with a meaning to the shell.
_RESERVED_VARIABLES = {"address", "agent", "cpus", "endpoint", "kept", "port", "secret"}
_RESERVED_VARIABLES |= {"env", "groups", "home", "ifs", "path", "pwd", "random", "seconds", "tmpdir", "uid"}


def _check_regex(pattern: str) -> str:
    try:
        return re.compile(pattern).pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}.") from None


def _check_metric_pattern(pattern: str) -> str:
    if (groups := re.compile(_check_regex(pattern)).groups) != 1:
        raise ValueError(f"the pattern needs one group in brackets, around the number, and has {groups}.")
    return pattern


def _check_metrics(metrics: dict[str, Any]) -> dict[str, Any]:
    if taken := metrics.keys() & TIMINGS.keys():
        raise ValueError(f"every command has the metric {min(taken)}. Choose another name.")
    if sum(bool(metric.primary) for metric in metrics.values()) > 1:
        raise ValueError("only one metric can be primary.")
    return metrics


def _check_parameter_name(name: str) -> str:
    if not re.fullmatch("[a-z][a-z0-9_]*", name) or name in _RESERVED_VARIABLES:
        raise ValueError(f"{name!r} cannot be a parameter: it becomes a shell variable, in capitals. Rename it.")
    return name


def _check_parser(name: str) -> str:
    # Imported here, since most plans need none of the many readers.
    from kerncost.formats.readers.registry import PROGRAM_READERS

    if name not in PROGRAM_READERS:
        raise ValueError(f"no parser is named {name!r}. {suggestion(name, PROGRAM_READERS)}")
    return name


class MetricTable(StrictTable):
    """A metric that a pattern takes from a command's output."""

    pattern: Annotated[str, AfterValidator(_check_metric_pattern)]
    # No default: a rate read as "lower is better" would turn every verdict around.
    better: Better
    unit: Annotated[str, AfterValidator(lambda unit: unit and check_name(unit))] = ""
    primary: bool | None = None


class BenchmarkMetricTable(MetricTable):
    """A metric of a benchmark, which comes from a pattern or from the benchmark's parser."""

    # Without a pattern, the value comes from the parser, where `from` may give it another name.
    pattern: Annotated[str, AfterValidator(_check_metric_pattern)] = ""
    source: str | None = Field(default=None, alias="from")


def declared_metrics(tables: Mapping[str, MetricTable]) -> list[tuple[Metric, bool | None]]:
    """Returns each table's metric with its key `primary`, as `metrics_with_timings` takes them."""
    return [(Metric(name, table.unit, table.better), table.primary) for name, table in tables.items()]


def compiled_patterns(tables: Mapping[str, MetricTable]) -> dict[str, re.Pattern[str]]:
    """Returns the pattern of each metric that has one."""
    return {name: re.compile(table.pattern, re.MULTILINE) for name, table in tables.items() if table.pattern}


Parameters = dict[Annotated[str, AfterValidator(_check_parameter_name)], int | str]


def _with_keys_of_base(document: dict[str, Any]) -> dict[str, Any]:
    """Returns a definition's keys over those of the built-in one that it is `based_on`. An empty text removes a key."""
    base = document.get("based_on")
    if not isinstance(base, str):
        return document
    if base not in built_in_names():
        raise ValueError(f"based_on: no built-in benchmark is named {base!r}. {suggestion(base, built_in_names())}")
    keys = _with_keys_of_base(read_data_file(f"catalogue/{base}.toml")) | document
    return {key: value for key, value in keys.items() if value != ""}


class BenchmarkTable(StrictTable):
    """The definition of a benchmark, in a file of its own or under [benchmarks.NAME]. See docs/workloads.md."""

    # A dump has all the keys that came from the base, so it needs none.
    based_on: str | None = Field(default=None, exclude=True)
    title: Name = "a benchmark of your own"
    group: Name = "own"
    systems: list[Name] = []
    needs: list[Name] = []
    client_needs: list[Name] = []
    packages: dict[str, Name] = {}
    path: list[Annotated[str, Field(pattern=r"^/[\w./*+-]+$")]] = []
    disk: str = "0"
    setup_disk: str = "0"
    quick_disk: str | None = None
    memory: str = "0"
    params: Parameters = {}
    paths: list[str] = []
    quick: Parameters = {}
    cases: dict[Name, Parameters] = {}
    files: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str] = {}
    preface: str = ""
    setup: ShellCommand | None = None
    prepare: ShellCommand | None = None
    server: ShellCommand | None = None
    ready: ShellCommand | None = None
    warm: ShellCommand | None = None
    command: ShellCommand
    latency: ShellCommand | None = None
    cleanup: ShellCommand | None = None
    unprivileged: bool = False
    stop_signal: Literal["TERM", "INT", "QUIT"] = "TERM"
    server_reports: bool = False
    parser: Annotated[str, AfterValidator(_check_parser)] | None = None
    pick: str = ""
    add_up: bool = False
    failure: Annotated[str, AfterValidator(_check_regex)] | None = None
    metrics: Annotated[dict[Name, BenchmarkMetricTable], AfterValidator(_check_metrics)] = {}

    @model_validator(mode="before")
    @classmethod
    def _add_keys_of_base(cls, document: object) -> object:
        return _with_keys_of_base(document) if isinstance(document, dict) else document

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        for name in {*self.paths, *self.quick, *(name for case in self.cases.values() for name in case)}:
            if name not in self.params:
                raise ValueError(f"{name} is not among its params.")
        for name, metric in self.metrics.items():
            if not metric.pattern and not self.parser:
                raise ValueError(f"the metric {name} needs a pattern, or the benchmark a parser.")
        if self.server and (taken := self.metrics.keys() & {"p99", "cpu_per_request"}):
            raise ValueError(f"kerncost itself gives a server's {min(taken)}. Choose another name.")
        return self


class CommandOverrideTable(StrictTable):
    """One [workloads.under.CONFIG] table: what a command's workload runs under that config instead."""

    command: AnyCommand | None = None
    prepare: AnyCommand | None = None


class WorkloadTable(StrictTable):
    """One [[workloads]] table: a probe or a benchmark (`use`), or a `command`."""

    name: Name | None = None
    group: Name | None = None
    margin: Percent | None = None
    timeout: Duration | None = None
    use: str | None = None
    params: dict[str, Any] = {}
    turns: Turns | None = None
    command: AnyCommand | None = None
    prepare: AnyCommand | None = None
    ready: AnyCommand | None = None
    warmup: int = Field(default=0, ge=0)
    prime: bool | Annotated[int, Field(ge=0)] = False
    discard_output: bool = False
    under: dict[Name, CommandOverrideTable] = {}
    cwd: Name | None = None
    expect: Literal["pass", "fail"] | None = None
    metrics: Annotated[dict[Name, MetricTable], AfterValidator(_check_metrics)] = {}
    size: Literal["study", "quick"] | None = None
    files: dict[str, Name] = {}
    client: str | None = None
    # For a benchmark, the target that runs its server. For a command, the shell text that starts its server.
    server: str | None = None
    tmpfs: bool = False
    optional: bool = False


# The keys of a [[workloads]] table that only some kinds of workload have.
PROBE_KEYS = {"use", "params", "turns", "size"}
BENCHMARK_KEYS = {"use", "params", "size", "files", "client", "server", "tmpfs", "optional"}
COMMAND_KEYS = {"command", "prepare", "warmup", "prime", "cwd", "metrics", "expect", "turns", "server", "ready"}
COMMAND_KEYS |= {"under", "discard_output"}
OBSERVATION_KEYS = {"use", "params", "cwd"}
