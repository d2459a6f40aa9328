"""Copies runs from one store to another, whole, and never twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from kerncost.errors import InUseError
from kerncost.model.campaigns import Campaign, Point
from kerncost.model.history import CommitLine
from kerncost.model.runs import Run, Trial
from kerncost.records import json_keys
from kerncost.store.housekeeping import read_triage, replace_triage, set_label
from kerncost.store.store import Store


@json_keys("added extended present conflicts")
@dataclass
class Copied:
    """What became of the runs that were to be copied to another store. Every field is a list of run ids."""

    # The destination did not have them.
    added: list[str] = field(default_factory=list)
    # They were unfinished in the destination, and got their further trials.
    extended: list[str] = field(default_factory=list)
    # The destination had all of them already.
    present: list[str] = field(default_factory=list)
    # They have gone on in both stores, or are running in the destination, and stay there as they are.
    conflicts: list[str] = field(default_factory=list)


def _extend_line(line: CommitLine, other: CommitLine) -> CommitLine:
    """Returns a line with the commits that the other line has before its first and after its last."""
    if not line.commits:
        return other
    indices = {commit.id: index for index, commit in enumerate(other.commits)}
    before = other.commits[: indices.get(line.commits[0].id, 0)]
    after = other.commits[indices.get(line.commits[-1].id, len(indices)) + 1 :]
    new_ids = {commit.id for commit in (*before, *after)}
    new_marks = [mark for mark in other.marks if mark.revision in new_ids]
    return CommitLine([*before, *line.commits, *after], [*line.marks, *new_marks])


def _without_texts(trials: Sequence[Trial]) -> list[Trial]:
    """Returns trials without their logs and reasons, in which one store may have hidden its password."""
    return [replace(trial, log="", reason=None) for trial in trials]


def _progress(run: Run, trials: Sequence[Trial]) -> tuple[int, int, bool]:
    """Returns a value that is larger the further a run has come."""
    return len(trials), len(run.rounds), bool(run.stop_reason)


def _copy_results(source: Store, destination: Store, run_id: str, point: Point | None, copied: Copied) -> None:
    """Copies a run's results, or what the destination lacks of them, and notes the outcome in `copied`."""
    run, trials = source.load(run_id, with_logs=True)
    if not destination.has_run(run_id):
        destination.add_run(run, trials, point, source.run_logs(run_id))
        copied.added.append(run_id)
        return
    old_run, old_trials = destination.load(run_id)
    common = min(len(trials), len(old_trials))
    if _without_texts(trials[:common]) != _without_texts(old_trials[:common]):
        copied.conflicts.append(run_id)
    elif _progress(run, trials) <= _progress(old_run, old_trials):
        copied.present.append(run_id)
    elif old_run.stop_reason and run.plan.get("stop") == old_run.plan.get("stop"):
        copied.conflicts.append(run_id)
    else:
        new_rounds = run.rounds[len(old_run.rounds) :]
        try:
            with destination.claim(run_id):
                # It has been given more time since it was copied.
                if run.plan.get("stop") != old_run.plan.get("stop"):
                    destination.reopen(run)
                destination.extend_run(run_id, trials[common:], new_rounds, source.run_logs(run_id), run.stop_reason)
            copied.extended.append(run_id)
        except InUseError:
            copied.conflicts.append(run_id)


def _copy_run(source: Store, destination: Store, run_id: str, point: Point | None, copied: Copied) -> None:
    """Copies a run with its profiles. Of two profiles of one comparison, the newer is kept."""
    _copy_results(source, destination, run_id, point, copied)
    if run_id not in copied.conflicts and (profiles := source.profiles(run_id)):
        started = {profile.key: profile.started for profile in destination.profiles(run_id)}
        for profile in profiles:
            if profile.started > started.get(profile.key, ""):
                destination.add_profile(run_id, profile)


def _copy_commits(source: Store, destination: Store, campaign: Campaign) -> None:
    line = _extend_line(destination.commit_line(campaign.line), source.commit_line(campaign.line))
    destination.save_commit_line(campaign.line, line)
    destination.add_commit_details(campaign.history, list(source.commit_details(campaign.history).values()))


def _copy_campaign(
    source: Store, destination: Store, campaign: Campaign, points: Mapping[str, Point], copied: Copied
) -> None:
    """Copies a campaign and its runs. In the destination it counts as ended only once all those are there."""
    old_campaign = destination.campaign(campaign.id)
    if not old_campaign:
        destination.save_campaign(replace(campaign, outcome=None, seconds=0))
    for run_id, point in points.items():
        if point.campaign == campaign.id:
            _copy_run(source, destination, run_id, point, copied)
    if not old_campaign or old_campaign.seconds < campaign.seconds:
        destination.save_campaign(campaign)


def _copy_annotations(source: Store, destination: Store, copied: Copied) -> None:
    """Copies the labels and the triage of what the destination has. Its own labels stay, and the newer triage does."""
    campaigns = destination.campaigns()
    own_labels = destination.labels()
    present = {*copied.added, *copied.extended, *copied.present, *(campaign.id for campaign in campaigns)}
    for run_id, label in source.labels().items():
        if run_id in present and run_id not in own_labels and label not in own_labels.values():
            set_label(destination, run_id, label)
    histories = {campaign.history for campaign in campaigns}
    decided = {record.change: record.time for record in read_triage(destination)}
    for record in read_triage(source):
        if record.history in histories and record.time > decided.get(record.change, ""):
            replace_triage(destination, [record.change], record)


def copy_runs(source: Store, destination: Store, only: str | None = None) -> Copied:
    """Copies all runs and campaigns, or `only` the one with that id and what it cannot do without.

    A run of a campaign takes the whole campaign along, and a sweep takes the other sweeps of its history.
    """
    points = source.points()
    campaigns = {campaign.id: campaign for campaign in source.campaigns()}
    if only in points:
        only = points[only].campaign
    wanted = {only}
    if only in campaigns and campaigns[only].kind == "sweep":
        wanted = {sweep.id for sweep in source.sweeps(campaigns[only].history)}

    copied = Copied()
    copied_lines: set[str] = set()
    for summary in source.runs():
        if only is not None and summary.id not in wanted:
            continue
        if campaign := campaigns.get(summary.id):
            if campaign.line not in copied_lines:
                _copy_commits(source, destination, campaign)
                copied_lines.add(campaign.line)
            _copy_campaign(source, destination, campaign, points, copied)
        else:
            _copy_run(source, destination, summary.id, None, copied)
    _copy_annotations(source, destination, copied)
    return copied
