"""The tables of a plan, with their keys and types. docs/plans.md explains the keys.

Each `_check_` function returns its value or raises ValueError. What spans several tables is checked in sections/.
"""

import ipaddress
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from kerncost.errors import suggestion
from kerncost.formats.quantities import parse_duration, parse_percent, parse_size
from kerncost.formats.readers.registry import PROGRAM_READERS
from kerncost.formats.text import printable
from kerncost.model.findings import TABLES
from kerncost.model.targets import Guest
from kerncost.model.workloads import DEFAULT_MARGIN_PERCENT, Better
from kerncost.settings.cmdline import checked_cmdline
from kerncost.settings.validation import kernel_value, normalise_setting
from kerncost.targets.backends import BACKENDS
from kerncost.workloads.commands import TIMINGS, CommandLine
from kerncost.workloads.probes import Turns

# Variables that kerncost gives every step, and those with a meaning to the shell.
_RESERVED_VARIABLES = {"address", "agent", "cpus", "endpoint", "kept", "port", "secret"}
_RESERVED_VARIABLES |= {"env", "groups", "home", "ifs", "path", "pwd", "random", "seconds", "tmpdir", "uid"}


def check_name(name: str) -> str:
    """Returns a name that is one line of visible text. Raises ValueError for any other."""
    if not name.strip() or printable(name) != name or re.search(r"[\n\t]", name):
        raise ValueError(f"{name!r} cannot be a name: it must be one line of visible text.")
    return name


def _check_command(command: object) -> object:
    words = command if isinstance(command, list) else [command]
    if not words or not all(isinstance(word, str) and "\0" not in word for word in words):
        raise ValueError('a command is text for the shell, or a list of words like ["make", "-j8"].')
    if not str(words[0]).strip():
        raise ValueError("the command is empty.")
    return command


def _check_regex(pattern: str) -> str:
    try:
        return re.compile(pattern).pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}.") from None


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
    if name not in PROGRAM_READERS:
        raise ValueError(f"no parser is named {name!r}. {suggestion(name, PROGRAM_READERS)}")
    return name


def _check_report_table(name: str) -> str:
    if name not in TABLES:
        raise ValueError(f"no table is named {name!r}. {suggestion(name, TABLES)}")
    return name


def _check_address(address: str) -> str:
    try:
        return str(ipaddress.ip_address(address))
    except ValueError:
        raise ValueError(f"{address!r} is not a numeric address, such as 10.0.0.2.") from None


def _check_scratch(path: str) -> str:
    if not re.fullmatch(r"(/[\w.+-]+)+/?", path, re.ASCII):
        raise ValueError(
            "this goes into servers' configuration, so it must be an absolute path of letters, digits and . + - _"
        )
    return path.rstrip("/")


def _check_metric_pattern(pattern: str) -> str:
    if (groups := re.compile(_check_regex(pattern)).groups) != 1:
        raise ValueError(f"the pattern needs one group in brackets, around the number, and has {groups}.")
    return pattern


def _check_host(host: str) -> str:
    if not re.fullmatch(r"[\w\[][\w.@:%/\[\]+-]*", host):
        raise ValueError(f"{host!r} is not a name that ssh accepts, such as lab1 or root@lab1.")
    return host


def _check_memory(value: object) -> int:
    if (size := parse_size(value)) < 32 << 20:
        raise ValueError(f'{value!r} is less than 32 MiB. Give a unit, as in "512MiB".')
    return size


def _check_path_in_tree(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f"{path!r} must lie inside the source tree, and be given from its top.")
    return check_name(path)


def _check_commit_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@]+/\S*", url) or "{revision}" not in url:
        raise ValueError(
            'this must be a web address with {revision} in it, such as "https://example.org/commit/{revision}".'
        )
    return url


def _normalise_kconfig(options: object) -> object:
    if not isinstance(options, dict):
        return options
    return {name: normalise_setting(f"kconfig.{name}", value) for name, value in options.items()}


def _check_build_folder(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError('this must be an absolute path on the machine that builds, such as "/usr/obj".')
    return path


def _as_list(value: object) -> object:
    """Lets a single text stand for a list of one."""
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(check_name)]
PathInTree = Annotated[str, AfterValidator(_check_path_in_tree)]
Duration = Annotated[float, BeforeValidator(parse_duration)]
Size = Annotated[int, BeforeValidator(parse_size)]
Percent = Annotated[float, BeforeValidator(parse_percent)]
# A command as text for the shell or as a list of words; and one that must be text.
Line = Annotated[CommandLine, BeforeValidator(_check_command)]
ShellLine = Annotated[str, BeforeValidator(_check_command)]


