"""The arguments and options that several commands share."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from kerncost.cli.completion import complete_file, complete_run
from kerncost.model.choices import POSTHOC_METHODS, TABLES

if TYPE_CHECKING:
    from kerncost.analysis.gates import GateFlag

Function = TypeVar("Function", bound=Callable[..., Any])


def combine(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Returns one decorator that adds all these options, in this order."""

    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _gather(name: str, keys: Sequence[str], make: Callable[..., object]) -> Callable[[Any], Any]:
    """Returns a decorator that replaces a command's arguments `keys` with one argument, which `make` makes of them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def call(**arguments: Any) -> None:
            gathered = make(**{key: arguments.pop(key) for key in keys if key in arguments})
            command(**arguments, **{name: gathered})

        return call

    return decorate


@dataclass(frozen=True)
class OutputOptions:
    """The options that say how to print a result, and which gates it must pass. Each field is a flag's value."""

    as_json: bool = False
    markdown: bool = False
    plain: bool = False
    latex: bool = False
    csv: bool = False
    tables: Sequence[str] = ()
    details: bool = False
    fail_if_worse: float | None = None
    require_within: float | None = None

    def __post_init__(self) -> None:
        if [self.as_json, self.markdown, self.plain, self.latex, self.csv].count(True) > 1:
            raise click.UsageError("give only one of --json, --markdown, --plain, --latex and --csv.")

    @property
    def style(self) -> str:
        """The name of the renderer for text."""
        flags = {"markdown": self.markdown, "plain": self.plain, "latex": self.latex, "csv": self.csv}
        return next((style for style, is_given in flags.items() if is_given), "terminal")

    @property
    def limits(self) -> dict["GateFlag", float]:
        """The gates that were asked for, with their percentages."""
        given: dict[GateFlag, float | None] = {
            "--fail-if-worse": self.fail_if_worse,
            "--require-within": self.require_within,
        }
        return {flag: percent for flag, percent in given.items() if percent is not None}


def _check_overrides(**overrides: Any) -> dict[str, Any]:
    if overrides["rounds"] and (overrides["budget"] or overrides["precision"]):
        raise click.UsageError("--rounds is exact, so it cannot be combined with --budget or --precision.")
    return overrides


def parse_gate_limit(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float | None:
    """Returns the percentage in an option's value, such as "2" or "0.5%"."""
    if text is None:
        return None
    with suppress(ValueError):
        if 0 <= (percent := float(text.removesuffix("%"))) < math.inf:
            return percent
    raise click.BadParameter(f"{text!r} is not a percentage of zero or more, such as 2 or 0.5%")


def _add_percent_sign(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    """Turns "2" into "2%". A plan needs the sign, but on the command line PERCENT says what a bare number means."""
    return text.removesuffix("%") + "%" if text else text


def _inherit_store(context: click.Context, _parameter: click.Parameter, store: str | None) -> str | None:
    """Returns the command's --store, or else the one that stands before the command's name."""
    if store:
        return store
    return context.parent.params.get("store") if context.parent else None


plan_file = click.argument("plan_file", metavar="PLAN", type=click.Path(path_type=Path))
optional_plan_file = click.argument("plan_file", metavar="[PLAN]", required=False, type=click.Path(path_type=Path))
run_or_last = click.argument("run_name", metavar="[RUN]", default="last", shell_complete=complete_run)

store = click.option(
    "--store",
    metavar="PATH|URL",
    callback=_inherit_store,
    shell_complete=complete_file,
    help="Where runs are kept: an SQLite file or postgresql://… "
    "[default: $KERNCOST_STORE, or a file in your data folder]",
)
quiet = click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
markdown = click.option("--markdown", is_flag=True, help="Print Markdown.")
plain = click.option("--plain", is_flag=True, help="Print plain text that fits a commit message.")
latex = click.option("--latex", is_flag=True, help="Print LaTeX, which needs only the package booktabs.")
csv = click.option("--csv", is_flag=True, help="Print the tables as one CSV, with unrounded numbers.")
posthoc = click.option(
    "--posthoc",
    type=click.Choice(POSTHOC_METHODS),
    help="The test that sorts configs into letter groups. [default: chosen from the data]",
)
encoding = click.option(
    "--encoding", metavar="NAME", help="The encoding of a file that is not Unicode, such as windows-1250."
)
decimal = click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark in a table's numbers.")
margin = click.option(
    "--margin",
    metavar="PERCENT",
    callback=_add_percent_sign,
    help="Call two configs equivalent if they surely differ by less than this. [default: 1%]",
)
precision = click.option(
    "--precision",
    metavar="PERCENT",
    callback=_add_percent_sign,
    help="Stop once the changes are known to plus or minus this, such as 0.5%. "
    "[default: half the margin, or a tenth of a large change]",
)
max_trials = click.option(
    "--max-trials",
    type=click.IntRange(min=1),
    default=1000,
    metavar="N",
    show_default=True,
    help="Start no more runs after this many trials.",
)
quick = click.option(
    "--quick", "size", flag_value="quick", default=None, help="Run the benchmarks at a small size that takes less time."
)

# The keywords of `api.load_plan`. The command gets them as one dictionary, `overrides`.
plan_overrides = combine(
    _gather("overrides", ("rounds", "budget", "precision", "margin", "seed", "size"), _check_overrides),
    click.option("--budget", metavar="TIME", help="Stop after this long, such as 2m."),
    precision,
    margin,
    click.option(
        "--rounds",
        type=click.IntRange(min=1),
        metavar="N",
        help="Run exactly this many rounds. A round measures every config once.",
    ),
    quick,
    click.option(
        "--seed", type=click.IntRange(min=0), metavar="N", help="The seed for the random order of the trials."
    ),
)

# Gives the command one argument, `output`, in place of those of its options that are fields of OutputOptions.
as_output = _gather("output", [field.name for field in fields(OutputOptions)], OutputOptions)

output_style = combine(as_output, as_json, markdown, plain, latex, csv)

result_options = combine(
    output_style,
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
        callback=parse_gate_limit,
        help="Exit with 1 unless every config is shown to be at most this much worse than the baseline.",
    ),
    click.option(
        "--fail-if-worse",
        metavar="PERCENT",
        callback=parse_gate_limit,
        help="Exit with 1 if a config is shown to be more than this much worse than the baseline.",
    ),
)

run_options = combine(
    click.option(
        "--dry-run",
        is_flag=True,
        help="Measure nothing. Show the trials and the expected time, and fail if the run could not start.",
    ),
    result_options,
    quiet,
    store,
)
