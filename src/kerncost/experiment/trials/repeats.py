"""Runs a workload several times in one boot, and merges each config's repeats into one trial."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean

from kerncost.experiment.trials.executor import ActiveConfig
from kerncost.experiment.trials.outcome import TrialOutcome
from kerncost.model.history import REPEAT_SECONDS


def _merge_repeats(outcomes: Sequence[TrialOutcome], seconds_per_repeat: float) -> TrialOutcome:
    """Returns one outcome whose values are the means of the repeats; or the last repeat, if that has failed."""
    if not outcomes[-1].passing:
        return outcomes[-1]
    first = outcomes[0]
    metrics = [metric for metric in first.values if all(metric in outcome.values for outcome in outcomes)]
    repeats = {metric: tuple(outcome.values[metric] for outcome in outcomes) for metric in metrics}
    return replace(
        first,
        values={metric: fmean(values) for metric, values in repeats.items()},
        repeats=repeats,
        state=first.state | {REPEAT_SECONDS: f"{seconds_per_repeat:.3f}"},
        log="".join(outcome.log for outcome in outcomes),
    )


def run_repeats(
    run_once: Callable[[Sequence[ActiveConfig]], Iterable[list[TrialOutcome]]],
    configs: Sequence[ActiveConfig],
    times: int,
) -> list[TrialOutcome]:
    """Calls `run_once` that many times, and returns one outcome for each config. A failed config is not repeated."""
    outcomes_by_config: dict[str, list[TrialOutcome]] = {}
    started = time.monotonic()
    for _ in range(times):
        if not configs:
            break
        for outcome in chain.from_iterable(run_once(configs)):
            outcomes_by_config.setdefault(outcome.config.name, []).append(outcome)
        # The configs take turns to go first.
        rotated = [*configs[1:], configs[0]]
        configs = [
            ActiveConfig(config, executor)
            for config, executor in rotated
            if outcomes_by_config[config.name][-1].passing
        ]
    seconds_per_repeat = (time.monotonic() - started) / sum(map(len, outcomes_by_config.values()))
    return [_merge_repeats(outcomes, seconds_per_repeat) for outcomes in outcomes_by_config.values()]
