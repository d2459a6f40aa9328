"""What the runs of sweeps say about one workload, and which run would settle a change or narrow it down."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean, median

import numpy as np

from kerncost.analysis.diagnostics.conditions import EMULATION, ONE_LAYOUT
from kerncost.analysis.history.tracks import Change, Failure, Track, TrackPoint, segmented
from kerncost.analysis.verdicts import verdict_of
from kerncost.model.campaigns import REFERENCE, Campaign, Measurement, RunRequest
from kerncost.model.findings import Caveat, Verdict
from kerncost.model.history import CommitLine, short_revision
from kerncost.stats import intervals
from kerncost.stats.changepoints import CAP, FEWEST_POINTS, noise_of, segment
from kerncost.stats.diagnostics import trend

FEWEST_ROUNDS_TO_CONFIRM, MOST_ROUNDS_TO_CONFIRM = 10, 60
# A level that has moved may be placed a point or two off. If its own pair does not differ, this wider one is tried.
_WIDER = 2
# Between two points. Then the rest of the stretch is taken to be broken too.
_MOST_FAILED_BUILDS = 6
# The ends run against each other if they are this many standard errors further apart than the steps explain.
_DRIFT_ERRORS = 2.5
OF_CAMPAIGNS = ("emulation", "one_layout")


def _covers(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


class SweepAnalysis:
    """The measurements are of one workload, on one machine, against one reference."""

    def __init__(self, sweeps: Sequence[Campaign], line: CommitLine, measurements: Sequence[Measurement]) -> None:
        """`sweeps` are those that the measurements could join. The last one's range gives the two ends."""
        self._campaign, self._line, self._latest = sweeps[-1], line, measurements[-1]
        self._tags = {key: name for sweep in sweeps for key, name in sweep.request.get("tags", {}).items()}
        measuring = {measurement.point.campaign for measurement in measurements}
        self._has_unchecked = any("inputs" in sweep.request for sweep in sweeps) and any(
            "generations" not in sweep.request for sweep in sweeps if sweep.id in measuring
        )
        self._places = {commit.id: place for place, commit in enumerate(line.commits)}
        usable = [each for each in measurements if each.point.revision in self._places]
        self._sweeps = [each for each in usable if each.point.purpose == "sweep" and not each.failure(REFERENCE)]
        self._direct = [measurement for measurement in usable if measurement.workload in measurement.point.expected]
        self._checks = [measurement for measurement in self._direct if measurement.point.purpose == "confirm"]
        self._references = [fmean(each.values[REFERENCE].values()) for each in self._sweeps if REFERENCE in each.values]
        # Shares of the reference are given back their unit.
        scale, self._repeats = abs(median(self._references or [1.0])), dict[str, list[float]]()
        for each in sorted(self._sweeps, key=lambda each: self._places[each.point.revision]):
            if values := each.against_reference(each.point.revision):
                self._repeats.setdefault(each.point.revision, []).extend(value * scale for value in values)
        self._indexes = {revision: index for index, revision in enumerate(self._repeats)}

    @cached_property
    def _plain(self) -> Track:
        runs: dict[str, list[str]] = {}
        failures = {}
        for each in self._sweeps:
            runs.setdefault(revision := each.point.revision, []).append(each.run)
            if revision not in self._repeats and (reason := each.failure(revision)):
                failures[revision] = Failure(revision, reason, each.run)
        points = [
            TrackPoint(key, fmean(own), len(own), runs=tuple(runs[key]), repeats=own, tag=self._tags.get(key))
            for key, own in self._repeats.items()
        ]
        track = Track(
            name=self._campaign.name,
            machine=self._campaign.machine,
            history=self._campaign.history,
            reference=self._campaign.request["reference"],
            workload=self._latest.workload,
            metric=self._latest.metric,
            points=points,
            failures=sorted(failures.values(), key=lambda each: self._places[each.revision]),
            marks=self._line.marks,
            generation=self._campaign.generation(self._latest.workload),
        )
        return segmented(track, "unconfirmed")

    @cached_property
    def _noise(self) -> tuple[float, int]:
        """The deviation of one trial as a share of its level, and its degrees of freedom."""
        squares, df = 0.0, sum(len(own) - 1 for own in self._repeats.values())
        for own in self._repeats.values():
            mean = fmean(own)
            squares += sum(((value - mean) / (mean or 1)) ** 2 for value in own)
        return math.sqrt(squares / max(df, 1)), df

    def _span(self, change: Change) -> range:
        """The places of its commits on the line."""
        return range(self._places[change.previous] + 1, self._places[change.revision] + 1)

    def _between(self, first: int, last: int) -> Change:
        """Two points, compared by their own repeats."""
        before, after = (np.array(self._plain.points[index].repeats) for index in (first, last))
        estimate = intervals.welch(before, after, intervals.alpha_per_comparison(1, adaptive=False))
        return self._plain.change(first, last, estimate, "unconfirmed")

    def _jump(self, index: int) -> Change:
        return self._between(index - 1, index)

    def _jumps(self) -> Iterator[Change]:
        """Neighbours that differ by their own repeats: in a short series, at its end, or for a single commit."""
        points, (deviation, df) = self._plain.points, self._noise
        values = np.array([point.value for point in points])
        # The levels also differ by the luck of each build, which no repeat shows.
        usual = CAP * math.sqrt(2) * noise_of(values) if len(points) >= FEWEST_POINTS else 0
        quantile = intervals.t_quantile(intervals.alpha_per_comparison(len(points), adaptive=False), max(df, 1))
        for index in range(1, len(points)):
            before, after = points[index - 1 : index + 1]
            error = deviation * math.sqrt(before.value**2 / before.n + after.value**2 / after.n)
            if abs(after.value - before.value) > max(
                error * quantile, usual, abs(before.value) * self._latest.margin_percent / 100
            ):
                yield self._jump(index)

    def _checked(self, check: Measurement) -> Change | None:
        point = check.point
        if not point.before or not self._indexes.keys() >= {point.before, point.revision}:
            return None
        first, index = self._indexes[point.before], self._indexes[point.revision]
        if not (sides := check.paired(point.before, point.revision))[0]:
            return None
        expected = point.expected[check.workload]
        alpha = intervals.alpha_per_comparison(len(point.expected), adaptive=False)
        estimate = intervals.paired(np.array(sides[0]), np.array(sides[1]), alpha)
        verdict, bounds = verdict_of(estimate, check.margin_percent), estimate.interval_percent
        change = replace(self._plain.change(first, index, estimate, "unconfirmed"), run=check.run)
        if verdict is Verdict.DIFFERENT and (estimate.change > 0) == (expected > 0):
            return replace(change, status="confirmed")
        is_excluded = verdict is not Verdict.INCONCLUSIVE or (bounds and not bounds[0] <= expected <= bounds[1])
        return replace(change, status="rejected") if is_excluded else change

    @cached_property
    def _results(self) -> dict[range, Change]:
        return {self._span(change): change for each in self._checks if (change := self._checked(each))}

    def _lies_in(self, inner: Change, outer: Change) -> bool:
        return _covers(self._span(outer), self._span(inner)) and (inner.change > 0) == (outer.change > 0)

    @cached_property
    def _confirmed(self) -> list[Change]:
        """The narrowest of those that lie in each other."""
        every = [each for each in self._results.values() if each.status == "confirmed"]
        return [each for each in every if not any(other is not each and self._lies_in(other, each) for other in every)]

    def _steepest_in(self, change: Change) -> Change:
        first, sign = self._indexes[change.previous], math.copysign(1, change.change)
        values = [point.value for point in self._plain.points[first : change.index + 1]]

        def strength(cut: int) -> float:
            return sign * (fmean(values[cut:]) - fmean(values[:cut])) * math.sqrt(cut * (len(values) - cut))

        return self._jump(first + max(range(1, len(values)), key=strength))

    @cached_property
    def _candidates(self) -> list[Change]:
        found = {each.index: each for each in (*self._jumps(), *self._plain.changes)}
        for change in self._confirmed:
            if not any(self._lies_in(each, change) for each in found.values()):
                found.setdefault((steepest := self._steepest_in(change)).index, steepest)
        return [found[index] for index in sorted(found)]

    def _is_settled(self, candidate: Change) -> bool:
        return any(self._lies_in(candidate, each) for each in self._confirmed)

    def _confirmation(self, change: Change, first: int, last: int) -> RunRequest:
        percent, points = change.change_percent or math.copysign(100, change.change), self._plain.points
        # A share of the reference has the noise of a pair already.
        needed = (400 * self._noise[0] / percent) ** 2 * (1 if self._references else 2)
        rounds = min(max(math.ceil(needed), FEWEST_ROUNDS_TO_CONFIRM), MOST_ROUNDS_TO_CONFIRM)
        return RunRequest("confirm", points[last].revision, rounds, points[first].revision, {change.workload: percent})

    def _halfway(self, change: Change) -> str | None:
        inside, failed = self._span(change)[:-1], {self._places[each.revision] for each in self._plain.failures}
        broken, middle = failed.intersection(inside), (inside.start + inside.stop - 1) / 2
        # What breaks a build mostly lasts for a stretch, so each failure doubles the step aside.
        reach = 2 ** len(broken) // 2
        left = [place for place in inside if place not in broken] if len(broken) < _MOST_FAILED_BUILDS else []
        best = min(
            left, key=lambda at: (any(abs(at - each) < reach for each in broken), abs(at - middle)), default=None
        )
        return None if best is None else self._line.commits[best].id

    @cached_property
    def _end_indexes(self) -> tuple[int, int] | None:
        """The first and the last point of the sweep's range, or else of the whole series."""
        start, end = (self._places.get(self._campaign.request[key], -1) for key in ("start", "end"))
        inside = [index for revision, index in self._indexes.items() if start <= self._places[revision] <= end]
        indexes = inside if len(inside) > 1 else list(self._indexes.values())
        return (indexes[0], indexes[-1]) if len(indexes) > 1 else None

    def _steps_between(self, first: int, last: int) -> list[Change]:
        return [step for step in self._confirmed if first <= self._indexes[step.previous] and step.index <= last]

    def _may_drift(self, first: int, last: int) -> bool:
        """True if the points move, beyond their confirmed steps, by more than their noise and the margin."""
        points, steps = self._plain.points, self._steps_between(first, last)
        values = np.array([point.value for point in points])
        rest = values.copy()
        for step in steps:
            start = self._indexes[step.previous]
            rest[step.index :] -= values[step.index] - values[start]
            rest[start : step.index] = rest[start]
        rest = rest[first : last + 1]
        margin = abs(values[first]) * self._latest.margin_percent / 100
        error = self._noise[0] * math.sqrt(sum(points[at].value ** 2 / points[at].n for at in (first, last)))
        # The levels also differ by the luck of each build, which no repeat shows.
        luck = math.sqrt(2) * noise_of(rest) if len(rest) >= FEWEST_POINTS else 0
        noise = max(_DRIFT_ERRORS * error, CAP * luck) * math.sqrt(1 + len(steps))
        return bool(abs(rest[-1] - rest[0]) > max(margin, noise) or abs(trend(rest)) > margin)

    def _direct_ends(self, first: int, last: int) -> Change | None:
        """From the last run in which the two ends ran against each other."""
        pair = tuple(self._plain.points[index].revision for index in (first, last))
        runs = (run for run in reversed(self._direct) if (run.point.before, run.point.revision) == pair)
        return next(filter(None, map(self._checked, runs)), None)

    @cached_property
    def _ends(self) -> Change | None:
        if not self._end_indexes:
            return None
        steps = self._steps_between(*self._end_indexes)
        if direct := self._direct_ends(*self._end_indexes):
            reaches = (change.interval[1] - change.change for change in (direct, *steps) if change.interval)
            rest = abs(direct.change - sum(step.change for step in steps))
            margin = abs(direct.before) * self._latest.margin_percent / 100
            is_drift = direct.status == "confirmed" and (not steps or rest > max(margin, math.hypot(*reaches)))
            return replace(direct, kind="drift" if is_drift else "ends")
        is_explained = steps and not self._may_drift(*self._end_indexes)
        return replace(
            self._between(*self._end_indexes), kind="ends", status="found" if is_explained else "unconfirmed"
        )

    def ends_order(self) -> RunRequest | None:
        """The run of the two ends against each other, if they differ by more than the confirmed steps explain."""
        if not (ends := self._end_indexes) or self._direct_ends(*ends) or not self._may_drift(*ends):
            return None
        return replace(self._confirmation(self._between(*ends), *ends), purpose="ends")

    def orders(self, rounds: int, *, refine: bool) -> Iterator[RunRequest]:
        """A change is confirmed before builds are spent on narrowing it, and again once it is narrow."""
        tried = {(each.point.before, each.point.revision) for each in self._checks}
        for candidate in self._candidates:
            is_settled, index = self._is_settled(candidate), candidate.index
            if refine and is_settled and (revision := self._halfway(candidate)):
                yield RunRequest("sweep", revision, rounds)
            pairs = [(index - 1, index)]
            if candidate in self._plain.changes and not is_settled:
                pairs.append((max(index - 1 - _WIDER, 0), min(index + _WIDER, len(self._indexes) - 1)))
            orders = (self._confirmation(candidate, *pair) for pair in pairs)
            yield from (order for order in orders if (order.before, order.revision) not in tried)

    def _caveats(self) -> Iterator[Caveat]:
        about, request = {"workload": self._latest.workload}, self._campaign.request
        revisions = [each.point.revision for each in self._sweeps if REFERENCE in each.values]
        for step in segment(np.array(self._references)).steps:
            if abs(percent := step.estimate.change_percent or 0) > self._latest.margin_percent:
                message = (
                    f"the reference build changed by {percent:+.1f}% "
                    f"when {short_revision(revisions[step.index])} was measured. "
                    "That is the machine's doing, and has been taken out"
                )
                yield Caveat("reference_moved", message, about)
        if self._has_unchecked:
            message = (
                "some points were measured by an earlier version of kerncost, so it could not be checked that the "
                "scripts, programs and build environment are still the same. `sweep --afresh` measures all again"
            )
            yield Caveat("inputs_unchecked", message, about)
        yield from campaign_caveats(self._campaign)
        if not request["reference"]:
            yield Caveat("no_reference", "with no reference build, the points also show any drift of the machine")

    @cached_property
    def track(self) -> Track:
        open_ones = (
            self._results.get(self._span(each), each) for each in self._candidates if not self._is_settled(each)
        )
        changes = []
        for change in sorted(
            {self._span(each): each for each in (*open_ones, *self._confirmed)}.values(), key=lambda each: each.index
        ):
            span = self._span(change)
            marks = [mark for mark in self._line.marks if self._places.get(mark.revision, -1) in span]
            changes.append(replace(change, commits=self._line.commits[span.start : span.stop], marks=marks))
        return replace(self._plain, changes=changes, ends=self._ends, warnings=tuple(self._caveats()))


