"""`kerncost ministat`: FreeBSD's ministat, with its flags, messages and exit status."""

import getopt
import os
import shutil
import sys
from dataclasses import dataclass
from itertools import chain

import click
from click.shell_completion import CompletionItem

from kerncost.cli import completion
from kerncost.cli.console import Exit
from kerncost.errors import InputError

LEVELS = (80, 90, 95, 98, 99, 99.5)
MOST_FILES = 7
WIDEST_PLOT = 100_000
USAGE = """\
Usage: kerncost ministat [-C column] [-c confidence] [-d delimiter(s)]
\t[-Anqs] [-w width] [file [file ...]]
\t-A : no plot
\t-C : the column to read, from 1 (default 1)
\t-c : the confidence in percent: 80, 90, 95 (default), 98, 99 or 99.5
\t-d : the characters that separate columns (default blank and tab)
\t-n : no plot and no tests
\t-q : no file names and no header
\t-s : a bar of its own for each file
\t-w : the plot's width (default 74, or the terminal's)"""


@dataclass(frozen=True)
class _Request:
    files: list[str]
    flags: set[str]
    column: int
    confidence: float
    delimiters: str
    width: int


def _usage_error(message: str) -> InputError:
    return InputError(f"{message}\n{USAGE}")


def _default_width() -> int:
    if not sys.stdout.isatty():
        return 74
    return max(shutil.get_terminal_size((76, 24)).columns - (0 if os.environ.get("COLUMNS") else 2), 2)


def _request(arguments: list[str]) -> _Request:
    try:
        pairs, files = getopt.gnu_getopt(arguments, "AC:c:d:nqsw:")
        given = dict(pairs)
        column, width = int(given.get("-C", 1)), int(given.get("-w", _default_width()))
        confidence = float(given.get("-c", 95))
    except getopt.GetoptError as error:
        raise _usage_error(f"Unknown option: {error}") from None
    except ValueError:
        raise _usage_error("-C, -c and -w take a number.") from None
    for is_wrong, message in (
        (column < 1, "Column number should be positive."),
        (confidence not in LEVELS, "No support for confidence level"),
        (given.get("-d") == "", "Can't use empty delimiter string"),
        (width < 0, "Unable to move beyond left margin."),
        (not 2 <= width <= WIDEST_PLOT and not {"-A", "-n"} & given.keys(), f"The width is from 2 to {WIDEST_PLOT}."),
        (len(files) > MOST_FILES, "Too many datasets."),
    ):
        if is_wrong:
            raise _usage_error(message)
    return _Request(files, set(given), column, confidence, given.get("-d", " \t"), width)


def _content(path: str) -> bytes:
    try:
        if path == "-":
            return sys.stdin.buffer.read()
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise InputError(f"ministat: Cannot open {path}: {error.strerror}") from None


def _run(request: _Request) -> None:
    from kerncost.analysis.compare.ministat import data_set
    from kerncost.formats.ministat import read_values
    from kerncost.report import ministat as report

    sets, flags = [], request.flags
    for path in request.files or ["-"]:
        name = path if request.files else "<stdin>"
        sets.append(data_set(name, read_values(_content(path), name, request.column, request.delimiters)))
        if not abs(sets[-1].moments.variance) < float("inf"):
            click.echo(f"warning: {name} holds nan, inf or values too large; its results mean nothing", err=True)
    lines = chain(
        [] if "-q" in flags else report.legend(sets),
        [] if {"-A", "-n"} & flags else report.plot(sets, request.width, "-s" in flags),
        [] if "-q" in flags else [report.HEADER],
        report.summaries(sets, None if "-n" in flags else request.confidence),
    )
    sys.stdout.buffer.writelines(os.fsencode(line + "\n") for line in lines)
    sys.stdout.buffer.flush()


class _RawCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.params["arguments"] = args
        return []

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        return completion.files(ctx, None, incomplete)


@click.command(cls=_RawCommand, short_help="FreeBSD's ministat: the same flags and output.")
def ministat(arguments: list[str]) -> None:
    if arguments in (["--help"], ["-h"]):
        click.echo(USAGE)
        return
    try:
        _run(_request(arguments))
    except InputError as error:
        click.echo(error, err=True)
        raise SystemExit(Exit.BAD_INPUT) from None
