"""Enrolling and restoring machines, and the plan for a bill of their mitigations."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kerncost.errors import InputError, suggestion
from kerncost.experiment.checks.survey import active_groups
from kerncost.model.targets import Target
from kerncost.plan.builtin import load_attribution, load_for_its_target
from kerncost.plan.resolve import Plan
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.machine import restoration
from kerncost.targets.machine.boot_state import BootState
from kerncost.targets.machine.enrolment import is_enrolled, set_enrolled
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.reboots import Reboots
from kerncost.targets.machine.restoration import Restoration

PlanFile = str | os.PathLike[str]


def target_names(plan: PlanFile | None) -> list[str | None]:
    """What to give `enroll` or `restore` as `target`, to reach each real machine of the plan."""
    parts = load_for_its_target(Path(plan), {}).parts if plan else ()
    return [each.target.name for each in parts if each.target.on or not each.target.guest] or [None]


def _real_machine(plan: PlanFile | None, name: str | None) -> Target:
    loaded = load_for_its_target(Path(plan), {}) if plan else None
    targets = {each.target.name: each.target for each in loaded.by_target} if loaded else {"local": Target()}
    if name is None and len(targets) > 1 and all(each.guest and not each.on for each in targets.values()):
        name = min(targets)
    if (name is None and len(targets) > 1) or (name is not None and name not in targets):
        raise InputError(f"name one of the plan's targets. {suggestion(name or '', targets)}")
    target = targets[name or min(targets)]
    if target.guest and not target.on:
        raise InputError("this plan's target is a guest, which is thrown away: there is nothing to enroll or restore")
    return target.real


@contextmanager
def _as_root(target: Target) -> Iterator[MachineConnection]:
    with closing(MachineConnection(target, as_root=True)) as link:
        link.open()
        yield link


def enroll(plan: PlanFile | None = None, *, undo: bool = False, target: str | None = None) -> str:
    """Marks the plan's machine, or this one, as one for experiments. Returns its name."""
    with _as_root(_real_machine(plan, target)) as link:
        set_enrolled(link, not undo)
        return link.label


def restore(plan: PlanFile | None = None, *, target: str | None = None) -> Restoration:
    """Undoes whatever a run has left on the plan's machine, or this one, and reboots it out of a test boot."""
    machine = _real_machine(plan, target)
    with closing(MachineConnection(machine, as_root=False)) as link:
        link.open_to_look()
        # So that asking takes no root, and leaves nothing on a machine that kerncost has never changed.
        if not (is_enrolled(link) or Journal(link).owner() or link.token()):
            return Restoration(link.label, None, False, restoration.current_settings(link))
    with _as_root(machine) as link, closing(Reboots(link, lambda _: None)) as reboots:
        BootState.cancel(link)
        return restoration.restore(link, reboots)


def attribution_plan(
    path: PlanFile,
    *,
    rounds: int | None = None,
    budget: str | None = None,
    precision: str | None = None,
    margin: str | None = None,
    seed: int | None = None,
    size: str | None = None,
) -> Plan:
    """The plan that prices each mitigation that is active on the file's target. Its own configs are left out."""
    overrides = {
        "rounds": rounds,
        "budget": budget,
        "precision": precision,
        "margin": margin,
        "seed": seed,
        "size": size,
    }
    return load_attribution(Path(path), overrides, active_groups)
