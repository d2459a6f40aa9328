"""will-it-scale: the text of one test, and the table of runtest.py."""

import re

from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.grid import Row, rows_of
from kerncost.formats.readers.numbers import is_number, read_numbers
from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_RATE = Metric("rate", "ops/s", "higher", primary=True)
_IDLE = Metric("idle", "%", None)
_MODES = ("processes", "threads")
_TITLES = ("tasks", *_MODES, "processes_idle", "threads_idle")
_SECOND = re.compile(r"^[ \t]*+min:\d+ max:\d+ total:(\d{1,20})", re.MULTILINE)


def _has_table(text: str) -> bool:
    headers = re.findall(r"^.*processes[_ ]idle.*", text, re.MULTILINE | re.IGNORECASE)
    return any(title in header.lower() for header in headers for title in ("threads_idle", "threads idle"))


def recognises(text: str) -> bool:
    return _has_table(text) or bool(_SECOND.search(text))


def _named_rows(reading: Reading, rows: list[Row]) -> dict[int, dict[str, str]]:
    """For each line of values, its cells by title."""
    titles: list[str] = []
    named = {}
    for line, cells in rows:
        words = [cell.lower().replace(" ", "_") for cell in cells]
        if set(_TITLES) <= set(words):
            titles = words
        elif titles and sum(map(is_number, cells)) > 1:
            named[line] = dict(zip(titles, cells, strict=False))
            if len(cells) > len(titles) or not set(_TITLES) <= named[line].keys():
                raise reading.refusal(line, f"it has {len(cells)} cells, and the header has {len(titles)}")
        else:
            reading.note("ignored", f"line {line} is no row of the table")
    return named


def _runs_in_table(reading: Reading) -> list[Run]:
    rows, delimiter = rows_of(reading)
    named = _named_rows(reading, rows)
    cells = [(line, row[title]) for line, row in named.items() for title in _TITLES]
    numbers = iter(read_numbers(reading, cells, delimiter))
    runs = []
    for line, row in named.items():
        values = {title: next(numbers)[0] for title in _TITLES}
        # The row of no tasks is only the origin of a plot.
        if not values["tasks"]:
            continue
        added_by_user = {title: cell for title, cell in row.items() if title not in (*_TITLES, "linear")}
        for mode in _MODES:
            # runtest.py writes -1 for a test that failed.
            figures = {_RATE: values[mode], _IDLE: values[f"{mode}_idle"]} if values[mode] > 0 else {}
            runs.append(Run(line, f"{mode} tasks={values['tasks']:g}", added_by_user, figures))
    return sorted(runs, key=lambda run: run.workload.startswith("threads"))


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
