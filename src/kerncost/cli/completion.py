"""Finds the words that Tab offers in a shell. This must be quick, change nothing and report no error.

Every start of kerncost imports this module, so each function imports what only it needs.
"""

from contextlib import closing, suppress

import click
from click.shell_completion import CompletionItem

from kerncost.errors import KerncostError
from kerncost.formats.text import printable

_MOST_RUNS = 50
# A sweep's own runs are left out, as in `kerncost list`.
_RUNS_QUERY = """
SELECT uuid, name, started FROM runs WHERE uuid LIKE :prefix || '%' AND id NOT IN (SELECT run_id FROM points)
UNION ALL SELECT uuid, name, started FROM campaigns WHERE uuid LIKE :prefix || '%'
ORDER BY started DESC LIMIT :most
"""


_LABELS_QUERY = "SELECT label, uuid FROM labels WHERE substr(label, 1, length(:prefix)) = :prefix LIMIT :most"


def complete_file(_context: click.Context, _parameter: click.Parameter | None, prefix: str) -> list[CompletionItem]:
    """Asks the shell to offer file names."""
    return [CompletionItem(prefix, type="file")]


def _rows_for(query: str, store: str | None, prefix: str) -> list[tuple[str, ...]]:
    """Returns the rows of a query for the runs or the labels that begin with the prefix.

    It does not go through `Store`, which would upgrade an old file, and wait for a lock or a server.
    """
    import sqlite3

    from kerncost.store.location import PostgresAddress, locate

    try:
        location = locate(store)
        if isinstance(location, PostgresAddress):
            return []
        with closing(sqlite3.connect(f"{location.as_uri()}?mode=ro", timeout=0.2, uri=True)) as connection:
            return connection.execute(query, {"prefix": prefix, "most": _MOST_RUNS}).fetchall()
    except (sqlite3.Error, KerncostError):
        return []


def complete_run(context: click.Context, _parameter: click.Parameter, prefix: str) -> list[CompletionItem]:
    """Offers `last`, the ids of the newest runs, and the labels of an SQLite store."""
    items = []
    if "last".startswith(prefix):
        items.append(CompletionItem("last", help="the newest run"))
    for run_id, name, _ in _rows_for(_RUNS_QUERY, context.params.get("store"), prefix):
        word = run_id[:8] if len(prefix) <= 8 else run_id
        items.append(CompletionItem(word, help=" ".join(printable(name).split())))
    for label, run_id in _rows_for(_LABELS_QUERY, context.params.get("store"), prefix):
        items.append(CompletionItem(printable(label), help=f"run {run_id[:8]}"))
    return items


def complete_workload(_context: click.Context, _parameter: click.Parameter, prefix: str) -> list[CompletionItem]:
    """Offers the probes and the benchmarks, the user's own included."""
    from kerncost.plan.sections import definitions
    from kerncost.workloads.probes import probe_kinds

    benchmarks = dict(definitions.built_in_benchmarks())
    with suppress(KerncostError):
        benchmarks |= definitions.benchmark_tables(definitions.read_user_benchmarks())
    descriptions = {name: probe.call for name, probe in probe_kinds().items()}
    descriptions |= {use: benchmarks[name].title for use, (name, _) in definitions.benchmark_cases(benchmarks).items()}
    return [CompletionItem(name, help=descriptions[name]) for name in sorted(descriptions) if name.startswith(prefix)]


def complete_study(_context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    """Offers the templates of `kerncost init`."""
    from importlib.resources import files

    names = sorted(file.name for file in files("kerncost.plan").joinpath("templates").iterdir())
    return [name.removesuffix(".toml") for name in names if name.endswith(".toml") and name.startswith(prefix)]
