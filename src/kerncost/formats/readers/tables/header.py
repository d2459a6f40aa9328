"""Finds a table's header, the title lines above it, and the row of units below it."""

import re
from collections import Counter
from dataclasses import dataclass

from kerncost.formats import units
from kerncost.formats.readers.numbers import is_missing, is_number
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.readers.tables.rows import NumberedRow, line_numbers_of
from kerncost.formats.readers.tables.titles import ROLE_BY_TITLE, names_parameter, names_revision

_MOST_TITLE_ROWS = 50
# A title line with a number in it, such as "Runs,3", stands at most so far above the header.
_MOST_NUMERIC_TITLE_ROWS = 3
_IN_BRACKETS = re.compile(r"[(\[].+[)\]]")


@dataclass(frozen=True)
class ParsedHeader:
    """A table's row of titles, and its row of units."""

    line: int
    titles: list[str]
    # The row of units, as written; empty if there is none.
    units: list[str]

    def unit(self, index: int) -> str:
        """Returns the unit below a column's title, or "" if there is none."""
        cell = self.units[index].strip("()[]") if index < len(self.units) else ""
        return "" if is_missing(cell) else cell


def _is_known_title(file: ResultFile, cell: str) -> bool:
    """True if the cell is a title that implies a role, or one that --column names."""
    given = (name.casefold() for _, name in file.options.columns)
    return not is_number(cell) and (cell.casefold() in ROLE_BY_TITLE or cell.casefold() in given)


def _names_labels(title: str) -> bool:
    """True if the title is that of a column of parameters or revisions."""
    return names_parameter(title) or names_revision(title)


def _is_unit_row(file: ResultFile, titles: list[str], cells: list[str], below: list[NumberedRow]) -> bool:
    """True if `cells` holds the units of `titles`. Above a column of names, it may hold anything."""
    if any(map(is_number, cells[1:])) or len(cells) > len(titles):
        return False
    has_known_title = any(_is_known_title(file, title) or _names_labels(title) for title in titles)
    if not has_known_title and any(map(is_number, titles)):
        return False
    for title, cell in zip(titles, cells, strict=False):
        is_title = _is_known_title(file, cell) or _names_labels(cell)
        # Then this is the header, as in "config,ms" below the line "Host,lab1".
        if is_title and cell != title and ROLE_BY_TITLE.get(cell.casefold()) not in ("unit", "round"):
            return False
    numeric = {index for _, row in below for index, cell in enumerate(row) if is_number(cell)}
    if max(numeric, default=0) >= len(titles):
        return False
    # Revisions and parameters may be numbers, and have no unit all the same.
    measured = {index for index in numeric if not _names_labels(titles[index]) and (index or not has_known_title)}
    measured = measured or numeric
    labels = [cell for index, cell in enumerate(cells) if index not in measured]
    unit_cells = [cell for index, cell in enumerate(cells) if index in measured and not is_missing(cell)]
    if not unit_cells:
        return False
    are_units = all(units.is_known(cell.strip("()[]")) or _IN_BRACKETS.fullmatch(cell) for cell in unit_cells)
    is_labelled_as_units = any(ROLE_BY_TITLE.get(label.casefold().rstrip(":")) == "unit" for label in labels)
    if are_units or is_labelled_as_units:
        return True
    # Any one word is a unit where the row has no label.
    return bool(has_known_title and labels) and all(map(is_missing, labels)) and len(set(unit_cells)) == 1


def _find_unit_row(file: ResultFile, top: list[NumberedRow]) -> int | None:
    """Returns the index of the row of units, which stands just above the values; None if there is none."""
    rows_with_numbers = 0
    for index in range(1, len(top) - 1):
        above, cells, below = (cells for _, cells in top[index - 1 : index + 2])
        is_above_values = any(is_number(cell) or is_missing(cell) for cell in below)
        if is_above_values and _is_unit_row(file, above, cells, top[index + 1 : index + 6]):
            return index
        if any(map(is_number, above)):
            rows_with_numbers += 1
        if rows_with_numbers > _MOST_NUMERIC_TITLE_ROWS:
            break
    return None


def _has_no_values(cells: list[str]) -> bool:
    """True if all cells after the row's label are missing."""
    return all(map(is_missing, cells[1:]))


