"""redis-benchmark: the full report, -q and --csv."""

import re

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.grid import rows_of
from kerncost.formats.readers.numbers import read_numbers
from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_RATE = Metric("rate", "requests/s", "higher", primary=True)
_LATENCIES = {"avg": Metric("latency", "ms", "lower"), "p99": Metric("p99", "ms", "lower")}
_HEADER = re.compile(r"^(?=.*\brps\b)(?=.*\btest\b).*latency[_ ]ms", re.MULTILINE | re.IGNORECASE)
# Old versions print no header.
_BARE_ROW = re.compile(r'"([^"]*)","([^"]*)"')
_COMMANDS = "PING_INLINE|PING_M?BULK|SET|GET|INCR|[LR]PUSH|[LR]POP|SADD"


def recognises(text: str) -> bool:
    is_bare = re.match(rf'"(?:{_COMMANDS})","[\d.]+"$', text, re.MULTILINE)
    return bool(
        is_bare or _HEADER.search(text) or re.search(r"\d requests per second[ \t]*(?:$|,)", text, re.MULTILINE)
    )


def _read_table(reading: Reading) -> None:
    """As any table, since it may have been through a spreadsheet."""
    (rows, delimiter), titles, places, cells = rows_of(reading), list[str](), [], []
    for line, row in rows:
        words = [re.sub(r"[_ ]latency[_ ]ms$", "", cell.lower()) for cell in row]
        if {"test", "rps"} <= set(words):
            titles = words
        elif titles and len(row) != len(titles):
            raise reading.refusal(line, f"it has {len(row)} cells, and the header has {len(titles)}")
        elif titles:
            named = dict(zip(titles, row, strict=True))
            for title, metric in {"rps": _RATE, **_LATENCIES}.items():
                if title in named:
                    places.append((named["test"], metric))
                    cells.append((line, named[title]))
    for (name, metric), (value, unit) in zip(places, read_numbers(reading, cells, delimiter), strict=True):
        reading.add(name, metric, [value * units.factor(unit, metric.unit)])


def _latencies(reading: Reading, number: int, titles: list[str], cells: list[str]) -> dict[Metric, float]:
    if len(cells) != len(titles):
        raise reading.refusal(number, f"it has {len(cells)} latencies, and the header has {len(titles)}")
    named = dict(zip(titles, cells, strict=True))
    return {metric: reading.number(named[title], number) for title, metric in _LATENCIES.items() if title in named}


def _read_report_line(reading: Reading, run: Run, number: int, line: str) -> None:
    if match := re.match(r"(\d+) requests completed in", line):
        run.figures[Metric("requests", "requests", None)] = reading.number(match[1], number)
    elif match := re.match(r"(\d+) (?:parallel (clients)|bytes (payload))", line):
        run.parameters[match[2] or match[3]] = match[1]


def _read_text(reading: Reading) -> None:
    runs: list[Run] = []
    titles: list[str] = []
    for number, line in reading.stripped_lines():
        if match := _BARE_ROW.fullmatch(line):
            runs.append(Run(number, match[1], figures={_RATE: reading.number(match[2], number)}))
        elif titles and line:
            runs[-1].figures |= _latencies(reading, number, titles, line.split())
            titles = []
        elif match := re.fullmatch(r"====== (.*) ======", line):
            runs.append(Run(number, match[1]))
        elif match := re.match(r"(?:throughput summary: |(.{1,200}): )?(\S+) requests per second", line):
            if match[1] or not runs or runs[-1].has_result:
                runs.append(Run(number, match[1] or (runs[-1].workload if runs else "")))
            runs[-1].figures[_RATE] = reading.number(match[2], number)
        elif runs and line.split()[:2] == ["avg", "min"]:
            titles = line.split()
        elif re.match(r'Error\b|ERROR|Could not connect|"', line):
            reading.note_failure(f"line {number}: {line[:100]}")
        elif runs:
            _read_report_line(reading, runs[-1], number, line)
    add_runs(reading, runs)


def read(reading: Reading) -> None:
    if _HEADER.search(reading.text):
        _read_table(reading)
    else:
        _read_text(reading)
