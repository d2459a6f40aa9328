"""Reads the values that sweeps and bisections analyse: the primary ones, of the trials that count.

A history can have millions of trials. So when a run finishes, these values are copied into `workloads.counted`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, bindparam, select

from kerncost.model.campaigns import REFERENCE, Measurement, Point
from kerncost.model.runs import Status
from kerncost.model.workloads import Metric
from kerncost.store.schema import campaigns, configs, metrics, points, rounds, runs, samples, trials, workloads


class _CountedValues(NamedTuple):
    """What `workloads.counted` holds, as a JSON list. Both fields are by revision, or by REFERENCE."""

    # The numbers of the rounds, and the value in each.
    values: dict[str, tuple[list[int], list[float]]]
    # Why each of the other trials gave no value.
    failures: dict[str, list[str]]


def _read_counted_trials(connection: Connection, run_key: int) -> dict[int, _CountedValues]:
    """Returns the values and failures of a run's trials that count, by the row id of their workload."""
    counts = and_(rounds.c.run_id == run_key, rounds.c.number == trials.c.round, rounds.c.attempt == trials.c.attempt)
    query = (
        select(*trials.c["workload_id", "config_id", "round", "status", "reason"], samples.c.value)
        .select_from(workloads.join(metrics).join(trials, trials.c.workload_id == workloads.c.id).join(rounds, counts))
        .outerjoin(samples, and_(samples.c.trial_id == trials.c.id, samples.c.metric_id == metrics.c.id))
        .where(workloads.c.run_id == run_key, metrics.c.is_primary)
        .order_by(trials.c.id)
    )
    revisions = {
        config.id: REFERENCE if config.name == REFERENCE else config.settings["revision"]
        for config in connection.execute(select(configs).where(configs.c.run_id == run_key))
    }
    by_workload: dict[int, _CountedValues] = defaultdict(lambda: _CountedValues({}, {}))
    rows: Iterable[Any] = connection.execute(query)
    for workload_key, config_key, round_number, status, reason, value in rows:
        counted = by_workload[workload_key]
        if status == Status.PASS and value is not None:
            round_numbers, values = counted.values.setdefault(revisions[config_key], ([], []))
            round_numbers.append(round_number)
            values.append(value)
        else:
            counted.failures.setdefault(revisions[config_key], []).append(f"{status}: {reason}")
    return by_workload


def copy_counted_values(connection: Connection, run_key: int) -> None:
    """Fills `workloads.counted` for a run that has finished, if it belongs to a campaign."""
    if not connection.scalar(select(points.c.run_id).where(points.c.run_id == run_key)):
        return
    rows = [{"key": key, "values": counted} for key, counted in _read_counted_trials(connection, run_key).items()]
    if rows:
        update = workloads.update().where(workloads.c.id == bindparam("key")).values(counted=bindparam("values"))
        connection.execute(update, rows)


def read_measurements(
    connection: Connection, point_of_run: Callable[[str], Point], *conditions: ColumnElement[bool]
) -> list[Measurement]:
    """Returns a measurement for every workload of a campaign's finished run that meets the conditions, oldest first."""
    query = (
        select(runs.c.uuid, *workloads.c["run_id", "id", "name", "definition_hash", "margin_percent", "counted"])
        .add_columns(*metrics.c["name", "unit", "better"])
        .select_from(points.join(campaigns).join(runs).join(workloads).join(metrics))
        .where(*conditions, metrics.c.is_primary, runs.c.stop_reason.is_not(None))
        .order_by(workloads.c.id)
    )
    read_from_trials = cache(partial(_read_counted_trials, connection))
    shared_metric = cache(partial(Metric, primary=True))
    measurements = []
    for row in connection.execute(query):
        run_id, run_key, workload_key, workload, definition, margin_percent, counted, *metric_fields = row
        # A run from a store of format 0002 has no copy.
        values, failures = counted or read_from_trials(run_key)[workload_key]
        measurements.append(
            Measurement(
                run=run_id,
                point=point_of_run(run_id),
                workload=workload,
                definition=definition,
                metric=shared_metric(*metric_fields),
                margin_percent=margin_percent,
                values={revision: dict(zip(*columns, strict=True)) for revision, columns in values.items()},
                failures=failures,
            )
        )
    return measurements