def _find_header_row(file: ResultFile, top: list[list[str]], has_numbers: list[bool], width: int) -> int:
    """Returns the index of the header among the top rows, or -1. `width` is the usual length of a row of values."""
    first_numeric = has_numbers.index(True)

    def count_known_titles(index: int) -> int:
        cells = top[index]
        # Titles may be numbers, such as versions; but a data row may start with a word like "test" too.
        label_recurs = sum(row[0] == cells[0] for row in top) > 1
        is_data = has_numbers[index] and (index != first_numeric or len(cells) < 3 or label_recurs)
        if is_data or len(cells) < width:
            return 0
        may_name_labels = index == 0 or not has_numbers[index]
        return sum(_is_known_title(file, cell) or (may_name_labels and _names_labels(cell)) for cell in cells)

    def rank(index: int) -> tuple[int, bool, int]:
        return count_known_titles(index), index <= first_numeric, -abs(first_numeric - index)

    best = max(range(len(top)), key=rank)
    known_titles = count_known_titles(best)
    is_near = best - first_numeric <= _MOST_NUMERIC_TITLE_ROWS and not any(map(is_missing, top[best]))
    is_well_placed = best <= first_numeric or (is_near and width > 1)
    if known_titles > 1 or (known_titles and is_well_placed):
        header = best
    else:
        header = first_numeric - 1
        # The first rows of values may say that theirs are missing.
        while header >= 0 and len(top[header]) > 1 and _has_no_values(top[header]):
            header -= 1
        while header > 0 and len(top[header]) < width <= len(top[header - 1]):
            header -= 1
    # Joined files repeat their header.
    return next((index for index in range(header) if top[index] == top[header]), header)


def _warn_of_title_lines(file: ResultFile, rows: list[NumberedRow]) -> None:
    file.warn_of_lines("ignored", line_numbers_of(rows), "is taken for a title")


def _without_repeated_header(header: ParsedHeader, rows: list[NumberedRow]) -> list[NumberedRow]:
    """Returns the rows without the repeats of the header that joined files have."""
    return [row for row in rows if row[1] != header.titles and row[1] != header.units]


def split_header(file: ResultFile, rows: list[NumberedRow]) -> tuple[ParsedHeader | None, list[NumberedRow]]:
    """Returns the header, or None if there is none, and the rows below it."""
    top = rows[:_MOST_TITLE_ROWS]
    numeric = [any(map(is_number, cells)) for _, cells in top]
    if not any(numeric):
        if len(rows) > len(top) and len(top[0][1]) > 1 and all(_has_no_values(cells) for _, cells in top[1:]):
            return ParsedHeader(*top[0], units=[]), rows[1:]
        line_number = top[-1][0] if len(top) < 3 else None
        raise file.error(line_number, "no numbers were found. If this is not a table, name its format with --format.")
    if (index := _find_unit_row(file, top)) is not None:
        _warn_of_title_lines(file, top[: index - 1])
        header = ParsedHeader(*top[index - 1], units=top[index][1])
        return header, _without_repeated_header(header, rows[index + 1 :])
    widths = Counter(len(cells) for (_, cells), has_numbers in zip(top, numeric, strict=True) if has_numbers)
    width = widths.most_common(1)[0][0]
    index = _find_header_row(file, [cells for _, cells in top], numeric, width)
    if index < 0:
        return None, rows
    line_number, titles = top[index]
    below = rows[index + 1 :]
    is_sentence = width == 1 and len(titles) > 1 and all(len(cells) == 1 for _, cells in below)
    if is_sentence:
        _warn_of_title_lines(file, top[: index + 1])
        return None, below
    _warn_of_title_lines(file, top[:index])
    if width == 1 and re.match(r"[+-]?\d", titles[0]):
        raise file.error(line_number, f"{titles[0][:40]!r} is not a number")
    # A row of units may say with dashes that there are none.
    header = ParsedHeader(line_number, titles, below[0][1] if below and set(below[0][1]) == {"", "-"} else [])
    return header, _without_repeated_header(header, below)


def header_in_comment(file: ResultFile, first: NumberedRow, delimiter: str) -> ParsedHeader | None:
    """Returns the titles in a comment just above the first row, as gnuplot's files have them, or None."""
    line_number, cells = first
    above = file.text.split("\n", line_number)[line_number - 2].strip() if line_number > 1 else ""
    titles = [word.strip() for word in above.lstrip("#").split(delimiter.strip() or None)]
    return ParsedHeader(line_number - 1, titles, []) if above.startswith("#") and len(titles) == len(cells) else None
