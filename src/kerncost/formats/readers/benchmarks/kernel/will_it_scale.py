"""Reads will-it-scale: the text of one test, and the table of runtest.py."""

import re

from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.numbers import is_number, read_numbers
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.readers.tables.rows import NumberedRow, read_rows
from kerncost.model.workloads import Metric

_RATE = Metric("rate", "ops/s", "higher", primary=True)
_IDLE = Metric("idle", "%", None)
_MODES = ("processes", "threads")
_TITLES = ("tasks", *_MODES, "processes_idle", "threads_idle")
_ONE_SECOND_LINE = re.compile(r"^[ \t]*+min:\d+ max:\d+ total:(\d{1,20})", re.MULTILINE)


def _has_table(text: str) -> bool:
    headers = re.findall(r"^.*processes[_ ]idle.*", text, re.MULTILINE | re.IGNORECASE)
    return any(title in header.lower() for header in headers for title in ("threads_idle", "threads idle"))


def recognises(text: str) -> bool:
    """True if the text has the header of runtest.py's table, or a test's line for one second."""
    return _has_table(text) or bool(_ONE_SECOND_LINE.search(text))


def _named_rows(file: ResultFile, rows: list[NumberedRow]) -> dict[int, dict[str, str]]:
    """Returns the cells of each row of values by title, under the number of its line."""
    titles: list[str] = []
    by_line = {}
    for line_number, cells in rows:
        words = [cell.lower().replace(" ", "_") for cell in cells]
        if set(_TITLES) <= set(words):
            titles = words
        elif titles and sum(map(is_number, cells)) > 1:
            by_line[line_number] = dict(zip(titles, cells, strict=False))
            if len(cells) > len(titles) or not set(_TITLES) <= by_line[line_number].keys():
                raise file.cell_count_error(line_number, cells, titles)
        else:
            file.warn("ignored", f"line {line_number} is not a row of the table")
    return by_line


def _runs_in_table(file: ResultFile) -> list[ProgramRun]:
    """Returns a run for each number of tasks, first with processes and then with threads."""
    rows, delimiter = read_rows(file)
    by_line = _named_rows(file, rows)
    cells = [(line_number, row[title]) for line_number, row in by_line.items() for title in _TITLES]
    numbers = iter(read_numbers(file, cells, delimiter))
    runs = []
    for line_number, row in by_line.items():
        values = {title: next(numbers)[0] for title in _TITLES}
        # The row of no tasks is only the origin of a plot.
        if not values["tasks"]:
            continue
        added_by_user = {title: cell for title, cell in row.items() if title not in (*_TITLES, "linear")}
        for mode in _MODES:
            # runtest.py writes -1 for a test that failed.
            figures = {_RATE: values[mode], _IDLE: values[f"{mode}_idle"]} if values[mode] > 0 else {}
            runs.append(ProgramRun(line_number, f"{mode} tasks={values['tasks']:g}", added_by_user, figures))
    return sorted(runs, key=lambda run: run.workload.startswith("threads"))


def _runs_in_text(file: ResultFile) -> list[ProgramRun]:
    """Returns a run for each average that a test printed."""
    runs: list[ProgramRun] = []
    totals: list[int] = []
    for line_number, line in file.stripped_lines():
        if line.startswith("testcase:"):
            runs.append(ProgramRun(line_number, line.removeprefix("testcase:")))
            totals = []
        elif line == "measurement":
            totals = []
        elif second := _ONE_SECOND_LINE.match(line):
            totals.append(int(second[1]))
        elif line.startswith("average:"):
            if not runs or runs[-1].figures:
                runs.append(ProgramRun(line_number, runs[-1].workload if runs else "will-it-scale"))
            average = runs[-1].figures[_RATE] = file.parse_number(line.removeprefix("average:"), line_number)
            if not average or average < min(totals, default=0):
                runs[-1].failure = "its average is zero, or is cut short"
    return runs


def read(file: ResultFile) -> None:
    """Reads each test, or each mode and number of tasks in a table, as a workload."""
    add_runs(file, _runs_in_table(file) if _has_table(file.text) else _runs_in_text(file))
