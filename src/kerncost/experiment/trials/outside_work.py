"""Detects a command that only asks a running server to do its work, where per-process settings do not reach."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from kerncost.experiment.trials.outcome import TrialOutcome
from kerncost.model.runs import OUTSIDE_WORK
from kerncost.targets.connection.agent import Agent
from kerncost.targets.inspection.activity import KTHREADD_PID, Process, descendants, read_process_table

# A program is reported once it has worked during this many trials.
_TRIALS_TO_REPORT = 3
# Watching also ends after this many trials in which no program worked, or this many in all.
_MAX_QUIET_TRIALS = 2
_MAX_TRIALS = 6
# The least CPU time that counts as work. The kernel counts it in steps of 10 ms.
_MIN_SECONDS = 0.025
_MIN_SHARE_OF_TRIAL = 0.25
# A program that stays busy in a pause after the trial, at this share of its load or more, has work of its own.
_PAUSE_SECONDS = 0.1
_MAX_LOAD_IN_PAUSE = 1 / 3

ProcessTable = Mapping[int, Process]


class OutsideWork:
    """Watches a workload's first trials for a program that is busy while the command runs, and idle after it."""

    def __init__(self) -> None:
        self._watched_trials = 0
        self._quiet_trials = 0
        self._busy_trials_by_program: Counter[str] = Counter()

    @property
    def _is_decided(self) -> bool:
        has_reported = max(self._busy_trials_by_program.values(), default=0) >= _TRIALS_TO_REPORT
        return has_reported or self._quiet_trials >= _MAX_QUIET_TRIALS or self._watched_trials >= _MAX_TRIALS

    @contextmanager
    def watching(self, agent: Agent, outcome: TrialOutcome) -> Iterator[None]:
        """Watches the timed command in the block. The trial that settles it gets the program's name in its state."""
        if self._is_decided:
            yield
            return
        before = read_process_table(agent)
        started = time.monotonic()
        yield
        programs = _programs_working_for_trial(agent, before, time.monotonic() - started)
        self._watched_trials += 1
        self._busy_trials_by_program.update(programs)
        if not programs:
            self._quiet_trials += 1
        for program in programs:
            if self._busy_trials_by_program[program] >= _TRIALS_TO_REPORT:
                outcome.state[OUTSIDE_WORK] = program


def _programs_working_for_trial(agent: Agent, before: ProcessTable, trial_seconds: float) -> list[str]:
    """Returns the programs that were busy during the trial that has just ended, and are idle now."""
    after = read_process_table(agent)
    pause_started = time.monotonic()
    used_in_trial = _seconds_by_server(before, after, agent.hello.number("pid"))
    threshold = max(_MIN_SECONDS, _MIN_SHARE_OF_TRIAL * trial_seconds)
    loads = {program: seconds / trial_seconds for program, seconds in used_in_trial.items() if seconds >= threshold}
    if not loads:
        return []
    time.sleep(_PAUSE_SECONDS)
    later = read_process_table(agent)
    pause_seconds = time.monotonic() - pause_started
    used_in_pause = seconds_used(after, later)
    idle_programs = []
    for program, load in loads.items():
        load_in_pause = sum(used_in_pause[pid] for pid in _process_tree_of(program, later)) / pause_seconds
        if load_in_pause < _MAX_LOAD_IN_PAUSE * load:
            idle_programs.append(program)
    return idle_programs


def _seconds_by_server(before: ProcessTable, after: ProcessTable, agent_pid: int) -> dict[str, float]:
    """Returns the CPU time of each program that ran before the trial, apart from the agent's and the kernel's."""
    excluded = descendants(after, agent_pid) | descendants(after, KTHREADD_PID)
    totals: dict[str, float] = defaultdict(float)
    for pid, seconds in seconds_used(before, after).items():
        program = after[pid].name
        parent = before.get(after[pid].parent)
        # A server was there before the trial, though its workers may be new.
        is_worker = parent is not None and parent.name == program
        if pid not in excluded and (pid in before or is_worker):
            totals[program] += seconds
    return totals


def seconds_used(before: ProcessTable, after: ProcessTable) -> dict[int, float]:
    """Returns the CPU time of each process between two readings, with that of its children which have ended."""
    used = {pid: now.cpu_seconds - (before[pid].cpu_seconds if pid in before else 0) for pid, now in after.items()}
    for pid in before.keys() - after.keys():
        # An ancestor has been charged all the time of the ended process, including that before the first reading.
        ancestor = before[pid].parent
        while ancestor in before and ancestor not in after:
            ancestor = before[ancestor].parent
        if ancestor in used:
            used[ancestor] -= before[pid].cpu_seconds
    return used


def _process_tree_of(program: str, table: ProcessTable) -> set[int]:
    """Returns the ids of all processes of that name, and of their descendants."""
    roots = [pid for pid, process in table.items() if process.name == program]
    return {pid for root in roots for pid in descendants(table, root)}
