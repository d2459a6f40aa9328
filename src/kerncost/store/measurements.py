"""The primary values of the runs of sweeps and bisections."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, bindparam, select

from kerncost.model.campaigns import REFERENCE, Measurement, Point
from kerncost.model.runs import Status
from kerncost.model.workloads import Metric
from kerncost.store.schema import campaigns, configs, metrics, points, rounds, runs, samples, trials, workloads


def _counted(connection: Connection, run_key: int) -> dict[int, Any]:
    """By workload: its rounds and values, and its failures, each by revision or REFERENCE."""
    counts = and_(rounds.c.run_id == run_key, rounds.c.number == trials.c.round, rounds.c.attempt == trials.c.attempt)
    query = (
        select(*trials.c["workload_id", "config_id", "round", "status", "reason"], samples.c.value)
        .select_from(workloads.join(metrics).join(trials, trials.c.workload_id == workloads.c.id).join(rounds, counts))
        .outerjoin(samples, and_(samples.c.trial_id == trials.c.id, samples.c.metric_id == metrics.c.id))
        .where(workloads.c.run_id == run_key, metrics.c.is_primary)
    )
    sides = {
        row.id: REFERENCE if row.name == REFERENCE else row.settings["revision"]
        for row in connection.execute(select(configs).where(configs.c.run_id == run_key))
    }
    found: dict[int, Any] = defaultdict(lambda: [{}, {}])
    rows: Iterable[Any] = connection.execute(query.order_by(trials.c.id))
    for workload, config, number, status, reason, value in rows:
        values, failures = found[workload]
        if status == Status.PASS and value is not None:
            numbers, own = values.setdefault(sides[config], [[], []])
            numbers.append(number)
            own.append(value)
        else:
            failures.setdefault(sides[config], []).append(f"{status}: {reason}")
    return found


def keep_counted(connection: Connection, run_key: int) -> None:
    """For a run that has finished."""
    if connection.scalar(select(points.c.run_id).where(points.c.run_id == run_key)):
        update = workloads.update().where(workloads.c.id == bindparam("key")).values(counted=bindparam("values"))
        if rows := [{"key": key, "values": own} for key, own in _counted(connection, run_key).items()]:
            connection.execute(update, rows)


def read_measurements(
    connection: Connection, point_of: Callable[[str], Point], condition: ColumnElement[bool]
) -> list[Measurement]:
    """Of the finished runs of those campaigns, oldest first."""
    query = (
        select(runs.c.uuid, *workloads.c["run_id", "id", "name", "definition_hash", "margin_percent", "counted"])
        .add_columns(*metrics.c["name", "unit", "better"])
        .select_from(points.join(campaigns).join(runs).join(workloads).join(metrics))
        .where(condition, metrics.c.is_primary, runs.c.stop_reason.is_not(None))
    )
    # A run from a store of format 0002 has no copy.
    from_trials, metric_of = cache(lambda run_key: _counted(connection, run_key)), cache(Metric)
    found = []
    for run, run_key, key, name, definition, margin, counted, *metric in connection.execute(
        query.order_by(workloads.c.id)
    ):
        values, failures = counted or from_trials(run_key)[key]
        found.append(
            Measurement(
                run=run,
                point=point_of(run),
                workload=name,
                definition=definition,
                metric=metric_of(*metric, True),
                margin_percent=margin,
                values={side: dict(zip(*own, strict=True)) for side, own in values.items()},
                failures=failures,
            )
        )
    return found
