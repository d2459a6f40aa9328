"""Adds to the changes of sweeps what has happened since: their triage, a bisection's culprit, and a revert."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

from kerncost.analysis.history.bisection_findings import findings_of_bisection
from kerncost.analysis.history.tracks import Change, Track
from kerncost.experiment.campaigns.bisect import BisectStrategy
from kerncost.model.campaigns import Campaign
from kerncost.model.following import Followed
from kerncost.model.history import Commit
from kerncost.model.triage import Triage
from kerncost.source.pinned import digest
from kerncost.store.housekeeping import read_triage
from kerncost.store.store import Store

# The triage of a drift ends once that has grown by this factor.
_DRIFT_GROWTH = 2


def _revert_of(commit: Commit, later: Sequence[Commit]) -> Commit | None:
    """Returns the commit that has reverted another, by git's subject for that, unless it was itself reverted."""
    revert = None
    for other in later:
        if other.subject == f'Revert "{commit.subject}"':
            revert = other
        elif other.subject in (f'Reapply "{commit.subject}"', f'Revert "Revert "{commit.subject}""'):
            revert = None
    return revert


class ChangeFollowUp:
    """Looks up in a store what is known of changes besides their size."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._places = cache(self._read_places)
        self._commits = cache(lambda history: store.commit_line(history).commits)
        self._culprits = cache(self._read_culprits)

    @cached_property
    def _triage(self) -> list[Triage]:
        return read_triage(self._store)

    @cached_property
    def _bisections(self) -> dict[str, Campaign]:
        """The finished bisections by id, the newest first."""
        campaigns = reversed(self._store.campaigns())
        return {campaign.id: campaign for campaign in campaigns if campaign.kind == "bisect" and campaign.is_done}

    def _read_places(self, history: str) -> dict[str, int]:
        return {commit.id: place for place, commit in enumerate(self._commits(history))}

    def _read_culprits(self, bisection_id: str) -> list[tuple[str, Commit, bool]]:
        """Returns a bisection's culprits, each after the key of what it has changed, and whether that has risen."""
        campaign = self._bisections[bisection_id]
        strategy = BisectStrategy(campaign, self._store)
        culprits = findings_of_bisection(campaign, strategy.state(), ()).culprits
        followed = Followed.in_plan(campaign.plan)
        return [
            (followed.bisected_subject(comparison.workload).key, culprit.commits[0], (comparison.change or 0) > 0)
            for culprit in culprits
            if (comparison := culprit.comparison)
        ]

    def _holds_for(self, record: Triage, history: str, change: Change) -> bool:
        if (record.history, record.subject, record.kind) != (history, change.subject.key, change.kind):
            return False
        if (record.size > 0) != (change.change > 0):
            return False
        if change.kind == "drift":
            return abs(change.change) < _DRIFT_GROWTH * abs(record.size)
        places = self._places(history)
        first, last = places.get(record.previous, -1), places.get(record.revision, -1)
        return first <= places[change.previous] and places[change.revision] <= last

    def _bisected(self, track: Track, change: Change) -> tuple[Commit | None, str | None]:
        """Returns the culprit that a bisection on the same machine has found in a change, and that bisection's id."""
        inside = {commit.id for commit in change.commits}
        # Without --config, a bisection follows the plan's baseline.
        baseline = self._store.sweeps(track.history)[-1].plan.get("baseline") if change.config else None
        keys = {change.subject.key}
        if change.config == baseline and not change.cost_against:
            keys.add(replace(change.subject, config=None).key)
        for campaign in self._bisections.values():
            if campaign.machine == track.machine:
                for key, commit, is_rise in self._culprits(campaign.id):
                    # A culprit on a merged branch is not among the commits of the line, but its bisection's ends are.
                    ends = campaign.bisect_spec.good, campaign.bisect_spec.bad
                    is_inside = commit.id in inside or ends == (change.previous, change.revision)
                    if key in keys and is_inside and is_rise == (change.change > 0):
                        return commit, campaign.id
        return None, None

    def _of_change(self, track: Track, change: Change) -> Change:
        history = track.history or ""
        # A drift keeps its id as its last revision moves on.
        end = change.revision if change.kind == "step" else ""
        records = [record for record in self._triage if self._holds_for(record, history, change)]
        change = replace(
            change,
            id=digest(history, change.subject.key, change.kind, change.previous, end)[:8],
            triage=records[-1] if records else None,
        )
        if change.status != "confirmed" or not change.commits:
            return change
        culprit, bisection = self._bisected(track, change)
        later = self._commits(history)[self._places(history)[change.revision] + 1 :]
        # Where the culprit is not known, the revert of any other commit would say nothing.
        suspect = culprit or (change.commits[0] if len(change.commits) == 1 else None)
        return replace(change, culprit=culprit, bisection=bisection, revert=suspect and _revert_of(suspect, later))

    def of(self, track: Track) -> Track:
        """Returns a sweep's track in which each step, and a drift, has its id and what is known of it."""
        changes = [self._of_change(track, change) for change in track.changes]
        return replace(track, changes=changes, ends=self._of_change(track, track.drift) if track.drift else track.ends)
