"""Reads the formats that line_formats.toml describes. That file explains its keys."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.reading import Reading
from kerncost.formats.units import spelling
from kerncost.model.workloads import Better, Metric

_NO_LINE = "(?!)"
# No result is longer, and the patterns need not be quick on a line of any length.
_LONGEST_RESULT = 500


@dataclass(frozen=True, kw_only=True)
class Figure:
    """A kind of line that holds a value."""

    line: str
    metric: str
    better: Better
    unit: str | None = None
    primary: bool = False
    only: str = ""
    workload: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class LineFormat:
    """The reader of one program's output."""

    recognise: str
    workload: str
    figures: Sequence[Figure]
    start: str = _NO_LINE
    labels: Sequence[str] = ()
    failure: str = _NO_LINE
    units: Mapping[str, str] = field(default_factory=dict)

    def recognises(self, text: str) -> bool:
        return bool(re.search(self.recognise, text, re.MULTILINE))

    def _figures_in(self, line: str, groups: Mapping[str, str]) -> list[tuple[str, Metric, str]]:
        """The workload, the metric and the written value of every figure on the line."""
        found = []
        for figure in self.figures:
            if match := re.match(figure.line, line):
                workload = (figure.workload or self.workload).format_map(
                    defaultdict(str, {**groups, **match.groupdict("")})
                )
                unit = self.units.get(match["unit"], match["unit"]) if figure.unit is None else figure.unit
                metric = Metric(figure.metric, spelling(unit), figure.better, figure.primary)
                if re.search(figure.only, workload):
                    found.append((workload, metric, match["value"]))
        return found

    def read(self, reading: Reading) -> None:
        runs: list[Run] = []
        groups: dict[str, str] = {}
        for number, written in reading.lines():
            line = " ".join(written.split())[:_LONGEST_RESULT]
            if match := re.match(self.start, line):
                runs.append(Run(number))
                groups = match.groupdict("")
            elif re.match(self.failure, line):
                reading.note_failure(f"line {number}: {line[:100]}")
            for label in self.labels:
                if match := re.match(label, line):
                    groups |= match.groupdict("")
            for workload, metric, value in self._figures_in(line, groups):
                _record(runs, number, workload, metric, reading.number(value, number))
        add_runs(reading, runs)


def _record(runs: list[Run], line: int, workload: str, metric: Metric, value: float) -> None:
    """Gives a figure to the last run, or to a new one if it cannot belong there."""
    names = [known.name for known in runs[-1].figures] if runs else []
    if not runs or metric.name in names or (names and runs[-1].workload != workload):
        runs.append(Run(line))
    runs[-1].workload = workload
    runs[-1].figures[metric] = value
    if metric.primary and metric.better == "higher" and value <= 0:
        runs[-1].failure = f"its {metric.name} is {value:g}, so nothing was measured"


def load() -> dict[str, LineFormat]:
    """The formats by name. Their patterns are compiled only when they are used."""
    tables = tomllib.loads(files(__package__).joinpath("line_formats.toml").read_text("utf-8"))
    return {
        name: LineFormat(**{**table, "figures": [Figure(**figure) for figure in table["figures"]]})
        for name, table in tables.items()
    }
