"""What sweeps say about one series, and which run would confirm a change or narrow it down.

The points of a sweep only suggest a change. It is confirmed or rejected by a direct run, in which the two revisions
take turns.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from kerncost.analysis.diagnostics.campaigns import campaign_caveats
from kerncost.analysis.history.costs import track_of_costs
from kerncost.analysis.history.failed_builds import best_place_to_try
from kerncost.analysis.history.subjects import BySubject, without_unusable_reference
from kerncost.analysis.history.sweep_points import SweepPoints
from kerncost.analysis.history.tracks import Change, ChangeStatus, Track, unexplained_change
from kerncost.analysis.verdicts import verdict_of
from kerncost.model.campaigns import Campaign, Measurement, RunRequest
from kerncost.model.findings import Caveat, Verdict
from kerncost.model.following import Subject
from kerncost.model.history import CommitLine, short_revision
from kerncost.stats import intervals
from kerncost.stats.changepoints import segment
from kerncost.stats.intervals import Estimate

FEWEST_ROUNDS_TO_CONFIRM = 10
MOST_ROUNDS_TO_CONFIRM = 60
# A direct run is long enough to put the expected change this many standard errors from zero.
_SEPARATION_TO_CONFIRM = 4
# The detector may place a step a point or two off. If its own pair does not differ, one this much wider is tried.
_EXTRA_POINTS = 2


def _status_after_direct_run(estimate: Estimate, expected_percent: float, margin_percent: float) -> ChangeStatus:
    """Returns whether a direct run confirms the change that the points suggested, rejects it, or cannot tell."""
    verdict = verdict_of(estimate, margin_percent)
    if verdict is Verdict.DIFFERENT and (estimate.change > 0) == (expected_percent > 0):
        return "confirmed"
    bounds = estimate.interval_percent
    if verdict is not Verdict.INCONCLUSIVE or (bounds and not bounds[0] <= expected_percent <= bounds[1]):
        return "rejected"
    return "unconfirmed"


class SweepAnalysis:
    """The changes of one series along a history, on one machine and against one reference build.

    `sweeps` are those whose points the measurements could join. The last one's range gives the two ends. Without a
    `subject`, the series is the workload's primary metric under the only config.
    """

    def __init__(
        self,
        sweeps: Sequence[Campaign],
        line: CommitLine,
        measurements: Sequence[Measurement],
        subject: Subject | None = None,
    ) -> None:
        self._subject = subject or Subject(measurements[-1].workload)
        self._key = self._subject.key
        self._sweeps = sweeps
        self._line = line
        self._measurements = measurements
        self._points = SweepPoints(self._subject, sweeps, line, measurements)
        self._direct_runs = [
            measurement
            for measurement in measurements
            if measurement.point.revision in self._points.places and self._key in measurement.point.expected
        ]
        # The other direct runs are of the two ends.
        self._confirmation_runs = [run for run in self._direct_runs if run.point.purpose == "confirm"]

    @cached_property
    def track(self) -> Track:
        """The points, with every change that was suggested, confirmed or rejected, and the change between the ends."""
        by_span = {}
        for candidate in self._candidates:
            if not self._is_confirmed(candidate):
                span = self._points.span(candidate)
                by_span[span] = self._direct_results.get(span, candidate)
        by_span |= {self._points.span(change): change for change in self._confirmed_changes}
        changes = []
        for span, change in sorted(by_span.items(), key=lambda pair: pair[1].index):
            marks = [mark for mark in self._line.marks if self._points.places.get(mark.revision, -1) in span]
            changes.append(replace(change, commits=self._line.commits[span.start : span.stop], marks=marks))
        track = replace(self._points.track, changes=changes, ends=self._compare_ends(), warnings=tuple(self._caveats()))
        return track_of_costs(track) if self._subject.cost_against else track

    def follow_up_requests(self, rounds: int, *, refine: bool) -> Iterator[RunRequest]:
        """Yields the runs that would confirm each change; with `refine`, also new points of `rounds` to narrow it.

        A change is confirmed before builds are spent on narrowing it, and again once it is narrow.
        """
        tried = {(run.point.before, run.point.revision) for run in self._confirmation_runs}
        last_index = len(self._points.indexes) - 1
        for candidate in self._candidates:
            is_confirmed = self._is_confirmed(candidate)
            if refine and is_confirmed and (revision := self._midpoint(candidate)):
                yield RunRequest("sweep", revision, rounds)
            before, after = candidate.index - 1, candidate.index
            pairs = [(before, after)]
            if candidate in self._points.track.changes and not is_confirmed:
                pairs.append((max(before - _EXTRA_POINTS, 0), min(after + _EXTRA_POINTS, last_index)))
            for first, last in pairs:
                request = self._confirmation_request(candidate, first, last)
                if (request.before, request.revision) not in tried:
                    yield request

    def ends_request(self) -> RunRequest | None:
        """Returns a direct run of the two ends, if they differ by more than the confirmed steps explain."""
        if not self._end_indexes:
            return None
        first, last = self._end_indexes
        steps = self._confirmed_between(first, last)
        if self._direct_result_between(first, last) or not self._points.may_drift(first, last, steps):
            return None
        return replace(self._confirmation_request(self._points.compare(first, last), first, last), purpose="ends")

    def _result_of(self, direct_run: Measurement) -> Change | None:
        """Returns the change that a direct run measured; None unless it has values, and both revisions are points."""
        point = direct_run.point
        indexes = self._points.indexes
        if not point.before or point.before not in indexes or point.revision not in indexes:
            return None
        before, after = direct_run.paired(point.before, point.revision)
        if not before:
            return None
        alpha = intervals.alpha_per_comparison(len(point.expected), adaptive=False)
        estimate = intervals.paired_estimate(np.array(before), np.array(after), alpha)
        status = _status_after_direct_run(estimate, point.expected[self._key], direct_run.margin_percent)
        change = self._points.track.make_change(indexes[point.before], indexes[point.revision], estimate, status)
        return replace(change, run=direct_run.run)

    @cached_property
    def _direct_results(self) -> dict[range, Change]:
        """The last result of a confirmation run for each span of commits."""
        results = filter(None, map(self._result_of, self._confirmation_runs))
        return {self._points.span(change): change for change in results}

    def _lies_in(self, inner: Change, outer: Change) -> bool:
        """True if the outer change covers all the commits of the inner, and goes the same way."""
        inner_span, outer_span = self._points.span(inner), self._points.span(outer)
        is_covered = outer_span.start <= inner_span.start and inner_span.stop <= outer_span.stop
        return is_covered and (inner.change > 0) == (outer.change > 0)

    @cached_property
    def _confirmed_changes(self) -> list[Change]:
        """The confirmed changes. Of those that lie in each other, only the narrowest is kept."""
        confirmed = [change for change in self._direct_results.values() if change.status == "confirmed"]
        return [
            change
            for change in confirmed
            if not any(other is not change and self._lies_in(other, change) for other in confirmed)
        ]

    @cached_property
    def _candidates(self) -> list[Change]:
        """The changes between neighbouring points, in order. Every confirmed change has at least one inside it."""
        by_index = {change.index: change for change in (*self._points.jumps(), *self._points.track.changes)}
        for confirmed in self._confirmed_changes:
            if not any(self._lies_in(candidate, confirmed) for candidate in by_index.values()):
                steepest = self._points.steepest_jump_in(confirmed)
                by_index.setdefault(steepest.index, steepest)
        return [by_index[index] for index in sorted(by_index)]

    def _is_confirmed(self, candidate: Change) -> bool:
        """True if the candidate lies in a confirmed change."""
        return any(self._lies_in(candidate, confirmed) for confirmed in self._confirmed_changes)

    def _confirmation_request(self, change: Change, first: int, last: int) -> RunRequest:
        """Returns a direct run of the points at two indexes, long enough to show a change of this size."""
        percent = change.change_percent or math.copysign(100, change.change)
        needed_rounds = (_SEPARATION_TO_CONFIRM * 100 * self._points.relative_noise / percent) ** 2
        if not self._points.reference_means:
            # A pair has twice the variance of one trial. A share of the reference has that already.
            needed_rounds *= 2
        rounds = min(max(math.ceil(needed_rounds), FEWEST_ROUNDS_TO_CONFIRM), MOST_ROUNDS_TO_CONFIRM)
        points = self._points.track.points
        return RunRequest("confirm", points[last].revision, rounds, points[first].revision, {self._key: percent})

    def _midpoint(self, change: Change) -> str | None:
        """Returns the commit nearest to the middle of a change that is likely to build; None if none is left."""
        inside = self._points.span(change)[:-1]
        failed = {self._points.places[failure.revision] for failure in self._points.track.failures}
        # A commit is worth as many as it rules out for certain.
        worths = [min(index + 1, len(inside) - index) for index in range(len(inside))]
        best = best_place_to_try(worths, [index for index, place in enumerate(inside) if place in failed])
        return None if best is None else self._line.commits[inside[best]].id

    @cached_property
    def _end_indexes(self) -> tuple[int, int] | None:
        """The first and the last point of the last sweep's range, or else of the whole series; None for one point."""
        spec = self._sweeps[-1].sweep_spec
        places = self._points.places
        start, end = places.get(spec.start, -1), places.get(spec.end, -1)
        indexes = [index for revision, index in self._points.indexes.items() if start <= places[revision] <= end]
        if len(indexes) < 2:
            indexes = list(self._points.indexes.values())
        return (indexes[0], indexes[-1]) if len(indexes) > 1 else None

    def _confirmed_between(self, first: int, last: int) -> list[Change]:
        """Returns the confirmed changes between the points at two indexes."""
        indexes = self._points.indexes
        return [step for step in self._confirmed_changes if first <= indexes[step.previous] and step.index <= last]

    def _direct_result_between(self, first: int, last: int) -> Change | None:
        """Returns the result of the last direct run of the points at two indexes, if there was one."""
        points = self._points.track.points
        pair = (points[first].revision, points[last].revision)
        runs = (run for run in reversed(self._direct_runs) if (run.point.before, run.point.revision) == pair)
        return next(filter(None, map(self._result_of, runs)), None)

    def _compare_ends(self) -> Change | None:
        """Returns the change between the ends. It is a drift if a direct run confirms more than the steps explain."""
        if not self._end_indexes:
            return None
        first, last = self._end_indexes
        steps = self._confirmed_between(first, last)
        if direct := self._direct_result_between(first, last):
            unexplained, half_width = unexplained_change(direct, steps)
            tolerance = max(self._points.margin_at(direct.before), half_width)
            is_drift = direct.status == "confirmed" and (not steps or abs(unexplained) > tolerance)
            return replace(direct, kind="drift" if is_drift else "ends")
        is_explained = steps and not self._points.may_drift(first, last, steps)
        return replace(
            self._points.compare(first, last), kind="ends", status="found" if is_explained else "unconfirmed"
        )

    def _has_unchecked_points(self) -> bool:
        """True if points of the first release, which recorded no inputs, have joined a sweep that records them."""
        measuring_ids = {measurement.point.campaign for measurement in self._measurements}
        has_old_points = any(
            sweep.sweep_spec.generations is None for sweep in self._sweeps if sweep.id in measuring_ids
        )
        return has_old_points and any(sweep.spec.inputs is not None for sweep in self._sweeps)

    def _caveats(self) -> Iterator[Caveat]:
        latest = self._measurements[-1]
        about = {"workload": latest.workload}
        reference_means = self._points.reference_means
        metric = self._subject.secondary_metric
        reference = f"the {metric} of the reference build" if metric else "the reference build"
        for step in segment(np.array([mean for _, mean in reference_means])).steps:
            percent = step.estimate.change_percent or 0
            if abs(percent) > latest.margin_percent:
                revision, _ = reference_means[step.index]
                message = (
                    f"{reference} changed by {percent:+.1f}% when {short_revision(revision)} was measured. "
                    "That is the machine's doing, and has been taken out"
                )
                yield Caveat("reference_moved", message, about)
        if self._has_unchecked_points():
            message = (
                "some points were measured by an earlier version of kerncost, so it could not be checked that the "
                "scripts, programs and build environment are still the same. `sweep --afresh` measures all again"
            )
            yield Caveat("inputs_unchecked", message, about)
        yield from campaign_caveats(self._sweeps[-1])
        if not self._sweeps[-1].spec.reference:
            message = (
                "with no reference build, the points also show any drift of the machine. "
                "Rely only on the changes that are confirmed"
            )
            yield Caveat("no_reference", message)
        elif metric and self._points.indexes and not reference_means and not self._subject.cost_against:
            message = (
                f"{reference} is missing or can be zero, so these points also show any drift of the machine. "
                "Rely only on the changes that are confirmed"
            )
            yield Caveat("no_reference", message, about)


