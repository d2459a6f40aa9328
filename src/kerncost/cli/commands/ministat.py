"""Declares `ministat`, which has the flags, messages and exit status of FreeBSD's ministat."""

import getopt
import os
import shutil
import sys
from dataclasses import dataclass

import click
from click.shell_completion import CompletionItem

from kerncost.cli.completion import complete_file
from kerncost.cli.console import ExitStatus
from kerncost.cli.dispatch import run_action
from kerncost.errors import InputError

_CONFIDENCE_LEVELS = (80, 90, 95, 98, 99, 99.5)
_MOST_FILES = 7
_WIDEST_PLOT = 100_000
_USAGE = """\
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
_DESCRIPTION = """\
Plot files with one number on each line, and test each against the first,
as FreeBSD's ministat does. Without a file, it reads standard input.

Example:
  kerncost ministat before.txt after.txt"""


@dataclass(frozen=True, kw_only=True)
class MinistatOptions:
    """A parsed command line of ministat."""

    files: list[str]
    column: int
    confidence: float
    delimiters: str
    plot_width: int
    has_plot: bool
    has_tests: bool
    has_headers: bool
    has_separate_bars: bool


def _default_plot_width() -> int:
    if not sys.stdout.isatty():
        return 74
    columns = shutil.get_terminal_size((76, 24)).columns
    if not os.environ.get("COLUMNS"):
        # Room for the plot's frame.
        columns -= 2
    return max(columns, 2)


def _find_mistake(options: MinistatOptions) -> str | None:
    """Returns the message for the first value that is out of range, in ministat's own words where it has some."""
    if options.column < 1:
        return "Column number should be positive."
    if options.confidence not in _CONFIDENCE_LEVELS:
        return "No support for confidence level"
    if not options.delimiters:
        return "Can't use empty delimiter string"
    if options.plot_width < 0:
        return "Unable to move beyond left margin."
    if options.has_plot and not 2 <= options.plot_width <= _WIDEST_PLOT:
        return f"The width is from 2 to {_WIDEST_PLOT}."
    if len(options.files) > _MOST_FILES:
        return "Too many datasets."
    return None


def _parse_options(words: list[str]) -> MinistatOptions:
    """Parses a command line as ministat does. Raises InputError, with the usage."""
    try:
        pairs, files = getopt.gnu_getopt(words, "AC:c:d:nqsw:")
        flags = dict(pairs)
        options = MinistatOptions(
            files=files,
            column=int(flags.get("-C", 1)),
            confidence=float(flags.get("-c", 95)),
            delimiters=flags.get("-d", " \t"),
            plot_width=int(flags.get("-w", _default_plot_width())),
            has_plot="-A" not in flags and "-n" not in flags,
            has_tests="-n" not in flags,
            has_headers="-q" not in flags,
            has_separate_bars="-s" in flags,
        )
    except getopt.GetoptError as error:
        raise InputError(f"Unknown option: {error}\n{_USAGE}") from None
    except ValueError:
        raise InputError(f"-C, -c and -w take a number.\n{_USAGE}") from None
    if mistake := _find_mistake(options):
        raise InputError(f"{mistake}\n{_USAGE}")
    return options


class _UnparsedCommand(click.Command):
    """A command that gets all its words as they are, in the argument `words`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keeps the words, and leaves none for Click."""
        ctx.params["words"] = args
        return []

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Offers file names."""
        return complete_file(ctx, None, incomplete)


@click.command("ministat", cls=_UnparsedCommand)
def ministat_command(words: list[str]) -> None:
    """Runs ministat. Its errors are printed as ministat prints them, without kerncost's prefix."""
    if words in (["--help"], ["-h"]):
        click.echo(f"{_USAGE}\n\n{_DESCRIPTION}")
        return
    try:
        run_action("ministat.run_ministat", options=_parse_options(words))
    except InputError as error:
        click.echo(error, err=True)
        raise SystemExit(ExitStatus.BAD_INPUT) from None
