"""Opens a file of results, and hands it to the reader that its content calls for."""

import re
import sys
from operator import attrgetter
from pathlib import Path

from kerncost.formats.readers import table
from kerncost.formats.readers.reading import LONGEST_LINE, Reading, ReadOptions
from kerncost.formats.readers.registry import WITH_LONG_LINES, reader_of
from kerncost.formats.text import decoded_text, first_line_beyond_ascii, line_of, read_bytes, unix_lines, within_limit

SIZE_LIMIT = 128 << 20
_PACKED = {
    b"PK\x03\x04": "a spreadsheet or a zip archive. Save the table as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet. Save the table as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it, or pipe it through zcat",
    b"SQLite format 3": "a database. Name a store with --store, and a run by its id",
}


def _decoded(data: bytes, source: str, options: ReadOptions) -> Reading:
    reading = Reading(source, "", options)
    for magic, what in _PACKED.items():
        if data.startswith(magic):
            raise reading.refusal(None, f"this is {what}.")
    decoded = decoded_text(data, source, options.encoding)
    if decoded.is_guessed:
        # Digits are the same in every code page, so only a name can come out wrong.
        reading.guessed_encoding = decoded.encoding
        reading.note(
            "encoding",
            f"line {first_line_beyond_ascii(decoded.text)} is not UTF-8, so the file is read as {decoded.encoding}. "
            "If names with accents are misspelt, name its encoding with --encoding",
        )
    # Files that were joined have a byte order mark each, and DOS ends one with Ctrl-Z.
    reading.text = unix_lines(decoded.text).replace("\ufeff", "").removesuffix("\x1a")
    if "```" in reading.text:
        # Pasted from a message, with its fence.
        reading.text = re.sub(r"(?m)^```\w*[ \t]*$", "", reading.text)
    if (position := reading.text.find("\0")) >= 0:
        advice = "If it is UTF-16 without a byte order mark, use --encoding utf-16-le or utf-16-be."
        raise reading.refusal(line_of(reading.text, position), f"this is not text: it holds a NUL byte. {advice}")
    return reading


def _check_line_lengths(reading: Reading) -> None:
    start, text = 0, reading.text
    while len(text) - start > LONGEST_LINE:
        end = text.rfind("\n", start, start + LONGEST_LINE)
        if end < 0:
            raise reading.refusal(line_of(text, start), f"it is longer than {LONGEST_LINE >> 20} MiB")
        start = end + 1


def read_data(data: bytes, source: str, options: ReadOptions) -> Reading:
    reading = _decoded(data, source, options)
    if not reading.text or reading.text.isspace():
        raise reading.refusal(None, "the file is empty")
    reader = reader_of(reading)
    if reader not in WITH_LONG_LINES:
        _check_line_lengths(reading)
    if reader is not table and (options.columns or options.wide):
        reading.note("ignored", "this is no table, so --column and --wide do not apply to it")
    reader.read(reading)
    if reading.is_empty:
        raise reading.refusal(
            None, "it holds no results" + (f" in the {options.format} format" if options.format else "")
        )
    if reading.guessed_encoding:
        for kind_of_name in ("config", "workload", "metric.name", "target", "group"):
            reading.check_names(map(attrgetter(kind_of_name), reading.series))
    return reading


def _content(path: str) -> tuple[bytes, str]:
    """With its name. `-` is standard input."""
    if path == "-":
        return within_limit(sys.stdin.buffer, "stdin", SIZE_LIMIT), "stdin"
    return read_bytes(Path(path), SIZE_LIMIT), path


def read_file(path: str, options: ReadOptions) -> Reading:
    return read_data(*_content(path), options)


def read_text(path: str, options: ReadOptions) -> Reading:
    """Decoded, for a reader of the caller's choice."""
    reading = _decoded(*_content(path), options)
    _check_line_lengths(reading)
    return reading
