"""Declares `sweep`, `changes` and `bisect`: the commands that follow a source tree's history."""

from typing import Any

import click

from kerncost.cli import options
from kerncost.cli.completion import complete_file, complete_run
from kerncost.cli.dispatch import run_action

_details = click.option("--details", is_flag=True, help="List every measured revision and every commit.")
_fail_if_worse = click.option(
    "--fail-if-worse",
    metavar="PERCENT",
    callback=options.parse_gate_limit,
    help="Exit with 1 if a change is shown to be more than this much for the worse.",
)
_campaign_options = options.combine(
    click.option(
        "--unpaired",
        "paired",
        flag_value=False,
        default=True,
        help="Do not measure a reference build beside each revision. A drift of the machine is then not cancelled.",
    ),
    click.option("--budget", metavar="TIME", help="Start no more runs after this long, such as 8h. Builds count too."),
    options.quick,
    options.output_style,
    _details,
    options.quiet,
    options.store,
)


@click.command("sweep")
@options.plan_file
@click.option("--from", "start", metavar="REV", help="The oldest revision, or a date. [default: as in the last sweep]")
@click.option("--to", "end", metavar="REV", help="The newest revision. [default: the plan's revision, or HEAD]")
@click.option(
    "--step",
    metavar="STEP",
    help="The distance between measured revisions: hour, day, week, month, tag, or a number of commits. "
    "[default: as in the last sweep, or 20 steps in all]",
)
@click.option("--refine", is_flag=True, help="Narrow each change down to its commit.")
@click.option("--retry", is_flag=True, help="Try again the revisions that failed in earlier sweeps.")
@click.option("--afresh", is_flag=True, help="Reuse nothing from earlier sweeps, and start a new series.")
@click.option(
    "--rounds", type=click.IntRange(min=2), metavar="N", help="Measure each revision this often. [default: 5]"
)
@_fail_if_worse
@_campaign_options
def sweep_command(**arguments: Any) -> None:
    """Build and measure a range of revisions of the PLAN's [source], and show where the performance changes.

    Revisions that an earlier sweep has measured are reused. Each of the others runs in turn with one reference build,
    so that a change in the machine is not blamed on the code. A change is measured again before it is reported.

    A sweep follows the primary metrics under the baseline. With [source.follow], the plan can add other configs, whose
    costs against the baseline are then followed too, and other metrics.

    \b
    Example:
      kerncost sweep plan.toml --from v6.1 --to v6.2 --step week
    """
    run_action("measuring.sweep", **arguments)


@click.command("changes")
@click.argument("file", required=False, shell_complete=complete_file)
@click.option("--workload", "-w", metavar="NAME", help="Show only this workload of the stored sweeps.")
@click.option("--metric", metavar="NAME", help="Show only this metric. The sweeps need not have followed it.")
@click.option("--config", metavar="NAME", help="Show only this config, and its cost.")
@click.option(
    "--sweep", metavar="RUN", shell_complete=complete_run, help="Show only the history that this sweep belongs to."
)
@click.option(
    "--column",
    "columns",
    metavar="[ROLE=]NAME",
    multiple=True,
    help="The table's column of values, by name or number; may be repeated. Other columns take a ROLE: "
    "revision, workload (one series for each name in it), unit, better, round, ignore.",
)
@options.decimal
@options.encoding
@click.option("--better", type=click.Choice(["lower", "higher"]), help="Which of the table's values are better.")
@options.output_style
@_fail_if_worse
@_details
@options.store
def changes_command(**arguments: Any) -> None:
    """Show at which revisions the performance changes, in the stored sweeps or in a table. Nothing is measured.

    The table in FILE needs a column of revisions, oldest first, and a column of values, as in `revision,value`. A
    revision may have many rows.

    \b
    Examples:
      kerncost changes -w getppid
      kerncost changes nightly.csv --better lower
    """
    if not arguments["file"] and any(arguments[name] for name in ("columns", "decimal", "encoding", "better")):
        raise click.UsageError("--column, --decimal, --encoding and --better are for a table. Name its file.")
    run_action("files.show_changes", **arguments)


@click.command("bisect")
@options.plan_file
@click.option("--good", metavar="REV", required=True, help="A revision from before the change.")
@click.option("--bad", metavar="REV", help="A revision from after it. [default: the plan's revision, or HEAD]")
@click.option("--workload", "-w", metavar="NAME", help="The workload that changed, if the plan has several.")
@click.option("--metric", metavar="NAME", help="The metric that changed. [default: the primary one]")
@click.option("--config", metavar="NAME", help="The config under which it changed. [default: the baseline]")
@click.option("--cost", is_flag=True, help="Follow the cost of --config against the baseline.")
@click.option("--first-parent", is_flag=True, help="Stop at a merge, and do not search the commits of its branch.")
@options.max_trials
@_campaign_options
def bisect_command(**arguments: Any) -> None:
    """Find the commit between --good and --bad that made the PLAN's workload slower or faster.

    Unlike `git bisect`, this allows for noise. It measures both ends first, adds trials where they help most, and
    confirms the commit against its parent.

    \b
    Example:
      kerncost bisect plan.toml --good v6.1 --bad v6.2 -w getppid
    """
    run_action("measuring.bisect", **arguments)
