"""The store. Each method is one transaction, so whatever has returned is on the disk."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, func, literal, select, true

from kerncost.errors import InputError, PlanError, StoreError
from kerncost.model.campaigns import Campaign, Measurement, Point
from kerncost.model.history import CommitDetails, CommitLine
from kerncost.model.runs import LogKind, Round, Run, RunState, RunSummary, StopReason, Trial
from kerncost.secrecy import with_password_from
from kerncost.store import campaigns, measurements, reading, schema, writing
from kerncost.store.database import Database
from kerncost.store.location import Location, PostgresAddress, locate
from kerncost.store.sqlite import Sqlite
from kerncost.store.writing import RunKeys

__all__ = ["Location", "Store"]

RunLogs = Mapping[tuple[LogKind, str], str]
NEEDS_EXTRA = "PostgreSQL takes an extra. Install it from kerncost's folder with: pip install '.[lab]'"


def _opened(place: Path | PostgresAddress, *, is_for_a_job: bool) -> Database:
    if isinstance(place, Path):
        return Sqlite(place)
    try:
        from kerncost.store.postgres import Postgres
    except ImportError:
        raise StoreError(NEEDS_EXTRA) from None
    return Postgres(place, has_answered=is_for_a_job)


def _state(stop_reason: object, is_claimed: bool) -> RunState:
    if stop_reason:
        return "imported" if stop_reason == StopReason.IMPORTED else "finished"
    return "running" if is_claimed else "interrupted"


class Store:
    def __init__(self, location: Location = None, fence: Callable[[Connection], object] | None = None) -> None:
        """`fence` begins each writing transaction, and raises if this process may write no more."""
        # As text, it has no password.
        self.place = locate(location)
        self._fence = fence
        self._opened: Database | None = None
        self._keys: dict[str, RunKeys] = {}
        self._points: dict[str, Point] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """The next use connects again."""
        if self._opened:
            self._opened.close()

    @property
    def database(self) -> Database:
        # On first use, so that looking into a file that does not exist creates none.
        self._opened = self._opened or _opened(self.place, is_for_a_job=bool(self._fence))
        return self._opened

    @property
    def _is_absent(self) -> bool:
        return isinstance(self.place, Path) and not os.path.exists(self.place)

    def reading(self) -> AbstractContextManager[Connection]:
        return self.database.transaction(write=False)

    @contextmanager
    def writing(self, exclusive: str = "") -> Iterator[Connection]:
        """Those who give the same name take turns."""
        with self.database.transaction(write=True) as connection:
            if self._fence:
                self._fence(connection)
            if exclusive:
                self.database.exclude_others(connection, exclusive)
            yield connection

    def check_fence(self) -> None:
        with self.writing():
            pass

    @property
    def has_password(self) -> bool:
        return isinstance(self.place, PostgresAddress) and bool(self.place.passwords)

    def hide(self, text: str) -> str:
        """With no password of the store's in it."""
        return self.place.hide(text) if isinstance(self.place, PostgresAddress) else text

    def check_plan(self, document: Mapping[str, Any], text: str) -> None:
        if isinstance(self.place, PostgresAddress) and self.place.is_given_away_by(
            json.dumps(document, ensure_ascii=False) + text
        ):
            raise PlanError("this plan holds the store's password, and plans are stored for all to read. Take it out.")

    def with_stored_password(self, run_or_campaign: str, document: Mapping[str, Any]) -> Mapping[str, Any]:
        """Its plan's document, with the repository's password if an earlier version has stored that."""
        with self.reading() as connection:
            for table in (schema.runs, schema.campaigns):
                if stored := connection.scalar(select(table.c.plan).where(table.c.uuid == run_or_campaign)):
                    return with_password_from(stored, document)
        return document

    def _keys_of(self, connection: Connection, run_id: str) -> RunKeys:
        if run_id not in self._keys:
            self._keys[run_id] = writing.keys_of(connection, run_id)
        return self._keys[run_id]

    def claim(self, run_id: str) -> AbstractContextManager[None]:
        """Held while a run is worked on, so that nobody else resumes it."""
        return self.database.claim(run_id)

    def _insert(self, connection: Connection, keys: RunKeys, trials: Sequence[Trial], logs: RunLogs) -> None:
        if isinstance(self.place, PostgresAddress):
            trials = [
                replace(each, log=self.hide(each.log), reason=each.reason and self.hide(each.reason))
                if each.log or each.reason
                else each
                for each in trials
            ]
        writing.insert_trials(connection, keys, trials)
        for (kind, key), text in logs.items():
            writing.insert_log(connection, keys, kind, key, self.hide(text))

    def add_run(
        self, run: Run, trials: Sequence[Trial] = (), point: Point | None = None, logs: RunLogs | None = None
    ) -> None:
        self.check_plan(run.plan, run.plan_text)
        with self.writing() as connection:
            writing.insert_run(connection, run)
            self._insert(connection, keys := writing.keys_of(connection, run.id), trials, logs or {})
            if point:
                campaigns.insert_point(connection, keys.run, point)
            if point and run.stop_reason:
                measurements.keep_counted(connection, keys.run)

    def extend_run(
        self,
        run_id: str,
        trials: Sequence[Trial] = (),
        rounds: Sequence[Round] = (),
        logs: RunLogs | None = None,
        reason: StopReason | None = None,
    ) -> None:
        with self.writing() as connection:
            self._insert(connection, keys := self._keys_of(connection, run_id), trials, logs or {})
            writing.insert_rounds(connection, keys.run, rounds)
            if reason:
                connection.execute(schema.runs.update().where(schema.runs.c.id == keys.run).values(stop_reason=reason))
                measurements.keep_counted(connection, keys.run)

    def add_log(self, run_id: str, kind: LogKind, key: str, text: str) -> None:
        self.extend_run(run_id, logs={(kind, key): text})

    def add_trials(self, run_id: str, trials: Sequence[Trial]) -> None:
        self.extend_run(run_id, trials)

    def add_round(self, run_id: str, done: Round) -> None:
        self.extend_run(run_id, rounds=[done])

    def finish(self, run_id: str, reason: StopReason) -> None:
        self.extend_run(run_id, reason=reason)

    def has_run(self, run_id: str) -> bool:
        with self.reading() as connection:
            return bool(connection.scalar(select(schema.runs.c.id).where(schema.runs.c.uuid == run_id)))

    def runs(self, campaign: str | None = None) -> list[RunSummary]:
        """Oldest first: those of a campaign, or else the campaigns and the runs that belong to none."""
        if self._is_absent:
            return []
        runs = schema.runs.c
        rounds = select(func.count()).where(schema.rounds.c.run_id == runs.id).scalar_subquery()
        query = select(runs.uuid, runs.name, runs.started, rounds, runs.stop_reason, literal("run")).order_by(runs.id)
        theirs, owned = schema.campaigns.c, schema.points.join(schema.campaigns)
        query = query.outerjoin(owned, schema.points.c.run_id == runs.id).where(theirs.uuid == campaign)
        all_rounds = schema.rounds.join(schema.points, schema.points.c.run_id == schema.rounds.c.run_id)
        in_all = select(func.count()).select_from(all_rounds).where(schema.points.c.campaign_id == theirs.id)
        wholes = select(*theirs["uuid", "name", "started"], in_all.scalar_subquery(), *theirs["outcome", "kind"])
        with self.reading() as connection:
            rows: list[Any] = list(connection.execute(query))
            for row in () if campaign else connection.execute(wholes.order_by(theirs.id)):
                # By time, though an import keeps its place among the runs.
                rows.insert(next((at for at, each in enumerate(rows) if each[2] > row[2]), len(rows)), row)
        is_claimed = self.database.claimed()
        return [
            RunSummary(
                uuid, name, started.replace(tzinfo=UTC), count, _state(ending, not ending and is_claimed(uuid)), kind
            )
            for uuid, name, started, count, ending, kind in rows
        ]

    def find(self, reference: str) -> str:
        """The id of the run or campaign that `last`, or the start of an id, stands for."""
        ids = [run.id for run in self.runs()]
        if not ids:
            raise InputError(f"the store {self.place} has no runs yet")
        if reference != "last":
            with self.reading() as connection:
                ids += connection.scalars(select(schema.runs.c.uuid).join(schema.points))
        found = ids[-1:] if reference == "last" else [each for each in ids if each.startswith(reference.lower())]
        if not found or not reference:
            raise InputError(f"the store {self.place} has no run {reference!r}. `kerncost list` shows its runs.")
        if len(found) > 1:
            raise InputError(f"{len(found)} runs start with {reference!r}. Give more of the id.")
        return found[0]

    def load(self, run_id: str, *, with_logs: bool = False, workload: str | None = None) -> tuple[Run, list[Trial]]:
        """A run with all its trials, those of interrupted rounds too; or as if it had only one workload."""
        if self.campaign(run_id):
            raise InputError(
                f"{run_id[:8]} is a sweep or a bisection. Name one of its runs: kerncost list {run_id[:8]}"
            )
        with self.reading() as connection:
            keys = writing.keys_of(connection, run_id)
            if workload:
                keys = replace(keys, workloads={workload: keys.workloads[workload]})
            return reading.read_run(connection, keys), reading.read_trials(connection, keys, with_logs=with_logs)

    def run_logs(self, run_id: str) -> dict[tuple[LogKind, str], str]:
        """By kind, and by the `build` or the `boot` of the trials that share it."""
        with self.reading() as connection:
            return reading.read_run_logs(connection, run_id)

    def log(self, run_id: str, trial: Trial) -> str:
        with self.reading() as connection:
            return reading.read_log(connection, self._keys_of(connection, run_id), trial)

    def save_line(self, history: str, line: CommitLine) -> None:
        with self.writing(history) as connection:
            campaigns.save_line(connection, history, line)

    def save_campaign(self, campaign: Campaign) -> None:
        self.check_plan(campaign.plan, campaign.plan_text)
        with self.writing() as connection:
            campaigns.save_campaign(connection, campaign)

    def campaign(self, campaign_id: str) -> Campaign | None:
        with self.reading() as connection:
            return next(iter(campaigns.read_campaigns(connection, schema.campaigns.c.uuid == campaign_id)), None)

    def campaigns(self) -> list[Campaign]:
        with self.reading() as connection:
            return campaigns.read_campaigns(connection, true())

    def sweeps(self, history: str | None = None) -> list[Campaign]:
        """Oldest first."""
        if self._is_absent:
            return []
        columns = schema.campaigns.c
        with self.reading() as connection:
            wanted = columns.history == history if history else true()
            return campaigns.read_campaigns(connection, wanted & (columns.kind == "sweep"))

    def line(self, history: str) -> CommitLine:
        with self.reading() as connection:
            return campaigns.read_line(connection, history)

    def measurements(
        self, campaign_ids: Sequence[str], run_id: str | None = None, workload: str | None = None
    ) -> list[Measurement]:
        wanted = schema.campaigns.c.uuid.in_(campaign_ids) & (schema.runs.c.uuid == run_id if run_id else true())
        named = schema.workloads.c.name == workload if workload else true()
        with self.reading() as connection:

            def point_of(run: str) -> Point:
                if run not in self._points:
                    self._points |= campaigns.read_points(connection, wanted)
                return self._points[run]

            return measurements.read_measurements(connection, point_of, wanted & named)

    def workload_names(self, campaign_ids: Sequence[str]) -> list[str]:
        names, tables = schema.workloads.c.name, schema.points.join(schema.campaigns).join(schema.runs)
        query = (
            select(names).select_from(tables.join(schema.workloads)).where(schema.campaigns.c.uuid.in_(campaign_ids))
        )
        with self.reading() as connection:
            return list(connection.scalars(query.group_by(names).order_by(func.min(schema.workloads.c.id))))

    def points(self) -> dict[str, Point]:
        """By run, oldest first."""
        with self.reading() as connection:
            return campaigns.read_points(connection, true())

    def machines_and_plans(self) -> tuple[list[Mapping[str, str]], list[Mapping[str, Any]]]:
        """Every state that a run began with, and every plan that a user gave."""
        own = select(schema.runs.c.plan).outerjoin(schema.points).where(schema.points.c.run_id.is_(None))
        with self.reading() as connection:
            states = list(connection.scalars(select(schema.targets.c.state).order_by(schema.targets.c.id)))
            return states, [*connection.scalars(own), *connection.scalars(select(schema.campaigns.c.plan))]

    def add_commit_details(self, history: str, details: Sequence[CommitDetails]) -> None:
        with self.writing(history) as connection:
            campaigns.insert_details(connection, history, details)

    def commit_details(self, history: str, revisions: Sequence[str] | None = None) -> dict[str, CommitDetails]:
        with self.reading() as connection:
            return campaigns.read_details(connection, history, revisions)
