"""Reads the output of redis-benchmark: the full report, -q and --csv."""

import re

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.numbers import read_numbers
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.readers.tables.rows import read_rows
from kerncost.model.workloads import Metric

_RATE = Metric("rate", "requests/s", "higher", primary=True)
_LATENCIES = {"avg": Metric("latency", "ms", "lower"), "p99": Metric("p99", "ms", "lower")}
_HEADER = re.compile(r"^(?=.*\brps\b)(?=.*\btest\b).*latency[_ ]ms", re.MULTILINE | re.IGNORECASE)
# Old versions print no header.
_BARE_ROW = re.compile(r'"([^"]*)","([^"]*)"')
_RATE_IN_TEXT = re.compile(r"\d requests per second[ \t]*(?:$|,)", re.MULTILINE)
_COMMANDS = "PING_INLINE|PING_M?BULK|SET|GET|INCR|[LR]PUSH|[LR]POP|SADD"


def recognises(text: str) -> bool:
    """True if the text has the header or first row of the CSV, or a rate in requests per second."""
    is_bare = re.match(rf'"(?:{_COMMANDS})","[\d.]+"$', text, re.MULTILINE)
    return bool(is_bare or _HEADER.search(text) or _RATE_IN_TEXT.search(text))


def _read_table(file: ResultFile) -> None:
    """Reads the CSV as any table is read, since it may have been through a spreadsheet."""
    rows, delimiter = read_rows(file)
    titles: list[str] = []
    # The test and metric of each cell.
    labels = []
    cells = []
    for line_number, row in rows:
        words = [re.sub(r"[_ ]latency[_ ]ms$", "", cell.lower()) for cell in row]
        if {"test", "rps"} <= set(words):
            titles = words
        elif titles and len(row) != len(titles):
            raise file.cell_count_error(line_number, row, titles)
        elif titles:
            by_title = dict(zip(titles, row, strict=True))
            for title, metric in {"rps": _RATE, **_LATENCIES}.items():
                if title in by_title:
                    labels.append((by_title["test"], metric))
                    cells.append((line_number, by_title[title]))
    for (name, metric), (value, unit) in zip(labels, read_numbers(file, cells, delimiter), strict=True):
        file.add_values(name, metric, [value * units.factor(unit, metric.unit)])


def _parse_latencies(file: ResultFile, line_number: int, titles: list[str], cells: list[str]) -> dict[Metric, float]:
    if len(cells) != len(titles):
        raise file.error(line_number, f"it has {len(cells)} latencies, and the header has {len(titles)}")
    by_title = dict(zip(titles, cells, strict=True))
    return {
        metric: file.parse_number(by_title[title], line_number)
        for title, metric in _LATENCIES.items()
        if title in by_title
    }


def _read_report_line(file: ResultFile, run: ProgramRun, line_number: int, line: str) -> None:
    """Adds a line's count of requests, number of clients or payload size to the run."""
    if match := re.match(r"(\d+) requests completed in", line):
        run.figures[Metric("requests", "requests", None)] = file.parse_number(match[1], line_number)
    elif match := re.match(r"(\d+) (?:parallel (clients)|bytes (payload))", line):
        run.parameters[match[2] or match[3]] = match[1]


def _read_text(file: ResultFile) -> None:
    runs: list[ProgramRun] = []
    titles: list[str] = []
    for line_number, line in file.stripped_lines():
        if match := _BARE_ROW.fullmatch(line):
            runs.append(ProgramRun(line_number, match[1], figures={_RATE: file.parse_number(match[2], line_number)}))
        elif titles and line:
            runs[-1].figures |= _parse_latencies(file, line_number, titles, line.split())
            titles = []
        elif match := re.fullmatch(r"====== (.*) ======", line):
            runs.append(ProgramRun(line_number, match[1]))
        elif match := re.match(r"(?:throughput summary: |(.{1,200}): )?(\S+) requests per second", line):
            if match[1] or not runs:
                runs.append(ProgramRun(line_number, match[1] or ""))
            elif runs[-1].has_result:
                runs.append(ProgramRun(line_number, runs[-1].workload))
            runs[-1].figures[_RATE] = file.parse_number(match[2], line_number)
        elif runs and line.split()[:2] == ["avg", "min"]:
            titles = line.split()
        elif re.match(r'Error\b|ERROR|Could not connect|"', line):
            file.record_error_line(line_number, line)
        elif runs:
            _read_report_line(file, runs[-1], line_number, line)
    add_runs(file, runs)


def read(file: ResultFile) -> None:
    """Reads each test, such as GET, as a workload."""
    if _HEADER.search(file.text):
        _read_table(file)
    else:
        _read_text(file)
