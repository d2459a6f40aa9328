"""Trying a patch, and following a history."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from kerncost.analysis.findings import dataset_of, judge_primary
from kerncost.analysis.history.blame import blame_of
from kerncost.analysis.history.suspects import Suspects
from kerncost.analysis.history.sweeps import own_caveats, sweep_caveats
from kerncost.analysis.history.tracks import Track, table_track
from kerncost.analysis.verdicts import unless_identical
from kerncost.api.history_results import Bisected, Changes
from kerncost.errors import InputError, suggestion
from kerncost.experiment.campaigns import bisect as bisecting
from kerncost.experiment.campaigns import sweep as sweeping
from kerncost.experiment.campaigns.runner import CampaignRunner
from kerncost.experiment.run.progress import OnProgress
from kerncost.experiment.run.runner import Adapt
from kerncost.formats.quantities import parse_duration
from kerncost.formats.readers.files import read_text
from kerncost.formats.readers.history_table import read_history
from kerncost.formats.readers.reading import ReadOptions
from kerncost.formats.readers.tables.history_layout import column_options
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import IDENTICAL_BUILDS, Caveat
from kerncost.model.workloads import Better
from kerncost.plan.resolve import Plan
from kerncost.plan.variants import load_for_history, load_trial
from kerncost.source.pinned import UNCOMMITTED, PinnedSource
from kerncost.store.store import Location, Store

File = str | os.PathLike[str]


def _silent(_: object) -> None:
    pass


def _seconds(budget: str | None) -> float | None:
    try:
        return None if budget is None else parse_duration(budget)
    except ValueError as error:
        raise InputError(f"--budget: {error}") from None


def patch_plan(path: File, patches: Sequence[File] = (), *, revision: str | None = None, **overrides: Any) -> Plan:
    """The plan of `kerncost try`. The other keywords are those of `load_plan`."""
    names = [os.path.abspath(each) for each in patches] or ([] if revision else [UNCOMMITTED])
    if not revision or ".." not in revision:
        return load_trial(Path(path), overrides, names, revision)
    plan = load_for_history(Path(path), {})
    origin, (first, dots, second) = PinnedSource(plan), re.split(r"(\.\.\.?)", revision, maxsplit=1)
    base = origin.revision(first) if first else origin.variant(plan.baseline_config.settings).revision
    if dots == "...":
        base = origin.repository.merge_base(base, origin.revision(second or "HEAD"))
    return load_trial(Path(path), overrides, names, second or "HEAD", base)


def warnings_of(store: Store, run_ids: Iterable[str], workload: str | None = None) -> Iterator[Caveat]:
    """Of the runs that an answer rests on."""
    for run_id in dict.fromkeys(run_ids):
        for each in own_caveats(judge_primary(dataset_of(*store.load(run_id, workload=workload))).warnings):
            yield Caveat(each.code, f"run {run_id[:8]}: {each.text}")


def _identical_builds(store: Store, run_ids: Iterable[str]) -> list[Caveat]:
    """Of runs that compare a history's two ends."""
    caveats = []
    for run_id in run_ids:
        conditions = dataset_of(*store.load(run_id)).caveats
        caveats += [replace(caveat, about={}) for caveat in conditions if caveat.code == IDENTICAL_BUILDS]
    return list({caveat.message: caveat for caveat in caveats}.values())


def _sweep_notes(store: Store, sweep: Campaign, tracks: Sequence[Track]) -> list[Caveat]:
    notes = list(sweep_caveats(sweep))
    if not sweep.is_done:
        notes.append(Caveat("unfinished", f"the sweep {sweep.id[:8]} has not finished, so revisions are missing"))
    # The last point runs beside the reference, which is mostly the first.
    tips = {
        track.points[track.ends.index].runs[-1]
        for track in tracks
        if track.ends and track.reference == track.ends.previous and not track.having("confirmed")
    }
    return notes + _identical_builds(store, sorted(tips))


def _changes_in(
    store: Store, histories: Iterable[str], campaign: Campaign | None = None, workload: str | None = None
) -> Changes:
    """With a `campaign`, the series that it has kept apart are left out."""
    tracks, notes, is_complete = list[Track](), list[Caveat](), True
    for history in histories:
        sweep = campaign or store.sweeps(history)[-1]
        own = [course.track for course in sweeping.courses_in(store, history, workload, campaign)]
        generations = sweep.request.get("generations", {})
        current, kept_apart = list[Track](), list[Track]()
        for track in own:
            is_current = track.generation == generations.get(track.workload, track.generation)
            (current if is_current else kept_apart).append(track)
        notes += _sweep_notes(store, sweep, current)
        if not campaign:
            tracks += (replace(track, name=f"{track.name}, with other inputs") for track in kept_apart)
        tracks += current
        is_complete &= sweep.is_complete
    announced = (change for track in tracks for change in (*track.having("confirmed"), track.drift))
    notes += warnings_of(store, (change.run for change in announced if change and change.run), workload)
    return Changes(tracks, campaign, notes, is_complete)


