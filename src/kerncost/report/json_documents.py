"""The JSON that commands print. Keys may be added; none is ever renamed or removed."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from kerncost.analysis.analysis import Analysis, Summary
from kerncost.analysis.samples import counted
from kerncost.model.findings import Series
from kerncost.model.runs import Run, Trial
from kerncost.records import as_dict, keys_of

SCHEMA = 1
# Beyond this, only `export` includes the raw values.
MOST_VALUES = 100_000


def _encode(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return as_dict(value)


def document(**parts: object) -> dict[str, Any]:
    plain: dict[str, Any] = json.loads(json.dumps({"schema": SCHEMA, **parts}, default=_encode, allow_nan=False))
    return plain


def _series_row(series: Series, summary: Summary | None, with_values: bool) -> dict[str, object]:
    metric = series.metric
    row: dict[str, object] = {"target": series.target, "workload": series.workload, "group": series.group}
    row |= {"metric": metric.name, "unit": metric.unit, "better": metric.better, "primary": metric.primary}
    row |= {"margin_percent": series.margin_percent, "config": series.config, "gap": series.gap}
    row |= as_dict(summary) if summary else dict.fromkeys(keys_of(Summary))
    return row | {
        "values": list(series.values) if with_values else None,
        "rounds": list(series.rounds or ()) if with_values and series.interleaving else None,
    }


def result_document(analysis: Analysis, run: Run | None, *, all_values: bool = False) -> dict[str, Any]:
    dataset, about_run = analysis.dataset, dict[str, object](run=None)
    if run:
        about_run = {"run": run.id, "name": run.name, "started": run.started, "seed": run.seed}
        about_run |= {"rounds": len(run.rounds), "seconds": run.seconds, "stop_reason": run.stop_reason}
        about_run["machines"] = run.machines
        about_run["definitions"] = {workload.name: workload.definition for workload in run.workloads}
    with_values = all_values or sum(len(each.values) for each in dataset.series) <= MOST_VALUES
    return document(
        **about_run,
        baseline=dataset.baseline,
        default=dataset.default,
        adaptive=dataset.adaptive,
        **as_dict(analysis.findings),
        conditions=dataset.caveats,
        anova=analysis.anova,
        loss_scale=analysis.scale,
        losses=analysis.losses,
        matrices=analysis.matrices,
        evidence=dataset.evidence,
        variances=dataset.variances,
        bills=analysis.bills,
        statuses=dataset.tallies,
        series=[_series_row(*each, with_values) for each in analysis.summaries],
    )


def trials_document(run: Run, trials: Iterable[Trial]) -> dict[str, Any]:
    trials = list(trials)
    counting = {id(trial) for trial in counted(run, trials)}
    rows = [
        {"number": number, "counted": id(trial) in counting} | as_dict(trial) for number, trial in enumerate(trials, 1)
    ]
    return document(run=run.id, trials=rows)


def by_target(parts: Mapping[Any, Mapping[str, Any]]) -> dict[str, Any]:
    """One target's keys stand at the top, and those of several under `targets`."""
    return document(targets=parts) if len(parts) > 1 else document(**next(iter(parts.values())))
