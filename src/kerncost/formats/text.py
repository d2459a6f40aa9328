"""Text as people save it, and text that is safe to print."""

import codecs
import re
from pathlib import Path
from typing import BinaryIO

from kerncost.errors import InputError

# UTF-32's marks begin like UTF-16's, so they come first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_ASCII = str.maketrans(dict(zip("─━│┃├┤┼●·×µ…▁▂▃▄▅▆▇█", "-=||||+*.xu~__..--**", strict=True)) | {"±": "+/-"})
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # UTF-16 without a mark: ASCII leaves every other byte zero.
    start = data[:200]
    for zeros, encoding in ((start[1::2], "utf-16-le"), (start[::2], "utf-16-be")):
        if zeros.count(0) > len(zeros) * 0.7:
            return encoding
    return "utf-8"


def unix_lines(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes, source: str) -> str:
    """Unicode in any of its encodings, with any line ends."""
    encoding = encoding_of(data)
    try:
        return unix_lines(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise InputError(f"{source}: line {line}: this is not Unicode text. Save it as UTF-8.") from None


def within_limit(file: BinaryIO, source: str, limit: int) -> bytes:
    data = file.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{source}: the file is larger than the limit of {limit >> 20} MiB")
    return data


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            return within_limit(file, str(path), limit)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def write_new(path: Path, text: str) -> None:
    """Whole or not at all, and never over another file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("x", encoding="utf-8")
        try:
            with file:
                file.write(text)
        except OSError:
            path.unlink()
            raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def without_escapes(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub("", text)


def printable(text: str) -> str:
    """Keeps a program's output or a user's name for something from steering the terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", without_escapes(unix_lines(text)))


def ascii_symbols(text: str) -> str:
    """Replaces the symbols that kerncost draws with, and leaves other letters alone."""
    return text.translate(_ASCII)
