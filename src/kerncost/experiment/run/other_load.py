"""Notes how much CPU time other programs use on the real machine while trials run."""

import os
import time
from collections import Counter

from kerncost.experiment.trials.outside_work import seconds_used
from kerncost.model.runs import OTHER_LOAD
from kerncost.targets.connection.agent import Agent
from kerncost.targets.inspection.activity import KTHREADD_PID, Process, descendants, read_process_table

# The kernel counts CPU time in steps of 10 ms. Later readings get rarer, since each takes some milliseconds.
_FIRST_SECONDS, _LONGEST_SECONDS = 1.0, 30.0
# On another machine, guests and the connections to it are ours, but are no children of the agent.
_OWN_REMOTE_PROGRAMS = ("qemu", "sshd", "kerncost-agent")


class OtherLoad:
    """Compares readings of one machine's process table, which are taken between trials."""

    def __init__(self, *, is_remote: bool) -> None:
        self._is_remote = is_remote
        self._agent: Agent | None = None
        self._table: dict[int, Process] = {}
        self._read_at = 0.0
        self._pause = _FIRST_SECONDS

    def _own_processes(self, table: dict[int, Process], agent: Agent) -> set[int]:
        own = descendants(table, KTHREADD_PID) | descendants(table, agent.hello.number("pid"))
        if self._is_remote:
            return own | {pid for pid, process in table.items() if process.name.startswith(_OWN_REMOTE_PROGRAMS)}
        return own | descendants(table, os.getpid())

    def state_since_last_reading(self, agent: Agent) -> dict[str, str]:
        """Returns for a trial's state the CPUs that others have kept busy; nothing if it is too soon."""
        if agent.os != "Linux" or (agent is self._agent and time.monotonic() < self._read_at + self._pause):
            return {}
        before, began, has_same_boot = self._table, self._read_at, agent is self._agent
        self._agent, self._table, self._read_at = agent, read_process_table(agent), time.monotonic()
        if not has_same_boot:
            return {}
        self._pause = min(2 * self._pause, _LONGEST_SECONDS)
        own = self._own_processes(self._table, agent)
        by_program: Counter[str] = Counter()
        for pid, seconds in seconds_used(before, self._table).items():
            if pid not in own:
                by_program[self._table[pid].name] += round(1000 * seconds)
        busiest = next((name for name, _ in by_program.most_common(1)), "")
        cpus = max(by_program.total(), 0) / 1000 / (self._read_at - began)
        return {OTHER_LOAD: f"{cpus:.1f} of {agent.hello.number('cpu_count')} CPUs {busiest}"}
