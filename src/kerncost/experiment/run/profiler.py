"""The part that a profiler has in a run. Such a run's timings are of no use, so it is made in a store of its own."""

from collections.abc import Mapping
from typing import Protocol

from kerncost.experiment.run.session import TargetSession
from kerncost.experiment.trials.executor import WorkloadTrials


class Profiler(Protocol):
    """Watches every trial of a run, and may end the run early."""

    def wrap(self, trials: Mapping[str, WorkloadTrials], session: TargetSession) -> dict[str, WorkloadTrials]:
        """Returns by workload what runs its trials under the profiler. It may refuse the target, which is open."""

    def is_out_of_time(self, rounds: int, seconds: float) -> bool:
        """True if no other round may follow those that have taken this long."""
