"""Reads the output of sysbench: cpu, memory, threads, mutex, fileio and the OLTP scripts."""

import re
from dataclasses import dataclass, field, replace

from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

# The options that the report states, and how each appears in the workload's name.
_OPTIONS = {
    r"Number of threads: (\d+)": "threads={}",
    r"(?:Prime numbers limit|Maximum prime number checked in CPU test): (\d+)": "prime={}",
    r"(?:[Bb]lock size:?|Memory block size:) (\S+)$": "block={}",
    r"(?:operation|scope|Memory operations type|Memory scope type): (\w+)$": "{}",
    r"Doing ((?:random|sequential) .*) test$": "{}",
    r"(\S+) total file size": "size={}",
    r"Extra file open flags: (?!\(none\)|0$)(.+)": "flags={}",
    r"Target transaction rate: (\d+)": "rate={}",
}
_FIELDS = {
    "cpu": r"events per second: (\S+\.\d\d)$",
    "transactions": r"transactions: \d+ \((\S+) per sec",
    "queries": r"queries: \d+ \((\S+) per sec",
    "errors": r"ignored errors: \d+ \((\S+) per sec",
    "read queries": r"read: (\d+)$",
    "write queries": r"write: (\d+)$",
    "operations": r"(?:Total operations|Operations performed): \d+ \( ?(\S+) (?:per second|ops/sec)\)",
    "memory": r"\S+ Mi?B transferred \((\S+) Mi?B/sec\)",
    "reads": r"(?:reads/s: |read: IOPS=)(\S+\.\d\d)\b",
    "writes": r"(?:writes/s: |write: IOPS=)(\S+\.\d\d)\b",
    "fsyncs": r"(?:fsyncs/s: |fsync: IOPS=)(\S+\.\d\d)\b",
    "read": r"(?:read, MiB/s:|read: IOPS=\S+) (\S+\.\d\d)\b",
    "written": r"(?:written, MiB/s:|write: IOPS=\S+) (\S+\.\d\d)\b",
    "time": r"(?:total time|time elapsed): (\S+)s$",
    "events": r"total number of events: (\d+)$",
    "latency": r"avg: (\d+\.\d\d)(?:ms)?$",
    "p95": r"(?:95th|approx\. 95) percentile: (\d+\.\d\d)(?:ms)?$",
    "p99": r"(?:99th|approx\. 99) percentile: (\d+\.\d\d)(?:ms)?$",
}
_TIME = Metric("time", "s", "lower")
_SECONDARY = [
    Metric("queries", "queries/s", "higher"),
    Metric("operations", "ops/s", "higher"),
    Metric("reads", "ops/s", "higher"),
    Metric("writes", "ops/s", "higher"),
    Metric("fsyncs", "ops/s", "higher"),
    Metric("read", "MiB/s", "higher"),
    Metric("written", "MiB/s", "higher"),
    Metric("latency", "ms", "lower"),
    Metric("p95", "ms", "lower"),
    Metric("p99", "ms", "lower"),
]


@dataclass
class _SysbenchReport:
    """The options and figures that sysbench printed for one run."""

    line: int
    options: list[str] = field(default_factory=list)
    fields: dict[str, float] = field(default_factory=dict)
    failure: str | None = None
    # A checkpoint resets the count of events, but not the time.
    earlier_events: float = 0
    in_checkpoint: bool = False
    has_ended: bool = False


def recognises(text: str) -> bool:
    """True if the text has the start or the end of sysbench's report."""
    is_report = "total number of events:" in text and "Threads fairness:" in text
    return is_report or "Running the test with following options:" in text


def _rate_metric(unit: str) -> Metric:
    return Metric("rate", unit, "higher", primary=True)


def _test_and_result(report: _SysbenchReport) -> tuple[str, dict[Metric, float]]:
    """Returns the test's name, which the report does not state, and its main figures.

    The name is empty if the fields do not tell it, and there are no figures if the report is cut short.
    """
    fields = report.fields
    if "cpu" in fields:
        return "cpu", {_rate_metric("events/s"): fields["cpu"]}
    if "transactions" in fields:
        # The queries tell a part of the script's name.
        kinds = "/".join(kind for kind in ("read", "write") if fields.get(f"{kind} queries"))
        script = f"oltp single {kinds}" if fields.get("queries") == fields["transactions"] else f"oltp {kinds}"
        return script, {_rate_metric("tps"): fields["transactions"]}
    if "memory" in fields:
        return "memory", {_rate_metric("MiB/s"): fields["memory"]}
    if "reads" in fields and "writes" in fields:
        return "fileio", {_rate_metric("IOPS"): fields["reads"] + fields["writes"]}
    # The latency comes after the count of events, so with it the count is not cut short.
    if not (fields.get("time") and "events" in fields and "latency" in fields):
        return "", {}
    events = report.earlier_events + fields["events"]
    # In the mutex test, all the work of a thread is one event.
    if f"threads={events:.0f}" in report.options:
        return "mutex", {replace(_TIME, primary=True): fields["time"]}
    return "", {_rate_metric("events/s"): events / fields["time"], _TIME: fields["time"]}


def _run_of_report(report: _SysbenchReport) -> ProgramRun:
    test, figures = ("", {}) if report.in_checkpoint else _test_and_result(report)
    failure = report.failure
    if figures and not all(figures.values()):
        failure = failure or "it did no work"
    # A zero is an operation that the test does not make, or a latency below the two decimals that are printed.
    figures |= {metric: report.fields[metric.name] for metric in _SECONDARY if report.fields.get(metric.name)}
    if "errors" in report.fields:
        figures[Metric("errors", "errors/s", "lower")] = report.fields["errors"]
    return ProgramRun(report.line, " ".join(["sysbench", test, *report.options]), figures=figures, failure=failure)


def _read_line(file: ResultFile, report: _SysbenchReport, line_number: int, line: str) -> None:
    """Adds what one line says to the report."""
    if line.startswith("FATAL:"):
        report.failure = report.failure or line
    elif line.endswith("Checkpoint report:"):
        report.in_checkpoint = True
        file.warn(
            "ignored", f"line {line_number}: a checkpoint is no run, and the last report covers only what follows"
        )
    elif line.startswith("execution time (avg"):
        if report.in_checkpoint:
            report.earlier_events += report.fields.get("events", 0)
            report.fields = {}
        report.has_ended = not report.in_checkpoint
        report.in_checkpoint = False
    for pattern, label in _OPTIONS.items():
        if match := re.match(pattern, line):
            report.options.append(label.format(match[1]))
    for name, pattern in _FIELDS.items():
        if match := re.match(pattern, line):
            report.fields[name] = file.parse_number(match[1], line_number)


def _is_result(line: str) -> bool:
    """True if the line has a figure or a fatal error. With --verbosity=2, such a line is the first of its report."""
    return line.startswith("FATAL:") or any(re.match(pattern, line) for pattern in _FIELDS.values())


def read(file: ResultFile) -> None:
    """Reads each report as a run. Its test and options name the workload."""
    reports: list[_SysbenchReport] = []
    for line_number, line in file.single_spaced_lines():
        is_open = bool(reports) and not reports[-1].has_ended
        if line.startswith("Number of threads:") or (not is_open and _is_result(line)):
            reports.append(_SysbenchReport(line_number))
        if reports and not reports[-1].has_ended:
            _read_line(file, reports[-1], line_number, line)
    add_runs(file, [_run_of_report(report) for report in reports])
