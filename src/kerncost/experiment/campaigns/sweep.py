"""Measures a workload along a history, confirms its changes, and narrows them down."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from kerncost.analysis.history.sweeps import SweepAnalysis, analyse_sweeps, without_outdated
from kerncost.errors import InputError
from kerncost.experiment.campaigns.reuse import generations, outdated_runs
from kerncost.experiment.campaigns.runner import CampaignRunner, anchored, history_key, new_campaign
from kerncost.experiment.run.progress import OnProgress, Progress
from kerncost.model.campaigns import REFERENCE, Campaign, Measurement, Point, RunRequest
from kerncost.model.history import MOST_DETAILED_COMMITS, Commit, CommitLine, short_revision
from kerncost.model.inputs import InputRecord
from kerncost.model.runs import Status
from kerncost.plan.resolve import Plan
from kerncost.source.pinned import PinnedSource, digest
from kerncost.source.steps import checked_step, first_containing, stops
from kerncost.store.store import Store
from kerncost.workloads.benchmarks import Benchmark

DEFAULT_ROUNDS = 5
# Where the commit of a step fails, the distances at which another is tried.
_DETOURS = (0, 1, 4, 16)


@dataclass(frozen=True, kw_only=True)
class SweepRequest:
    start: str | None = None
    end: str | None = None
    step: str | None = None
    refine: bool = False
    retry: bool = False
    afresh: bool = False
    paired: bool = True
    budget: float | None = None


def _stretch(origin: PinnedSource, whole: Sequence[Commit], start: str, step: str | None) -> int:
    """The place of the start on the line. In a sweep by tags, a merged tag's place is that of its merge."""
    first = origin.revision(start)
    if step == "tag" and origin.repository.contains(whole[-1].id, first):
        return first_containing(whole, first, origin.repository)
    if (place := next((at for at, commit in enumerate(whole) if commit.id == first), None)) is None:
        why = (
            "is on a branch that was merged into"
            if origin.repository.contains(whole[-1].id, first)
            else "does not lead to"
        )
        raise InputError(f"--from {start} {why} {short_revision(whole[-1].id)}, and a sweep follows first parents")
    return place


def _line(origin: PinnedSource, whole: Sequence[Commit], start: int, stored: CommitLine) -> CommitLine:
    """With as much of the stored line as lies on the same way."""
    known = {commit.id: place for place, commit in enumerate(stored.commits)}
    start = min(start, next((place for place, commit in enumerate(whole) if commit.id in known), start))
    commits = [*whole[start:], *stored.commits[known.get(whole[-1].id, len(known)) + 1 :]]
    return CommitLine(commits, origin.marks_on(commits))


def earlier_sweep(recipe: str, store: Store) -> Campaign | None:
    """The last of this plan on any machine. Its choices are the defaults."""
    return next((each for each in reversed(store.sweeps()) if each.request["recipe"] == recipe), None)


def _reuse(
    plan: Plan,
    origin: PinnedSource,
    request: Mapping[str, Any],
    inputs: InputRecord,
    store: Store,
    earlier: list[Campaign],
) -> dict[str, Any]:
    """The keys of a request that say which stored points are still valid."""
    workloads, fresh = [workload.name for workload in plan.workloads], uuid.uuid4().hex[:16]
    if request["afresh"]:
        chosen, change = dict.fromkeys(workloads, fresh), None
    else:
        chosen, change = generations(workloads, inputs, earlier, fresh)
    outdated = outdated_runs(origin, request["quirks"], earlier, store)
    return {"generations": chosen, "inputs_changed": change, "outdated_runs": outdated}


def start(plan: Plan, request: SweepRequest, store: Store, on_progress: OnProgress, key: str | None = None) -> Campaign:
    origin = PinnedSource(plan)
    recipe = history_key(plan, origin, None)
    earlier, source = earlier_sweep(recipe, store), origin.source
    usual = earlier.request if earlier else {}
    if not (first := request.start or usual.get("start")):
        raise InputError("this plan has not been swept before, so say where to start with --from")
    step = checked_step(request.step or usual.get("step"))
    whole = origin.repository.first_parents(origin.revision(request.end or source.revision))
    place = _stretch(origin, whole, first, step)
    chosen = stops(whole[place:], step, origin.repository)
    wanted = chosen.revisions
    given = origin.revision(source.reference) if source.reference else usual.get("anchor")
    anchor, machine, inputs = anchored(plan, origin, [given] if given else [*wanted[:2], wanted[-1]], on_progress)
    quirks = digest([(quirk.model_dump(), quirk.patch and origin.content(quirk.patch)) for quirk in source.quirks])
    fields = vars(request) | {"start": wanted[0], "end": wanted[-1], "step": chosen.step, "stops": wanted}
    fields |= {"anchor": anchor, "tags": chosen.tags, "tags_left_out": chosen.tags_left_out}
    # Another release's system need not run the reference.
    fields |= {"reference": anchor if request.paired and not source.install else None, "quirks": quirks}
    fields |= {"rounds": plan.rounds or DEFAULT_ROUNDS, "recipe": recipe}
    fields |= _reuse(plan, origin, fields, inputs, store, store.sweeps(history_key(plan, origin, machine)))
    if change := fields["inputs_changed"]:
        on_progress(Progress(news=f"{change}, so the stored points are measured again"))
    campaign = new_campaign("sweep", plan, origin, machine, inputs, fields, key)
    store.save_line(campaign.history, _line(origin, whole, place, store.line(campaign.history)))
    conductor = CampaignRunner(campaign, store, on_progress, origin)
    conduct(conductor)
    return conductor.campaign


