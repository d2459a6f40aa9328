"""Declares `explain`."""

from pathlib import Path
from typing import Any

import click

from kerncost.cli import options
from kerncost.cli.dispatch import run_action


@click.command("explain")
@options.run_or_last
@click.option(
    "--workload", "-w", "workloads", metavar="NAME", multiple=True, help="Only this workload; may be repeated."
)
@click.option("--config", "configs", metavar="NAME", multiple=True, help="Only this config; may be repeated.")
@click.option("--again", is_flag=True, help="Profile again, even if the run has its profiles already.")
@click.option("--budget", metavar="TIME", help="Profile again, for about this long. [default: twice the run's time]")
@click.option(
    "--folded",
    metavar="FOLDER",
    type=click.Path(path_type=Path, file_okay=False),
    help="Also write the stacks into this folder, for other flame graph tools.",
)
@click.option("--details", is_flag=True, help="List every function that changed, and every count.")
@options.output_style
@options.quiet
@options.store
def explain_command(**arguments: Any) -> None:
    """Say why a workload changed: which functions take more CPU time for the same work, and which counts moved.

    It repeats the comparisons that differ under Linux's perf, on the run's own target, and stores the profiles with the
    run. The run's page in `kerncost report` then has a flame graph. The kernel's functions take root.

    RUN is the start of an id from `kerncost list`, or `last` (the default). For a sweep or a bisection, it explains
    the changes that were confirmed, and says which of the functions their commits touch.

    \b
    Examples:
      kerncost explain
      kerncost explain 07230442 -w getppid --plain
    """
    run_action("explaining.explain", **arguments)
