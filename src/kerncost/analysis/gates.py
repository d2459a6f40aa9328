"""Gates: whether the results stay within a limit, pass it, or cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kerncost.analysis.history.tracks import Change, Track
from kerncost.errors import InputError
from kerncost.model.findings import (
    IDENTICAL_BUILDS,
    NOT_COMPARED,
    UNLIKE_SOURCES,
    Caveat,
    Comparison,
    Findings,
    Interval,
)
from kerncost.model.workloads import Better

Outcome = Literal["passed", "tripped", "undecided"]
Flag = Literal["--fail-if-worse", "--require-within"]

# With one of these, an interval inside the limit may not be about what the user meant to gate.
_DOUBTS = (
    IDENTICAL_BUILDS,
    NOT_COMPARED,
    UNLIKE_SOURCES,
    "behind_baseline",
    "carry_over",
    "input_changed",
    "setting_not_reached",
    "last_point",
)


@dataclass(frozen=True)
class Gate:
    """A gate, and how it came out."""

    flag: Flag
    percent: float
    # Those whose whole interval is worse than the limit; and those that may be, or that have no interval.
    worse: Sequence[Comparison | Change]
    unclear: Sequence[Comparison | Change]
    # What else keeps it from passing.
    doubts: Sequence[str]

    @property
    def outcome(self) -> Outcome:
        if self.worse:
            return "tripped"
        return "undecided" if self.unclear or self.doubts else "passed"

    @property
    def offenders(self) -> Sequence[Comparison | Change]:
        """Those that make the command exit with 1."""
        return [*self.worse, *self.unclear] if self.flag == "--require-within" else self.worse


def _as_loss(interval: Interval, better: Better | None) -> Interval:
    return (-interval[1], -interval[0]) if better == "higher" else interval


def outcome_of(result: Comparison | Change, percent: float) -> Outcome:
    """By the interval of the ratio; or by the absolute one, where the baseline may be zero and there is no ratio."""
    if result.interval_percent:
        (best, worst), limit = _as_loss(result.interval_percent, result.better), percent
    elif result.interval:
        baseline = result.before if isinstance(result, Change) else (result.mean or (0, 0))[0]
        (best, worst), limit = _as_loss(result.interval, result.better), abs(baseline) * percent / 100
    else:
        return "undecided"
    if best > limit:
        return "tripped"
    return "passed" if worst <= limit else "undecided"


def _no_direction(workload: str) -> InputError:
    return InputError(f"a gate must know which way is worse for {workload}. Give --better lower or higher.")


def _doubts_in(warnings: Sequence[Caveat]) -> list[str]:
    return [
        f"a warning puts the result in doubt ({code})"
        for code in _DOUBTS
        if any(warning.code == code for warning in warnings)
    ]


def require_something_to_gate(configs: int, metrics: int) -> None:
    """A gate that could never trip would pass everything."""
    if configs < 2:
        raise InputError("a gate needs two configs to compare")
    if not metrics:
        raise InputError("a gate needs a metric to compare, and a pass/fail test has none")


def gate_on_findings(findings: Findings, flag: Flag, percent: float) -> Gate:
    primary = [comparison for comparison in findings.comparisons if comparison.primary]
    require_something_to_gate(len(findings.configs), len(primary))
    for comparison in primary:
        if comparison.mean and not comparison.better:
            raise _no_direction(comparison.workload)
    outcomes = [(comparison, outcome_of(comparison, percent)) for comparison in primary]
    doubts = [] if findings.complete else ["the results are incomplete"]
    return Gate(
        flag,
        percent,
        [comparison for comparison, outcome in outcomes if outcome == "tripped"],
        [comparison for comparison, outcome in outcomes if outcome == "undecided"],
        doubts + _doubts_in(findings.warnings),
    )


def gate_on_history(tracks: Sequence[Track], warnings: Sequence[Caveat], percent: float, *, complete: bool) -> Gate:
    """Judges each change, and the two ends of each series. Only what was found or confirmed can trip it."""
    worse, unclear = list[Change](), list[Change]()
    doubts = [] if complete else ["the sweep is incomplete"]
    for track in tracks:
        if not track.metric.better:
            raise _no_direction(track.workload)
        if not track.ends:
            doubts.append(f"{track.workload} has too few points to compare its ends")
        steps = track.having("found", "confirmed", "unconfirmed")
        for change in (*steps, *filter(None, [track.ends])):
            outcome = outcome_of(change, percent)
            if change.kind == "ends" and any(step in worse for step in steps):
                continue
            if outcome == "tripped" and change.status in ("found", "confirmed"):
                worse.append(change)
            elif outcome != "passed":
                unclear.append(change)
    return Gate("--fail-if-worse", percent, worse, unclear, doubts + _doubts_in(warnings))
