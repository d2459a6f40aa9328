"""The workload that runs a benchmark program in steps, and reads its results. docs/workloads.md explains the steps."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from kerncost.errors import InputError
from kerncost.formats import units
from kerncost.formats.text import printable
from kerncost.model.findings import Series
from kerncost.model.workloads import Metric, Workload
from kerncost.workloads import read_data_file
from kerncost.workloads.commands import match_metrics

Step = Literal["setup", "prepare", "server", "ready", "warm", "command", "latency", "cleanup"]
STEPS: tuple[Step, ...] = get_args(Step)

# The metric that kerncost adds to a benchmark with the step `latency`.
P99 = Metric("p99", "ms")
P99_PATTERN = {P99.name: re.compile(r"^p99 at a fixed rate: (\S+) ms", re.MULTILINE)}
# The parsers that say how many requests a run made.
COUNTING_PARSERS = ("ab", "pgbench", "redis")


@dataclass(frozen=True)
class OwnServer:
    """How the steps run if they are the user's own server and client: in the user's folder and environment."""

    cwd: str
    # Those of $ADDRESS, $PORT and $ENDPOINT that the steps name. They get no other variable of kerncost's.
    variables: frozenset[str]


@dataclass(frozen=True, kw_only=True)
class Benchmark(Workload):
    """A benchmark's definition, with the plan's choices filled in. docs/workloads.md explains the fields."""

    # The shell script of each step that the benchmark has.
    steps: Mapping[Step, str]
    # Shell that comes before every step: the first sets PATH, and the second is the definition's.
    search_path: str
    preface: str
    # The parameters, as the steps get them.
    variables: Mapping[str, str]
    # Variables of the steps' shell that its programs do not get.
    unexported: Sequence[str]
    # The text of each file that is written into the working folder, by name.
    files: Mapping[str, str]
    systems: Sequence[str]
    # The programs that must be installed; "a|b" means either.
    needs: Sequence[str]
    client_needs: Sequence[str]
    packages: Mapping[str, str]
    # Sizes in bytes.
    disk: int
    setup_disk: int
    memory: int
    unprivileged: bool
    stop_signal: int
    server_reports: bool
    # The reader of its output, and which of the results in that output to take ("" for any).
    parser: str | None
    pick: str
    # True if several results in the output are of copies that ran at once, and so add up.
    add_up: bool = False
    # For each metric that the parser gives, its name there.
    parsed: Mapping[str, str]
    patterns: Mapping[str, re.Pattern[str]]
    # Output that matches this fails the trial.
    failure: re.Pattern[str] | None
    # The targets that play these roles; None for the one under test.
    client: str | None
    server: str | None
    timeout: float
    tmpfs: bool
    optional: bool
    own_server: OwnServer | None = None

    def script(self, step: Step) -> str:
        """Returns the whole shell script of one step, with its PATH and the definition's preface."""
        # sh has no other way to end a variable's export.
        unexport = [f'set -- "${name}"; unset {name}; {name}=$1' for name in self.unexported]
        return "\n".join([*unexport, "set --", self.search_path, self.preface, self.steps[step]])

    def _run_parser(self, output: str, parser: str) -> list[Series]:
        """Returns the picked results in the output. Raises ValueError if it has none, or reports a failure."""
        # Imported here, since most runs need none of the many readers.
        from kerncost.formats.readers.registry import PROGRAM_READERS
        from kerncost.formats.readers.result_file import ResultFile

        reading = ResultFile("the output", printable(output))
        try:
            PROGRAM_READERS[parser].read(reading)
        except InputError as error:
            raise ValueError(str(error)) from None
        for caveat in reading.caveats:
            if caveat.code in ("failed_in_source", "doubtful"):
                raise ValueError(caveat.message)
        if not reading.series:
            raise ValueError(f"the output holds no result of {parser}")
        return [series for series in reading.series if self.pick in ("", series.workload)]

    def _parsed_value(self, metric: Metric, results: Sequence[Series]) -> float:
        """Returns a metric's single value among the parser's results, or their sum, in the metric's own unit."""
        matching = [series for series in results if series.metric.name == self.parsed[metric.name]]
        count = sum(len(series.values) for series in matching)
        if not count or (count > 1 and not self.add_up):
            problem = f"the output has {count} values of {metric.name}"
            if matching:
                problem += f" ({', '.join(series.workload for series in matching)}); choose one with `pick`"
            raise ValueError(problem)
        for series in matching:
            if units.kind(series.metric.unit) != units.kind(metric.unit):
                raise ValueError(f"{metric.name} is in {series.metric.unit}, and the definition says {metric.unit}")
        return sum(sum(series.values) * units.factor(series.metric.unit, metric.unit) for series in matching)

    def parse_output(self, output: str) -> tuple[dict[str, float], float | None]:
        """Returns each metric's value, and the number of requests if the output gives it.

        Raises ValueError if the output shows a failure, or lacks a metric.
        """
        if self.failure and (match := self.failure.search(printable(output))):
            raise ValueError(f"the output shows a failure: {match[0][:100]}")
        values = match_metrics(self.patterns, [output])
        results = self._run_parser(output, self.parser) if self.parser else []
        for metric in self.metrics:
            if metric.name in self.parsed:
                values[metric.name] = self._parsed_value(metric, results)
        if values.get(self.primary.name, 1) <= 0 and self.primary.better == "higher":
            raise ValueError(f"{self.primary.name} is zero, so nothing was done")
        requests = next((series.values[0] for series in results if series.metric.name == "requests"), None)
        if requests is None:
            requests = values.get("requests")
        return values, requests


def package_providing(need: str, manager: str) -> str:
    """Returns the package in which a package manager has one of a benchmark's `needs`, or "" if it has none."""
    # Most packages are named after their program. A path is not a program's name.
    default = "" if "/" in need else need.partition("|")[0]
    return str(read_data_file("packages.toml").get(need, {}).get(manager, default))
