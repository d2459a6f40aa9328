"""The public function that rehearses a plan on its machines."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kerncost.errors import InputError, suggestion
from kerncost.experiment.checks.rehearsal import Rehearsal, rehearse_target, settings_of_machine
from kerncost.formats.text import write_new_file
from kerncost.model.steps import StepKind
from kerncost.plan.builtin import load_for_inspection
from kerncost.plan.resolve import Plan
from kerncost.records import as_dict
from kerncost.report.recordings import recording_text
from kerncost.report.site.redaction.names import PrivateName, local_names
from kerncost.targets.connection.recording import Recording, current_recording
from kerncost.targets.machine.boot_state import restart_command

# What a replay needs of a target. `reset` and `console` may hold passwords.
_RECORDED_KEYS = ("kind", "allow", "despite", "loader", "boot_timeout", "silence", "settle")


def _names_to_redact(parts: list[Plan]) -> list[PrivateName]:
    """Returns the hosts and users that the plan and the controller name."""
    names = list(local_names())
    for target in (target for part in parts for target in (part.target.real, *part.peers.values())):
        user, _, host = target.host.rpartition("@")
        names += [("user", user), ("host", host)]
    return names


def rehearse(
    plan: str | os.PathLike[str],
    *,
    target: str | None = None,
    reset: bool = False,
    record: str | os.PathLike[str] | None = None,
    on_step: Callable[[str], None] = lambda _: None,
) -> list[Rehearsal]:
    """Takes each of the plan's targets once through the steps of a run, with no setting changed.

    If the plan takes reboots, this reboots the machine twice. With `reset`, it also tries the plan's `reset` command.
    `record` names a new file for the commands and their replies.
    """
    loaded, has_configs = load_for_inspection(Path(plan))
    parts = [part for part in loaded.by_target if target in (None, part.target.name)]
    if not parts:
        names = [part.target.name for part in loaded.by_target]
        raise InputError(f"the plan has no target named {target!r}. {suggestion(target or '', names)}")
    if record:
        # Now, so that a bad name is not found out after the reboots.
        write_new_file(Path(record), "")
    resume_command = restart_command(["rehearse", os.path.abspath(plan)], {})

    def report_step(text: str, kind: StepKind = "change", /) -> None:
        on_step(f"warning: {text}" if kind == "warning" else text)

    rehearsals: list[Rehearsal] = []
    recorded: list[dict[str, Any]] = []
    try:
        for part in parts:
            recording = Recording()
            current_recording.set(recording if record else None)
            keys = {key: getattr(part.target.real, key) for key in _RECORDED_KEYS}
            settings = settings_of_machine(part, has_configs=has_configs)
            recorded.append({"target": keys, "settings": settings, "checks": [], "exchanges": recording.exchanges})
            rehearsals.append(rehearse_target(part, resume_command, report_step, has_configs=has_configs, reset=reset))
            recorded[-1]["checks"] = list(map(as_dict, rehearsals[-1].checks))
    finally:
        current_recording.set(None)
        if record:
            Path(record).write_text(recording_text({"targets": recorded}, _names_to_redact(parts)), "utf-8")
    return rehearsals
