"""Stored runs, for a terminal."""

from collections.abc import Sequence

from kerncost.analysis.samples import counted
from kerncost.formats.quantities import count_of, format_duration
from kerncost.model.inputs import RECORD
from kerncost.model.runs import EVIDENCE_ROUND, Run, RunSummary, StopReason, Trial
from kerncost.model.targets import Machine
from kerncost.report.layout import Row, bold, columns, shortened
from kerncost.report.wording import describe_machine, quantity

# About what a trial's row needs beside its workload and config.
_OTHER_COLUMNS = 36
_ENDINGS = {
    StopReason.PRECISION: "precision reached",
    StopReason.BUDGET: "budget spent",
    StopReason.ROUNDS: "as planned",
    StopReason.BOOTS: "max_boots reached",
    StopReason.NOTHING_LEFT: "nothing left to measure",
    None: "not finished",
}


def circumstances(run: Run) -> list[str]:
    """How it came about, and then each machine."""
    if run.imported:
        return [f"imported from {', '.join(run.plan['sources'])}"]
    length = f"{count_of(len(run.rounds), 'round')} in {format_duration(run.seconds)}"
    is_named = len(run.machines) > 1
    machines = (f"{name}: " * is_named + describe_machine(each.state) for name, each in run.machines.items())
    return [f"{length}, {_ENDINGS[run.stop_reason]}", *machines]


def heading(run: Run) -> list[str]:
    first, *machines = circumstances(run)
    return [f"Run {run.short_id} ({run.name}): {first}", *machines]


def run_list(runs: Sequence[RunSummary], width: int) -> list[str]:
    rows: list[Row] = [[bold(title) for title in ("run", "started", "rounds", "state", "name")]]
    for run in runs:
        name = run.name + f" ({run.kind})" * (run.kind != "run")
        rows.append([run.id[:8], f"{run.started.astimezone():%Y-%m-%d %H:%M}", str(run.rounds), run.state, name])
    return columns(rows, width, right=[2])


def trial_list(run: Run, trials: Sequence[Trial], width: int) -> list[str]:
    primary = {workload.name: workload.primary for workload in run.workloads if workload.metrics}
    counting = {id(trial) for trial in counted(run, trials)}
    longest = max((len(shortened(each.workload, 24)) for each in trials), default=0)
    # Numbers stand for names that would split each row.
    is_wide = any(len(each.name) + longest + _OTHER_COLUMNS > width for each in run.configs)
    numbers = {each.name: f"#{number}" for number, each in enumerate(run.configs, 1) if is_wide}
    rows: list[Row] = [[bold(title) for title in ("trial", "round", "workload", "config", "status", "value")]]
    for number, trial in enumerate(trials, 1):
        metric, value = primary.get(trial.workload), trial.reason or ""
        if metric and metric.name in trial.values:
            value = quantity(trial.values[metric.name], metric.unit)
        why = "evidence" if trial.round == EVIDENCE_ROUND else "round not finished"
        apart = "" if id(trial) in counting else f" ({why}; not counted)"
        config = numbers.get(trial.config, trial.config)
        config += f" on {trial.target}" * (len(run.machines) > 1 and bool(trial.target))
        rows.append([str(number), str(trial.round), shortened(trial.workload, 24), config, trial.status, value + apart])
    legend = columns([[number, name] for name, number in numbers.items()], width)
    return [*legend, *[""] * is_wide, *columns(rows, width, right=[0, 1])]


def shown_state(machine: Machine) -> dict[str, str]:
    """A machine's state without the digests of the run's inputs, which tell a reader nothing."""
    return {fact: value for fact, value in machine.state.items() if fact != RECORD}


def machine_facts(run: Run, width: int) -> list[str]:
    rows: list[Row] = []
    for target, machine in run.machines.items():
        rows += [[bold(f"{target} (machine {machine.id})")], *shown_state(machine).items()]
    return columns(rows, width)
