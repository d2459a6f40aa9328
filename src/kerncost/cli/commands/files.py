"""The commands that bring results in and out."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kerncost.cli import completion, console, options
from kerncost.errors import InputError
from kerncost.formats.text import write_new
from kerncost.model.findings import POSTHOC_METHODS
from kerncost.records import as_dict

if TYPE_CHECKING:
    from kerncost.api import Copied

_FORMATS = (
    "plain, csv, tsv, go, hyperfine, phoronix, syscall_timing, time, ulmbenchmarks, lebench, openbsd, json, ab, "
    "compilebench, fio, fs_mark, hackbench, iperf3, openssl, pgbench, postmark, redis, stress-ng, tcpbench, udpbench, "
    "sysbench, perf-stat, perf-bench, netperf, wrk, lmbench, dbench, schbench, will-it-scale, unixbench, kernbench, "
    "google-benchmark, pyperf, asv, bencher"
)


def _columns(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for text in given:
        role, equals, name = text.partition("=")
        if not equals or not name:
            raise click.BadParameter(f"{text!r} is not ROLE=NAME, such as value=seconds or config=2")
        columns.setdefault(role, []).append(name)
    return columns


def _bins(_context: click.Context, _parameter: click.Parameter, text: str) -> list[float]:
    try:
        return [float(edge.strip().removesuffix("%")) for edge in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of percentages, such as 5,10,20") from None


# The keys of `api.comparing.Options`.
_reading_options = options.several(
    click.option(
        "--baseline", metavar="NAME", help="The config that the others are compared with. [default: the first]"
    ),
    click.option("--default", metavar="NAME", help="The config to mark as the default in a loss matrix."),
    click.option("--format", metavar="FORMAT", help=f"Instead of going by the content: {_FORMATS}."),
    click.option(
        "--column",
        "columns",
        metavar="ROLE=NAME",
        multiple=True,
        callback=_columns,
        help="What a table's column is, by its name or number; may be repeated. "
        "Roles: value, config, workload, metric, unit, better, target, group, round, ignore.",
    ),
    click.option("--wide", is_flag=True, help="Each column of numbers is a config."),
    click.option("--decimal", type=click.Choice([".", ","]), help="A table's decimal mark."),
    options.encoding,
    click.option("--unit", help="The unit of values that have none."),
    click.option("--better", type=click.Choice(["lower", "higher"]), help="The direction of values that have none."),
    click.option("--metric", metavar="NAME", help="Make this the primary metric."),
    click.option("--margin", metavar="PERCENT", callback=options.with_percent_sign, help=options.MARGIN_HELP),
    click.option("--paired", is_flag=True, help="The configs were interleaved: compare them round by round."),
    click.option(
        "--sources-as",
        type=click.Choice(["configs", "machines", "repeats"]),
        help="What files or runs stand for that each hold the same configs.",
    ),
)


def _or_standard_input(sources: tuple[str, ...]) -> tuple[str, ...]:
    if not sources and sys.stdin.isatty():
        raise click.UsageError("name files or runs, or pipe results in.")
    return sources or ("-",)


@click.command(short_help="Analyse results from files, or stored runs.")
@click.argument("sources", metavar="[LABEL=]FILE|RUN...", nargs=-1, shell_complete=completion.files)
@_reading_options
@click.option("--posthoc", type=click.Choice(POSTHOC_METHODS), help="Force the test behind the letter groups.")
@click.option(
    "--loss-scale",
    type=click.Choice(["time", "raw"]),
    default="time",
    help="Losses as extra time for the same work (the default), or as the change of the raw value.",
)
@click.option(
    "--bins",
    metavar="EDGES",
    default="5,10,15,20,25,30,35",
    show_default=True,
    callback=_bins,
    help="The intervals in which losses are counted.",
)
@options.result_options
@options.store
def compare(sources: tuple[str, ...], **given: Any) -> None:
    """Analyse results from anywhere, by the code that judges kerncost's own runs.

    Each file is a config, unless it names its own. Files with the same LABEL are repeats of one config.
    `-`, or no file at all, reads standard input.
    """
    from dataclasses import fields

    from kerncost import api
    from kerncost.cli.results import View, present

    view = View(**{field.name: given.pop(field.name) for field in fields(View)})
    raise SystemExit(present(api.compare(*_or_standard_input(sources), **given), view))


def _show_copied(copied: "Copied", as_json: bool) -> console.Exit:
    from kerncost.formats.quantities import count_of
    from kerncost.report.json_documents import document

    if as_json:
        console.show_json(document(**as_dict(copied)))
    else:
        rest = f", {len(copied.extended):,} continued" * bool(copied.extended)
        console.show([f"{count_of(len(copied.added), 'run')} added{rest}, {len(copied.present):,} there already"])
    for run in copied.conflicts:
        console.tell(f"warning: run {run[:8]} has gone on in both stores, so this store keeps its own")
    return console.Exit.INCOMPLETE if copied.conflicts else console.Exit.DONE


@click.command("import", short_help="Store results from files, or copy another store's runs.")
@click.argument("files", metavar="[LABEL=]FILE...", nargs=-1, shell_complete=completion.files)
@click.option("--name", help="The run's name. [default: the first file's]")
@_reading_options
@options.as_json
@options.store
def import_(files: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Store results from files as one run, read as `compare` reads them.

    A FILE may also be another store, or its address. The runs that this store lacks are then copied whole.
    """
    from kerncost import api
    from kerncost.api.stores import is_store
    from kerncost.cli.results import View, present

    if any(map(is_store, files)):
        if len(files) > 1 or any(value for name, value in given.items() if name != "store"):
            raise click.UsageError("a store is imported alone and as it is, so give no other file or option.")
        raise SystemExit(_show_copied(api.import_store(files[0], store=given["store"]), as_json))
    present(api.import_files(*_or_standard_input(files), **given), View(as_json=as_json))


