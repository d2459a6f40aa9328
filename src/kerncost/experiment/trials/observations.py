"""Runs the trials of `observe`: each waits for a switch to settle, and then watches the service for a period."""

import random
import time
from collections.abc import Iterator, Sequence

from kerncost.experiment.trials.endings import require_success
from kerncost.experiment.trials.executor import ActiveConfig, TrialExecutor, WorkloadTrials
from kerncost.experiment.trials.outcome import TrialError, TrialOutcome
from kerncost.model.runs import Status
from kerncost.targets.connection.agent import output_of
from kerncost.targets.connection.interruption import raise_if_interrupted
from kerncost.targets.inspection.services import ServiceError, ServiceReading, ServiceWatcher
from kerncost.workloads.commands import to_argv
from kerncost.workloads.observations import CPU_PER_UNIT, CPU_TIME, WORK_RATE, Observation, parse_counter


def _sleep(seconds: float) -> None:
    """Sleeps in steps, so that Ctrl-C reaches the thread of a target."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        raise_if_interrupted()
        time.sleep(min(left, 1))


class ObservationTrials(WorkloadTrials):
    """Runs the trials of one observation, one after another."""

    def __init__(self, observation: Observation) -> None:
        self._observation = observation
        self._first_reading: ServiceReading | None = None

    def run(self, configs: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        """Runs the configs' trials in the given order, and yields each as it ends."""
        for config, executor in configs:
            outcome = TrialOutcome(config)
            with executor.verifying_system([outcome]), outcome.catching_errors():
                try:
                    if outcome.passing:
                        outcome.values = self._watch(executor, outcome)
                except ServiceError as error:
                    outcome.fail(Status.FAIL, str(error))
            yield [outcome]

    def _watch(self, executor: TrialExecutor, outcome: TrialOutcome) -> dict[str, float]:
        observation = self._observation
        _sleep(observation.settle_seconds)
        watcher = ServiceWatcher(executor.root, observation.service)
        watcher.require_own_process()
        # The counter is read just before the clock both times, so the two spans are equally long.
        count_before = self._read_counter(executor, outcome)
        before = watcher.read()
        if observation.service.kind == "pid":
            # Its id may have passed to another program between two trials.
            self._first_reading = self._first_reading or before
            watcher.require_same(self._first_reading, before)
            outcome.process = int(observation.service.name)
        with executor.timed_section([outcome.process] if outcome.process else []):
            _sleep(observation.period_seconds)
        try:
            count_after = self._read_counter(executor, outcome)
        except TrialError:
            # If the service is gone, that is the cause.
            watcher.require_same(before, watcher.read())
            raise
        after = watcher.read()
        load = watcher.load_between(before, after)
        values = {CPU_TIME.name: load * observation.period_seconds}
        if observation.counter:
            rate = _work_between(count_before, count_after) / (after.at_seconds - before.at_seconds)
            values |= {CPU_PER_UNIT.name: 1e6 * load / rate, WORK_RATE.name: rate}
        return values

    def _read_counter(self, executor: TrialExecutor, outcome: TrialOutcome) -> float:
        """Returns what the counter prints, or 0 if there is none."""
        observation = self._observation
        if not observation.counter:
            return 0
        fields = [("cwd", observation.cwd), *(("arg", word) for word in to_argv(observation.counter))]
        child, _ = executor.start({}, fields)
        ending = executor.agent.run(child, observation.timeout)
        outcome.log += output_of(ending)
        require_success(ending, observation.timeout, "counter: ", Status.FAIL)
        try:
            return parse_counter(output_of(ending))
        except ValueError as error:
            raise TrialError(Status.FAIL, str(error)) from None


def _work_between(before: float, after: float) -> float:
    if after < before:
        raise TrialError(Status.FAIL, f"the counter was reset: it fell from {before:,.15g} to {after:,.15g}")
    if after == before:
        raise TrialError(
            Status.FAIL, f"the counter stayed at {before:,.15g}: the service is idle, or it counts no work"
        )
    return after - before
