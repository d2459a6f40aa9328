"""Waits until a machine that has just booted is fit to measure on."""

import time
from typing import NamedTuple

from kerncost.settings.facts import EARLY_TSC, read_facts
from kerncost.settings.host import Host, read_host_file

CLOCKSOURCE = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
_CALIBRATION_SECONDS = 15
# A machine is quiet if it uses no more CPUs than this for so many seconds in a row. Looking costs a little itself.
_QUIET_CPUS = 0.15
_QUIET_SECONDS = 3


class _CpuTicks(NamedTuple):
    """The CPU time since the boot. Time that a hypervisor stole is not in it."""

    busy: int
    total: int


def await_final_clock(host: Host) -> None:
    """Waits until Linux has calibrated the TSC a second time, which it does a second or so into the boot."""
    deadline = time.monotonic() + _CALIBRATION_SECONDS
    while read_host_file(host, CLOCKSOURCE) == EARLY_TSC and time.monotonic() < deadline:
        time.sleep(0.02)


def _read_cpu_ticks(host: Host) -> _CpuTicks:
    if host.os == "Linux":
        # user, nice, system, idle, iowait, irq, softirq
        counts = [int(word) for word in read_host_file(host, "/proc/stat").split("\n")[0].split()[1:8]]
        return _CpuTicks(sum(counts) - counts[3], sum(counts))
    # The last count is the idle time.
    text = read_facts(host, ["sysctl:kern.cp_time"]).get("sysctl:kern.cp_time", "0")
    counts = [int(word) for word in text.replace(",", " ").split() if word.isdigit()]
    return _CpuTicks(sum(counts[:-1]), sum(counts))


def await_quiet(host: Host, cpu_count: int, seconds: float) -> bool:
    """Waits until start-up jobs, such as OpenBSD's relinking, have ended. Returns False if they outlast `seconds`.

    With no `seconds` the user has chosen not to wait, and the machine counts as quiet.
    """
    await_final_clock(host)
    deadline = time.monotonic() + seconds
    before = _read_cpu_ticks(host)
    if not before.total:
        # With no counters to look at, all that can be done is to wait.
        time.sleep(seconds)
        return not seconds
    quiet_seconds = 0
    while quiet_seconds < _QUIET_SECONDS and time.monotonic() < deadline:
        time.sleep(1)
        now = _read_cpu_ticks(host)
        is_quiet = (now.busy - before.busy) * cpu_count <= _QUIET_CPUS * (now.total - before.total)
        quiet_seconds = quiet_seconds + 1 if is_quiet else 0
        before = now
    return quiet_seconds == _QUIET_SECONDS or not seconds
