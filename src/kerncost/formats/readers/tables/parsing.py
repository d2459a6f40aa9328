"""Parses text into a table: a column of cells under each title of its header."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from kerncost.errors import InputError
from kerncost.formats.readers.numbers import is_number
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.readers.tables.columns import ParsedColumn, ParsedTable
from kerncost.formats.readers.tables.header import ParsedHeader, header_in_comment, split_header
from kerncost.formats.readers.tables.rows import NumberedRow, line_numbers_of, margin_of, scan_rows, without_margin
from kerncost.formats.readers.tables.summaries import without_summaries

# So many rows show which column is which.
_TOP_ROWS = 2000
# Titles, repeated headers and summaries are told from other rows only later, when the exact limit is checked.
_SLACK = 1000


@dataclass(frozen=True)
class LabelLimit:
    """A limit on the number of different labels in a table, which is checked before all rows are in memory."""

    most: int
    # The plural of what a label stands for.
    noun: str
    # The columns that make up a label; None if every row counts.
    columns: Callable[[ResultFile, ParsedTable], list[ParsedColumn] | None]


def _without_remarks(
    file: ResultFile, header: ParsedHeader | None, rows: list[NumberedRow], is_history: bool
) -> list[NumberedRow]:
    """Returns the rows without the sentences that close a sheet, and warns of those."""
    if not header or len(header.titles) < 2:
        return rows
    end = len(rows)
    while end and len(cells := rows[end - 1][1]) == 1 and " " in cells[0] and cells[0][0].isalpha():
        end -= 1
    if end == len(rows):
        return rows
    labels = {cells[0] for _, cells in rows[:end]}
    # The last revisions of a history may have no value, and names of several words.
    most_blanks = max((label.count(" ") for label in labels), default=0) if is_history else 0
    while end < len(rows) and (rows[end][1][0] in labels or rows[end][1][0].count(" ") <= most_blanks):
        end += 1
    file.warn_of_lines("ignored", line_numbers_of(rows[end:]), "is taken for a remark")
    return rows[:end]


def _split_into_columns(file: ResultFile, header: ParsedHeader | None, rows: list[NumberedRow]) -> list[ParsedColumn]:
    """Returns the columns of the rows. Raises InputError for a row that is too long, or a title that comes twice."""
    header = header or ParsedHeader(0, [""] * max(len(cells) for _, cells in rows), [])
    for line_number, cells in rows:
        if len(cells) > len(header.titles):
            raise file.cell_count_error(line_number, cells, header.titles)
    columns = []
    for index, title in enumerate(header.titles):
        column = ParsedColumn(index, title, [cells[index] if index < len(cells) else "" for _, cells in rows])
        unit = header.unit(index)
        # Above names, a row of units has only a label of its own.
        is_unit = unit and column.is_numeric and unit.casefold() not in ("unit", "units")
        if is_unit and unit != column.name_and_brackets[1]:
            column.unit_below = unit
        columns.append(column)
    titles = Counter(column.full_title.casefold() for column in columns if column.title)
    if twice := [title for title, count in titles.items() if count > 1]:
        raise file.error(header.line, f"two columns are named {twice[0]!r}")
    return columns


def _build_table(file: ResultFile, rows: list[NumberedRow], delimiter: str, is_history: bool) -> ParsedTable:
    """Returns the table in the rows, without title lines, remarks and summary rows."""
    header, rows = split_header(file, without_margin(rows))
    if is_history and header and len(header.titles) == 1 and rows and len(rows[0][1]) > 1:
        file.warn_of_lines("ignored", [header.line], "is taken for a title")
        header = None
    if rows and not header and is_history:
        header = header_in_comment(file, rows[0], delimiter)
    if not (rows := _without_remarks(file, header, rows, is_history)):
        raise file.error(None, "the table has no rows")
    table = ParsedTable(_split_into_columns(file, header, rows), line_numbers_of(rows), delimiter)
    table = without_summaries(file, table, is_history=is_history)
    if not table.lines:
        raise file.error(None, "the table has no rows but summaries")
    return table


def _label_indexes(
    file: ResultFile, top: list[NumberedRow], delimiter: str, limit: LabelLimit, is_history: bool
) -> list[int] | None:
    """Returns the indexes of the cells that count against the limit, judged by the top of the table.

    Returns None if every row counts.
    """
    scratch = replace(file, caveats=[])
    try:
        columns = limit.columns(scratch, _build_table(scratch, top, delimiter, is_history))
    except InputError:
        # A mistake is reported when the whole table is read, if it still is one then.
        return []
    return None if columns is None else [margin_of(top) + column.index for column in columns]


def _rows_within_limit(
    file: ResultFile, rows: Iterator[NumberedRow], label_indexes: list[int] | None, limit: LabelLimit
) -> Iterator[NumberedRow]:
    """Yields the rows, and raises InputError as soon as they have too many different labels."""
    # Hashes take less memory than the labels would.
    seen: set[int] = set()
    for line_number, cells in rows:
        if label_indexes is None:
            seen.add(line_number)
        else:
            seen.add(hash(tuple(cells[index] for index in label_indexes if index < len(cells))))
        if len(seen) > limit.most + _SLACK:
            raise file.limit_error(limit.most, limit.noun)
        yield line_number, cells


def read_table(file: ResultFile, limit: LabelLimit, *, is_history: bool = False) -> ParsedTable | None:
    """Returns the table in a file, without title lines, remarks and summary rows; None if the file has no rows."""
    scanned, delimiter = scan_rows(file, has_labels=is_history)
    rows = list(islice(scanned, _TOP_ROWS))
    if not rows or (is_history and not any(is_number(cell) for _, cells in rows for cell in cells)):
        return None
    if file.text.count("\n") > limit.most:
        label_indexes = _label_indexes(file, rows, delimiter, limit, is_history)
        rows = list(_rows_within_limit(file, chain(rows, scanned), label_indexes, limit))
    else:
        rows += scanned
    return _build_table(file, rows, delimiter, is_history)
