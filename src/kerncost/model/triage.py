"""Triage: what a team has decided about a change in a history."""

from dataclasses import dataclass
from typing import Literal

from kerncost.records import json_keys

TriageState = Literal["expected", "known", "fixed"]


@json_keys("state link note time change history subject kind previous revision size")
@dataclass(frozen=True, kw_only=True)
class Triage:
    """One decision. It also holds for a change that later points have narrowed to some of the same commits."""

    state: TriageState
    # Where a known change is tracked.
    link: str | None = None
    note: str | None = None
    # In ISO 8601.
    time: str
    # The change as it was then: its id, its history, the key of its subject, and so on.
    change: str
    history: str
    subject: str
    kind: Literal["step", "drift"]
    previous: str
    revision: str
    size: float
