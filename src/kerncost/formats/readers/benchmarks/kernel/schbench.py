"""Reads the output of schbench, the scheduler latency benchmark."""

import re
from dataclasses import dataclass, field, replace

from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

# Before 2023 there was one histogram, named Latency.
_HEADER = re.compile(
    r"(Latency|Wakeup Latencies|Request Latencies|RPS) percentiles \(\w+\)"
    r"(?: runtime (\d{1,9}) \(s\) \((\d{1,18}) total samples\))?"
)
_PERCENTILE = re.compile(r"\*? *(\d+\.\d+)th: +(\S+)")
_PREFIXES = {"Latency": "", "Wakeup Latencies": "wakeup ", "Request Latencies": "request "}
_PERCENTILES = (50, 90, 95, 99, 99.9)
_RATE = Metric("rate", "requests/s", "higher")
_TRANSFERS = Metric("rate", "ops/s", "higher", primary=True)


@dataclass
class _SchbenchReport:
    """The histograms that were printed at one moment."""

    line: int
    is_old_layout: bool
    seconds: int | None
    samples: int
    figures: dict[Metric, float] = field(default_factory=dict)
    # The line that ends the first histogram, with its least and greatest value.
    extremes: str = ""
    # True once a line has followed that only the end of a run has.
    is_final: bool = False
    follows_another: bool = False


def recognises(text: str) -> bool:
    """True if the text has the header of a latency histogram."""
    return bool(re.search(r"Latenc(?:y|ies) percentiles \(usec\)(?: runtime |\s+\d+\.\d+th:)", text))


def _is_same_run(earlier: _SchbenchReport, later: _SchbenchReport) -> bool:
    """True if two reports are of one run."""
    if earlier.is_final or earlier.seconds is None or later.seconds is None:
        return False
    if later.seconds != earlier.seconds:
        return later.seconds > earlier.seconds
    # The last interval may end just before the run does.
    return later.samples >= earlier.samples and (earlier.follows_another or later.extremes == earlier.extremes)


def _read_line(file: ResultFile, report: _SchbenchReport, histogram: str, line_number: int, line: str) -> None:
    """Adds what a line below the header of `histogram` says to the report."""
    if (match := _PERCENTILE.match(line)) and histogram in _PREFIXES and float(match[1]) in _PERCENTILES:
        name = f"{_PREFIXES[histogram]}p{float(match[1]):g}"
        metric = Metric(name, "µs", "lower", primary=name in ("p99", "wakeup p99"))
        report.figures[metric] = file.parse_number(match[2], line_number)
    elif line.startswith(("min=", "Over=")):
        report.extremes = report.extremes or line
    elif match := re.match(r"average rps: (\S+\.\d\d)$|rps: (\S+) p95", line):
        report.figures[_RATE] = file.parse_number(match[1] or match[2], line_number)
        report.is_final = True
    elif match := re.match(r"avg worker transfer: (\S+) ops/sec", line):
        report.figures = {replace(metric, primary=False): value for metric, value in report.figures.items()}
        report.figures[_TRANSFERS] = file.parse_number(match[1], line_number)
        report.is_final = True
    elif line.startswith("final rps goal"):
        report.is_final = True


def _run_of_report(report: _SchbenchReport) -> ProgramRun:
    """Returns the run that the report ends. It has no figures if the report is cut short."""
    is_whole = report.extremes and (report.is_final or report.is_old_layout)
    name = "schbench pipe" if _TRANSFERS in report.figures else "schbench"
    return ProgramRun(report.line, name, figures=report.figures if is_whole else {})


def read(file: ResultFile) -> None:
    """Reads the last histograms of each run. schbench also prints them at intervals, and those do not count."""
    reports: list[_SchbenchReport] = []
    histogram = ""
    for line_number, line in file.stripped_lines():
        if header := _HEADER.match(line):
            histogram = header[1]
            if histogram in ("Latency", "Wakeup Latencies"):
                seconds = int(header[2]) if header[2] else None
                reports.append(_SchbenchReport(line_number, histogram == "Latency", seconds, int(header[3] or 0)))
        elif reports:
            _read_line(file, reports[-1], histogram, line_number, line)
    last_reports: list[_SchbenchReport] = []
    for report in reports:
        if last_reports and _is_same_run(last_reports[-1], report):
            report.line = last_reports.pop().line
            report.follows_another = True
        last_reports.append(report)
    add_runs(file, [_run_of_report(report) for report in last_reports])
