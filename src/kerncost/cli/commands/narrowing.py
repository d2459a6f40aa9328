"""Declares `narrow`."""

from typing import Any

import click

from kerncost.cli import options
from kerncost.cli.dispatch import run_action


@click.command("narrow")
@options.plan_file
@click.option("--config", metavar="NAME", help="The config to compare with the baseline, if the plan has several.")
@click.option("--workload", "-w", metavar="NAME", help="The workload that differs, if the plan has several.")
@click.option("--budget", metavar="TIME", help="Start no more runs after this long, such as 8h. Builds count too.")
@options.max_trials
@options.quick
@options.output_style
@click.option("--details", is_flag=True, help="List every difference, with the mixture that first has it.")
@options.quiet
@options.store
def narrow_command(**arguments: Any) -> None:
    """Find which of the differences between the PLAN's two configs make a workload slower or faster.

    The configs may differ in Kconfig options, boot flags, sysctls or any other settings. This measures mixtures of
    the two, allows for noise as `bisect` does, and confirms each culprit. Options that Kconfig couples move together.

    \b
    Example:
      kerncost narrow plan.toml -w getppid
    """
    run_action("narrowing.narrow", **arguments)
