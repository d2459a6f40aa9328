"""Numbers as people write them: either decimal mark, grouped thousands, and perhaps a unit."""

import re
from collections.abc import Sequence

from kerncost.formats import units
from kerncost.formats.readers.reading import Reading

# A line's number, and a cell's text.
Cell = tuple[int, str]

_MISSING = {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
_MARK_NAMES = {".": "point", ",": "comma"}


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<gap>[{other}'\u2019 \u00a0\u2009\u202f])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*"
    number = rf"(?P<whole>{grouped}|[0-9]*+)(?:[{mark}](?P<fraction>[0-9]*+))?(?P<exponent>[eE][+-]?[0-9]+)?"
    return re.compile(rf"(?P<sign>[+\u2212-]?)(?=[{mark}]?[0-9]){number}\s*(?P<unit>[^\s\d.,]\S*)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def parse(text: str, mark: str) -> tuple[float, str] | None:
    """The value and its unit, if the text is a number with this decimal mark."""
    match = _PATTERNS[mark].fullmatch(text)
    if not match or (match["unit"] and not units.is_known(match["unit"])):
        return None
    whole = match["whole"].replace(match["gap"], "") if match["gap"] else match["whole"]
    sign = "" if match["sign"] in ("", "+") else "-"
    value = float(f"{sign}{whole or 0}.{match['fraction'] or 0}{match['exponent'] or ''}")
    return value, units.spelling(match["unit"]) if match["unit"] else ""


def is_number(text: str) -> bool:
    return any(parse(text, mark) for mark in _PATTERNS)


def _mark_of_ambiguous(reading: Reading, cells: Sequence[Cell], delimiter: str) -> str:
    """For cells that all make sense with either mark."""
    differing = next(((line, text) for line, text in cells if "," in text or "." in text), None)
    if differing is None:
        return "."
    line, text = differing
    # Semicolons separate the cells where commas mark decimals, unless 950 stands beside 1,020.
    hundreds = any(re.fullmatch(r"[0-9]{3}", cell) for _, cell in cells)
    if ("." in text and delimiter != ";") or ("," in text and delimiter == ";" and not hundreds):
        return "." if "." in text else ","
    readings = " or ".join(f"{found[0]:g}" for mark in _PATTERNS if (found := parse(text, mark)))
    raise reading.refusal(line, f"{text!r} could be {readings}. Name the decimal mark with --decimal . or --decimal ,")


def _decimal_mark(reading: Reading, cells: Sequence[Cell], delimiter: str) -> tuple[str, str]:
    """The mark, and the grounds for it. The first cell that allows only one decides for the file."""
    if reading.options.decimal:
        return reading.options.decimal, "--decimal asks for"
    for line, text in cells:
        marks = [mark for mark in _PATTERNS if parse(text, mark)]
        if len(marks) == 1:
            return marks[0], f"line {line} has"
        if not marks:
            raise reading.refusal(line, f"{text[:40]!r} is not a number")
    return _mark_of_ambiguous(reading, cells, delimiter), "the other values have"


def read_numbers(reading: Reading, cells: Sequence[Cell], delimiter: str) -> list[tuple[float, str]]:
    """Each cell's value and unit, with one decimal mark for all."""
    mark, grounds = _decimal_mark(reading, cells, delimiter)
    numbers = []
    for line, text in cells:
        if not (found := parse(text, mark)):
            conflict = f" with the decimal {_MARK_NAMES[mark]} that {grounds}" if is_number(text) else ""
            raise reading.refusal(line, f"{text[:40]!r} is not a number{conflict}")
        reading.checked(found[0], line)
        numbers.append(found)
    return numbers
