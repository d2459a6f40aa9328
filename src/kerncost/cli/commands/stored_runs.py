"""Declares `list`, `show` and `report`: the commands that read stored runs."""

from pathlib import Path
from typing import Any

import click

from kerncost.cli import options
from kerncost.cli.completion import complete_run
from kerncost.cli.dispatch import run_action

_DAY = click.DateTime(["%Y-%m-%d"])
_optional_run = click.argument("run_name", metavar="[RUN]", required=False, shell_complete=complete_run)


@click.command("list")
@_optional_run
@click.option(
    "--text", "-t", metavar="WORDS", help="Only runs with these words in their name, label, workloads or configs."
)
@click.option("--machine", "-m", metavar="WORDS", help="Only runs on a machine with this name, CPU or kernel.")
@click.option("--since", type=_DAY, metavar="DATE", help="Only runs from this day on, such as 2026-05-06.")
@click.option("--until", type=_DAY, metavar="DATE", help="Only runs up to this day, and on it.")
@options.output_style
@options.store
def list_command(**arguments: Any) -> None:
    """List the stored runs, oldest first.

    A sweep or a bisection is one line. Give its id as RUN to list the runs that it consists of.

    \b
    Example:
      kerncost list --text pti --machine lab1 --since 2026-05-01
    """
    run_action("listing.list_runs", **arguments)


@click.command("show")
@options.run_or_last
@click.option("--trials", is_flag=True, help="List every trial. With --json, its raw values are included.")
@click.option(
    "--log", type=click.IntRange(min=1), metavar="TRIAL", help="Print the output of the trial with this number."
)
@click.option("--plan", is_flag=True, help="Print a plan that repeats the run.")
@click.option("--machine", is_flag=True, help="Print the machine's state at the start of the run.")
@options.posthoc
@options.result_options
@options.store
def show_command(**arguments: Any) -> None:
    """Show the result of a stored run, sweep or bisection.

    RUN is the start of an id from `kerncost list`, or `last` (the default).

    \b
    Examples:
      kerncost show --details
      kerncost show 07230442 --trials
      kerncost show --plan > again.toml
    """
    run_action("showing.show_run", **arguments)


@click.command("report")
@_optional_run
@click.option(
    "--out",
    "-o",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR|FILE.html",
    help="The folder for a site, or the file for a single page.",
)
@click.option("--redact", is_flag=True, help="Remove host names, user names and addresses, from the logs too.")
@click.option(
    "--charts",
    multiple=True,
    type=click.Choice(["svg", "png", "pdf"]),
    help="Also write each chart as a file of this type; may be repeated.",
)
@options.posthoc
@options.as_json
@options.quiet
@options.store
def report_command(**arguments: Any) -> None:
    """Write the stored runs as a static web site, which needs no server and no network.

    A site that is there already is updated. Every table is also a CSV file beside its page.

    With RUN, the site has only that run, sweep or bisection. If --out then ends in .html, the report is a single page
    that you can attach to a mail.

    \b
    Examples:
      kerncost report --out site
      kerncost report last --out result.html --redact
    """
    run_action("reports.write_report", **arguments)
