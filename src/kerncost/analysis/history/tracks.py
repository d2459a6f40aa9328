"""One metric along a history, and the places where it changes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import fmean
from typing import Literal

import numpy as np

from kerncost.model.findings import Caveat, Interval
from kerncost.model.history import Commit, Mark
from kerncost.model.workloads import Better, Metric
from kerncost.records import json_keys
from kerncost.stats.changepoints import DRIFT_P, FEWEST_POINTS, Segmentation, segment
from kerncost.stats.intervals import Estimate

# A table's changes are only found; those of a sweep are measured again.
Standing = Literal["found", "confirmed", "unconfirmed", "rejected"]


@json_keys("revision value n spike runs repeats tag")
@dataclass(frozen=True)
class TrackPoint:
    revision: str
    value: float
    n: int
    spike: bool = False
    # The stored runs behind it.
    runs: tuple[str, ...] = ()
    # What the value is the mean of.
    repeats: Sequence[float] = ()
    tag: str | None = None


@json_keys("revision reason run")
@dataclass(frozen=True)
class Failure:
    revision: str
    reason: str
    run: str | None = None


@json_keys(
    "workload unit better status index previous revision before after change interval change_percent",
    "interval_percent commits marks run kind previous_tag tag",
)
@dataclass(frozen=True, kw_only=True)
class Change:
    workload: str
    unit: str
    better: Better | None
    status: Standing
    # Of the first point after it, from 0.
    index: int
    previous: str
    revision: str
    before: float
    after: float
    change: float
    interval: Interval | None
    change_percent: float | None
    interval_percent: Interval | None
    # After `previous`, up to `revision`; a table knows of none.
    commits: Sequence[Commit] = ()
    marks: Sequence[Mark] = ()
    # The run that measured it again.
    run: str | None = None
    # A change between two points; or between the ends of the series, which is a drift if no step explains it.
    kind: Literal["step", "ends", "drift"] = "step"
    previous_tag: str | None = None
    tag: str | None = None

    @property
    def loss_percent(self) -> float | None:
        """The least that the interval allows; negative if it may be a gain."""
        if not self.interval_percent or not self.better:
            return None
        return self.interval_percent[0] if self.better == "lower" else -self.interval_percent[1]


@json_keys("workload metric points name machine history reference failures marks ends generation")
@dataclass(frozen=True, kw_only=True)
class Track:
    workload: str
    metric: Metric
    points: Sequence[TrackPoint]
    # The plan's name and the machine, or the file.
    name: str = ""
    machine: str = ""
    history: str | None = None
    reference: str | None = None
    failures: Sequence[Failure] = ()
    marks: Sequence[Mark] = ()
    # Of every standing.
    changes: Sequence[Change] = ()
    # The last point against the first.
    ends: Change | None = None
    generation: str = ""
    warnings: Sequence[Caveat] = field(default_factory=tuple)

    @property
    def drift(self) -> Change | None:
        """The change between the ends, if it is sure and no step explains it."""
        return self.ends if self.ends and self.ends.kind == "drift" else None

    def change(self, first: int, index: int, estimate: Estimate, status: Standing) -> Change:
        return Change(
            workload=self.workload,
            unit=self.metric.unit,
            better=self.metric.better,
            status=status,
            index=index,
            previous=self.points[first].revision,
            revision=self.points[index].revision,
            before=estimate.mean[0],
            after=estimate.mean[1],
            change=estimate.change,
            interval=estimate.interval,
            change_percent=estimate.change_percent,
            interval_percent=estimate.interval_percent,
            previous_tag=self.points[first].tag,
            tag=self.points[index].tag,
        )

    def having(self, *standings: Standing) -> list[Change]:
        return [each for each in self.changes if each.status in standings]

    def levels(self) -> list[tuple[int, int, float]]:
        """Between the changes that are announced: the first and the last point, and the mean of all but spikes."""
        cuts = sorted({0, *(each.index for each in self.having("found", "confirmed")), len(self.points)})
        stretches = ((first, self.points[first:end]) for first, end in pairwise(cuts))
        return [
            (first, first + len(own) - 1, fmean([each.value for each in own if not each.spike] or [own[0].value]))
            for first, own in stretches
        ]


def _segmentation(track: Track) -> Segmentation:
    return segment(np.array([point.value for point in track.points]))


def segmented(track: Track, status: Standing, found: Segmentation | None = None) -> Track:
    """With the changes and spikes that its values show."""
    found = found or _segmentation(track)
    spikes = set(found.spikes)
    return replace(
        track,
        points=[replace(point, spike=True) if index in spikes else point for index, point in enumerate(track.points)],
        changes=[track.change(step.index - 1, step.index, step.estimate, status) for step in found.steps],
    )


def _table_caveats(track: Track) -> Iterator[Caveat]:
    about = {"workload": track.workload}
    if len(track.points) < FEWEST_POINTS:
        message = f"it takes {FEWEST_POINTS} points to tell a change from noise; `kerncost compare` judges fewer"
        yield Caveat("too_few_points", message, about)
    elif track.points[-1].spike:
        yield Caveat(
            "last_point", "the last point is far from those before; more will tell a spike from a change", about
        )


def _table_ends(track: Track, found: Segmentation) -> Change | None:
    if not found.ends:
        return None
    is_drift = not found.steps and found.ends.p is not None and found.ends.p < DRIFT_P
    change = track.change(0, len(track.points) - 1, found.ends, "found" if found.steps or is_drift else "unconfirmed")
    return replace(change, kind="drift" if is_drift else "ends")


def table_track(name: str, workload: str, metric: Metric, values: Mapping[str, Sequence[float]]) -> Track:
    """`values` has the repeats of each revision; none where the table has a gap."""
    points = [TrackPoint(revision, fmean(own), len(own), repeats=own) for revision, own in values.items() if own]
    failures = [Failure(revision, "it has no value") for revision, own in values.items() if not own]
    track = Track(name=name, workload=workload, metric=metric, points=points, failures=failures)
    track = segmented(track, "found", found := _segmentation(track))
    return replace(track, ends=_table_ends(track, found), warnings=tuple(_table_caveats(track)))