def without_outdated(sweeps: Sequence[Campaign], measurements: Iterable[Measurement]) -> list[Measurement]:
    """Returns the measurements, less those of runs whose builds a later change of the quirks has altered."""
    outdated = {run for sweep in sweeps for run in sweep.sweep_spec.outdated_runs}
    return [measurement for measurement in measurements if measurement.run not in outdated]


def analyse_sweeps(sweeps: Sequence[Campaign], line: CommitLine, measurements: BySubject) -> list[SweepAnalysis]:
    """Returns an analysis for each series in the sweeps of one history. The last sweep gives the ends.

    Points join one series only if their workload's definition, their inputs and their reference are the same.
    """
    # The series that differ only in their metric or config stay together.
    groups: dict[tuple[str, str, str | None, str], BySubject] = defaultdict(dict)
    for subject, members in measurements.items():
        by_group: dict[tuple[str, str | None, str], list[Measurement]] = defaultdict(list)
        origins = {sweep.id: (sweep.spec.reference, sweep.generation(subject.workload)) for sweep in sweeps}
        for measurement in members:
            by_group[measurement.definition, *origins[measurement.point.campaign]].append(measurement)
        for key, joining in by_group.items():
            groups[subject.workload, *key][subject] = joining
    analyses = []
    for (workload, _, reference, generation), group in groups.items():
        joining_sweeps = [
            sweep
            for sweep in sweeps
            if sweep.spec.reference == reference
            and sweep.generation(workload) == generation
            and sweep.sweep_spec.has_workload(workload)
        ]
        for subject, members in group.items():
            usable = without_unusable_reference(members) if subject.secondary_metric else members
            analyses.append(SweepAnalysis(joining_sweeps, line, usable, subject))
    return analyses
