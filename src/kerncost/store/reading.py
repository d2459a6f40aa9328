"""Rows back into runs and trials."""

import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from typing import Any

from sqlalchemy import Connection, CursorResult, Row, Table, select

from kerncost.model.runs import Config, LogKind, Round, Run, Status, StopReason, Trial
from kerncost.model.targets import Machine
from kerncost.model.workloads import Metric, Workload
from kerncost.secrecy import public_plan
from kerncost.store import schema
from kerncost.store.writing import RunKeys

LOG_REMOVED = "[The logs of this run were removed to keep the store within its limit.]\n"


def _rows_of(connection: Connection, table: Table, keys: RunKeys) -> list[Row[Any]]:
    return list(connection.execute(select(table).where(table.c.run_id == keys.run).order_by(*table.primary_key)))


def _as_dicts(result: CursorResult[Any]) -> Iterator[dict[str, Any]]:
    """Several times quicker than a row's attributes."""
    names = [*result.keys()]
    return (dict(zip(names, row, strict=True)) for row in result.all())


def _workloads(connection: Connection, keys: RunKeys) -> tuple[Workload, ...]:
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
        for row in _rows_of(connection, schema.workloads, keys)
        if row.name in keys.workloads
    )


def read_run(connection: Connection, keys: RunKeys) -> Run:
    run = connection.execute(select(schema.runs).where(schema.runs.c.id == keys.run)).one()
    # Earlier versions have stored passwords.
    plan, plan_text = public_plan(run.plan, run.plan_text)
    return Run(
        id=run.uuid,
        name=run.name,
        started=run.started.replace(tzinfo=UTC),
        seed=run.seed,
        baseline=run.baseline,
        configs=tuple(Config(row.name, row.settings) for row in _rows_of(connection, schema.configs, keys)),
        workloads=_workloads(connection, keys),
        machines={row.name: Machine(row.machine, row.state) for row in _rows_of(connection, schema.targets, keys)},
        plan=plan,
        plan_text=plan_text,
        version=run.version,
        rounds=tuple(Round(row.number, row.attempt, row.seconds) for row in _rows_of(connection, schema.rounds, keys)),
        stop_reason=StopReason(run.stop_reason) if run.stop_reason else None,
    )


def decompressed(content: bytes | None) -> str:
    return zlib.decompress(content).decode() if content else ""


def _no_log(connection: Connection, keys: RunKeys) -> str:
    return LOG_REMOVED * bool(connection.scalar(select(schema.runs.c.logs_removed).where(schema.runs.c.id == keys.run)))


def read_run_logs(connection: Connection, run_id: str) -> dict[tuple[LogKind, str], str]:
    query = select(schema.run_logs).join(schema.runs).where(schema.runs.c.uuid == run_id)
    rows = connection.execute(query.order_by(*schema.run_logs.primary_key))
    return {(row.kind, row.key): decompressed(row.content) for row in rows}


def read_trials(connection: Connection, keys: RunKeys, *, with_logs: bool = False) -> list[Trial]:
    """In the order in which they ended."""
    targets, configs, workloads = (
        {key: name for name, key in names.items()} for names in (keys.targets, keys.configs, keys.workloads)
    )
    metrics = {key: name for (_, name), key in keys.metrics.items()}
    values: dict[int, dict[str, float]] = defaultdict(dict)
    repeats: dict[int, dict[str, tuple[float, ...]]] = defaultdict(dict)
    wanted = schema.workloads.c.id.in_(list(workloads))
    query = select(schema.samples).select_from(schema.samples.join(schema.metrics).join(schema.workloads))
    for trial, metric, value, packed in connection.execute(query.where(wanted).order_by(schema.metrics.c.id)).all():
        values[trial][metrics[metric]] = value
        if packed:
            repeats[trial][metrics[metric]] = struct.unpack(f"<{len(packed) // 8}d", packed)
    query = select(schema.trials).join(schema.workloads).where(wanted)
    logs = query.with_only_columns(schema.logs).join(schema.logs, schema.logs.c.trial_id == schema.trials.c.id)
    texts = {trial: decompressed(content) for trial, content in (connection.execute(logs) if with_logs else ())}
    otherwise = _no_log(connection, keys) if with_logs else ""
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
            log=texts.get(row["id"], otherwise),
        )
        for row in _as_dicts(connection.execute(query.order_by(schema.trials.c.id)))
    ]


def read_log(connection: Connection, keys: RunKeys, trial: Trial) -> str:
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
    return decompressed(connection.scalar(query)) or _no_log(connection, keys)
