"""The work of the commands that measure, such as `run`, `time`, `try` and `sweep`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from kerncost import api
from kerncost.analysis.gates import require_something_to_gate
from kerncost.api.listing import is_campaign
from kerncost.cli import console
from kerncost.cli.console import ExitStatus
from kerncost.cli.options import OutputOptions
from kerncost.cli.results import print_warning
from kerncost.cli.supervision import measure_and_print
from kerncost.errors import InputError, PlanError, TargetError
from kerncost.experiment.checks.bill_designs import dry_run_of_bill
from kerncost.experiment.checks.dry_run import dry_run_of
from kerncost.experiment.checks.survey import survey
from kerncost.plan import builtin
from kerncost.plan.resolve import Plan
from kerncost.plan.stopping import with_gates
from kerncost.plan.timing import TimingRequest, timing_plan
from kerncost.records import as_dict
from kerncost.report.render import json_documents
from kerncost.report.views.bill_designs import design_lines
from kerncost.report.views.machines import unmeasured_lines, unswitchable_lines
from kerncost.report.views.plans import dry_run_lines

# In an error about the plan that is made from the command line: a key whose value came from a flag.
_KEY_FROM_FLAG = re.compile(
    r"command line: (?:stop\.|workloads\[\d+\]\.)?(?:metrics\.)?"
    r"(use|budget|precision|margin|timeout|server|ready|rate)(?:\.pattern)?:"
)
_SHELL_CHARACTERS = " \t\n|&;<>$*"


@contextmanager
def _errors_naming_flags() -> Iterator[None]:
    """Makes an error about a plan from the command line name the flag, and not the key that it became."""
    try:
        yield
    except PlanError as error:
        raise PlanError(_KEY_FROM_FLAG.sub(lambda key: f"--{key[1].replace('use', 'workload')}:", str(error))) from None


def show_dry_run(plan: Plan, as_json: bool) -> None:
    """Prints what the plan would do, and then raises the error that its run would meet, if any."""
    documents = {}
    refusals: list[str] = []
    failures: list[str] = []
    for part in plan.by_target:
        shown, dry_run, designs = (
            dry_run_of_bill(part) if part.document.get("attribute") else (part, dry_run_of(part), None)
        )
        documents[part.target.name] = {"plan": part.document, **as_dict(dry_run), "bill_designs": designs}
        refusals += dry_run.refusals
        if dry_run.lacking:
            refusals.append(f"the run would be refused: {dry_run.lacking[0]}")
        failures += dry_run.failures
        if not as_json:
            if plan.parts:
                console.print_lines([f"Target {part.target.name}"])
            console.print_lines(dry_run_lines(shown, dry_run, console.output_width()))
            if designs:
                console.print_lines(["", *design_lines(designs, dry_run, console.output_width())])
    if as_json:
        console.print_json(json_documents.by_target(documents))
    if refusals:
        raise InputError("\n".join(refusals))
    if failures:
        raise TargetError("\n".join(failures))


def _run_plan(plan: Plan, output: OutputOptions, dry_run: bool, **run_options: Any) -> ExitStatus:
    """Runs a plan and prints its result, or only shows what the run would do."""
    if output.limits:
        require_something_to_gate(len(plan.configs), len(plan.workloads) - len(plan.tests))
        plan = with_gates(plan, output.limits.values())
    if dry_run:
        show_dry_run(plan, output.as_json)
        return ExitStatus.DONE
    return measure_and_print(partial(api.run_plan, plan), output, **run_options)


def run_without_plan(
    workloads: Sequence[str],
    command: list[str] | None,
    command_options: dict[str, Any],
    overrides: dict[str, Any],
    **run_options: Any,
) -> ExitStatus:
    """Measures this machine's per-process mitigations on the workloads and the command, or on the default probes."""
    if not workloads and not command:
        workloads = builtin.DEFAULT_PROBES
    tables = builtin.probe_tables(workloads)
    if command:
        # A single word with blanks or operators in it is a line for the shell.
        is_shell_line = len(command) == 1 and any(character in command[0] for character in _SHELL_CHARACTERS)
        tables.append(builtin.command_table(command[0] if is_shell_line else command, command_options))
    status = survey()
    with _errors_naming_flags():
        plan = builtin.default_plan(status.switchable, tables, overrides)
    width = console.output_width()
    not_measured = [*unswitchable_lines(status, width), *unmeasured_lines(status.machine, width)]
    return _run_plan(plan, footer=not_measured, **run_options)


def run_plan_file(plan_file: Path, overrides: dict[str, Any], **run_options: Any) -> ExitStatus:
    """Runs the plan in a file."""
    return _run_plan(api.load_plan(plan_file, **overrides), **run_options)


def attribute_costs(plan_file: Path, shares: bool | None, overrides: dict[str, Any], **run_options: Any) -> ExitStatus:
    """Measures each mitigation that is active on a plan's target."""
    return _run_plan(api.attribution_plan(plan_file, shares=shares, **overrides), **run_options)


def try_patches(
    plan_file: Path,
    patches: Sequence[str],
    revision: str | None,
    each: bool,
    overrides: dict[str, Any],
    **run_options: Any,
) -> ExitStatus:
    """Measures a plan's source with and without patches, or at two revisions."""
    # Imported here, since `run` needs no reader of mail.
    from kerncost.api.patches import patch_plan

    plan = patch_plan(plan_file, patches, revision=revision, each=each, on_warning=print_warning, **overrides)
    return _run_plan(plan, **run_options)


def time_commands(
    overrides: dict[str, Any], output: OutputOptions, dry_run: bool, store: str | None, quiet: bool, **request: Any
) -> ExitStatus:
    """Compares commands with each other. `request` has the fields of TimingRequest."""
    with _errors_naming_flags():
        plan = timing_plan(TimingRequest(**request), overrides)
    return _run_plan(plan, output, dry_run, store=store, quiet=quiet)


def repeat(run_name: str, overrides: dict[str, Any], store: str | None, **run_options: Any) -> ExitStatus:
    """Runs the plan of a stored run again."""
    return _run_plan(api.repeat_plan(run_name, store=store, **overrides), store=store, **run_options)


def resume(
    run_name: str, budget: str | None, precision: str | None, output: OutputOptions, store: str | None, quiet: bool
) -> ExitStatus:
    """Continues an interrupted run, sweep or bisection; or gives a run more time."""
    if is_campaign(run_name, store):
        if budget is not None or precision:
            raise InputError("--budget and --precision are for a run. A sweep or a bisection goes on with its own.")
        return measure_and_print(partial(api.resume_campaign, run_name), output, store, quiet)
    gates = [] if budget is None else list(output.limits.values())
    go_on = partial(api.resume_run, run_name, budget=budget, precision=precision, gates=gates)
    return measure_and_print(go_on, output, store, quiet)


def sweep(plan_file: Path, output: OutputOptions, store: str | None, quiet: bool, **options: Any) -> ExitStatus:
    """Measures a range of revisions. The other options are those of `api.sweep`."""
    return measure_and_print(partial(api.sweep, plan_file, **options), output, store, quiet)


def bisect(plan_file: Path, output: OutputOptions, store: str | None, quiet: bool, **options: Any) -> ExitStatus:
    """Searches for the commit that changed a workload. The other options are those of `api.bisect`."""
    return measure_and_print(partial(api.bisect, plan_file, **options), output, store, quiet)
