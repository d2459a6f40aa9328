"""Waiting until a machine that has just booted is fit to measure on."""

import time

from kerncost.settings.facts import EARLY_TSC, read_facts
from kerncost.settings.host import Host, text_of

_CLOCKSOURCE = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
# In CPUs. Looking costs a little itself.
QUIET_BELOW = 0.15
QUIET_SECONDS = 3


def await_final_clock(host: Host) -> None:
    """Linux calibrates the TSC a second time, a second or so into the boot."""
    deadline = time.monotonic() + 15
    while text_of(host, _CLOCKSOURCE) == EARLY_TSC and time.monotonic() < deadline:
        time.sleep(0.02)


def _ticks(host: Host) -> tuple[int, int]:
    """Busy and in all, since the boot. Time that a hypervisor stole is neither."""
    if host.os == "Linux":
        user, nice, system, idle, *rest = map(int, text_of(host, "/proc/stat").split("\n")[0].split()[1:8])
        return user + nice + system + sum(rest), user + nice + system + idle + sum(rest)
    text = read_facts(host, ["sysctl:kern.cp_time"]).get("sysctl:kern.cp_time", "0")
    counts = [int(word) for word in text.replace(",", " ").split() if word.isdigit()]
    return sum(counts[:-1]), sum(counts)


def await_quiet(host: Host, cpus: int, seconds: float) -> bool:
    """False if start-up jobs, such as OpenBSD's relinking, were still running when the time was up."""
    await_final_clock(host)
    deadline, quiet, before = time.monotonic() + seconds, 0, _ticks(host)
    if not before[1]:
        # With no counters to look at, all that can be done is to wait.
        time.sleep(seconds)
        return not seconds
    while quiet < QUIET_SECONDS and time.monotonic() < deadline:
        time.sleep(1)
        (busy, total), before = before, _ticks(host)
        quiet = quiet + 1 if (before[0] - busy) * cpus <= QUIET_BELOW * (before[1] - total) else 0
    return quiet == QUIET_SECONDS or not seconds
