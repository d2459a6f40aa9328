"""Puts the release that a revision belongs to on the target, with the user's own command."""

import shlex
from collections.abc import Callable
from contextlib import closing

from kerncost.errors import InputError, TargetError
from kerncost.formats.text import printable
from kerncost.plan.resolve import Plan
from kerncost.source.pinned import PinnedSource
from kerncost.targets.connection.interruption import require_permit
from kerncost.targets.connection.local import local_agent
from kerncost.targets.connection.machine_connection import BusyError, MachineConnection
from kerncost.targets.machine.enrolment import require_enrolled
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.reboots import Reboots


def release_needed(plan: Plan, origin: PinnedSource) -> str | None:
    needed = {origin.release_at(origin.variant(config.settings).revision) for config in plan.configs}
    if len(needed) > 1:
        names = " and ".join(sorted(name or "none" for name in needed))
        raise InputError(f"these configs belong to the releases {names}, and a run cannot reinstall between its trials")
    return needed.pop()


def install_release(plan: Plan, origin: PinnedSource, tell: Callable[[str], None]) -> None:
    """Does nothing if the check finds it there."""
    if not (install := origin.source.install) or not (release := release_needed(plan, origin)):
        return
    variables = {"RELEASE": release, "HOST": plan.target.host}
    with closing(MachineConnection(plan.target, as_root=False)) as link, closing(Reboots(link, tell)) as reboots:
        require_enrolled(link)
        link.open()
        if link.agent.shell(install.check, variables).ok:
            return
        if Journal(link).owner() or link.token():
            raise BusyError(f"a run still has {link.label}. If that run is dead: kerncost restore PLAN")
        link.close()
        require_permit()
        tell(f"installing release {release} on {link.label}")
        with local_agent() as agent:
            line = f"set -e; cd {shlex.quote(str(plan.folder))}\n{install.command}"
            ok, log = agent.shell(line, variables, origin.source.timeout)
        if not ok:
            raise TargetError(f"source.install failed for release {release}: {printable(log[-500:])}")
        if not reboots.await_answer(plan.target.boot_timeout):
            raise TargetError(f"{link.label} did not come back after release {release} was installed")
    # A new link, since the new system has no agent yet.
    with closing(MachineConnection(plan.target, as_root=False)) as link:
        link.open_to_look()
        if not link.agent.shell(install.check, variables).ok:
            raise TargetError(f"source.install has run, and its check does not find release {release} on {link.label}")
