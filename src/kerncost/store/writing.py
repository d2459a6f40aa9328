"""Runs and trials into rows."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Table, select

from kerncost.model.runs import LogKind, Round, Run, Trial
from kerncost.model.workloads import Workload
from kerncost.records import as_dict
from kerncost.secrecy import public_plan
from kerncost.store import schema


def in_utc(moment: datetime | None) -> datetime | None:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment else None


def _storable(text: str) -> str:
    """PostgreSQL takes no NUL."""
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")


def _insert(connection: Connection, table: Table, /, **row: Any) -> int:
    key = connection.execute(table.insert(), row).inserted_primary_key
    assert key is not None
    return int(key[0])


def _insert_workload(connection: Connection, run_key: int, workload: Workload) -> None:
    key = _insert(
        connection,
        schema.workloads,
        run_id=run_key,
        name=workload.name,
        group_name=workload.group,
        margin_percent=workload.margin_percent,
        precision_percent=workload.precision_percent,
        definition=workload.definition,
        definition_hash=workload.fingerprint,
    )
    rows = [
        {"workload_id": key, "name": each.name, "unit": each.unit, "better": each.better, "is_primary": each.primary}
        for each in workload.metrics
    ]
    if rows:
        connection.execute(schema.metrics.insert(), rows)


def insert_rounds(connection: Connection, run_key: int, rounds: Sequence[Round]) -> None:
    if rounds:
        connection.execute(schema.rounds.insert(), [{"run_id": run_key, **as_dict(done)} for done in rounds])


def insert_run(connection: Connection, run: Run) -> None:
    plan, plan_text = public_plan(run.plan, run.plan_text)
    key = _insert(
        connection,
        schema.runs,
        uuid=run.id,
        name=run.name,
        started=in_utc(run.started),
        seed=run.seed,
        baseline=run.baseline,
        plan=plan,
        plan_text=plan_text,
        version=run.version,
        stop_reason=run.stop_reason,
    )
    for name, machine in run.machines.items():
        _insert(connection, schema.targets, run_id=key, name=name, machine=machine.id, state=machine.state)
    for config in run.configs:
        _insert(connection, schema.configs, run_id=key, name=config.name, settings=config.settings)
    for workload in run.workloads:
        _insert_workload(connection, key, workload)
    insert_rounds(connection, key, run.rounds)


@dataclass(frozen=True)
class RunKeys:
    """The row ids behind the names of one run."""

    run: int
    targets: dict[str, int]
    configs: dict[str, int]
    workloads: dict[str, int]
    metrics: dict[tuple[int, str], int]


def keys_of(connection: Connection, run_id: str) -> RunKeys:
    run = connection.execute(select(schema.runs.c.id).where(schema.runs.c.uuid == run_id)).scalar_one()

    def by_name(table: Table) -> dict[str, int]:
        return {
            row.name: row.id for row in connection.execute(select(*table.c["name", "id"]).where(table.c.run_id == run))
        }

    metrics = select(schema.metrics).join(schema.workloads).where(schema.workloads.c.run_id == run)
    return RunKeys(
        run,
        by_name(schema.targets),
        by_name(schema.configs),
        by_name(schema.workloads),
        {(row.workload_id, row.name): row.id for row in connection.execute(metrics)},
    )


def compressed(text: str) -> bytes:
    return zlib.compress(text.encode(errors="replace"))


def insert_log(connection: Connection, keys: RunKeys, kind: LogKind, key: str, text: str) -> None:
    """A run that is resumed meets its builds again."""
    logs = schema.run_logs
    connection.execute(logs.delete().where(logs.c.run_id == keys.run, logs.c.kind == kind, logs.c.key == key))
    connection.execute(logs.insert(), {"run_id": keys.run, "kind": kind, "key": key, "content": compressed(text)})


def _packed(repeats: tuple[float, ...] | None) -> bytes | None:
    return struct.pack(f"<{len(repeats)}d", *repeats) if repeats else None


def _trial_row(keys: RunKeys, trial: Trial) -> dict[str, Any]:
    plain = ("round", "attempt", "status", "calls", "state", "build", "layout", "boot", "process")
    return {name: getattr(trial, name) for name in plain} | {
        "workload_id": keys.workloads[trial.workload],
        "target_id": keys.targets[trial.target],
        "config_id": keys.configs[trial.config],
        "started": in_utc(trial.started),
        "reason": trial.reason and _storable(trial.reason),
    }


def insert_trials(connection: Connection, keys: RunKeys, trials: Sequence[Trial]) -> None:
    if not trials:
        return
    samples, logs, insert = [], [], schema.trials.insert().returning(schema.trials.c.id, sort_by_parameter_order=True)
    for trial, key in zip(trials, connection.scalars(insert, [_trial_row(keys, each) for each in trials]), strict=True):
        workload = keys.workloads[trial.workload]
        for metric, value in trial.values.items():
            metric_key, repeats = keys.metrics[workload, metric], _packed(trial.repeats.get(metric))
            samples.append({"trial_id": key, "metric_id": metric_key, "value": value, "repeats": repeats})
        if trial.log:
            logs.append({"trial_id": key, "content": compressed(trial.log)})
    for table, rows in ((schema.samples, samples), (schema.logs, logs)):
        if rows:
            connection.execute(table.insert(), rows)
