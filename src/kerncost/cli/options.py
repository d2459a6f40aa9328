"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from kerncost.cli import completion
from kerncost.model.findings import TABLES

MARGIN_HELP = "Call a change equivalent within this. [default: 1%]"

Function = TypeVar("Function", bound=Callable[..., Any])


def limit(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        percent = -1
    if not 0 <= percent < float("inf"):
        raise click.BadParameter(f"{text!r} is not a percentage of zero or more, such as 2 or 0.5%")
    return percent


def with_percent_sign(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    """On the command line, PERCENT says what a bare number means."""
    return text and text.removesuffix("%") + "%"


def _own_or_the_groups(context: click.Context, _parameter: click.Parameter, store: str | None) -> str | None:
    return store or (context.parent.params.get("store") if context.parent else None)


store = click.option(
    "--store",
    metavar="PATH|URL",
    callback=_own_or_the_groups,
    shell_complete=completion.files,
    help="An SQLite file, or postgresql://… [default: $KERNCOST_STORE, else in the user's data folder]",
)
run_or_last = click.argument("run_name", metavar="[RUN]", default="last", shell_complete=completion.runs)
quiet = click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
encoding = click.option(
    "--encoding", metavar="NAME", help="The encoding of a file that is not Unicode, such as windows-1250."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def several(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


# The fields of `results.View`.
result_options = several(
    as_json,
    click.option("--markdown", is_flag=True, help="Print Markdown."),
    click.option("--plain", is_flag=True, help="Print plain text that fits a commit message."),
    click.option(
        "--table",
        "tables",
        type=click.Choice(TABLES),
        multiple=True,
        metavar="NAME",
        help=f"Print this table; may be repeated. One of: {', '.join(TABLES)}.",
    ),
    click.option("--details", is_flag=True, help="Show every metric, absolute changes and all warnings."),
    click.option(
        "--require-within",
        metavar="PERCENT",
        callback=limit,
        help="Exit with 1 unless every interval is no more than this much worse.",
    ),
    click.option(
        "--fail-if-worse",
        metavar="PERCENT",
        callback=limit,
        help="Exit with 1 if a whole interval is more than this much worse.",
    ),
)
