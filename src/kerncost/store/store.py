"""The store. Each method is one transaction, so whatever has returned is on the disk."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from datetime import UTC
from typing import Any, Self

from sqlalchemy import Connection, func, literal, select, true

from kerncost.errors import InputError
from kerncost.history import Campaign, CommitDetails, Line, Measurement, Point
from kerncost.model import LogKind, Round, Run, RunState, RunSummary, StopReason, Trial
from kerncost.store import campaigns, claims, measurements, reading, schema, writing
from kerncost.store.database import Database, locate

Location = str | os.PathLike[str] | None


class Store:
    def __init__(self, location: Location = None) -> None:
        self.path = locate(location)
        self._opened: Database | None = None
        self._keys: dict[str, writing.RunKeys] = {}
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
    def _database(self) -> Database:
        # On first use, so that looking into a store that does not exist creates none.
        self._opened = self._opened or Database(self.path)
        return self._opened

    def _keys_of(self, connection: Connection, run_id: str) -> writing.RunKeys:
        if run_id not in self._keys:
            self._keys[run_id] = writing.keys_of(connection, run_id)
        return self._keys[run_id]

    def claim(self, run_id: str) -> AbstractContextManager[None]:
        """Held while a run is worked on, so that nobody else resumes it."""
        return claims.claim(self._database.path, run_id)

    def _state(self, run_id: str, stop_reason: object) -> RunState:
        if stop_reason:
            return "imported" if stop_reason == StopReason.IMPORTED else "finished"
        return "running" if claims.is_claimed(self.path, run_id) else "interrupted"

    def add_run(self, run: Run, trials: Sequence[Trial] = (), point: Point | None = None) -> None:
        with self._database.transaction(write=True) as connection:
            writing.insert_run(connection, run)
            writing.insert_trials(connection, keys := writing.keys_of(connection, run.id), trials)
            if point:
                campaigns.insert_point(connection, keys.run, point)
            if point and run.stop_reason:
                measurements.keep_counted(connection, keys.run)

    def add_log(self, run_id: str, kind: LogKind, key: str, text: str) -> None:
        with self._database.transaction(write=True) as connection:
            writing.insert_log(connection, self._keys_of(connection, run_id), kind, key, text)

    def add_trials(self, run_id: str, trials: Sequence[Trial]) -> None:
        with self._database.transaction(write=True) as connection:
            writing.insert_trials(connection, self._keys_of(connection, run_id), trials)

    def add_round(self, run_id: str, done: Round) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute(
                schema.rounds.insert(), {"run_id": self._keys_of(connection, run_id).run, **asdict(done)}
            )

    def finish(self, run_id: str, reason: StopReason) -> None:
        with self._database.transaction(write=True) as connection:
            connection.execute(schema.runs.update().where(schema.runs.c.uuid == run_id).values(stop_reason=reason))
            measurements.keep_counted(connection, self._keys_of(connection, run_id).run)

    def runs(self, campaign: str | None = None) -> list[RunSummary]:
        """Oldest first: those of a campaign, or else the campaigns and the runs that belong to none."""
        if not os.path.exists(self.path):
            return []
        runs = schema.runs.c
        rounds = select(func.count()).where(schema.rounds.c.run_id == runs.id).scalar_subquery()
        query = select(runs.uuid, runs.name, runs.started, rounds, runs.stop_reason, literal("run")).order_by(runs.id)
        theirs, owned = schema.campaigns.c, schema.points.join(schema.campaigns)
        query = query.outerjoin(owned, schema.points.c.run_id == runs.id).where(theirs.uuid == campaign)
        all_rounds = schema.rounds.join(schema.points, schema.points.c.run_id == schema.rounds.c.run_id)
        in_all = select(func.count()).select_from(all_rounds).where(schema.points.c.campaign_id == theirs.id)
        wholes = select(*theirs["uuid", "name", "started"], in_all.scalar_subquery(), *theirs["outcome", "kind"])
        with self._database.transaction(write=False) as connection:
            rows: list[Any] = list(connection.execute(query))
            for row in () if campaign else connection.execute(wholes.order_by(theirs.id)):
                # By time, though an import keeps its place among the runs.
                rows.insert(next((at for at, each in enumerate(rows) if each[2] > row[2]), len(rows)), row)
        return [
            RunSummary(uuid, name, started.replace(tzinfo=UTC), count, self._state(uuid, ending), kind)
            for uuid, name, started, count, ending, kind in rows
        ]

    def find(self, reference: str) -> str:
        """The id of the run or campaign that `last`, or the start of an id, stands for."""
        ids = [run.id for run in self.runs()]
        if not ids:
            raise InputError(f"the store {self.path} has no runs yet")
        if reference != "last":
            with self._database.transaction(write=False) as connection:
                ids += connection.scalars(select(schema.runs.c.uuid).join(schema.points))
        found = ids[-1:] if reference == "last" else [each for each in ids if each.startswith(reference.lower())]
        if not found or not reference:
            raise InputError(f"the store {self.path} has no run {reference!r}. `kerncost list` shows its runs.")
        if len(found) > 1:
            raise InputError(f"{len(found)} runs start with {reference!r}. Give more of the id.")
        return found[0]

    def load(self, run_id: str, *, with_logs: bool = False) -> tuple[Run, list[Trial]]:
        """A run with all its trials, those of interrupted rounds too."""
        if self.campaign(run_id):
            raise InputError(
                f"{run_id[:8]} is a sweep or a bisection. Name one of its runs: kerncost list {run_id[:8]}"
            )
        with self._database.transaction(write=False) as connection:
            keys = writing.keys_of(connection, run_id)
            return reading.read_run(connection, keys), reading.read_trials(connection, keys, with_logs=with_logs)

    def run_logs(self, run_id: str) -> dict[tuple[LogKind, str], str]:
        """By kind, and by the `build` or the `boot` of the trials that share it."""
        with self._database.transaction(write=False) as connection:
            return reading.read_run_logs(connection, run_id)

    def log(self, run_id: str, trial: Trial) -> str:
        with self._database.transaction(write=False) as connection:
            return reading.read_log(connection, self._keys_of(connection, run_id), trial)

    def save_line(self, history: str, line: Line) -> None:
        with self._database.transaction(write=True) as connection:
            campaigns.save_line(connection, history, line)

    def save_campaign(self, campaign: Campaign) -> None:
        with self._database.transaction(write=True) as connection:
            campaigns.save_campaign(connection, campaign)

    def campaign(self, campaign_id: str) -> Campaign | None:
        with self._database.transaction(write=False) as connection:
            return next(iter(campaigns.read_campaigns(connection, schema.campaigns.c.uuid == campaign_id)), None)

    def campaigns(self) -> list[Campaign]:
        with self._database.transaction(write=False) as connection:
            return campaigns.read_campaigns(connection, true())

    def sweeps(self, history: str | None = None) -> list[Campaign]:
        """Oldest first."""
        if not os.path.exists(self.path):
            return []
        columns = schema.campaigns.c
        with self._database.transaction(write=False) as connection:
            wanted = columns.history == history if history else true()
            return campaigns.read_campaigns(connection, wanted & (columns.kind == "sweep"))

    def line(self, history: str) -> Line:
        with self._database.transaction(write=False) as connection:
            return campaigns.read_line(connection, history)

    def measurements(
        self, campaign_ids: Sequence[str], run_id: str | None = None, workload: str | None = None
    ) -> list[Measurement]:
        wanted = schema.campaigns.c.uuid.in_(campaign_ids) & (schema.runs.c.uuid == run_id if run_id else true())
        named = schema.workloads.c.name == workload if workload else true()
        with self._database.transaction(write=False) as connection:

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
        with self._database.transaction(write=False) as connection:
            return list(connection.scalars(query.group_by(names).order_by(func.min(schema.workloads.c.id))))

    def points(self) -> dict[str, Point]:
        """By run, oldest first."""
        with self._database.transaction(write=False) as connection:
            return campaigns.read_points(connection, true())

    def machines_and_plans(self) -> tuple[list[Mapping[str, str]], list[Mapping[str, Any]]]:
        """Every state that a run began with, and every plan that a user gave."""
        own = select(schema.runs.c.plan).outerjoin(schema.points).where(schema.points.c.run_id.is_(None))
        with self._database.transaction(write=False) as connection:
            states = list(connection.scalars(select(schema.targets.c.state).order_by(schema.targets.c.id)))
            return states, [*connection.scalars(own), *connection.scalars(select(schema.campaigns.c.plan))]

    def add_commit_details(self, history: str, details: Sequence[CommitDetails]) -> None:
        with self._database.transaction(write=True) as connection:
            campaigns.insert_details(connection, history, details)

    def commit_details(self, history: str, revisions: Sequence[str]) -> dict[str, CommitDetails]:
        with self._database.transaction(write=False) as connection:
            return campaigns.read_details(connection, history, revisions)
