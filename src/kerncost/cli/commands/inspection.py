"""The commands that measure nothing."""

import os
from pathlib import Path
from typing import Any

import click

from kerncost.cli import completion, console, options
from kerncost.cli.commands.machines import on_each
from kerncost.errors import InputError
from kerncost.formats.text import write_new
from kerncost.records import as_dict


@click.command(short_help="Show this machine's mitigations, switches and sources of noise.")
@click.argument("plan_file", metavar="[PLAN]", required=False, type=click.Path(path_type=Path))
@options.as_json
@options.store
def status(plan_file: Path | None, as_json: bool, store: str | None) -> None:
    """Show this machine's mitigations, what can be switched, and sources of noise.

    With a PLAN, show its target instead, and check each of its configs. Nothing is changed.
    """
    from dataclasses import replace

    from kerncost.experiment.checks.survey import survey
    from kerncost.plan.builtin import load_to_look_at
    from kerncost.report import json_documents, outlook

    plan, has_configs = load_to_look_at(plan_file) if plan_file else (None, False)
    parts = {each.target.name if each else None: each for each in (plan.by_target if plan else [None])}
    documents = {}

    def work(name: str | None) -> None:
        each = parts[name]
        found = survey(each) if has_configs else replace(survey(each), configs=())
        documents[name] = as_dict(found)
        if not as_json:
            console.show([f"Target {name}"] if plan and plan.parts else [])
            console.show(outlook.status(found, each if has_configs else None, console.width()))

    on_each(list(parts), work)
    if as_json:
        console.show_json(json_documents.by_target(documents))


@click.command(short_help="List the probes and benchmarks.")
@options.as_json
def workloads(as_json: bool) -> None:
    """List the built-in probes: what one call is, its [parameters], and what makes it slower. Then the benchmarks."""
    from kerncost.plan.schema import BenchmarkTable
    from kerncost.plan.sections.definitions import built_in, users_definitions
    from kerncost.report import json_documents, outlook
    from kerncost.workloads.probes import catalogue

    kinds = list(catalogue().values())
    benchmarks = built_in() | {
        name: BenchmarkTable.model_validate(each) for name, each in users_definitions(None).items()
    }
    if not as_json:
        console.show(
            [*outlook.probe_list(kinds, console.width()), "", *outlook.benchmark_list(benchmarks, console.width())]
        )
        return
    rows = [
        {key: getattr(kind, key) for key in ("name", "group", "call", "sensitive_to", "metrics")}
        | {"params": kind.defaults, "turns": kind.turns(kind.defaults)}
        for kind in kinds
    ]
    console.show_json(
        json_documents.document(
            workloads=rows,
            benchmarks=[{"name": name, **each.model_dump(by_alias=True)} for name, each in benchmarks.items()],
        )
    )


@click.command(short_help="Write a commented plan.")
@click.argument("study", metavar="[STUDY]", default="mitigations", shell_complete=completion.studies)
@click.option(
    "--out",
    "-o",
    metavar="FILE",
    shell_complete=completion.files,
    help="The file to create; - prints. [default: kerncost.toml, or worker.toml]",
)
def init(study: str, out: str | None) -> None:
    """Write a commented plan. One for this machine is fitted to what it can switch and boot.

    \b
    STUDY is one of:
      mitigations (the default)     per-process mitigations, on probes
      command                       the same, on your own command
      qemu, ssh                     boot settings, in guests or on a machine
      network                       a client and a server on two machines
      source                        patches and commits
      freebsd-pti, linux-pti        PTI with and without PCID
      dragonfly-ibrs, linux-ibrs    the loss matrix of a kernel build
      pti-calls                     PTI per call, and for a garbage collector
      suite, suite-guest            38 benchmarks under each set of mitigations
      openbsd-clock, linux-clock    network, build and disk under each clock
      openbsd-history               the same along CVS, for `kerncost sweep`
      worker                        no plan, but what `kerncost worker` serves
    """
    from kerncost.experiment.checks.templates import for_this_machine
    from kerncost.plan.builtin import template

    text, out = template(study), out or ("worker.toml" if study == "worker" else "kerncost.toml")
    if out != "-" and os.path.lexists(out):
        raise InputError(f"{out} exists already, and is left as it is. Name another file with --out.")
    text, warnings = for_this_machine(text)
    for warning in warnings:
        console.tell(f"warning: {warning}")
    if out == "-":
        console.show(text.splitlines())
        return
    write_new(Path(out), text)
    then = {"source": f"try {out}", "worker": f"worker {out}", "openbsd-history": f"sweep {out} --from DATE"}.get(
        study, f"run {out}"
    )
    console.tell(f"Wrote {out}. Edit it, then: kerncost {then}")


