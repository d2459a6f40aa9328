"""The system-wide settings of one machine: which can matter, how to boot with them, and whether they are in force."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kerncost.errors import suggestion
from kerncost.model.targets import CustomSetting
from kerncost.settings import cmdline, vectors
from kerncost.settings.boot_secrets import without_boot_secrets
from kerncost.settings.definitions import DEFAULT, Scope, SettingDefinition, SettingValue, catalogue_for, first_matching
from kerncost.settings.facts import CMDLINE, RELEASE, Facts, read_facts
from kerncost.settings.host import Host
from kerncost.settings.levels import EVIDENCE_PREFIX, UNVERIFIED, Settings
from kerncost.settings.mitigations_setting import VECTOR_LOG, MitigationsSetting, describe_too_old, predates_vectors

# Texts in a flaw's file under which no mitigation of that flaw can matter, each with the reason.
_IRRELEVANT_FLAWS = {
    "^Not affected": "this CPU is not affected",
    "^Unknown": "the kernel cannot tell its state here, and does not switch it",
}
# Families of settings that are not in the catalogue, because the user names the sysctl or the file.
_FAMILIES = ("sysctl", "sysfs", "tunable")


@dataclass(frozen=True)
class BootRequest:
    """How one boot differs from the default boot."""

    flags: tuple[str, ...]
    # Parameters of the default command line that would contradict the flags.
    dropped: tuple[str, ...]
    tunables: Mapping[str, str]
    kernel: str | None


def _facts_needed_by(definition: SettingDefinition) -> tuple[str, ...]:
    flaw = f"flaw:{definition.flaw}" if definition.follows_flaw else ""
    return definition.reads, definition.needs.get("fact", ""), definition.only_with, flaw


def _fits_machine(definition: SettingDefinition, facts: Facts) -> bool:
    if definition.only_with and facts.get(definition.only_with) != "yes":
        return False
    return definition.reads in facts and bool(re.search(definition.when, facts[definition.reads]))


class SystemSettings:
    """The system-wide settings of one machine, judged by `default_facts`: what it read in its default boot."""

    def __init__(self, os: str, architecture: str, default_facts: Facts, customs: Mapping[str, CustomSetting]) -> None:
        self.os = os
        self.architecture = architecture
        self.default_facts = default_facts
        self.customs = customs
        self._catalogue = catalogue_for(os, architecture)
        # Of several definitions with one name: the first that fits this machine, or else the first.
        self.definitions: dict[str, SettingDefinition] = {}
        for definition in self._catalogue.definitions:
            self.definitions.setdefault(definition.name, definition)
        for definition in reversed(self._catalogue.definitions):
            if _fits_machine(definition, default_facts):
                self.definitions[definition.name] = definition
        self._relevant = [definition for name, definition in self.definitions.items() if not self.why_irrelevant(name)]
        self._mitigations = [definition for definition in self._relevant if definition.exposes]
        self._mitigations_setting = MitigationsSetting(self._mitigations, default_facts)

    @classmethod
    def from_host(cls, host: Host, customs: Mapping[str, CustomSetting]) -> "SystemSettings":
        """Reads the facts of a host, which must be in its default state."""
        definitions = catalogue_for(host.os, host.architecture).definitions
        needed = [fact for definition in definitions for fact in _facts_needed_by(definition)]
        if (host.os, host.architecture) == ("Linux", "x86_64"):
            # The release tells whether the kernel has attack vectors.
            needed.append(RELEASE)
        facts = read_facts(host, needed) | host.read([CMDLINE])
        if predates_vectors(facts):
            facts |= read_facts(host, [VECTOR_LOG])
        return cls(host.os, host.architecture, facts, customs)

    def find_definition(self, name: str) -> SettingDefinition | None:
        """Returns a setting's definition: from the catalogue, or made for a sysctl, a file in sysfs or a tunable."""
        family, _, member = name.partition(".")
        if family not in _FAMILIES:
            return self.definitions.get(name)
        fact = member if family == "sysfs" else f"sysctl:{member}"
        if family == "tunable":
            return SettingDefinition(name=name, title=name, reads=fact, tunable=member)
        return SettingDefinition(name=name, title=name, reads=fact, control=fact)

    def find_value(self, name: str, wanted: str) -> SettingValue | None:
        """Returns how to ask for a setting's value and recognise it, or None if this system has no such value."""
        if name in self.definitions:
            return self.definitions[name].find_value(wanted)
        return SettingValue.literal(wanted)

    def scope(self, name: str) -> Scope:
        """Returns what changing a setting needs on this system."""
        if definition := self.find_definition(name):
            return definition.scope
        return "runtime" if name.startswith("custom.") else "boot"

    def _settings_in_cmdline(self, settings: Settings) -> dict[str, str]:
        """Returns the settings that the flags in a config's `cmdline` stand for."""
        return cmdline.interpret_flags(settings.get("cmdline", ""), self.definitions.values())[0]

    def _why_no_vectors(self, name: str, wanted: str, config: Settings) -> str | None:
        """Says that a setting names attack vectors, which this kernel lacks; None if that is not so."""
        implied = self._settings_in_cmdline({name: wanted}) | {name: wanted}
        if not vectors.parse(implied.get("mitigations", "")):
            return None
        if self.architecture != "x86_64":
            return f"{vectors.REQUIREMENT}; {self.architecture} has none. Switch the mitigations one by one instead"
        # A config's own kernel is judged once it runs.
        if predates_vectors(self.default_facts) and "kernel" not in config:
            return describe_too_old(self.default_facts)
        return None

    def why_invalid(self, name: str, wanted: str, config: Settings | None = None) -> str | None:
        """Says why this system cannot have a setting, whatever its CPU; else None. `config` is the whole config."""
        family = name.partition(".")[0]
        if self.os == "Linux" and (problem := self._why_no_vectors(name, wanted, config or {})):
            return problem
        if family in ("cmdline", "sysfs") and self.os != "Linux":
            return f"{self.os} has no {family}. Use tunable.NAME or sysctl.NAME"
        if family == "tunable" and self.os not in ("FreeBSD", "DragonFly"):
            return f"{self.os} has no loader tunables"
        if name == "cmdline":
            return cmdline.describe_useless_flag(wanted, self._catalogue)
        if family in (*_FAMILIES, "custom", "kernel"):
            return None
        if name not in self.definitions:
            # The caller ends the sentence.
            return f"{self.os} on {self.architecture} has no such setting. {suggestion(name, self.definitions)[:-1]}"
        if wanted != DEFAULT and not self.find_value(name, wanted):
            valid = self.definitions[name].words or self.definitions[name].values
            return f"this kernel does not take {wanted!r}. It takes: {', '.join(valid)}"
        return None

    def why_irrelevant(self, name: str) -> str | None:
        """Says why a setting cannot matter on this machine, or returns None if it can."""
        definition = self.definitions.get(name)
        if not definition or definition.switches_others:
            return None
        reading = self.default_facts.get(definition.reads)
        flaw_status = self.default_facts.get(f"flaw:{definition.flaw}") if definition.follows_flaw else reading
        if reason := first_matching(_IRRELEVANT_FLAWS, flaw_status or ""):
            return reason
        if reading is None:
            return "this machine or kernel does not have it"
        if definition.needs and self.default_facts.get(definition.needs["fact"]) != "yes":
            # A flag such as nopcid in the default boot hides the very feature that the setting needs.
            has_flag = any(flag in definition.flags for flag in self.default_facts.get(CMDLINE, "").split())
            if not (has_flag and definition.needs["fact"] == definition.reads):
                return definition.needs["or_else"]
        return first_matching(definition.irrelevant_if, reading)

    def why_not_applicable(self, settings: Settings, baseline: Settings) -> str | None:
        """Says which difference between a config and the baseline cannot matter here; None if all can."""
        for name in sorted(settings.keys() | baseline.keys()):
            if settings.get(name) != baseline.get(name) and (reason := self.why_irrelevant(name)):
                return f"{name} cannot matter here: {reason}"
        return None

    def states(self, facts: Facts) -> dict[str, str]:
        """Returns the state that these facts show for each setting that can matter here."""
        states = {
            definition.name: definition.state(facts[definition.reads])
            for definition in self._relevant
            if definition.reads in facts
        }
        if "mitigations" in self.definitions:
            states["mitigations"] = self._mitigations_setting.state(facts)
        return states

    def active_groups(self) -> dict[str, list[str]]:
        """Returns the mitigations that every process pays for by default, in groups that can be switched apart."""
        groups: dict[str, list[str]] = {}
        for mitigation in self._mitigations:
            reading = self.default_facts[mitigation.reads]
            if mitigation.state(reading) not in ("off", *mitigation.opt_in):
                group = first_matching(mitigation.group_if, reading) or mitigation.group or mitigation.name
                groups.setdefault(group, []).append(mitigation.name)
        return groups

    def boot_request(self, settings: Settings) -> BootRequest:
        """Returns the flags, the tunables and the kernel with which a boot gets these settings."""
        flags: list[str] = []
        tunables: dict[str, str] = {}
        # `mitigations` goes first, so that the others can overrule it.
        for name, wanted in sorted(settings.items(), key=lambda setting: setting[0] != "mitigations"):
            definition = self.find_definition(name)
            value = self.find_value(name, wanted)
            is_left_alone = wanted == DEFAULT or self.why_irrelevant(name)
            if definition and value and definition.scope == "boot" and not is_left_alone:
                flags += value.flags.split()
                if definition.tunable:
                    tunables[definition.tunable] = value.text
        boot_settings = {name: wanted for name, wanted in settings.items() if self.scope(name) == "boot"}
        boot_settings |= self._settings_in_cmdline(settings)
        flags += self._mitigations_setting.extra_flags(boot_settings.get("mitigations", DEFAULT), boot_settings)
        flags += settings.get("cmdline", "").split()
        return BootRequest(tuple(flags), self._parameters_to_drop(boot_settings), tunables, settings.get("kernel"))

    def _parameters_to_drop(self, boot_settings: Settings) -> tuple[str, ...]:
        """Returns the kernel parameters that could contradict these settings from the default command line."""
        changed = [
            definition for name, definition in self.definitions.items() if boot_settings.get(name, DEFAULT) != DEFAULT
        ]
        turned_off = self._mitigations_setting.turned_off(boot_settings.get("mitigations", DEFAULT))
        changed += [mitigation for mitigation in turned_off if mitigation.name not in boot_settings]
        return tuple(sorted({cmdline.parameter_name(flag) for definition in changed for flag in definition.flags}))

    def read_custom(self, host: Host, name: str) -> str | None:
        """Returns what the check of a custom setting prints, or None if the check fails."""
        ok, output = host.shell(self.customs[name.removeprefix("custom.")].check)
        return " ".join(output.split()) if ok else None

    def verify(self, host: Host, settings: Settings, *, whole: bool = True) -> tuple[dict[str, str], str | None]:
        """Reads the real state back. Returns it, and why the first setting that is not in force is not, or None.

        Unless `whole`, it reads only those of the settings that can change without a boot.
        """
        expected = self._expected_values(settings)
        to_check = self._definitions_to_check(expected, with_boot_settings=whole)
        facts: dict[str, str] = {}
        if whole:
            facts = read_facts(host, [definition.reads for definition in self._relevant]) | host.read([CMDLINE])
        facts |= read_facts(host, {definition.reads for definition in to_check} - facts.keys())
        state = self.states(facts) if whole else {}

        unverified = self._unverifiable_flags(settings)
        for definition in to_check:
            # Many tunables have no sysctl. Then the loader's environment proves delivery, and nothing more.
            if definition.name.startswith("tunable.") and definition.reads not in facts:
                facts[definition.reads] = host.shell('kenv -q "$NAME"', {"NAME": definition.tunable}).text
                unverified.append(definition.name)
        if unverified:
            state[UNVERIFIED] = " ".join(unverified)

        problems = []
        for definition in to_check:
            key = EVIDENCE_PREFIX + definition.name if definition.name in self.definitions else definition.name
            state[key] = facts.get(definition.reads, "")
            problems.append(self._check_setting(host, definition, expected, facts.get(definition.reads)))
        customs = {name: wanted for name, wanted in settings.items() if name.startswith("custom.")}
        problems += [self._check_custom(host, name, wanted, state) for name, wanted in customs.items()]
        if whole and "mitigations" in expected:
            problems.append(self._check_mitigations(host, expected, facts, state))
        if whole and self.os == "Linux":
            state[EVIDENCE_PREFIX + "cmdline"] = facts.get(CMDLINE, "")
            problems.append(self._check_flags_arrived(settings, facts.get(CMDLINE, "")))
        return state, next(filter(None, problems), None)

    def _expected_values(self, settings: Settings) -> dict[str, str]:
        """Returns the values that must read back: the config's own, and those that its `cmdline` stands for."""
        implied = self._settings_in_cmdline(settings) | dict(settings)
        return {
            name: value
            for name, value in implied.items()
            if self.find_definition(name) and not self.why_irrelevant(name)
        }

    def _definitions_to_check(self, expected: Settings, *, with_boot_settings: bool) -> list[SettingDefinition]:
        """Returns the definitions of the settings that have a fact of their own, which `mitigations` has not."""
        definitions = filter(None, (self.find_definition(name) for name in expected if name != "mitigations"))
        return [definition for definition in definitions if with_boot_settings or definition.scope == "runtime"]

    def _unverifiable_flags(self, settings: Settings) -> list[str]:
        """Returns the flags of `cmdline` that may have an effect which is not read back."""
        line = settings.get("cmdline", "")
        _, unknown_flags = cmdline.interpret_flags(line, self.definitions.values())
        irrelevant = [definition for name, definition in self.definitions.items() if self.why_irrelevant(name)]
        forcing = {flag for definition in irrelevant for flag in definition.forcing_flags}
        return unknown_flags + [flag for flag in line.split() if flag in forcing]

    def _check_setting(
        self, host: Host, definition: SettingDefinition, expected: Settings, reading: str | None
    ) -> str | None:
        """Says how a read-back differs from the expected value, with advice; None if it does not."""
        name = definition.name
        wanted = expected[name]
        if wanted == DEFAULT and name in self.definitions:
            wanted = definition.value_shown(self.default_facts[definition.reads])
            if reading is not None and definition.value_shown(reading) == wanted:
                return None
        elif reading is not None and (value := self.find_value(name, wanted)) and re.search(value.shows, reading):
            return None
        outcome = "cannot be read" if reading is None else f"reads {reading!r}"
        sentences = [f"{name} should be {wanted} but {outcome}"]
        if wanted != "off" and definition in self._mitigations_setting.turned_off(expected.get("mitigations", DEFAULT)):
            sentences.append(self.definitions["mitigations"].advice)
        if offered := read_facts(host, [definition.offers]).get(definition.offers):
            sentences.append(f"This machine offers: {offered}")
        elif definition.advice:
            sentences.append(definition.advice)
        return ". ".join(sentences)

    def _check_custom(self, host: Host, name: str, wanted: str, state: dict[str, str]) -> str | None:
        """Adds a custom setting's read-back to `state`, and says how it differs from `wanted`, if it does."""
        state[name] = self.read_custom(host, name) or ""
        if state[name] == wanted:
            return None
        return f"{name} should be {wanted} but its check gives {state[name] or 'nothing'}"

    def _check_mitigations(self, host: Host, expected: Settings, facts: Facts, state: dict[str, str]) -> str | None:
        """Says what contradicts the setting `mitigations`, if anything does. Adds its attack vectors to `state`."""
        wanted = expected["mitigations"]
        others = (expected.keys() & self.definitions.keys()) - {"mitigations"}
        exempt = others | {covered for name in others for covered in self.definitions[name].covers}
        if not vectors.parse(wanted):
            return self._mitigations_setting.why_not_in_force(wanted, facts, exempt)
        facts = {**facts, **read_facts(host, [RELEASE, VECTOR_LOG])}
        if VECTOR_LOG in facts:
            state[EVIDENCE_PREFIX + "mitigations"] = facts[VECTOR_LOG]
        problem = self._mitigations_setting.why_not_in_force(wanted, facts, exempt)
        if not problem:
            state["mitigations"] = wanted
        return problem

    def _check_flags_arrived(self, settings: Settings, real_cmdline: str) -> str | None:
        """Names a flag that the boot asked for and the kernel did not get, if there is one."""
        missing = [flag for flag in self.boot_request(settings).flags if flag not in real_cmdline.split()]
        return (
            without_boot_secrets(f"the kernel's command line lacks {missing[0]}: {real_cmdline}") if missing else None
        )
