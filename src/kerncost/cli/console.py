"""Prints results to standard output and messages to standard error, and names the exit statuses."""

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

_FEWEST_COLUMNS = 40
_PROGRAMS = "kerncost|pip|ssh|sudo|doas|apt-get|dnf|zypper|pacman|pkg|pkg_add"
# The blank in "To do this: kerncost …", where a command ends a message.
_BEFORE_FINAL_COMMAND = re.compile(rf"(?<=:)(?<!error:)(?<!warning:) (?=(?:{_PROGRAMS}) (?!.*: |.*\.$))")
_IN_BACKTICKS = re.compile(r"`[^`]{1,60}`")


class ExitStatus(IntEnum):
    """The exit status of a command."""

    DONE = 0
    GATE = 1  # a limit such as --fail-if-worse was exceeded
    BAD_INPUT = 2
    INCOMPLETE = 3  # interrupted, or a trial or a machine failed


def output_width() -> int:
    """Returns the columns that a result may fill. A pipe gets 120, so that a row is seldom split."""
    return max(shutil.get_terminal_size((120, 24)).columns, _FEWEST_COLUMNS)


def may_colour() -> bool:
    """True unless the environment asks for no colour."""
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _message_width() -> int | None:
    """Returns the columns of standard error's terminal; None if it is no terminal."""
    try:
        columns = os.get_terminal_size(sys.stderr.fileno()).columns
    except (OSError, ValueError):
        return None
    override = os.environ.get("COLUMNS", "")
    if override.isdecimal() and int(override):
        columns = int(override)
    return max(columns or 80, _FEWEST_COLUMNS)


def wrap_message(message: str, columns: int) -> list[str]:
    """Wraps a message into lines. A command at its end or in backticks is not split, so that it can be copied."""
    if len(message) <= columns:
        return [message]
    text, *commands = _BEFORE_FINAL_COMMAND.split(message, maxsplit=1)
    text = _IN_BACKTICKS.sub(lambda match: match[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(text, columns, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines] + [f"  {command}" for command in commands]


def _write(lines: Iterable[str], *, to_stderr: bool) -> None:
    """Writes lines, replacing the characters that the stream's encoding lacks."""
    encoding = (sys.stderr if to_stderr else sys.stdout).encoding or "utf-8"
    text = "".join(f"{line}\n" for line in lines)
    if not encoding.lower().startswith("utf"):
        text = ascii_symbols(text)
    text = text.encode(encoding, "replace").decode(encoding)
    click.echo(text, nl=False, err=to_stderr, color=None if may_colour() else False)


def print_lines(lines: Iterable[str]) -> None:
    """Prints the lines of a result to standard output."""
    _write(lines, to_stderr=False)


def print_message(*messages: str) -> None:
    """Prints messages to standard error. They are wrapped on a terminal; in a log each stays one line, for grep."""
    if columns := _message_width():
        messages = tuple(line for message in messages for line in wrap_message(message, columns))
    _write(messages, to_stderr=True)


def print_json(document: object) -> None:
    """Prints a JSON document to standard output."""
    click.echo(json.dumps(document, indent=2, allow_nan=False))
