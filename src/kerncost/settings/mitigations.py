"""The flaws that Linux reports on, by the name of their file in sysfs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kerncost.settings.definitions import everywhere

FACT_PREFIX = "vulnerability."

# A short name, and the work that pays for the mitigation.
_FLAWS = {
    "gather_data_sampling": ("Downfall", "AVX gather instructions"),
    "indirect_target_selection": ("ITS", "indirect calls and returns in the kernel"),
    "itlb_multihit": ("iTLB multihit", "guests on huge pages"),
    "l1tf": ("L1TF", "entries into guests"),
    "mds": ("MDS", "every return from the kernel"),
    "meltdown": ("Meltdown", "every entry into the kernel"),
    "mmio_stale_data": ("MMIO stale data", "returns from the kernel, or entries into guests"),
    "reg_file_data_sampling": ("RFDS", "every return from the kernel"),
    "retbleed": ("Retbleed", "function returns in the kernel"),
    "spec_rstack_overflow": ("SRSO", "function returns in the kernel"),
    "spec_store_bypass": ("Spectre v4", "loads that follow stores"),
    "spectre_v1": ("Spectre v1", "kernel entries and copies from user memory"),
    "spectre_v2": ("Spectre v2", "indirect calls in the kernel, and context switches"),
    "srbds": ("SRBDS", "RDRAND and RDSEED"),
    "tsa": ("TSA", "every return from the kernel"),
    "tsx_async_abort": ("TAA", "every return from the kernel"),
    "vmscape": ("VMSCAPE", "exits from guests to user space"),
}
# Texts under which other work pays, by pattern. With an empty one, the kernel does nothing for it.
_PAID_OTHERWISE = {
    r"^Mitigation: (TSX|SMT) disabled|VMX (disabled|unsupported)|KVM: Not affected": "",
    r"^Mitigation: PTE Inversion(?!.*cache flushes)|^Mitigation: CSV2(?!, BHB)": "",
    r"(?i)^\w+: (microcode, no safe RET|IBPB on context switch)|^Mitigation: Enhanced IBRS$": "",
    r"^Mitigation: microcode": "",
    r"^Mitigation: (IBRS$|IBPB($|[;,]))": "every entry into the kernel",
    r"^Mitigation: IBPB on VMEXIT": "exits from guests",
    r"^Mitigation: Reduced Speculation": "all work while a guest runs",
    r"^Mitigation: Clear CPU buffers: VM": "entries into guests",
    r"^Mitigation: AVX disabled": "all that would use AVX",
}
# Mitigations that are in force, but have no boot flag.
_FIXED = r"\(locked\)|^Mitigation: __user pointer sanitization$"
# States of a setting in which no process pays unless it asks to.
_UNPAID_STATES = {"off", "prctl", "seccomp"}


@dataclass(frozen=True)
class Flaw:
    file: str
    name: str
    paid_by: str
    status: str
    # True if its mitigation does work that no process has asked for.
    is_paid: bool

    @property
    def affects_cpu(self) -> bool:
        return self.status != "Not affected"

    @property
    def mitigated_by_boot(self) -> bool:
        """True if only a boot flag would show its cost."""
        return self.is_paid and not re.search(_FIXED, self.status)


def _is_on(file: str, status: str, machine_state: Mapping[str, str]) -> bool:
    """By the settings that the file reports on. Where none can be switched, there is only the kernel's first word."""
    states = {
        machine_state[f"default.{name}"]
        for name, definitions in everywhere().items()
        if f"default.{name}" in machine_state
        and any(definition.flaw == file or definition.reads == f"flaw:{file}" for definition in definitions)
    }
    return bool(states - _UNPAID_STATES) if states else "Mitigation" in status and "via prctl" not in status


def _flaw(file: str, status: str, machine_state: Mapping[str, str]) -> Flaw:
    name, paid_by = _FLAWS.get(file, (file, ""))
    other = next((work for pattern, work in _PAID_OTHERWISE.items() if re.search(pattern, status)), None)
    return Flaw(file, name, other or paid_by, status, other != "" and _is_on(file, status, machine_state))


def flaws_in(machine_state: Mapping[str, str]) -> list[Flaw]:
    return [
        _flaw(fact.removeprefix(FACT_PREFIX), status, machine_state)
        for fact, status in machine_state.items()
        if fact.startswith(FACT_PREFIX)
    ]
