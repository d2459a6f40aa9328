"""Reads each config's kernel once in a run, and stores that with the config's next trial."""

from collections.abc import Sequence

from kerncost.experiment.trials.executor import ActiveConfig, TrialExecutor
from kerncost.experiment.trials.outcome import TrialOutcome
from kerncost.model.kernels import KERNEL_RECORD, KernelRecord, records_in
from kerncost.model.runs import Trial
from kerncost.plan.resolve import Plan
from kerncost.targets.backends.base import TargetBackend
from kerncost.targets.inspection.kernel_record import read_kernel_record


def _is_wanted(plan: Plan, backend: TargetBackend) -> bool:
    """True if the configs differ in their kernel, or the plan asks for the table. Reading takes seconds in a guest."""
    kernels = {backend.system_settings(config).get("kernel") for config in plan.configs}
    return len(kernels) > 1 or "kernels" in plan.document.get("tables", ())


class KernelRecorder:
    """Records the kernels of one target. The runner calls `read` before trials, and `note_in` as it stores each."""

    def __init__(self, plan: Plan, backend: TargetBackend, stored: Sequence[Trial]) -> None:
        """`stored` are the trials that a resumed run has had."""
        self._backend = backend
        self._is_wanted = _is_wanted(plan, backend)
        self._stored = records_in(stored, plan.target.name)
        self._unstored: dict[str, KernelRecord] = {}

    def read(self, ready: Sequence[ActiveConfig]) -> None:
        """Reads the kernel of each of these configs that has no record yet."""
        if not self._is_wanted:
            return
        by_executor: dict[TrialExecutor, KernelRecord] = {}
        for config, executor in ready:
            if config.name in self._stored or config.name in self._unstored:
                continue
            # If the system is lost, its trials say so, and its next boot is read.
            with executor.catching_loss([]):
                if executor not in by_executor:
                    by_executor[executor] = read_kernel_record(executor.root, self._backend.booted_kernel(config))
                self._unstored[config.name] = by_executor[executor]

    def note_in(self, outcome: TrialOutcome) -> None:
        """Adds its config's record to a trial that is about to be stored, unless an earlier trial has it."""
        if record := self._unstored.pop(outcome.config.name, None):
            outcome.state = outcome.state | {KERNEL_RECORD: record.pack(next(iter(self._stored.values()), None))}
            self._stored[outcome.config.name] = record
