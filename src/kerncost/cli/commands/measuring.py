"""The commands that measure."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kerncost.cli import completion, console, options
from kerncost.errors import InputError, PlanError, TargetError
from kerncost.records import as_dict

if TYPE_CHECKING:
    from kerncost.cli.results import View
    from kerncost.plan.resolve import Plan

_OVERRIDES = ("rounds", "budget", "precision", "margin", "seed", "size")
_COMMAND_OPTIONS = ("prepare", "warmup", "timeout")
# Without a plan, a mistake is named by its flag.
_KEY = re.compile(r"command line: (?:stop\.|workloads\[\d+\]\.)?(use|budget|precision|margin|timeout):")
_dry_run = click.option(
    "--dry-run", is_flag=True, help="Show the trials and the expected time, and fail as the run would."
)
stop_options = options.several(
    click.option("--budget", metavar="TIME", help="Stop after this long, such as 2m. [default: 30s without a plan]"),
    click.option(
        "--precision",
        metavar="PERCENT",
        callback=options.with_percent_sign,
        help="Stop at this half-width, such as 0.5%.",
    ),
    click.option("--margin", metavar="PERCENT", callback=options.with_percent_sign, help=options.MARGIN_HELP),
    click.option("--rounds", type=click.IntRange(min=1), metavar="N", help="Run exactly this many rounds."),
    click.option("--quick", "size", flag_value="quick", default=None, help="Run the benchmarks at their quick size."),
    click.option("--seed", type=click.IntRange(min=0), metavar="N", help="The seed of the random order."),
)


class _RunCommand(click.Command):
    """Keeps what follows `--` apart; Click would mix it with the plan's name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["command"] = args[split + 1 :] if "--" in args else None
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "[PLAN | -- COMMAND...]"]


def _default_plan(
    probes: tuple[str, ...], command: list[str] | None, command_options: dict[str, Any], overrides: dict[str, Any]
) -> tuple["Plan", list[str]]:
    """The plan for a run without one, and the lines that say what it leaves out."""
    from kerncost.experiment.checks.survey import survey
    from kerncost.plan import builtin
    from kerncost.report.outlook import beyond_reach, not_switchable

    tables = builtin.probe_tables(probes or (() if command else builtin.DEFAULT_PROBES))
    if command:
        # A single word with blanks or operators in it is a line for the shell.
        is_line = len(command) == 1 and any(char in command[0] for char in " \t\n|&;<>$*")
        tables.append(builtin.command_table(command[0] if is_line else command, command_options))
    found, width = survey(), console.width()
    try:
        plan = builtin.default_plan(found.switchable, tables, overrides)
    except PlanError as error:
        raise PlanError(_KEY.sub(lambda key: f"--{key[1].replace('use', 'workload')}:", str(error))) from None
    return plan, [*not_switchable(found, width), *beyond_reach(found.machine, width)]


def _show_dry_run(plan: "Plan", as_json: bool) -> None:
    """Shows what the plan would do, and then fails as its run would."""
    from kerncost.experiment.checks.dry_run import preview
    from kerncost.report import json_documents, outlook

    documents, refusals, failures = {}, list[str](), list[str]()
    for part in plan.by_target:
        found = preview(part)
        documents[part.target.name] = {"plan": part.document, **as_dict(found)}
        refusals += found.refusals
        if found.lacking:
            refusals.append(f"the run would be refused: {found.lacking[0]}")
        failures += found.failures
        if not as_json:
            console.show([f"Target {part.target.name}"] if plan.parts else [])
            console.show(outlook.dry_run(part, found, console.width()))
    if as_json:
        console.show_json(json_documents.by_target(documents))
    if refusals:
        raise InputError("\n".join(refusals))
    if failures:
        raise TargetError("\n".join(failures))


def overrides_in(given: dict[str, Any]) -> dict[str, Any]:
    overrides = {name: given.pop(name) for name in _OVERRIDES}
    if overrides["rounds"] and (overrides["budget"] or overrides["precision"]):
        raise click.UsageError("--rounds is exact, so it goes with neither --budget nor --precision.")
    return overrides


def _run(plan: "Plan", view: "View", dry_run: bool, quiet: bool, store: str | None, footer: list[str]) -> None:
    from kerncost import api
    from kerncost.analysis.gates import require_something_to_gate
    from kerncost.cli.supervision import supervise

    if view.limits:
        require_something_to_gate(len(plan.configs), len(plan.workloads) - len(plan.tests))
    if dry_run:
        _show_dry_run(plan, view.as_json)
        return
    raise SystemExit(
        supervise(lambda shown: api.run_plan(plan, store=store, on_progress=shown), store, view, quiet, footer)
    )