def bisected(store: Store, campaign: Campaign) -> Bisected:
    line = store.line(campaign.line)
    state = bisecting.state_of(campaign, store, Suspects(line.commits))
    blame = blame_of(campaign, state, line.marks)
    named = {each.commits[0].id for each in blame.culprits}
    runs = (each.run for each in state.measurements if each.point.purpose == "confirm" and each.point.revision in named)
    warnings = [*blame.warnings, *warnings_of(store, runs)]
    if blame.ends and blame.status == "no_difference" and campaign.request["anchor"] == blame.good:
        identical = _identical_builds(store, [state.measurements[0].run])
        blame = replace(blame, ends=unless_identical(blame.ends, identical))
        warnings += identical
    return Bisected(campaign=campaign, **vars(replace(blame, warnings=warnings)))


def _result(store: Store, campaign: Campaign) -> Changes | Bisected:
    return _changes_in(store, [campaign.history], campaign) if campaign.kind == "sweep" else bisected(store, campaign)


def sweep(
    path: File,
    *,
    start: str | None = None,
    end: str | None = None,
    step: str | int | None = None,
    refine: bool = False,
    retry: bool = False,
    afresh: bool = False,
    paired: bool = True,
    rounds: int | None = None,
    budget: str | None = None,
    size: str | None = None,
    store: Location = None,
    on_progress: OnProgress | None = None,
) -> Changes:
    """Measures the revisions that the store lacks, and confirms the changes."""
    request = sweeping.SweepRequest(
        start=start,
        end=end,
        step=None if step is None else str(step),
        refine=refine,
        retry=retry,
        afresh=afresh,
        paired=paired,
        budget=_seconds(budget),
    )
    plan = load_for_history(Path(path), {"rounds": rounds, "size": size}).alone("a sweep")
    with Store(store) as opened:
        campaign = sweeping.start(plan, request, opened, on_progress or _silent)
        return _changes_in(opened, [campaign.history], campaign)


def bisect(
    path: File,
    *,
    good: str,
    bad: str | None = None,
    workload: str | None = None,
    first_parent: bool = False,
    paired: bool = True,
    budget: str | None = None,
    max_trials: int = bisecting.DEFAULT_MOST_TRIALS,
    size: str | None = None,
    store: Location = None,
    on_progress: OnProgress | None = None,
) -> Bisected:
    """Finds the commit at which the workload changed, between the older `good` and the newer `bad`."""
    request = bisecting.BisectRequest(
        good=good,
        bad=bad,
        workload=workload,
        first_parent=first_parent,
        paired=paired,
        budget=_seconds(budget),
        max_trials=max_trials,
    )
    plan = load_for_history(Path(path), {"size": size}).alone("a bisection")
    with Store(store) as opened:
        return bisected(opened, bisecting.start(plan, request, opened, on_progress or _silent))


def is_campaign(run: str, store: Location) -> bool:
    with Store(store) as opened:
        return bool(opened.campaign(opened.find(run)))


def _campaign(store: Store, run: str) -> Campaign:
    if not (campaign := store.campaign(run_id := store.find(run))):
        raise InputError(f"run {run_id[:8]} is neither a sweep nor a bisection")
    return campaign


def load_campaign(run: str = "last", *, store: Location = None) -> Changes | Bisected:
    """A stored sweep or bisection, by the start of its id."""
    with Store(store) as opened:
        return _result(opened, _campaign(opened, run))


def go_on(campaign: Campaign, store: Store, on_progress: OnProgress, adapt: Adapt = dict) -> Campaign:
    conductor = CampaignRunner(campaign, store, on_progress, adapt=adapt)
    (sweeping if campaign.kind == "sweep" else bisecting).conduct(conductor)
    return conductor.campaign


def resume_campaign(
    run: str = "last", *, store: Location = None, on_progress: OnProgress | None = None
) -> Changes | Bisected:
    """Goes on with a sweep or a bisection that was interrupted, or whose budget ran out."""
    with Store(store) as opened:
        if not (campaign := _campaign(opened, run)).is_done:
            campaign = go_on(campaign, opened, on_progress or _silent)
        return _result(opened, campaign)


def _stored_changes(store: Store, sweep: str | None, workload: str | None) -> Changes:
    if sweep is not None and (chosen := _campaign(store, sweep)).kind != "sweep":
        raise InputError(f"{chosen.id[:8]} is a bisection, not a sweep")
    if not (sweeps := store.sweeps(None if sweep is None else chosen.history)):
        raise InputError(f"the store {store.place} has no sweeps. Make one with `kerncost sweep`, or name a table.")
    found = _changes_in(store, dict.fromkeys(each.history for each in sweeps), workload=workload)
    if workload and not found.series:
        names = store.workload_names([each.id for each in sweeps])
        raise InputError(f"no sweep has measured a workload named {workload!r}. {suggestion(workload, names)}")
    return found


def changes(
    file: File | None = None,
    *,
    columns: Sequence[str] = (),
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    better: Better | None = None,
    workload: str | None = None,
    sweep: str | None = None,
    store: Location = None,
) -> Changes:
    """The change points in a table, or else in the history of one sweep or of all. It measures nothing."""
    if file is None:
        with Store(store) as opened:
            return _stored_changes(opened, sweep, workload)
    if workload or sweep:
        raise InputError("--workload and --sweep are for the store. In a table, choose with --column.")
    options = ReadOptions(columns=column_options(columns), decimal=decimal, encoding=encoding)
    reading = read_text(os.fspath(file), options)
    tracks = [
        table_track(
            reading.source, series.name, replace(series.metric, better=better or series.metric.better), series.values
        )
        for series in read_history(reading)
    ]
    return Changes(tracks, notes=reading.caveats)
