"""The commands that offer a machine for experiments, and get it back."""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from kerncost.cli import console, options
from kerncost.errors import KerncostError, TargetError

_plan = options.several(
    click.argument("plan_file", metavar="[PLAN]", required=False, type=click.Path(path_type=Path)),
    click.option("--target", metavar="NAME", help="Only this of the plan's targets."),
)


def _names(plan_file: Path | None, target: str | None) -> Sequence[str | None]:
    from kerncost.api.machines import target_names

    return [target] if target else target_names(plan_file)


def on_each(names: Sequence[str | None], work: Callable[[str | None], None]) -> None:
    """One machine's trouble must not keep the others from their turn."""
    problems = []
    for name in names:
        try:
            work(name)
        except KerncostError as error:
            if len(names) == 1:
                raise
            problems.append(f"{name}: {error}")
    if problems:
        raise TargetError("\n".join(problems))


@click.command(short_help="Mark a machine as one for experiments.")
@_plan
@click.option("--undo", is_flag=True, help="Take the mark away.")
@options.store
def enroll(plan_file: Path | None, target: str | None, undo: bool, store: str | None) -> None:
    """Mark the PLAN's machines, or this one, for experiments. This takes root or sudo there.

    Plans may then turn its CPU mitigations off and reboot it, as far as their `allow` says.
    """
    from kerncost import api

    def work(name: str | None) -> None:
        machine = api.enroll(plan_file, undo=undo, target=name)
        if undo:
            console.tell(f"Took the mark from {machine}. No plan can change it now.")
        else:
            console.tell(f"Enrolled {machine}: a plan that allows it may now turn its mitigations off, and reboot it.")

    on_each(_names(plan_file, target), work)


@click.command(short_help="Put a machine back as it was before a run.")
@_plan
@options.as_json
@options.store
def restore(plan_file: Path | None, target: str | None, as_json: bool, store: str | None) -> None:
    """Undo what a run has left on the PLAN's machines, or this one, and read the settings back.

    A machine that is in a test boot is rebooted into its default. This works from any controller.
    """
    from kerncost import api
    from kerncost.report import json_documents, outlook

    found: dict[str | None, dict[str, object]] = {}

    def work(name: str | None) -> None:
        done = api.restore(plan_file, target=name)
        found[name] = vars(done)
        console.show([] if as_json else outlook.restoration(done, console.width()))

    on_each(_names(plan_file, target), work)
    if as_json:
        console.show_json(json_documents.by_target(found))