def conduct(conductor: CampaignRunner) -> None:
    def notable() -> Iterator[Commit]:
        for course in courses_in(conductor.store, conductor.campaign.history):
            for change in course.track.having("confirmed", "unconfirmed"):
                yield from change.commits[-MOST_DETAILED_COMMITS:]

    sweep = Sweep(conductor)
    conductor.conduct(sweep.next_order, notable, sweep.gaps)


def _with_last(sweeps: Sequence[Campaign], last: Campaign | None) -> list[Campaign]:
    return sorted(sweeps, key=lambda sweep: last is not None and sweep.id == last.id)


def courses_in(
    store: Store, history: str, workload: str | None = None, sweep: Campaign | None = None
) -> list[SweepAnalysis]:
    """The ends are those of `sweep`, or else of the newest."""
    sweeps = _with_last(store.sweeps(history), sweep)
    return analyse_sweeps(
        sweeps, store.line(history), store.measurements([each.id for each in sweeps], workload=workload)
    )


def _key(run: RunRequest | Point) -> tuple[str | None, ...]:
    return run.purpose, run.before, run.revision, *sorted(run.expected)


class Sweep:
    def __init__(self, conductor: CampaignRunner) -> None:
        self._conductor, self._request, self._store = conductor, conductor.campaign.request, conductor.store
        self._workloads = {(each.name, each.fingerprint) for each in conductor.workloads}

    def _stored(self) -> tuple[list[Campaign], list[Measurement]]:
        """Without the failures that are worth another try."""
        campaign, request = self._conductor.campaign, self._request
        sweeps = [
            each for each in self._store.sweeps(campaign.history) if each.request["reference"] == request["reference"]
        ]
        alike = {each.id for each in sweeps if each.request["quirks"] == request["quirks"] and not request["retry"]}
        alike.add(campaign.id)
        by_id = {sweep.id: sweep for sweep in sweeps}
        return _with_last(sweeps, campaign), [
            stored
            for stored in without_outdated(sweeps, self._store.measurements(list(by_id)))
            if (stored.workload, stored.definition) in self._workloads
            and by_id[stored.point.campaign].generation(stored.workload) == campaign.generation(stored.workload)
            and (stored.point.campaign in alike or not stored.failure(stored.point.revision))
        ]

    def _steps(self, line: CommitLine, measurements: Sequence[Measurement]) -> Iterator[RunRequest]:
        passes: dict[str, dict[str, bool]] = {}
        for each in (each for each in measurements if each.point.purpose == "sweep" and not each.failure(REFERENCE)):
            passes.setdefault(each.point.revision, {})[each.workload] = not each.failure(each.point.revision)
        places = {commit.id: place for place, commit in enumerate(line.commits)}
        steps = [places[revision] for revision in self._request["stops"] if revision in places]
        # The last step looks back for its detours.
        for here, neighbour in zip(steps, [*steps[1:], *(steps[-2:-1] or steps)], strict=False):
            for distance in (each for each in _DETOURS if not each or each < abs(neighbour - here)):
                revision = line.commits[here + (distance if neighbour > here else -distance)].id
                if len(known := passes.get(revision, {})) < len(self._workloads):
                    yield RunRequest("sweep", revision, self._request["rounds"])
                if any(known.values()):
                    break

    def _follow_ups(self, courses: Sequence[SweepAnalysis]) -> Iterator[RunRequest]:
        orders = [
            each for own in courses for each in own.orders(self._request["rounds"], refine=self._request["refine"])
        ]
        # Last, since a step that is confirmed may explain them.
        orders += filter(None, (course.ends_order() for course in courses))
        for order in (
            each for each in orders if self._conductor.can_share(each.before or each.revision, each.revision)
        ):
            # One run confirms for all the workloads that changed there.
            alike = [other for other in orders if _key(other)[:3] == _key(order)[:3]]
            expected = {workload: percent for each in alike for workload, percent in each.expected.items()}
            yield replace(order, rounds=max(each.rounds for each in alike), expected=expected)

    def next_order(self) -> RunRequest | None:
        (sweeps, measurements), line = self._stored(), self._store.line(self._conductor.campaign.history)
        orders = chain(self._steps(line, measurements), self._follow_ups(analyse_sweeps(sweeps, line, measurements)))
        # A workload that fails on the reference leaves its step open, however often that is run.
        done = {_key(each.point) for each in self._conductor.measurements() if not each.failure(REFERENCE)}
        return next((order for order in orders if _key(order) not in done), None)

    def gaps(self) -> list[str]:
        """Says which workloads have no value at the newest revision, about which the sweep then tells nothing."""
        end, measurements, gaps = self._request["end"], self._stored()[1], []
        name = self._request.get("tags", {}).get(end) or short_revision(end)
        optional = {own.name for own in self._conductor.plan.workloads if isinstance(own, Benchmark) and own.optional}
        for workload, _ in sorted(self._workloads):
            tries = [
                measurement
                for measurement in measurements
                if (measurement.workload, measurement.point.purpose, measurement.point.revision)
                == (workload, "sweep", end)
            ]
            was_skipped = tries and (tries[-1].failure(end) or "").startswith(Status.SKIP)
            if workload in optional and was_skipped:
                continue
            if not any(measurement.against_reference(end) for measurement in tries):
                cause = tries and (tries[-1].failure(end) or f"on the reference, {tries[-1].failure(REFERENCE)}")
                gaps.append(f"{workload} has no value at the newest revision, {name}: {cause or 'it did not run'}")
        return gaps
