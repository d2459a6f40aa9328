"""Results go to standard output, everything else to standard error."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable
from enum import IntEnum

import click

from kerncost.formats.text import ascii_symbols

# A command that ends a message is there to be copied, so it stays on one line.
_PROGRAMS = "kerncost|pip|ssh|sudo|doas|apt-get|dnf|zypper|pacman|pkg|pkg_add"
_COMMAND = re.compile(rf"(?<=:)(?<!error:)(?<!warning:) (?=(?:{_PROGRAMS}) (?!.*: |.*\.$))")
_QUOTED = re.compile(r"`[^`]{1,60}`")


class Exit(IntEnum):
    DONE = 0
    GATE = 1
    BAD_INPUT = 2
    INCOMPLETE = 3


def width() -> int:
    """In a pipe, lines are wide enough that a row is seldom split."""
    return max(shutil.get_terminal_size((120, 24)).columns, 40)


def may_colour() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _error_width() -> int | None:
    """Of standard error's own terminal, which is still there when the result is redirected."""
    try:
        columns = os.get_terminal_size(sys.stderr.fileno()).columns
    except (OSError, ValueError):
        return None
    given = os.environ.get("COLUMNS", "")
    return max((int(given) if given.isdecimal() else 0) or columns or 80, 40)


def fitted(message: str, columns: int) -> list[str]:
    if len(message) <= columns:
        return [message]
    text, *command = _COMMAND.split(message, maxsplit=1)
    text = _QUOTED.sub(lambda match: match[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(text, columns, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return [*(line.replace("\0", " ") for line in lines), *(f"  {each}" for each in command)]


def _write(lines: Iterable[str], *, err: bool) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    text = "".join(f"{line}\n" for line in lines)
    if not encoding.lower().startswith("utf"):
        text = ascii_symbols(text)
    text = text.encode(encoding, "replace").decode(encoding)
    click.echo(text, nl=False, err=err, color=None if may_colour() else False)


def show(lines: Iterable[str]) -> None:
    _write(lines, err=False)


def tell(*lines: str) -> None:
    """Wrapped on a terminal. In a log, a message is one line, for grep."""
    columns = _error_width()
    _write((part for line in lines for part in (fitted(line, columns) if columns else [line])), err=True)


def show_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))
