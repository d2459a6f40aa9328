"""Attack vectors: the words of `mitigations=auto,no_user_kernel`, and the mitigations that each keeps on.

After kernel/cpu.c and arch/x86/kernel/cpu/bugs.c of Linux 7.3.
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
_ON_KERNEL = frozenset({"user_kernel", "guest_host"})
_ON_PEER = frozenset({"user_user", "guest_guest"})


@dataclass(frozen=True)
class Mode:
    """A value that the kernel gives a mitigation, if each set in `kept_by` has a vector that is kept."""

    value: str
    kept_by: Sequence[Set[str]]
    # A pattern for what some CPUs read in this mode, though the setting's value does not accept it.
    also_shows: str = ""


# For each setting, the first of its modes that the vectors call for. With none, it is off.
MODES: Mapping[str, Sequence[Mode]] = {
    **{name: [Mode("on", [{"user_kernel"}])] for name in ("pti", "spectre_v1")},
    **{name: [Mode("on", [_ON_KERNEL])] for name in ("spectre_v2", "retbleed", "its", "l1tf")},
    **{name: [Mode("on", [_ON_KERNEL | _ON_PEER])] for name in ("mds", "taa", "mmio", "rfds", "srbds")},
    "gds": [Mode("on", [set(VECTORS)])],
    "bhi": [Mode("on", [{"user_kernel"}]), Mode("vmexit", [{"guest_host"}], "BHI: (BHI_DIS_S|Retpoline)")],
    "srso": [Mode("on", [_ON_KERNEL]), Mode("microcode", [_ON_PEER], "^Vulnerable: No microcode")],
    "spectre_v2_user": [Mode("prctl", [_ON_PEER], "STIBP: always-on")],
    "ssbd": [Mode("prctl", [{"user_user"}])],
    "tsa": [Mode("on", [_FROM_USER, FROM_GUEST]), Mode("user", [_FROM_USER]), Mode("vm", [FROM_GUEST])],
    "vmscape": [Mode("on", [{"guest_host"}])],
}
OFF = Mode("off", [])
# A CPU on which the kernel picks this state by itself is safe from these vectors, so they keep nothing on.
HARMLESS: Mapping[tuple[str, str], Set[str]] = {
    ("srso", "ibpb-vmexit"): {"user_kernel"},
    ("srso", "microcode"): _ON_KERNEL,
}


@dataclass(frozen=True)
class VectorChoice:
    """A value of `mitigations` that takes vectors away."""

    kept: frozenset[str]
    nosmt: bool

    def __str__(self) -> str:
        start = "auto,nosmt" if self.nosmt else "auto"
        return ",".join([start, *(f"no_{vector}" for vector in VECTORS if vector not in self.kept)])


def _split(text: str) -> tuple[str, list[str]]:
    """The part that holds for all vectors, and the words after it."""
    if match := re.fullmatch(r"(auto,nosmt|auto|off|),(.*)", text):
        return match[1], match[2].split(",")
    return text, []


def parse(text: str) -> VectorChoice | None:
    """None for any other value, valid or not."""
    start, words = _split(text)
    kept = frozenset(vector for vector in VECTORS if f"no_{vector}" not in words)
    if start == "off" or not words or len(kept) + len(set(words)) != len(VECTORS):
        return None
    return VectorChoice(kept, start == "auto,nosmt" and "cross_thread" in kept)


def mistake(text: str) -> str | None:
    """What the kernel would not understand in a value that is meant to name vectors."""
    valid = [f"no_{vector}" for vector in VECTORS]
    if text.startswith("no_") and text.split(",")[0] in valid:
        return f"a vector cannot come first. Did you mean {'auto,' + text!r}?"
    start, words = _split(text)
    if not words and ",no_" in text:
        return "vectors follow auto or auto,nosmt."
    if words == ["nosmt"] and start == "auto":
        return None
    for word in words:
        if word == "nosmt":
            return "nosmt must come straight after auto."
        if word not in valid:
            return f"{word!r} is no attack vector. {suggestion(word, [*valid, 'nosmt'])}"
    return None


def mode_of(setting: str, kept: Set[str]) -> Mode:
    """What the kernel makes of a mitigation in `MODES`, if the CPU has the flaw and no flag of its own is given."""
    return next((mode for mode in MODES[setting] if all(kept & vectors for vectors in mode.kept_by)), OFF)


def logged_in(line: str) -> frozenset[str]:
    """The vectors in the boot log's `user_kernel, guest_host, SMT mitigations: auto`."""
    named = frozenset(VECTORS) & set(line.split(", "))
    return named if line.endswith("SMT mitigations: off") else named | {"cross_thread"}
