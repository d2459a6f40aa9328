"""Finds what would make measurements on a machine noisy."""

from collections.abc import Iterator
from dataclasses import dataclass

from kerncost.model.targets import Machine
from kerncost.records import json_keys


@json_keys("source found advice")
@dataclass(frozen=True)
class Noise:
    """A source of noise that was found on the machine, with what to do about it."""

    source: str
    found: str
    advice: str


def noise_sources(machine: Machine, load: float | None) -> Iterator[Noise]:
    """Yields the sources of noise on a machine. `load` is its load average, if that is known."""
    state = machine.state
    if load is not None and load > 0.5:
        yield Noise("load", f"{load:.1f}", "Other programs are running. Stop them, or allow a larger budget.")
    if machine.is_emulated:
        yield Noise("hypervisor", state["hypervisor"], "Costs under emulation say little about hardware.")
    elif "hypervisor" in state:
        advice = "Other guests add noise, and the host's own mitigations stay on. Bare metal is quieter."
        yield Noise("hypervisor", state["hypervisor"], advice)
    if state.get("governor", "performance") != "performance":
        advice = "The clock speed follows the load. As root: cpupower frequency-set -g performance"
        yield Noise("governor", state["governor"], advice)
    if state.get("turbo") == "on":
        yield Noise("turbo", "on", "The clock speed follows the temperature. Turn it off for long commands.")
    if state.get("smt") == "on":
        yield Noise("smt", "on", "Each core is shared by two threads. Keep the machine idle while measuring.")
    if state.get("clocksource") in ("hpet", "acpi_pm", "jiffies", "refined-jiffies", "xen"):
        advice = "Reading this clock is slow. Look in the kernel's log for why it does not use the TSC."
        yield Noise("clocksource", state["clocksource"], advice)
    if state.get("numa_nodes", "0") != "0":
        advice = "Placement can give two modes. Set process.cpus and process.numa_nodes in every config."
        yield Noise("numa_nodes", state["numa_nodes"], advice)
