"""Runs the trials of a probe: one process for each config, all alive together and taking short turns on one CPU."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from kerncost.experiment.trials.executor import ActiveConfig, TrialExecutor, WorkloadTrials
from kerncost.experiment.trials.outcome import TrialOutcome
from kerncost.experiment.trials.probe_process import ProbeProcess
from kerncost.formats.quantities import parse_percent
from kerncost.formats.wire import Message, encode
from kerncost.model.runs import Config, Status
from kerncost.targets.inspection.inspector import MEMORY_SHARE
from kerncost.workloads.probes import COUNTERS, Probe, Turns


@dataclass(frozen=True)
class TurnSchedule:
    """The number and the length of the turns that make up one trial of a probe."""

    turns: int
    turn_seconds: float
    # Untimed calls before each turn, as a share of the timed ones. They refill the caches and
    # predictors, so that a config is not charged for what the one before it evicted or flushed.
    warm_share: float

    @property
    def trial_seconds(self) -> float:
        """The time that one trial takes, with its untimed first turn and its untimed calls."""
        return self.turn_seconds * (1 + self.turns * (1 + self.warm_share))


TURN_SCHEDULES: dict[Turns, TurnSchedule] = {
    "slices": TurnSchedule(turns=50, turn_seconds=0.0005, warm_share=0.125),
    "blocks": TurnSchedule(turns=4, turn_seconds=0.02, warm_share=1.0),
}
# Calls that are this quick need no long slice to average out. The untimed calls take as long as in other slices.
QUICK_CALL_SECONDS = 1e-6
SHORT_SLICES = TurnSchedule(turns=50, turn_seconds=0.0002, warm_share=0.3125)
# A trial that needs a reboot has cost minutes already, so it measures for longer.
SCHEDULE_AFTER_REBOOT = TurnSchedule(turns=20, turn_seconds=0.05, warm_share=0.25)
# Shared blocks begin with untimed calls for this long, in which the effect of the block before wears off.
BLOCK_SETTLING_SECONDS = 0.02


def schedule_of(probe: Probe) -> TurnSchedule:
    """Returns the turns of a probe's trial, as far as they are known before its calls have been timed."""
    return TURN_SCHEDULES["slices" if probe.blocks_by else probe.turns]


class _ProbeTrial(NamedTuple):
    """One config's trial, and the executor that runs it."""

    outcome: TrialOutcome
    executor: TrialExecutor


def _outcomes_by_executor(trials: Sequence[_ProbeTrial]) -> dict[TrialExecutor, list[TrialOutcome]]:
    grouped: dict[TrialExecutor, list[TrialOutcome]] = {}
    for outcome, executor in trials:
        grouped.setdefault(executor, []).append(outcome)
    return grouped


@lru_cache(maxsize=16)
def _turn_request(untimed_calls: int, timed_calls: int) -> str:
    return encode("turn", [("warm", untimed_calls), ("calls", timed_calls)])


def _planted_calls(config: Config, calls: int, turn_number: int, rng: random.Random) -> int:
    """Returns the calls that a turn makes without counting them, to give its config a real cost of a known size."""
    period = int(config.settings.get("planted.every", 1))
    if "planted.cost" not in config.settings or (turn_number + 1) % period:
        return 0
    # Rounded at random, so that the mean is exact even with few calls in a turn.
    return math.floor(calls * period * parse_percent(config.settings["planted.cost"]) / 100 + rng.random())


def _needed_and_spare_memory(probe: Probe, executor: TrialExecutor) -> tuple[int, float]:
    """Returns the bytes that one of the probe's processes needs, and those that the machine can spare."""
    return probe.memory_needed(executor.inspector.page_size), MEMORY_SHARE * executor.inspector.available_memory()


def _describe_shortage(needed: int, spare: float) -> str:
    return f"it needs {needed / 2**30:.1f} GiB of memory, and only {spare / 2**30:.1f} GiB can be spared"


