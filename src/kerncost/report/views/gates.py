"""The outcome of the gates, in words and as JSON."""

from collections.abc import Sequence

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.gates import Gate, GateOutcome
from kerncost.analysis.history.tracks import Change
from kerncost.analysis.remaining import MoreRounds, can_be_extended, rounds_to_decide
from kerncost.formats.text import printable
from kerncost.model.findings import Caveat, Comparison
from kerncost.model.runs import Run
from kerncost.records import as_dict
from kerncost.report.model.going_on import effort_in_words, resume_command
from kerncost.report.model.labels import ResultLabels
from kerncost.report.views.history import revision_range, size_in_words
from kerncost.report.wording import absolute_change, verdict_in_words

_MOST_REASONS = 3
_MILDEST_FIRST: Sequence[GateOutcome] = ("passed", "undecided", "tripped")


def _title(gate: Gate) -> str:
    return f"{gate.flag} {gate.percent:g}%"


class GateReport:
    """Puts the gates of one result into words. Those of a history have no `analysis`, and those of files no `run`."""

    def __init__(self, gates: Sequence[Gate], analysis: Analysis | None = None, run: Run | None = None) -> None:
        self.gates = gates
        self._analysis, self._run = analysis, run
        self._labels = ResultLabels(analysis.dataset) if analysis else None

    def _more_rounds(self, gate: Gate) -> MoreRounds | None:
        return rounds_to_decide(gate, self._analysis, self._run) if self._analysis else None

    def _how_to_decide(self, gate: Gate) -> str:
        more = self._more_rounds(gate)
        if not more:
            return ""
        if not more.rounds:
            return " The change is too close to the limit for more rounds to decide it."
        if self._run and can_be_extended(self._run):
            flags = " ".join(map(_title, self.gates))
            return f" A decision takes {effort_in_words(more)}: `{resume_command(self._run, more)} {flags}`."
        return f" A decision takes {effort_in_words(more)}."

    def outcomes(self) -> list[str]:
        """Returns a sentence for each gate, and for an undecided one what a decision would take."""
        return [f"Gate {_title(gate)}: {gate.outcome}.{self._how_to_decide(gate)}" for gate in self.gates]

    def offenders(self) -> list[str]:
        """Returns a line for each result that makes the command exit with 1."""
        return [f"{_title(gate)}: {self._describe(result)}" for gate in self.gates for result in gate.offenders]

    def warnings(self) -> list[Caveat]:
        """Returns a warning for each gate that is undecided."""
        warnings = []
        for gate in self.gates:
            if gate.outcome == "undecided":
                reasons = self._reasons(gate)
                if len(reasons) > _MOST_REASONS:
                    reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS:,} more"]
                message = f"{_title(gate)} is undecided, so a loss beyond it is not ruled out: {'; '.join(reasons)}"
                warnings.append(Caveat("gate_undecided", message))
        return warnings

    def json_keys(self) -> dict[str, object]:
        """Returns the keys that gates add to a result's JSON. There must be a gate."""
        rows = [
            {
                "flag": gate.flag,
                "percent": gate.percent,
                "outcome": gate.outcome,
                "reasons": self._reasons(gate),
                "to_decide": as_dict(more) if (more := self._more_rounds(gate)) else None,
            }
            for gate in self.gates
        ]
        return {"gate": max((gate.outcome for gate in self.gates), key=_MILDEST_FIRST.index), "gates": rows}

    def _reasons(self, gate: Gate) -> list[str]:
        """Returns why a gate tripped, or why it is undecided."""
        if gate.worse:
            return [self._describe(result) for result in gate.worse]
        return [*map(self._describe, gate.unclear), *map(printable, gate.doubts)]

    def _describe(self, result: Comparison | Change) -> str:
        if isinstance(result, Change):
            where = f"at {result.revision}" if result.kind == "step" else f"between the ends, {revision_range(result)}"
            return printable(f"{result.subject} {where}: {size_in_words(result)}")
        assert self._labels
        config, _ = self._labels.sides(result.config)
        subject = self._labels.on_target(f"{result.workload} under {config}", result.target)
        size = f" ({absolute_change(result)})" if result.interval and not result.interval_percent else ""
        return printable(f"{subject}: {verdict_in_words(result)}{size}")
