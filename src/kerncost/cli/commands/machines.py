"""The commands that offer a machine for experiments, and get it back."""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from kerncost.cli import console, options
from kerncost.errors import KerncostError, TargetError
from kerncost.records import as_dict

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
        found[name] = as_dict(done)
        console.show([] if as_json else outlook.restoration(done, console.width()))

    on_each(_names(plan_file, target), work)
    if as_json:
        console.show_json(json_documents.by_target(found))


@click.command(short_help="Try each step of a run on its machine, with no mitigation switched off.")
@click.argument("plan_file", metavar="PLAN", type=click.Path(path_type=Path))
@click.option("--target", metavar="NAME", help="Only this of the plan's targets.")
@click.option("--reset", is_flag=True, help="Also try the plan's `reset` command, which cuts the machine off.")
@click.option(
    "--record",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Write the commands and their replies to this new file, without names and addresses.",
)
@options.as_json
@options.store
def rehearse(
    plan_file: Path, target: str | None, reset: bool, record: Path | None, as_json: bool, store: str | None
) -> None:
    """Try each step of the PLAN's run once, and print a checklist. No setting is changed.

    The steps are the connection, the agent, the workloads' programs, root, the undo journal, the guard, one test boot
    and the way back. A plan that takes reboots has its machine rebooted twice, so this needs the same consent as the
    run. For a guest, it boots one.
    """

    from kerncost import api
    from kerncost.errors import RebootingError
    from kerncost.report import json_documents, rehearsals
    from kerncost.targets.connection.interruption import stop_on_sigterm

    stop_on_sigterm()
    try:
        found = api.rehearse(plan_file, target=target, reset=reset, record=record, on_step=console.tell)
    except RebootingError:
        console.tell("This machine now reboots twice. Afterwards, run the same command again to see the checklist.")
        click.get_current_context().exit(console.Exit.INCOMPLETE)
    if as_json:
        documents = {done.target: as_dict(done) for done in found}
        console.show_json(json_documents.by_target(documents))
    for done in () if as_json else found:
        console.show(rehearsals.checklist(done, console.width()))
    if record:
        console.tell(f"Wrote {record}. Read it before you send it to anyone.")
    if not all(done.passed for done in found):
        is_refused = any(done.refused for done in found)
        click.get_current_context().exit(console.Exit.BAD_INPUT if is_refused else console.Exit.INCOMPLETE)
