"""Text as people save it, and text that is safe to print."""

import codecs
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from kerncost.errors import InputError

# For text that is not Unicode. Latin-1 takes every byte, and gives each a letter of its own.
_CODE_PAGES = ("windows-1252", "latin-1")
_UNMARKED_UTF_16 = re.compile(r"(?:[^\0]\0)++|(?:\0[^\0])++")
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_ASCII = str.maketrans(dict(zip("─━│┃├┤┼●·×µ…▁▂▃▄▅▆▇█", "-=||||+*.xu~__..--**", strict=True)) | {"±": "+/-"})
_ASCII_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
# The other controls, those that change the direction of writing, and the bytes of a file name that is not UTF-8.
_OTHER_CONTROL = re.compile(r"[\x80-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class DecodedText:
    """A file's text, with its line ends as they were."""

    text: str
    encoding: str
    # True if the file is not Unicode and nobody named its encoding, so that all letters beyond ASCII may be wrong.
    is_guessed: bool


def unix_lines(text: str) -> str:
    if "\r" not in text:
        return text
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _codec_name(encoding: str) -> str:
    try:
        # Python also has codecs that are not for text, such as hex.
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        examples = "windows-1250, iso-8859-2, shift-jis or utf-16-le"
        raise InputError(f"--encoding: no encoding is named {encoding!r}. Use a name such as {examples}.") from None


def decoded_text(data: bytes, source: str, encoding: str | None = None) -> DecodedText:
    """Decodes a file by its byte order mark, or as UTF-8, or else by `encoding` or as Windows-1252."""
    # Late, since these take longer to import than `--help` takes to run.
    import logging

    from bs4 import UnicodeDammit

    # It logs a warning for an empty file.
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
    named = [_codec_name(encoding)] if encoding else []
    # UTF-16 without a mark would often pass for UTF-8.
    expected = named if named and named[0].startswith("utf") else ["utf-8", *named]
    found = UnicodeDammit(data, user_encodings=[*expected, *_CODE_PAGES])
    text, used, marked = found.unicode_markup or "", found.original_encoding or "", found.detector.sniffed_encoding
    if marked not in (None, "utf-8", used):
        raise InputError(f"{source}: the {marked.upper()} text is damaged or cut short")
    is_guessed = used not in (marked, *expected)
    if is_guessed and encoding:
        raise InputError(f"{source}: it has bytes that are not {encoding}. Name another encoding with --encoding.")
    if "\0" in text and _UNMARKED_UTF_16.fullmatch(text):
        return DecodedText(text.replace("\0", ""), "utf-16", is_guessed=False)
    return DecodedText(text, used, is_guessed)


def line_of(text: str, position: int) -> int:
    return unix_lines(text[:position]).count("\n") + 1


def first_line_beyond_ascii(text: str) -> int:
    found = re.search(r"[^\0-\x7f]", text)
    return line_of(text, found.start() if found else 0)


def decode(data: bytes, source: str) -> str:
    """The text of a file in which no letter may be guessed, such as a script."""
    decoded = decoded_text(data, source)
    if decoded.is_guessed:
        line = first_line_beyond_ascii(decoded.text)
        raise InputError(f"{source}: line {line}: this is not Unicode text. Save it as UTF-8.")
    return unix_lines(decoded.text)


def character_name(character: str) -> str:
    """Such as "no-break space (U+00A0)"."""
    return f"{unicodedata.name(character, 'control character').lower()} (U+{ord(character):04X})"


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


def _code_point(match: re.Match[str]) -> str:
    return f"<U+{ord(match[0]):04X}>"


def printable(text: str) -> str:
    """Keeps a program's output or a user's name for something from steering the terminal."""
    text = _ASCII_CONTROL.sub("\N{REPLACEMENT CHARACTER}", without_escapes(unix_lines(text)))
    return _OTHER_CONTROL.sub(_code_point, text)


def printable_name(name: str) -> str:
    """A name on one line that is safe to print. Names that differ in a control character stay different."""
    name = printable(_ASCII_CONTROL.sub(_code_point, without_escapes(unix_lines(name))))
    return " ".join(unicodedata.normalize("NFC", name).split())


def ascii_symbols(text: str) -> str:
    """Replaces the symbols that kerncost draws with, and leaves other letters alone."""
    return text.translate(_ASCII)
