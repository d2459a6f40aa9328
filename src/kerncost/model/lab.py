"""What a lab is doing: its jobs, its workers and its machines."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from kerncost.records import json_keys


@json_keys("id state target name run worker note")
@dataclass(frozen=True)
class QueuedJob:
    """A job, as `kerncost queue` shows it."""

    id: int
    # waiting, running, cancelling, done, failed or cancelled.
    state: str
    target: str
    name: str
    # The id of its run, once that has begun. A nightly job has none.
    run: str | None
    worker: str | None
    note: str

    @property
    def has_ended(self) -> bool:
        """True if the job will not run again, unless someone retries it."""
        return self.state in ("done", "failed", "cancelled")


@dataclass(frozen=True)
class LabMachine:
    """A machine that workers serve."""

    name: str
    # The job that has it now.
    job: int | None
    # How many attempts have failed on it in a row, and why it is set aside, if it is.
    failures: int
    aside: str | None


@dataclass(frozen=True)
class LabState:
    """A lab at one moment."""

    # By the database's clock.
    time: datetime
    # The waiting and running jobs, and the latest of the others.
    jobs: Sequence[QueuedJob]
    machines: Sequence[LabMachine]
    # For each worker, the seconds since its last heartbeat.
    worker_silences: Sequence[float]

    @property
    def host_names(self) -> list[str]:
        """The names of its machines, and of the hosts of its workers."""
        workers = [job.worker.partition(":")[0] for job in self.jobs if job.worker]
        return [*(machine.name for machine in self.machines), *(job.target for job in self.jobs), *workers]