class StrictTable(BaseModel):
    """A TOML table that refuses unknown keys, and values of another type."""

    model_config = ConfigDict(extra="forbid", strict=True)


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


Parameters = dict[Annotated[str, AfterValidator(_check_parameter_name)], int | str]


class BenchmarkTable(StrictTable):
    """The definition of a benchmark, in a file of its own or under [benchmarks.NAME]. See docs/workloads.md."""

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
    setup: ShellLine | None = None
    prepare: ShellLine | None = None
    server: ShellLine | None = None
    ready: ShellLine | None = None
    warm: ShellLine | None = None
    command: ShellLine
    latency: ShellLine | None = None
    cleanup: ShellLine | None = None
    unprivileged: bool = False
    stop_signal: Literal["TERM", "INT", "QUIT"] = "TERM"
    server_reports: bool = False
    parser: Annotated[str, AfterValidator(_check_parser)] | None = None
    pick: str = ""
    failure: Annotated[str, AfterValidator(_check_regex)] | None = None
    metrics: Annotated[dict[Name, BenchmarkMetricTable], AfterValidator(_check_metrics)] = {}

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


class WorkloadTable(StrictTable):
    """One [[workloads]] table: a probe or a benchmark (`use`), or a `command`."""

    name: Name | None = None
    group: Name | None = None
    margin: Percent | None = None
    timeout: Duration | None = None
    use: str | None = None
    params: dict[str, Any] = {}
    turns: Turns | None = None
    command: Line | None = None
    prepare: Line | None = None
    warmup: int = Field(default=0, ge=0)
    prime: bool = False
    cwd: Name | None = None
    expect: Literal["pass", "fail"] | None = None
    metrics: Annotated[dict[Name, MetricTable], AfterValidator(_check_metrics)] = {}
    size: Literal["study", "quick"] | None = None
    files: dict[str, Name] = {}
    client: str | None = None
    server: str | None = None
    tmpfs: bool = False
    optional: bool = False


# The keys of a [[workloads]] table that only some kinds of workload have.
PROBE_KEYS = {"use", "params", "turns", "size"}
BENCHMARK_KEYS = {"use", "params", "size", "files", "client", "server", "tmpfs", "optional"}
COMMAND_KEYS = {"command", "prepare", "warmup", "prime", "cwd", "metrics", "expect", "turns"}


def _check_kind(kind: str) -> str:
    if kind not in BACKENDS:
        raise ValueError(f"{kind!r} is not a valid value. {suggestion(kind, BACKENDS)}")
    return kind


class TargetTable(StrictTable):
    @model_validator(mode="before")
    @classmethod
    def _collect_own_keys(cls, table: object) -> object:
        """Moves the keys that a backend has declared as its own into `options`."""
        if not isinstance(table, dict):
            return table
        own_keys = table.keys() & {key for backend in BACKENDS.values() for key in backend.own_keys}
        if not own_keys:
            return table
        options = {key: table[key] for key in own_keys}
        return {key: value for key, value in table.items() if key not in own_keys} | {"[key]": options}

    kind: Annotated[str, AfterValidator(_check_kind)] = "local"
    # The values of a backend's own keys. No file has its alias, and messages leave that out of a key's path.
    options: dict[str, Name] = Field(default={}, alias="[key]")
    allow: list[Literal["runtime", "reboot", "install", "edit_boot"]] = []
    despite: list[Literal["users", "guests", "inhibitors", "encrypted_disk", "secure_boot"]] = []
    loader: Literal["auto", "grub", "systemd-boot", "kexec"] = "auto"
    boot_timeout: Duration | None = None
    silence: Annotated[Duration, Field(ge=1, le=86400)] | None = None
    settle: Annotated[float, BeforeValidator(lambda time: 0.0 if time == 0 else parse_duration(time))] | None = None
    max_boots: int | None = Field(default=None, ge=2)
    host: Annotated[str, AfterValidator(_check_host)] | None = None
    ssh_config: Name | None = None
    reset: Line | None = None
    console: Line | None = None
    enter: list[Name] = []
    address: Annotated[str, AfterValidator(_check_address)] | None = None
    scratch: Annotated[str, AfterValidator(_check_scratch)] | None = None
    on: str | None = None
    kernel: Annotated[Name, BeforeValidator(kernel_value)] = "host"
    accel: Literal["auto", "kvm", "tcg"] = "auto"
    cpu: Name | None = None
    cpus: int = Field(default=1, ge=1, le=1024)
    threads: int = Field(default=1, ge=1)
    memory: Annotated[int, BeforeValidator(_check_memory)] = Guest.memory
    cmdline: Annotated[str, AfterValidator(checked_cmdline)] = ""
    share: list[Name] = []
    programs: list[Name] = []
    modules: list[Name] = []
    image: Name | None = None
    agent: Name | None = None


