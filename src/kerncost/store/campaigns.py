"""Sweeps and bisections in the store."""

import json
from collections.abc import Iterable
from datetime import UTC

from sqlalchemy import ColumnElement, Connection, select

from kerncost.model.campaigns import Campaign, Point
from kerncost.model.history import Commit, CommitDetails, CommitLine, Mark
from kerncost.records import as_dict
from kerncost.secrecy import public_plan
from kerncost.store.reading import decompressed
from kerncost.store.schema import campaigns, commits, histories, points, runs
from kerncost.store.writing import compressed, in_utc


def save_campaign(connection: Connection, campaign: Campaign) -> None:
    # A campaign's plan never changes, so only the first save writes it.
    row: dict[str, object] = {
        "uuid": campaign.id,
        "kind": campaign.kind,
        "name": campaign.name,
        "started": in_utc(campaign.started),
    }
    row |= {"history": campaign.history, "machine": campaign.machine, "request": campaign.request}
    row |= {"seconds": campaign.seconds, "outcome": campaign.outcome}
    if not connection.execute(campaigns.update().where(campaigns.c.uuid == campaign.id).values(row)).rowcount:
        plan, plan_text = public_plan(campaign.plan, campaign.plan_text)
        connection.execute(campaigns.insert(), row | {"plan": plan, "plan_text": plan_text})


def read_campaigns(connection: Connection, condition: ColumnElement[bool]) -> list[Campaign]:
    found = []
    for row in connection.execute(select(campaigns).where(condition).order_by(campaigns.c.id)).mappings():
        fields = {**row, "id": row["uuid"], "started": row["started"].replace(tzinfo=UTC)}
        # Earlier versions have stored passwords.
        fields["plan"], fields["plan_text"] = public_plan(row["plan"], row["plan_text"])
        found.append(Campaign(**{name: value for name, value in fields.items() if name != "uuid"}))
    return found


def insert_point(connection: Connection, run_key: int, point: Point) -> None:
    row = as_dict(point)
    campaign = connection.scalar(select(campaigns.c.id).where(campaigns.c.uuid == row.pop("campaign")))
    connection.execute(points.insert(), row | {"run_id": run_key, "campaign_id": campaign})


def save_line(connection: Connection, history: str, line: CommitLine) -> None:
    connection.execute(histories.delete().where(histories.c.history == history))
    connection.execute(
        histories.insert(),
        {"history": history, "line": {name: [as_dict(each) for each in own] for name, own in as_dict(line).items()}},
    )


def read_line(connection: Connection, history: str) -> CommitLine:
    line = connection.scalar(select(histories.c.line).where(histories.c.history == history))
    if not line:
        return CommitLine()
    return CommitLine([Commit(**each) for each in line["commits"]], [Mark(**each) for each in line["marks"]])


def read_points(connection: Connection, condition: ColumnElement[bool]) -> dict[str, Point]:
    """By run, oldest first."""
    query = select(runs.c.uuid, campaigns.c.uuid, *points.c["purpose", "revision", "before", "expected"])
    query = query.select_from(points.join(runs).join(campaigns)).where(condition).order_by(runs.c.id)
    return {run: Point(*fields) for run, *fields in connection.execute(query)}


def insert_details(connection: Connection, history: str, every: Iterable[CommitDetails]) -> None:
    for each in every:
        connection.execute(commits.delete().where(commits.c.history == history, commits.c.revision == each.revision))
        row = {"history": history, "revision": each.revision, "details": compressed(json.dumps(as_dict(each)))}
        connection.execute(commits.insert(), row)


def read_details(connection: Connection, history: str, revisions: Iterable[str] | None) -> dict[str, CommitDetails]:
    query = select(commits.c.details).where(commits.c.history == history)
    if revisions is not None:
        query = query.where(commits.c.revision.in_(revisions))
    found = (CommitDetails(**json.loads(decompressed(each))) for each in connection.scalars(query))
    return {each.revision: each for each in found}
