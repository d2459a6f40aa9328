"""Reads a table of values along a history: revisions, columns of numbers, and perhaps the names of series."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kerncost.formats import units
from kerncost.formats.readers.json_documents import is_json_below_comments
from kerncost.formats.readers.numbers import is_missing, read_numbers
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.readers.tables.columns import ParsedColumn, ParsedTable
from kerncost.formats.readers.tables.history.history_layout import SERIES_ROLES, assign_history_roles, find_revisions
from kerncost.formats.readers.tables.history.revisions import oldest_first
from kerncost.formats.readers.tables.labels import RowLabels
from kerncost.formats.readers.tables.parameters import parameter_label
from kerncost.formats.readers.tables.parsing import LabelLimit, read_table
from kerncost.formats.text import printable_name
from kerncost.model.workloads import Metric

MOST_POINTS = 100_000
MOST_HISTORY_SERIES = 2000
_REVISION_LIMIT = LabelLimit(MOST_POINTS, "revisions", lambda file, table: find_revisions(file, table) or None)


@dataclass(frozen=True)
class HistorySeries:
    """The values of one column along a history, from the rows that have the same labels."""

    name: str
    metric: Metric
    # The repeats of each revision, oldest first. A revision without a value has none.
    values: dict[str, list[float]]


def _revision_of_rows(file: ResultFile, table: ParsedTable) -> list[str]:
    """Returns the revision of each row. Bare values are numbered from 0."""
    if not (columns := table.with_role("revision")):
        return list(map(str, range(len(table.lines))))
    for column in columns:
        if "" in column.counts:
            raise file.error(table.lines[column.cells.index("")], "the revision is missing")
    written = [" ".join(cells) for cells in zip(*(column.cells for column in columns), strict=True)]
    names = {revision: printable_name(revision) for revision in dict.fromkeys(written)}
    file.check_names(names.values())
    return [names[revision] for revision in written]


def _rows_by_label(table: ParsedTable, labels: RowLabels) -> dict[str, list[int]]:
    """Returns the indexes of the rows of each series, by the series' label."""
    columns = table.with_role(*SERIES_ROLES)
    rows: dict[str, list[int]] = {}
    for row in range(len(table.lines)):
        label = " ".join(parameter_label(column, labels.name(column, row)) for column in columns)
        rows.setdefault(label, []).append(row)
    return rows


class _ValueColumn:
    """The numbers of one column, which are read together so that one decimal mark holds for all."""

    def __init__(self, file: ResultFile, table: ParsedTable, column: ParsedColumn, labels: RowLabels) -> None:
        self._file = file
        self._lines = table.lines
        self._column = column
        self._labels = labels
        # Whatever the title has in brackets is the unit, even an unknown one.
        name, brackets = (column.title, column.unit_below) if column.unit_below else column.name_and_brackets
        untitled = "value" if len(table.columns) <= 2 else f"column {column.index + 1}"
        self.name = name or column.title or untitled
        self._unit = units.spelling(brackets)
        rows = [row for row, cell in enumerate(column.cells) if not is_missing(cell)]
        numbers = read_numbers(file, [(table.lines[row], column.cells[row]) for row in rows], table.delimiter)
        self._numbers = dict(zip(rows, numbers, strict=True))

    def series(self, name: str, rows: list[int], revisions: list[str], order: Sequence[str]) -> HistorySeries:
        """Returns the series in the given rows, in one unit. `revisions` has the revision of every row of the table."""
        row_units = {row: self._numbers[row][1] or self._labels.unit(row) for row in rows if row in self._numbers}
        unit = self._unit or next(filter(None, row_units.values()), self._column.name_and_unit[1])
        values: dict[str, list[float]] = {revision: [] for revision in order}
        for row, row_unit in row_units.items():
            if row_unit and units.kind(row_unit) != units.kind(unit):
                cause = f"{self._column.cells[row]!r} cannot be converted from {row_unit} to {unit}"
                raise self._file.error(self._lines[row], cause)
            value, _ = self._numbers[row]
            values[revisions[row]].append(value * units.factor(row_unit or unit, unit))
        better = self._labels.better(rows[0]) or units.direction(unit)
        metric = Metric(printable_name(self.name), printable_name(unit), better, primary=True)
        return HistorySeries(printable_name(name), metric, values)


def _iter_series(file: ResultFile, table: ParsedTable) -> Iterator[HistorySeries]:
    """Yields the series of a table whose columns have their roles."""
    revisions = _revision_of_rows(file, table)
    labels = RowLabels(file, table)
    if len(set(revisions)) > MOST_POINTS:
        raise file.limit_error(MOST_POINTS, "revisions")
    rows_by_label = _rows_by_label(table, labels)
    if len(rows_by_label) * len(table.with_role("value")) > MOST_HISTORY_SERIES:
        raise file.limit_error(MOST_HISTORY_SERIES, "series")
    columns = [_ValueColumn(file, table, column, labels) for column in table.with_role("value")]
    are_kernels = any("kernel" in column.key for column in table.with_role("revision"))
    for label, rows in rows_by_label.items():
        order = oldest_first(file, list(dict.fromkeys(revisions[row] for row in rows)), are_kernels=are_kernels)
        for column in columns:
            name = f"{label}, {column.name}" if label and len(columns) > 1 else label or column.name
            yield column.series(name, rows, revisions, order)


def read_history(file: ResultFile) -> list[HistorySeries]:
    """Returns a series for each column of values, and for each workload, parameter or machine that the rows name."""
    if file.text[:1000].lstrip().startswith(("{", "[", "<")) or is_json_below_comments(file.text):
        raise file.error(None, "this is not a table. Write one row for each value, such as: revision,value")
    if not (table := read_table(file, _REVISION_LIMIT, is_history=True)):
        raise file.error(None, "it holds no values")
    find_revisions(file, table)
    assign_history_roles(file, table)
    all_series = list(_iter_series(file, table))
    if not any(repeats for series in all_series for repeats in series.values.values()):
        raise file.error(None, "it holds no values")
    file.check_names(series.name for series in all_series)
    return all_series
