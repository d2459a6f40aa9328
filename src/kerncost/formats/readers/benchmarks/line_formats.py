"""Reads the formats that line_formats.toml describes. That file explains its keys."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.units import spelling
from kerncost.model.workloads import Better, Metric

_MATCHES_NOTHING = "(?!)"
# No result is longer, and the patterns need not be quick on a line of any length.
_LONGEST_RESULT = 500


@dataclass(frozen=True, kw_only=True)
class FigurePattern:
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
    figures: Sequence[FigurePattern]
    start: str = _MATCHES_NOTHING
    labels: Sequence[str] = ()
    failure: str = _MATCHES_NOTHING
    units: Mapping[str, str] = field(default_factory=dict)

    def recognises(self, text: str) -> bool:
        """True if the text has this format's `recognise` pattern."""
        return bool(re.search(self.recognise, text, re.MULTILINE))

    def _figures_in(self, line: str, groups: Mapping[str, str]) -> list[tuple[str, Metric, str]]:
        """Returns the workload, the metric and the value's text for every figure on the line."""
        figures = []
        for figure in self.figures:
            if match := re.match(figure.line, line):
                template = figure.workload or self.workload
                workload = template.format_map(defaultdict(str, {**groups, **match.groupdict("")}))
                unit = self.units.get(match["unit"], match["unit"]) if figure.unit is None else figure.unit
                metric = Metric(figure.metric, spelling(unit), figure.better, figure.primary)
                if re.search(figure.only, workload):
                    figures.append((workload, metric, match["value"]))
        return figures

    def read(self, file: ResultFile) -> None:
        """Reads the figures of each run."""
        runs: list[ProgramRun] = []
        groups: dict[str, str] = {}
        for line_number, whole_line in file.single_spaced_lines():
            line = whole_line[:_LONGEST_RESULT]
            if match := re.match(self.start, line):
                runs.append(ProgramRun(line_number))
                groups = match.groupdict("")
            elif re.match(self.failure, line):
                file.record_error_line(line_number, line)
            for label in self.labels:
                if match := re.match(label, line):
                    groups |= match.groupdict("")
            for workload, metric, value in self._figures_in(line, groups):
                _add_figure(runs, line_number, workload, metric, file.parse_number(value, line_number))
        add_runs(file, runs)


def _add_figure(runs: list[ProgramRun], line_number: int, workload: str, metric: Metric, value: float) -> None:
    """Adds a figure to the last run, or to a new one if it cannot belong there."""
    names = [known.name for known in runs[-1].figures] if runs else []
    if not runs or metric.name in names or (names and runs[-1].workload != workload):
        runs.append(ProgramRun(line_number))
    runs[-1].workload = workload
    runs[-1].figures[metric] = value
    if metric.primary and metric.better == "higher" and value <= 0:
        runs[-1].failure = f"its {metric.name} is {value:g}, so nothing was measured"


def load() -> dict[str, LineFormat]:
    """Returns the formats by name. Their patterns are compiled only when they are used."""
    tables = tomllib.loads(files(__package__).joinpath("line_formats.toml").read_text("utf-8"))
    return {
        name: LineFormat(**{**table, "figures": [FigurePattern(**figure) for figure in table["figures"]]})
        for name, table in tables.items()
    }