class CustomTable(StrictTable):
    """A [custom.NAME] table: the shell commands that set, read back and undo a setting of the user's own."""

    set: ShellLine
    check: ShellLine
    undo: ShellLine


class QuirkTable(StrictTable):
    """One [[source.quirks]] table: a fix that a range of old revisions needs in order to build."""

    name: Name
    start: Name | None = Field(default=None, alias="from")
    until: Name | None = None
    patch: Name | None = None
    command: ShellLine | None = None
    prepare: ShellLine | None = None

    @model_validator(mode="after")
    def _check_has_an_action(self) -> Self:
        if not (self.patch or self.command or self.prepare):
            raise ValueError("a quirk needs a patch, a command or prepare.")
        return self


class ReleaseTable(StrictTable):
    """One [[source.releases]] table: a release's name, and the revision or date at which it was made."""

    name: Name
    at: Name


class InstallTable(StrictTable):
    """The [source.install] table: the commands that install a release on the target, and check that it is there."""

    command: ShellLine
    check: ShellLine


class PinnedTable(StrictTable):
    """The [source.pinned] table, which kerncost writes into a stored plan so that it builds the same again."""

    revisions: dict[str, Annotated[str, Field(pattern=r"^\w[\w:-]*$")]] = {}
    # The contents of the files that the plan names, compressed with zlib and in Base64.
    files: dict[str, str] = {}


class SourceTable(StrictTable):
    """The [source] table: the repository, and how to build it."""

    repo: Name
    module: Name | None = None
    commit_url: Annotated[str, AfterValidator(_check_commit_url)] | None = None
    revision: Name = "HEAD"
    reference: Name | None = None
    preset: Literal["linux", "openbsd", "freebsd", "dragonfly"] | None = None
    config: Annotated[list[Name], BeforeValidator(_as_list)] = []
    kconfig: Annotated[dict[str, str], BeforeValidator(_normalise_kconfig)] = {}
    build: ShellLine | None = None
    relink: ShellLine | None = None
    kernel: PathInTree | None = None
    outputs: list[PathInTree] = []
    symbols: PathInTree | None = None
    on: Literal["controller", "target"] = "controller"
    build_folder: Annotated[Name, AfterValidator(_check_build_folder)] | None = None
    incremental: bool = True
    timeout: Duration = 6 * 3600.0
    workspace: str = ""
    cache_limit: Size = 20 << 30
    between: Literal["keep", "reboot", "reorder", "gap", "sort", "align"] = "reboot"
    boots: int = Field(default=1, ge=1, le=1000)
    repeats: int = Field(default=1, ge=1, le=1000)
    layout_seed: int | None = Field(default=None, ge=0)
    quirks: list[QuirkTable] = []
    releases: list[ReleaseTable] = []
    install: InstallTable | None = None
    pinned: PinnedTable = PinnedTable()


class StopTable(StrictTable):
    """The [stop] table: a run ends at a precision or a time budget, or after an exact number of rounds."""

    precision: Percent | None = None
    budget: Duration = 300.0
    rounds: int | None = Field(default=None, ge=1, le=10_000_000)


class PlanTable(StrictTable):
    """The top level of a plan's file."""

    format_version: Literal[1] = Field(default=1, alias="schema")
    name: Name | None = None
    baseline: str | None = None
    seed: int | None = Field(default=None, ge=0, lt=2**63)
    margin: Percent = DEFAULT_MARGIN_PERCENT
    folder: Name | None = None
    target: TargetTable | None = None
    targets: dict[Name, TargetTable] = {}
    source: SourceTable | None = None
    factors: dict[str, Any] = {}
    configs: dict[Name, dict[str, Any]] = {}
    attribute: dict[Name, list[str]] = {}
    custom: dict[str, CustomTable] = {}
    size: Literal["study", "quick"] = "study"
    tables: list[Annotated[str, AfterValidator(_check_report_table)]] = []
    evidence: bool = False
    profile: ShellLine | None = None
    ignore_changes: list[Name] = []
    benchmark_folder: Name | None = None
    benchmarks: dict[Name, BenchmarkTable] = {}
    workloads: list[WorkloadTable] = Field(min_length=1)
    stop: StopTable = StopTable()
