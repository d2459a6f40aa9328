"""The vocabulary of a source tree's history, as plain types."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

from kerncost.model import Metric

Purpose = Literal["sweep", "bisect", "confirm", "ends"]
# The config that a sweep or a bisection measures beside every revision.
REFERENCE = "reference"
# In the state of a trial of a build.
LINK_SECONDS, REPEAT_SECONDS = "evidence.link_seconds", "evidence.repeat_seconds"
MOVED_BY_LAYOUT, MOVED_BY_CONFIG = "evidence.moved_since_last_layout", "evidence.moved_against_baseline"
# A digest of what the build gave; and how many commits of the baseline a branch lacks.
BUILD_CONTENTS, BEHIND_BASELINE = "evidence.build_contents", "evidence.behind_baseline"
# Of one change, and the bytes of one diff.
MOST_DETAILED_COMMITS, DIFF_LIMIT = 200, 256 << 10


@lru_cache(maxsize=1 << 14)
def short(revision: str) -> str:
    return revision[:12] if re.fullmatch("[0-9a-f]{40,64}", revision) else revision


@dataclass(frozen=True)
class Commit:
    """In CVS, the commits of one step; its id is the time of the last."""

    id: str
    parents: Sequence[str]
    # Seconds since 1970.
    time: int
    author: str
    subject: str


@dataclass(frozen=True)
class CommitDetails:
    """What a page shows of a commit, so that it needs no repository."""

    revision: str
    message: str
    files: Sequence[str]
    # Against the first parent, cut at DIFF_LIMIT.
    diff: str


@dataclass(frozen=True)
class Mark:
    """The first revision of a release, or one at which a quirk starts or ends."""

    kind: Literal["release", "quirk", "quirk_end"]
    name: str
    revision: str


@dataclass(frozen=True)
class Line:
    """The first parents that a history follows, oldest first."""

    commits: Sequence[Commit] = ()
    marks: Sequence[Mark] = ()


@dataclass(frozen=True, kw_only=True)
class Campaign:
    """A sweep or a bisection: it makes many small runs, and chooses each from those before."""

    id: str
    kind: Literal["sweep", "bisect"]
    name: str
    started: datetime
    # Sweeps with the same key build and boot alike, on one machine, so their points may join.
    history: str
    # In words.
    machine: str
    plan: Mapping[str, Any]
    plan_text: str
    request: Mapping[str, Any]
    # Spent from its budget, builds included.
    seconds: float = 0.0
    # None until it has ended.
    outcome: Mapping[str, Any] | None = None

    @property
    def line(self) -> str:
        """The key of its commits in the store."""
        return self.history if self.kind == "sweep" else f"suspects of {self.id}"

    @property
    def is_done(self) -> bool:
        """False if it was interrupted, or its budget ran out."""
        return self.outcome is not None and self.outcome["stop_reason"] == "done"

    @property
    def gaps(self) -> Sequence[str]:
        """What a sweep that has ended could not measure, in words."""
        gaps: Sequence[str] = (self.outcome or {}).get("gaps", ())
        return gaps

    @property
    def is_complete(self) -> bool:
        return self.is_done and not self.gaps

    def generation(self, workload: str) -> str:
        """Points of a workload join only within a generation, which ends when the inputs change."""
        generation: str = self.request.get("generations", {}).get(workload, "")
        return generation


@dataclass(frozen=True)
class Point:
    """What a run is to its campaign."""

    campaign: str
    purpose: Purpose
    revision: str
    # The earlier revision that runs beside it, if any.
    before: str | None = None
    # By workload, the change in percent that the run is to confirm.
    expected: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Order:
    """The run that a campaign wants next. The fields are those of its point."""

    purpose: Purpose
    revision: str
    rounds: int
    before: str | None = None
    expected: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The primary metric of one workload in a finished run of a campaign."""

    run: str
    point: Point
    workload: str
    definition: str
    metric: Metric
    margin_percent: float
    # By revision, or REFERENCE; then by round.
    values: dict[str, dict[int, float]] = field(default_factory=dict)
    failures: dict[str, list[str]] = field(default_factory=dict)

    @property
    def trials(self) -> int:
        return sum(len(own) for own in (*self.values.values(), *self.failures.values()))

    def paired(self, first: str, second: str) -> tuple[list[float], list[float]]:
        """The values of the rounds that both have."""
        one, other = (self.values.get(side, {}) if not self.failure(side) else {} for side in (first, second))
        common = sorted(one.keys() & other.keys())
        return [one[number] for number in common], [other[number] for number in common]

    def against_reference(self, revision: str) -> list[float]:
        """Round by round, as a share of the reference's value if one was measured."""
        if REFERENCE not in self.values and REFERENCE not in self.failures:
            return self.paired(revision, revision)[0]
        return [value / abs(base) for base, value in zip(*self.paired(REFERENCE, revision), strict=True) if base]

    def failure(self, revision: str) -> str | None:
        """As in a run, what passes only half the time gives no number."""
        failed = self.failures.get(revision, [])
        return failed[-1] if failed and len(failed) >= len(self.values.get(revision, ())) else None
