"""Reads runs, with their rounds, trials and logs."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC
from typing import Any

from sqlalchemy import Connection, CursorResult, Row, Table, select

from kerncost.model.runs import Config, LogKind, Round, Run, Status, StopReason, Trial
from kerncost.model.targets import Machine
from kerncost.model.workloads import Metric, Workload
from kerncost.secrecy import plan_without_password
from kerncost.store import schema
from kerncost.store.rows.columns import decompress, unpack_numbers
from kerncost.store.rows.keys import RunKeys

_LOGS_REMOVED = "[The logs of this run were removed to keep the store within its limit.]\n"


def _rows_of_run(connection: Connection, table: Table, keys: RunKeys) -> list[Row[Any]]:
    return list(connection.execute(select(table).where(table.c.run_id == keys.run).order_by(*table.primary_key)))


def _as_dicts(result: CursorResult[Any]) -> Iterator[dict[str, Any]]:
    """Returns the rows as dicts, which are several times quicker to read than a row's attributes."""
    names = [*result.keys()]
    return (dict(zip(names, row, strict=True)) for row in result.all())


def _read_workloads(connection: Connection, keys: RunKeys) -> tuple[Workload, ...]:
    metrics = defaultdict(list)
    query = select(schema.metrics).join(schema.workloads).where(schema.workloads.c.run_id == keys.run)
    for row in connection.execute(query.order_by(schema.metrics.c.id)):
        metrics[row.workload_id].append(Metric(row.name, row.unit, row.better, row.is_primary))
    return tuple(
        Workload(
            name=row.name,
            metrics=tuple(metrics[row.id]),
            group=row.group_name,
            margin_percent=row.margin_percent,
            precision_percent=row.precision_percent,
            definition=row.definition,
        )
        for row in _rows_of_run(connection, schema.workloads, keys)
        if row.name in keys.workloads
    )


def read_run(connection: Connection, keys: RunKeys) -> Run:
    """Returns a run, with only those workloads that the keys name."""
    run = connection.execute(select(schema.runs).where(schema.runs.c.id == keys.run)).one()
    # Earlier versions have stored plans with their passwords.
    plan, plan_text = plan_without_password(run.plan, run.plan_text)
    configs = _rows_of_run(connection, schema.configs, keys)
    targets = _rows_of_run(connection, schema.targets, keys)
    rounds = _rows_of_run(connection, schema.rounds, keys)
    return Run(
        id=run.uuid,
        name=run.name,
        started=run.started.replace(tzinfo=UTC),
        seed=run.seed,
        baseline=run.baseline,
        configs=tuple(Config(row.name, row.settings) for row in configs),
        workloads=_read_workloads(connection, keys),
        machines={row.name: Machine(row.machine, row.state) for row in targets},
        plan=plan,
        plan_text=plan_text,
        version=run.version,
        rounds=tuple(Round(row.number, row.attempt, row.seconds) for row in rounds),
        stop_reason=StopReason(run.stop_reason) if run.stop_reason else None,
        label=connection.scalar(select(schema.labels.c.label).where(schema.labels.c.uuid == run.uuid)),
    )


def _missing_log_text(connection: Connection, keys: RunKeys) -> str:
    """Returns what stands in for a log that is not there: a note if the run's logs were pruned, or else nothing."""
    were_removed = connection.scalar(select(schema.runs.c.logs_removed).where(schema.runs.c.id == keys.run))
    return _LOGS_REMOVED if were_removed else ""


def read_run_logs(connection: Connection, run_id: str, kinds: Sequence[LogKind]) -> dict[tuple[LogKind, str], str]:
    """Returns a run's logs of these kinds, by their kind and their key, such as the id of the build or the boot."""
    logs = schema.run_logs
    query = select(logs).join(schema.runs).where(schema.runs.c.uuid == run_id, logs.c.kind.in_(kinds))
    rows = connection.execute(query.order_by(*logs.primary_key))
    return {(row.kind, row.key): decompress(row.content) for row in rows}


def read_profile_digests(connection: Connection) -> dict[str, str]:
    """Returns a digest of the profiles of each run that has some, by the run's id."""
    logs = schema.run_logs
    query = select(schema.runs.c.uuid, logs.c.content).join(schema.runs).where(logs.c.kind == "profile")
    digests: dict[str, str] = {}
    for run_id, content in connection.execute(query.order_by(*logs.primary_key)):
        digests[run_id] = hashlib.sha256(digests.get(run_id, "").encode() + content).hexdigest()
    return digests


def _names_by_key(keys_by_name: Mapping[str, int]) -> dict[int, str]:
    return {key: name for name, key in keys_by_name.items()}


def read_trials(connection: Connection, keys: RunKeys, *, with_logs: bool = False) -> list[Trial]:
    """Returns the trials of the workloads that the keys name, in the order in which they ended."""
    targets, configs, workloads = map(_names_by_key, (keys.targets, keys.configs, keys.workloads))
    metrics = {key: name for (_, name), key in keys.metrics.items()}
    is_wanted = schema.workloads.c.id.in_(list(workloads))

    # These and the logs are by the row id of a trial.
    values: dict[int, dict[str, float]] = defaultdict(dict)
    repeats: dict[int, dict[str, tuple[float, ...]]] = defaultdict(dict)
    sample_query = select(schema.samples).select_from(schema.samples.join(schema.metrics).join(schema.workloads))
    sample_query = sample_query.where(is_wanted).order_by(schema.metrics.c.id)
    for trial_key, metric_key, value, packed in connection.execute(sample_query).all():
        values[trial_key][metrics[metric_key]] = value
        if packed:
            repeats[trial_key][metrics[metric_key]] = unpack_numbers(packed)

    query = select(schema.trials).join(schema.workloads).where(is_wanted)
    logs: dict[int, str] = {}
    missing_log = ""
    if with_logs:
        log_query = query.with_only_columns(schema.logs).join(schema.logs, schema.logs.c.trial_id == schema.trials.c.id)
        logs = {trial_key: decompress(content) for trial_key, content in connection.execute(log_query)}
        missing_log = _missing_log_text(connection, keys)
    return [
        Trial(
            target=targets[row["target_id"]],
            workload=workloads[row["workload_id"]],
            config=configs[row["config_id"]],
            round=row["round"],
            attempt=row["attempt"],
            status=Status(row["status"]),
            reason=row["reason"],
            started=row["started"] and row["started"].replace(tzinfo=UTC),
            values=values[row["id"]],
            repeats=repeats[row["id"]],
            calls=row["calls"],
            state=row["state"],
            build=row["build"],
            layout=row["layout"],
            boot=row["boot"],
            process=row["process"],
            log=logs.get(row["id"], missing_log),
        )
        for row in _as_dicts(connection.execute(query.order_by(schema.trials.c.id)))
    ]


def read_log(connection: Connection, keys: RunKeys, trial: Trial) -> str:
    """Returns the log of one trial."""
    columns = schema.trials.c
    query = (
        select(schema.logs.c.content)
        .join(schema.trials)
        .where(
            columns.workload_id == keys.workloads[trial.workload],
            columns.target_id == keys.targets[trial.target],
            columns.config_id == keys.configs[trial.config],
            columns.round == trial.round,
            columns.attempt == trial.attempt,
        )
    )
    return decompress(connection.scalar(query)) or _missing_log_text(connection, keys)
