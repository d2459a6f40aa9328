"""Gathers evidence: extra runs of a workload, under event counters or a profiler, whose times are not used."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from signal import SIGINT

from kerncost.experiment.trials.executor import START_SECONDS, ActiveConfig, Observer, TrialExecutor
from kerncost.experiment.trials.outcome import TrialOutcome
from kerncost.model.runs import PER_SECOND, Config, Status
from kerncost.plan.resolve import Plan
from kerncost.targets.connection.agent import output_of
from kerncost.targets.inspection import activity

# How long a profiler is given to attach.
PROFILER_START_SECONDS = 1.0


@contextmanager
def _counting_events(executor: TrialExecutor, rates: dict[str, str], _processes: Sequence[int]) -> Iterator[None]:
    """Counts the kernel's and the CPU's events during the block, and adds each one's count per second to `rates`."""
    before = activity.kernel_counts(executor.agent)
    activity.start_counters(executor.root)
    started = time.monotonic()
    try:
        yield
    finally:
        seconds = time.monotonic() - started
        counts = executor.root.read_counters()
    counts |= {name: count - before[name] for name, count in activity.kernel_counts(executor.agent).items()}
    rates.update({PER_SECOND + name: repr(count / seconds) for name, count in counts.items()})


@contextmanager
def _profiling(
    plan: Plan, executor: TrialExecutor, workload: str, config: Config, reports: list[str], processes: Sequence[int]
) -> Iterator[None]:
    """Runs the plan's `profile` command during the block, then interrupts it and adds its output to `reports`."""
    variables = {"PID": processes[0] if processes else "", "WORKLOAD": workload, "CONFIG": config.name}
    # The shell outlives the signal, so that what follows the profiler can print a report.
    arguments = ("/bin/sh", "-c", f"trap : INT\n{plan.profile}")
    fields = [("cwd", plan.profile_folder), ("stop", str(int(SIGINT)))]
    fields += [("arg", argument) for argument in arguments]
    fields += [("env", f"{name}={value}") for name, value in variables.items()]
    child, _ = executor.root.start(fields, START_SECONDS)
    executor.root.ask_children([(child, "go")], START_SECONDS)
    time.sleep(PROFILER_START_SECONDS)
    try:
        yield
    finally:
        reports.append(output_of(executor.root.end(child)))


def gather_evidence(
    plan: Plan, workload: str, active: ActiveConfig, run_once: Callable[[], TrialOutcome]
) -> TrialOutcome:
    """Gathers the evidence that the plan asks for, as an outcome with the event rates as state and the profile as log.

    Counting and profiling get a run each, since each would show in the other.
    """
    config, executor = active
    state: dict[str, str] = {}
    reports: list[str] = []
    observers: list[Observer] = []
    if plan.evidence:
        observers.append(partial(_counting_events, executor, state))
    if plan.profile:
        observers.append(partial(_profiling, plan, executor, workload, config, reports))
    for observer in observers:
        with executor.observed_by(observer):
            outcome = run_once()
        if not outcome.passing:
            # Evidence is optional, so the lack of it does not make a run incomplete.
            return TrialOutcome(config, status=Status.SKIP, reason=f"no evidence: {outcome.reason}", log=outcome.log)
    if plan.profile:
        state["profile"] = plan.profile
    return TrialOutcome(config, state=state, log="".join(reports))
