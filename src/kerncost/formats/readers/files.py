"""Opens a file of results, and hands it to the reader that its content calls for."""

import re
import sys
from pathlib import Path

from kerncost.formats.readers import table
from kerncost.formats.readers.reading import LONGEST_LINE, Reading, ReadOptions
from kerncost.formats.readers.registry import WITH_LONG_LINES, reader_of
from kerncost.formats.text import encoding_of, read_bytes, unix_lines, within_limit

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
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        if not encoding.startswith("utf-8"):
            raise reading.refusal(line, f"the {encoding.upper()} text is damaged or cut short") from None
        # Digits are the same in every such encoding, so only a name can come out wrong.
        text = data.decode("cp1252", errors="replace") if encoding == "utf-8" else data.decode(encoding, "replace")
        reading.note("encoding", f"line {line} is not UTF-8, so names with accents may be misspelt")
    # Files that were joined have a byte order mark each, and DOS ends one with Ctrl-Z.
    reading.text = unix_lines(text).replace("\ufeff", "").removesuffix("\x1a")
    if "```" in reading.text:
        # Pasted from a message, with its fence.
        reading.text = re.sub(r"(?m)^```\w*[ \t]*$", "", reading.text)
    if (position := reading.text.find("\0")) >= 0:
        raise reading.refusal(reading.text.count("\n", 0, position) + 1, "this is not text: it holds a NUL byte")
    return reading


def _check_line_lengths(reading: Reading) -> None:
    start, text = 0, reading.text
    while len(text) - start > LONGEST_LINE:
        end = text.rfind("\n", start, start + LONGEST_LINE)
        if end < 0:
            raise reading.refusal(text.count("\n", 0, start) + 1, f"it is longer than {LONGEST_LINE >> 20} MiB")
        start = end + 1


def read_data(data: bytes, source: str, options: ReadOptions) -> Reading:
    reading = _decoded(data, source, options)
    if not reading.text.strip():
        raise reading.refusal(None, "the file is empty")
    reader = reader_of(reading)
    if reader not in WITH_LONG_LINES:
        _check_line_lengths(reading)
    if reader is not table and (options.columns or options.wide):
        reading.note("ignored", "this is no table, so --column and --wide do not apply to it")
    reader.read(reading)
    if not reading.series:
        raise reading.refusal(
            None, "it holds no results" + (f" in the {options.format} format" if options.format else "")
        )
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
