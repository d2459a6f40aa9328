"""Remembers which changes the nightly jobs have sent a notice about, so that each is announced once."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Row, select
from sqlalchemy.dialects.postgresql import insert

from kerncost.analysis.history.tracks import Change
from kerncost.store.schema import announcements
from kerncost.store.store import Store


def drift_key(drift: Change) -> str:
    """Returns the key under which a drift is announced. It gets a new one each time that it has doubled."""
    doublings = math.floor(math.log2(abs(drift.change_percent or drift.change)))
    return f"drift from {drift.previous}, {'up' if drift.change > 0 else 'down'} {doublings}"


def _announces(row: Row[Any], change: Change) -> bool:
    """True if the row is about this change, even if more points have since narrowed it to fewer commits."""
    return (
        row.workload == change.subject.key
        and row.is_rise == (change.change > 0)
        and any(commit.id in row.commits for commit in change.commits)
    )


class AnnouncementLog:
    """The changes and drifts that have been announced for one history."""

    def __init__(self, store: Store, history: str) -> None:
        self._store = store
        self._history = history

    def _rows(self) -> Sequence[Row[Any]]:
        with self._store.reading() as connection:
            return connection.execute(select(announcements).where(announcements.c.history == self._history)).all()

    def _insert(self, entries: Iterable[tuple[Change, str, list[str]]]) -> None:
        """Records changes, each with its key and the ids of its commits, in one transaction."""
        rows = [
            {"workload": change.subject.key, "revision": key, "is_rise": change.change > 0, "commits": commit_ids}
            for change, key, commit_ids in entries
        ]
        with self._store.writing() as connection:
            connection.execute(insert(announcements).values(history=self._history).on_conflict_do_nothing(), rows)

    def new_changes(self, changes: Iterable[Change]) -> list[Change]:
        """Returns those of the changes that have not been announced."""
        rows = self._rows()
        return [change for change in changes if not any(_announces(row, change) for row in rows)]

    def new_drifts(self, drifts: Iterable[Change]) -> list[Change]:
        """Returns those of the drifts that have not been announced at about their present size."""
        announced = {(row.workload, row.revision) for row in self._rows()}
        return [drift for drift in drifts if (drift.subject.key, drift_key(drift)) not in announced]

    def add_changes(self, changes: Iterable[Change]) -> None:
        """Records that these changes have been announced."""
        self._insert((change, change.revision, [commit.id for commit in change.commits]) for change in changes)

    def add_drift(self, drift: Change) -> None:
        """Records that a drift has been announced. It has no commits to blame."""
        self._insert([(drift, drift_key(drift), [])])
