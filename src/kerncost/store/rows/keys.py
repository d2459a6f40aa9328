"""The row ids by which the tables refer to a run and to its parts."""

from dataclasses import dataclass

from sqlalchemy import Connection, Table, select

from kerncost.store import schema


@dataclass(frozen=True)
class RunKeys:
    """The row id of one run, and by name those of its targets, configs and workloads."""

    run: int
    targets: dict[str, int]
    configs: dict[str, int]
    workloads: dict[str, int]
    # By the row id of a workload, and the name of the metric.
    metrics: dict[tuple[int, str], int]


def read_run_keys(connection: Connection, run_id: str) -> RunKeys:
    """Returns the row ids of a run, which must be in the store."""
    run_key = connection.execute(select(schema.runs.c.id).where(schema.runs.c.uuid == run_id)).scalar_one()

    def keys_by_name(table: Table) -> dict[str, int]:
        query = select(table.c.name, table.c.id).where(table.c.run_id == run_key)
        return {row.name: row.id for row in connection.execute(query)}

    metrics = select(schema.metrics).join(schema.workloads).where(schema.workloads.c.run_id == run_key)
    return RunKeys(
        run_key,
        keys_by_name(schema.targets),
        keys_by_name(schema.configs),
        keys_by_name(schema.workloads),
        {(row.workload_id, row.name): row.id for row in connection.execute(metrics)},
    )
