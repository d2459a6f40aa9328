"""The setting `mitigations`, which has no file of its own: what it does to the others, and reading it back."""

import re
from collections.abc import Collection, Mapping, Sequence, Set

from kerncost.settings import cmdline, vectors
from kerncost.settings.definitions import DEFAULT, Definition
from kerncost.settings.facts import CMDLINE, RELEASE

# Every kernel that has attack vectors logs this, a backport too.
VECTOR_LOG = "line:mitigations: Enabled attack vectors: "
Facts = Mapping[str, str]


def predates_vectors(facts: Facts) -> bool:
    """True if the kernel's release is too old for attack vectors, and its log shows no backport."""
    numbers = re.match(r"(\d+)\.(\d+)", facts.get(RELEASE, ""))
    return bool(numbers and (int(numbers[1]), int(numbers[2])) < vectors.FIRST_RELEASE) and VECTOR_LOG not in facts


def too_old(facts: Facts) -> str:
    return f"{vectors.REQUIREMENT}, and this is {facts[RELEASE]}. Switch the mitigations one by one instead"


class MitigationsSetting:
    """What `mitigations` means on one machine."""

    def __init__(self, mitigations: Sequence[Definition], usual: Facts) -> None:
        """`mitigations` are those that can matter there, and `usual` has the facts of its default boot."""
        self._mitigations = [definition for definition in mitigations if not definition.outlives_mitigations_off]
        self._usual = usual
        self._usual_parameters = set(map(cmdline.parameter, usual.get(CMDLINE, "").split()))

    def state(self, facts: Facts) -> str:
        states = {self._state(definition, facts) for definition in self._mitigations}
        if states == {"off"}:
            return "off"
        given = cmdline.promised(facts.get(CMDLINE, ""), [])[0].get("mitigations")
        return given if given and not predates_vectors(self._usual) else "auto"

    @staticmethod
    def _state(definition: Definition, facts: Facts) -> str | None:
        return definition.value_shown(facts[definition.reads]) if definition.reads in facts else None

    def _has_own_flag(self, definition: Definition) -> bool:
        return not self._usual_parameters.isdisjoint(map(cmdline.parameter, definition.flags))

    def _mode(self, definition: Definition, kept: Set[str]) -> vectors.Mode | None:
        """None if the vectors do not decide it."""
        if definition.name not in vectors.MODES:
            return None
        if self._has_own_flag(definition):
            # The flag beats the vectors, and is taken out only if none of them needs the mitigation.
            return vectors.OFF if vectors.mode_of(definition.name, kept) is vectors.OFF else None
        harmless = vectors.HARMLESS.get((definition.name, self._state(definition, self._usual) or ""), set())
        return vectors.mode_of(definition.name, kept - harmless)

    def turned_off(self, wanted: str) -> list[Definition]:
        if choice := vectors.parse(wanted):
            return [found for found in self._mitigations if self._mode(found, choice.kept) is vectors.OFF]
        return self._mitigations if wanted == "off" else []

    def extra_flags(self, wanted: str, asked: Collection[str]) -> list[str]:
        """Flags that make every kernel with vectors do as its manual says."""
        choice, flags = vectors.parse(wanted), []
        if not choice or "guest_host" in choice.kept:
            return []
        # From 6.17 to early 7.3, BHI goes off with guest_host, though user_kernel needs it.
        is_immune = "BHI: Not affected" in self._usual.get("flaw:spectre_v2", "")
        is_decided = "bhi" in asked or "spectre_bhi" in self._usual_parameters
        if "user_kernel" in choice.kept and not is_immune and not is_decided:
            flags.append("spectre_bhi=on")
        # The first releases of 6.17 leave VMSCAPE out of the vectors.
        if "vmscape" not in asked and any(definition.name == "vmscape" for definition in self._mitigations):
            flags.append("vmscape=off")
        return flags

    def mismatch(self, wanted: str, facts: Facts, exempt: Collection[str]) -> str | None:
        """What is not as `wanted` implies. The `exempt` mitigations are decided by other settings."""
        left = [definition for definition in self._mitigations if definition.name not in exempt]
        if choice := vectors.parse(wanted):
            if problem := self._log_mismatch(choice, facts):
                return f"mitigations should be {wanted}, but {problem}"
            wrong = self._against_vectors(choice, facts, left)
        elif wanted == "off":
            wrong = [definition for definition in left if self._state(definition, facts) != "off"]
        elif wanted != DEFAULT and left and self.state(facts) == "off":
            wrong = left
        else:
            wrong = [found for found in left if self._state(found, facts) == "off" != self._state(found, self._usual)]
        if not wrong:
            return None
        problem = f"mitigations should be {wanted}, but {wrong[0].name} reads {self._state(wrong[0], facts)!r}"
        return f"{problem}. {wrong[0].coupling}" if wrong[0].coupling else problem

    def _log_mismatch(self, choice: vectors.VectorChoice, facts: Facts) -> str | None:
        if VECTOR_LOG not in facts:
            # The log may have been overwritten since a backport was seen in it.
            is_backport = VECTOR_LOG in self._usual and facts.get(RELEASE) == self._usual.get(RELEASE)
            return too_old(facts) if predates_vectors(facts) and not is_backport else None
        logged = vectors.logged_in(facts[VECTOR_LOG])
        # A kernel without KVM never has the guests' vectors.
        if logged not in (choice.kept, choice.kept - vectors.FROM_GUEST):
            return f"the kernel has these attack vectors on: {facts[VECTOR_LOG]}"
        return None

    def _against_vectors(
        self, choice: vectors.VectorChoice, facts: Facts, left: Sequence[Definition]
    ) -> list[Definition]:
        kept = vectors.logged_in(facts[VECTOR_LOG]) if VECTOR_LOG in facts else choice.kept
        modes = [(definition, mode) for definition in left if (mode := self._mode(definition, kept))]
        needed = [definition for definition, mode in modes if mode is not vectors.OFF]
        # Where the default boot has everything off, it does not tell what this CPU can have on.
        if VECTOR_LOG not in facts and needed and self.state(facts) == "off":
            return needed
        return [definition for definition, mode in modes if not self._is_in_mode(definition, mode, facts)]

    def _is_in_mode(self, definition: Definition, mode: vectors.Mode, facts: Facts) -> bool:
        reading = facts.get(definition.reads, "")
        if any(shows and re.search(shows, reading) for shows in (definition.values[mode.value].shows, mode.also_shows)):
            return True
        # What the CPU or the kernel's build does not have on by default, no vector turns on.
        is_usually_off = self._state(definition, facts) == "off" == self._state(definition, self._usual)
        is_forced = definition.name == "bhi" and "spectre_bhi=on" in facts.get(CMDLINE, "").split()
        return is_usually_off and not (is_forced and reading.startswith("Mitigation"))
