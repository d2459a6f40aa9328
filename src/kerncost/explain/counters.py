"""Counts the events of a workload's own processes: CPU time, switches, faults, system calls and the CPU's counters."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kerncost.model.profiles import SYSTEM_CALL_PREFIX
from kerncost.targets.connection.agent import Agent
from kerncost.targets.inspection.activity import descendants, read_process_table

# By the name of a count: the type and the config of its event, as perf_event_open takes them.
Events = Mapping[str, tuple[int, int]]

CPU_NANOSECONDS = "cpu_ns"
_HARDWARE, _SOFTWARE, _TRACEPOINT = 0, 1, 2
_TASK_CLOCK = {CPU_NANOSECONDS: (_SOFTWARE, 1)}
_FAULTS = {"minor_faults": (_SOFTWARE, 5), "major_faults": (_SOFTWARE, 6)}
# These happen in the kernel, so a counter of user space would read zero.
_SCHEDULING = {"context_switches": (_SOFTWARE, 3), "cpu_migrations": (_SOFTWARE, 4)}
_CPU_COUNTERS = {
    "cycles": (_HARDWARE, 0),
    "instructions": (_HARDWARE, 1),
    "cache_misses": (_HARDWARE, 3),
    "branch_misses": (_HARDWARE, 5),
}
_TRACING_FOLDERS = ("/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events")


@dataclass(frozen=True)
class CounterAccess:
    """What an agent may count and sample."""

    sees_kernel: bool
    has_cpu_counters: bool

    @property
    def events(self) -> Events:
        """The events that can be counted beside a profile, without slowing the workload."""
        events = _TASK_CLOCK | _FAULTS
        if self.sees_kernel:
            events |= _SCHEDULING
        if self.has_cpu_counters:
            events |= _CPU_COUNTERS
        return events


def find_counter_access(agent: Agent) -> CounterAccess | None:
    """Tries counters on the agent itself. Returns None if the system has none, or allows none."""
    events = [_TASK_CLOCK[CPU_NANOSECONDS], _CPU_COUNTERS["cycles"]]
    for user_only in (False, True):
        indexes = agent.attach_counters([agent.hello.number("pid")], events, user_only=user_only)
        counts = agent.read_attached(close=True)
        if indexes and indexes[0] >= 0:
            # A hypervisor may offer a counter that never counts.
            return CounterAccess(not user_only, indexes[1] >= 0 and counts[indexes[1]] > 0)
    return None


def system_call_events(agent: Agent, names: Iterable[str]) -> Events:
    """Returns the tracepoints of all system calls together, and of these. There are none without tracefs and root."""
    files = {"system_calls": "raw_syscalls/sys_enter/id"}
    files |= {SYSTEM_CALL_PREFIX + name: f"syscalls/sys_enter_{name}/id" for name in names}
    for folder in _TRACING_FOLDERS:
        ids = agent.read([f"{folder}/{file}" for file in files.values()])
        found = {name: ids.get(f"{folder}/{file}", "") for name, file in files.items()}
        if events := {name: (_TRACEPOINT, int(text)) for name, text in found.items() if text.isdigit()}:
            return events
    return {}


class ProcessCounters:
    """Counters on some processes and their descendants, in one running system."""

    def __init__(self, agent: Agent, events: Events, access: CounterAccess) -> None:
        self._agent = agent
        self._events = events
        self._user_only = not access.sees_kernel
        # By process, the agent's index of each counter.
        self._indexes: dict[int, dict[str, int]] = {}
        self._counts: list[int] = []

    def attach(self, processes: Sequence[int]) -> None:
        """Starts counting for those of the processes that are new."""
        if not (new := [pid for pid in processes if pid not in self._indexes]):
            return
        table = read_process_table(self._agent)
        for pid in new:
            folders = (f"/proc/{member}/task" for member in descendants(table, pid))
            tasks = [int(task) for folder in folders for task in self._agent.list_folder(folder)]
            indexes = self._agent.attach_counters(tasks, self._events.values(), user_only=self._user_only)
            self._indexes[pid] = dict(zip(self._events, indexes, strict=True))

    def read(self) -> None:
        """Takes the counts so far. What follows, such as the end of a server, is not counted unless it is read too."""
        self._counts = self._agent.read_attached()

    def close(self) -> None:
        """Stops counting."""
        self._agent.read_attached(close=True)

    def totals(self, processes: Iterable[int]) -> dict[str, int]:
        """Returns the sums over the processes, of those events that were counted for all of them."""
        totals: Counter[str] = Counter()
        incomplete = set()
        for pid in processes:
            for name, index in self._indexes[pid].items():
                if index < 0 or self._counts[index] < 0:
                    incomplete.add(name)
                else:
                    totals[name] += self._counts[index]
        return {name: total for name, total in totals.items() if name not in incomplete}
