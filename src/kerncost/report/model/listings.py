"""Tables of runs, trials and machines, for the formats other than the terminal's."""

from collections.abc import Sequence

from kerncost.analysis.samples import trials_that_count
from kerncost.model.runs import Run, RunSummary, Trial
from kerncost.report.model.cells import Cell, NumberCell, QuantityCell
from kerncost.report.model.tables import ReportTable
from kerncost.report.views.runs import shown_state


def run_table(runs: Sequence[RunSummary]) -> ReportTable:
    """Returns the table of `kerncost list`."""
    rows: list[list[Cell]] = [
        [
            run.id[:8],
            f"{run.started.astimezone():%Y-%m-%d %H:%M}",
            NumberCell(run.rounds),
            run.state,
            run.kind,
            run.name,
            run.label or "",
            "quick" if run.quick else "",
        ]
        for run in runs
    ]
    return ReportTable("Runs", ["run", "started", "rounds", "state", "kind", "name", "label", "size"], rows, (2,))


def trial_table(run: Run, trials: Sequence[Trial]) -> ReportTable:
    """Returns the table of `kerncost show --trials`."""
    metrics = {workload.name: workload.primary for workload in run.workloads if workload.metrics}
    counting = {id(trial) for trial in trials_that_count(run, trials)}
    rows: list[list[Cell]] = []
    for number, trial in enumerate(trials, 1):
        metric = metrics.get(trial.workload)
        value = QuantityCell(trial.values[metric.name], metric.unit) if metric and metric.name in trial.values else ""
        names = (trial.target, trial.workload, trial.config, trial.status)
        counted = "yes" if id(trial) in counting else "no"
        rows.append([NumberCell(number), NumberCell(trial.round), *names, value, counted, trial.reason or ""])
    header = ["trial", "round", "target", "workload", "config", "status", "value", "counted", "reason"]
    return ReportTable(f"Trials of run {run.short_id}", header, rows, (0, 1, 6))


def machine_tables(run: Run) -> list[ReportTable]:
    """Returns the tables of `kerncost show --machine`."""
    return [
        ReportTable(f"{target} (machine {machine.id})", ["fact", "value"], list(shown_state(machine).items()))
        for target, machine in run.machines.items()
    ]
