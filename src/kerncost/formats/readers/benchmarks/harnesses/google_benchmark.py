"""google/benchmark's JSON, CSV and console output. Its repetitions are the values, and its statistics are not."""

import csv
import re
from typing import Literal

from pydantic import Field

from kerncost.formats import units
from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.json_text import Document, NumberOrNaN, documents
from kerncost.formats.readers.numbers import is_missing, is_number, read_numbers
from kerncost.formats.readers.reading import Reading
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


class _Row(Document):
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


class _Report(Document):
    benchmarks: list[_Row]


def _is_json(text: str) -> bool:
    return '"benchmarks"' in text and ('"real_time"' in text or '"mhz_per_cpu"' in text)


def recognises(text: str) -> bool:
    return _is_json(text) or bool(_CSV_HEADER.search(text) or _CONSOLE_HEADER.search(text))


def _csv_rows(reading: Reading) -> list[_Row]:
    titles: list[str] = []
    delimiter, rows = ",", []
    places, cells = [], []
    for number, line in reading.lines():
        if header := _CSV_HEADER.match(line):
            delimiter = header[1]
        try:
            written = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error as error:
            raise reading.refusal(number, f"this is not valid CSV: {error}") from None
        named = dict(zip(titles, written, strict=False))
        if header:
            titles = [title.strip().lower() for title in written]
        # Other lines describe the machine, if standard error went to the same file.
        elif titles and any(written) and (line.startswith('"') or len(written) >= 5):
            if len(written) < min(len(titles), _FIXED_COLUMNS):
                raise reading.refusal(number, f"it has {len(written)} cells, and the header has {len(titles)}")
            row = _Row(name=named["name"], time_unit=named["time_unit"], line=number)
            row.error_occurred = named.get("error_occurred", "").lower() == "true"
            row.error_message = named.get("error_message", "")
            added = zip(titles[_FIXED_COLUMNS:], written[_FIXED_COLUMNS:], strict=False)
            row.labels = {title: cell for title, cell in added if not is_number(cell) and not is_missing(cell)}
            rows.append(row)
            for title in ("real_time", "cpu_time", *_RATES):
                if named.get(title):
                    places.append((row, title))
                    cells.append((number, named[title]))
    for (row, title), (value, _) in zip(places, read_numbers(reading, cells, delimiter), strict=True):
        setattr(row, title, value)
    return rows


def _console_rows(reading: Reading) -> list[_Row]:
    rows = []
    for number, written in reading.lines():
        line = " ".join(written.split())
        if match := _CONSOLE_ROW.fullmatch(line):
            real, cpu = reading.number(match[2], number), reading.number(match[4], number)
            rows.append(_Row(name=match[1], real_time=real, cpu_time=cpu, time_unit=match[3], line=number))
        elif "ERROR OCCURRED:" in line:
            name, _, message = line.partition(" ERROR OCCURRED: ")
            rows.append(_Row(name=name, error_occurred=True, error_message=message, line=number))
        elif re.fullmatch(r"\S+ [\d.]+(?: [num]?s?(?: [\d.]+(?: [num]?s?)?)?)?", line) and rows:
            raise reading.refusal(number, "a row needs the time, the CPU time and the iterations")
    return rows


def _run_of(reading: Reading, row: _Row, name: str) -> Run:
    if row.error_occurred:
        return Run(row.line, failure=f"{name}: {row.error_message}")
    unit = units.spelling(row.time_unit)
    if units.kind(unit) != "time":
        raise reading.refusal(row.line, f"the time_unit of {name} is {row.time_unit[:40]!r}, which is no unit of time")
    figures = {
        Metric("real", unit, "lower", primary=True): row.real_time,
        Metric("cpu", unit, "lower"): row.cpu_time,
        **{metric: getattr(row, key) for key, metric in _RATES.items()},
    }
    return Run(row.line, name, row.labels, {metric: value for metric, value in figures.items() if value is not None})


def _runs_of(reading: Reading, rows: list[_Row]) -> list[Run]:
    names = {row.name for row in rows}
    runs = []
    for row in rows:
        name, statistic = row.name, None
        if row.run_type == "aggregate":
            statistic = row.aggregate_name or name.rpartition("_")[2]
            name = name.removesuffix(f"_{statistic}")
        elif row.run_type is None:
            name, statistic = _statistic_by_name(row, names)
        if row.skipped:
            reading.note("missing_values", f"{name} was skipped")
        elif statistic is None:
            runs.append(_run_of(reading, row, name))
        elif statistic == "mean" and name not in names:
            reading.note("rounded", f"{name} has only the mean of its repetitions, which counts as one value")
            runs.append(_run_of(reading, row, name))
    return runs


def _statistic_by_name(row: _Row, names: set[str]) -> tuple[str, str | None]:
    """The benchmark and the statistic, if the row is one. A benchmark's own name may end in _mean too."""
    name, _, ending = row.name.rpartition("_")
    has_statistics = f"{name}_mean" in names and (name in names or f"{name}_stddev" in names)
    if has_statistics or ending in ("BigO", "RMS"):
        return name, ending
    return row.name, None


def read(reading: Reading) -> None:
    if _CSV_HEADER.search(reading.text):
        rows = _csv_rows(reading)
    elif '"benchmarks"' in reading.text:
        reports = documents(reading, _Report, "google/benchmark's JSON", among_text=True)
        rows = [row for report in reports for row in report.benchmarks]
    else:
        rows = _console_rows(reading)
    add_runs(reading, _runs_of(reading, rows))
