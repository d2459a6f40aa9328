"""The JSON of a result, and of a run's trials. Keys may be added; none is ever renamed or removed."""

from collections.abc import Iterable
from typing import Any

from kerncost.analysis.analysis import Analysis, Summary
from kerncost.analysis.samples import trials_that_count
from kerncost.model.findings import Halves, Series
from kerncost.model.runs import Run, Trial
from kerncost.model.targets import Machine
from kerncost.records import as_dict, keys_of
from kerncost.report.render.json_documents import document
from kerncost.settings.boot_secrets import state_without_boot_secrets

# Beyond this, only `export` includes the raw values.
_MOST_VALUES = 100_000


def _series_keys(series: Series, summary: Summary | None, *, with_values: bool) -> dict[str, object]:
    return {
        "target": series.target,
        "workload": series.workload,
        "group": series.group,
        "metric": series.metric.name,
        "unit": series.metric.unit,
        "better": series.metric.better,
        "primary": series.metric.primary,
        "margin_percent": series.margin_percent,
        "config": series.config,
        "gap": series.gap,
        **(as_dict(summary) if summary else dict.fromkeys(keys_of(Summary))),
        "values": list(series.values) if with_values else None,
        "rounds": list(series.rounds or ()) if with_values and series.interleaving else None,
    }


def _halves_keys(halves: Halves, *, with_values: bool) -> dict[str, object]:
    keys = ("target", "workload", "metric", "unit", "config", "gap", "values", "rounds")
    rows = (_series_keys(series, None, with_values=with_values) for series in halves.series)
    return {"configs": halves.configs, "series": [{key: row[key] for key in keys} for row in rows]}


def shown_machines(run: Run) -> dict[str, Machine]:
    """Returns a run's machines by target, with no secrets in their command lines."""
    return {
        name: Machine(machine.id, state_without_boot_secrets(machine.state)) for name, machine in run.machines.items()
    }


def _run_keys(run: Run) -> dict[str, object]:
    return {
        "run": run.id,
        "name": run.name,
        "started": run.started,
        "label": run.label,
        "quick": run.is_quick,
        "seed": run.seed,
        "rounds": len(run.rounds),
        "seconds": run.seconds,
        "stop_reason": run.stop_reason,
        "machines": shown_machines(run),
        "definitions": {workload.name: workload.definition for workload in run.workloads},
    }


def result_document(analysis: Analysis, run: Run | None, *, all_values: bool = False) -> dict[str, Any]:
    """Returns a whole result. Very many raw values are left out, unless `all_values` asks for them."""
    dataset = analysis.dataset
    with_values = all_values or sum(len(series.values) for series in dataset.series) <= _MOST_VALUES
    return document(
        **(_run_keys(run) if run else {"run": None}),
        baseline=dataset.baseline,
        default=dataset.default,
        adaptive=dataset.adaptive,
        stopping=dataset.stopping,
        **as_dict(analysis.findings),
        conditions=dataset.caveats,
        means=analysis.means if len(dataset.configs) == 1 else [],
        anova=analysis.anova,
        loss_scale=analysis.scale,
        losses=analysis.losses,
        matrices=analysis.matrices,
        scalings=analysis.scalings,
        evidence=dataset.evidence,
        variances=dataset.variances,
        bills=analysis.bills,
        kernel_changes=analysis.kernel_changes,
        statuses=dataset.tallies,
        series=[_series_keys(series, summary, with_values=with_values) for series, summary in analysis.summaries],
        halves=_halves_keys(dataset.halves, with_values=with_values) if dataset.halves else None,
    )


def trials_document(run: Run, trials: Iterable[Trial]) -> dict[str, Any]:
    """Returns every trial of a run, with its number and whether it counts."""
    trials = list(trials)
    counting = {id(trial) for trial in trials_that_count(run, trials)}
    rows = [
        {"number": number, "counted": id(trial) in counting}
        | as_dict(trial)
        | {"state": state_without_boot_secrets(trial.state)}
        for number, trial in enumerate(trials, 1)
    ]
    return document(run=run.id, trials=rows)