@click.command(cls=_RunCommand, short_help="Price the mitigations, a command under them, or a plan.")
@click.argument("plan_file", metavar="PLAN", required=False, type=click.Path(path_type=Path))
@click.option(
    "--workload",
    "-w",
    "probes",
    metavar="NAME",
    multiple=True,
    shell_complete=completion.workloads,
    help="Run this probe or benchmark; may be repeated.",
)
@stop_options
@click.option("--prepare", metavar="COMMAND", help="Run this, untimed, before each run of COMMAND.")
@click.option("--warmup", type=click.IntRange(min=0), metavar="N", help="Untimed runs of COMMAND before each trial.")
@click.option("--timeout", metavar="TIME", help="End COMMAND after this long. [default: 4h]")
@_dry_run
@options.result_options
@options.quiet
@options.store
def run(
    plan_file: Path | None,
    probes: tuple[str, ...],
    command: list[str] | None,
    dry_run: bool,
    quiet: bool,
    store: str | None,
    **rest: Any,
) -> None:
    """Measure, judge and store.

    With no PLAN, price the mitigations that this machine can switch per process: on built-in probes, or on
    the COMMAND after `--`. This needs no root and changes nothing outside its own processes.
    """
    overrides = overrides_in(rest)
    command_options = {name: rest.pop(name) for name in _COMMAND_OPTIONS}
    if command == []:
        raise click.UsageError("a command must follow `--`.")
    if plan_file and (command or probes):
        raise click.UsageError("a plan names its own workloads; give either a plan, or --workload and a command.")
    if not command and (given := [name for name, value in command_options.items() if value is not None]):
        raise click.UsageError(f"--{given[0]} is for a command after `--`; in a plan it is a workload's key.")

    from kerncost import api
    from kerncost.cli.results import View

    view = View(**rest)
    if plan_file:
        plan, footer = api.load_plan(plan_file, **overrides), list[str]()
    else:
        plan, footer = _default_plan(probes, command, command_options, overrides)
    _run(plan, view, dry_run, quiet, store, footer)


@click.command(short_help="Price each mitigation that is active on a plan's target.")
@click.argument("plan_file", metavar="PLAN", type=click.Path(path_type=Path))
@stop_options
@_dry_run
@options.result_options
@options.quiet
@options.store
def attribute(plan_file: Path, dry_run: bool, quiet: bool, store: str | None, **rest: Any) -> None:
    """Find the mitigations that are active on the PLAN's target, and print each one's cost for each workload.

    It measures all off, all on, and each group alone and left out. The plan's own configs are not used.
    """
    from kerncost import api
    from kerncost.cli.results import View

    overrides = overrides_in(rest)
    view = View(**rest)
    _run(api.attribution_plan(plan_file, **overrides), view, dry_run, quiet, store, [])


@click.command("try", short_help="Price a patch, or the uncommitted changes of a work tree.")
@click.argument("plan_file", metavar="PLAN", type=click.Path(path_type=Path))
@click.argument("patches", metavar="[PATCH]...", nargs=-1, shell_complete=completion.files)
@click.option(
    "--revision",
    metavar="REV",
    help="Try this revision, with any patches, against the plan's. A...B tries B against its merge base with A.",
)
@stop_options
@_dry_run
@options.result_options
@options.quiet
@options.store
def try_(
    plan_file: Path,
    patches: tuple[str, ...],
    revision: str | None,
    dry_run: bool,
    quiet: bool,
    store: str | None,
    **rest: Any,
) -> None:
    """Build the PLAN's [source] with and without the patches, and compare the two in turn.

    With neither a PATCH nor --revision, try the uncommitted changes of the source's work tree.
    """
    from kerncost import api
    from kerncost.cli.results import View

    overrides = overrides_in(rest)
    view = View(**rest)
    _run(api.patch_plan(plan_file, patches, revision=revision, **overrides), view, dry_run, quiet, store, [])


@click.command(short_help="Go on with an interrupted run.")
@options.run_or_last
@options.result_options
@options.quiet
@options.store
def resume(run_name: str, quiet: bool, store: str | None, **view: Any) -> None:
    """Go on with an interrupted run, sweep or bisection. RUN is the start of its id, or `last`."""
    from kerncost import api
    from kerncost.api.history import is_campaign
    from kerncost.cli.results import View
    from kerncost.cli.supervision import supervise

    go_on = api.resume_campaign if is_campaign(run_name, store) else api.resume_run
    raise SystemExit(
        supervise(lambda shown: go_on(run_name, store=store, on_progress=shown), store, View(**view), quiet)
    )
