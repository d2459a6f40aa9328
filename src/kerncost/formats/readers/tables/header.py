"""Finds a table's header, the title lines above it, and the row of units below it."""

import re
from collections import Counter
from dataclasses import dataclass

from kerncost.formats import units
from kerncost.formats.readers.grid import Row
from kerncost.formats.readers.numbers import is_missing, is_number
from kerncost.formats.readers.reading import Reading, some_of
from kerncost.formats.readers.tables.titles import ROLE_BY_TITLE, names_parameter, names_revision

_MOST_TITLE_ROWS = 50
# A title line with a number in it, such as "Runs,3", stands at most so far above the header.
_MOST_NUMERIC_TITLE_ROWS = 3
_IN_BRACKETS = re.compile(r"[(\[].+[)\]]")


@dataclass(frozen=True)
class Header:
    line: int
    titles: list[str]
    # The row of units, as written; empty if there is none.
    units: list[str]

    def unit(self, index: int) -> str:
        cell = self.units[index].strip("()[]") if index < len(self.units) else ""
        return "" if is_missing(cell) else cell


def _is_known_title(reading: Reading, cell: str) -> bool:
    given = (name.casefold() for _, name in reading.options.columns)
    return not is_number(cell) and (cell.casefold() in ROLE_BY_TITLE or cell.casefold() in given)


def _names_labels(title: str) -> bool:
    return names_parameter(title) or names_revision(title)


def _is_unit(cell: str) -> bool:
    return units.is_known(cell.strip("()[]"))


def _is_unit_label(cell: str) -> bool:
    return ROLE_BY_TITLE.get(cell.casefold().rstrip(":")) == "unit"


def _is_unit_row(reading: Reading, titles: list[str], cells: list[str], below: list[Row]) -> bool:
    """Whether `cells` holds the units of `titles`. Above a column of names, it may hold anything."""
    if any(map(is_number, cells[1:])) or len(cells) > len(titles):
        return False
    known_above = any(_is_known_title(reading, title) or _names_labels(title) for title in titles)
    if not known_above and any(map(is_number, titles)):
        return False
    for title, cell in zip(titles, cells, strict=False):
        is_title = _is_known_title(reading, cell) or _names_labels(cell)
        # Then this is the header, as in "config,ms" below the line "Host,lab1".
        if is_title and cell != title and ROLE_BY_TITLE.get(cell.casefold()) not in ("unit", "round"):
            return False
    numeric = {index for _, row in below for index, cell in enumerate(row) if is_number(cell)}
    if max(numeric, default=0) >= len(titles):
        return False
    # Revisions and parameters may be numbers, and have no unit all the same.
    measured = {index for index in numeric if not _names_labels(titles[index]) and (index or not known_above)}
    measured = measured or numeric
    labels = [cell for index, cell in enumerate(cells) if index not in measured]
    marks = [cell for index, cell in enumerate(cells) if index in measured and not is_missing(cell)]
    if not marks:
        return False
    if all(_is_unit(mark) or _IN_BRACKETS.fullmatch(mark) for mark in marks) or any(map(_is_unit_label, labels)):
        return True
    # Any one word is a unit where the row has no label.
    return bool(known_above and labels) and all(map(is_missing, labels)) and len(set(marks)) == 1


def _unit_row_place(reading: Reading, top: list[Row]) -> int | None:
    """The place of a row of units. It stands above the values."""
    rows_with_numbers = 0
    for place in range(1, len(top) - 1):
        is_above_values = any(is_number(cell) or is_missing(cell) for cell in top[place + 1][1])
        if is_above_values and _is_unit_row(reading, top[place - 1][1], top[place][1], top[place + 1 : place + 6]):
            return place
        rows_with_numbers += any(map(is_number, top[place - 1][1]))
        if rows_with_numbers > _MOST_NUMERIC_TITLE_ROWS:
            break
    return None


def _has_no_values(cells: list[str]) -> bool:
    return all(map(is_missing, cells[1:]))


