"""The work of `kerncost show`."""

from collections.abc import Iterable
from dataclasses import replace

import click
import tomli_w

from kerncost import api
from kerncost.api.stored_runs import load_unless_campaign
from kerncost.cli import console
from kerncost.cli.console import ExitStatus
from kerncost.cli.options import OutputOptions
from kerncost.cli.results import print_result
from kerncost.errors import InputError
from kerncost.formats.text import printable
from kerncost.model.runs import Run
from kerncost.report.model.listings import machine_tables, trial_table
from kerncost.report.render.json_documents import document
from kerncost.report.render.json_results import shown_machines, trials_document
from kerncost.report.results import table_lines
from kerncost.report.views import runs

# The same content as lines of text and as a JSON document.
_LinesAndJson = tuple[Iterable[str], object]


def _trial_log(result: api.Result, number: int, store: str | None) -> _LinesAndJson:
    """Returns the output of one trial. They are numbered from 1."""
    run = result.run
    if number > len(result.trials):
        raise InputError(f"run {run.short_id} has no trial {number}. It has {len(result.trials)}; --trials lists them.")
    text = api.load_log(run.id, result.trials[number - 1], store=store)
    if not text:
        console.print_message(f"Trial {number} printed nothing.")
    return printable(text).splitlines(), document(run=run.id, trial=number, log=text)


def _stored_plan(run: Run) -> _LinesAndJson:
    """Returns the plan that repeats a run."""
    if run.imported:
        raise InputError(f"run {run.short_id} was imported, so it has no plan")
    # Not splitlines(), which would also split at the Unicode line separators inside a string.
    lines = tomli_w.dumps(run.plan).split("\n")[:-1]
    return lines, document(run=run.id, plan=run.plan, plan_text=run.plan_text)


def _show_result(run_name: str, posthoc: str | None, store: str | None, output: OutputOptions) -> ExitStatus:
    if result := load_unless_campaign(run_name, store):
        return print_result(replace(result, analysis=replace(result.analysis, posthoc=posthoc)), output)
    if posthoc:
        raise click.UsageError("--posthoc is for the configs of one run. `kerncost list RUN` lists the runs in this.")
    return print_result(api.load_campaign(run_name, store=store), output)


def show_run(
    run_name: str,
    trials: bool,
    log: int | None,
    plan: bool,
    machine: bool,
    posthoc: str | None,
    store: str | None,
    output: OutputOptions,
) -> ExitStatus:
    """Prints a stored result; or else the one part of the run that is asked for: its trials, a log, plan or machine."""
    chosen_parts = [part for part in (trials, log, plan, machine) if part]
    if not chosen_parts:
        return _show_result(run_name, posthoc, store, output)
    if len(chosen_parts) > 1 or output.limits or posthoc:
        raise click.UsageError(
            "give only one of --trials, --log, --plan, --machine, --posthoc and a limit like --fail-if-worse."
        )
    if (log or plan) and (output.latex or output.csv):
        raise click.UsageError("a log or a plan is no table, so it has neither --latex nor --csv.")

    result = api.load_run(run_name, store=store)
    run = result.run
    lines: Iterable[str]
    json_document: object
    tables = []
    if trials:
        lines = runs.trial_list(run, result.trials, console.output_width())
        tables = [trial_table(run, result.trials)] if output.style != "terminal" else []
        json_document = trials_document(run, result.trials)
    elif log:
        lines, json_document = _trial_log(result, log, store)
    elif plan:
        lines, json_document = _stored_plan(run)
    else:
        lines, tables = runs.machine_facts(run, console.output_width()), machine_tables(run)
        json_document = document(run=run.id, machines=shown_machines(run))
    if output.as_json:
        console.print_json(json_document)
    elif tables and output.style != "terminal":
        console.print_lines(table_lines(tables, output.style, console.output_width()))
    else:
        console.print_lines(lines)
    return ExitStatus.DONE
