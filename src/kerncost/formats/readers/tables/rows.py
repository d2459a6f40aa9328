"""Splits text into rows of cells, and works out what separates them."""

import csv
import re
from collections.abc import Iterator

from kerncost.formats.readers.numbers import is_number
from kerncost.formats.readers.result_file import ResultFile
from kerncost.formats.text import without_escapes

# A line's number, and its cells without the empty ones at the end.
NumberedRow = tuple[int, list[str]]

# As a delimiter, this stands for any run of blanks and tabs.
BLANKS = " "
MOST_COLUMNS = 2000
_LINES_TO_JUDGE_BY = 500
_LINE = re.compile(r".*\n|.+")
_QUOTED = re.compile(r'"[^"]*"')
# A column named #, and a spreadsheet's #N/A or #DIV/0!, start no comment.
_HASH = r"#(?![,;\t]|N/A|[A-Z/0]+[!?])"
_COMMENT = re.compile(rf"^[ \t]*+{_HASH}.*$", re.MULTILINE)
_TRAILING_COMMENT = re.compile(rf"(?:^|[ \t]){_HASH}.*")
_HORIZONTAL_RULE = re.compile(r"(?=.*(---|===))[-=+:]+")
# How `export` keeps a spreadsheet from running a name as a formula.
_FORMULA_GUARD = re.compile(r"'(?=['=+@-])")


def _commas_are_in_numbers(file: ResultFile, lines: list[str]) -> bool:
    """True if 1,5 is one value, and False if it is two. Raises InputError where nothing tells."""
    start = next((index for index, line in enumerate(lines) if is_number(line.split()[0])), len(lines))
    rows = [line.split() for line in lines[start:]]
    if not rows or not all(is_number(word) for words in rows for word in words):
        return False
    if start > 0:
        # The line above is the header.
        return "," not in lines[start - 1]
    comma_counts = {sum(word.count(",") for word in words) for words in rows}
    if file.options.decimal or len(comma_counts) > 1:
        return True
    # Blanks already separate the cells, or a cell would start with a needless zero.
    if any(len(words) > 1 or re.search(r",0\d", words[0]) for words in rows):
        return True
    if file.options.wide or file.options.columns:
        return False
    fixes = "--decimal , or --decimal . for one value, and --wide or --column value=N for several"
    raise file.error(None, f"{lines[0][:40]!r} could be one value or several. Use {fixes}.")


def _sample_lines(text: str) -> list[str]:
    """Returns the first lines that are not empty, without comments, and with "q" for whatever is quoted."""
    start = text[: 200 * _LINES_TO_JUDGE_BY]
    lines = start.split("\n")
    if start != text and len(lines) > 1:
        # The last line is cut short.
        lines.pop()
    bare_lines = (_TRAILING_COMMENT.sub("", _QUOTED.sub("q", line)).strip() for line in lines[:_LINES_TO_JUDGE_BY])
    return list(filter(None, bare_lines)) or ["q"]


def _find_delimiter(file: ResultFile, text: str, has_labels: bool) -> str:
    """Returns the character that separates the cells, or BLANKS."""
    lines = _sample_lines(text)
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    # Commas come last and must win clearly, since they may be decimal marks, and a title may hold anything.
    best = max("\t;|", key=counts.__getitem__)
    if counts[best] and 2 * counts[best] >= counts[","] and (counts[best] > 1 or len(lines) < 4):
        return best
    with_digits = [line for line in lines if line[-1].isdigit() or "," in line]
    if has_labels and all(re.fullmatch(r"\S+, *\S+", line) for line in lines) and file.options.decimal != ",":
        return ","
    if not counts[","] or _commas_are_in_numbers(file, lines):
        return BLANKS
    return "," if 4 * counts[","] >= len(with_digits) else BLANKS


def _split_at_blanks(line: str) -> list[str]:
    """Returns the cells of a line that has blanks between them."""
    words = [word.strip('"') for word in re.findall(r'"[^"]*"|[^ \t]+', _TRAILING_COMMENT.sub("", line))]
    cells: list[str] = []
    for word in words:
        # "12 ms" is one cell, and so is "time (ms)".
        is_unit = not word[:1].isdigit() and (re.fullmatch(r"[(\[].*[)\]]", word) or is_number(f"1 {word}"))
        if cells and is_unit and (word.startswith(("(", "[")) or is_number(cells[-1])):
            cells[-1] += f" {word}"
        else:
            cells.append(word)
    return cells


