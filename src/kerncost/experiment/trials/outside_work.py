"""Finds out whether a command only asks a running server to do its work, where per-process settings do not reach."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from kerncost.experiment.trials.executor import TrialOutcome
from kerncost.model.runs import OUTSIDE_WORK
from kerncost.targets.connection.agent import Agent
from kerncost.targets.inspection.activity import Process, descendants, processes

# A process is named once it has worked during this many trials. Watching ends sooner if none did in two.
_TRIALS_TO_NAME, _MISSES_TO_STOP, _MOST_TRIALS = 3, 2, 6
# The kernel counts CPU time in steps of 10 ms.
_LEAST_SECONDS = 0.025
_LEAST_SHARE_OF_TRIAL = 0.25
# A process that is as busy in this pause after the trial has work of its own.
_PAUSE_SECONDS = 0.1
_KTHREADD = 2


def _seconds_used(before: Mapping[int, Process], after: Mapping[int, Process]) -> dict[int, float]:
    """The CPU time of each process between two readings, with that of its children which have ended."""
    used = {pid: now.cpu_seconds - (before[pid].cpu_seconds if pid in before else 0) for pid, now in after.items()}
    for pid in before.keys() - after.keys():
        heir = before[pid].parent
        while heir in before and heir not in after:
            heir = before[heir].parent
        if heir in used:
            used[heir] -= before[pid].cpu_seconds
    return used


class OutsideWork:
    """Watches a workload's first trials for a program that is busy while the command runs, and idle after it."""

    def __init__(self) -> None:
        self._trials = self._misses = 0
        self._hits: Counter[str] = Counter()

    @property
    def _is_decided(self) -> bool:
        is_named = max(self._hits.values(), default=0) >= _TRIALS_TO_NAME
        return is_named or self._misses >= _MISSES_TO_STOP or self._trials >= _MOST_TRIALS

    @contextmanager
    def watching(self, agent: Agent, outcome: TrialOutcome) -> Iterator[None]:
        """Around the timed command. The trial that settles the question gets the program's name in its state."""
        if self._is_decided:
            yield
            return
        before, started = processes(agent), time.monotonic()
        yield
        seconds = time.monotonic() - started
        names = self._busy_programs(agent, before, seconds)
        self._trials += 1
        self._hits.update(names)
        if not names:
            self._misses += 1
        for name in names:
            if self._hits[name] >= _TRIALS_TO_NAME:
                outcome.state[OUTSIDE_WORK] = name

    def _busy_programs(self, agent: Agent, before: Mapping[int, Process], seconds: float) -> list[str]:
        after, paused = processes(agent), time.monotonic()
        ours = descendants(after, agent.hello.number("pid")) | descendants(after, _KTHREADD)
        by_name: dict[str, float] = {}
        for pid, used in _seconds_used(before, after).items():
            # A server was there before the trial, though its workers may be new.
            if pid not in ours and (pid in before or after[pid].name == _name_of(before, after[pid].parent)):
                by_name[after[pid].name] = by_name.get(after[pid].name, 0) + used
        least = max(_LEAST_SECONDS, _LEAST_SHARE_OF_TRIAL * seconds)
        if not (busy := {name: used for name, used in by_name.items() if used >= least}):
            return []
        time.sleep(_PAUSE_SECONDS)
        later = processes(agent)
        in_pause, pause = _seconds_used(after, later), time.monotonic() - paused
        names = []
        for name, used in busy.items():
            roots = (pid for pid, process in later.items() if process.name == name)
            family = set[int]().union(*(descendants(later, root) for root in roots))
            if sum(in_pause[pid] for pid in family) / pause < used / seconds / 3:
                names.append(name)
        return names


def _name_of(table: Mapping[int, Process], pid: int) -> str | None:
    return table[pid].name if pid in table else None
