"""Reads and writes sweeps and bisections, the points of their runs, and the commits that they follow."""

import json
from collections.abc import Iterable
from datetime import UTC
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from kerncost.model.campaigns import Campaign, Point
from kerncost.model.history import Commit, CommitDetails, CommitLine, Mark
from kerncost.records import as_dict
from kerncost.secrecy import plan_without_password
from kerncost.store.rows.columns import compress, decompress, to_naive_utc
from kerncost.store.schema import campaigns, commits, histories, points, runs


def save_campaign(connection: Connection, campaign: Campaign) -> None:
    """Inserts a campaign, or updates it. Its plan never changes, so only the first save writes that."""
    row = {
        "uuid": campaign.id,
        "kind": campaign.kind,
        "name": campaign.name,
        "started": to_naive_utc(campaign.started),
        "history": campaign.history,
        "machine": campaign.machine,
        "request": campaign.request,
        "seconds": campaign.seconds,
        "outcome": campaign.outcome,
    }
    updated = connection.execute(campaigns.update().where(campaigns.c.uuid == campaign.id).values(row))
    if not updated.rowcount:
        plan, plan_text = plan_without_password(campaign.plan, campaign.plan_text)
        connection.execute(campaigns.insert(), row | {"plan": plan, "plan_text": plan_text})


def _campaign_from_row(row: Row[Any]) -> Campaign:
    # Earlier versions have stored plans with their passwords.
    plan, plan_text = plan_without_password(row.plan, row.plan_text)
    return Campaign(
        id=row.uuid,
        kind=row.kind,
        name=row.name,
        started=row.started.replace(tzinfo=UTC),
        history=row.history,
        machine=row.machine,
        plan=plan,
        plan_text=plan_text,
        request=row.request,
        seconds=row.seconds,
        outcome=row.outcome,
    )


def read_campaigns(connection: Connection, *conditions: ColumnElement[bool]) -> list[Campaign]:
    """Returns the campaigns that meet the conditions, oldest first."""
    query = select(campaigns).where(*conditions).order_by(campaigns.c.id)
    return [_campaign_from_row(row) for row in connection.execute(query)]


def insert_point(connection: Connection, run_key: int, point: Point) -> None:
    """Makes a run a part of its campaign, which must be in the store."""
    row = as_dict(point)
    campaign_key = connection.scalar(select(campaigns.c.id).where(campaigns.c.uuid == row.pop("campaign")))
    connection.execute(points.insert(), row | {"run_id": run_key, "campaign_id": campaign_key})


def read_points(connection: Connection, *conditions: ColumnElement[bool]) -> dict[str, Point]:
    """Returns the points that meet the conditions, by the ids of their runs, oldest first."""
    query = select(runs.c.uuid, campaigns.c.uuid, *points.c["purpose", "revision", "before", "expected"])
    query = query.select_from(points.join(runs).join(campaigns)).where(*conditions).order_by(runs.c.id)
    return {run_id: Point(*fields) for run_id, *fields in connection.execute(query)}


def write_line(connection: Connection, history: str, line: CommitLine) -> None:
    """Stores the commits and marks of a history, in place of those that it had."""
    stored = {"commits": list(map(as_dict, line.commits)), "marks": list(map(as_dict, line.marks))}
    connection.execute(histories.delete().where(histories.c.history == history))
    connection.execute(histories.insert(), {"history": history, "line": stored})


def read_line(connection: Connection, history: str) -> CommitLine:
    """Returns the commits and marks of a history; an empty line for an unknown one."""
    stored = connection.scalar(select(histories.c.line).where(histories.c.history == history))
    if not stored:
        return CommitLine()
    marks = [Mark(**fields) for fields in stored["marks"]]
    return CommitLine([Commit(**fields) for fields in stored["commits"]], marks)


def write_commit_details(connection: Connection, history: str, all_details: Iterable[CommitDetails]) -> None:
    """Stores the messages and diffs of commits, in place of those that the same commits had."""
    for details in all_details:
        revision = details.revision
        connection.execute(commits.delete().where(commits.c.history == history, commits.c.revision == revision))
        row = {"history": history, "revision": revision, "details": compress(json.dumps(as_dict(details)))}
        connection.execute(commits.insert(), row)


def read_commit_details(
    connection: Connection, history: str, revisions: Iterable[str] | None
) -> dict[str, CommitDetails]:
    """Returns by revision the stored details of these commits, or with None of all the history's commits."""
    query = select(commits.c.revision, commits.c.details).where(commits.c.history == history)
    if revisions is not None:
        query = query.where(commits.c.revision.in_(revisions))
    return {row.revision: CommitDetails(**json.loads(decompress(row.details))) for row in connection.execute(query)}
