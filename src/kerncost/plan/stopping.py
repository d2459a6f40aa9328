"""Edits a plan's [stop] table: for a new run, for gates, and for a run that is given more time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kerncost.errors import InputError
from kerncost.formats.quantities import parse_duration
from kerncost.model.runs import Run
from kerncost.plan.resolve import Plan


def _with_stop_table(plan: Plan, table: Mapping[str, Any]) -> Plan:
    return replace(plan, document={**plan.document, "stop": dict(table)})


def _gate_key(limits: Iterable[float]) -> dict[str, list[str]]:
    # Without an exponent, which a plan does not take.
    texts = [f"{limit:.12f}".rstrip("0").rstrip(".") + "%" for limit in sorted(set(limits))]
    return {"gate": texts} if texts else {}


def for_new_run(plan: Plan) -> Plan:
    """Returns the plan with the stop rule written into it, since the analysis of its run depends on that."""
    if plan.rounds:
        return plan
    table = {key: value for key, value in plan.document.get("stop", {}).items() if key != "extended_after"}
    return _with_stop_table(plan, {"together": False} | table)


def with_gates(plan: Plan, limits: Iterable[float]) -> Plan:
    """Returns the plan that stops once gates of these percentages are decided. Exact rounds are still obeyed."""
    gate = _gate_key(limits)
    return _with_stop_table(plan, plan.document.get("stop", {}) | gate) if gate and not plan.rounds else plan


@dataclass(frozen=True)
class Extension:
    """What `resume --budget` asks for: more time, and perhaps another precision or gates of these percentages."""

    budget: str
    precision: str | None = None
    gate_limits: Sequence[float] = ()

    def stop_table(self, run: Run) -> dict[str, Any]:
        """Returns the [stop] table with which a run goes on. Raises InputError if it cannot."""
        if run.imported:
            raise InputError(f"run {run.short_id} was imported, so it cannot go on")
        if run.is_point:
            raise InputError(
                f"run {run.short_id} is part of a sweep, a bisection or a narrowing, which chooses its rounds"
            )
        try:
            seconds = run.seconds + parse_duration(self.budget)
        except ValueError as error:
            raise InputError(f"--budget: {error}") from None
        table = {key: value for key, value in run.plan.get("stop", {}).items() if key != "rounds"}
        table |= {"budget": f"{seconds:.6f}s", "together": run.stop_choices.together} | _gate_key(self.gate_limits)
        if run.stop_reason:
            table["extended_after"] = sorted({*run.stop_choices.extended_after, len(run.rounds)})
        if self.precision:
            if table.get("gate"):
                raise InputError("a run with a gate goes on until that is decided. Leave --precision out.")
            table["precision"] = self.precision
        return table
