"""Tracks: the values of one metric along a history, from sweeps or from a table, with the places where it changes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean
from typing import Literal

import numpy as np

from kerncost.model.findings import Caveat, Interval
from kerncost.model.following import Subject
from kerncost.model.history import Commit, Mark
from kerncost.model.triage import Triage
from kerncost.model.workloads import Better, Metric
from kerncost.records import json_keys
from kerncost.stats.changepoints import DRIFT_P, FEWEST_POINTS, Segmentation, segment
from kerncost.stats.intervals import Estimate, alpha_per_comparison, t_quantile

# A table's changes are only found. Those of a sweep are measured again, which confirms or rejects them.
ChangeStatus = Literal["found", "confirmed", "unconfirmed", "rejected"]


@json_keys("revision value n spike runs repeats tag interval")
@dataclass(frozen=True)
class TrackPoint:
    """The value of a metric at one revision: the mean of n trials."""

    revision: str
    value: float
    n: int
    # True if it lies far from its neighbours, and is left out of their level.
    spike: bool = False
    # The stored runs behind it.
    runs: tuple[str, ...] = ()
    # The values of those trials.
    repeats: Sequence[float] = ()
    tag: str | None = None

    @property
    def interval(self) -> Interval | None:
        """The 95% interval of the value, from its own repeats; None if there is only one."""
        if (count := len(self.repeats)) < 2:
            return None
        standard_error = math.hypot(*(value - self.value for value in self.repeats)) / math.sqrt(count * (count - 1))
        half_width = t_quantile(alpha_per_comparison(1, adaptive=False), count - 1) * standard_error
        return self.value - half_width, self.value + half_width


@json_keys("revision reason run")
@dataclass(frozen=True)
class FailedRevision:
    """A revision that gave no value, with the reason and the run that tried it."""

    revision: str
    reason: str
    run: str | None = None


@json_keys(
    "workload unit better status index previous revision before after change interval change_percent",
    "interval_percent commits marks run kind previous_tag tag config cost_against secondary_metric",
    "id triage culprit bisection revert",
)
@dataclass(frozen=True, kw_only=True)
class Change:
    """The change of a metric from the revision `previous` to `revision`, and from the level `before` to `after`."""

    workload: str
    unit: str
    better: Better | None
    status: ChangeStatus
    # The index, from 0, of the first point after the change.
    index: int
    previous: str
    revision: str
    before: float
    after: float
    change: float
    interval: Interval | None
    change_percent: float | None
    interval_percent: Interval | None
    # The commits after `previous`, up to `revision`, and their marks. A table knows of none.
    commits: Sequence[Commit] = ()
    marks: Sequence[Mark] = ()
    # The run that measured it again.
    run: str | None = None
    # A step between two points; or the change between the ends, which is a drift if no step explains it.
    kind: Literal["step", "ends", "drift"] = "step"
    previous_tag: str | None = None
    tag: str | None = None
    # As in its track.
    config: str | None = None
    cost_against: str | None = None
    secondary_metric: str | None = None
    # The rest is for the steps and drifts of sweeps. `kerncost triage` takes the id.
    id: str | None = None
    triage: Triage | None = None
    # The commit that a finished bisection has blamed, and that bisection's id.
    culprit: Commit | None = None
    bisection: str | None = None
    # The later commit that reverts the culprit, or the change's only commit.
    revert: Commit | None = None

    @property
    def subject(self) -> Subject:
        """What has changed."""
        return Subject(self.workload, self.secondary_metric, self.config, self.cost_against)

    @property
    def loss_percent(self) -> float | None:
        """The least loss that the interval allows; negative if it may be a gain."""
        if not self.interval_percent or not self.better:
            return None
        return self.interval_percent[0] if self.better == "lower" else -self.interval_percent[1]


@json_keys(
    "workload metric points name machine history reference failures marks ends generation",
    "config cost_against secondary_metric",
)
@dataclass(frozen=True, kw_only=True)
class Track:
    """One metric of one workload along a history: its points, oldest first, and its changes."""

    workload: str
    metric: Metric
    points: Sequence[TrackPoint]
    # The plan's name and the machine, or the file.
    name: str = ""
    machine: str = ""
    # For sweeps: the key of their history, and the revision of their reference build.
    history: str | None = None
    reference: str | None = None
    failures: Sequence[FailedRevision] = ()
    marks: Sequence[Mark] = ()
    # The steps, whatever their status.
    changes: Sequence[Change] = ()
    # The last point against the first.
    ends: Change | None = None
    # A new generation starts when the inputs of the sweeps change.
    generation: str = ""
    warnings: Sequence[Caveat] = ()
    # Where a sweep follows several configs: this one's name, and the baseline's if the values are its cost.
    config: str | None = None
    cost_against: str | None = None
    # The metric's name, if a sweep follows it beside the primary one.
    secondary_metric: str | None = None

    @property
    def subject(self) -> Subject:
        """What the series is about."""
        return Subject(self.workload, self.secondary_metric, self.config, self.cost_against)

    @property
    def drift(self) -> Change | None:
        """The change between the ends, if it is sure and no step explains it."""
        return self.ends if self.ends and self.ends.kind == "drift" else None

    def make_change(self, first: int, index: int, estimate: Estimate, status: ChangeStatus) -> Change:
        """Returns an estimate as the change from the point at `first` to that at `index`."""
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
            config=self.config,
            cost_against=self.cost_against,
            secondary_metric=self.secondary_metric,
        )

    def changes_with_status(self, *statuses: ChangeStatus) -> list[Change]:
        """Returns the changes that have one of these statuses."""
        return [change for change in self.changes if change.status in statuses]

    def levels(self) -> list[tuple[int, int, float]]:
        """Returns the first index, last index and mean of each stretch between sure changes. Spikes are left out."""
        sure_changes = self.changes_with_status("found", "confirmed")
        edges = sorted({0, *(change.index for change in sure_changes), len(self.points)})
        levels = []
        for first, end in pairwise(edges):
            values = [point.value for point in self.points[first:end] if not point.spike]
            levels.append((first, end - 1, fmean(values) if values else self.points[first].value))
        return levels

    def levels_around(self, changes: Sequence[Change]) -> list[tuple[float, float]]:
        """Returns the level before and after each change; for one that is not sure, the values of its two points."""
        levels = self.levels()
        by_start = {first: (before, after) for (_, _, before), (first, _, after) in pairwise(levels)}
        values = {point.revision: point.value for point in self.points}
        return [
            by_start[change.index]
            if change.status in ("found", "confirmed") and not self.drift
            else (values[change.previous], values[change.revision])
            for change in changes
        ]


def unexplained_change(whole: Change | Estimate, steps: Sequence[Change | Estimate]) -> tuple[float, float]:
    """Returns what is left of a change when its steps are taken out, and the half-width of that rest's interval."""
    half_widths = (part.interval[1] - part.change for part in (whole, *steps) if part.interval)
    return whole.change - sum(step.change for step in steps), math.hypot(*half_widths)


