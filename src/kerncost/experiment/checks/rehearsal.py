"""Rehearses a plan on one of its targets."""

from contextlib import closing
from dataclasses import dataclass
from functools import cache

from kerncost.errors import InputError
from kerncost.experiment.checks.survey import Survey, survey
from kerncost.model.steps import ReportStep
from kerncost.plan.resolve import Plan
from kerncost.records import json_keys
from kerncost.settings import levels
from kerncost.settings.levels import Settings
from kerncost.targets.backends import transport_for
from kerncost.targets.kernels import BUILT_KERNEL_PREFIX
from kerncost.targets.machine.checklist import Check, Checklist
from kerncost.targets.machine.rehearsal import MachineRehearsal


@json_keys("target checks refused passed")
@dataclass(frozen=True)
class Rehearsal:
    """The outcome of each step of a rehearsal on one target."""

    target: str
    checks: tuple[Check, ...]
    # True if the run would be refused before it starts.
    refused: bool

    @property
    def passed(self) -> bool:
        return all(check.outcome in ("passed", "not_needed") for check in self.checks)


def settings_of_machine(plan: Plan, *, has_configs: bool) -> list[Settings]:
    """Returns each config's settings for the real machine; none if the plan leaves its configs to a command."""
    if not plan.target.guest and plan.source and plan.source.kernel:
        return [{**levels.for_system(config.settings), "kernel": BUILT_KERNEL_PREFIX} for config in plan.configs]
    if not has_configs:
        return []
    select = levels.for_host if plan.target.guest else levels.for_system
    return [plan.with_absolute_kernel(select(config.settings)) for config in plan.configs]


def _describe_guest(target_survey: Survey) -> str:
    state = target_survey.machine.state
    return f"kernel {state['kernel']} came up under {state['hypervisor']}"


def _check_programs(target_survey: Survey) -> str:
    if problems := [*target_survey.lacking, *target_survey.failures]:
        raise InputError("\n".join(problems))
    return "the workloads have what they need"


def rehearse_target(
    plan: Plan, resume_command: str, report_step: ReportStep, *, has_configs: bool, reset: bool
) -> Rehearsal:
    """Tries each step of a run on the plan's one target. `resume_command` goes on after a boot of the controller."""
    checklist = Checklist(report_step)
    settings = settings_of_machine(plan, has_configs=has_configs)
    survey_once = cache(lambda: survey(plan, may_build=True))
    if not plan.target.guest:
        checklist.skip_steps("the target is no guest", "guest")
    machine = MachineRehearsal(plan.target.real, transport_for, settings, plan.customs, checklist, report_step)
    with closing(machine):
        if machine.try_reading():
            if not plan.target.guest or checklist.attempt("guest", lambda: _describe_guest(survey_once())):
                checklist.attempt("programs", lambda: _check_programs(survey_once()))
            machine.try_changes(resume_command, reset=reset)
    return Rehearsal(plan.target.name, checklist.checks(), checklist.is_refused)
