"""Which trials a round has, and in what order."""

import random
from collections.abc import Sequence

from kerncost.analysis.samples import Samples
from kerncost.model.runs import Config, Status, Trial
from kerncost.plan.resolve import Plan

# Failures in a row after which a workload is given up under a config. One fewer if it never passed.
FAILURES_TO_GIVE_UP = 3


def round_rng(seed: int, number: int, workload: str) -> random.Random:
    """Each round has its own stream, so a resumed run has the order that it would have had."""
    return random.Random(f"{seed} {number} {workload}")


def shuffled(configs: Sequence[Config], rng: random.Random) -> list[Config]:
    return rng.sample(list(configs), len(configs))


def _given_up(trials: list[Trial]) -> bool:
    latest = trials[-FAILURES_TO_GIVE_UP:]
    if latest and latest[-1].status is Status.SKIP:
        return True
    return len(latest) >= FAILURES_TO_GIVE_UP - 1 and all(trial.status.failed for trial in latest)


def configs_to_run(plan: Plan, samples: Samples, workload: str) -> list[Config]:
    """Those still worth a trial; none if there is no baseline left, or nothing to compare with it."""
    done = {config.name: samples.of(plan.target.name, workload, config.name) for config in plan.configs}
    if workload in plan.tests:
        # A test has no precision to reach, and compares nothing.
        is_repeated = {name: plan.rounds and own[-1].status is not Status.SKIP for name, own in done.items() if own}
        return [config for config in plan.configs if is_repeated.get(config.name, True)]
    left = [config for config in plan.configs if not _given_up(done[config.name])]
    return left if len(left) >= plan.fewest_configs and plan.baseline_config in left else []
