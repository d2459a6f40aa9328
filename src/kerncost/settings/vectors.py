"""Linux's attack vectors: parses values such as `auto,no_user_kernel`, and knows which mitigations each keeps on.

This follows kernel/cpu.c and arch/x86/kernel/cpu/bugs.c of Linux 7.3.
"""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from kerncost.errors import suggestion

FIRST_RELEASE = (6, 17)
REQUIREMENT = "attack vectors need Linux {}.{} or later on x86".format(*FIRST_RELEASE)

# In the kernel's order. The first half of a name is the attacker, and the second the victim.
VECTORS = ("user_kernel", "user_user", "guest_host", "guest_guest", "cross_thread")
_FROM_USER = frozenset({"user_kernel", "user_user"})
FROM_GUEST = frozenset({"guest_host", "guest_guest"})
_AGAINST_KERNEL = frozenset({"user_kernel", "guest_host"})
_AGAINST_PEER = frozenset({"user_user", "guest_guest"})


@dataclass(frozen=True)
class MitigationMode:
    """A value that the kernel gives a mitigation if at least one vector of every set in `kept_by` is kept."""

    value: str
    kept_by: Sequence[Set[str]]
    # A pattern for what some CPUs read in this mode, though the setting's value does not accept it.
    also_shows: str = ""


# The modes of each mitigation. It gets the first that the kept vectors call for, and with none it is off.
MODES: Mapping[str, Sequence[MitigationMode]] = {
    **{name: [MitigationMode("on", [{"user_kernel"}])] for name in ("pti", "spectre_v1")},
    **{name: [MitigationMode("on", [_AGAINST_KERNEL])] for name in ("spectre_v2", "retbleed", "its", "l1tf")},
    **{
        name: [MitigationMode("on", [_AGAINST_KERNEL | _AGAINST_PEER])]
        for name in ("mds", "taa", "mmio", "rfds", "srbds")
    },
    "gds": [MitigationMode("on", [set(VECTORS)])],
    "bhi": [
        MitigationMode("on", [{"user_kernel"}]),
        MitigationMode("vmexit", [{"guest_host"}], "BHI: (BHI_DIS_S|Retpoline)"),
    ],
    "srso": [
        MitigationMode("on", [_AGAINST_KERNEL]),
        MitigationMode("microcode", [_AGAINST_PEER], "^Vulnerable: No microcode"),
    ],
    "spectre_v2_user": [MitigationMode("prctl", [_AGAINST_PEER], "STIBP: always-on")],
    "ssbd": [MitigationMode("prctl", [{"user_user"}])],
    "tsa": [
        MitigationMode("on", [_FROM_USER, FROM_GUEST]),
        MitigationMode("user", [_FROM_USER]),
        MitigationMode("vm", [FROM_GUEST]),
    ],
    "vmscape": [MitigationMode("on", [{"guest_host"}])],
}
OFF = MitigationMode("off", [])
# A CPU on which the kernel picks this state by itself is safe from these vectors, so they keep nothing on.
HARMLESS: Mapping[tuple[str, str], Set[str]] = {
    ("srso", "ibpb-vmexit"): {"user_kernel"},
    ("srso", "microcode"): _AGAINST_KERNEL,
}


@dataclass(frozen=True)
class VectorChoice:
    """A value of `mitigations` that gives up some attack vectors. `kept` are those still defended against."""

    kept: frozenset[str]
    nosmt: bool

    def __str__(self) -> str:
        overall = "auto,nosmt" if self.nosmt else "auto"
        return ",".join([overall, *(f"no_{vector}" for vector in VECTORS if vector not in self.kept)])


def _split_value(text: str) -> tuple[str, list[str]]:
    """Splits a value into its overall mode, such as "auto,nosmt", and the words that follow."""
    if match := re.fullmatch(r"(auto,nosmt|auto|off|),(.*)", text):
        return match[1], match[2].split(",")
    return text, []


def parse(text: str) -> VectorChoice | None:
    """Returns the vectors that a value of `mitigations` chooses, or None for any other value, valid or not."""
    overall, words = _split_value(text)
    kept = frozenset(vector for vector in VECTORS if f"no_{vector}" not in words)
    has_unknown_word = len(kept) + len(set(words)) != len(VECTORS)
    if overall == "off" or not words or has_unknown_word:
        return None
    return VectorChoice(kept, overall == "auto,nosmt" and "cross_thread" in kept)


def syntax_error(text: str) -> str | None:
    """Says what the kernel would not understand in a value that is meant to name vectors, or returns None."""
    valid = [f"no_{vector}" for vector in VECTORS]
    if text.startswith("no_") and text.split(",")[0] in valid:
        return f"a vector cannot come first. Did you mean {'auto,' + text!r}?"
    overall, words = _split_value(text)
    if not words and ",no_" in text:
        return "attack vectors follow auto or auto,nosmt, as in auto,no_user_kernel."
    if words == ["nosmt"] and overall == "auto":
        return None
    for word in words:
        if word == "nosmt":
            return "nosmt must come straight after auto."
        if word not in valid:
            return f"{word!r} is not an attack vector. {suggestion(word, [*valid, 'nosmt'])}"
    return None


def mode_of(setting: str, kept: Set[str]) -> MitigationMode:
    """Returns the mode of a mitigation in `MODES`, given that the CPU has the flaw and no flag overrules it."""
    return next((mode for mode in MODES[setting] if all(kept & vectors for vectors in mode.kept_by)), OFF)


def parse_log_line(line: str) -> frozenset[str]:
    """Returns the vectors in a line of the boot log such as `user_kernel, guest_host, SMT mitigations: auto`."""
    named = frozenset(VECTORS) & set(line.split(", "))
    return named if line.endswith("SMT mitigations: off") else named | {"cross_thread"}
