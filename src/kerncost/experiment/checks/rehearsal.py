"""Rehearses a plan on one of its targets."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache

from kerncost.errors import InputError
from kerncost.experiment.checks.survey import Survey, survey
from kerncost.plan.resolve import Plan
from kerncost.records import json_keys
from kerncost.settings import levels
from kerncost.settings.levels import Settings
from kerncost.targets.kernels import BUILT
from kerncost.targets.machine.checklist import Check, Checklist
from kerncost.targets.machine.rehearsal import MachineRehearsal


@json_keys("target checks refused passed")
@dataclass(frozen=True)
class Rehearsal:
    """How each step of a run went on one target."""

    target: str
    checks: tuple[Check, ...]
    # True if the run would be refused before it starts.
    refused: bool

    @property
    def passed(self) -> bool:
        return all(check.outcome in ("passed", "not_needed") for check in self.checks)


def settings_of_machine(plan: Plan, *, has_configs: bool) -> list[Settings]:
    """Each config's settings for the real machine; none if the plan leaves its configs to a command."""
    if not plan.target.guest and plan.source and plan.source.kernel:
        return [{**levels.for_system(config.settings), "kernel": BUILT} for config in plan.configs]
    part = levels.for_host if plan.target.guest else levels.for_system
    return [plan.located(part(config.settings)) for config in plan.configs] if has_configs else []


def _describe_guest(found: Survey) -> str:
    state = found.machine.state
    return f"kernel {state['kernel']} came up under {state['hypervisor']}"


def _check_programs(found: Survey) -> str:
    if problems := [*found.lacking, *found.failures]:
        raise InputError("\n".join(problems))
    return "the workloads have what they need"


def rehearse_target(
    plan: Plan, resume: str, tell: Callable[[str], None], *, has_configs: bool, reset: bool
) -> Rehearsal:
    """`resume` starts the rehearsal again after a boot of the controller's own machine."""
    checklist = Checklist(tell)
    settings = settings_of_machine(plan, has_configs=has_configs)
    surveyed = cache(lambda: survey(plan, may_build=True))
    if not plan.target.guest:
        checklist.leave_out("the target is no guest", "guest")
    with closing(MachineRehearsal(plan.target.real, settings, plan.customs, checklist, tell)) as machine:
        if machine.look():
            if not plan.target.guest or checklist.attempt("guest", lambda: _describe_guest(surveyed())):
                checklist.attempt("programs", lambda: _check_programs(surveyed()))
            machine.change(resume, reset=reset)
    return Rehearsal(plan.target.name, checklist.checks(), checklist.is_refused)
