"""netperf: its classic tables, and the omni output of -k, -o and -O. The rate is what arrived."""

import re
from dataclasses import replace

from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_BANNER = re.compile(
    r"^[ \t]*+(?:MIGRATED )?((?:TCP|UDP|SCTP|OMNI)\b[\w/| ]{0,40}) TEST (?:from \S+ .{0,120}?)?to (\S+)", re.MULTILINE
)
_WORDS_OF_TESTS = {"CONNECT/REQUEST/RESPONSE": "CRR", "REQUEST/RESPONSE": "RR", "CONNECT/CLOSE": "CC"}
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

_Lines = list[tuple[int, str]]

recognises = _BANNER.search


def _rate(unit: str, name: str = "rate") -> Metric:
    return Metric(name, unit, "higher", primary=True)


def _read_table(reading: Reading, run: Run, unit: str, lines: _Lines) -> None:
    """From the lines below a classic header."""
    rows = [(number, line.split()) for number, line in lines if re.fullmatch(r"\d[\d.\s-]*", line)]

    def figure(row: int, column: int) -> float | None:
        if row >= len(rows) or column >= len(rows[row][1]) or not _DECIMAL.fullmatch(rows[row][1][column]):
            return None
        return reading.number(rows[row][1][column], rows[row][0])

    if run.workload == "UDP_STREAM":
        sizes, figures = slice(1, 2), {_rate(unit): figure(1, 3), Metric("sent", unit, "higher"): figure(0, 5)}
    elif run.workload.endswith(("RR", "CC")):
        sizes, figures = slice(2, 4), {_rate(unit): figure(0, 5)}
    else:
        sizes, figures = slice(2, 3), {_rate(unit): figure(0, 4)}
    run.figures = {metric: value for metric, value in figures.items() if value is not None}
    if rows:
        run.parameters["size"] = ",".join(rows[0][1][sizes])


def _selected(lines: _Lines) -> dict[str, tuple[int, str]]:
    """The omni output by selector, with the number of its line."""
    found: dict[str, tuple[int, str]] = {}
    titles: list[str] = []
    for number, line in lines:
        cells = line.split(",")
        if match := re.fullmatch(r"([A-Z\d_]+)=(.*)", line):
            found.setdefault(match[1], (number, match[2]))
        elif _SELECTORS.keys() & set(cells):
            titles = [_SELECTORS.get(cell, cell) for cell in cells]
        elif len(cells) == len(titles) and not found:
            found = {title: (number, cell) for title, cell in zip(titles, cells, strict=True)}
        elif match := re.fullmatch(rf"(?:[\d.]+\s+)*?(\d+\.\d+)\s+({_UNIT.pattern})(?:\s.*)?", line):
            found = {"THROUGHPUT": (number, match[1]), "THROUGHPUT_UNITS": (number, match[2])}
    return found


def _read_omni(reading: Reading, run: Run, lines: _Lines) -> None:
    selected = _selected(lines)
    metrics = dict(_LATENCIES)
    if "THROUGHPUT" in selected:
        unit = _UNITS.get(selected.get("THROUGHPUT_UNITS", (0, ""))[1], "")
        metrics["THROUGHPUT"] = _rate(unit, "sent" if run.workload == "UDP_STREAM" else "rate")
        if not _DECIMAL.fullmatch(selected["THROUGHPUT"][1]):
            return
    elif first := next((key for key in metrics if key in selected), None):
        metrics[first] = replace(metrics[first], primary=True)
    for key, (number, text) in selected.items():
        # -1 stands for a figure that was not measured.
        if key in metrics and (value := reading.number(text, number)) >= 0:
            run.figures[metrics[key]] = value


def _run_of(reading: Reading, start: int, banner: re.Match[str], lines: _Lines) -> Run:
    test = banner[1].upper().replace(" UNIDIRECTIONAL SEND", " STREAM")
    for words, short in _WORDS_OF_TESTS.items():
        test = test.replace(words, short)
    run = Run(start, "_".join(test.split()), {"host": banner[2]})
    if burst := re.search(r"first burst (\d+)", banner.string):
        run.parameters["burst"] = burst[1]
    for index, (_, line) in enumerate(lines):
        if "secs" in line and (unit := _UNIT.search(line)):
            _read_table(reading, run, _UNITS[unit[0]], lines[index + 1 :])
            break
    else:
        _read_omni(reading, run, lines)
    if not run.figures and lines and _DECIMAL.fullmatch(lines[0][1]):
        # With -v 0 the figure has no unit, and may be a rate or a service demand.
        run.figures[Metric("value", "", None, primary=True)] = reading.number(lines[0][1], lines[0][0])
    if any(metric.primary and not value for metric, value in run.figures.items()):
        run.failure = "nothing arrived"
    return run


def read(reading: Reading) -> None:
    sections: list[tuple[int, re.Match[str], _Lines]] = []
    for number, line in reading.stripped_lines():
        if banner := _BANNER.match(line):
            sections.append((number, banner, []))
        elif _FAILURE.match(line):
            reading.note_failure(f"line {number}: {line[:100]}")
        elif sections and line:
            sections[-1][2].append((number, line))
    add_runs(reading, [_run_of(reading, *section) for section in sections])
