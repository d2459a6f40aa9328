"""The work of `kerncost ministat`."""

import math
import os
import sys
from collections.abc import Iterator, Sequence

import click

from kerncost.analysis.compare.ministat import MinistatSample, make_ministat_sample
from kerncost.cli.commands.ministat import MinistatOptions
from kerncost.errors import InputError
from kerncost.formats.ministat import read_values
from kerncost.report.views import ministat as report


def _read_data_set(path: str, name: str, options: MinistatOptions) -> MinistatSample:
    """Reads one file, or standard input if the path is "-"."""
    try:
        if path == "-":
            content = sys.stdin.buffer.read()
        else:
            with open(path, "rb") as file:
                content = file.read()
    except OSError as error:
        raise InputError(f"ministat: Cannot open {path}: {error.strerror}") from None
    data = make_ministat_sample(name, read_values(content, name, options.column, options.delimiters))
    if not math.isfinite(data.moments.variance):
        click.echo(f"warning: {name} holds nan, inf or values too large; its results mean nothing", err=True)
    return data


def _output_lines(sets: Sequence[MinistatSample], options: MinistatOptions) -> Iterator[str]:
    if options.has_headers:
        yield from report.legend(sets)
    if options.has_plot:
        yield from report.plot(sets, options.plot_width, options.has_separate_bars)
    if options.has_headers:
        yield report.HEADER
    yield from report.summaries(sets, options.confidence if options.has_tests else None)


def run_ministat(options: MinistatOptions) -> None:
    """Reads the files, and prints their plot, summaries and tests."""
    if options.files:
        sets = [_read_data_set(path, path, options) for path in options.files]
    else:
        sets = [_read_data_set("-", "<stdin>", options)]
    # As bytes, so that a file's name comes out as it was given, whatever its encoding.
    sys.stdout.buffer.writelines(os.fsencode(line + "\n") for line in _output_lines(sets, options))
    sys.stdout.buffer.flush()
