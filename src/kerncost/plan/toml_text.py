"""Parses TOML as people save it or paste it from a page: in any encoding, with odd spaces, or in a code fence."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

from kerncost.errors import PlanError
from kerncost.formats.text import character_name, decode_text, line_of, unix_lines

# The most bytes in a plan, a benchmark's definition, or a file that a plan gives to a benchmark.
FILE_SIZE_LIMIT = 1 << 20

# A string that is never closed counts too, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{0,5}'
    r"|'''(?:[^']|'(?!''))*+'{0,5}"
    r'|"(?:[^"\\\n]|\\.)*+"?'
    r"|'[^'\n]*+'?"
    r"|#.*"
)
_WIDE_OR_NO_BREAK_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000"
_ZERO_WIDTH_SPACES = "\u200b\u2060\ufeff"
_AS_PLAIN_SPACES = str.maketrans(dict.fromkeys(_WIDE_OR_NO_BREAK_SPACES, " ") | dict.fromkeys(_ZERO_WIDTH_SPACES, ""))
_UNUSUAL_SPACE = re.compile(f"[{_WIDE_OR_NO_BREAK_SPACES}{_ZERO_WIDTH_SPACES}]")
_TYPOGRAPHIC_QUOTE = re.compile("[\u00ab\u00bb\u2018-\u201f]")
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]")
_CODE_FENCE = re.compile(r"(?P<before>\s*+)```\w*+(?P<inside>.*\n)```\s*+", re.DOTALL)
_COMMAND_KEY = re.compile(r"\bcommand\s*=\s*$")


def _split_at_strings(text: str) -> Iterator[tuple[str, str, int]]:
    """Yields each stretch of keys and punctuation, with the string or comment after it and that one's offset."""
    end = 0
    for match in _STRING_OR_COMMENT.finditer(text):
        yield text[end : match.start()], match[0], match.start()
        end = match.end()
    yield text[end:], "", len(text)


def _with_plain_spaces(text: str, source: str) -> str:
    """Replaces unusual spaces between keys and values. One inside a string is never replaced."""
    parts = list(_split_at_strings(text))
    was_pasted = any(_UNUSUAL_SPACE.search(syntax) for syntax, _, _ in parts)
    for syntax, string, start in parts:
        space = None if string.startswith("#") else _UNUSUAL_SPACE.search(string)
        # A shell does not split words at such a space.
        if space and (was_pasted or _COMMAND_KEY.search(syntax)):
            raise PlanError(
                f"{source}: line {line_of(text, start + space.start())}: a string holds a {character_name(space[0])}. "
                f"Type a plain space, or write \\u{ord(space[0]):04X} between double quotes if it is meant."
            )
    return "".join(syntax.translate(_AS_PLAIN_SPACES) + string for syntax, string, _ in parts)


def _refuse_guessed_letters(text: str, source: str, encoding: str) -> None:
    """Refuses a string with a letter that depends on the code page. In a comment, such a letter does no harm."""
    for _, string, start in _split_at_strings(text):
        if not string.startswith("#") and (letter := _BEYOND_ASCII.search(string)):
            raise PlanError(
                f"{source}: line {line_of(text, start + letter.start())}: this is not Unicode text, so a string's "
                f"{character_name(letter[0])} is only a guess from {encoding}. Save the file as UTF-8."
            )


def _describe_bad_character(text: str, error: ValueError) -> str:
    """Names the character behind a syntax error, if it is one that looks right or cannot be seen."""
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    lines = text.split("\n")
    line = lines[int(place[1]) - 1] if place else lines[-1]
    column = int(place[2]) if place else len(line)
    character = line[column - 1 : column]
    if character == "\0":
        return ". The file holds NUL bytes. Save it as UTF-8."
    if quote := _TYPOGRAPHIC_QUOTE.search(line):
        return f". The line has a {character_name(quote[0])}; TOML takes only the straight quotes \" and '."
    if not (character.isascii() and character.isprintable()):
        return f". The character there is a {character_name(character)}."
    return ""


def parse_toml(data: bytes, source: str) -> tuple[dict[str, Any], str]:
    """Returns a TOML file's tables and its cleaned text. Raises PlanError, in which `source` names the file."""
    decoded = decode_text(data, source)
    text = unix_lines(decoded.text)
    if fenced := _CODE_FENCE.fullmatch(text):
        # The lines keep their numbers.
        text = fenced["before"] + fenced["inside"]
    if decoded.is_guessed:
        _refuse_guessed_letters(text, source, decoded.encoding)
    if _UNUSUAL_SPACE.search(text):
        text = _with_plain_spaces(text, source)
    try:
        return tomllib.loads(text), text
    except RecursionError:
        raise PlanError(f"{source}: tables or lists are nested too deeply") from None
    except ValueError as error:
        raise PlanError(f"{source}: this is not valid TOML: {error}{_describe_bad_character(text, error)}") from None
