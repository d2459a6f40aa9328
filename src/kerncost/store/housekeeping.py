"""Labels, triage and deletion: what users change in a store by hand."""

import re
from collections.abc import Sequence
from contextlib import ExitStack

from sqlalchemy import Connection, select

from kerncost.errors import InputError
from kerncost.model.campaigns import Campaign
from kerncost.model.triage import Triage
from kerncost.records import as_dict
from kerncost.store import schema
from kerncost.store.store import Store

_LONGEST_LABEL = 100
# What the commands would take for something else.
_RESERVED_LABEL = re.compile(r"last|all|[0-9a-fA-F]{8}[0-9a-fA-F-]*")


def _check_label(label: str) -> None:
    if not label or label != label.strip() or not label.isprintable() or len(label) > _LONGEST_LABEL:
        raise InputError(f"a label has 1 to {_LONGEST_LABEL} printable characters, and no blank at either end")
    if _RESERVED_LABEL.fullmatch(label):
        raise InputError(f"{label!r} would be taken for another run. Choose another label.")
    if label.startswith("-") or "=" in label:
        raise InputError("a label cannot start with - or have a =, which options and `compare` have a use for")


def set_label(store: Store, run_id: str, label: str | None) -> None:
    """Gives a run or a campaign a label in place of its old one, or with None removes that."""
    labels = schema.labels
    with store.writing("labels") as connection:
        connection.execute(labels.delete().where(labels.c.uuid == run_id))
        if label is None:
            return
        _check_label(label)
        if holder := connection.scalar(select(labels.c.uuid).where(labels.c.label == label)):
            raise InputError(
                f"run {holder[:8]} has the label {label!r}. To free it: kerncost label {holder[:8]} --remove"
            )
        connection.execute(labels.insert(), {"label": label, "uuid": run_id})


def read_triage(store: Store) -> list[Triage]:
    """Returns all decisions about changes, the oldest first."""
    with store.reading() as connection:
        records = [Triage(**record) for record in connection.scalars(select(schema.triage.c.record))]
    return sorted(records, key=lambda record: record.time)


def replace_triage(store: Store, old_changes: Sequence[str], new: Triage | None) -> None:
    """Removes the decisions about the changes with these ids, and adds a new one if it is given."""
    table = schema.triage
    with store.writing("triage") as connection:
        connection.execute(table.delete().where(table.c.change.in_(old_changes)))
        if new:
            connection.execute(table.insert(), {"change": new.change, "history": new.history, "record": as_dict(new)})


def require_deletable(store: Store, ids: Sequence[str]) -> None:
    """Raises InputError if deleting these runs and campaigns would take points from a campaign that stays."""
    points, campaigns = store.points(), store.campaigns()
    for run_id in ids:
        if (point := points.get(run_id)) and point.campaign not in ids:
            campaign = next(campaign for campaign in campaigns if campaign.id == point.campaign)
            raise InputError(
                f"run {run_id[:8]} is part of the {campaign.noun} {campaign.id[:8]}, whose result rests on it. "
                f"To delete all of that: kerncost delete {campaign.id[:8]}"
            )
    sweeps = [campaign for campaign in campaigns if campaign.kind == "sweep"]
    for index, sweep in enumerate(sweeps):
        later = [
            other.id[:8] for other in sweeps[index + 1 :] if other.history == sweep.history and other.id not in ids
        ]
        if sweep.id in ids and later:
            raise InputError(
                f"later sweeps of the same history use the points of the sweep {sweep.id[:8]}. "
                f"To delete them too: kerncost delete {sweep.id[:8]} {' '.join(later)}"
            )


def _delete_run(connection: Connection, run_id: str) -> None:
    run_key = connection.scalar(select(schema.runs.c.id).where(schema.runs.c.uuid == run_id))
    workload_keys = select(schema.workloads.c.id).where(schema.workloads.c.run_id == run_key)
    trial_keys = select(schema.trials.c.id).where(schema.trials.c.workload_id.in_(workload_keys))
    for table in (schema.logs, schema.samples):
        connection.execute(table.delete().where(table.c.trial_id.in_(trial_keys)))
    for table in (schema.trials, schema.metrics):
        connection.execute(table.delete().where(table.c.workload_id.in_(workload_keys)))
    for table in (schema.workloads, schema.configs, schema.targets, schema.rounds, schema.run_logs, schema.points):
        connection.execute(table.delete().where(table.c.run_id == run_key))
    connection.execute(schema.runs.delete().where(schema.runs.c.id == run_key))


def _delete_campaigns(connection: Connection, deleted: Sequence[Campaign], kept: Sequence[Campaign]) -> None:
    """Deletes campaigns that have no runs any more, and the commits and the triage that only they have used."""
    connection.execute(
        schema.campaigns.delete().where(schema.campaigns.c.uuid.in_([campaign.id for campaign in deleted]))
    )
    unused = {key for campaign in deleted for key in (campaign.history, campaign.line)}
    unused -= {key for campaign in kept for key in (campaign.history, campaign.line)}
    for table in (schema.histories, schema.commits, schema.triage):
        connection.execute(table.delete().where(table.c.history.in_(unused)))


def delete(store: Store, ids: Sequence[str]) -> None:
    """Deletes runs, and campaigns with their runs: all or none. Raises InputError for one that is needed or running."""
    with ExitStack() as claims:
        for run_id in dict.fromkeys(ids):
            claims.enter_context(store.claim(run_id))
        require_deletable(store, ids)
        campaigns = store.campaigns()
        deleted = [campaign for campaign in campaigns if campaign.id in ids]
        run_ids = set(ids) - {campaign.id for campaign in deleted}
        run_ids |= {run_id for run_id, point in store.points().items() if point.campaign in ids}
        with store.writing() as connection:
            for run_id in run_ids:
                _delete_run(connection, run_id)
            _delete_campaigns(connection, deleted, [campaign for campaign in campaigns if campaign.id not in ids])
            for run_id in run_ids | set(ids):
                connection.execute(schema.labels.delete().where(schema.labels.c.uuid == run_id))