def _header_place(reading: Reading, top: list[Row], numeric: list[bool], width: int) -> int:
    """The place of the header among the top rows, or -1."""
    first = numeric.index(True)

    def known_titles(index: int) -> int:
        cells = top[index][1]
        # Titles may be numbers, such as versions; but a data row may start with a word like "test" too.
        is_data = numeric[index] and (index != first or len(cells) < 3 or sum(row[1][0] == cells[0] for row in top) > 1)
        if is_data or len(cells) < width:
            return 0
        may_name_labels = index == 0 or not numeric[index]
        return sum(_is_known_title(reading, cell) or (may_name_labels and _names_labels(cell)) for cell in cells)

    best = max(range(len(top)), key=lambda index: (known_titles(index), index <= first, -abs(first - index)))
    is_near = best - first <= _MOST_NUMERIC_TITLE_ROWS and not any(map(is_missing, top[best][1]))
    if known_titles(best) > 1 or (known_titles(best) and (best <= first or (is_near and width > 1))):
        place = best
    else:
        place = first - 1
        # The first rows of values may say that theirs are missing.
        while place >= 0 and len(top[place][1]) > 1 and _has_no_values(top[place][1]):
            place -= 1
        while place > 0 and len(top[place][1]) < width <= len(top[place - 1][1]):
            place -= 1
    # Joined files repeat their header.
    return next((index for index in range(place) if top[index][1] == top[place][1]), place)


def _note_titles(reading: Reading, rows: list[Row]) -> None:
    if rows:
        reading.note("ignored", f"line {some_of([line for line, _ in rows])} is taken for a title")


def _below(header: Header, rows: list[Row]) -> list[Row]:
    """Without the repeats of the header that joined files have."""
    return [row for row in rows if row[1] != header.titles and row[1] != header.units]


def split_header(reading: Reading, rows: list[Row]) -> tuple[Header | None, list[Row]]:
    """The header, if there is one, and the rows below it."""
    top = rows[:_MOST_TITLE_ROWS]
    numeric = [any(map(is_number, cells)) for _, cells in top]
    if not any(numeric):
        if len(rows) > len(top) and len(top[0][1]) > 1 and all(_has_no_values(cells) for _, cells in top[1:]):
            return Header(*top[0], units=[]), rows[1:]
        raise reading.refusal(top[-1][0] if len(top) < 3 else None, "no numbers were found; is --format needed?")
    if (place := _unit_row_place(reading, top)) is not None:
        _note_titles(reading, top[: place - 1])
        header = Header(*top[place - 1], units=top[place][1])
        return header, _below(header, rows[place + 1 :])
    widths = Counter(len(cells) for (_, cells), has_numbers in zip(top, numeric, strict=True) if has_numbers)
    width = widths.most_common(1)[0][0]
    place = _header_place(reading, top, numeric, width)
    if place < 0:
        return None, rows
    (line, titles), below = top[place], rows[place + 1 :]
    is_sentence = width == 1 and len(titles) > 1 and all(len(cells) == 1 for _, cells in below)
    if is_sentence:
        _note_titles(reading, top[: place + 1])
        return None, below
    _note_titles(reading, top[:place])
    if width == 1 and re.match(r"[+-]?\d", titles[0]):
        raise reading.refusal(line, f"{titles[0][:40]!r} is not a number")
    # A row of units may say with dashes that there are none.
    header = Header(line, titles, below[0][1] if below and set(below[0][1]) == {"", "-"} else [])
    return header, _below(header, below)


def header_in_comment(reading: Reading, first: Row, delimiter: str) -> Header | None:
    """The titles in a comment just above the first row, as gnuplot's files have them."""
    line, cells = first
    above = reading.text.split("\n", line)[line - 2].strip() if line > 1 else ""
    titles = [word.strip() for word in above.lstrip("#").split(delimiter.strip() or None)]
    return Header(line - 1, titles, []) if above.startswith("#") and len(titles) == len(cells) else None
