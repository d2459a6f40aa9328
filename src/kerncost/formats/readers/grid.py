"""Text into rows of cells, whatever separates them."""

import csv
import re
from collections.abc import Iterator

from kerncost.formats.readers.numbers import is_number
from kerncost.formats.readers.reading import Reading, some_of
from kerncost.formats.text import without_escapes

# A line's number, and its cells without the empty ones at the end.
Row = tuple[int, list[str]]

BLANKS = " "
MOST_COLUMNS = 2000
_LINES_TO_JUDGE_BY = 500
_LINE = re.compile(r".*\n|.+")
_QUOTED = re.compile(r'"[^"]*"')
# A column named #, and a spreadsheet's #N/A or #DIV/0!, start no comment.
_HASH = r"#(?![,;\t]|N/A|[A-Z/0]+[!?])"
_COMMENT = re.compile(rf"^[ \t]*+{_HASH}.*$", re.MULTILINE)
_TRAILING_COMMENT = re.compile(rf"(?:^|[ \t]){_HASH}.*")
_RULE = re.compile(r"(?=.*(---|===))[-=+:]+")
# How `export` keeps a spreadsheet from running a name as a formula.
_GUARDED = re.compile(r"'(?=['=+@-])")


def _commas_are_in_numbers(reading: Reading, lines: list[str]) -> bool:
    """Whether 1,5 is one value or two. Where nothing tells, the file is refused."""
    start = next((index for index, line in enumerate(lines) if is_number(line.split()[0])), len(lines))
    data, header = [line.split() for line in lines[start:]], lines[start - 1] if start else None
    if not data or not all(is_number(word) for words in data for word in words):
        return False
    if header is not None:
        return "," not in header
    commas = {sum(word.count(",") for word in words) for words in data}
    if (
        reading.options.decimal
        or len(commas) > 1
        or any(len(words) > 1 or re.search(r",0\d", words[0]) for words in data)
    ):
        return True
    if reading.options.wide or reading.options.columns:
        return False
    fixes = "--decimal , or --decimal . for one value, and --wide or --column value=N for several"
    raise reading.refusal(None, f"{lines[0][:40]!r} could be one value or several. Use {fixes}.")


def _delimiter(reading: Reading, text: str, has_labels: bool) -> str:
    start = text[: 200 * _LINES_TO_JUDGE_BY]
    written = start.split("\n")[: None if start == text else -1][:_LINES_TO_JUDGE_BY] or [start]
    lines = [bare for line in written if (bare := _TRAILING_COMMENT.sub("", _QUOTED.sub("q", line)).strip())]
    lines = lines or ["q"]
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    # Commas come last and must win clearly, since they may be decimal marks, and a title may hold anything.
    best = max("\t;|", key=counts.__getitem__)
    if counts[best] and 2 * counts[best] >= counts[","] and (counts[best] > 1 or len(lines) < 4):
        return best
    with_digits = [line for line in lines if line[-1].isdigit() or "," in line]
    if has_labels and all(re.fullmatch(r"\S+, *\S+", line) for line in lines) and reading.options.decimal != ",":
        return ","
    if not counts[","] or _commas_are_in_numbers(reading, lines):
        return BLANKS
    return "," if 4 * counts[","] >= len(with_digits) else BLANKS


def _split_at_blanks(line: str) -> list[str]:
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


def _lines(text: str) -> Iterator[str]:
    """One at a time, so that a file beyond a limit is refused before all of it is split."""
    return (match[0] for match in _LINE.finditer(text))


def _split_at(reading: Reading, text: str, delimiter: str) -> Iterator[Row]:
    if delimiter == BLANKS:
        yield from ((number, _split_at_blanks(line.rstrip("\n"))) for number, line in enumerate(_lines(text), 1))
        return
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise reading.refusal(line, f"the quotes or the size of a cell are wrong: {error}") from None


def _note_rows_taken_for_comments(reading: Reading, delimiter: str) -> None:
    """A row may have been commented out, or its first cell may just start with #."""
    lines = enumerate(_lines(reading.text), 1) if "#" in reading.text else ()
    rows = [
        number for number, line in lines if _COMMENT.match(line) and is_number(line.rpartition(delimiter)[2].strip())
    ]
    if rows:
        reading.note("ignored", f"line {some_of(rows)} starts with #, so it is taken for a comment")


def _tidy(cell: str) -> str:
    cell = cell.strip().strip("\u200b")
    return cell[1:] if cell.startswith("'") and _GUARDED.match(cell) else cell


def _filled_rows(reading: Reading, text: str, delimiter: str) -> Iterator[Row]:
    for line, written in _split_at(reading, text, delimiter):
        cells = [_tidy(cell) for cell in written]
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) > MOST_COLUMNS:
            raise reading.refusal(line, f"it has more than the limit of {MOST_COLUMNS:,} columns")
        if cells and not (cells[-1][-1] in "-=+:" and _RULE.fullmatch("".join(cells))):
            yield line, cells


def scan_rows(reading: Reading, *, has_labels: bool = False) -> tuple[Iterator[Row], str]:
    """The rows that have anything in them, and the delimiter. With `has_labels`, 7,120 is a label and a value."""
    text = _COMMENT.sub("", without_escapes(reading.text))
    if hint := re.match(r'"?sep=([^\w\n"])"?\n', text):
        text, delimiter = text[hint.end() - 1 :], hint[1]
    else:
        delimiter = _delimiter(reading, text, has_labels)
    if delimiter != BLANKS:
        _note_rows_taken_for_comments(reading, delimiter)
    return _filled_rows(reading, text, delimiter), delimiter


def margin_of(rows: list[Row]) -> int:
    """The number of empty columns before a table that does not start in the first."""
    return min((next(index for index, cell in enumerate(cells) if cell) for _, cells in rows), default=0)


def without_margin(rows: list[Row]) -> list[Row]:
    margin = margin_of(rows)
    return [(line, cells[margin:]) for line, cells in rows] if margin else rows


def rows_of(reading: Reading) -> tuple[list[Row], str]:
    """All rows of a table, and its delimiter."""
    rows, delimiter = scan_rows(reading)
    return without_margin(list(rows)), delimiter