def _write_new(files: dict[Path, str]) -> None:
    if existing := next((path for path in files if path.exists() or path.is_symlink()), None):
        raise InputError(f"{existing} exists already, so nothing was written")
    for path, text in files.items():
        write_new(path, text)
    console.show(map(str, files))


@click.command(short_help="Write a run's values or result for other tools.")
@options.run_or_last
@click.option(
    "--format",
    "kind",
    type=click.Choice(["csv", "json", "ministat", "go", "markdown", "plain", "store"]),
    default="csv",
    show_default=True,
)
@click.option(
    "--out",
    "-o",
    type=click.Path(path_type=Path),
    help="A new file; for ministat and go, a folder for several. [default: standard output; for ministat, here]",
)
@options.store
def export(run_name: str, kind: str, out: Path | None, store: str | None) -> None:
    """Write a run's raw values as CSV, JSON, ministat's files or Go benchmark text; or its result as text.

    With --format store it is a new store with all of the run, for `kerncost import`; RUN may then be `all`.
    Existing files are never replaced.
    """
    from kerncost import api
    from kerncost.cli.results import warn
    from kerncost.report import exports

    if kind == "store":
        if not out or re.match("postgres(ql)?:/", str(out)):
            raise click.UsageError("--format store takes --out FILE. `kerncost import` brings that into any store.")
        api.export_store(out, None if run_name == "all" else run_name, store=store)
        console.show([str(out)])
        return
    result = api.load_run(run_name, store=store)
    if kind == "ministat" or (kind == "go" and out):
        _write_new({(out or Path()) / name: text for name, text in exports.files(result.analysis, kind).items()})
    elif out:
        _write_new({out: exports.text(result.analysis, result.run, kind)})
    else:
        click.echo(exports.text(result.analysis, result.run, kind).encode(), nl=False)
    if kind not in ("markdown", "plain"):
        warn(result.findings)
