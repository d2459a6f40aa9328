"""Lists runs and campaigns, without reading their trials."""

from collections.abc import Callable
from datetime import UTC
from typing import Any

from sqlalchemy import Connection, Row, func, literal, select

from kerncost.model.runs import RunState, RunSummary, StopReason
from kerncost.store.schema import campaigns, points, rounds, runs


def _run_rows(connection: Connection, campaign_id: str | None) -> list[Row[Any]]:
    """Returns the runs of a campaign, or with None those that belong to no campaign."""
    round_count = select(func.count()).where(rounds.c.run_id == runs.c.id).scalar_subquery().label("rounds")
    query = (
        select(*runs.c["uuid", "name", "started"], round_count, runs.c.stop_reason.label("ending"))
        .add_columns(literal("run").label("kind"))
        .outerjoin(points.join(campaigns), points.c.run_id == runs.c.id)
        .where(campaigns.c.uuid == campaign_id)
    )
    return list(connection.execute(query.order_by(runs.c.id)))


def _campaign_rows(connection: Connection) -> list[Row[Any]]:
    """Returns all campaigns, with the columns of `_run_rows`."""
    round_count = (
        select(func.count())
        .select_from(rounds.join(points, points.c.run_id == rounds.c.run_id))
        .where(points.c.campaign_id == campaigns.c.id)
        .scalar_subquery()
        .label("rounds")
    )
    query = select(*campaigns.c["uuid", "name", "started", "kind"], round_count, campaigns.c.outcome.label("ending"))
    return list(connection.execute(query.order_by(campaigns.c.id)))


def read_listing(connection: Connection, campaign_id: str | None) -> list[Row[Any]]:
    """Returns a row for `summarise_row` for everything that `Store.runs` lists."""
    rows = _run_rows(connection, campaign_id)
    if campaign_id:
        return rows
    # Campaigns go in by their time. The runs are not sorted by it, since an import keeps its place among them.
    for campaign in _campaign_rows(connection):
        later = (index for index, row in enumerate(rows) if row.started > campaign.started)
        rows.insert(next(later, len(rows)), campaign)
    return rows


def summarise_row(row: Row[Any], is_claimed: Callable[[str], bool]) -> RunSummary:
    """Returns the summary of a run or a campaign. One that has not ended is running only if it is claimed."""
    state: RunState
    # The `ending` is a run's stop reason or a campaign's outcome, and NULL until that has ended.
    if row.ending:
        state = "imported" if row.ending == StopReason.IMPORTED else "finished"
    else:
        state = "running" if is_claimed(row.uuid) else "interrupted"
    return RunSummary(row.uuid, row.name, row.started.replace(tzinfo=UTC), row.rounds, state, row.kind)
