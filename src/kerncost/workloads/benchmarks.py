"""A benchmark program as a workload, with every choice made. docs/workloads.md explains the steps."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal, get_args

from kerncost.errors import InputError
from kerncost.formats import units
from kerncost.formats.readers.reading import Reading
from kerncost.formats.readers.registry import PROGRAM_READERS
from kerncost.formats.text import printable
from kerncost.model.findings import Series
from kerncost.model.workloads import Metric, Workload
from kerncost.workloads.commands import matched_values

Step = Literal["setup", "prepare", "server", "ready", "warm", "command", "latency", "cleanup"]
STEPS: tuple[Step, ...] = get_args(Step)

P99 = Metric("p99", "ms")
CPU_PER_REQUEST = Metric("cpu_per_request", "µs")
P99_PATTERN = {P99.name: re.compile(r"^p99 at a fixed rate: (\S+) ms", re.MULTILINE)}
# The parsers that say how many requests a run made.
COUNTING_PARSERS = ("ab", "pgbench", "redis")


@dataclass(frozen=True, kw_only=True)
class Benchmark(Workload):
    # Whole shell scripts.
    steps: Mapping[Step, str]
    # Shell that comes before every step: the first sets PATH, and the second is the definition's.
    search_path: str
    preface: str
    # The parameters, as the steps get them.
    variables: Mapping[str, str]
    # Variables of the steps' shell that its programs do not get.
    unexported: Sequence[str]
    files: Mapping[str, str]
    systems: Sequence[str]
    needs: Sequence[str]
    client_needs: Sequence[str]
    packages: Mapping[str, str]
    disk: int
    setup_disk: int
    memory: int
    unprivileged: bool
    stop_signal: int
    server_reports: bool
    parser: str | None
    pick: str
    # For each metric that the parser gives, its name there.
    parsed: Mapping[str, str]
    patterns: Mapping[str, re.Pattern[str]]
    failure: re.Pattern[str] | None
    # The targets that play these roles; None for the one under test.
    client: str | None
    server: str | None
    timeout: float
    tmpfs: bool
    optional: bool

    def script(self, step: Step) -> str:
        """All the shell of one step."""
        # sh has no other way to end a variable's export.
        hiding = [f'set -- "${name}"; unset {name}; {name}=$1' for name in self.unexported]
        return "\n".join([*hiding, "set --", self.search_path, self.preface, self.steps[step]])

    def _series_in(self, output: str, parser: str) -> list[Series]:
        reading = Reading("the output", printable(output))
        try:
            PROGRAM_READERS[parser].read(reading)
        except InputError as error:
            raise ValueError(str(error)) from None
        for caveat in reading.caveats:
            if caveat.code in ("failed_in_source", "doubtful"):
                raise ValueError(caveat.message)
        if not reading.series:
            raise ValueError(f"the output holds no result of {parser}")
        return [each for each in reading.series if self.pick in ("", each.workload)]

    def values_in(self, output: str) -> tuple[dict[str, float], float | None]:
        """The metrics, and the number of requests if the output tells it. ValueError if it shows a failure."""
        if self.failure and (match := self.failure.search(printable(output))):
            raise ValueError(f"the output shows a failure: {match[0][:100]}")
        values, found = (
            matched_values(self.patterns, [output]),
            self._series_in(output, self.parser) if self.parser else [],
        )
        for metric in (metric for metric in self.metrics if metric.name in self.parsed):
            own = [each for each in found if each.metric.name == self.parsed[metric.name]]
            if (count := sum(len(each.values) for each in own)) != 1:
                names = ", ".join(each.workload for each in own)
                raise ValueError(
                    f"the output has {count} values of {metric.name}" + f" ({names}); see `pick`" * bool(own)
                )
            if units.kind(own[0].metric.unit) != units.kind(metric.unit):
                raise ValueError(f"{metric.name} is in {own[0].metric.unit}, and the definition says {metric.unit}")
            values[metric.name] = own[0].values[0] * units.factor(own[0].metric.unit, metric.unit)
        if values.get(self.primary.name, 1) <= 0 and self.primary.better == "higher":
            raise ValueError(f"{self.primary.name} is zero, so nothing was done")
        return values, next((each.values[0] for each in found if each.metric.name == "requests"), None)


@cache
def _packages() -> dict[str, dict[str, str]]:
    return tomllib.loads(files("kerncost.workloads").joinpath("packages.toml").read_text("utf-8"))


def package_of(need: str, manager: str) -> str:
    """Empty if there is none."""
    return _packages().get(need, {}).get(manager, "" if "/" in need else need.partition("|")[0])
