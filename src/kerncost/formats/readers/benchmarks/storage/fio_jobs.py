"""What fio's JSON and its text both tell of a job, and how jobs become workloads."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from kerncost.formats.readers.benchmarks.runs import Run
from kerncost.model.workloads import Metric

# `mixed` is their sum, with unified_rw_reporting.
DIRECTIONS = ("read", "write", "trim", "mixed")


@dataclass
class Transfer:
    """A job's I/O in one direction."""

    iops: float
    bytes_per_second: float
    latency_ns: float | None = None


@dataclass
class Job:
    name: str
    # Jobs of one group ran side by side.
    group: int
    error: int
    options: dict[str, str]
    transfers: dict[str, Transfer] = field(default_factory=dict)


def _figures(transfers: list[Transfer]) -> dict[Metric, float]:
    iops = sum(transfer.iops for transfer in transfers)
    figures = {
        Metric("iops", "IOPS", "higher", primary=True): iops,
        Metric("bandwidth", "B/s", "higher"): sum(transfer.bytes_per_second for transfer in transfers),
    }
    # fio writes zero for a latency that it did not measure.
    if iops and all(transfer.latency_ns for transfer in transfers):
        latency = sum((transfer.latency_ns or 0) * transfer.iops / iops for transfer in transfers)
        figures[Metric("latency", "ns", "lower")] = latency
    return figures


def runs_of(jobs: list[Job], line: int | None = None) -> list[Run]:
    """A run for each name, group and direction of one report."""
    clones = defaultdict(list)
    for job in jobs:
        clones[job.name, job.group].append(job)
    runs = []
    for (name, group), own in clones.items():
        if error := next((job.error for job in own if job.error), 0):
            runs.append((group, Run(line, failure=f"the job {name} ended with error {error}")))
            continue
        for direction in DIRECTIONS:
            if transfers := [job.transfers[direction] for job in own if direction in job.transfers]:
                runs.append((group, Run(line, f"{name} {direction}", dict(own[0].options), _figures(transfers))))
    # A later group meets the caches and the disk in another state, so it is no repeat even with the same options.
    alike = Counter((run.workload, *sorted(run.parameters.items())) for _, run in runs)
    for group, run in runs:
        if alike[run.workload, *sorted(run.parameters.items())] > 1:
            run.parameters["group"] = str(group)
    return [run for _, run in runs]
