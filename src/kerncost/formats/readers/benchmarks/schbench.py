"""schbench. It prints its histograms at intervals and again at the end; only the last of a run count."""

import re
from dataclasses import dataclass, field, replace

from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.reading import Reading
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
class _Report:
    """The histograms that were printed at one moment."""

    line: int
    is_old_layout: bool
    seconds: int | None
    samples: int
    figures: dict[Metric, float] = field(default_factory=dict)
    # The line that ends the first histogram, with its least and greatest value.
    extremes: str = ""
    # Whether a line that only the end of a run has came after it.
    is_final: bool = False
    follows_another: bool = False


def recognises(text: str) -> bool:
    return bool(re.search(r"Latenc(?:y|ies) percentiles \(usec\)(?: runtime |\s+\d+\.\d+th:)", text))


def _continues(earlier: _Report, later: _Report) -> bool:
    """Whether two reports are of one run."""
    if earlier.is_final or earlier.seconds is None or later.seconds is None:
        return False
    if later.seconds != earlier.seconds:
        return later.seconds > earlier.seconds
    # The last interval may end just before the run does.
    return later.samples >= earlier.samples and (earlier.follows_another or later.extremes == earlier.extremes)


def _read_line(reading: Reading, report: _Report, histogram: str, number: int, line: str) -> None:
    if (match := _PERCENTILE.match(line)) and histogram in _PREFIXES and float(match[1]) in _PERCENTILES:
        name = f"{_PREFIXES[histogram]}p{float(match[1]):g}"
        metric = Metric(name, "µs", "lower", primary=name in ("p99", "wakeup p99"))
        report.figures[metric] = reading.number(match[2], number)
    elif line.startswith(("min=", "Over=")):
        report.extremes = report.extremes or line
    elif match := re.match(r"average rps: (\S+\.\d\d)$|rps: (\S+) p95", line):
        report.figures[_RATE], report.is_final = reading.number(match[1] or match[2], number), True
    elif match := re.match(r"avg worker transfer: (\S+) ops/sec", line):
        report.figures = {replace(metric, primary=False): value for metric, value in report.figures.items()}
        report.figures[_TRANSFERS], report.is_final = reading.number(match[1], number), True
    elif line.startswith("final rps goal"):
        report.is_final = True


def _run_of(report: _Report) -> Run:
    is_whole = report.extremes and (report.is_final or report.is_old_layout)
    name = "schbench pipe" if _TRANSFERS in report.figures else "schbench"
    return Run(report.line, name, figures=report.figures if is_whole else {})


def read(reading: Reading) -> None:
    reports: list[_Report] = []
    histogram = ""
    for number, line in reading.stripped_lines():
        if header := _HEADER.match(line):
            histogram = header[1]
            if histogram in ("Latency", "Wakeup Latencies"):
                seconds = int(header[2]) if header[2] else None
                reports.append(_Report(number, histogram == "Latency", seconds, int(header[3] or 0)))
        elif reports:
            _read_line(reading, reports[-1], histogram, number, line)
    last_reports: list[_Report] = []
    for report in reports:
        if last_reports and _continues(last_reports[-1], report):
            report.line, report.follows_another = last_reports.pop().line, True
        last_reports.append(report)
    add_runs(reading, [_run_of(report) for report in last_reports])
