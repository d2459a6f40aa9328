"""The outcome of the gates, in words and as JSON."""

from collections.abc import Sequence

from kerncost.analysis.gates import Gate, Outcome
from kerncost.analysis.history.tracks import Change
from kerncost.formats.text import printable
from kerncost.model.findings import Caveat, Comparison
from kerncost.report.history import as_comparison, span_of
from kerncost.report.wording import absolute_change, change_with_interval, verdict_in_words

_MOST_REASONS = 3


def _in_words(result: Comparison | Change, with_target: bool) -> str:
    if isinstance(result, Change):
        where = f"at {result.revision}" if result.kind == "step" else f"between the ends, {span_of(result)}"
        return printable(f"{result.workload} {where}: {change_with_interval(as_comparison(result))}")
    where = f" on {result.target}" if with_target else ""
    size = f" ({absolute_change(result)})" if result.interval and not result.interval_percent else ""
    return printable(f"{result.workload} under {result.config}{where}: {verdict_in_words(result)}{size}")


def _title(gate: Gate) -> str:
    return f"{gate.flag} {gate.percent:g}%"


def reasons(gate: Gate, *, with_target: bool) -> list[str]:
    """Why it tripped, or why it is undecided."""
    if gate.worse:
        return [_in_words(result, with_target) for result in gate.worse]
    return [*(_in_words(result, with_target) for result in gate.unclear), *map(printable, gate.doubts)]


def offender_lines(gate: Gate, *, with_target: bool) -> list[str]:
    return [f"{_title(gate)}: {_in_words(result, with_target)}" for result in gate.offenders]


def outcome_line(gate: Gate) -> str:
    return f"Gate {_title(gate)}: {gate.outcome}."


def undecided_warnings(gates: Sequence[Gate], *, with_target: bool) -> list[Caveat]:
    warnings = []
    for gate in gates:
        if gate.outcome == "undecided":
            why = reasons(gate, with_target=with_target)
            if len(why) > _MOST_REASONS:
                why[_MOST_REASONS:] = [f"and {len(why) - _MOST_REASONS:,} more"]
            message = f"{_title(gate)} is undecided, so a loss beyond it is not ruled out: {'; '.join(why)}"
            warnings.append(Caveat("gate_undecided", message))
    return warnings


def gate_keys(gates: Sequence[Gate], *, with_target: bool) -> dict[str, object]:
    """The keys that gates add to a result's JSON."""
    mildest_first: list[Outcome] = ["passed", "undecided", "tripped"]
    rows = [
        {
            "flag": gate.flag,
            "percent": gate.percent,
            "outcome": gate.outcome,
            "reasons": reasons(gate, with_target=with_target),
        }
        for gate in gates
    ]
    return {"gate": max((gate.outcome for gate in gates), key=mildest_first.index), "gates": rows}
