"""Declares `label`, `delete` and `triage`: the commands that change what a store holds."""

from typing import Any

import click

from kerncost.cli import options
from kerncost.cli.completion import complete_run
from kerncost.cli.dispatch import run_action


@click.command("label")
@click.argument("run_name", metavar="RUN", shell_complete=complete_run)
@click.argument("label", metavar="[TEXT]", required=False)
@click.option("--remove", is_flag=True, help="Take the label off.")
@options.as_json
@options.store
def label_command(remove: bool, **arguments: Any) -> None:
    """Give a run, a sweep or a bisection a label. The label then works wherever its id does.

    \b
    Examples:
      kerncost label last before-upgrade
      kerncost compare before-upgrade last
    """
    if remove == (arguments["label"] is not None):
        raise click.UsageError("give either the label's TEXT, or --remove.")
    run_action("housekeeping.label", **arguments)


@click.command("delete")
@click.argument("run_names", metavar="RUN...", nargs=-1, required=True, shell_complete=complete_run)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@options.as_json
@options.store
def delete_command(**arguments: Any) -> None:
    """Delete runs from the store, with their values and logs. It lists them and asks first.

    A sweep or a bisection goes with all its runs. One of those runs cannot be deleted alone.

    \b
    Example:
      kerncost delete 07230442
    """
    run_action("housekeeping.delete", **arguments)


@click.command("triage")
@click.argument("change", metavar="CHANGE")
@click.option("--expected", is_flag=True, help="The change is meant, or accepted.")
@click.option("--known", metavar="LINK", help="The change is tracked at this web address.")
@click.option("--fixed", is_flag=True, help="A later commit has mended it.")
@click.option("--clear", is_flag=True, help="Take the mark off again.")
@click.option("--note", metavar="TEXT", help="Say why.")
@click.option("--workload", "-w", metavar="NAME", help="Where CHANGE is a commit: only the change of this workload.")
@options.as_json
@options.store
def triage_command(expected: bool, known: str | None, fixed: bool, clear: bool, **arguments: Any) -> None:
    """Mark a change that a sweep has found as expected, known or fixed. It then trips no gate, and sends no notice.

    CHANGE is an id from `kerncost changes`; or a commit, for all changes that lie at it.

    \b
    Examples:
      kerncost triage 3fa9c1d2 --expected --note 'the price of the fix'
      kerncost triage 3fa9c1d2 --known https://bugs.example.org/123
    """
    given = {"expected": expected, "known": known is not None, "fixed": fixed, None: clear}
    if len(states := [state for state, is_given in given.items() if is_given]) != 1:
        raise click.UsageError("give one of --expected, --known LINK, --fixed and --clear.")
    run_action("housekeeping.triage", state=states[0], link=known, **arguments)
