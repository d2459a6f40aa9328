"""Runs a workload's trials under perf and counters, and keeps their profiles."""

import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from statistics import fmean

from kerncost.experiment.trials.executor import ActiveConfig, TrialExecutor, WorkloadTrials
from kerncost.experiment.trials.outcome import TrialOutcome
from kerncost.explain.counters import (
    CPU_NANOSECONDS,
    CounterAccess,
    Events,
    ProcessCounters,
    find_counter_access,
    system_call_events,
)
from kerncost.explain.perf import PerfError, PerfRecording, Stacks, Window, event_for
from kerncost.model.profiles import (
    KERNEL_SUFFIX,
    SYSTEM_CALL_PREFIX,
    WHOLE_KERNEL,
    WHOLE_PROGRAM,
    TrialProfile,
    WorkUnit,
)
from kerncost.model.workloads import Workload
from kerncost.settings.host import RefusedError
from kerncost.workloads.probes import Probe

# System calls are counted in a pass of their own, in the first rounds.
_ROUNDS_WITH_SYSTEM_CALLS = 4
# The kernel takes some 30 ms to release each tracepoint, so only the calls that took the most time get one.
_MOST_NAMED_CALLS = 20
# Few samples can miss a frequent call. If less than this share of all calls has a name, the usual ones are counted too.
_LEAST_NAMED_SHARE = 0.9
_USUAL_CALLS = (
    *("read", "write", "pread64", "pwrite64", "openat", "close", "newfstatat", "lseek", "ioctl", "mmap", "munmap"),
    *("futex", "poll", "epoll_wait", "epoll_pwait", "sendto", "recvfrom", "sendmsg", "recvmsg", "sched_yield"),
)
_SYSTEM_CALL_FUNCTION = re.compile(rf"__(?:x64|arm64|riscv|s390x|do|se)_sys_(\w+){re.escape(KERNEL_SUFFIX)}")
# The variable that passes a recording's windows must stay short.
_MOST_REPEATS = 200


@dataclass(frozen=True)
class Sampling:
    """How a workload is profiled in each round."""

    # The workload is repeated until this time has passed.
    seconds: float
    period_seconds: float
    # The target's folder for perf's data.
    scratch: str


@dataclass
class ConfigRecord:
    """What has been gathered of one config so far."""

    trials: list[TrialProfile] = field(default_factory=list)
    system_calls: list[TrialProfile] = field(default_factory=list)
    # By round, the CPU seconds of each stack.
    stacks: dict[int, dict[str, float]] = field(default_factory=dict)
    last_failure: str | None = None


class _Watch:
    """Watches the timed sections of one pass of trials in one system: their times, and their processes' counts."""

    def __init__(self, executor: TrialExecutor, events: Events, access: CounterAccess) -> None:
        self._agent = executor.root
        self.counters = ProcessCounters(executor.root, events, access)
        # By process: when its first timed section began and its last one ended, and the first process in that.
        self.times: dict[int, tuple[float, float]] = {}
        self._main_process: dict[int, int] = {}

    @contextmanager
    def __call__(self, processes: Sequence[int]) -> Iterator[None]:
        self.counters.attach(processes)
        start, _ = self._agent.cpu_clocks([])
        yield
        end, _ = self._agent.cpu_clocks([])
        self.counters.read()
        for pid in processes:
            self.times[pid] = (self.times.get(pid, (start,))[0], end)
            self._main_process[pid] = processes[0]

    def processes_of(self, outcome: TrialOutcome, outcomes: Sequence[TrialOutcome]) -> list[int]:
        """Returns a trial's main process and its client. `outcomes` are all the trials of this system and pass."""
        others = {other.process for other in outcomes if other is not outcome}
        return [pid for pid, main in self._main_process.items() if outcome.process in (pid, main) and pid not in others]


@dataclass
class _Repeat:
    """One run of the workload under one config."""

    outcome: TrialOutcome
    counts: Mapping[str, int] = field(default_factory=dict)
    # By process, the time in which it was measured.
    times: Mapping[int, tuple[float, float]] = field(default_factory=dict)


