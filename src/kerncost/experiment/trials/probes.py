"""Trials of a probe: one process per config, taking turns with those that can be alive beside it."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby

from kerncost.experiment.trials.executor import MEMORY_SHARE, ActiveConfig, TrialExecutor, TrialOutcome
from kerncost.experiment.trials.probe_process import ProbeProcess
from kerncost.formats.quantities import parse_percent
from kerncost.formats.wire import Message, encode
from kerncost.model.runs import Config, Status
from kerncost.workloads.probes import COUNTERS, Probe, Turns


@dataclass(frozen=True)
class TurnSchedule:
    turns: int
    turn_seconds: float
    # Untimed calls before each turn, as a share of the timed ones. They refill the caches and
    # predictors, so that a config is not charged for what the one before it evicted or flushed.
    warm_share: float

    @property
    def trial_seconds(self) -> float:
        return self.turn_seconds * (1 + self.turns * (1 + self.warm_share))


TURN_SCHEDULES: dict[Turns, TurnSchedule] = {
    "slices": TurnSchedule(50, 0.0005, 0.125),
    "blocks": TurnSchedule(4, 0.02, 1.0),
}
AFTER_A_REBOOT = TurnSchedule(20, 0.05, 0.25)


_Trial = tuple[TrialOutcome, TrialExecutor]


def _by_bench(trials: Sequence[_Trial]) -> dict[TrialExecutor, list[TrialOutcome]]:
    return {bench: [outcome for outcome, own in trials if own is bench] for _, bench in trials}


def _turn(warm: int, calls: int) -> str:
    return encode("turn", [("warm", warm), ("calls", calls)])


def _planted_calls(config: Config, calls: int, turn_number: int, rng: random.Random) -> int:
    """Calls that are made but not counted: a real cost of a known size."""
    every = int(config.settings.get("planted.every", 1))
    if "planted.cost" not in config.settings or (turn_number + 1) % every:
        return 0
    # Rounded at random, so that the mean is exact even with few calls in a turn.
    return math.floor(calls * every * parse_percent(config.settings["planted.cost"]) / 100 + rng.random())


def _memory(probe: Probe, bench: TrialExecutor) -> tuple[int, float]:
    """The bytes that one of the probe's processes needs, and those that the machine can spare."""
    return probe.memory_needed(bench.inspector.page_size), MEMORY_SHARE * bench.inspector.available_memory()


def _too_little(needed: int, room: float) -> str:
    return f"it needs {needed / 2**30:.1f} GiB of memory, and only {room / 2**30:.1f} GiB can be spared"


def lack_of_memory(probe: Probe, bench: TrialExecutor) -> str | None:
    """Why the probe does not fit into the machine's memory, if it does not."""
    needed, room = _memory(probe, bench)
    return _too_little(needed, room) if needed > room else None


