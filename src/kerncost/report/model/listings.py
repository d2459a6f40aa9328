"""Tables of runs, of trials and of a history's changes, for the formats other than the terminal's."""

from collections.abc import Sequence
from dataclasses import replace

from kerncost.analysis.history.tracks import Change, Track
from kerncost.analysis.samples import trials_that_count
from kerncost.model.findings import Comparison
from kerncost.model.history import short_revision
from kerncost.model.runs import Run, RunSummary, Trial
from kerncost.report.model.cells import Cell, ChangeCell, DisplayCell, MeanCell, NumberCell, QuantityCell
from kerncost.report.model.tables import ReportTable
from kerncost.report.views.history import as_comparison, comparison_size, revision_range, triage_in_words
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


def size_cells(comparison: Comparison | None) -> list[Cell]:
    """Returns the values before and after a step, and its size."""
    if not comparison or not comparison.mean:
        return ["", "", ""]
    size = DisplayCell(comparison_size(comparison), ChangeCell(comparison).fields())
    return [*(QuantityCell(mean, comparison.unit, comparison.mean[0]) for mean in comparison.mean), size]


def _change_row(change: Change) -> list[Cell]:
    commit = change.culprit or (change.commits[0] if len(change.commits) == 1 else None)
    return [
        str(change.subject),
        revision_range(change),
        *size_cells(replace(as_comparison(change), mean=(change.before, change.after))),
        change.status if change.kind == "step" else f"{change.kind}, {change.status}",
        short_revision(commit.id) if commit else "",
        triage_in_words(change.triage) if change.triage else "",
    ]


def history_tables(tracks: Sequence[Track], *, with_points: bool) -> list[ReportTable]:
    """Returns a table of all steps and of each series' ends; `with_points`, also one of each series' values."""
    changes = [
        change
        for track in tracks
        for change in (*track.changes_with_status("found", "confirmed", "unconfirmed"), track.ends)
        if change
    ]
    header = ["series", "revisions", "before", "after", "change", "status", "commit", "triage"]
    tables = [ReportTable("Changes", header, [_change_row(change) for change in changes], (2, 3, 4))]
    for track in tracks if with_points else ():
        rows: list[list[Cell]] = [
            [
                point.tag or short_revision(point.revision),
                NumberCell(point.n),
                MeanCell(point.value, point.interval, track.metric.unit),
            ]
            for point in track.points
        ]
        tables.append(ReportTable(f"Points of {track.subject}", ["revision", "n", "mean"], rows, (1, 2)))
    return tables
