"""Lists runs and campaigns, without reading their trials."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

from sqlalchemy import Connection, Label, Row, Table, func, literal, select

from kerncost.model.provenance import has_quick_size
from kerncost.model.runs import RunState, RunSummary, StopReason
from kerncost.store.schema import campaigns, configs, labels, points, rounds, runs, targets, workloads


@dataclass
class SearchFacts:
    """What a run or a campaign is about: its workloads and configs, and the names, CPUs and kernels of its machines."""

    words: set[str] = field(default_factory=set)
    machines: set[str] = field(default_factory=set)


def _size_columns(table: Table) -> list[Label[Any]]:
    """Returns the keys of a stored plan that tell its size. The whole plan can be large."""
    return [table.c.plan[key].label(key) for key in ("size", "workloads")]


def _run_rows(connection: Connection, campaign_id: str | None) -> list[Row[Any]]:
    """Returns the runs of a campaign, or with None those that belong to no campaign."""
    round_count = select(func.count()).where(rounds.c.run_id == runs.c.id).scalar_subquery().label("rounds")
    query = (
        select(*runs.c["uuid", "name", "started"], round_count, runs.c.stop_reason.label("ending"))
        .add_columns(literal("run").label("kind"), labels.c.label, *_size_columns(runs))
        .outerjoin(labels, labels.c.uuid == runs.c.uuid)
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
    query = query.add_columns(labels.c.label, *_size_columns(campaigns)).outerjoin(
        labels, labels.c.uuid == campaigns.c.uuid
    )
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
    is_quick = has_quick_size({"size": row.size, "workloads": row.workloads or ()})
    return RunSummary(
        row.uuid, row.name, row.started.replace(tzinfo=UTC), row.rounds, state, row.kind, row.label, is_quick
    )


def read_search_facts(connection: Connection) -> dict[str, SearchFacts]:
    """Returns the facts of every run by its id. A campaign has those of all its runs."""
    facts: dict[str, SearchFacts] = defaultdict(SearchFacts)
    owners = select(runs.c.uuid, campaigns.c.uuid).outerjoin(points.join(campaigns), points.c.run_id == runs.c.id)
    for table in (workloads, configs):
        for *ids, name in connection.execute(owners.add_columns(table.c.name).join(table, table.c.run_id == runs.c.id)):
            for owner in filter(None, ids):
                facts[owner].words.add(name)
    machine_facts = (targets.c.state[fact].as_string() for fact in ("hostname", "cpu", "kernel"))
    query = owners.add_columns(targets.c.name, *machine_facts).join(targets, targets.c.run_id == runs.c.id)
    for run_id, campaign_id, *names in connection.execute(query):
        for owner in filter(None, (run_id, campaign_id)):
            facts[owner].machines.update(filter(None, names))
    return facts
