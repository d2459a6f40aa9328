"""What a plan would run, and for how long."""

from dataclasses import dataclass

from kerncost.experiment.checks.survey import ConfigCheck, survey
from kerncost.experiment.run.schedule import round_rng, shuffled
from kerncost.experiment.run.stop_rule import ROUNDS_BEFORE_BUDGET, ROUNDS_BEFORE_PRECISION
from kerncost.experiment.trials.probes import TURN_SCHEDULES
from kerncost.plan.resolve import Plan
from kerncost.records import json_keys
from kerncost.settings.levels import are_apart
from kerncost.source.pinned import PinnedSource
from kerncost.source.workspace import Workspace
from kerncost.workloads.commands import Command
from kerncost.workloads.probes import Probe

# Starting, verifying and storing one trial.
TRIAL_OVERHEAD_SECONDS = 0.01


@json_keys("name turns first_round trial_seconds")
@dataclass(frozen=True)
class PlannedWorkload:
    name: str
    turns: str
    first_round: list[str]
    # None for a command, whose time is unknown until it has run.
    trial_seconds: float | None


@json_keys(
    "configs workloads trials_per_round rounds seconds reboots_per_round guests_per_round lacking refusals", "failures"
)
@dataclass(frozen=True)
class DryRun:
    configs: tuple[ConfigCheck, ...]
    workloads: tuple[PlannedWorkload, ...]
    trials_per_round: int
    # The fewest and the most; the most is None where only a command's or a boot's time can tell.
    rounds: tuple[int, int | None]
    seconds: tuple[float, float | None]
    reboots_per_round: int
    guests_per_round: int
    lacking: tuple[str, ...]
    # Why the run would be refused, apart from what is lacking; and what would fail in it.
    refusals: tuple[str, ...]
    failures: tuple[str, ...]


def preview(plan: Plan) -> DryRun:
    if plan.source:
        origin = PinnedSource(plan)
        origin.pinned(plan)
        Workspace(origin, lambda _: None).check_patches(origin.variant(config.settings) for config in plan.configs)
    found = survey(plan)
    checks, guests = found.configs, bool(plan.target.guest)
    configs = [config for config, check in zip(plan.configs, checks, strict=True) if check.status != "not_applicable"]
    workloads = tuple(
        PlannedWorkload(
            each.name,
            each.turns
            if isinstance(each, Probe)
            else "slices"
            if isinstance(each, Command) and each.in_slices
            else "whole runs",
            [config.name for config in shuffled(configs, round_rng(plan.seed, 1, each.name))],
            TURN_SCHEDULES[each.turns].trial_seconds + TRIAL_OVERHEAD_SECONDS if isinstance(each, Probe) else None,
        )
        for each in plan.workloads
    )
    # Only a boot can tell how long one takes.
    known = all(each.trial_seconds for each in workloads) and not (found.boots_per_round or guests)
    per_round = len(configs) * sum(each.trial_seconds or TRIAL_OVERHEAD_SECONDS for each in workloads)
    most = plan.rounds or max(int(plan.budget_seconds / per_round), ROUNDS_BEFORE_BUDGET)
    fewest = plan.rounds or min(ROUNDS_BEFORE_PRECISION if known else ROUNDS_BEFORE_BUDGET, most)
    longest = most * per_round if known or not plan.rounds else None
    rounds = (fewest, most if known or plan.rounds else None)
    guests_per_round = guests * (len(configs) if are_apart(each.settings for each in plan.configs) else 1)
    seconds = (fewest * per_round, longest)
    return DryRun(
        checks,
        workloads,
        len(configs) * len(workloads),
        rounds,
        seconds,
        found.boots_per_round,
        guests_per_round,
        found.lacking,
        found.refusals,
        (
            *found.failures,
            *(f"{check.config} would fail: {check.reason}" for check in checks if check.status == "failed"),
        ),
    )