def _iter_lines(text: str) -> Iterator[str]:
    """Yields lines one at a time, so that a file beyond a limit is refused before all of it is split."""
    return (match[0] for match in _LINE.finditer(text))


def _split_rows(file: ResultFile, text: str, delimiter: str) -> Iterator[NumberedRow]:
    """Yields every line's cells as they are written."""
    if delimiter == BLANKS:
        for line_number, line in enumerate(_iter_lines(text), 1):
            yield line_number, _split_at_blanks(line.rstrip("\n"))
        return
    reader = csv.reader(_iter_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    first_line = 1
    try:
        for cells in reader:
            yield first_line, cells
            first_line = reader.line_num + 1
    except csv.Error as error:
        raise file.error(first_line, f"the quotes or the size of a cell are wrong: {error}") from None


def _warn_of_rows_read_as_comments(file: ResultFile, delimiter: str) -> None:
    """Warns of comments that look like rows: one may have been commented out, or its first cell may start with #."""
    if "#" not in file.text:
        return
    line_numbers = [
        line_number
        for line_number, line in enumerate(_iter_lines(file.text), 1)
        if _COMMENT.match(line) and is_number(line.rpartition(delimiter)[2].strip())
    ]
    file.warn_of_lines("ignored", line_numbers, "starts with #, so it is taken for a comment")


def _clean_cell(cell: str) -> str:
    """Returns a cell without the blanks around it, and without the apostrophe that guards a formula."""
    cell = cell.strip().strip("\u200b")
    return cell[1:] if cell.startswith("'") and _FORMULA_GUARD.match(cell) else cell


def _nonempty_rows(file: ResultFile, text: str, delimiter: str) -> Iterator[NumberedRow]:
    """Yields the rows that are neither empty nor a horizontal rule, with their cells cleaned."""
    for line_number, raw_cells in _split_rows(file, text, delimiter):
        cells = [_clean_cell(cell) for cell in raw_cells]
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) > MOST_COLUMNS:
            raise file.limit_error(MOST_COLUMNS, "columns", line_number)
        if cells and not (cells[-1][-1] in "-=+:" and _HORIZONTAL_RULE.fullmatch("".join(cells))):
            yield line_number, cells


def scan_rows(file: ResultFile, *, has_labels: bool = False) -> tuple[Iterator[NumberedRow], str]:
    """Returns an iterator over the rows that are not empty, and the delimiter.

    With `has_labels`, the line 7,120 is a label and a value.
    """
    text = _COMMENT.sub("", without_escapes(file.text))
    if hint := re.match(r'"?sep=([^\w\n"])"?\n', text):
        # Excel's way to name the delimiter. The newline stays, so that the lines keep their numbers.
        text = text[hint.end() - 1 :]
        delimiter = hint[1]
    else:
        delimiter = _find_delimiter(file, text, has_labels)
    if delimiter != BLANKS:
        _warn_of_rows_read_as_comments(file, delimiter)
    return _nonempty_rows(file, text, delimiter), delimiter


def line_numbers_of(rows: list[NumberedRow]) -> list[int]:
    """Returns the number of the line on which each row starts."""
    return [line_number for line_number, _ in rows]


def margin_of(rows: list[NumberedRow]) -> int:
    """Returns the number of empty columns to the left of a table."""
    return min((next(index for index, cell in enumerate(cells) if cell) for _, cells in rows), default=0)


def without_margin(rows: list[NumberedRow]) -> list[NumberedRow]:
    """Returns the rows without the empty columns to their left."""
    margin = margin_of(rows)
    return [(line_number, cells[margin:]) for line_number, cells in rows] if margin else rows


def read_rows(file: ResultFile) -> tuple[list[NumberedRow], str]:
    """Returns all rows of a table, and its delimiter."""
    rows, delimiter = scan_rows(file)
    return without_margin(list(rows)), delimiter
