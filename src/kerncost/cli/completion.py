"""Shell completion. It runs at every Tab, so it is quick, changes nothing and reports no error."""

from contextlib import closing, suppress

import click
from click.shell_completion import CompletionItem, get_completion_class

from kerncost.errors import KerncostError

MOST_RUNS = 50
# A sweep's own runs are left out, as in `kerncost list`.
_RUNS = """
SELECT uuid, name, started FROM runs WHERE uuid LIKE :start || '%' AND id NOT IN (SELECT run_id FROM points)
UNION ALL SELECT uuid, name, started FROM campaigns WHERE uuid LIKE :start || '%'
ORDER BY started DESC LIMIT :most
"""


def files(_context: click.Context, _parameter: click.Parameter | None, start: str) -> list[CompletionItem]:
    return [CompletionItem(start, type="file")]


def _stored(store: str | None, start: str) -> list[tuple[str, str, str]]:
    """Not through `Store`, which would upgrade an old file, and wait for a lock or a server."""
    import sqlite3

    from kerncost.store.location import PostgresAddress, locate

    try:
        if isinstance(place := locate(store), PostgresAddress):
            return []
        with closing(sqlite3.connect(f"{place.as_uri()}?mode=ro", timeout=0.2, uri=True)) as connection:
            return connection.execute(_RUNS, {"start": start, "most": MOST_RUNS}).fetchall()
    except (sqlite3.Error, KerncostError):
        return []


def runs(context: click.Context, _parameter: click.Parameter, start: str) -> list[CompletionItem]:
    from kerncost.formats.text import printable

    return [CompletionItem("last", help="the newest run")] * "last".startswith(start) + [
        CompletionItem(run[:8] if len(start) <= 8 else run, help=" ".join(printable(name).split()))
        for run, name, _ in _stored(context.params.get("store"), start)
    ]


def workloads(_context: click.Context, _parameter: click.Parameter, start: str) -> list[CompletionItem]:
    from kerncost.plan.schema import BenchmarkTable
    from kerncost.plan.sections.definitions import built_in, users_definitions, uses_of
    from kerncost.workloads.probes import catalogue

    benchmarks = dict(built_in())
    with suppress(KerncostError):
        benchmarks |= {name: BenchmarkTable.model_validate(each) for name, each in users_definitions(None).items()}
    meanings = {name: kind.call for name, kind in catalogue().items()}
    meanings |= {use: benchmarks[name].title for use, (name, _) in uses_of(benchmarks).items()}
    return [CompletionItem(name, help=meanings[name]) for name in sorted(meanings) if name.startswith(start)]


def studies(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    from importlib.resources import files as package_files

    names = sorted(each.name for each in package_files("kerncost.plan").joinpath("templates").iterdir())
    return [name.removesuffix(".toml") for name in names if name.endswith(".toml") and name.startswith(start)]


@click.command(short_help="Print the script for Tab completion in a shell.")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options, workloads, studies and runs. To use it, add a line:

    \b
    ~/.bashrc                    eval "$(kerncost completion bash)"
    ~/.zshrc, after compinit     eval "$(kerncost completion zsh)"
    ~/.config/fish/config.fish   kerncost completion fish | source
    """
    kind = get_completion_class(shell)
    assert kind
    click.echo(kind(context.find_root().command, {}, "kerncost", "_KERNCOST_COMPLETE").source())
