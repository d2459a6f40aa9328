"""The commands that follow a source tree's history."""

from pathlib import Path
from typing import Any

import click

from kerncost.cli import completion, options

_plan = click.argument("plan_file", metavar="PLAN", type=click.Path(path_type=Path))
_details = click.option("--details", is_flag=True, help="List every point and commit.")
_gate = click.option(
    "--fail-if-worse",
    metavar="PERCENT",
    callback=options.limit,
    help="Exit with 1 if the whole interval of a change is more than this much worse.",
)
_common = options.several(
    click.option("--unpaired", "paired", flag_value=False, default=True, help="Measure no reference build."),
    click.option("--budget", metavar="TIME", help="Start no more runs after this long, builds included."),
    click.option("--quick", "size", flag_value="quick", default=None, help="Run the benchmarks at their quick size."),
    options.as_json,
    _details,
    options.quiet,
    options.store,
)


@click.command(short_help="Measure along a history, and find where it changes.")
@_plan
@click.option("--from", "start", metavar="REV", help="The oldest revision, or a date. [default: as in the last sweep]")
@click.option("--to", "end", metavar="REV", help="The newest. [default: the plan's revision, or HEAD]")
@click.option(
    "--step",
    metavar="STEP",
    help="hour, day, week, month, tag, or a number of commits. [default: as in the last sweep, or 20 steps]",
)
@click.option("--refine", is_flag=True, help="Narrow each change down to its commit.")
@click.option("--retry", is_flag=True, help="Try the revisions again that failed in earlier sweeps.")
@click.option("--afresh", is_flag=True, help="Use no stored point, and start a new series.")
@click.option("--rounds", type=click.IntRange(min=2), metavar="N", help="For each revision. [default: 5]")
@_gate
@_common
def sweep(plan_file: Path, as_json: bool, details: bool, quiet: bool, fail_if_worse: float | None, **rest: Any) -> None:
    """Build and measure the revisions of the PLAN's [source] that the store lacks.

    Each runs in turn with one reference build, so that a change in the machine is not blamed on the code. A change is
    measured again before it is announced.
    """
    from kerncost import api
    from kerncost.cli.results import View
    from kerncost.cli.supervision import supervise

    view = View(as_json=as_json, details=details, fail_if_worse=fail_if_worse)
    raise SystemExit(
        supervise(lambda shown: api.sweep(plan_file, on_progress=shown, **rest), rest["store"], view, quiet)
    )


@click.command(short_help="Find the change points in the store, or in a table.")
@click.argument("file", required=False, shell_complete=completion.files)
@click.option("--workload", "-w", metavar="NAME", help="Only this workload of the store's sweeps.")
@click.option(
    "--sweep", metavar="RUN", shell_complete=completion.runs, help="Only the history that this sweep belongs to."
)
@click.option(
    "--column",
    "columns",
    metavar="[ROLE=]NAME",
    multiple=True,
    help="A column of values, by name or number; may be repeated. "
    "Other roles: revision, workload (a series for each level), unit, better, round, ignore.",
)
@click.option("--decimal", type=click.Choice([".", ","]), help="The table's decimal mark.")
@options.encoding
@click.option("--better", type=click.Choice(["lower", "higher"]), help="The direction of the table's values.")
@_gate
@options.as_json
@_details
@options.store
def changes(file: str | None, as_json: bool, details: bool, fail_if_worse: float | None, **rest: Any) -> None:
    """Show where the stored sweeps change, or the table in FILE. Nothing is measured.

    A table has a column of revisions, oldest first, as in `revision,value`. A revision may have many rows.
    """
    from kerncost import api
    from kerncost.cli.results import View, present

    if not file and (rest["columns"] or rest["decimal"] or rest["encoding"] or rest["better"]):
        raise click.UsageError("--column, --decimal, --encoding and --better are for a table.")
    raise SystemExit(present(api.changes(file, **rest), View(as_json, details=details, fail_if_worse=fail_if_worse)))


@click.command(short_help="Find the commit that changed a noisy metric.")
@_plan
@click.option("--good", metavar="REV", required=True, help="The older end.")
@click.option("--bad", metavar="REV", help="The newer end. [default: the plan's revision, or HEAD]")
@click.option("--workload", "-w", metavar="NAME", help="Which of the plan's workloads to follow.")
@click.option("--first-parent", is_flag=True, help="Blame a merge, and not a commit of its branch.")
@click.option(
    "--max-trials",
    type=click.IntRange(min=1),
    default=1000,
    metavar="N",
    show_default=True,
    help="Start no more runs after this many trials.",
)
@_common
def bisect(plan_file: Path, as_json: bool, details: bool, quiet: bool, **rest: Any) -> None:
    """Find the commit between --good and --bad at which the PLAN's workload changed, for better or worse.

    It measures both ends first, adds trials where they tell most, and confirms the culprit against its parent.
    """
    from kerncost import api
    from kerncost.cli.results import View
    from kerncost.cli.supervision import supervise

    view = View(as_json=as_json, details=details)
    raise SystemExit(
        supervise(lambda shown: api.bisect(plan_file, on_progress=shown, **rest), rest["store"], view, quiet)
    )