def with_segmentation(track: Track, segmentation: Segmentation, status: ChangeStatus) -> Track:
    """Returns the track with its spikes marked, and with a change of this status at each step."""
    spikes = set(segmentation.spikes)
    return replace(
        track,
        points=[replace(point, spike=True) if index in spikes else point for index, point in enumerate(track.points)],
        changes=[track.make_change(step.index - 1, step.index, step.estimate, status) for step in segmentation.steps],
    )


def _table_caveats(track: Track) -> Iterator[Caveat]:
    about = {"workload": track.workload}
    if len(track.points) < FEWEST_POINTS:
        message = f"it takes {FEWEST_POINTS} points to tell a change from noise; `kerncost compare` judges fewer"
        yield Caveat("too_few_points", message, about)
    elif track.points[-1].spike:
        message = "the last point is far from those before; more will tell a spike from a change"
        yield Caveat("last_point", message, about)


def _table_ends(track: Track, segmentation: Segmentation) -> Change | None:
    """Returns the change between a table's ends. It is a drift if there is no step, and the slope is sure."""
    estimate = segmentation.ends
    if not estimate:
        return None
    is_drift = not segmentation.steps and estimate.p is not None and estimate.p < DRIFT_P
    status: ChangeStatus = "found" if segmentation.steps or is_drift else "unconfirmed"
    change = track.make_change(0, len(track.points) - 1, estimate, status)
    return replace(change, kind="drift" if is_drift else "ends")


def track_from_table(name: str, workload: str, metric: Metric, values: Mapping[str, Sequence[float]]) -> Track:
    """Returns the track of one series in a table. `values` has each revision's repeats; none where it has a gap."""
    points = [
        TrackPoint(revision, fmean(repeats), len(repeats), repeats=repeats)
        for revision, repeats in values.items()
        if repeats
    ]
    failures = [FailedRevision(revision, "it has no value") for revision, repeats in values.items() if not repeats]
    segmentation = segment(np.array([point.value for point in points]))
    track = Track(name=name, workload=workload, metric=metric, points=points, failures=failures)
    track = with_segmentation(track, segmentation, "found")
    return replace(track, ends=_table_ends(track, segmentation), warnings=tuple(_table_caveats(track)))
