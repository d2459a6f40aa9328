"""Reads what a machine is doing: its sockets, its processes, and its counters."""

import re
import time
from collections.abc import Mapping
from typing import NamedTuple

from kerncost.settings.host import Host, read_host_file
from kerncost.targets.connection.agent import Agent

# USER_HZ, which is 100 on every architecture that matters.
_TICK_SECONDS = 0.01
_SYSTEM_CALL_TRACEPOINTS = [
    "/sys/kernel/tracing/events/raw_syscalls/sys_enter/id",
    "/sys/kernel/debug/tracing/events/raw_syscalls/sys_enter/id",
]
# The state of a socket that waits for clients, in each table of /proc/net.
_LISTENING_STATES = {"/proc/net/tcp": "0A", "/proc/net/tcp6": "0A", "/proc/net/udp": "07", "/proc/net/udp6": "07"}
# By count: its file and its key there.
_LINUX_COUNTS = {"context_switches": ("/proc/stat", "ctxt"), "faults": ("/proc/vmstat", "pgfault")}
# By count: what the BSDs call it in `vmstat -s`.
_BSD_COUNTS = {
    "system_calls": "system calls|syscalls",
    "context_switches": "cpu context switches",
    "faults": "total VM faults taken|page faults|total faults taken",
}


def is_listening(host: Host, port: int) -> bool:
    """True if a TCP or UDP socket waits on this port. It does not connect, since some servers take that for a test."""
    if host.os != "Linux":
        return bool(re.search(rf"^(tcp|udp).*?\s\S+\.{port}\s+\*\.\*", host.shell("netstat -an").text, re.MULTILINE))
    tables = host.read(list(_LISTENING_STATES))
    return any(re.search(rf":{port:04X} 0+:0000 {_LISTENING_STATES[path]}", text) for path, text in tables.items())


def _parse_ps_time(text: str) -> float:
    """Returns the seconds in a time such as 1:02:03.45."""
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


class Process(NamedTuple):
    """A row of the process table."""

    name: str
    parent: int
    # Including that of its children which have ended.
    cpu_seconds: float


def read_process_table(host: Host) -> dict[int, Process]:
    """Returns the machine's processes, by id."""
    if host.os != "Linux":
        listing = host.shell("ps -axS -o pid= -o ppid= -o time= -o comm=").text
        rows = re.findall(r"(\d+) +(\d+) +([\d:.]+) *(.*)", listing)
        return {int(pid): Process(name, int(parent), _parse_ps_time(used)) for pid, parent, used, name in rows}
    table = {}
    for stat in host.read([f"/proc/{name}/stat" for name in host.list_folder("/proc") if name.isdigit()]).values():
        # The name is in parentheses, and may hold more of them.
        start, _, rest = stat.rpartition(")")
        if len(fields := rest.split()) > 14:
            pid, _, name = start.partition(" (")
            # utime, stime, cutime and cstime.
            ticks = sum(map(int, fields[11:15]))
            table[int(pid)] = Process(name, int(fields[1]), ticks * _TICK_SECONDS)
    return table


def descendants(table: Mapping[int, Process], root: int) -> set[int]:
    """Returns the ids of a process and of all that descend from it."""
    members = {root} & table.keys()
    while children := {pid for pid, process in table.items() if process.parent in members} - members:
        members |= children
    return members


def cpu_seconds(host: Host, root: int) -> float:
    """Returns the CPU time that a process and all its descendants have used."""
    before = descendants(read_process_table(host), root)
    # Until two readings agree: a child that ends between the readings of its parent and of itself would be lost.
    for _ in range(50):
        time.sleep(0.02)
        table = read_process_table(host)
        if (now := descendants(table, root)) == before:
            break
        before = now
    return sum(table[pid].cpu_seconds for pid in now)


def forwarded_packets(host: Host) -> int:
    """Returns how many IPv4 and IPv6 packets the machine has forwarded since its boot."""
    if host.os != "Linux":
        return sum(map(int, re.findall(r"(\d+) packets? forwarded", host.shell("netstat -s").text)))
    packets = 0
    if rows := [line.split() for line in read_host_file(host, "/proc/net/snmp").splitlines() if line.startswith("Ip:")]:
        headings, values = rows
        packets += int(values[headings.index("ForwDatagrams")])
    if ipv6 := re.search(r"Ip6OutForwDatagrams\s+(\d+)", read_host_file(host, "/proc/net/snmp6")):
        packets += int(ipv6[1])
    return packets


def kernel_counts(host: Host) -> dict[str, int]:
    """Returns the counts since the boot that the kernel keeps anyway, such as that of context switches."""
    if host.os == "Linux":
        matches = {
            name: re.search(rf"^{key} (\d+)", read_host_file(host, path), re.M)
            for name, (path, key) in _LINUX_COUNTS.items()
        }
    else:
        text = host.shell("vmstat -s").text
        matches = {name: re.search(rf"^ *(\d+) (?:{words})$", text, re.M) for name, words in _BSD_COUNTS.items()}
    return {name: int(match[1]) for name, match in matches.items() if match}


def start_counters(agent: Agent) -> None:
    """Starts the CPU's counters and Linux's count of system calls, as far as the agent has the right to them."""
    tracepoints = agent.read(_SYSTEM_CALL_TRACEPOINTS).values()
    agent.start_counters(tracepoint for tracepoint in tracepoints if tracepoint.isdigit())
