"""Estimates how much more measuring would settle what is undecided, if the estimates and the noise stay as they are."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.gates import Gate
from kerncost.analysis.goals import Goals, half_width_percent
from kerncost.model.findings import Comparison
from kerncost.model.runs import Round, Run, StopReason
from kerncost.model.stopping import FEWEST_ROUNDS, Stopping
from kerncost.records import json_keys
from kerncost.stats.stopping import shrinkage

# An estimate that would need more values than this is as good as on the limit.
MOST_VALUES = 1_000_000
_EXTENSIBLE_AFTER = (StopReason.PRECISION, StopReason.GATE, StopReason.BUDGET, StopReason.ROUNDS)


@json_keys("rounds seconds")
@dataclass(frozen=True)
class MoreRounds:
    """How many more rounds a decision would take, and how long. Both are None if no number would do."""

    rounds: int | None
    # Also None for values that kerncost did not measure.
    seconds: float | None = None


def seconds_per_round(rounds: Sequence[Round]) -> float:
    """Returns how long the latest rounds took. The first one is not typical, since it also calibrates and primes."""
    return fmean(finished.seconds for finished in rounds[1:][-20:] or rounds)


def can_be_extended(run: Run | None) -> bool:
    """True if `resume --budget` can go on with this finished run."""
    return run is not None and run.stop_reason in _EXTENSIBLE_AFTER and not run.is_point


def _values_to_reach(half_width: float, comparison: Comparison, analysis: Analysis, later: Stopping) -> int:
    """Returns how many more values narrow a comparison to this half-width; MOST_VALUES if so many do not."""
    assert comparison.n
    n, stopping, family_size = min(comparison.n), analysis.dataset.stopping, analysis.findings.family_size

    def is_enough(more: int) -> bool:
        return half_width_percent(comparison) * shrinkage(stopping, family_size, n, n + more, later) <= half_width

    fewest = 1 if later is Stopping.FIXED else max(FEWEST_ROUNDS - n, 1)
    return bisect_left(range(MOST_VALUES), True, fewest, key=is_enough)


def _as_rounds(values: int, run: Run | None) -> MoreRounds:
    if values >= MOST_VALUES:
        return MoreRounds(None)
    if not run or not run.rounds or run.imported:
        return MoreRounds(values)
    rounds = values * run.builds.boots if run.builds else values
    return MoreRounds(rounds, rounds * seconds_per_round(run.rounds))


def rounds_to_decide(gate: Gate, analysis: Analysis, run: Run | None) -> MoreRounds | None:
    """Returns what it would take to decide a gate; None if it is decided, or if more rounds would not be enough."""
    comparisons = [result for result in gate.unclear if isinstance(result, Comparison) and result.loss_percent]
    if gate.outcome != "undecided" or not comparisons:
        return None
    later = Stopping.GATE if run and not run.imported else Stopping.FIXED
    to_trip: list[int] = []
    to_pass: list[int] = []
    for comparison in comparisons:
        assert comparison.loss_percent
        excess = fmean(comparison.loss_percent) - gate.percent
        needs = to_trip if excess > 0 else to_pass
        needs.append(_values_to_reach(abs(excess), comparison, analysis, later))
    # One comparison trips a gate, and it takes all to pass it.
    if to_trip:
        return _as_rounds(min(to_trip), run)
    return None if gate.doubts or len(comparisons) < len(gate.unclear) else _as_rounds(max(to_pass), run)


def rounds_to_settle(comparisons: Sequence[Comparison], analysis: Analysis, run: Run) -> MoreRounds | None:
    """Returns what it would take for these comparisons to reach their precision, or to be well clear of zero."""
    choices = run.stop_choices
    if not all(comparison.interval_percent for comparison in comparisons):
        return None
    goals, later = Goals(run.workloads, choices), Stopping.TOGETHER if choices.together else Stopping.SEPARATE
    values = []
    for comparison in comparisons:
        half_width = max(goals.half_width(comparison), abs(comparison.change_percent or 0) / 2)
        values.append(_values_to_reach(half_width, comparison, analysis, later))
    return _as_rounds(max(values), run)
