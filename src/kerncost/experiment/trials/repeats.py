"""Several runs of a workload in one boot, as one trial."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from kerncost.experiment.trials.executor import ActiveConfig, TrialOutcome
from kerncost.model.history import REPEAT_SECONDS


def _merged(outcomes: Sequence[TrialOutcome], seconds: float) -> TrialOutcome:
    if not outcomes[-1].passing:
        return outcomes[-1]
    metrics = [metric for metric in outcomes[0].values if all(metric in each.values for each in outcomes)]
    repeats = {metric: tuple(each.values[metric] for each in outcomes) for metric in metrics}
    return replace(
        outcomes[0],
        values={metric: fmean(values) for metric, values in repeats.items()},
        repeats=repeats,
        state=outcomes[0].state | {REPEAT_SECONDS: f"{seconds:.3f}"},
        log="".join(each.log for each in outcomes),
    )


def repeated(
    run_once: Callable[[Sequence[ActiveConfig]], Iterable[list[TrialOutcome]]],
    seats: Sequence[ActiveConfig],
    times: int,
) -> list[TrialOutcome]:
    """A repeat that fails is the end of its trial."""
    found: dict[str, list[TrialOutcome]] = {}
    started = time.monotonic()
    for _ in range(times):
        for outcome in (outcome for outcomes in (run_once(seats) if seats else ()) for outcome in outcomes):
            found.setdefault(outcome.config.name, []).append(outcome)
        # Each goes first in turn.
        seats = [seat for seat in (*seats[1:], *seats[:1]) if found[seat[0].name][-1].passing]
    seconds = (time.monotonic() - started) / sum(map(len, found.values()))
    return [_merged(outcomes, seconds) for outcomes in found.values()]