@click.command("list", short_help="List the stored runs.")
@click.argument("campaign", metavar="[RUN]", required=False, shell_complete=completion.runs)
@options.as_json
@options.store
def list_(campaign: str | None, as_json: bool, store: str | None) -> None:
    """List the stored runs, oldest first; with RUN, those that a sweep or a bisection has made."""
    from kerncost import api
    from kerncost.report import json_documents, runs

    found = api.list_runs(campaign, store=store)
    if as_json:
        console.show_json(json_documents.document(runs=found))
    elif found:
        console.show(runs.run_list(found, console.width()))
    else:
        console.tell("No runs yet. `kerncost run` makes one.")


@click.command(short_help="Show a stored run: its result, trials, logs, plan or machine.")
@options.run_or_last
@click.option("--trials", is_flag=True, help="List every trial; with --json, with its raw values.")
@click.option("--log", type=click.IntRange(min=1), metavar="TRIAL", help="Print what this trial printed.")
@click.option("--plan", is_flag=True, help="Print a plan that repeats the run.")
@click.option("--machine", is_flag=True, help="Print the machine's state at the start.")
@options.result_options
@options.store
def show(
    run_name: str, trials: bool, log: int | None, plan: bool, machine: bool, store: str | None, **rest: Any
) -> None:
    """Show a stored run. RUN is the start of its id, or `last`."""
    import tomli_w

    from kerncost import api
    from kerncost.api.history import is_campaign
    from kerncost.cli.results import View, present
    from kerncost.formats.text import printable
    from kerncost.report import runs
    from kerncost.report.json_documents import document, trials_document

    view, parts = View(**rest), sum([trials, bool(log), plan, machine])
    if parts > 1 or (parts and view.limits):
        raise click.UsageError("give only one of --trials, --log, --plan, --machine and the gates.")
    if not parts and is_campaign(run_name, store):
        raise SystemExit(present(api.load_campaign(run_name, store=store), view))
    result, width = api.load_run(run_name, store=store), console.width()
    run = result.run
    if trials:
        lines, as_json = runs.trial_list(run, result.trials, width), trials_document(run, result.trials)
    elif log:
        if log > len(result.trials):
            raise InputError(f"run {run.short_id} has no trial {log}; --trials lists its {len(result.trials)}")
        text = api.load_log(run.id, result.trials[log - 1], store=store)
        lines, as_json = printable(text).splitlines(), document(run=run.id, trial=log, log=text)
        if not text:
            console.tell(f"Trial {log} printed nothing.")
    elif plan:
        if run.imported:
            raise InputError(f"run {run.short_id} was imported, so it has no plan")
        lines = tomli_w.dumps(run.plan).split("\n")[:-1]
        as_json = document(run=run.id, plan=run.plan, plan_text=run.plan_text)
    elif machine:
        lines, as_json = runs.machine_facts(run, width), document(run=run.id, machines=run.machines)
    else:
        raise SystemExit(present(result, view))
    if view.as_json:
        console.show_json(as_json)
    else:
        console.show(lines)
