"""How fast a large store answers. Each function yields figures for docs/benchmarks.md."""

from collections.abc import Iterator

from harness import FOLDER, Figure
from reading import KERNCOST, in_turn
from reports import invent
from sqlalchemy import Column, ColumnElement, Text, cast, func, literal, select

import kerncost
from kerncost.store import schema
from kerncost.store.store import Store

MACHINES, REVISIONS, PER_SWEEP = 20, 1000, 10
TABLES = [table for table in schema.metadata.sorted_tables if table is not schema.logs]
SHIFT = 1_000_000


def _copied(column: Column, number: int) -> ColumnElement:
    """Returns a column's value in the copy of a row for the machine with this number."""
    if column.name == "id" or column.foreign_keys:
        return column + number * SHIFT
    if column.name == "uuid":
        return literal(chr(ord("f") + number), Text) + cast(func.substr(column, 2), Text)
    return literal(f"lab{number + 1}") if column.name in ("history", "machine") else column


def fill(location: object) -> int:
    """Fills a store, and returns its number of values. kerncost writes one machine's history, and SQL copies it."""
    invent(location, 0, REVISIONS, PER_SWEEP)
    with Store(location) as store:
        for table in TABLES:
            key = next(iter(table.primary_key))
            original = key == "lab1" if isinstance(key.type, Text) else key < SHIFT
            for number in range(1, MACHINES):
                with store.writing() as connection:
                    if connection.dialect.name == "postgresql":
                        # Checking column row's keys would take most of the time.
                        connection.exec_driver_sql("SET LOCAL session_replication_role = replica")
                    copy = select(*(_copied(column, number) for column in table.c)).where(original)
                    connection.execute(table.insert().from_select(list(table.c), copy))
        with store.writing() as connection:
            if connection.dialect.name == "postgresql":
                # As the server soon would by itself.
                connection.exec_driver_sql("ANALYZE")
            return connection.scalar(select(func.count()).select_from(schema.samples))


def measure(kind: str, large: object, small: object, values: int) -> Iterator[Figure]:
    """Times commands on the large store. Start-up is what they take on the small one, which has one revision."""
    for what, has_goal in (
        ("list", True),
        ("show RUN", True),
        ("changes --sweep SWEEP --workload workload-10", True),
        ("show SWEEP", False),
    ):
        commands = []
        for store in (large, small):
            sweep = kerncost.list_runs(store=store)[-1].id
            names = {"SWEEP": sweep, "RUN": kerncost.list_runs(sweep, store=store)[-1].id}
            commands.append([KERNCOST, *(names.get(word, word) for word in what.split()), "--store", store])
        (seconds, _), (start_up, _) = in_turn(commands, 5)
        measured = f"{seconds - start_up:.2f} s beyond {start_up:.2f} s, × {seconds / start_up:.1f}"
        yield Figure(
            f"{what}, {kind}, {values:,} values",
            measured,
            "1 s" if has_goal else "",
            seconds - start_up < 1 or not has_goal,
        )


def large_store() -> Iterator[Figure]:
    """Times the common commands on a large SQLite store, and on a large PostgreSQL store."""
    from servers import Postgres

    with Postgres("fsync=off", "max_wal_size=8GB") as server:
        for kind, large, small in (
            ("SQLite", FOLDER / "large.sqlite", FOLDER / "small.sqlite"),
            ("PostgreSQL", server.new_database(), server.new_database()),
        ):
            invent(small, 0, 1)
            yield from measure(kind, large, small, fill(large))


BENCHMARKS = [large_store]
