"""The command that writes HTML."""

import signal
from contextlib import nullcontext
from pathlib import Path

import click

from kerncost.cli import completion, console, options
from kerncost.records import as_dict


@click.command(short_help="Write the store as a web site, or a run as one page.")
@click.argument("run_name", metavar="[RUN]", required=False, shell_complete=completion.runs)
@click.option(
    "--out", "-o", required=True, type=click.Path(path_type=Path), metavar="DIR|FILE.html", help="Where to write."
)
@click.option("--redact", is_flag=True, help="Remove host names, user names and addresses, in logs too.")
@click.option(
    "--charts",
    multiple=True,
    type=click.Choice(["svg", "png"]),
    help="Also write each chart as such a file; may be repeated.",
)
@options.as_json
@options.quiet
@options.store
def report(
    run_name: str | None,
    out: Path,
    redact: bool,
    charts: tuple[str, ...],
    as_json: bool,
    quiet: bool,
    store: str | None,
) -> None:
    """Write a static site that needs no server and no network, with every table as a CSV file beside its page.

    A site that is there already is updated. With RUN, it has only that run, sweep or bisection; and if --out ends in
    .html, that is one page to attach to a mail.
    """
    from rich.progress import Progress

    from kerncost import api
    from kerncost.cli.progress import is_live, terminal
    from kerncost.formats.text import printable
    from kerncost.report.json_documents import document

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    progress = Progress(console=terminal(), transient=True, auto_refresh=False)
    with progress if is_live(progress.console) and not quiet else nullcontext():
        task = progress.add_task("Writing pages", total=None)

        def show(done: int, total: int) -> None:
            progress.update(task, completed=done, total=total, refresh=done % 10 == 1)

        made = api.write_report(out, run_name, redact=redact, charts=charts, store=store, on_progress=show)
    if as_json:
        console.show_json(document(**as_dict(made) | {"page": str(made.page)}))
    else:
        console.show([printable(str(made.page))])