class ProfiledTrials(WorkloadTrials):
    """Runs another `WorkloadTrials` under perf. Where that or counters are not to be had, it gathers what is."""

    def __init__(self, trials: WorkloadTrials, workload: Workload, sampling: Sampling) -> None:
        self._trials = trials
        self._workload = workload
        self._sampling = sampling
        self.records: dict[str, ConfigRecord] = defaultdict(ConfigRecord)
        self.objects: dict[str, str] = {}
        self.unit: WorkUnit = "run"
        # The least that any system has allowed; None if one allowed no counters.
        self.access: CounterAccess | None = CounterAccess(sees_kernel=True, has_cpu_counters=True)
        self.why_no_perf: str | None = None
        self._counts_usual_calls = False

    def run(self, configs: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        """Profiles the configs, and yields one trial of each: one that failed, or else the last."""
        recordings = self._start_recordings(configs)
        ready = [active for active in configs if not active.executor.loss]
        outcomes = [TrialOutcome(config).fail_with(executor.loss) for config, executor in configs if executor.loss]
        outcomes += self._profile(ready, recordings, number, rng)
        if number <= _ROUNDS_WITH_SYSTEM_CALLS and not any(active.executor.loss for active in configs):
            self._count_system_calls(configs, number, rng)
        for outcome in outcomes:
            if not outcome.passing:
                self.records[outcome.config.name].last_failure = outcome.reason
        yield outcomes

    def _narrow_access(self, executor: TrialExecutor) -> None:
        if self.access and (found := find_counter_access(executor.root)):
            self.access = CounterAccess(
                self.access.sees_kernel and found.sees_kernel, self.access.has_cpu_counters and found.has_cpu_counters
            )
        else:
            self.access = None

    @contextmanager
    def _catching_perf_errors(self) -> Iterator[None]:
        try:
            yield
        except (PerfError, RefusedError) as error:
            self.why_no_perf = str(error)

    def _start_recordings(self, configs: Sequence[ActiveConfig]) -> dict[TrialExecutor, PerfRecording]:
        recordings = {}
        for executor in _executors_of(configs):
            with executor.catching_loss([]), self._catching_perf_errors():
                self._narrow_access(executor)
                if self.access and not self.why_no_perf:
                    event, sampling = event_for(self.access), self._sampling
                    recordings[executor] = PerfRecording(executor, sampling.scratch, event, sampling.period_seconds)
        return recordings

    def _profile(
        self,
        configs: Sequence[ActiveConfig],
        recordings: Mapping[TrialExecutor, PerfRecording],
        number: int,
        rng: random.Random,
    ) -> list[TrialOutcome]:
        repeats = self._repeat(configs, number, rng)
        stacks = Stacks()
        for executor, recording in recordings.items():
            windows = [
                Window(pid, *times, label)
                for label, active in enumerate(configs)
                for repeat in repeats[active.config.name]
                for pid, times in repeat.times.items()
                if active.executor is executor
            ]
            with executor.catching_loss([]), self._catching_perf_errors():
                found = recording.finish(windows)
                stacks.samples |= found.samples
                self.objects |= found.objects
        for label, (config, executor) in enumerate(configs):
            if repeats[config.name][-1].outcome.passing and not executor.loss:
                self._keep(number, repeats[config.name], stacks.samples.get(label, Counter()))
        return [repeats[config.name][-1].outcome for config, _ in configs]

    def _repeat(self, configs: Sequence[ActiveConfig], number: int, rng: random.Random) -> dict[str, list[_Repeat]]:
        """Runs the configs in turn until the time is up or one fails. Returns the repeats by config."""
        repeats: dict[str, list[_Repeat]] = defaultdict(list)
        deadline = time.monotonic() + self._sampling.seconds
        for _ in range(_MOST_REPEATS):
            events = {active.executor: self.access.events for active in configs if self.access}
            latest = self._run_pass(rng.sample(configs, len(configs)), events, number, rng)
            for repeat in latest:
                repeats[repeat.outcome.config.name].append(repeat)
            if time.monotonic() >= deadline or not all(repeat.outcome.passing for repeat in latest):
                break
        return repeats

    def _run_pass(
        self, configs: Sequence[ActiveConfig], events: Mapping[TrialExecutor, Events], number: int, rng: random.Random
    ) -> list[_Repeat]:
        """Runs each config once, while each system counts its `events`."""
        watches = {executor: _Watch(executor, events[executor], self.access) for executor in events if self.access}
        with ExitStack() as stack:
            for executor, watch in watches.items():
                stack.enter_context(executor.observed_by(watch))
            repeats = [_Repeat(outcome) for group in self._trials.run(configs, number, rng) for outcome in group]
        for executor, watch in watches.items():
            names = [active.config.name for active in configs if active.executor is executor]
            own = [repeat for repeat in repeats if repeat.outcome.config.name in names]
            outcomes = [repeat.outcome for repeat in own]
            with executor.catching_loss(outcomes):
                watch.counters.close()
            for repeat in own:
                if repeat.outcome.passing:
                    processes = watch.processes_of(repeat.outcome, outcomes)
                    repeat.counts = watch.counters.totals(processes)
                    repeat.times = {pid: watch.times[pid] for pid in processes}
        return repeats

    def _sum(self, number: int, repeats: Sequence[_Repeat]) -> TrialProfile:
        """Returns a trial with the work and the counts of all its repeats."""
        outcomes = [repeat.outcome for repeat in repeats]
        if outcomes[0].work:
            self.unit = "call" if isinstance(self._workload, Probe) else "request"
        names = [name for name in repeats[0].counts if all(name in repeat.counts for repeat in repeats)]
        return TrialProfile(
            round=number,
            work=sum(outcome.work or 1 for outcome in outcomes),
            real=fmean(outcome.values["real"] for outcome in outcomes) if "real" in outcomes[0].values else None,
            value=fmean(outcome.values[self._workload.primary.name] for outcome in outcomes),
            counts={name: sum(repeat.counts[name] for repeat in repeats) for name in names},
        )

    def _own_seconds(self, repeats: Sequence[_Repeat], metric: str) -> float:
        """Returns the `user` or `sys` time that the trials have measured themselves. A probe's is in ns for a call."""
        outcomes = [repeat.outcome for repeat in repeats]
        if isinstance(self._workload, Probe):
            return sum(outcome.values[metric] * (outcome.work or 0) / 1e9 for outcome in outcomes)
        return sum(outcome.values.get(metric, 0) for outcome in outcomes)

    def _keep(self, number: int, repeats: Sequence[_Repeat], samples: Counter[tuple[str, ...]]) -> None:
        """Adds a trial to its config's record, with its samples turned into seconds."""
        trial = self._sum(number, repeats)
        counts = dict(trial.counts)
        cpu_seconds = counts.pop(CPU_NANOSECONDS, 0) / 1e9
        seconds: dict[tuple[str, ...], float]
        if not self.access or self.why_no_perf:
            seconds = {(WHOLE_PROGRAM,): self._own_seconds(repeats, "user")}
            seconds[WHOLE_KERNEL,] = self._own_seconds(repeats, "sys")
        elif self.access.sees_kernel and cpu_seconds:
            # Timers come late, and short processes end before their first sample. So the clock sets the scale.
            seconds = {stack: count * cpu_seconds / samples.total() for stack, count in samples.items()}
        else:
            seconds = {stack: count * self._sampling.period_seconds for stack, count in samples.items()}
            if cpu_seconds:
                seconds[WHOLE_KERNEL,] = max(cpu_seconds - sum(seconds.values()), 0)
        functions: dict[str, float] = defaultdict(float)
        for stack, stack_seconds in seconds.items():
            functions[stack[-1]] += stack_seconds
        total = sum(seconds.values()) or cpu_seconds
        record = self.records[repeats[0].outcome.config.name]
        record.trials.append(
            replace(trial, cpu_seconds=total, samples=samples.total(), functions=dict(functions), counts=counts)
        )
        record.stacks[number] = {";".join(stack): stack_seconds for stack, stack_seconds in seconds.items()}

    def _busiest_system_calls(self) -> list[str]:
        """Returns the system calls in which the samples so far have found the most time."""
        seconds: dict[str, float] = defaultdict(float)
        for stacks in (stacks for record in self.records.values() for stacks in record.stacks.values()):
            for stack, stack_seconds in stacks.items():
                if match := _SYSTEM_CALL_FUNCTION.search(stack):
                    seconds[match[1]] += stack_seconds
        return sorted(seconds, key=lambda name: -seconds[name])[:_MOST_NAMED_CALLS]

    def _count_system_calls(self, configs: Sequence[ActiveConfig], number: int, rng: random.Random) -> None:
        if not (self.access and self.access.sees_kernel):
            return
        repeats = self._run_counting_calls(configs, number, rng)
        if number == 1 and any(map(_has_many_unnamed_calls, repeats)):
            self._counts_usual_calls = True
            repeats = self._run_counting_calls(configs, number, rng)
        for repeat in repeats:
            self.records[repeat.outcome.config.name].system_calls.append(self._sum(number, [repeat]))

    def _run_counting_calls(self, configs: Sequence[ActiveConfig], number: int, rng: random.Random) -> list[_Repeat]:
        """Runs each config once with tracepoints, and returns the runs that passed; none without tracepoints."""
        names = [*self._busiest_system_calls(), *(_USUAL_CALLS if self._counts_usual_calls else ())]
        events: dict[TrialExecutor, Events] = {executor: {} for executor in _executors_of(configs)}
        for executor in events:
            with executor.catching_loss([]):
                events[executor] = system_call_events(executor.root, names)
        if not all(events.values()) or any(executor.loss for executor in events):
            return []
        return [repeat for repeat in self._run_pass(configs, events, number, rng) if repeat.outcome.passing]


def _has_many_unnamed_calls(repeat: _Repeat) -> bool:
    named = sum(count for name, count in repeat.counts.items() if name.startswith(SYSTEM_CALL_PREFIX))
    return named < _LEAST_NAMED_SHARE * repeat.counts.get("system_calls", 0)


def _executors_of(configs: Sequence[ActiveConfig]) -> list[TrialExecutor]:
    return list(dict.fromkeys(active.executor for active in configs))
