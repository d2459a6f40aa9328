"""A machine's system-wide settings, judged against its default boot."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kerncost.errors import suggestion
from kerncost.model.targets import CustomSetting
from kerncost.settings import cmdline, vectors
from kerncost.settings.definitions import DEFAULT, Definition, Scope, Value, catalogue_for
from kerncost.settings.facts import CMDLINE as CMDLINE
from kerncost.settings.facts import RELEASE, read_facts
from kerncost.settings.host import Host
from kerncost.settings.levels import EVIDENCE, UNVERIFIED, Settings
from kerncost.settings.summary import VECTOR_LOG, MitigationsSetting, predates_vectors, too_old

_MOOT_FLAWS = {
    "^Not affected": "this CPU is not affected",
    "^Unknown": "the kernel cannot tell its state here, and does not switch it",
}
# The fact behind each family of settings that take any name.
_FAMILIES = {"sysctl": "sysctl:{}", "sysfs": "{}", "tunable": "sysctl:{}"}


@dataclass(frozen=True)
class BootRequest:
    """What one boot gets beyond the default."""

    flags: tuple[str, ...]
    # Parameters of the default command line that would contradict the flags.
    dropped: tuple[str, ...]
    tunables: Mapping[str, str]
    kernel: str | None


def _facts_behind(definition: Definition) -> tuple[str, ...]:
    flaw = f"flaw:{definition.flaw}" if definition.follows_flaw else ""
    return definition.reads, definition.needs.get("fact", ""), definition.only_with, flaw


def _holds(definition: Definition, facts: Mapping[str, str]) -> bool:
    if definition.only_with and facts.get(definition.only_with) != "yes":
        return False
    return definition.reads in facts and bool(re.search(definition.when, facts[definition.reads]))


class System:
    def __init__(
        self, os: str, architecture: str, usual: Mapping[str, str], customs: Mapping[str, CustomSetting]
    ) -> None:
        """`usual` has the facts of the default boot."""
        self.os, self.architecture, self.usual, self.customs = os, architecture, usual, customs
        self._catalogue = catalogue_for(os, architecture)
        self.definitions: dict[str, Definition] = {}
        for definition in self._catalogue.definitions:
            self.definitions.setdefault(definition.name, definition)
        for definition in reversed(self._catalogue.definitions):
            if _holds(definition, usual):
                self.definitions[definition.name] = definition
        self._mitigations = [found for name, found in self.definitions.items() if found.exposes and not self.moot(name)]
        self._summary = MitigationsSetting(self._mitigations, usual)

    @classmethod
    def of(cls, host: Host, customs: Mapping[str, CustomSetting]) -> "System":
        """From a host in its default state."""
        definitions = catalogue_for(host.os, host.architecture).definitions
        facts = [fact for definition in definitions for fact in _facts_behind(definition)]
        may_have_vectors = (host.os, host.architecture) == ("Linux", "x86_64")
        usual = read_facts(host, [*facts, RELEASE] if may_have_vectors else facts) | host.read([CMDLINE])
        if predates_vectors(usual):
            usual |= read_facts(host, [VECTOR_LOG])
        return cls(host.os, host.architecture, usual, customs)

    def definition(self, name: str) -> Definition | None:
        family, _, rest = name.partition(".")
        if family in _FAMILIES:
            fact, is_tunable = _FAMILIES[family].format(rest), family == "tunable"
            return Definition(
                name=name, title=name, reads=fact, control=fact * (not is_tunable), tunable=rest * is_tunable
            )
        return self.definitions.get(name)

    def value(self, name: str, wanted: str) -> Value | None:
        if name in self.definitions:
            return self.definitions[name].value(wanted)
        return Value(f"^{re.escape(wanted)}$", text=wanted)

    def scope(self, name: str) -> Scope:
        definition = self.definition(name)
        return definition.scope if definition else "runtime" if name.startswith("custom.") else "boot"

    def _vector_mistake(self, name: str, wanted: str, config: Settings) -> str | None:
        if not vectors.parse(self._asked({name: wanted}).get("mitigations", "")):
            return None
        if self.architecture != "x86_64":
            return f"{vectors.REQUIREMENT}; {self.architecture} has none. Switch the mitigations one by one instead"
        # A config's own kernel is judged once it runs.
        return too_old(self.usual) if predates_vectors(self.usual) and "kernel" not in config else None

    def mistake(self, name: str, wanted: str, config: Settings | None = None) -> str | None:
        """What is wrong with a setting on this system, whatever its CPU. `config` has all the settings beside it."""
        family, is_linux = name.partition(".")[0], self.os == "Linux"
        if is_linux and (mistake := self._vector_mistake(name, wanted, config or {})):
            return mistake
        if family in ("cmdline", "sysfs") and not is_linux:
            return f"{self.os} has no {family}. Use tunable.NAME or sysctl.NAME"
        if family == "tunable" and self.os not in ("FreeBSD", "DragonFly"):
            return f"{self.os} has no loader tunables"
        if name == "cmdline":
            return cmdline.useless_flag(wanted, self._catalogue)
        if family in (*_FAMILIES, "custom", "kernel"):
            return None
        if name not in self.definitions:
            return f"{self.os} on {self.architecture} has no such setting. {suggestion(name, self.definitions)[:-1]}"
        if wanted != DEFAULT and not self.value(name, wanted):
            valid = self.definitions[name].words or self.definitions[name].values
            return f"this kernel does not take {wanted!r}. It takes: {', '.join(valid)}"
        return None

    def moot(self, name: str) -> str | None:
        """Why a setting cannot matter on this machine."""
        definition = self.definitions.get(name)
        if not definition or definition.sums_up:
            return None
        reading = self.usual.get(definition.reads)
        flaw = self.usual.get(f"flaw:{definition.flaw}") if definition.follows_flaw else reading
        for pattern, reason in _MOOT_FLAWS.items():
            if flaw and re.search(pattern, flaw):
                return reason
        if reading is None:
            return "this machine or kernel does not have it"
        if definition.needs and self.usual.get(definition.needs["fact"]) != "yes":
            # A flag such as nopcid takes away the very feature that it needs.
            has_flag = any(flag in definition.flags for flag in self.usual.get(CMDLINE, "").split())
            if not (has_flag and definition.needs["fact"] == definition.reads):
                return definition.needs["or_else"]
        return next((reason for pattern, reason in definition.moot.items() if re.search(pattern, reading)), None)

    def why_not_applicable(self, settings: Settings, baseline: Settings) -> str | None:
        for name in sorted(settings.keys() | baseline.keys()):
            if settings.get(name) != baseline.get(name) and (reason := self.moot(name)):
                return f"{name} cannot matter here: {reason}"
        return None

    def states(self, facts: Mapping[str, str]) -> dict[str, str]:
        """Of all the settings that can matter here."""
        states = {
            name: each.state(facts[each.reads])
            for name, each in self.definitions.items()
            if each.reads in facts and not self.moot(name)
        }
        if "mitigations" in self.definitions:
            states["mitigations"] = self._summary.state(facts)
        return states

    def current_facts(self, host: Host) -> dict[str, str]:
        return read_facts(host, (each.reads for each in self.definitions.values() if not self.moot(each.name)))

    def active_groups(self) -> dict[str, list[str]]:
        """The mitigations that every process pays for in the default boot, in groups that can be switched apart."""
        groups: dict[str, list[str]] = {}
        for mitigation in self._mitigations:
            reading = self.usual[mitigation.reads]
            if mitigation.state(reading) not in ("off", *mitigation.opt_in):
                special = (group for pattern, group in mitigation.group_if.items() if re.search(pattern, reading))
                groups.setdefault(next(special, mitigation.group or mitigation.name), []).append(mitigation.name)
        return groups

    def boot_request(self, settings: Settings) -> BootRequest:
        flags, tunables, raw = [], dict[str, str](), settings.get("cmdline", "")
        # `mitigations` goes first, so that the others can overrule it.
        for name, wanted in sorted(settings.items(), key=lambda item: item[0] != "mitigations"):
            definition, value = self.definition(name), self.value(name, wanted)
            if definition and value and definition.scope == "boot" and wanted != DEFAULT and not self.moot(name):
                flags += value.flags.split()
                tunables |= {definition.tunable: value.text} if definition.tunable else {}
        asked = {name: wanted for name, wanted in settings.items() if self.scope(name) == "boot"}
        asked |= cmdline.promised(raw, self.definitions.values())[0]
        owners = [owner for name, owner in self.definitions.items() if asked.get(name, DEFAULT) != DEFAULT]
        summary = asked.get("mitigations", DEFAULT)
        owners += [owner for owner in self._summary.turned_off(summary) if owner.name not in asked]
        flags += self._summary.extra_flags(summary, asked)
        dropped = sorted({cmdline.parameter(flag) for owner in owners for flag in owner.flags})
        return BootRequest((*flags, *raw.split()), tuple(dropped), tunables, settings.get("kernel"))

    def _asked(self, settings: Settings) -> dict[str, str]:
        """The settings, and those that the flags of their `cmdline` stand for."""
        return cmdline.promised(settings.get("cmdline", ""), self.definitions.values())[0] | dict(settings)

    def _expectations(self, settings: Settings) -> dict[str, str]:
        asked = self._asked(settings)
        return {name: value for name, value in asked.items() if self.definition(name) and not self.moot(name)}

    def _unverifiable(self, settings: Settings) -> list[str]:
        """The flags of `cmdline` that may have an effect which is not read back."""
        raw = settings.get("cmdline", "")
        forcing = {flag for name, found in self.definitions.items() if self.moot(name) for flag in found.forcing_flags}
        return cmdline.promised(raw, self.definitions.values())[1] + [flag for flag in raw.split() if flag in forcing]

    def _mismatch(self, host: Host, name: str, wanted: str, reading: str | None, summary: str) -> str | None:
        """`summary` is the value of `mitigations` beside this setting."""
        definition = self.definition(name)
        assert definition
        if wanted == DEFAULT and name in self.definitions:
            wanted = definition.value_shown(self.usual[definition.reads])
            if reading is not None and definition.value_shown(reading) == wanted:
                return None
        elif reading is not None and (value := self.value(name, wanted)) and re.search(value.shows, reading):
            return None
        offers = read_facts(host, [definition.offers]).get(definition.offers)
        advice = [f"This machine offers: {offers}" if offers else definition.coupling]
        if wanted != "off" and definition in self._summary.turned_off(summary):
            advice.insert(0, self.definitions["mitigations"].coupling)
        found = "cannot be read" if reading is None else f"reads {reading!r}"
        return ". ".join(filter(None, [f"{name} should be {wanted} but {found}", *advice]))

    def _check_summary(
        self, host: Host, wanted: Settings, facts: Mapping[str, str], state: dict[str, str]
    ) -> str | None:
        summary, others = wanted["mitigations"], wanted.keys() & self.definitions.keys() - {"mitigations"}
        exempt = others | {covered for name in others for covered in self.definitions[name].covers}
        if not vectors.parse(summary):
            return self._summary.mismatch(summary, facts, exempt)
        facts = {**facts, **read_facts(host, [RELEASE, VECTOR_LOG])}
        if VECTOR_LOG in facts:
            state[EVIDENCE + "mitigations"] = facts[VECTOR_LOG]
        if not (problem := self._summary.mismatch(summary, facts, exempt)):
            state["mitigations"] = summary
        return problem

    def read_custom(self, host: Host, name: str) -> str | None:
        ok, text = host.shell(self.customs[name.removeprefix("custom.")].check)
        return " ".join(text.split()) if ok else None

    def verify(self, host: Host, settings: Settings, *, whole: bool = True) -> tuple[dict[str, str], str | None]:
        """The real state, and what is not in force. Unless `whole`, only what can change without a boot."""
        wanted = self._expectations(settings)
        summary = wanted.get("mitigations", DEFAULT)
        reads = {
            name: definition.reads
            for name in wanted
            if name != "mitigations"
            if (definition := self.definition(name)) and (whole or definition.scope == "runtime")
        }
        facts = self.current_facts(host) | host.read([CMDLINE]) if whole else {}
        facts |= read_facts(host, set(reads.values()) - facts.keys())
        state = self.states(facts) if whole else {}
        blind = self._unverifiable(settings)
        # Many tunables have no sysctl. Then the loader's environment proves delivery, and nothing more.
        for name in (name for name, fact in reads.items() if name.startswith("tunable.") and fact not in facts):
            facts[reads[name]] = host.shell('kenv -q "$NAME"', {"NAME": name.removeprefix("tunable.")}).text
            blind.append(name)
        state |= {UNVERIFIED: " ".join(blind)} if blind else {}
        problems = [self._mismatch(host, name, wanted[name], facts.get(fact), summary) for name, fact in reads.items()]
        for name, fact in reads.items():
            state |= {EVIDENCE * (name in self.definitions) + name: facts.get(fact, "")}
        for name in (name for name in settings if name.startswith("custom.")):
            state[name] = reading = self.read_custom(host, name) or ""
            if reading != settings[name]:
                problems.append(f"{name} should be {settings[name]} but its check gives {reading or 'nothing'}")
        if whole and "mitigations" in wanted:
            problems.append(self._check_summary(host, wanted, facts, state))
        if whole and self.os == "Linux":
            state[EVIDENCE + "cmdline"] = delivered = facts.get(CMDLINE, "")
            problems.append(self._lost_flag(settings, delivered))
        return state, next(filter(None, problems), None)

    def _lost_flag(self, settings: Settings, delivered: str) -> str | None:
        lost = [flag for flag in self.boot_request(settings).flags if flag not in delivered.split()]
        return f"the kernel's command line lacks {lost[0]}: {delivered}" if lost else None
