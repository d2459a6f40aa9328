"""Declares `compare`, `import` and `export`: the commands that exchange results with other tools."""

from pathlib import Path
from typing import Any

import click

from kerncost.cli import options
from kerncost.cli.completion import complete_file
from kerncost.cli.dispatch import run_action

# Written out, since importing the readers would slow --help down.
_FORMATS = (
    "plain, csv, tsv, go, hyperfine, phoronix, syscall_timing, time, ulmbenchmarks, lebench, openbsd, json, ab, "
    "compilebench, fio, fs_mark, hackbench, iperf3, openssl, pgbench, postmark, redis, stress-ng, tcpbench, udpbench, "
    "sysbench, perf-stat, perf-bench, netperf, wrk, lmbench, dbench, schbench, will-it-scale, unixbench, kernbench, "
    "memaslap, google-benchmark, pyperf, asv, bencher"
)


def _parse_columns(_context: click.Context, _parameter: click.Parameter, texts: list[str]) -> dict[str, list[str]]:
    """Returns the columns of each role, from values such as "value=seconds"."""
    columns: dict[str, list[str]] = {}
    for text in texts:
        role, _, name = text.partition("=")
        if not name:
            raise click.BadParameter(f"{text!r} is not ROLE=NAME, such as value=seconds or config=2")
        columns.setdefault(role, []).append(name)
    return columns


def _parse_bins(_context: click.Context, _parameter: click.Parameter, text: str) -> list[float]:
    """Returns the percentages in a value such as "5,10,20"."""
    try:
        return [float(edge.strip().removesuffix("%")) for edge in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of percentages, such as 5,10,20") from None


# The keys of `api.comparing.SourceOptions`.
_source_options = options.combine(
    click.option(
        "--baseline", metavar="NAME", help="The config that the others are compared with. [default: the first]"
    ),
    click.option("--default", metavar="NAME", help="The config that `--table matrix` marks as the system's default."),
    click.option(
        "--format", metavar="FORMAT", help=f"The files' format, if it is not recognised by itself. One of: {_FORMATS}."
    ),
    click.option(
        "--column",
        "columns",
        metavar="ROLE=NAME",
        multiple=True,
        callback=_parse_columns,
        help="Say what a table's column holds, as in value=seconds or config=2; may be repeated. "
        "Roles: value, config, workload, metric, unit, better, target, group, round, ignore.",
    ),
    click.option("--wide", is_flag=True, help="Read each column of numbers in a table as one config."),
    options.decimal,
    options.encoding,
    click.option("--unit", help="The unit of the values, where the files name none."),
    click.option(
        "--better", type=click.Choice(["lower", "higher"]), help="Which values are better, where the files do not say."
    ),
    click.option("--metric", metavar="NAME", help="Judge by this metric, if there are several."),
    options.margin,
    click.option("--paired", is_flag=True, help="The configs were measured in turns, so compare them round by round."),
    click.option(
        "--sources-as",
        type=click.Choice(["configs", "machines", "repeats"]),
        help="If several files or runs hold the same configs: compare them with each other (configs), "
        "show them side by side (machines), or pool them (repeats).",
    ),
)


@click.command("compare")
@click.argument("sources", metavar="[LABEL=]FILE|RUN...", nargs=-1, shell_complete=complete_file)
@_source_options
@options.posthoc
@click.option(
    "--loss-scale",
    type=click.Choice(["time", "raw"]),
    default="time",
    help="Give losses as the extra time for the same work (the default), or as the change of the raw value.",
)
@click.option(
    "--bins",
    metavar="EDGES",
    default="5,10,15,20,25,30,35",
    show_default=True,
    callback=_parse_bins,
    help="The edges, in percent, of the ranges in which `--table counts` counts losses.",
)
@options.result_options
@options.store
def compare_command(**arguments: Any) -> None:
    """Compare results from other tools, or stored runs, with the statistics of kerncost's own runs.

    A FILE holds plain numbers, a table, or the output of a benchmark. Each file is one config (one side of the
    comparison), unless it names configs itself. Files with the same LABEL are repeats of one config. `-`, or no file at
    all, reads standard input. Nothing is stored.

    \b
    Examples:
      kerncost compare before.txt after.txt --unit ms
      kerncost compare old=a1.txt old=a2.txt new=b1.txt
      kerncost compare results.csv --baseline off
    """
    run_action("comparing.compare_sources", **arguments)


@click.command("import")
@click.argument("files", metavar="[LABEL=]FILE...", nargs=-1, shell_complete=complete_file)
@click.option("--name", help="The name of the new run. [default: the first file's name]")
@_source_options
@options.as_json
@options.store
def import_command(**arguments: Any) -> None:
    """Store results from files as one run. The files are read as `kerncost compare` reads them.

    FILE may also be another store, or its address. The runs that this store lacks are then copied whole.

    \b
    Examples:
      kerncost import before.txt after.txt --name upgrade
      kerncost import laptop.sqlite
    """
    run_action("files.import_files_or_store", **arguments)


@click.command("export")
@options.run_or_last
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "json", "ministat", "go", "markdown", "plain", "latex", "store"]),
    default="csv",
    show_default=True,
    help="What to write.",
)
@click.option(
    "--out",
    "-o",
    type=click.Path(path_type=Path),
    help="The file to create; for ministat and go, a folder for several files. "
    "[default: standard output; for ministat, the current folder]",
)
@options.store
def export_command(**arguments: Any) -> None:
    """Write a stored run in a format that other tools read. No file is ever replaced.

    RUN is the start of an id from `kerncost list`, or `last` (the default).

    csv, json, ministat and go (for benchstat) hold the raw values. markdown, plain and latex hold the result as
    text. store is a new store with everything about the run, for `kerncost import`; RUN may then be `all`.

    \b
    Examples:
      kerncost export > values.csv
      kerncost export all --format store --out runs.sqlite
    """
    run_action("files.export_run", **arguments)