def campaign_caveats(campaign: Campaign) -> Iterator[Caveat]:
    if campaign.request["is_emulated"]:
        yield Caveat("emulation", EMULATION)
    if not campaign.request["has_fresh_layouts"]:
        yield Caveat("one_layout", ONE_LAYOUT)


def own_caveats(caveats: Iterable[Caveat]) -> list[Caveat]:
    """Of a campaign's run: not those that `campaign_caveats` gives once, or that concern the reference."""
    return [each for each in caveats if each.code not in OF_CAMPAIGNS and each.about.get("config") != REFERENCE]


def sweep_caveats(sweep: Campaign) -> Iterator[Caveat]:
    """What one sweep has left out, or has had to measure again."""
    for gap in sweep.gaps:
        yield Caveat("not_measured", gap)
    if change := sweep.request.get("inputs_changed"):
        message = (
            f"{change} since the last sweep, so its points are kept apart and were measured again. "
            "If that cannot matter, list it in the plan's ignore_changes"
        )
        yield Caveat("input_changed_between_sweeps", message)
    if tags := sweep.request.get("tags_left_out"):
        message = f"these tags were left out, since the last revision does not contain them: {', '.join(tags)}"
        yield Caveat("tags_left_out", message)


def without_outdated(sweeps: Sequence[Campaign], measurements: Iterable[Measurement]) -> list[Measurement]:
    """Leaves out the runs whose builds a later change of the quirks has altered."""
    outdated = {run for sweep in sweeps for run in sweep.request.get("outdated_runs", ())}
    return [measurement for measurement in measurements if measurement.run not in outdated]


def analyse_sweeps(
    campaigns: Sequence[Campaign], line: CommitLine, measurements: Sequence[Measurement]
) -> list[SweepAnalysis]:
    """Of the sweeps of one history, whose last gives the ends. Unlike workloads, inputs and references never join."""
    by_id, groups = {sweep.id: sweep for sweep in campaigns}, dict[tuple[str, ...], list[Measurement]]()
    for measurement in without_outdated(campaigns, measurements):
        sweep, workload = by_id[measurement.point.campaign], measurement.workload
        key = (workload, measurement.definition, sweep.request["reference"], sweep.generation(workload))
        groups.setdefault(key, []).append(measurement)
    courses = []
    for (workload, _, reference, generation), own in groups.items():
        alike = [
            sweep
            for sweep in campaigns
            if (sweep.request["reference"], sweep.generation(workload)) == (reference, generation)
            and workload in sweep.request.get("generations", [workload])
        ]
        courses.append(SweepAnalysis(alike, line, own))
    return courses
