"""Declares `enroll`, `rehearse` and `restore`: the commands that prepare a test machine and put it back."""

from pathlib import Path
from typing import Any

import click

from kerncost.cli import options
from kerncost.cli.dispatch import run_action

_target = click.option("--target", metavar="NAME", help="Do this only for the plan's target of this name.")


@click.command("enroll")
@options.optional_plan_file
@_target
@click.option("--undo", is_flag=True, help="Remove the mark again.")
@options.store
def enroll_command(store: str | None, **arguments: Any) -> None:
    """Mark the PLAN's machines as test machines, or this machine if there is no PLAN. This needs root or sudo there.

    kerncost changes system-wide settings only on a marked machine. A plan may then turn its CPU mitigations off and
    reboot it, as far as the plan's `allow` says.

    \b
    Example:
      kerncost enroll plan.toml --target lab1
    """
    run_action("machines.enroll", **arguments)


@click.command("rehearse")
@options.plan_file
@_target
@click.option("--reset", is_flag=True, help="Also try the plan's `reset` command, which resets the machine abruptly.")
@click.option(
    "--record",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Write the commands and their replies to this new file, without names and addresses.",
)
@options.as_json
@options.store
def rehearse_command(store: str | None, **arguments: Any) -> None:
    """Try each step of the PLAN's run once, and print a checklist. No setting is changed.

    Use this before a long run on a new machine. It checks the connection, kerncost's agent, the workloads' programs,
    root access, the undo journal, the guard that restores the machine if kerncost dies, one test boot and the way back.

    If the plan needs reboots, the machine is rebooted twice, so this needs the same `allow` and `kerncost enroll` as
    the run. If the target is a guest, one is booted.
    """
    run_action("machines.rehearse", **arguments)


@click.command("restore")
@options.optional_plan_file
@_target
@options.as_json
@options.store
def restore_command(store: str | None, **arguments: Any) -> None:
    """Undo what a run has left on the PLAN's machines, or on this machine if there is no PLAN.

    Use this after a run was killed. A machine that is still in a test boot is rebooted into its default, and the
    settings are read back. You need not be on the computer that started the run.
    """
    run_action("machines.restore", **arguments)
