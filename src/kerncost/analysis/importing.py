"""A dataset as a run with trials, so that the store can keep it. `findings.dataset_of` is the way back."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime

from kerncost.analysis.compare.contrasts import are_interleaved, measurements
from kerncost.errors import InputError
from kerncost.model.findings import Dataset, Series
from kerncost.model.runs import Run, Status, StopReason, Trial
from kerncost.model.targets import Machine
from kerncost.model.workloads import Metric, Workload
from kerncost.records import as_dict
from kerncost.version import __version__

# Each value becomes a row.
MOST_VALUES = 500_000


def _workloads(series: Sequence[Series]) -> tuple[Workload, ...]:
    metrics: dict[str, dict[Metric, None]] = {}
    first: dict[str, Series] = {}
    for each in series:
        metrics.setdefault(each.workload, {})[each.metric] = None
        first.setdefault(each.workload, each)
    return tuple(
        Workload(
            name=name,
            metrics=tuple(metrics[name]),
            group=each.group,
            margin_percent=each.margin_percent,
            definition={"imported": name},
        )
        for name, each in first.items()
    )


def _trials(series: Sequence[Series], paired: bool) -> list[Trial]:
    values: dict[tuple[str, str, str, int], dict[str, float]] = {}
    for each in series:
        rounds = each.rounds if paired and each.rounds else range(1, len(each.values) + 1)
        for number, value in zip(rounds, () if each.gap else each.values, strict=False):
            values.setdefault((each.target, each.workload, each.config, number), {})[each.metric.name] = float(value)
    trials = [
        Trial(target=target, workload=workload, config=config, round=number, values=found)
        for (target, workload, config, number), found in values.items()
    ]
    measured = {key[:3] for key in values}
    gaps = {(each.target, each.workload, each.config): each.gap for each in series if each.gap}
    for (target, workload, config), gap in gaps.items():
        if (target, workload, config) not in measured:
            status = Status.FAIL if gap.status == "failed" else Status.SKIP
            trials.append(
                Trial(target=target, workload=workload, config=config, round=1, status=status, reason=gap.reason)
            )
    return trials


def as_run(dataset: Dataset, name: str, sources: Sequence[str]) -> tuple[Run, list[Trial]]:
    if (count := sum(len(each.values) for each in dataset.series)) > MOST_VALUES:
        raise InputError(f"an import holds at most {MOST_VALUES:,} values, not {count:,}; `compare` takes more")
    run_id, paired = str(uuid.uuid4()), all(map(are_interleaved, measurements(dataset.series)))
    run = Run(
        id=run_id,
        name=name,
        started=datetime.now(UTC),
        seed=0,
        baseline=dataset.baseline,
        configs=dataset.configs,
        workloads=_workloads(dataset.series),
        # Nothing is known of these machines, so each is one of its own.
        machines={each.target: Machine(f"{run_id}/{each.target}", {}) for each in dataset.series},
        plan={
            "sources": list(sources),
            "paired": paired,
            "default": dataset.default,
            "adaptive": dataset.adaptive,
            "complete": dataset.complete,
            "warnings": [as_dict(caveat) for caveat in dataset.caveats],
        },
        plan_text="",
        version=__version__,
        stop_reason=StopReason.IMPORTED,
    )
    return run, _trials(dataset.series, paired)
