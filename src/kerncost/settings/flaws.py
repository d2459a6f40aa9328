"""The CPU flaws that Linux reports on in sysfs, and which work pays for the mitigation of each."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kerncost.settings.definitions import all_definitions, first_matching

# In a machine's state, this starts the key of each file in /sys/devices/system/cpu/vulnerabilities.
VULNERABILITY_PREFIX = "vulnerability."

# By file: a short name, and the work that pays for the mitigation.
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
# Patterns of the statuses under which other work pays. "" means that the kernel does no work for the flaw.
_PAID_BY_STATUS = {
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
_WITHOUT_BOOT_FLAG = r"\(locked\)|^Mitigation: __user pointer sanitization$"
# States of a setting in which no process pays unless it asks to.
_UNPAID_STATES = {"off", "prctl", "seccomp"}


@dataclass(frozen=True)
class Flaw:
    """One CPU flaw as a machine reports it. `status` is the text of its `file` in sysfs."""

    file: str
    name: str
    # The work that its mitigation slows down.
    paid_by: str
    status: str
    # True if its mitigation does work that no process has asked for.
    is_paid: bool

    @property
    def affects_cpu(self) -> bool:
        """True unless the kernel says that this CPU does not have the flaw."""
        return self.status != "Not affected"

    @property
    def mitigated_by_boot(self) -> bool:
        """True if its mitigation has a cost that only a boot with another flag would show."""
        return self.is_paid and not re.search(_WITHOUT_BOOT_FLAG, self.status)


def _is_mitigated_for_all(file: str, status: str, machine_state: Mapping[str, str]) -> bool:
    """True if a setting for this flaw is on for every process. Without such a setting, the status decides."""
    keys = {
        f"default.{definition.name}"
        for definition in all_definitions()
        if definition.flaw == file or definition.reads == f"flaw:{file}"
    }
    if states := {machine_state[key] for key in keys if key in machine_state}:
        return not states <= _UNPAID_STATES
    return "Mitigation" in status and "via prctl" not in status


def _describe_flaw(file: str, status: str, machine_state: Mapping[str, str]) -> Flaw:
    name, usual_work = _FLAWS.get(file, (file, ""))
    other_work = first_matching(_PAID_BY_STATUS, status)
    is_paid = other_work != "" and _is_mitigated_for_all(file, status, machine_state)
    return Flaw(file, name, other_work or usual_work, status, is_paid)


def flaws_in(machine_state: Mapping[str, str]) -> list[Flaw]:
    """Returns the flaws that a machine's recorded state reports on, whether or not its CPU has them."""
    return [
        _describe_flaw(key.removeprefix(VULNERABILITY_PREFIX), status, machine_state)
        for key, status in machine_state.items()
        if key.startswith(VULNERABILITY_PREFIX)
    ]
