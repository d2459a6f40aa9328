"""Reads google/benchmark's JSON, CSV and console output."""

import csv
import re
from typing import Literal

from pydantic import Field

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.json_documents import JsonModel, NumberOrNaN, parse_documents
from kerncost.formats.readers.numbers import is_missing, is_number, read_numbers
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_CSV_HEADER = re.compile(
    r'^ *+"?name[" ]*+([,;\t])[" ]*+iterations[" ]*+\1[" ]*+real_time[" ]*+\1[" ]*+cpu_time[" ]*+\1[" ]*+time_unit',
    re.MULTILINE | re.IGNORECASE,
)
_CONSOLE_HEADER = re.compile(r"^[ \t]*+Benchmark +Time +CPU +Iterations\b", re.MULTILINE)
_CONSOLE_ROW = re.compile(r"(\S.*?) +([\d.e+]+) ([num]?s) +([\d.e+]+) [num]?s +\d+(?: .*)?")
# The user's counters follow these, and the row of a failure has none.
_FIXED_COLUMNS = 10
_RATES = {
    "bytes_per_second": Metric("bandwidth", "B/s", "higher"),
    "items_per_second": Metric("rate", "items/s", "higher"),
}


class _GoogleRow(JsonModel):
    """One repetition of a benchmark, or a statistic of its repetitions."""

    name: str
    # Old versions, the CSV and the console have only the end of the name to mark a statistic.
    run_type: Literal["iteration", "aggregate"] | None = None
    aggregate_name: str | None = None
    real_time: NumberOrNaN | None = None
    cpu_time: NumberOrNaN | None = None
    time_unit: str = "ns"
    bytes_per_second: NumberOrNaN | None = None
    items_per_second: NumberOrNaN | None = None
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False
    line: int | None = None
    # Columns of text that the user added to the CSV.
    labels: dict[str, str] = Field(default_factory=dict)


class _GoogleReport(JsonModel):
    """One JSON document."""

    benchmarks: list[_GoogleRow]


def recognises(text: str) -> bool:
    """True if the text has google/benchmark's JSON keys, or the header of its CSV or console output."""
    is_json = '"benchmarks"' in text and ('"real_time"' in text or '"mhz_per_cpu"' in text)
    return is_json or bool(_CSV_HEADER.search(text) or _CONSOLE_HEADER.search(text))


def _row_from_cells(file: ResultFile, line_number: int, titles: list[str], cells: list[str]) -> _GoogleRow:
    """Returns a row of the CSV, still without its numbers."""
    if len(cells) < min(len(titles), _FIXED_COLUMNS):
        raise file.cell_count_error(line_number, cells, titles)
    by_title = dict(zip(titles, cells, strict=False))
    user_columns = zip(titles[_FIXED_COLUMNS:], cells[_FIXED_COLUMNS:], strict=False)
    return _GoogleRow(
        name=by_title["name"],
        time_unit=by_title["time_unit"],
        line=line_number,
        error_occurred=by_title.get("error_occurred", "").lower() == "true",
        error_message=by_title.get("error_message", ""),
        labels={title: cell for title, cell in user_columns if not is_number(cell) and not is_missing(cell)},
    )


def _parse_csv(file: ResultFile) -> list[_GoogleRow]:
    """Returns the rows of the CSV, which may have been through a spreadsheet."""
    titles: list[str] = []
    delimiter = ","
    rows = []
    # The numbers are parsed together, so that one decimal mark holds for all. Each goes to a field of a row.
    number_cells = []
    destinations = []
    for line_number, line in file.lines():
        if header := _CSV_HEADER.match(line):
            delimiter = header[1]
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error as error:
            raise file.error(line_number, f"this is not valid CSV: {error}") from None
        if header:
            titles = [title.strip().lower() for title in cells]
        # Other lines describe the machine, if standard error went to the same file.
        elif titles and any(cells) and (line.startswith('"') or len(cells) >= 5):
            rows.append(_row_from_cells(file, line_number, titles, cells))
            by_title = dict(zip(titles, cells, strict=False))
            for title in ("real_time", "cpu_time", *_RATES):
                if by_title.get(title):
                    destinations.append((rows[-1], title))
                    number_cells.append((line_number, by_title[title]))
    for (row, title), (value, _) in zip(destinations, read_numbers(file, number_cells, delimiter), strict=True):
        setattr(row, title, value)
    return rows


