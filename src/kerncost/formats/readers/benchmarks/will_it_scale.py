"""will-it-scale: the text of one test, and the table of runtest.py."""

import re

from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.grid import rows_of
from kerncost.formats.readers.numbers import read_numbers
from kerncost.formats.readers.reading import Reading
from kerncost.model import Metric

_RATE = Metric("rate", "ops/s", "higher", primary=True)
_IDLE = Metric("idle", "%", None)
_TITLES = {"tasks", "processes", "processes_idle", "threads", "threads_idle", "linear"}
_SECOND = re.compile(r"^[ \t]*+min:\d+ max:\d+ total:(\d{1,20})", re.MULTILINE)


def _has_table(text: str) -> bool:
    """A table with further columns is the user's own."""
    headers = re.findall(r"^.*processes_idle.*", text, re.MULTILINE | re.IGNORECASE)
    return any(set(re.findall(r"\w+", header.lower())) == _TITLES for header in headers)


def recognises(text: str) -> bool:
    return _has_table(text) or bool(_SECOND.search(text))


def _runs_in_table(reading: Reading) -> list[Run]:
    rows, delimiter = rows_of(reading)
    titles: list[str] = []
    places, cells = [], []
    for line, row in rows:
        if {cell.lower() for cell in row} == _TITLES:
            titles = [cell.lower() for cell in row]
        elif titles and len(row) == len(titles):
            places += [(line, title) for title in titles]
            cells += [(line, cell) for cell in row]
        elif titles and row[0][:1].isdigit():
            raise reading.refusal(line, f"it has {len(row)} cells, and the header has {len(titles)}")
        else:
            reading.note("ignored", f"line {line} is no row of the table")
    by_line: dict[int, dict[str, float]] = {}
    for (line, title), (value, _) in zip(places, read_numbers(reading, cells, delimiter), strict=True):
        by_line.setdefault(line, {})[title] = value
    runs = []
    for mode in ("processes", "threads"):
        # The row of no tasks is only the origin of a plot.
        for line, values in ((line, values) for line, values in by_line.items() if values["tasks"]):
            # runtest.py writes -1 for a test that failed.
            figures = {_RATE: values[mode], _IDLE: values[f"{mode}_idle"]} if values[mode] > 0 else {}
            runs.append(Run(line, f"{mode} tasks={values['tasks']:g}", figures=figures))
    return runs


def _runs_in_text(reading: Reading) -> list[Run]:
    runs: list[Run] = []
    totals: list[int] = []
    for number, line in reading.stripped_lines():
        if line.startswith("testcase:"):
            runs.append(Run(number, line.removeprefix("testcase:")))
            totals = []
        elif line == "measurement":
            totals = []
        elif second := _SECOND.match(line):
            totals.append(int(second[1]))
        elif line.startswith("average:"):
            if not runs or runs[-1].figures:
                runs.append(Run(number, runs[-1].workload if runs else "will-it-scale"))
            average = runs[-1].figures[_RATE] = reading.number(line.removeprefix("average:"), number)
            if not average or average < min(totals, default=0):
                runs[-1].failure = "its average is zero, or is cut short"
    return runs


def read(reading: Reading) -> None:
    add_runs(reading, _runs_in_table(reading) if _has_table(reading.text) else _runs_in_text(reading))
