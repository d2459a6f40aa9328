"""Extra runs of a workload that are watched instead of timed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from signal import SIGINT

from kerncost.experiment.trials.executor import START_SECONDS, ActiveConfig, TrialExecutor, TrialOutcome, Watcher
from kerncost.model.runs import PER_SECOND, Config, Status
from kerncost.plan.resolve import Plan
from kerncost.targets.connection.agent import output_of
from kerncost.targets.inspection import activity

# For a profiler to attach.
PROFILER_START_SECONDS = 1.0


def _counter(bench: TrialExecutor, into: dict[str, str]) -> Watcher:
    @contextmanager
    def counting(_process: int | None) -> Iterator[None]:
        before = activity.kernel_counts(bench.agent)
        activity.start_counters(bench.root)
        start = time.monotonic()
        try:
            yield
        finally:
            seconds, counts = time.monotonic() - start, bench.root.count()
        counts |= {name: count - before[name] for name, count in activity.kernel_counts(bench.agent).items()}
        into.update({PER_SECOND + name: repr(count / seconds) for name, count in counts.items()})

    return counting


def _profiler(plan: Plan, bench: TrialExecutor, workload: str, config: Config, into: list[str]) -> Watcher:
    @contextmanager
    def profiling(process: int | None) -> Iterator[None]:
        variables = {"PID": process or "", "WORKLOAD": workload, "CONFIG": config.name}
        # The shell outlives the signal, so that what follows the profiler can print a report.
        words = ("/bin/sh", "-c", f"trap : INT\n{plan.profile}")
        fields = [("cwd", plan.profile_folder), ("stop", str(int(SIGINT))), *(("arg", word) for word in words)]
        child, _ = bench.root.start([*fields, *(("env", f"{k}={v}") for k, v in variables.items())], START_SECONDS)
        bench.root.ask([(child, "go")], START_SECONDS)
        time.sleep(PROFILER_START_SECONDS)
        try:
            yield
        finally:
            into.append(output_of(bench.root.end(child)))

    return profiling


def gather(plan: Plan, workload: str, seat: ActiveConfig, run_once: Callable[[], TrialOutcome]) -> TrialOutcome:
    """Counting and profiling get a run each, since each would show in the other."""
    (config, bench), state, logs = seat, dict[str, str](), list[str]()
    watchers = [_counter(bench, state)] * plan.evidence + [_profiler(plan, bench, workload, config, logs)] * bool(
        plan.profile
    )
    for watcher in watchers:
        with bench.watched_by(watcher):
            outcome = run_once()
        if not outcome.passing:
            # Evidence is optional, so the lack of it does not make a run incomplete.
            return TrialOutcome(config, status=Status.SKIP, reason=f"no evidence: {outcome.reason}", log=outcome.log)
    return TrialOutcome(config, state=state | ({"profile": plan.profile} if plan.profile else {}), log="".join(logs))
