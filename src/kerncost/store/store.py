"""`Store`, through which all other code reads and writes runs and campaigns."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy import ColumnElement, Connection, func, select

from kerncost.errors import InputError, PlanError, StoreError
from kerncost.model.campaigns import Campaign, Measurement, Point
from kerncost.model.history import CommitDetails, CommitLine
from kerncost.model.runs import LogKind, Round, Run, RunSummary, StopReason, Trial
from kerncost.secrecy import with_password_from
from kerncost.store import schema
from kerncost.store.database import Database
from kerncost.store.location import Location, PostgresAddress, locate
from kerncost.store.rows import campaigns, listing, measurements, reading, writing
from kerncost.store.rows.keys import RunKeys, read_run_keys
from kerncost.store.sqlite import SqliteDatabase

if TYPE_CHECKING:
    from kerncost.model.lab import LabState
    from kerncost.model.profiles import ComparisonProfile

__all__ = ["Location", "Store"]

# The logs of a run's builds and boots: by kind, and by the `build` or the `boot` of the trials that share one.
RunLogs = Mapping[tuple[LogKind, str], str]


def _open_database(location: Path | PostgresAddress, *, has_answered: bool) -> Database:
    if isinstance(location, Path):
        return SqliteDatabase(location)
    try:
        # Imported late, since psycopg is optional.
        from kerncost.store.postgres import PostgresDatabase
    except ImportError:
        raise StoreError(
            "a PostgreSQL store needs kerncost's extra `lab`. Install it from kerncost's folder: pip install '.[lab]'"
        ) from None
    return PostgresDatabase(location, has_answered=has_answered)


class Store:
    """The runs and campaigns in one database. A method that writes is one transaction, and durable once it returns."""

    def __init__(self, location: Location = None, fence: Callable[[Connection], object] | None = None) -> None:
        """Opens nothing yet, so that looking into a file that does not exist creates none.

        A lab's job gives a `fence`. It is called at the start of every writing transaction, and raises if this process
        may write no more.
        """
        # It prints without its password.
        self.location = locate(location)
        self._fence = fence
        self._database: Database | None = None
        # Caches by the id of a run, of what never changes.
        self._keys: dict[str, RunKeys] = {}
        self._points: dict[str, Point] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    # Connections, transactions and locks

    def disconnect(self) -> None:
        """Closes the connections. The next use connects again."""
        if self._database:
            self._database.close()

    @property
    def database(self) -> Database:
        """The database, which is opened on first use."""
        if self._database is None:
            # A job has come from the queue on that server, so the server has answered before.
            self._database = _open_database(self.location, has_answered=self._fence is not None)
        return self._database

    @property
    def _is_missing_file(self) -> bool:
        return isinstance(self.location, Path) and not os.path.exists(self.location)

    def reading(self) -> AbstractContextManager[Connection]:
        """Returns a transaction that sees the store as it was at one moment."""
        return self.database.transaction(write=False)

    @contextmanager
    def writing(self, exclusive: str = "") -> Iterator[Connection]:
        """Yields the connection of a writing transaction. Writers that give the same `exclusive` name take turns."""
        with self.database.transaction(write=True) as connection:
            if self._fence:
                self._fence(connection)
            if exclusive:
                self.database.exclude_others(connection, exclusive)
            yield connection

    def check_fence(self) -> None:
        """Raises if the fence says that this process may write no more."""
        with self.writing():
            pass

    def claim(self, run_id: str) -> AbstractContextManager[None]:
        """Locks a run or a campaign while it is worked on, so that nobody else resumes it. May raise InUseError."""
        return self.database.claim(run_id)

    # Passwords

    @property
    def has_password(self) -> bool:
        """True if the store's address or $PGPASSWORD gives it a password."""
        return isinstance(self.location, PostgresAddress) and bool(self.location.passwords)

    def hide_password(self, text: str) -> str:
        """Returns a text without the store's password."""
        return self.location.hide_password(text) if isinstance(self.location, PostgresAddress) else text

    def check_plan(self, document: Mapping[str, Any], text: str) -> None:
        """Raises PlanError if a plan, as a document or as its text, holds the store's password."""
        if not isinstance(self.location, PostgresAddress):
            return
        if self.location.is_given_away_by(json.dumps(document, ensure_ascii=False) + text):
            raise PlanError("this plan holds the store's password, and plans are stored for all to read. Take it out.")

    def with_stored_password(self, run_or_campaign: str, document: Mapping[str, Any]) -> Mapping[str, Any]:
        """Returns a stored plan's document with its repository's password, if an earlier version has stored that."""
        with self.reading() as connection:
            for table in (schema.runs, schema.campaigns):
                if stored := connection.scalar(select(table.c.plan).where(table.c.uuid == run_or_campaign)):
                    return with_password_from(stored, document)
        return document

    def _without_password(self, trial: Trial) -> Trial:
        if not (trial.log or trial.reason):
            return trial
        reason = trial.reason and self.hide_password(trial.reason)
        return replace(trial, log=self.hide_password(trial.log), reason=reason)

    # Writing runs

    def _cached_keys(self, connection: Connection, run_id: str) -> RunKeys:
        if run_id not in self._keys:
            self._keys[run_id] = read_run_keys(connection, run_id)
        return self._keys[run_id]

    def _insert_results(self, connection: Connection, keys: RunKeys, trials: Sequence[Trial], logs: RunLogs) -> None:
        if isinstance(self.location, PostgresAddress):
            trials = [self._without_password(trial) for trial in trials]
        writing.insert_trials(connection, keys, trials)
        for (kind, key), text in logs.items():
            writing.save_run_log(connection, keys.run, kind, key, self.hide_password(text))

    def add_run(
        self, run: Run, trials: Sequence[Trial] = (), point: Point | None = None, logs: RunLogs | None = None
    ) -> None:
        """Stores a new run, with whatever it has so far. A run of a campaign has a `point`."""
        self.check_plan(run.plan, run.plan_text)
        with self.writing() as connection:
            writing.insert_run(connection, run)
            # Not cached, since the transaction may still fail.
            keys = read_run_keys(connection, run.id)
            self._insert_results(connection, keys, trials, logs or {})
            if point:
                campaigns.insert_point(connection, keys.run, point)
                if run.stop_reason:
                    measurements.copy_counted_values(connection, keys.run)

    def extend_run(
        self,
        run_id: str,
        trials: Sequence[Trial] = (),
        rounds: Sequence[Round] = (),
        logs: RunLogs | None = None,
        reason: StopReason | None = None,
    ) -> None:
        """Adds trials, finished rounds and logs to a stored run. A `reason` also marks the run as finished."""
        with self.writing() as connection:
            keys = self._cached_keys(connection, run_id)
            self._insert_results(connection, keys, trials, logs or {})
            writing.insert_rounds(connection, keys.run, rounds)
            if reason:
                connection.execute(schema.runs.update().where(schema.runs.c.id == keys.run).values(stop_reason=reason))
                measurements.copy_counted_values(connection, keys.run)

    def reopen(self, run: Run) -> None:
        """Marks a stored run as unfinished, and gives it this run's [stop] table and precisions."""
        with self.writing() as connection:
            writing.reopen_run(connection, self._cached_keys(connection, run.id).run, run)

    def add_log(self, run_id: str, kind: LogKind, key: str, text: str) -> None:
        """Stores the log of the build or the boot whose id is `key`."""
        self.extend_run(run_id, logs={(kind, key): text})

    def add_profile(self, run_id: str, profile: "ComparisonProfile") -> None:
        """Stores a profile with its run, in place of any earlier one of the same comparison."""
        self.add_log(run_id, "profile", profile.key, profile.to_stored())

    def add_trials(self, run_id: str, trials: Sequence[Trial]) -> None:
        """Stores trials, all or none. They count only once their round is added."""
        self.extend_run(run_id, trials)

    def add_round(self, run_id: str, finished: Round) -> None:
        """Records a round as finished."""
        self.extend_run(run_id, rounds=[finished])

    def finish(self, run_id: str, reason: StopReason) -> None:
        """Records why a run has ended."""
        self.extend_run(run_id, reason=reason)

    # Reading runs

    def has_run(self, run_id: str) -> bool:
        """True if the store has a run with exactly this id."""
        with self.reading() as connection:
            return bool(connection.scalar(select(schema.runs.c.id).where(schema.runs.c.uuid == run_id)))

    def runs(self, campaign: str | None = None) -> list[RunSummary]:
        """Returns, oldest first, the runs of a campaign; or else the campaigns and the runs that belong to none."""
        if self._is_missing_file:
            return []
        with self.reading() as connection:
            rows = listing.read_listing(connection, campaign)
        is_claimed = self.database.claim_checker()
        return [listing.summarise_row(row, is_claimed) for row in rows]

    def labels(self) -> dict[str, str]:
        """Returns the label of each run and campaign that has one, by its id."""
        if self._is_missing_file:
            return {}
        with self.reading() as connection:
            return {row.uuid: row.label for row in connection.execute(select(schema.labels))}

    def search_facts(self) -> dict[str, listing.SearchFacts]:
        """Returns by the id of each run and campaign what it can be searched by, besides its summary."""
        if self._is_missing_file:
            return {}
        with self.reading() as connection:
            return listing.read_search_facts(connection)

    def find(self, reference: str) -> str:
        """Returns the id of the run or campaign that `last`, a label or the start of an id stands for."""
        ids = [run.id for run in self.runs()]
        if not ids:
            raise InputError(f"the store {self.location} has no runs yet")
        if reference == "last":
            return ids[-1]
        if labelled := next((run_id for run_id, label in self.labels().items() if label == reference), None):
            return labelled
        with self.reading() as connection:
            ids += connection.scalars(select(schema.runs.c.uuid).join(schema.points))
        matches = [run_id for run_id in ids if run_id.startswith(reference.lower())]
        if not matches or not reference:
            raise InputError(f"the store {self.location} has no run {reference!r}. `kerncost list` shows its runs.")
        if len(matches) > 1:
            raise InputError(f"{len(matches)} runs start with {reference!r}. Give more of the id.")
        return matches[0]

    def load(self, run_id: str, *, with_logs: bool = False, workload: str | None = None) -> tuple[Run, list[Trial]]:
        """Returns a run and its trials, those of interrupted rounds too; with a `workload`, as if it had no other."""
        if self.campaign(run_id):
            raise InputError(
                f"{run_id[:8]} is a sweep or a bisection. Name one of its runs: kerncost list {run_id[:8]}"
            )
        with self.reading() as connection:
            keys = read_run_keys(connection, run_id)
            if workload:
                keys = replace(keys, workloads={workload: keys.workloads[workload]})
            return reading.read_run(connection, keys), reading.read_trials(connection, keys, with_logs=with_logs)

    def load_without_trials(self, run_id: str) -> Run:
        """Returns the run with exactly this id, which is quick however long it was."""
        with self.reading() as connection:
            return reading.read_run(connection, read_run_keys(connection, run_id))

    def run_logs(self, run_id: str) -> RunLogs:
        """Returns the logs of a run's builds and boots."""
        with self.reading() as connection:
            return reading.read_run_logs(connection, run_id, ("build", "console"))

    def profiles(self, run_id: str) -> "list[ComparisonProfile]":
        """Returns the profiles that `explain` has stored with a run."""
        # Imported late, so that `list` and `show` start sooner.
        from kerncost.model.profiles import ComparisonProfile

        with self.reading() as connection:
            texts = reading.read_run_logs(connection, run_id, ("profile",))
        return [ComparisonProfile.from_stored(text) for text in texts.values()]

    def profile_digests(self) -> dict[str, str]:
        """Returns, by the id of each run that has profiles, a text that changes whenever those do."""
        with self.reading() as connection:
            return reading.read_profile_digests(connection)

    def log(self, run_id: str, trial: Trial) -> str:
        """Returns the log of one trial."""
        with self.reading() as connection:
            return reading.read_log(connection, self._cached_keys(connection, run_id), trial)

    def machines_and_plans(self) -> tuple[list[Mapping[str, str]], list[Mapping[str, Any]]]:
        """Returns every machine state that a run began with, and every plan that a user gave."""
        states = select(schema.targets.c.state).order_by(schema.targets.c.id)
        run_plans = select(schema.runs.c.plan).outerjoin(schema.points).where(schema.points.c.run_id.is_(None))
        with self.reading() as connection:
            plans = [*connection.scalars(run_plans), *connection.scalars(select(schema.campaigns.c.plan))]
            return list(connection.scalars(states)), plans

    def imported_machines(self) -> list[str]:
        """Returns the names that imported files have given their machines."""
        query = select(schema.targets.c.name).join(schema.runs).where(schema.runs.c.stop_reason == StopReason.IMPORTED)
        with self.reading() as connection:
            return list(connection.scalars(query.order_by(schema.targets.c.id)))

    def lab_state(self) -> "LabState | None":
        """Returns the jobs, workers and machines of the store's queue; None if it has none."""
        if not isinstance(self.location, PostgresAddress):
            return None
        # Imported late, since it loads the dialect of PostgreSQL.
        from kerncost.store.rows.lab import read_lab_state

        with self.reading() as connection:
            return read_lab_state(connection)

    # Campaigns

    def save_campaign(self, campaign: Campaign) -> None:
        """Stores a new campaign, or the progress of one that is stored."""
        self.check_plan(campaign.plan, campaign.plan_text)
        with self.writing() as connection:
            campaigns.save_campaign(connection, campaign)

    def _read_campaigns(self, *conditions: ColumnElement[bool]) -> list[Campaign]:
        with self.reading() as connection:
            return campaigns.read_campaigns(connection, *conditions)

    def campaign(self, campaign_id: str) -> Campaign | None:
        """Returns the campaign with exactly this id; None if there is none."""
        matches = self._read_campaigns(schema.campaigns.c.uuid == campaign_id)
        return matches[0] if matches else None

    def campaigns(self) -> list[Campaign]:
        """Returns all sweeps and bisections, oldest first."""
        return self._read_campaigns()

    def sweeps(self, history: str | None = None) -> list[Campaign]:
        """Returns all sweeps, or those of one history, oldest first."""
        if self._is_missing_file:
            return []
        conditions = [schema.campaigns.c.kind == "sweep"]
        if history:
            conditions.append(schema.campaigns.c.history == history)
        return self._read_campaigns(*conditions)

    def points(self) -> dict[str, Point]:
        """Returns the point of every run that belongs to a campaign, by the run's id, oldest first."""
        with self.reading() as connection:
            return campaigns.read_points(connection)

    def measurements(
        self,
        campaign_ids: Sequence[str],
        run_id: str | None = None,
        workload: str | None = None,
        secondary_metrics: Sequence[str] = (),
    ) -> list[Measurement]:
        """Returns what the finished runs of some campaigns measured, oldest first; if given, of one run or workload."""
        run_conditions: list[ColumnElement[bool]] = [schema.campaigns.c.uuid.in_(campaign_ids)]
        if run_id:
            run_conditions.append(schema.runs.c.uuid == run_id)
        workload_conditions = [schema.workloads.c.name == workload] if workload else []
        with self.reading() as connection:

            def point_of_run(measured_run: str) -> Point:
                if measured_run not in self._points:
                    self._points |= campaigns.read_points(connection, *run_conditions)
                return self._points[measured_run]

            return measurements.read_measurements(
                connection, point_of_run, *run_conditions, *workload_conditions, secondary_metrics=secondary_metrics
            )

    def workload_names(self, campaign_ids: Sequence[str]) -> list[str]:
        """Returns the names of all workloads in some campaigns, in the order in which they first ran."""
        query = (
            select(schema.workloads.c.name)
            .select_from(schema.points.join(schema.campaigns).join(schema.runs).join(schema.workloads))
            .where(schema.campaigns.c.uuid.in_(campaign_ids))
            .group_by(schema.workloads.c.name)
            .order_by(func.min(schema.workloads.c.id))
        )
        with self.reading() as connection:
            return list(connection.scalars(query))

    # Commits

    def save_commit_line(self, history: str, line: CommitLine) -> None:
        """Stores the commits and marks that a campaign follows, under the key in `Campaign.line`."""
        with self.writing(history) as connection:
            campaigns.write_line(connection, history, line)

    def commit_line(self, history: str) -> CommitLine:
        """Returns the commits and marks under the key in `Campaign.line`; an empty line if there are none."""
        with self.reading() as connection:
            return campaigns.read_line(connection, history)

    def add_commit_details(self, history: str, details: Sequence[CommitDetails]) -> None:
        """Stores the messages and diffs of some commits of a history."""
        with self.writing(history) as connection:
            campaigns.write_commit_details(connection, history, details)

    def commit_details(self, history: str, revisions: Sequence[str] | None = None) -> dict[str, CommitDetails]:
        """Returns by revision the stored messages and diffs of a history's commits: of all, or of these."""
        with self.reading() as connection:
            return campaigns.read_commit_details(connection, history, revisions)
