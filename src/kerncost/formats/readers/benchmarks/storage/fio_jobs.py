"""Turns fio's jobs into runs, whether they were read from its JSON or from its text."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from kerncost.formats.readers.benchmarks.runs import ProgramRun
from kerncost.model.workloads import Metric

# `mixed` is their sum, with unified_rw_reporting.
DIRECTIONS = ("read", "write", "trim", "mixed")


@dataclass
class FioTransfer:
    """A job's I/O in one direction."""

    iops: float
    bytes_per_second: float
    latency_ns: float | None = None


@dataclass
class FioJob:
    """One job of a report: its options, its error number, and its I/O by direction."""

    name: str
    # Jobs of one group ran side by side.
    group: int
    error: int
    options: dict[str, str]
    transfers: dict[str, FioTransfer] = field(default_factory=dict)


def _total_figures(transfers: list[FioTransfer]) -> dict[Metric, float]:
    """Returns the summed IOPS and bandwidth of jobs that ran side by side, and their mean latency."""
    iops = sum(transfer.iops for transfer in transfers)
    figures = {
        Metric("iops", "IOPS", "higher", primary=True): iops,
        Metric("bandwidth", "B/s", "higher"): sum(transfer.bytes_per_second for transfer in transfers),
    }
    # fio writes zero for a latency that it did not measure.
    timed = [(transfer.latency_ns, transfer.iops) for transfer in transfers if transfer.latency_ns]
    if iops and len(timed) == len(transfers):
        figures[Metric("latency", "ns", "lower")] = sum(latency * job_iops / iops for latency, job_iops in timed)
    return figures


def runs_of_jobs(jobs: list[FioJob], line_number: int | None = None) -> list[ProgramRun]:
    """Returns a run for each job name, group and direction of one report. Clones of a job are added up."""
    clones = defaultdict(list)
    for job in jobs:
        clones[job.name, job.group].append(job)
    runs = []
    for (name, group), same_jobs in clones.items():
        if error := next((job.error for job in same_jobs if job.error), 0):
            runs.append((group, ProgramRun(line_number, failure=f"the job {name} ended with error {error}")))
            continue
        for direction in DIRECTIONS:
            if transfers := [job.transfers[direction] for job in same_jobs if direction in job.transfers]:
                options = dict(same_jobs[0].options)
                runs.append((group, ProgramRun(line_number, f"{name} {direction}", options, _total_figures(transfers))))
    # A later group meets the caches and the disk in another state, so it is no repeat even with the same options.
    run_counts = Counter((run.workload, *sorted(run.parameters.items())) for _, run in runs)
    for group, run in runs:
        if run_counts[run.workload, *sorted(run.parameters.items())] > 1:
            run.parameters["group"] = str(group)
    return [run for _, run in runs]