def why_probe_does_not_fit(probe: Probe, executor: TrialExecutor) -> str | None:
    """Returns why the probe does not fit into the machine's memory, or None if it fits."""
    needed, spare = _needed_and_spare_memory(probe, executor)
    return _describe_shortage(needed, spare) if needed > spare else None


class ProbeTrials(WorkloadTrials):
    """Runs the trials of one probe. The first round finds out how many calls fill a turn, and all rounds use that."""

    def __init__(self, probe: Probe, *, after_reboots: bool = False) -> None:
        self._probe = probe
        self._schedule = SCHEDULE_AFTER_REBOOT if after_reboots else schedule_of(probe)
        self._spare_mappings: int | None = None
        self._calls_per_turn = 0

    def run(self, configs: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        """Runs the configs' trials together, or one after another in the given order if memory is too small."""
        trials = [_ProbeTrial(TrialOutcome(config), executor) for config, executor in configs]
        fits = [self._check_memory(outcomes, executor) for executor, outcomes in _outcomes_by_executor(trials).items()]
        if not self._calls_per_turn:
            self._calls_per_turn = self._calibrate(trials)
        groups = [trials] if all(fits) else [[trial] for trial in trials]
        for group in groups:
            with ExitStack() as stack:
                for executor, outcomes in _outcomes_by_executor(group).items():
                    stack.enter_context(executor.verifying_system(outcomes))
                self._run_together([trial for trial in group if trial.outcome.passing], number, rng)
            yield [trial.outcome for trial in group]

    def _check_memory(self, outcomes: list[TrialOutcome], executor: TrialExecutor) -> bool:
        """True if a process for each trial fits into memory at once. If not even one does, the trials fail."""
        with executor.catching_loss(outcomes):
            if self._spare_mappings is None:
                self._spare_mappings = executor.inspector.spare_mappings()
            needed, spare = _needed_and_spare_memory(self._probe, executor)
            if needed > spare:
                for outcome in outcomes:
                    outcome.fail(Status.NORUN, _describe_shortage(needed, spare))
            return spare // max(needed, 1) >= len(outcomes)
        return False

    def _start_process(self, trial: _ProbeTrial) -> ProbeProcess:
        process = ProbeProcess(trial.executor, self._probe, trial.outcome)
        process.start(self._spare_mappings or 0)
        return process

    def _calibrate(self, trials: list[_ProbeTrial]) -> int:
        """Chooses the turns' length. Returns the calls that fill one, on average over the configs; 0 if all fail."""
        call_seconds = []
        for trial in trials:
            if trial.outcome.passing and (seconds := self._estimate_call_seconds(trial)):
                call_seconds.append(seconds)
        if not call_seconds:
            return 0
        # Even the fastest config's turn has to dwarf the two clock reads around it.
        typical_seconds = min(sum(call_seconds) / len(call_seconds), 3 * min(call_seconds))
        if self._schedule is TURN_SCHEDULES["slices"] and max(call_seconds) < QUICK_CALL_SECONDS:
            self._schedule = SHORT_SLICES
        return max(1, round(self._schedule.turn_seconds / typical_seconds))

    def _estimate_call_seconds(self, trial: _ProbeTrial) -> float | None:
        """Times one call roughly, in a separate process so that no trial gets a head start. None if that fails."""
        process = self._start_process(trial)
        calls = 1
        while True:
            # The faster of two, since an interruption can only make a turn longer.
            replies = [process.ask(_turn_request(0, calls), "took") for _ in range(2)]
            if not trial.outcome.passing:
                return None
            seconds = min(reply.number("wall_ns") / 1e9 for reply in replies if reply)
            if seconds > self._schedule.turn_seconds / 4:
                process.end()
                return seconds / calls
            calls *= 4

    def _run_together(self, trials: list[_ProbeTrial], round_number: int, rng: random.Random) -> None:
        processes = [self._start_process(trial) for trial in trials]
        running = [process for process in processes if process.pid]
        readings = self._take_turns(running, self._draw_turns(running, round_number, rng))
        for process in processes:
            process.finish()
            if process.outcome.passing:
                # The first turn was not timed.
                self._record_values(process.outcome, readings[process][1:])

    @property
    def _untimed_calls(self) -> int:
        """The calls before the timed ones of each turn."""
        return math.ceil(self._calls_per_turn * self._schedule.warm_share)

    def _draw_turns(
        self, processes: list[ProbeProcess], round_number: int, rng: random.Random
    ) -> list[tuple[ProbeProcess, str]]:
        """Returns all turns of one round, each as a process and its request."""
        by_value: dict[str | None, list[ProbeProcess]] = {}
        for process in processes:
            by_value.setdefault(process.outcome.config.settings.get(self._probe.blocks_by or ""), []).append(process)
        blocks = list(by_value.values())
        rng.shuffle(blocks)
        turns = []
        for block in blocks:
            # A new process starts cold, so its first turn is not timed.
            first_calls = self._calls_per_turn
            if len(blocks) > 1:
                first_calls *= math.ceil(BLOCK_SETTLING_SECONDS / self._schedule.turn_seconds / len(block))
            turns += [(process, _turn_request(first_calls, 0)) for process in block]
            turns += self._draw_timed_turns(block, round_number, rng)
            for process in block:
                process.outcome.work = first_calls + self._schedule.turns * (self._untimed_calls + self._calls_per_turn)
        return turns

    def _draw_timed_turns(
        self, processes: list[ProbeProcess], round_number: int, rng: random.Random
    ) -> Iterator[tuple[ProbeProcess, str]]:
        """Yields the timed turns of processes that alternate. Their order is shuffled for every turn."""
        calls = self._calls_per_turn
        for turn_number in range((round_number - 1) * self._schedule.turns, round_number * self._schedule.turns):
            for process in rng.sample(processes, len(processes)):
                extra_calls = _planted_calls(process.outcome.config, calls, turn_number, rng)
                yield process, _turn_request(self._untimed_calls, calls + extra_calls)

    def _take_turns(
        self, processes: list[ProbeProcess], turns: list[tuple[ProbeProcess, str]]
    ) -> dict[ProbeProcess, list[Message]]:
        """Runs the turns, and returns each process's readings. Consecutive turns in one kernel are sent together."""
        readings: dict[ProbeProcess, list[Message]] = {process: [] for process in processes}
        for executor, consecutive in groupby(turns, lambda turn: turn[0].executor):
            batch = [(process, process.pid, request) for process, request in consecutive if process.pid]
            requests = [(pid, request) for _, pid, request in batch]
            with executor.catching_loss([process.outcome for process in processes if process.executor is executor]):
                with executor.timed_section(list(dict.fromkeys(pid for pid, _ in requests))):
                    replies = executor.agent.ask_children(requests, self._probe.timeout, executor.inspector.probe_cpu)
                for (process, _, _), reply in zip(batch, replies, strict=True):
                    if process.check_reply(reply, "took"):
                        readings[process].append(reply)
        return readings

    def _record_values(self, outcome: TrialOutcome, readings: list[Message]) -> None:
        """Stores the time and the counters per call, as means over the turns."""
        calls = self._calls_per_turn
        keys_by_metric = {"time": "wall_ns"} | COUNTERS
        if self._probe.kind.events:
            keys_by_metric[self._probe.kind.events] = "events"
        outcome.calls = calls
        outcome.repeats = {"time": tuple(reading.number("wall_ns") / calls for reading in readings)}
        outcome.values = {
            metric: sum(reading.number(key) for reading in readings) / (calls * len(readings))
            for metric, key in keys_by_metric.items()
        }
        if not all(outcome.repeats["time"]):
            outcome.fail(Status.FAIL, "the clock did not advance during a turn; the clocksource is too coarse")
