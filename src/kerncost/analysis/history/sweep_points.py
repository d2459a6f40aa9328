"""The points that sweeps have measured for one series, and what their noise allows one to say of them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import fmean, median

import numpy as np

from kerncost.analysis.history.tracks import Change, FailedRevision, Track, TrackPoint, with_segmentation
from kerncost.model.campaigns import REFERENCE, Campaign, Measurement
from kerncost.model.following import Subject
from kerncost.model.history import CommitLine
from kerncost.stats import intervals
from kerncost.stats.changepoints import FEWEST_POINTS, LOSS_CAP, noise_of, segment
from kerncost.stats.diagnostics import trend
from kerncost.stats.intervals import Values

# The ends may have drifted if they are this many standard errors further apart than the steps explain.
_DRIFT_ERRORS = 2.5


def _largest_jump_by_luck(values: Values) -> float:
    """Returns how far two points may differ by the luck of their builds, which no repeat shows; 0 if too few."""
    return LOSS_CAP * math.sqrt(2) * noise_of(values) if len(values) >= FEWEST_POINTS else 0


class SweepPoints:
    """One series' value at each measured revision. Every change that it finds is still unconfirmed.

    A commit's "place" is its position on the line of commits, and a point's "index" its position among the points.
    """

    def __init__(
        self, subject: Subject, sweeps: Sequence[Campaign], line: CommitLine, measurements: Sequence[Measurement]
    ) -> None:
        self._subject = subject
        self._sweeps = sweeps
        self._line = line
        self._latest = measurements[-1]
        self.places = {commit.id: place for place, commit in enumerate(line.commits)}
        self._measurements = [
            measurement
            for measurement in measurements
            if measurement.point.revision in self.places
            and measurement.point.purpose == "sweep"
            and not measurement.failure(REFERENCE)
        ]
        # In the order of measuring: each revision, with the mean of the reference build beside it.
        self.reference_means = [
            (measurement.point.revision, fmean(measurement.values[REFERENCE].values()))
            for measurement in self._measurements
            if REFERENCE in measurement.values
        ]
        # Values are shares of the reference. Its usual level gives them back their unit.
        level = abs(median([mean for _, mean in self.reference_means] or [1.0]))
        self._repeats: dict[str, list[float]] = {}
        for measurement in sorted(self._measurements, key=lambda measurement: self.places[measurement.point.revision]):
            if shares := measurement.against_reference(measurement.point.revision):
                self._repeats.setdefault(measurement.point.revision, []).extend(share * level for share in shares)
        self.indexes = {revision: index for index, revision in enumerate(self._repeats)}

    @cached_property
    def track(self) -> Track:
        """The points and the failures, with the steps and spikes that the change-point detector finds."""
        runs: dict[str, list[str]] = defaultdict(list)
        failures = {}
        for measurement in self._measurements:
            revision = measurement.point.revision
            runs[revision].append(measurement.run)
            if revision not in self._repeats and (reason := measurement.failure(revision)):
                failures[revision] = FailedRevision(revision, reason, measurement.run)
        tags = {revision: tag for sweep in self._sweeps for revision, tag in sweep.sweep_spec.tags.items()}
        points = [
            TrackPoint(
                revision, fmean(values), len(values), runs=tuple(runs[revision]), repeats=values, tag=tags.get(revision)
            )
            for revision, values in self._repeats.items()
        ]
        sweep = self._sweeps[-1]
        track = Track(
            name=sweep.name,
            machine=sweep.machine,
            history=sweep.history,
            reference=sweep.spec.reference,
            workload=self._latest.workload,
            metric=self._latest.metric,
            points=points,
            failures=sorted(failures.values(), key=lambda failure: self.places[failure.revision]),
            marks=self._line.marks,
            generation=sweep.generation(self._latest.workload),
            config=self._subject.config,
            cost_against=self._subject.cost_against,
            secondary_metric=self._subject.secondary_metric,
        )
        return with_segmentation(track, segment(np.array([point.value for point in points])), "unconfirmed")

    @cached_property
    def relative_noise(self) -> float:
        """The standard deviation of one trial, as a share of its point's value."""
        squares = 0.0
        for values in self._repeats.values():
            mean = fmean(values)
            squares += sum(((value - mean) / (mean or 1)) ** 2 for value in values)
        return math.sqrt(squares / self._noise_df)

    @property
    def _noise_df(self) -> int:
        return max(sum(len(values) - 1 for values in self._repeats.values()), 1)

    def margin_at(self, level: float) -> float:
        """Returns the largest change from this level that is too small to matter."""
        return abs(level) * self._latest.margin_percent / 100

    def span(self, change: Change) -> range:
        """Returns the places of the commits that a change covers."""
        return range(self.places[change.previous] + 1, self.places[change.revision] + 1)

    def compare(self, first: int, last: int) -> Change:
        """Compares the points at two indexes, by their own repeats."""
        before, after = (np.array(self.track.points[index].repeats) for index in (first, last))
        estimate = intervals.welch_estimate(before, after, intervals.alpha_per_comparison(1, adaptive=False))
        return self.track.make_change(first, last, estimate, "unconfirmed")

    def _standard_error(self, first: int, last: int) -> float:
        """Returns the standard error of the difference between the points at two indexes."""
        before, after = self.track.points[first], self.track.points[last]
        return self.relative_noise * math.sqrt(before.value**2 / before.n + after.value**2 / after.n)

    def jumps(self) -> Iterator[Change]:
        """Yields the neighbours that differ by their own repeats.

        That finds what the detector cannot: a step in a short series or at its end, or one that lasts a single point.
        """
        values = [point.value for point in self.track.points]
        by_luck = _largest_jump_by_luck(np.array(values))
        critical_t = intervals.t_quantile(intervals.alpha_per_comparison(len(values), adaptive=False), self._noise_df)
        for index in range(1, len(values)):
            by_noise = self._standard_error(index - 1, index) * critical_t
            if abs(values[index] - values[index - 1]) > max(by_noise, by_luck, self.margin_at(values[index - 1])):
                yield self.compare(index - 1, index)

    def steepest_jump_in(self, change: Change) -> Change:
        """Returns the two neighbours inside a wider change at which it most likely happens."""
        first = self.indexes[change.previous]
        direction = math.copysign(1, change.change)
        values = [point.value for point in self.track.points[first : change.index + 1]]

        def strength(cut: int) -> float:
            return direction * (fmean(values[cut:]) - fmean(values[:cut])) * math.sqrt(cut * (len(values) - cut))

        index = first + max(range(1, len(values)), key=strength)
        return self.compare(index - 1, index)

    def may_drift(self, first: int, last: int, steps: Sequence[Change]) -> bool:
        """True if the points between two indexes move, beyond these steps, by more than their noise and the margin."""
        values = np.array([point.value for point in self.track.points])
        without_steps = values.copy()
        for step in steps:
            start = self.indexes[step.previous]
            without_steps[step.index :] -= values[step.index] - values[start]
            without_steps[start : step.index] = without_steps[start]
        without_steps = without_steps[first : last + 1]
        margin = self.margin_at(values[first])
        noise = max(_DRIFT_ERRORS * self._standard_error(first, last), _largest_jump_by_luck(without_steps))
        # Taking out a step adds the noise of its two points.
        noise *= math.sqrt(1 + len(steps))
        ends_differ = abs(without_steps[-1] - without_steps[0]) > max(margin, noise)
        return bool(ends_differ or abs(trend(without_steps)) > margin)
