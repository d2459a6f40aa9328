"""Gates, which turn results into an exit status: whether a loss stays within a limit, exceeds it, or is not known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kerncost.analysis.history.tracks import Change, Track
from kerncost.errors import InputError
from kerncost.model.findings import IDENTICAL_BUILDS, NOT_COMPARED, UNLIKE_SOURCES, Caveat, Comparison, Findings

GateOutcome = Literal["passed", "tripped", "undecided"]
GateFlag = Literal["--fail-if-worse", "--require-within"]

# With one of these warnings, an interval inside the limit may not be about what the user meant to gate.
_CODES_THAT_CAST_DOUBT = (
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
    """A limit on the loss, in percent, and the results that are not within it."""

    flag: GateFlag
    percent: float
    # The results whose whole interval is worse than the limit.
    worse: Sequence[Comparison | Change]
    # The results that may be worse than the limit, or that have no interval.
    unclear: Sequence[Comparison | Change]
    # What else keeps the gate from passing, in words.
    doubts: Sequence[str]

    @property
    def outcome(self) -> GateOutcome:
        """Whether the gate passed, tripped, or could not tell."""
        if self.worse:
            return "tripped"
        return "undecided" if self.unclear or self.doubts else "passed"

    @property
    def offenders(self) -> Sequence[Comparison | Change]:
        """The results that make the command exit with 1."""
        return [*self.worse, *self.unclear] if self.flag == "--require-within" else self.worse


def _baseline_of(result: Comparison | Change) -> float:
    if isinstance(result, Change):
        return result.before
    return result.mean[0] if result.mean else 0


def outcome_of(result: Comparison | Change, percent: float) -> GateOutcome:
    """Holds one result to the limit: by its interval in percent, or by the absolute one if the baseline may be zero."""
    if result.interval_percent:
        low, high = result.interval_percent
        limit = percent
    elif result.interval:
        low, high = result.interval
        limit = abs(_baseline_of(result)) * percent / 100
    else:
        return "undecided"
    least_loss, most_loss = (-high, -low) if result.better == "higher" else (low, high)
    if least_loss > limit:
        return "tripped"
    return "passed" if most_loss <= limit else "undecided"


def _unknown_direction_error(workload: str) -> InputError:
    return InputError(f"a gate must know which way is worse for {workload}. Give --better lower or higher.")


def _doubts_from(warnings: Sequence[Caveat]) -> list[str]:
    codes = {warning.code for warning in warnings}
    return [f"a warning puts the result in doubt ({code})" for code in _CODES_THAT_CAST_DOUBT if code in codes]


def require_something_to_gate(configs: int, metrics: int) -> None:
    """Raises an InputError unless there are enough configs and metrics. A gate that cannot trip passes everything."""
    if configs < 2:
        raise InputError("a gate needs two configs to compare. Add a config, or leave the gate out.")
    if not metrics:
        raise InputError("a gate needs a metric to compare, and a pass/fail test has none")


def gate_on_findings(findings: Findings, flag: GateFlag, percent: float) -> Gate:
    """Holds every primary comparison to the limit."""
    primary = [comparison for comparison in findings.comparisons if comparison.primary]
    require_something_to_gate(len(findings.configs), len(primary))
    for comparison in primary:
        if comparison.mean and not comparison.better:
            raise _unknown_direction_error(comparison.workload)
    doubts = [] if findings.complete else ["the results are incomplete"]
    return Gate(
        flag,
        percent,
        worse=[comparison for comparison in primary if outcome_of(comparison, percent) == "tripped"],
        unclear=[comparison for comparison in primary if outcome_of(comparison, percent) == "undecided"],
        doubts=doubts + _doubts_from(findings.warnings),
    )


def _without_triaged_steps(ends: Change, track: Track) -> Change:
    """Returns the change between a track's ends as it would be without the steps that were triaged."""
    first = next(index for index, point in enumerate(track.points) if point.revision == ends.previous)
    steps = [step for step in track.changes if step.triage and first < step.index <= ends.index and step.before]
    if not steps or not ends.interval or not ends.before:
        return ends
    # As ratios, since a direct run has the machine's speed of its own time in both its values.
    factor = math.prod(step.after / step.before for step in steps)
    errors = (
        (part.interval[1] - part.change) / (part.after or part.before) for part in (ends, *steps) if part.interval
    )
    after = ends.after / factor if factor else ends.before
    change, half_width = after - ends.before, abs(after) * math.hypot(*errors)
    interval = change - half_width, change + half_width
    low, high = (100 * bound / abs(ends.before) for bound in interval)
    return replace(
        ends,
        after=after,
        change=change,
        interval=interval,
        change_percent=100 * change / abs(ends.before),
        interval_percent=(low, high),
    )


def gate_on_history(tracks: Sequence[Track], warnings: Sequence[Caveat], percent: float, *, complete: bool) -> Gate:
    """Holds each untriaged change, and each series' ends, to the limit. Only a found or confirmed one can trip it."""
    worse: list[Change] = []
    unclear: list[Change] = []
    doubts = [] if complete else ["the sweep is incomplete"]
    for track in tracks:
        # A cost also rises when the baseline gains. If the config has lost, its own series shows that.
        if track.cost_against or (track.secondary_metric and not track.metric.better):
            continue
        if not track.metric.better:
            raise _unknown_direction_error(track.workload)
        steps = [step for step in track.changes_with_status("found", "confirmed", "unconfirmed") if not step.triage]
        changes = list(steps)
        if track.ends:
            if not track.ends.triage:
                changes.append(_without_triaged_steps(track.ends, track))
        else:
            doubts.append(f"{track.subject} has too few points to compare its ends")
        for change in changes:
            # The ends would only repeat what a step has shown.
            if change.kind == "ends" and any(step in worse for step in steps):
                continue
            outcome = outcome_of(change, percent)
            if outcome == "tripped" and change.status in ("found", "confirmed"):
                worse.append(change)
            elif outcome != "passed":
                unclear.append(change)
    return Gate("--fail-if-worse", percent, worse, unclear, doubts + _doubts_from(warnings))
