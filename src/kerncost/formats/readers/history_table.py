"""A table of values along a history: revisions, one or more columns of numbers, and perhaps the names of series."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kerncost.formats import units
from kerncost.formats.readers.numbers import is_missing, read_numbers
from kerncost.formats.readers.reading import Reading
from kerncost.formats.readers.tables.columns import Column, ParsedTable
from kerncost.formats.readers.tables.history_layout import SERIES_ROLES, assign_history_roles, find_revisions
from kerncost.formats.readers.tables.labels import Labels
from kerncost.formats.readers.tables.parameters import parameter_label
from kerncost.formats.readers.tables.parsing import Limit, read_table
from kerncost.formats.readers.tables.revisions import oldest_first
from kerncost.formats.text import printable_name
from kerncost.model.workloads import Metric

MOST_POINTS = 100_000
MOST_HISTORY_SERIES = 2000
_LIMIT = Limit(MOST_POINTS, "revisions", lambda reading, table: find_revisions(reading, table) or None)


@dataclass(frozen=True)
class HistorySeries:
    """One column of values, in the rows that have the same labels."""

    name: str
    metric: Metric
    # The repeats of each revision, oldest first. A revision without a value has none.
    values: dict[str, list[float]]


def _revisions(reading: Reading, table: ParsedTable) -> list[str]:
    """The revision of each row. Bare values are numbered from 0."""
    if not (columns := table.having("revision")):
        return list(map(str, range(len(table.lines))))
    for column in columns:
        if "" in column.counts:
            raise reading.refusal(table.lines[column.cells.index("")], "the revision is missing")
    written = [" ".join(cells) for cells in zip(*(column.cells for column in columns), strict=True)]
    names = {revision: printable_name(revision) for revision in dict.fromkeys(written)}
    reading.check_names(names.values())
    return [names[revision] for revision in written]


def _rows_by_label(table: ParsedTable, labels: Labels) -> dict[str, list[int]]:
    columns = table.having(*SERIES_ROLES)
    rows: dict[str, list[int]] = {}
    for row in range(len(table.lines)):
        label = " ".join(parameter_label(column, labels.name(column, row)) for column in columns)
        rows.setdefault(label, []).append(row)
    return rows


def _name_and_unit(table: ParsedTable, column: Column) -> tuple[str, str]:
    """Whatever a title has in brackets is its unit."""
    name, brackets = (column.title, column.unit_below) if column.unit_below else column.name_and_brackets
    untitled = "value" if len(table.columns) <= 2 else f"column {column.index + 1}"
    return name or column.title or untitled, units.spelling(brackets)


class _ValueColumn:
    """The numbers of one column, which are read together so that one decimal mark holds for all."""

    def __init__(self, reading: Reading, table: ParsedTable, column: Column, labels: Labels) -> None:
        self._reading, self._lines, self._column, self._labels = reading, table.lines, column, labels
        self.name, self._unit = _name_and_unit(table, column)
        rows = [row for row, cell in enumerate(column.cells) if not is_missing(cell)]
        numbers = read_numbers(reading, [(table.lines[row], column.cells[row]) for row in rows], table.delimiter)
        self._numbers = dict(zip(rows, numbers, strict=True))

    def series(self, name: str, rows: list[int], revisions: list[str], order: Sequence[str]) -> HistorySeries:
        found = [(row, *self._numbers[row]) for row in rows if row in self._numbers]
        found = [(row, value, own_unit or self._labels.unit(row)) for row, value, own_unit in found]
        unit = self._unit or next((own_unit for _, _, own_unit in found if own_unit), self._column.name_and_unit[1])
        values: dict[str, list[float]] = {revision: [] for revision in order}
        for row, value, own_unit in found:
            if own_unit and units.kind(own_unit) != units.kind(unit):
                cause = f"{self._column.cells[row]!r} cannot be converted from {own_unit} to {unit}"
                raise self._reading.refusal(self._lines[row], cause)
            values[revisions[row]].append(value * units.factor(own_unit or unit, unit))
        better = self._labels.better(rows[0]) or units.direction(unit)
        metric = Metric(printable_name(self.name), printable_name(unit), better, primary=True)
        return HistorySeries(printable_name(name), metric, values)


def _all_series(reading: Reading, table: ParsedTable) -> Iterator[HistorySeries]:
    revisions, labels = _revisions(reading, table), Labels(reading, table)
    if len(set(revisions)) > MOST_POINTS:
        raise _LIMIT.refusal(reading)
    rows_by_label = _rows_by_label(table, labels)
    if len(rows_by_label) * len(table.having("value")) > MOST_HISTORY_SERIES:
        raise reading.refusal(None, f"it has more than the limit of {MOST_HISTORY_SERIES:,} series")
    columns = [_ValueColumn(reading, table, column, labels) for column in table.having("value")]
    are_kernels = any("kernel" in column.key for column in table.having("revision"))
    for label, rows in rows_by_label.items():
        order = oldest_first(reading, list(dict.fromkeys(revisions[row] for row in rows)), are_kernels=are_kernels)
        for column in columns:
            name = f"{label}, {column.name}" if label and len(columns) > 1 else label or column.name
            yield column.series(name, rows, revisions, order)


def read_history(reading: Reading) -> list[HistorySeries]:
    """A series for each column of values, and for each workload, parameter or machine that the rows name."""
    if reading.text[:1000].lstrip().startswith(("{", "[", "<")):
        raise reading.refusal(None, "this is no table. Write one row for each value, such as: revision,value")
    if not (table := read_table(reading, _LIMIT, is_history=True)):
        raise reading.refusal(None, "it holds no values")
    find_revisions(reading, table)
    assign_history_roles(reading, table)
    all_series = list(_all_series(reading, table))
    if not any(repeats for series in all_series for repeats in series.values.values()):
        raise reading.refusal(None, "it holds no values")
    reading.check_names(series.name for series in all_series)
    return all_series