class ProbeTrials:
    """With `after_reboots`, a trial is longer: it has cost minutes already."""

    def __init__(self, probe: Probe, *, after_reboots: bool = False) -> None:
        self._probe, self._rhythm = probe, AFTER_A_REBOOT if after_reboots else TURN_SCHEDULES[probe.turns]
        self._spare_mappings: int | None = None
        self._calls = 0

    def _room(self, outcomes: list[TrialOutcome], bench: TrialExecutor) -> int:
        """For how many of the probe's processes. With none, the trials fail."""
        with bench.guarding(outcomes):
            if self._spare_mappings is None:
                self._spare_mappings = bench.inspector.spare_mappings()
            needed, room = _memory(self._probe, bench)
            for outcome in outcomes if needed > room else ():
                outcome.fail(Status.NORUN, _too_little(needed, room))
            return int(room // max(needed, 1))
        return 0

    def run(self, seats: Sequence[ActiveConfig], number: int, rng: random.Random) -> Iterator[list[TrialOutcome]]:
        trials = [(TrialOutcome(config), bench) for config, bench in seats]
        fits = [self._room(outcomes, bench) >= len(outcomes) for bench, outcomes in _by_bench(trials).items()]
        self._calls = calls = self._calls or self._calibrate(trials)
        # What does not fit side by side goes one after another, still in the round's random order.
        for group in [trials] if all(fits) else [[trial] for trial in trials]:
            with ExitStack() as stack:
                for bench, outcomes in _by_bench(group).items():
                    stack.enter_context(bench.watching(outcomes))
                self._run_together([trial for trial in group if trial[0].passing], calls, number, rng)
            yield [outcome for outcome, _ in group]

    def _started(self, outcome: TrialOutcome, bench: TrialExecutor) -> ProbeProcess:
        worker = ProbeProcess(bench, self._probe, outcome)
        worker.start(self._spare_mappings or 0)
        return worker

    def _seconds_per_call(self, outcome: TrialOutcome, bench: TrialExecutor) -> float | None:
        """Roughly, from a process of its own, so that no trial gets a head start."""
        worker, calls = self._started(outcome, bench), 1
        while True:
            # The faster of two, since an interruption can only make a turn longer.
            replies = [worker.ask(_turn(0, calls), "took") for _ in range(2)]
            seconds = [reply.number("wall_ns") / 1e9 for reply in replies if reply]
            if not outcome.passing:
                return None
            if min(seconds) > self._rhythm.turn_seconds / 4:
                worker.end()
                return min(seconds) / calls
            calls *= 4

    def _calibrate(self, trials: list[_Trial]) -> int:
        """The calls that fill a turn on average over the configs; 0 if all of them fail."""
        times = [seconds for trial in trials if trial[0].passing and (seconds := self._seconds_per_call(*trial))]
        if not times:
            return 0
        # Even the fastest config's turn has to dwarf the two clock reads around it.
        return max(1, round(self._rhythm.turn_seconds / min(sum(times) / len(times), 3 * min(times))))

    def _run_together(self, trials: list[_Trial], calls: int, number: int, rng: random.Random) -> None:
        workers = [self._started(*trial) for trial in trials]
        readings = self._take_turns([worker for worker in workers if worker.id], calls, number, rng)
        for worker in workers:
            worker.finish()
            if worker.outcome.passing:
                self._record(worker.outcome, calls, readings[worker])

    def _take_turns(
        self, workers: list[ProbeProcess], calls: int, number: int, rng: random.Random
    ) -> dict[ProbeProcess, list[Message]]:
        rhythm = self._rhythm
        # First a whole turn each that is not timed: a new process starts cold.
        schedule = [(worker, _turn(calls, 0)) for worker in workers]
        warm = math.ceil(calls * rhythm.warm_share)
        for turn_number in range((number - 1) * rhythm.turns, number * rhythm.turns):
            for worker in rng.sample(workers, len(workers)):
                extra = _planted_calls(worker.outcome.config, calls, turn_number, rng)
                schedule.append((worker, _turn(warm, calls + extra)))
        readings: dict[ProbeProcess, list[Message]] = {worker: [] for worker in workers}
        # Turns that follow each other in one kernel are one request.
        for bench, stretch in groupby(schedule, lambda turn: turn[0].executor):
            turns = [(worker, worker.id, line) for worker, line in stretch if worker.id]
            with bench.guarding([worker.outcome for worker in workers if worker.executor is bench]):
                lines = [(child, line) for _, child, line in turns]
                with bench.timing(lines[0][0] if lines else None):
                    replies = bench.agent.ask(lines, self._probe.timeout, bench.inspector.probe_cpu)
                for (worker, _, _), reply in zip(turns, replies, strict=True):
                    if worker.accepts(reply, "took"):
                        readings[worker].append(reply)
        return {worker: taken[1:] for worker, taken in readings.items()}

    def _record(self, outcome: TrialOutcome, calls: int, readings: list[Message]) -> None:
        counters = {"time": "wall_ns"} | COUNTERS
        if self._probe.kind.events:
            counters[self._probe.kind.events] = "events"
        outcome.calls = calls
        outcome.repeats = {"time": tuple(reading.number("wall_ns") / calls for reading in readings)}
        outcome.values = {
            metric: sum(reading.number(key) for reading in readings) / (calls * len(readings))
            for metric, key in counters.items()
        }
        if not all(outcome.repeats["time"]):
            outcome.fail(Status.FAIL, "the clock did not advance during a turn; the clocksource is too coarse")
