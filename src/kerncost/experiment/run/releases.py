"""Puts the release that a revision belongs to on the target, with the user's own command."""

import shlex
from contextlib import closing

from kerncost.errors import InputError, TargetError
from kerncost.formats.text import printable
from kerncost.model.steps import ReportStep
from kerncost.plan.resolve import Plan
from kerncost.source.pinned import PinnedSource
from kerncost.targets.backends import new_connection
from kerncost.targets.connection.interruption import require_lease
from kerncost.targets.connection.local import local_agent
from kerncost.targets.connection.machine_connection import BusyError
from kerncost.targets.machine.enrolment import require_enrolled
from kerncost.targets.machine.journal import Journal
from kerncost.targets.machine.reboots import Rebooter


def _release_needed(plan: Plan, source: PinnedSource) -> str | None:
    """Returns the release of the configs' revisions. Raises InputError if they have different ones."""
    needed = {source.release_at(source.variant(config.settings).revision) for config in plan.configs}
    if len(needed) > 1:
        names = " and ".join(sorted(name or "none" for name in needed))
        raise InputError(f"these configs belong to the releases {names}, and a run cannot reinstall between its trials")
    return needed.pop()


def install_release(plan: Plan, source: PinnedSource, report_step: ReportStep) -> None:
    """Installs the release that the plan's configs belong to, unless the plan's check finds it there."""
    if not (install := source.table.install) or not (release := _release_needed(plan, source)):
        return
    variables = {"RELEASE": release, "HOST": plan.target.host}
    with (
        closing(new_connection(plan.target, as_root=False)) as connection,
        closing(Rebooter(connection, report_step)) as reboots,
    ):
        require_enrolled(connection)
        connection.open()
        if connection.agent.shell(install.check, variables).ok:
            return
        if Journal(connection).owner() or connection.test_boot_token():
            raise BusyError(f"a run still has {connection.label}. If that run is dead: kerncost restore PLAN")
        connection.close()
        require_lease()
        report_step(f"installing release {release} on {connection.label}")
        with local_agent() as agent:
            line = f"set -e; cd {shlex.quote(str(plan.folder))}\n{install.command}"
            ok, log = agent.shell(line, variables, source.table.timeout)
        if not ok:
            raise TargetError(f"source.install failed for release {release}: {printable(log[-500:])}")
        if not reboots.await_login(plan.target.boot_timeout):
            raise TargetError(f"{connection.label} did not come back after release {release} was installed")
    # A new connection, since the new system has no agent yet.
    with closing(new_connection(plan.target, as_root=False)) as connection:
        connection.open_read_only()
        if not connection.agent.shell(install.check, variables).ok:
            raise TargetError(
                f"source.install has run, and its check does not find release {release} on {connection.label}"
            )
