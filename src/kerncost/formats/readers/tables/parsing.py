"""Text into a table: its header, and a column of cells under each title."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from kerncost.errors import InputError
from kerncost.formats.readers.grid import Row, margin_of, scan_rows, without_margin
from kerncost.formats.readers.numbers import is_number
from kerncost.formats.readers.reading import Reading, some_of
from kerncost.formats.readers.tables.columns import Column, ParsedTable
from kerncost.formats.readers.tables.header import Header, header_in_comment, split_header
from kerncost.formats.readers.tables.summaries import without_summaries

# So many rows show which column is which.
_TOP_ROWS = 2000
# Titles, repeated headers and summaries are told from other rows only later, when the exact limit is checked.
_SLACK = 1000


@dataclass(frozen=True)
class Limit:
    """The most different labels that a table's rows may have."""

    most: int
    # The plural of what a label stands for.
    what: str
    # The columns that make up a label; None if every row counts.
    columns: Callable[[Reading, ParsedTable], list[Column] | None]

    def refusal(self, reading: Reading) -> InputError:
        return reading.refusal(None, f"it has more than the limit of {self.most:,} {self.what}")


def _without_remarks(reading: Reading, header: Header | None, rows: list[Row], is_history: bool) -> list[Row]:
    """Without the sentences that close a sheet."""
    if not header or len(header.titles) < 2:
        return rows
    end = len(rows)
    while end and len(cells := rows[end - 1][1]) == 1 and " " in cells[0] and cells[0][0].isalpha():
        end -= 1
    labels = {cells[0] for _, cells in rows[:end]} if end < len(rows) else set()
    # The last revisions of a history may have no value, and names of several words.
    most_blanks = max((label.count(" ") for label in labels), default=0) if is_history else 0
    while end < len(rows) and (rows[end][1][0] in labels or rows[end][1][0].count(" ") <= most_blanks):
        end += 1
    if end < len(rows):
        reading.note("ignored", f"line {some_of([line for line, _ in rows[end:]])} is taken for a remark")
    return rows[:end]


def _columns(reading: Reading, header: Header | None, rows: list[Row]) -> list[Column]:
    header = header or Header(0, [""] * max(len(cells) for _, cells in rows), [])
    for line, cells in rows:
        if len(cells) > len(header.titles):
            raise reading.refusal(line, f"it has {len(cells)} cells, and the header has {len(header.titles)}")
    columns = [
        Column(index, title, [cells[index] if index < len(cells) else "" for _, cells in rows], header.unit(index))
        for index, title in enumerate(header.titles)
    ]
    for column in columns:
        # Above names, a row of units has only a label of its own.
        if column.unit_below and (not column.is_numeric or column.unit_below.casefold() in ("unit", "units")):
            column.unit_below = ""
        if column.unit_below == column.name_and_brackets[1]:
            column.unit_below = ""
    titles = Counter(column.full_title.casefold() for column in columns if column.title)
    if twice := [title for title, count in titles.items() if count > 1]:
        raise reading.refusal(header.line, f"two columns are named {twice[0]!r}")
    return columns


def _table_of(reading: Reading, rows: list[Row], delimiter: str, is_history: bool) -> ParsedTable:
    header, rows = split_header(reading, without_margin(rows))
    if is_history and header and len(header.titles) == 1 and rows and len(rows[0][1]) > 1:
        reading.note("ignored", f"line {header.line} is taken for a title")
        header = None
    if rows and not header and is_history:
        header = header_in_comment(reading, rows[0], delimiter)
    if not (rows := _without_remarks(reading, header, rows, is_history)):
        raise reading.refusal(None, "the table has no rows")
    table = ParsedTable(_columns(reading, header, rows), [line for line, _ in rows], delimiter)
    table = without_summaries(reading, table, is_history=is_history)
    if not table.lines:
        raise reading.refusal(None, "the table has no rows but summaries")
    return table


def _label_places(reading: Reading, top: list[Row], delimiter: str, limit: Limit, is_history: bool) -> list[int] | None:
    """Where a row has the cells that count against the limit, judged by the top of the table."""
    scratch = replace(reading, caveats=[])
    try:
        columns = limit.columns(scratch, _table_of(scratch, top, delimiter, is_history))
    except InputError:
        # A mistake is reported when the whole table is read, if it still is one then.
        return []
    return None if columns is None else [margin_of(top) + column.index for column in columns]


def _rows_within(reading: Reading, rows: Iterator[Row], places: list[int] | None, limit: Limit) -> Iterator[Row]:
    # Hashes take less memory than the labels would.
    seen: set[int] = set()
    for line, cells in rows:
        seen.add(line if places is None else hash(tuple(cells[place] for place in places if place < len(cells))))
        if len(seen) > limit.most + _SLACK:
            raise limit.refusal(reading)
        yield line, cells


def read_table(reading: Reading, limit: Limit, *, is_history: bool = False) -> ParsedTable | None:
    """The table in a file, without title lines, remarks and summary rows. None if the file has no rows."""
    scanned, delimiter = scan_rows(reading, has_labels=is_history)
    rows = list(islice(scanned, _TOP_ROWS))
    if not rows or (is_history and not any(is_number(cell) for _, cells in rows for cell in cells)):
        return None
    if reading.text.count("\n") > limit.most:
        places = _label_places(reading, rows, delimiter, limit, is_history)
        rows = list(_rows_within(reading, chain(rows, scanned), places, limit))
    else:
        rows += scanned
    return _table_of(reading, rows, delimiter, is_history)