def _parse_console_output(file: ResultFile) -> list[_GoogleRow]:
    rows = []
    for line_number, line in file.single_spaced_lines():
        if match := _CONSOLE_ROW.fullmatch(line):
            real = file.parse_number(match[2], line_number)
            cpu = file.parse_number(match[4], line_number)
            rows.append(_GoogleRow(name=match[1], real_time=real, cpu_time=cpu, time_unit=match[3], line=line_number))
        elif "ERROR OCCURRED:" in line:
            name, _, message = line.partition(" ERROR OCCURRED: ")
            rows.append(_GoogleRow(name=name, error_occurred=True, error_message=message, line=line_number))
        elif re.fullmatch(r"\S+ [\d.]+(?: [num]?s?(?: [\d.]+(?: [num]?s?)?)?)?", line) and rows:
            raise file.error(line_number, "a row needs the time, the CPU time and the iterations")
    return rows


def _run_of_row(file: ResultFile, row: _GoogleRow, name: str) -> ProgramRun:
    if row.error_occurred:
        return ProgramRun(row.line, failure=f"{name}: {row.error_message}")
    unit = units.spelling(row.time_unit)
    if units.kind(unit) != "time":
        raise file.error(row.line, f"the time_unit of {name} is {row.time_unit[:40]!r}, which is no unit of time")
    figures = {
        Metric("real", unit, "lower", primary=True): row.real_time,
        Metric("cpu", unit, "lower"): row.cpu_time,
        **{metric: getattr(row, key) for key, metric in _RATES.items()},
    }
    given = {metric: value for metric, value in figures.items() if value is not None}
    return ProgramRun(row.line, name, row.labels, given)


def _runs_of_rows(file: ResultFile, rows: list[_GoogleRow]) -> list[ProgramRun]:
    """Returns a run for each repetition. A mean counts only where its repetitions are not in the file."""
    names = {row.name for row in rows}
    runs = []
    for row in rows:
        name, statistic = _name_and_statistic(row, names)
        if row.skipped:
            file.warn("missing_values", f"{name} was skipped")
        elif statistic is None:
            runs.append(_run_of_row(file, row, name))
        elif statistic == "mean" and name not in names:
            file.warn("rounded", f"{name} has only the mean of its repetitions, which counts as one value")
            runs.append(_run_of_row(file, row, name))
    return runs


def _name_and_statistic(row: _GoogleRow, names: set[str]) -> tuple[str, str | None]:
    """Returns the benchmark's name, and the statistic if the row is one. `names` are those of all rows."""
    name, _, ending = row.name.rpartition("_")
    if row.run_type == "aggregate":
        statistic = row.aggregate_name or ending
        return row.name.removesuffix(f"_{statistic}"), statistic
    # A benchmark's own name may end in _mean too.
    has_statistics = f"{name}_mean" in names and (name in names or f"{name}_stddev" in names)
    if row.run_type is None and (has_statistics or ending in ("BigO", "RMS")):
        return name, ending
    return row.name, None


def read(file: ResultFile) -> None:
    """Reads the repetitions of each benchmark as its values, and leaves out their statistics."""
    if _CSV_HEADER.search(file.text):
        rows = _parse_csv(file)
    elif '"benchmarks"' in file.text:
        reports = parse_documents(file, _GoogleReport, "google/benchmark's JSON", among_text=True)
        rows = [row for report in reports for row in report.benchmarks]
    else:
        rows = _parse_console_output(file)
    add_runs(file, _runs_of_rows(file, rows))
