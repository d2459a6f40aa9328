"""Parses numbers as people write them: with either decimal mark, grouped thousands, and perhaps a unit."""

import re
from collections.abc import Sequence

from kerncost.formats import units
from kerncost.formats.readers.result_file import ResultFile

# A line's number, and a cell's text.
NumberedCell = tuple[int, str]

_MISSING = {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
_MARK_NAMES = {".": "point", ",": "comma"}


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    """Returns the pattern of a number whose decimal mark is `mark`. `other` may group its thousands."""
    grouped = rf"[1-9][0-9]{{0,2}}(?P<gap>[{other}'\u2019 \u00a0\u2009\u202f])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*"
    number = rf"(?P<whole>{grouped}|[0-9]*+)(?:[{mark}](?P<fraction>[0-9]*+))?(?P<exponent>[eE][+-]?[0-9]+)?"
    return re.compile(rf"(?P<sign>[+\u2212-]?)(?=[{mark}]?[0-9]){number}\s*(?P<unit>[^\s\d.,]\S*)?")


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def is_missing(text: str) -> bool:
    """True if a cell is empty, or says in a usual way that it has no value, such as "n/a"."""
    return text.lower() in _MISSING


def parse_cell(text: str, mark: str) -> tuple[float, str] | None:
    """Returns the value and its unit, or None if the text is not a number with this decimal mark."""
    match = _PATTERNS[mark].fullmatch(text)
    if not match or (match["unit"] and not units.is_known(match["unit"])):
        return None
    whole = match["whole"].replace(match["gap"], "") if match["gap"] else match["whole"]
    sign = "" if match["sign"] in ("", "+") else "-"
    value = float(f"{sign}{whole or 0}.{match['fraction'] or 0}{match['exponent'] or ''}")
    return value, units.spelling(match["unit"]) if match["unit"] else ""


def is_number(text: str) -> bool:
    """True if the text is a number with either decimal mark."""
    return any(parse_cell(text, mark) for mark in _PATTERNS)


def _choose_ambiguous_mark(file: ResultFile, cells: Sequence[NumberedCell], delimiter: str) -> str:
    """Returns the decimal mark of cells that make sense with either. Raises InputError if the delimiter is no clue."""
    first_with_mark = next(((line_number, text) for line_number, text in cells if "," in text or "." in text), None)
    if not first_with_mark:
        return "."
    line_number, text = first_with_mark
    if "." in text and delimiter != ";":
        return "."
    # Semicolons separate the cells where commas mark decimals, unless 950 stands beside 1,020.
    has_hundreds = any(re.fullmatch(r"[0-9]{3}", cell) for _, cell in cells)
    if "," in text and delimiter == ";" and not has_hundreds:
        return "." if "." in text else ","
    values = " or ".join(f"{parsed[0]:g}" for mark in _PATTERNS if (parsed := parse_cell(text, mark)))
    raise file.error(line_number, f"{text!r} could be {values}. Name the decimal mark with --decimal . or --decimal ,")


def _find_decimal_mark(file: ResultFile, cells: Sequence[NumberedCell], delimiter: str) -> tuple[str, str]:
    """Returns the decimal mark, and the grounds for it in words.

    The first cell that allows only one mark decides for the file.
    """
    if file.options.decimal:
        return file.options.decimal, "--decimal asks for"
    for line_number, text in cells:
        marks = [mark for mark in _PATTERNS if parse_cell(text, mark)]
        if len(marks) == 1:
            return marks[0], f"line {line_number} has"
        if not marks:
            raise file.error(line_number, f"{text[:40]!r} is not a number")
    return _choose_ambiguous_mark(file, cells, delimiter), "the other values have"


def read_numbers(file: ResultFile, cells: Sequence[NumberedCell], delimiter: str) -> list[tuple[float, str]]:
    """Returns each cell's value and unit, with one decimal mark for all. Raises InputError for any other cell."""
    mark, grounds = _find_decimal_mark(file, cells, delimiter)
    numbers = []
    for line_number, text in cells:
        if not (parsed := parse_cell(text, mark)):
            conflict = f" with the decimal {_MARK_NAMES[mark]} that {grounds}" if is_number(text) else ""
            raise file.error(line_number, f"{text[:40]!r} is not a number{conflict}")
        file.check_range(parsed[0], line_number)
        numbers.append(parsed)
    return numbers
