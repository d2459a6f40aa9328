"""Declares `run`, `attribute`, `try`, `resume` and `repeat`: the commands that make one run."""

from pathlib import Path
from typing import Any

import click

from kerncost.cli import options
from kerncost.cli.completion import complete_file, complete_workload
from kerncost.cli.dispatch import run_action


class _CommandWithProgram(click.Command):
    """A command that gets the words after `--` as its argument `command`. Click would take the first for the plan."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parses the words before `--`, and sets `command` to the others, or to None if there is no `--`."""
        separator = args.index("--") if "--" in args else len(args)
        unparsed = super().parse_args(ctx, args[:separator])
        ctx.params["command"] = args[separator + 1 :] if "--" in args else None
        return unparsed

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        """Returns the parts of the usage line."""
        return ["[OPTIONS]", "[PLAN | -- COMMAND...]"]


@click.command("run", cls=_CommandWithProgram)
@click.argument("plan_file", metavar="PLAN", required=False, type=click.Path(path_type=Path))
@click.option(
    "--workload",
    "-w",
    "workloads",
    metavar="NAME",
    multiple=True,
    shell_complete=complete_workload,
    help="Measure this probe or benchmark; may be repeated. `kerncost workloads` lists them.",
)
@options.plan_overrides
@click.option(
    "--server", metavar="COMMAND", help="Start this server for each trial. The measured command is its client."
)
@click.option("--ready", metavar="COMMAND", help="The server is up once this succeeds. [default: once it listens]")
@click.option(
    "--rate",
    metavar="PATTERN",
    help="Judge by the rate that COMMAND prints, and not by its time: the group of a pattern such as 'ops/s: (\\S+)'.",
)
@click.option("--prepare", metavar="COMMAND", help="Run this, untimed, before each run of the measured command.")
@click.option(
    "--warmup", type=click.IntRange(min=0), metavar="N", help="Run COMMAND this often, untimed, before each trial."
)
@click.option("--timeout", metavar="TIME", help="End COMMAND if it takes longer than this. [default: 4h]")
@options.run_options
def run_command(
    plan_file: Path | None, workloads: tuple[str, ...], command: list[str] | None, **arguments: Any
) -> None:
    """Measure workloads under different settings, print how much they differ, and store the run.

    Without a PLAN, this measures the CPU mitigations that a process can switch for itself: on built-in probes, or on
    the COMMAND after `--`. That needs no root, and changes nothing outside kerncost's own processes.

    A PLAN is a TOML file with your own settings, workloads and machine. `kerncost init` writes one.

    \b
    Examples:
      kerncost run
      kerncost run -w getppid --rounds 10
      kerncost run --prepare 'make clean' -- make -j8
      kerncost run --server redis-server -- redis-benchmark -t get
      kerncost run kerncost.toml --fail-if-worse 2
    """
    command_options = {
        name: arguments.pop(name) for name in ("server", "ready", "rate", "prepare", "warmup", "timeout")
    }
    given_options = [name for name, value in command_options.items() if value is not None]
    if command == []:
        raise click.UsageError("a command must follow `--`, as in `kerncost run -- make -j8`.")
    if plan_file and (command or workloads):
        raise click.UsageError("a plan names its own workloads. Give either a plan, or --workload and a command.")
    if given_options and not command:
        raise click.UsageError(
            f"--{given_options[0]} is for a command after `--`. In a plan, set it in the workload's table."
        )
    if plan_file:
        run_action("measuring.run_plan_file", plan_file=plan_file, **arguments)
    else:
        arguments |= {"workloads": workloads, "command": command, "command_options": command_options}
        run_action("measuring.run_without_plan", **arguments)


@click.command("attribute")
@options.plan_file
@click.option(
    "--shares/--no-shares",
    default=None,
    help="Give each group its share of the total, so that the items add up. That takes far fewer boots.",
)
@options.plan_overrides
@options.run_options
def attribute_command(**arguments: Any) -> None:
    """Find the mitigations that are active on the PLAN's target, and print what each costs on each workload.

    It measures with all of them off, with all on, with each group alone, and with each group left out. With --shares,
    it measures all off, all on, and random halves of the groups. --dry-run compares the two designs. The plan gives the
    target and the workloads; its own configs are not used.

    \b
    Examples:
      kerncost init qemu -o guests.toml
      kerncost attribute guests.toml
      kerncost attribute guests.toml --shares
    """
    run_action("measuring.attribute_costs", **arguments)


@click.command("try")
@options.plan_file
@click.argument("patches", metavar="[PATCH]...", nargs=-1, shell_complete=complete_file)
@click.option(
    "--revision",
    metavar="REV",
    help="Compare this revision, plus any patches, with the plan's revision. "
    "A...B compares B with its merge base with A.",
)
@click.option(
    "--each",
    is_flag=True,
    help="Compare every patch, or every commit of --revision, with the one before; and the whole series with its base.",
)
@options.plan_overrides
@options.run_options
def try_command(**arguments: Any) -> None:
    """Build the PLAN's [source] with and without the patches, and measure how the two builds differ.

    A PATCH is a diff, a mail, an mbox, a folder from `git format-patch`, or - for standard input. With neither a PATCH
    nor --revision, it tries the uncommitted changes in the source's work tree. `kerncost init source` writes a plan for
    this.

    \b
    Examples:
      kerncost try plan.toml fix.diff --plain
      kerncost try plan.toml outgoing/ --each
      kerncost try plan.toml - <series.mbox
      kerncost try plan.toml --revision origin/main...HEAD
    """
    run_action("measuring.try_patches", **arguments)


@click.command("resume")
@options.run_or_last
@click.option("--budget", metavar="TIME", help="Measure for up to this much longer, even if the run has finished.")
@options.precision
@options.result_options
@options.quiet
@options.store
def resume_command(**arguments: Any) -> None:
    """Continue an interrupted run, sweep or bisection. What it has already measured is kept.

    RUN is the start of an id from `kerncost list`, or `last` (the default).

    With --budget, a run goes on until it reaches its precision, or until its gate is decided.

    \b
    Examples:
      kerncost resume
      kerncost resume 07230442 --budget 5m --fail-if-worse 2
    """
    run_action("measuring.resume", **arguments)


@click.command("repeat")
@options.run_or_last
@options.plan_overrides
@options.run_options
def repeat_command(**arguments: Any) -> None:
    """Run a stored run's plan again, as a new run with a new random order. It builds the same revisions and patches.

    RUN is a label, the start of an id from `kerncost list`, or `last` (the default).

    \b
    Examples:
      kerncost repeat
      kerncost repeat 07230442 --rounds 30
    """
    run_action("measuring.repeat", **arguments)
