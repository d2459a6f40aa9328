"""Reads netperf's classic tables, and its omni output of -k, -o and -O."""

import re
from dataclasses import replace

from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_BANNER = re.compile(
    r"^[ \t]*+(?:MIGRATED )?((?:TCP|UDP|SCTP|OMNI)\b[\w/| ]{0,40}) TEST (?:from \S+ .{0,120}?)?to (\S+)", re.MULTILINE
)
_TEST_ABBREVIATIONS = {"CONNECT/REQUEST/RESPONSE": "CRR", "REQUEST/RESPONSE": "RR", "CONNECT/CLOSE": "CC"}
_UNITS = {
    "10^0bits/s": "bit/s",
    "10^3bits/s": "kbit/s",
    "10^6bits/s": "Mbit/s",
    "10^9bits/s": "Gbit/s",
    "KBytes/s": "KiB/s",
    "MBytes/s": "MiB/s",
    "GBytes/s": "GiB/s",
    "Trans/s": "transactions/s",
    "per sec": "transactions/s",
}
_UNIT = re.compile("|".join(map(re.escape, _UNITS)))
# The omni selectors, as -k and as -o name them.
_SELECTORS = {
    "Throughput": "THROUGHPUT",
    "Throughput Units": "THROUGHPUT_UNITS",
    "Mean Latency Microseconds": "MEAN_LATENCY",
    "99th Percentile Latency Microseconds": "P99_LATENCY",
}
_LATENCIES = {"MEAN_LATENCY": Metric("latency", "µs", "lower"), "P99_LATENCY": Metric("p99", "µs", "lower")}
# Every rate has decimals, so one without them is cut short.
_DECIMAL = re.compile(r"\d+\.\d+")
_FAILURE = re.compile(r"establish.control|netperf: |recv_response|send_data: |Netperf: ")

_NumberedLines = list[tuple[int, str]]

recognises = _BANNER.search


def _rate_metric(unit: str, name: str = "rate") -> Metric:
    return Metric(name, unit, "higher", primary=True)


def _read_table(file: ResultFile, run: ProgramRun, unit: str, lines: _NumberedLines) -> None:
    """Sets a run's figures and message size from the lines below a classic header."""
    rows = [(line_number, line.split()) for line_number, line in lines if re.fullmatch(r"\d[\d.\s-]*", line)]
    # For each metric, its row and column.
    if run.workload == "UDP_STREAM":
        size_columns = slice(1, 2)
        positions = {_rate_metric(unit): (1, 3), Metric("sent", unit, "higher"): (0, 5)}
    elif run.workload.endswith(("RR", "CC")):
        size_columns = slice(2, 4)
        positions = {_rate_metric(unit): (0, 5)}
    else:
        size_columns = slice(2, 3)
        positions = {_rate_metric(unit): (0, 4)}
    for metric, (row, column) in positions.items():
        if row < len(rows):
            line_number, cells = rows[row]
            if column < len(cells) and _DECIMAL.fullmatch(cells[column]):
                run.figures[metric] = file.parse_number(cells[column], line_number)
    if rows:
        _, first_cells = rows[0]
        run.parameters["size"] = ",".join(first_cells[size_columns])


def _parse_selectors(lines: _NumberedLines) -> dict[str, tuple[int, str]]:
    """Returns the omni output by selector: the number of its line, and its text."""
    selected: dict[str, tuple[int, str]] = {}
    titles: list[str] = []
    for line_number, line in lines:
        cells = line.split(",")
        if match := re.fullmatch(r"([A-Z\d_]+)=(.*)", line):
            selected.setdefault(match[1], (line_number, match[2]))
        elif _SELECTORS.keys() & set(cells):
            titles = [_SELECTORS.get(cell, cell) for cell in cells]
        elif len(cells) == len(titles) and not selected:
            selected = {title: (line_number, cell) for title, cell in zip(titles, cells, strict=True)}
        elif match := re.fullmatch(rf"(?:[\d.]+\s+)*?(\d+\.\d+)\s+({_UNIT.pattern})(?:\s.*)?", line):
            selected = {"THROUGHPUT": (line_number, match[1]), "THROUGHPUT_UNITS": (line_number, match[2])}
    return selected


def _read_omni(file: ResultFile, run: ProgramRun, lines: _NumberedLines) -> None:
    """Sets a run's figures from omni output. Without a throughput, the first latency is the primary metric."""
    selected = _parse_selectors(lines)
    metrics = dict(_LATENCIES)
    if "THROUGHPUT" in selected:
        unit = _UNITS.get(selected.get("THROUGHPUT_UNITS", (0, ""))[1], "")
        metrics["THROUGHPUT"] = _rate_metric(unit, "sent" if run.workload == "UDP_STREAM" else "rate")
        if not _DECIMAL.fullmatch(selected["THROUGHPUT"][1]):
            return
    elif first := next((key for key in metrics if key in selected), None):
        metrics[first] = replace(metrics[first], primary=True)
    for key, (line_number, text) in selected.items():
        # -1 stands for a figure that was not measured.
        if key in metrics and (value := file.parse_number(text, line_number)) >= 0:
            run.figures[metrics[key]] = value


def _parse_run(file: ResultFile, first_line: int, banner: re.Match[str], lines: _NumberedLines) -> ProgramRun:
    """Returns the run that a banner and the lines below it report."""
    test = banner[1].upper().replace(" UNIDIRECTIONAL SEND", " STREAM")
    for words, short in _TEST_ABBREVIATIONS.items():
        test = test.replace(words, short)
    run = ProgramRun(first_line, "_".join(test.split()), {"host": banner[2]})
    if burst := re.search(r"first burst (\d+)", banner.string):
        run.parameters["burst"] = burst[1]
    for index, (_, line) in enumerate(lines):
        if "secs" in line and (unit := _UNIT.search(line)):
            _read_table(file, run, _UNITS[unit[0]], lines[index + 1 :])
            break
    else:
        _read_omni(file, run, lines)
    if not run.figures and lines and _DECIMAL.fullmatch(lines[0][1]):
        # With -v 0 the figure has no unit, and may be a rate or a service demand.
        run.figures[Metric("value", "", None, primary=True)] = file.parse_number(lines[0][1], lines[0][0])
    if any(metric.primary and not value for metric, value in run.figures.items()):
        run.failure = "nothing arrived"
    return run


def read(file: ResultFile) -> None:
    """Reads each run, with its test as the workload. The primary metric is the rate that arrived."""
    sections: list[tuple[int, re.Match[str], _NumberedLines]] = []
    for line_number, line in file.stripped_lines():
        if banner := _BANNER.match(line):
            sections.append((line_number, banner, []))
        elif _FAILURE.match(line):
            file.record_error_line(line_number, line)
        elif sections and line:
            sections[-1][2].append((line_number, line))
    add_runs(file, [_parse_run(file, *section) for section in sections])
