"""Reads plain columns, CSV and TSV: long, with a value in each row, or wide, with a column for each config."""

import numpy as np

from kerncost.formats import units
from kerncost.formats.bare_numbers import parse_bare_numbers
from kerncost.formats.readers import export_notes
from kerncost.formats.readers.numbers import is_missing, read_numbers
from kerncost.formats.readers.result_file import (
    LARGEST_VALUE,
    MOST_SERIES,
    SMALLEST_VALUE,
    Appender,
    ResultFile,
    format_first_few,
)
from kerncost.formats.readers.tables.columns import ParsedColumn, ParsedTable
from kerncost.formats.readers.tables.labels import RowLabels
from kerncost.formats.readers.tables.layout import LABEL_ROLES, ValueColumnKind, assign_roles
from kerncost.formats.readers.tables.parsing import LabelLimit, read_table
from kerncost.model.workloads import Metric

# Below this size the general way is quick enough, and it looks harder for ambiguity.
_LARGE_FILE_SIZE = 1 << 16


def recognises(text: str) -> bool:
    """True for any text, since a table is what remains when no other format fits."""
    return True


def _read_large_column(file: ResultFile) -> bool:
    """Reads a large file of bare numbers the fast way. Returns False, having read nothing, for any other file."""
    if len(file.text) < _LARGE_FILE_SIZE or file.options.columns or file.options.decimal == ",":
        return False
    values = parse_bare_numbers(file.text.encode())
    if values is None or np.any((values != 0) & ((abs(values) > LARGEST_VALUE) | (abs(values) < SMALLEST_VALUE))):
        return False
    file.add_values("", Metric("value", "", None, primary=True), values.tolist())
    return True


def _label_columns(file: ResultFile, table: ParsedTable) -> list[ParsedColumn]:
    """Assigns the columns' roles, and returns the columns that decide which series a value joins."""
    assign_roles(file, table)
    return table.with_role(*LABEL_ROLES)


_SERIES_LIMIT = LabelLimit(MOST_SERIES, "series of values", _label_columns)


def _filled_cells(file: ResultFile, table: ParsedTable, values_are: ValueColumnKind) -> list[tuple[int, ParsedColumn]]:
    """Returns the row and column of each value, row by row, and warns of missing values.

    The columns of a wide table may differ in length without a warning.
    """
    columns = table.with_role("value")
    may_be_ragged = values_are == "configs" and not table.with_role("workload", "parameter")
    lengths = [max((row + 1 for row, cell in enumerate(column.cells) if cell), default=0) for column in columns]
    filled = []
    missing: dict[int, None] = {}
    for row, line in enumerate(table.lines):
        for column, length in zip(columns, lengths, strict=True):
            if not is_missing(column.cells[row]):
                filled.append((row, column))
            elif row < length or not length or not may_be_ragged:
                missing[line] = None
    if missing:
        file.warn("missing_values", f"a value is missing on line {format_first_few(list(missing))}")
    return filled


def _warn_of_rows_without_round(file: ResultFile, table: ParsedTable) -> None:
    """Warns if a few rows have no round, since a sheet's totals often stand under the values with no label."""
    for column in table.with_role("round"):
        if 0 < 2 * column.counts[""] < len(table.lines):
            lines = [line_number for line_number, cell in zip(table.lines, column.cells, strict=True) if not cell]
            file.warn_of_lines("doubtful", lines, f"has no {column.label}. If it sums up others, delete it")


def _unit_of_value(file: ResultFile, line_number: int, cell_unit: str, declared_unit: str) -> str:
    """Returns the unit in a value's cell, or else that of its column or row. Raises InputError if they conflict."""
    if cell_unit and declared_unit and units.kind(cell_unit) != units.kind(declared_unit):
        raise file.error(line_number, f"the value is in {cell_unit}, and its column or row says {declared_unit}")
    return cell_unit or declared_unit


def _add_values(file: ResultFile, table: ParsedTable, values_are: ValueColumnKind) -> None:
    """Adds every value of the table to the series that its row and column name."""
    labels = RowLabels(file, table)
    columns = table.with_role("value")
    filled = _filled_cells(file, table, values_are)
    numbers = read_numbers(file, [(table.lines[row], column.cells[row]) for row, column in filled], table.delimiter)
    file.interleaved = bool(table.with_role("round")) and all(
        labels.boolean("interleaved", row, False) for row in range(len(table.lines))
    )
    columns_are = values_are if len(columns) > 1 or file.options.wide else None
    # Named here, or a first cell that is empty would make the second config the baseline.
    file.baseline = columns[0].name if columns_are == "configs" else labels.text("config", 0)
    label_cells = [column.cells for column in table.with_role(*LABEL_ROLES, "unit", "better", "primary", "margin")]
    # Most rows have the labels of an earlier one.
    appenders: dict[tuple[object, ...], Appender] = {}
    for (row, column), (value, cell_unit) in zip(filled, numbers, strict=True):
        key = (column.index, cell_unit, *(cells[row] for cells in label_cells))
        if not (append := appenders.get(key)):
            unit = _unit_of_value(file, table.lines[row], cell_unit, labels.unit(row) or column.name_and_unit[1])
            name = labels.text("metric", row)
            if columns_are == "metrics":
                name = f"{name} {column.name}".strip()
            primary = labels.boolean("primary", row, columns_are != "metrics" or column is columns[0])
            append = appenders[key] = file.appender(
                labels.workload(row),
                Metric(name or "value", unit, labels.better(row), primary),
                config=column.name if columns_are == "configs" else labels.text("config", row),
                target=labels.text("target", row),
                group=labels.text("group", row),
                margin_percent=labels.margin(row),
            )
        round_number = labels.round(row)
        if columns_are == "repeats":
            round_number = column.index
        elif round_number is None and columns_are == "configs":
            round_number = row + 1
        append(value, round_number)


def read(file: ResultFile) -> None:
    """Reads the table's values, and the notes that `kerncost export` may have written beside them."""
    if not _read_large_column(file) and (table := read_table(file, _SERIES_LIMIT)):
        values_are = assign_roles(file, table)
        _warn_of_rows_without_round(file, table)
        _add_values(file, table, values_are)
        if table.is_export:
            export_notes.read_columns(file, table)
    export_notes.read_comments(file)
