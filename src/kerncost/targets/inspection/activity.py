"""What a machine is doing: its sockets, a server's CPU time, and its counters."""

import re
import time
from collections.abc import Mapping
from typing import NamedTuple

from kerncost.settings.host import Host, text_of
from kerncost.targets.connection.agent import Agent

# USER_HZ, which is 100 on every architecture that matters.
_TICK_SECONDS = 0.01
_TRACEPOINT = "/sys/kernel/{}tracing/events/raw_syscalls/sys_enter/id"
_LINUX_COUNTS = {"context_switches": ("/proc/stat", "ctxt"), "faults": ("/proc/vmstat", "pgfault")}
_BSD_COUNTS = {
    "system_calls": "system calls|syscalls",
    "context_switches": "cpu context switches",
    "faults": "total VM faults taken|page faults|total faults taken",
}


def is_listening(host: Host, port: int) -> bool:
    """For TCP or UDP. A connection would do too, but some servers take any for a test."""
    if host.os != "Linux":
        return bool(re.search(rf"^(tcp|udp).*?\s\S+\.{port}\s+\*\.\*", host.shell("netstat -an").text, re.MULTILINE))
    tables = host.read([f"/proc/net/{name}" for name in ("tcp", "tcp6", "udp", "udp6")])
    return any(
        re.search(rf":{port:04X} 0+:0000 {'0A' if 'tcp' in path else '07'}", text) for path, text in tables.items()
    )


def _clock_seconds(text: str) -> float:
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


class Process(NamedTuple):
    """A row of the process table."""

    name: str
    parent: int
    # With that of its children which have ended.
    cpu_seconds: float


def processes(host: Host) -> dict[int, Process]:
    """The machine's processes, by id."""
    if host.os != "Linux":
        table = host.shell("ps -axS -o pid= -o ppid= -o time= -o comm=").text
        rows = re.findall(r"(\d+) +(\d+) +([\d:.]+) *(.*)", table)
        return {int(pid): Process(name, int(parent), _clock_seconds(used)) for pid, parent, used, name in rows}
    found = {}
    for text in host.read([f"/proc/{name}/stat" for name in host.names_in("/proc") if name.isdigit()]).values():
        start, _, rest = text.rpartition(")")
        if len(fields := rest.split()) > 14:
            pid, _, name = start.partition(" (")
            found[int(pid)] = Process(name, int(fields[1]), sum(map(int, fields[11:15])) * _TICK_SECONDS)
    return found


def descendants(table: Mapping[int, Process], root: int) -> set[int]:
    """A process and all that descend from it."""
    members = {root} & table.keys()
    while young := {pid for pid, process in table.items() if process.parent in members} - members:
        members |= young
    return members


def cpu_seconds(host: Host, root: int) -> float:
    """Of a process and all that descend from it."""
    before = descendants(processes(host), root)
    for _ in range(50):
        time.sleep(0.02)
        table = processes(host)
        # A child that ends between the readings of its parent and of itself would be lost.
        if (now := descendants(table, root)) == before:
            break
        before = now
    return sum(table[pid].cpu_seconds for pid in now)


def forwarded_packets(host: Host) -> int:
    if host.os != "Linux":
        return sum(map(int, re.findall(r"(\d+) packets? forwarded", host.shell("netstat -s").text)))
    rows = [line.split() for line in text_of(host, "/proc/net/snmp").splitlines() if line.startswith("Ip:")]
    six = re.search(r"Ip6OutForwDatagrams\s+(\d+)", text_of(host, "/proc/net/snmp6"))
    return (int(dict(zip(*rows, strict=True))["ForwDatagrams"]) if rows else 0) + (int(six[1]) if six else 0)


def kernel_counts(host: Host) -> dict[str, int]:
    """Those that the kernel keeps anyway, since the boot."""
    if host.os == "Linux":
        found = {
            name: re.search(rf"^{key} (\d+)", text_of(host, path), re.M) for name, (path, key) in _LINUX_COUNTS.items()
        }
    else:
        text = host.shell("vmstat -s").text
        found = {name: re.search(rf"^ *(\d+) (?:{words})$", text, re.M) for name, words in _BSD_COUNTS.items()}
    return {name: int(match[1]) for name, match in found.items() if match}


def start_counters(agent: Agent) -> None:
    """The CPU's own, and Linux's count of system calls, as far as the agent has the right to them."""
    ids = agent.read([_TRACEPOINT.format(place) for place in ("", "debug/")]).values()
    agent.count([("start", "1"), *(("tracepoint", each) for each in ids if each.isdigit())])
