"""Plain columns, CSV and TSV: long, with a value in each row, or wide, with a column for each config."""

import numpy as np

from kerncost.formats import units
from kerncost.formats.bare_numbers import bare_numbers
from kerncost.formats.readers import export_notes
from kerncost.formats.readers.numbers import is_missing, read_numbers
from kerncost.formats.readers.reading import LARGEST_VALUE, MOST_SERIES, SMALLEST_VALUE, Appender, Reading, some_of
from kerncost.formats.readers.tables.columns import Column, ParsedTable
from kerncost.formats.readers.tables.labels import Labels
from kerncost.formats.readers.tables.layout import LABEL_ROLES, ValuesAre, assign_roles
from kerncost.formats.readers.tables.parsing import Limit, read_table
from kerncost.model.workloads import Metric

# Below this size the general way is quick enough, and it looks harder for ambiguity.
_LARGE = 1 << 16


def recognises(text: str) -> bool:
    return True


def _read_large_column(reading: Reading) -> bool:
    if len(reading.text) < _LARGE or reading.options.columns or reading.options.decimal == ",":
        return False
    values = bare_numbers(reading.text.encode())
    if values is None or np.any((values != 0) & ((abs(values) > LARGEST_VALUE) | (abs(values) < SMALLEST_VALUE))):
        return False
    reading.add("", Metric("value", "", None, primary=True), values.tolist())
    return True


def _label_columns(reading: Reading, table: ParsedTable) -> list[Column]:
    assign_roles(reading, table)
    return table.having(*LABEL_ROLES)


_LIMIT = Limit(MOST_SERIES, "series of values", _label_columns)


def _filled_cells(reading: Reading, table: ParsedTable, values_are: ValuesAre) -> list[tuple[int, Column]]:
    """Row by row. Columns of a wide table may differ in length; any other empty cell is reported."""
    columns = table.having("value")
    may_be_ragged = values_are == "configs" and not table.having("workload", "parameter")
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
        reading.note("missing_values", f"a value is missing on line {some_of(list(missing))}")
    return filled


def _note_rows_without_round(reading: Reading, table: ParsedTable) -> None:
    """A sheet's totals often stand under the values with no label."""
    for column in table.having("round"):
        if 0 < 2 * column.counts[""] < len(table.lines):
            lines = [line for line, cell in zip(table.lines, column.cells, strict=True) if not cell]
            reading.note("doubtful", f"line {some_of(lines)} has no {column.label}. If it sums up others, delete it")


def _unit(reading: Reading, line: int, own: str, declared: str) -> str:
    if own and declared and units.kind(own) != units.kind(declared):
        raise reading.refusal(line, f"the value is in {own}, and its column or row says {declared}")
    return own or declared


def _add_values(reading: Reading, table: ParsedTable, values_are: ValuesAre) -> None:
    labels, columns = Labels(reading, table), table.having("value")
    filled = _filled_cells(reading, table, values_are)
    numbers = read_numbers(reading, [(table.lines[row], column.cells[row]) for row, column in filled], table.delimiter)
    reading.interleaved = bool(table.having("round")) and all(
        labels.truth("interleaved", row, False) for row in range(len(table.lines))
    )
    by_column = values_are if len(columns) > 1 or reading.options.wide else None
    # Named here, or a first cell that is empty would make the second config the baseline.
    reading.baseline = columns[0].name if by_column == "configs" else labels.text("config", 0)
    describing = [column.cells for column in table.having(*LABEL_ROLES, "unit", "better", "primary", "margin")]
    # Most rows have the labels of an earlier one.
    known: dict[tuple[object, ...], Appender] = {}
    for (row, column), (value, own_unit) in zip(filled, numbers, strict=True):
        key = (column.index, own_unit, *(cells[row] for cells in describing))
        if not (add := known.get(key)):
            unit = _unit(reading, table.lines[row], own_unit, labels.unit(row) or column.name_and_unit[1])
            name = labels.text("metric", row)
            if by_column == "metrics":
                name = f"{name} {column.name}".strip()
            primary = labels.truth("primary", row, by_column != "metrics" or column is columns[0])
            add = known[key] = reading.appender(
                labels.workload(row),
                Metric(name or "value", unit, labels.better(row), primary),
                config=column.name if by_column == "configs" else labels.text("config", row),
                target=labels.text("target", row),
                group=labels.text("group", row),
                margin_percent=labels.margin(row),
            )
        number = labels.round(row)
        if by_column == "repeats":
            number = column.index
        elif number is None and by_column == "configs":
            number = row + 1
        add(value, number)


def read(reading: Reading) -> None:
    if not _read_large_column(reading) and (table := read_table(reading, _LIMIT)):
        values_are = assign_roles(reading, table)
        _note_rows_without_round(reading, table)
        _add_values(reading, table, values_are)
        if table.is_export:
            export_notes.read_columns(reading, table)
    export_notes.read_comments(reading)
