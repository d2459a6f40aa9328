"""Refuses a file that is in no known format, so that its user is not told about table cells."""

import re
from collections import Counter

from pydantic import RootModel

from kerncost.errors import InputError
from kerncost.formats.readers import phoronix, table
from kerncost.formats.readers.json_text import documents, looks_like_json
from kerncost.formats.readers.numbers import is_number
from kerncost.formats.readers.reading import LONGEST_LINE, Reading

_ADVICE = "`kerncost compare --help` lists the formats under --format, and docs/formats.md describes them"
_LINES_TO_JUDGE_BY = 200
# Of the lines from the first number on. The others may be remarks, or the mistakes that the table reader will name.
_LEAST_SHARE_OF_ROWS = 0.6
# A line with more words than this, and fewer numbers than words, is a sentence.
_MOST_WORDS = 3


class _AnyJson(RootModel[object]):
    pass


def _row_width(line: str, delimiter: str | None) -> int | None:
    """The number of cells, if the line could be a row of values."""
    cells = [cell.strip(' "') for cell in line.split(delimiter, 50)]
    numbers = sum(map(is_number, cells))
    if delimiter:
        return len(cells) if numbers and len(cells) > 1 else None
    words = len(cells) - numbers
    is_sentence = words > max(_MOST_WORDS, numbers) or any(cell.endswith(":") or "=" in cell for cell in cells)
    return len(cells) if numbers and not is_sentence else None


def looks_like_table(text: str) -> bool:
    """Whether most lines, from the first row on, are rows of about one width."""
    lines = [line[:1000] for line in map(str.strip, text.split("\n")) if re.search(r"\w", line) and line[0] != "#"]
    lines = lines[:_LINES_TO_JUDGE_BY]
    for delimiter in (",", ";", "\t", "|", None):
        widths = [_row_width(line, delimiter) for line in lines]
        counts = Counter(width for width in widths if width)
        if not counts:
            continue
        first = next(index for index, width in enumerate(widths) if width)
        # Between delimiters the cells are certain, so there rows of any width count.
        rows = counts.total() if delimiter or len(lines) < 5 else counts.most_common(1)[0][1]
        # One line may be wrong even in the smallest table, but a few numbers below a page of text are no table.
        if rows >= min(_LEAST_SHARE_OF_ROWS * (len(lines) - first), len(lines) - first - 1) and first <= 2 * rows + 2:
            return True
    return False


def _refusal(reading: Reading, what: str, more: str = "") -> InputError:
    return reading.refusal(None, f"this {what} is in no known format{more}. {_ADVICE}.")


def refuse_other_xml(reading: Reading) -> None:
    if "<PhoronixTestSuite" in reading.text:
        return
    try:
        phoronix.read(reading)
    except InputError as error:
        raise _refusal(reading, "file", f" ({str(error).removeprefix(f'{reading.source}: ')})") from None


def refuse_unless_table(reading: Reading, sample: str) -> None:
    """For a text that no reader recognises. `sample` is a part of it."""
    if looks_like_json(sample):
        # Broken JSON is reported as that, since it may have lost the keys that tell its format.
        documents(reading, _AnyJson, "JSON")
        raise _refusal(reading, "JSON")
    options = reading.options
    if options.columns or options.wide or options.decimal or looks_like_table(sample):
        return
    if max(map(len, reading.text.split("\n"))) > LONGEST_LINE:
        return
    try:
        table.read(Reading(reading.source, reading.text, options))
    except InputError:
        if not any(map(is_number, re.findall(r"[^\s,;|]+", sample))):
            raise _refusal(reading, "file", ", and no numbers were found in it") from None
        raise _refusal(reading, "file", ". If it is a table, --format csv says what is wrong with it") from None
