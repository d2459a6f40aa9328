"""What a target is and what state it is in, read through its agent."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from kerncost.formats.quantities import parse_indexes
from kerncost.model.targets import Machine
from kerncost.settings.facts import EARLY_TSC, read_facts
from kerncost.settings.mitigations import FACT_PREFIX
from kerncost.settings.process import MITIGATIONS, state_from
from kerncost.targets.connection.agent import Agent

_CPU = "/sys/devices/system/cpu"
_CLOCK = "/sys/devices/system/clocksource/clocksource0"
_FLAWS = f"{_CPU}/vulnerabilities"
_HYPERVISORS = {
    "KVMKVMKVM": "KVM",
    "TCGTCGTCGTCG": "QEMU emulation",
    "Microsoft Hv": "Hyper-V",
    "VMwareVMware": "VMware",
    "XenVMMXenVMM": "Xen",
    "VBoxVBoxVBox": "VirtualBox",
    "bhyve bhyve ": "bhyve",
}
# Linux's own default, for systems that do not say.
_DEFAULT_MAPPING_LIMIT = 65530
# Left to the program, its libraries and its heap.
_RESERVED_MAPPINGS = 1000


def _field(text: str, name: str) -> str:
    match = re.search(rf"^{name}\s*:[ \t]*(.*)$", text, re.MULTILINE)
    return match[1] if match else ""


def _read_facts(agent: Agent, paths: Mapping[str, str]) -> dict[str, str]:
    texts = agent.read(list(paths.values()))
    return {fact: texts[path] for fact, path in paths.items() if path in texts}


def _bsd_facts(agent: Agent) -> dict[str, str]:
    names = {"cpu": "sysctl:hw.model", "timecounter": "sysctl:kern.timecounter.hardware"}
    found = read_facts(agent, names.values())
    return {name: found[fact] for name, fact in names.items() if fact in found}


class MachineInspector:
    """Reads a machine's state. What may change without a reboot is `live_state`."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.page_size = agent.hello.number("page_size")
        self.probe_cpu = self._choose_probe_cpu()
        self._live_paths = {
            "clocksource": f"{_CLOCK}/current_clocksource",
            "governor": f"{_CPU}/cpu{self.probe_cpu}/cpufreq/scaling_governor",
            "turbo": f"{_CPU}/cpufreq/boost",
            "no_turbo": f"{_CPU}/intel_pstate/no_turbo",
            "smt": f"{_CPU}/smt/control",
            "transparent_hugepage": "/sys/kernel/mm/transparent_hugepage/enabled",
        }
        self._flaw_paths = {FACT_PREFIX + name: f"{_FLAWS}/{name}" for name in agent.names_in(_FLAWS)}
        # This one changes whenever anyone starts a virtual machine, which is no reason to fail a trial.
        unsteady = FACT_PREFIX + "itlb_multihit"
        self._live_flaw_paths = {fact: path for fact, path in self._flaw_paths.items() if fact != unsteady}

    def _choose_probe_cpu(self) -> int | None:
        """The last of the fastest CPUs that we may use; the first one takes most interrupts."""
        cpus = self._agent.hello.numbers("cpus")
        paths = {str(cpu): f"{_CPU}/cpu{cpu}/cpu_capacity" for cpu in cpus}
        paths |= {f"core {cpu}": f"{_CPU}/cpu{cpu}/topology/thread_siblings_list" for cpu in cpus}
        facts = _read_facts(self._agent, paths | {"performance_cores": "/sys/devices/cpu_core/cpus"})
        fast = parse_indexes(facts["performance_cores"]) if facts.get("performance_cores") else []

        def rank(cpu: int) -> tuple[bool, int, bool, int]:
            # A core's first thread stays when SMT is turned off.
            is_first = cpu == min(parse_indexes(facts.get(f"core {cpu}") or cpu))
            return cpu in fast, int(facts.get(str(cpu)) or 0), is_first, cpu

        return max(cpus, key=rank, default=None)

    def live_state(self) -> dict[str, str]:
        state = _read_facts(self._agent, self._live_paths) | _read_facts(self._agent, self._live_flaw_paths)
        if state.get("clocksource") == EARLY_TSC:
            state["clocksource"] = "tsc"
        if "no_turbo" in state:
            state["turbo"] = "off" if state.pop("no_turbo") == "1" else "on"
        elif "turbo" in state:
            state["turbo"] = "on" if state["turbo"] == "1" else "off"
        if chosen := re.search(r"\[(\w+)\]", state.get("transparent_hugepage", "")):
            state["transparent_hugepage"] = chosen[1]
        return state

    def machine(self) -> Machine:
        hello = self._agent.hello
        paths = {
            "cmdline": "/proc/cmdline",
            "boot": "/proc/sys/kernel/random/boot_id",
            "clocksources": f"{_CLOCK}/available_clocksource",
            "numa_nodes": "/sys/devices/system/node/online",
            "cpuinfo": "/proc/cpuinfo",
            "machine_id": "/etc/machine-id",
        }
        files = _read_facts(self._agent, paths | self._flaw_paths)
        cpuinfo, machine_id = files.pop("cpuinfo", ""), files.pop("machine_id", "")
        state = {name: hello.text(name) for name in ("hostname", "os", "kernel", "kernel_build", "architecture")}
        if state["os"] != "Linux":
            files |= _bsd_facts(self._agent)
        arm_part = _field(cpuinfo, "CPU part")
        state |= {
            "cpu": _field(cpuinfo, "model name")
            or files.pop("cpu", "")
            or f"{state['architecture']} {arm_part}".strip(),
            "microcode": _field(cpuinfo, "microcode"),
            "cpu_count": hello.text("cpu_count"),
            "probe_cpu": "" if self.probe_cpu is None else str(self.probe_cpu),
            "memory": f"{hello.number('memory_pages') * self.page_size / 2**30:.1f} GiB",
            "hypervisor": _HYPERVISORS.get(hello.text("hypervisor"), hello.text("hypervisor")),
        }
        # Cloned images share a machine-id, so the name and the CPU are part of the identity.
        identity = "\n".join(["kerncost", machine_id, state["hostname"], state["cpu"]])
        inherited = state_from(hello)
        state |= files | self.live_state() | {f"default.{name}": inherited[name] for name in MITIGATIONS}
        return Machine(hashlib.sha256(identity.encode()).hexdigest()[:16], {k: v for k, v in state.items() if v})

    def load_average(self) -> float | None:
        text = self._agent.read(["/proc/loadavg"]).get("/proc/loadavg")
        return float(text.split()[0]) if text else None

    def spare_mappings(self) -> int:
        limit = _read_facts(self._agent, {"limit": "/proc/sys/vm/max_map_count"}).get("limit")
        return max(int(limit or _DEFAULT_MAPPING_LIMIT) - _RESERVED_MAPPINGS, 0)

    def available_memory(self) -> int:
        """What the kernel says is available, or a control group's limit if that is less."""
        files = _read_facts(self._agent, {"meminfo": "/proc/meminfo", "cgroups": "/proc/self/cgroup"})
        available = _field(files.get("meminfo", ""), "MemAvailable")
        installed = self._agent.hello.number("memory_pages") * self.page_size
        limits = [int(available.split()[0]) * 1024 if available else installed // 2]
        paths = []
        for controller, group in re.findall(r"^\d+:(memory|):(/.*)$", files.get("cgroups", ""), re.MULTILINE):
            name = "memory.limit_in_bytes" if controller else "memory.max"
            for folder in (PurePosixPath(group), *PurePosixPath(group).parents):
                paths.append(f"/sys/fs/cgroup/{controller}{folder}/{name}")
        return min(limits + [int(text) for text in self._agent.read(paths).values() if text.isdigit()])
