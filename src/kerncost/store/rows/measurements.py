"""Reads the values that sweeps and bisections analyse: those of the trials that count.

A history can have millions of trials. So when a run finishes, its primary values are copied into `workloads.counted`.
Secondary metrics are read from the trials, so a sweep can start to follow one at any time.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, bindparam, select

from kerncost.model.campaigns import REFERENCE, Measurement, Point
from kerncost.model.differences import is_mixture
from kerncost.model.following import under_config
from kerncost.model.history import short_revision
from kerncost.model.runs import Status
from kerncost.model.workloads import Metric
from kerncost.store.schema import campaigns, configs, metrics, points, rounds, runs, samples, trials, workloads


class _CountedValues(NamedTuple):
    """What `workloads.counted` holds, as a JSON list. Both fields are by the `_side_of` a config."""

    # The numbers of the rounds, and the value in each.
    values: dict[str, tuple[list[int], list[float]]]
    # Why each of the other trials gave no value.
    failures: dict[str, list[str]]


def _side_of(config_name: str, settings: Mapping[str, str]) -> str:
    """Returns REFERENCE or a mixture's name; else a config's full revision, alone or under one of several configs."""
    if config_name == REFERENCE or is_mixture(config_name):
        return config_name
    revision = settings["revision"]
    followed_name = config_name.removeprefix(under_config(short_revision(revision), ""))
    return revision if followed_name == config_name else under_config(revision, followed_name)


def _read_trials(
    connection: Connection, key: ColumnElement[int], *conditions: ColumnElement[bool]
) -> dict[int, _CountedValues]:
    """Returns the values and failures of the trials that count, by `key`. The conditions choose runs and metrics."""
    chosen = points.join(campaigns).join(runs).join(workloads).join(metrics)
    run_keys = select(runs.c.id).select_from(chosen).where(*conditions)
    sides = {
        config.id: _side_of(config.name, config.settings)
        for config in connection.execute(select(configs).where(configs.c.run_id.in_(run_keys)))
    }
    counts = and_(rounds.c.run_id == runs.c.id, rounds.c.number == trials.c.round, rounds.c.attempt == trials.c.attempt)
    query = (
        select(key, *trials.c["config_id", "round", "status", "reason"], samples.c.value)
        .select_from(chosen.join(trials, trials.c.workload_id == workloads.c.id).join(rounds, counts))
        .outerjoin(samples, and_(samples.c.trial_id == trials.c.id, samples.c.metric_id == metrics.c.id))
        .where(*conditions)
        .order_by(trials.c.id)
    )
    by_key: dict[int, _CountedValues] = defaultdict(lambda: _CountedValues({}, {}))
    rows: Iterable[Any] = connection.execute(query)
    for row_key, config_key, round_number, status, reason, value in rows:
        # Its run has finished since the configs were read.
        if config_key not in sides:
            continue
        counted = by_key[row_key]
        if status == Status.PASS and value is not None:
            round_numbers, values = counted.values.setdefault(sides[config_key], ([], []))
            round_numbers.append(round_number)
            values.append(value)
        else:
            why = "the trial passed without this metric" if status == Status.PASS else f"{status}: {reason}"
            counted.failures.setdefault(sides[config_key], []).append(why)
    return by_key


def _read_counted_trials(connection: Connection, run_key: int) -> dict[int, _CountedValues]:
    """Returns the primary values and the failures of a campaign's run, by the row id of their workload."""
    return _read_trials(connection, workloads.c.id, runs.c.id == run_key, metrics.c.is_primary)


def copy_counted_values(connection: Connection, run_key: int) -> None:
    """Fills `workloads.counted` for a run that has finished, if it belongs to a campaign."""
    if not connection.scalar(select(points.c.run_id).where(points.c.run_id == run_key)):
        return
    rows = [{"key": key, "values": counted} for key, counted in _read_counted_trials(connection, run_key).items()]
    if rows:
        update = workloads.update().where(workloads.c.id == bindparam("key")).values(counted=bindparam("values"))
        connection.execute(update, rows)


def read_measurements(
    connection: Connection,
    point_of_run: Callable[[str], Point],
    *conditions: ColumnElement[bool],
    secondary_metrics: Collection[str] = (),
) -> list[Measurement]:
    """Returns a measurement for every workload of a campaign's finished run that meets the conditions, oldest first.

    Each is followed by one for each of the `secondary_metrics` that the workload has.
    """
    conditions = (*conditions, runs.c.stop_reason.is_not(None))
    is_secondary = and_(~metrics.c.is_primary, metrics.c.name.in_(secondary_metrics))
    query = (
        select(runs.c.uuid, *workloads.c["run_id", "id", "name", "definition_hash", "margin_percent", "counted"])
        .add_columns(*metrics.c["id", "name", "unit", "better", "is_primary"])
        .select_from(points.join(campaigns).join(runs).join(workloads).join(metrics))
        .where(*conditions)
        .order_by(workloads.c.id)
    )
    if secondary_metrics:
        query = query.where(metrics.c.is_primary | is_secondary).order_by(metrics.c.is_primary.desc(), metrics.c.id)
    else:
        query = query.where(metrics.c.is_primary)
    read_from_trials = cache(partial(_read_counted_trials, connection))
    read_secondary = cache(partial(_read_trials, connection, metrics.c.id, *conditions, is_secondary))
    shared_metric = cache(Metric)
    measurements = []
    for row in connection.execute(query):
        run_id, run_key, workload_key, workload, definition, margin_percent, counted, metric_key, *metric_fields = row
        metric = shared_metric(*metric_fields)
        if metric.primary:
            # A run from a store of format 0002 has no copy.
            values, failures = counted or read_from_trials(run_key)[workload_key]
        else:
            values, failures = read_secondary()[metric_key]
        measurements.append(
            Measurement(
                run=run_id,
                point=point_of_run(run_id),
                workload=workload,
                definition=definition,
                metric=metric,
                margin_percent=margin_percent,
                values={revision: dict(zip(*columns, strict=True)) for revision, columns in values.items()},
                failures=failures,
            )
        )
    return measurements
