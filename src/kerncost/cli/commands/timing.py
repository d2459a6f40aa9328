"""Declares `time`."""

from typing import Any

import click

from kerncost.cli import options
from kerncost.cli.dispatch import run_action


class _TimeCommand(click.Command):
    """A command that reminds of the quotes, since the shell's own `time` takes none."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            hint = "If it belongs to a command, put that in quotes: kerncost time 'ls -l'"
            raise click.UsageError(f"{error.format_message()} {hint}", ctx) from None


@click.command("time", cls=_TimeCommand)
@click.argument("commands", metavar="COMMAND...", nargs=-1, required=True)
@click.option("--name", "-n", "names", metavar="NAME", multiple=True, help="Name a command; repeat it for the next.")
@click.option(
    "--prepare",
    "-p",
    metavar="COMMAND",
    multiple=True,
    help="Run this, untimed, before each run. Give it once for all commands, or once for each.",
)
@click.option(
    "--warmup",
    "-w",
    type=click.IntRange(min=0),
    default=1,
    metavar="N",
    show_default=True,
    help="Run each command this often, untimed, before its first timed run.",
)
@click.option("--scan", metavar="NAME=1,2,4", help="Put each of these values in place of {NAME} in the commands.")
@click.option("--no-shell", "-N", is_flag=True, help="Run the commands without a shell, whose start takes time too.")
@click.option("--ignore-failure", "-i", is_flag=True, help="Time a command even if its exit status is not 0.")
@click.option("--timeout", metavar="TIME", help="End a command that takes longer than this. [default: 4h]")
@options.plan_overrides
@options.run_options
def time_command(**arguments: Any) -> None:
    """Time commands in turns, and compare each with the first. With one command, give its mean and the interval.

    Each COMMAND is one argument, so quote it. It runs in /bin/sh, and its standard output is discarded. The timing
    ends once the result is precise, or after 10 seconds, but has three rounds at least. The run is stored.

    \b
    Examples:
      kerncost time 'gzip -1 <file' 'gzip -9 <file'
      kerncost time -n old ./old -n new ./new --fail-if-worse 2
      kerncost time --prepare 'make clean' --scan J=1,2,4 'make -j{J}'
    """
    run_action("measuring.time_commands", **arguments)
