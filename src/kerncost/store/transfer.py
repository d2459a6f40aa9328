"""Copies runs from one store to another, whole, and never twice."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kerncost.errors import InUseError
from kerncost.model.campaigns import Campaign, Point
from kerncost.model.history import CommitLine
from kerncost.model.runs import Trial
from kerncost.records import json_keys
from kerncost.store.store import Store


@json_keys("added extended present conflicts")
@dataclass
class Copied:
    """Ids of runs."""

    added: list[str] = field(default_factory=list)
    # They were unfinished in the other store, and got their further trials.
    extended: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)
    # They have gone on in both stores, or are running in the other, so that one's stays as it is.
    conflicts: list[str] = field(default_factory=list)


def _joined(kept: CommitLine, other: CommitLine) -> CommitLine:
    """With what the other line has before and after it."""
    places = {commit.id: place for place, commit in enumerate(other.commits)}
    if not kept.commits:
        return other
    before = other.commits[: places.get(kept.commits[0].id, 0)]
    after = other.commits[places.get(kept.commits[-1].id, len(places)) + 1 :]
    new = {commit.id for commit in (*before, *after)}
    marks = [*kept.marks, *(mark for mark in other.marks if mark.revision in new)]
    return CommitLine([*before, *kept.commits, *after], marks)


def _bare(trials: Sequence[Trial]) -> list[Trial]:
    """A store may have hidden its password in these."""
    return [replace(trial, log="", reason=None) for trial in trials]


def _copy_run(source: Store, sink: Store, run_id: str, point: Point | None, copied: Copied) -> None:
    if not sink.has_run(run_id):
        sink.add_run(*source.load(run_id, with_logs=True), point, source.run_logs(run_id))
        copied.added.append(run_id)
        return
    (run, trials), (held, own) = source.load(run_id, with_logs=True), sink.load(run_id)
    common = min(len(trials), len(own))
    if _bare(trials[:common]) != _bare(own[:common]):
        copied.conflicts.append(run_id)
    elif (len(trials), len(run.rounds), bool(run.stop_reason)) <= (len(own), len(held.rounds), bool(held.stop_reason)):
        copied.present.append(run_id)
    elif held.stop_reason:
        copied.conflicts.append(run_id)
    else:
        try:
            with sink.claim(run_id):
                rounds = run.rounds[len(held.rounds) :]
                sink.extend_run(run_id, trials[common:], rounds, source.run_logs(run_id), run.stop_reason)
            copied.extended.append(run_id)
        except InUseError:
            copied.conflicts.append(run_id)


def _copy_campaign(
    source: Store, sink: Store, campaign: Campaign, runs: Sequence[tuple[str, Point]], copied: Copied
) -> None:
    """It counts as ended only once all its runs are there."""
    if not (held := sink.campaign(campaign.id)):
        sink.save_campaign(replace(campaign, outcome=None, seconds=0))
    for run_id, point in runs:
        _copy_run(source, sink, run_id, point, copied)
    if not held or held.seconds < campaign.seconds:
        sink.save_campaign(campaign)


def copy(source: Store, sink: Store, only: str | None = None) -> Copied:
    """A sweep builds on the others of its history, so they go with it; a run of a campaign takes that along."""
    copied, points, campaigns = Copied(), source.points(), {each.id: each for each in source.campaigns()}
    only = points[only].campaign if only and only in points else only
    wanted = {only}
    if (chosen := campaigns.get(only or "")) and chosen.kind == "sweep":
        wanted = {each.id for each in source.sweeps(chosen.history)}
    lines: set[str] = set()
    for run_id in (each.id for each in source.runs() if only is None or each.id in wanted):
        if not (campaign := campaigns.get(run_id)):
            _copy_run(source, sink, run_id, None, copied)
            continue
        if campaign.line not in lines:
            lines.add(campaign.line)
            sink.save_line(campaign.line, _joined(sink.line(campaign.line), source.line(campaign.line)))
            sink.add_commit_details(campaign.history, list(source.commit_details(campaign.history).values()))
        _copy_campaign(source, sink, campaign, [each for each in points.items() if each[1].campaign == run_id], copied)
    return copied
