"""Opens a file of results, and hands it to the reader that its content calls for."""

import re
import sys
from operator import attrgetter
from pathlib import Path

from kerncost.formats.readers.registry import WITH_LONG_LINES, choose_reader
from kerncost.formats.readers.result_file import LONGEST_LINE, ReadOptions, ResultFile
from kerncost.formats.readers.tables import table_reader
from kerncost.formats.text import decode_text, first_line_beyond_ascii, line_of, read_bytes, read_limited, unix_lines

SIZE_LIMIT = 128 << 20
# By a file's first bytes: what it is, and what to do about it.
_BINARY_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive. Save the table as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet. Save the table as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it, or pipe it through zcat",
    b"SQLite format 3": "a database. Name a store with --store, and a run by its id",
}


def _decode(data: bytes, source: str, options: ReadOptions) -> ResultFile:
    """Returns a file with its text decoded and cleaned. Raises InputError if it is not text."""
    file = ResultFile(source, "", options)
    if description := next((words for magic, words in _BINARY_FORMATS.items() if data.startswith(magic)), None):
        raise file.error(None, f"this is {description}.")
    decoded = decode_text(data, source, options.encoding)
    if decoded.is_guessed:
        # Digits are the same in every code page, so only a name can come out wrong.
        file.guessed_encoding = decoded.encoding
        file.warn(
            "encoding",
            f"line {first_line_beyond_ascii(decoded.text)} is not UTF-8, so the file is read as {decoded.encoding}. "
            "If names with accents are misspelt, name its encoding with --encoding",
        )
    # Files that were joined have a byte order mark each, and DOS ends one with Ctrl-Z.
    file.text = unix_lines(decoded.text).replace("\ufeff", "").removesuffix("\x1a")
    if "```" in file.text:
        # Pasted from a message, with its fence.
        file.text = re.sub(r"(?m)^```\w*[ \t]*$", "", file.text)
    if (position := file.text.find("\0")) >= 0:
        advice = "If it is UTF-16 without a byte order mark, use --encoding utf-16-le or utf-16-be."
        raise file.error(line_of(file.text, position), f"this is not text: it holds a NUL byte. {advice}")
    return file


def _check_line_lengths(file: ResultFile) -> None:
    text = file.text
    start = 0
    while len(text) - start > LONGEST_LINE:
        end = text.rfind("\n", start, start + LONGEST_LINE)
        if end < 0:
            raise file.error(line_of(text, start), f"it is longer than {LONGEST_LINE >> 20} MiB")
        start = end + 1


def read_data(data: bytes, source: str, options: ReadOptions) -> ResultFile:
    """Reads the results in a file's bytes. `source` is the file's name in messages."""
    file = _decode(data, source, options)
    if not file.text or file.text.isspace():
        raise file.error(None, "the file is empty")
    reader = choose_reader(file)
    if reader not in WITH_LONG_LINES:
        _check_line_lengths(file)
    if reader is not table_reader and (options.columns or options.wide):
        file.warn("ignored", "this is not a table, so --column and --wide do not apply to it")
    reader.read(file)
    if file.is_empty:
        in_format = f" in the {options.format} format" if options.format else ""
        raise file.error(None, f"it holds no results{in_format}")
    if file.guessed_encoding:
        for kind_of_name in ("config", "workload", "metric.name", "target", "group"):
            file.check_names(map(attrgetter(kind_of_name), file.series))
    return file


def _read_input(path: str) -> tuple[bytes, str]:
    """Returns a file's bytes and its name. The path `-` is standard input."""
    if path == "-":
        return read_limited(sys.stdin.buffer, "stdin", SIZE_LIMIT), "stdin"
    return read_bytes(Path(path), SIZE_LIMIT), path


def read_file(path: str, options: ReadOptions) -> ResultFile:
    """Reads the results in a file, or in standard input for `-`."""
    return read_data(*_read_input(path), options)


def decode_file(path: str, options: ReadOptions) -> ResultFile:
    """Opens and decodes a file, and leaves the choice of its reader to the caller."""
    file = _decode(*_read_input(path), options)
    _check_line_lengths(file)
    return file
