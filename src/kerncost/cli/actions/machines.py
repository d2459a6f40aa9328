"""The work of `kerncost enroll`, `restore` and `rehearse`."""

from pathlib import Path

from kerncost import api
from kerncost.api.machines import target_names
from kerncost.cli import console
from kerncost.cli.console import ExitStatus
from kerncost.cli.targets import for_each_target
from kerncost.errors import RebootingError
from kerncost.records import as_dict
from kerncost.report.render import json_documents
from kerncost.report.views import rehearsals
from kerncost.report.views.machines import restoration_lines
from kerncost.targets.connection.interruption import stop_on_sigterm


def enroll(plan_file: Path | None, target: str | None, undo: bool) -> None:
    """Marks the plan's machines, or this one, as test machines; or removes the mark."""

    def enroll_target(name: str | None) -> None:
        machine = api.enroll(plan_file, undo=undo, target=name)
        if undo:
            console.print_message(f"{machine} is no longer enrolled. No plan can change it now.")
        else:
            console.print_message(
                f"Enrolled {machine}: a plan that allows it may now turn its mitigations off, and reboot it."
            )

    for_each_target([target] if target else target_names(plan_file), enroll_target)


def restore(plan_file: Path | None, target: str | None, as_json: bool) -> None:
    """Undoes what a run has left on the plan's machines, or on this one, and prints what was done."""
    documents = {}

    def restore_target(name: str | None) -> None:
        restoration = api.restore(plan_file, target=name)
        if as_json:
            documents[name] = as_dict(restoration)
        else:
            console.print_lines(restoration_lines(restoration, console.output_width()))

    for_each_target([target] if target else target_names(plan_file), restore_target)
    if as_json:
        console.print_json(json_documents.by_target(documents))


def rehearse(plan_file: Path, target: str | None, reset: bool, record: Path | None, as_json: bool) -> ExitStatus:
    """Tries each step of a plan's run once, and prints a checklist for each target."""
    stop_on_sigterm()
    try:
        results = api.rehearse(plan_file, target=target, reset=reset, record=record, on_step=console.print_message)
    except RebootingError:
        console.print_message(
            "This machine now reboots twice. Afterwards, run the same command again to see the checklist."
        )
        return ExitStatus.INCOMPLETE
    if as_json:
        documents = {rehearsal.target: as_dict(rehearsal) for rehearsal in results}
        console.print_json(json_documents.by_target(documents))
    else:
        for rehearsal in results:
            console.print_lines(rehearsals.checklist(rehearsal, console.output_width()))
    if record:
        console.print_message(f"Wrote {record}. Read it before you send it to anyone.")
    if all(rehearsal.passed for rehearsal in results):
        return ExitStatus.DONE
    return ExitStatus.BAD_INPUT if any(rehearsal.refused for rehearsal in results) else ExitStatus.INCOMPLETE
