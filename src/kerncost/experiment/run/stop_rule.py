"""Decides when a run ends: on precision, never early on a verdict, and for all comparisons together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kerncost.analysis.compare.contrasts import contrasts_in
from kerncost.analysis.samples import Samples
from kerncost.analysis.verdicts import verdict_of
from kerncost.experiment.run.schedule import configs_to_run
from kerncost.model.findings import Verdict
from kerncost.model.runs import Round, StopReason
from kerncost.plan.resolve import Plan
from kerncost.stats.intervals import Values, alpha_per_comparison, half_width_after, paired_estimate

# With fewer, a lucky streak of close values ends too many runs on an interval that misses.
ROUNDS_BEFORE_PRECISION = 10
# Even a spent budget allows this many, or there would be no interval worth the name.
ROUNDS_BEFORE_BUDGET = 3
ROUNDS_BEFORE_FORECAST = 5
# A narrow interval says nothing of a stall that no trial has met. So a run that would say `equivalent` goes on for
# this many rounds, which meet a stall of one trial in 20, unless they take longer than this.
ROUNDS_FOR_RARE_COSTS, SECONDS_FOR_RARE_COSTS = 60, 10.0


class Goal(NamedTuple):
    """The values of a primary comparison, and the half-width in percent that it should reach."""

    baseline: Values
    other: Values
    half_width: float
    margin_percent: float = 0


@dataclass(frozen=True)
class PrecisionEstimate:
    """An estimate of what the budget can reach: its rounds, and the narrowest and widest half-width in percent."""

    rounds: int
    narrowest: float
    widest: float
    reaches_goal: bool


def precise_enough(goals: Sequence[Goal], family_size: int) -> bool:
    """True if every interval is as narrow as its goal."""
    alpha = alpha_per_comparison(family_size, adaptive=True)
    return all(
        len(goal.baseline) >= ROUNDS_BEFORE_PRECISION
        and paired_estimate(goal.baseline, goal.other, alpha).half_width_percent <= goal.half_width
        for goal in goals
    )


def has_equivalence(goals: Sequence[Goal], family_size: int) -> bool:
    """True if any of the comparisons would now be called equivalent."""
    alpha = alpha_per_comparison(family_size, adaptive=True)
    verdicts = (verdict_of(paired_estimate(goal.baseline, goal.other, alpha), goal.margin_percent) for goal in goals)
    return Verdict.EQUIVALENT in verdicts


class StopRule:
    """Decides whether a run goes on, from its samples and finished rounds. The runner keeps adding to both."""

    def __init__(self, plan: Plan, samples: Samples, rounds: Sequence[Round]) -> None:
        self._plan, self._samples, self._rounds = plan, samples, rounds

    def _running(self) -> set[tuple[str, str, str]]:
        """Returns each target, workload and config that would get another trial."""
        return {
            (plan.target.name, workload.name, config.name)
            for plan in self._plan.by_target
            for workload in plan.workloads
            for config in configs_to_run(plan, self._samples, workload.name)
        }

    def _goals(self) -> tuple[list[Goal], int]:
        """Returns the comparisons that more rounds can narrow, and the size of the whole family."""
        contrasts = contrasts_in(self._samples.series(primary_only=True), self._plan.baseline)
        measured, running = [contrast for contrast in contrasts if not contrast.gap], self._running()
        precisions = {workload.name: workload.precision_percent or math.inf for workload in self._plan.workloads}
        if len(self._plan.configs) == 1:
            goals = []
            for series in self._samples.series(primary_only=True):
                if series.values and not series.gap:
                    # Against a constant, the interval is that of the config's own mean.
                    values = np.array(series.values)
                    goals.append(Goal(np.full_like(values, values.mean()), values, precisions[series.workload]))
            return goals, len(goals)
        goals = [
            Goal(*contrast.values, precisions[contrast.other.workload], contrast.other.margin_percent)
            for contrast in measured
            if (contrast.other.target, contrast.other.workload, contrast.other.config) in running
        ]
        return goals, len(measured)

    def _is_precise(self, elapsed: float) -> bool:
        """True if every goal is reached, and no `equivalent` needs more rounds to meet a rare stall."""
        done = len(self._rounds)
        # A look costs time in proportion to the rounds, so a long run looks once per percent.
        if done < ROUNDS_BEFORE_PRECISION or done % (done // 100 + 1):
            return False
        goals, family_size = self._goals()
        if not precise_enough(goals, family_size):
            return False
        is_cheap = done < ROUNDS_FOR_RARE_COSTS and elapsed < SECONDS_FOR_RARE_COSTS and self.rounds_left(elapsed)
        return not (is_cheap and len(self._plan.configs) > 1 and has_equivalence(goals, family_size))

    @property
    def seconds_per_round(self) -> float:
        # The first round also calibrates and primes.
        latest = self._rounds[1:][-20:] or self._rounds
        return sum(finished.seconds for finished in latest) / len(latest)

    def rounds_left(self, elapsed: float) -> int:
        """Returns how many rounds remain at most. Reaching the precision ends a run sooner."""
        done = len(self._rounds)
        if self._plan.rounds:
            return self._plan.rounds - done
        affordable = int((self._plan.budget_seconds - elapsed) / self.seconds_per_round)
        return max(affordable, ROUNDS_BEFORE_BUDGET - done, 0)

    def reason_to_stop(self, elapsed: float) -> StopReason | None:
        """Returns why the run ends now, or None if it is to have another round."""
        done = len(self._rounds)
        if not done:
            return None
        if done == self._plan.rounds:
            return StopReason.ROUNDS
        if not self._running():
            return StopReason.NOTHING_LEFT
        if self._plan.rounds:
            return None
        if self._is_precise(elapsed):
            return StopReason.PRECISION
        return None if self.rounds_left(elapsed) else StopReason.BUDGET

    def estimate_precision(self, elapsed: float) -> PrecisionEstimate | None:
        """Returns the precision that the budget can reach. That is estimated once, after the first rounds."""
        if self._plan.rounds or len(self._rounds) != ROUNDS_BEFORE_FORECAST:
            return None
        goals, family_size = self._goals()
        goals = [goal for goal in goals if len(goal.baseline) > 1]
        alpha, more = alpha_per_comparison(family_size, adaptive=True), self.rounds_left(elapsed)
        widths = [
            half_width_after(paired_estimate(base, other, alpha).half_width_percent, len(base), len(base) + more, alpha)
            for base, other, *_ in goals
        ]
        if not widths or not more:
            return None
        reaches_goal = all(width <= goal.half_width for width, goal in zip(widths, goals, strict=True))
        return PrecisionEstimate(len(self._rounds) + more, min(widths), max(widths), reaches_goal)
