"""Splits what tells two configs apart into differences, and makes the settings of the mixtures between them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kerncost.model.differences import Difference, SettingChange
from kerncost.plan.resolve import Plan
from kerncost.plan.sections.configs import without_configs
from kerncost.plan.variants import config_table
from kerncost.settings import levels
from kerncost.settings.cmdline import parameter_name


def _is_for_kconfig(name: str) -> bool:
    return name == levels.KCONFIG_FILE or name.startswith("kconfig.")


def with_kconfig_of(settings: levels.Settings, other: levels.Settings) -> dict[str, str]:
    """Returns the settings with the other's Kconfig settings in place of their own."""
    kept = {name: value for name, value in settings.items() if not _is_for_kconfig(name)}
    return kept | {name: value for name, value in other.items() if _is_for_kconfig(name)}


def _is_cmdline(name: str) -> bool:
    return levels.without_prefix(name) == "cmdline"


def _flags_by_parameter(line: str) -> dict[str, str]:
    flags: dict[str, list[str]] = {}
    for flag in line.split():
        flags.setdefault(parameter_name(flag), []).append(flag)
    return {parameter: " ".join(repeats) for parameter, repeats in flags.items()}


def _differing(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Returns the keys whose values differ, those that `after` lacks first."""
    return [key for key in before if key not in after] + [key for key in after if before.get(key) != after[key]]


def setting_changes(baseline: levels.Settings, other: levels.Settings) -> Iterator[SettingChange]:
    """Yields what differs apart from Kconfig: one change for each setting, and for each parameter of a command line."""
    for name in _differing(baseline, other):
        if _is_cmdline(name):
            before, after = (_flags_by_parameter(settings.get(name, "")) for settings in (baseline, other))
            yield from (SettingChange(name, before.get(key), after.get(key)) for key in _differing(before, after))
        elif not _is_for_kconfig(name):
            yield SettingChange(name, baseline.get(name), other.get(name))


def with_changes(values: Mapping[str, str], changes: Iterable[SettingChange]) -> dict[str, str]:
    """Returns the values after these changes."""
    changed = {**values, **{change.setting: change.after for change in changes}}
    return {name: value for name, value in changed.items() if value is not None}


def _mixed_cmdline(baseline: str, other: str, changes: Iterable[SettingChange]) -> str:
    """Returns the baseline's flags, with the other's for the changed parameters. Each side's keep their order."""
    before, after = _flags_by_parameter(baseline), _flags_by_parameter(other)
    changed = {parameter_name((change.after or change.before or "").split()[0]) for change in changes}
    unchanged = set(_differing(before, after)) - changed
    flags = [flag for flag in baseline.split() if parameter_name(flag) in unchanged]
    return " ".join(flags + [flag for flag in other.split() if parameter_name(flag) not in unchanged])


def mixed_settings(
    baseline: levels.Settings, other: levels.Settings, changes: Sequence[SettingChange]
) -> dict[str, str]:
    """Returns the baseline's settings with some of their `setting_changes`."""
    settings = with_changes(baseline, changes)
    for name in {change.setting for change in changes if _is_cmdline(change.setting)}:
        of_this_line = (change for change in changes if change.setting == name)
        settings[name] = _mixed_cmdline(baseline.get(name, ""), other.get(name, ""), of_this_line)
        if not settings[name]:
            del settings[name]
    return settings


def document_with_configs(plan: Plan, configs: Mapping[str, levels.Settings]) -> dict[str, Any]:
    """Returns the plan's document with these configs in place of its own, for one round. The first is the baseline."""
    tables = {name: config_table(settings) for name, settings in configs.items()}
    return without_configs(plan.document) | {"configs": tables, "stop": {"rounds": 1}}


@dataclass(frozen=True)
class Mixtures:
    """The configs from a baseline to another config. Each has one more of their differences than the one before."""

    baseline: levels.Settings
    other: levels.Settings
    differences: Sequence[Difference]
    # The whole .config from which the differences in Kconfig start.
    kconfig: Mapping[str, str]

    def _changes(self, count: int, *, in_kconfig: bool) -> list[SettingChange]:
        changes = (change for difference in self.differences[:count] for change in difference)
        return [change for change in changes if change.is_kconfig == in_kconfig]

    def own_kconfig(self, count: int) -> dict[str, str] | None:
        """Returns the whole .config of a mixture; None if it has that of the baseline or of the other config."""
        changes = self._changes(count, in_kconfig=True)
        is_between = 0 < len(changes) < len(self._changes(len(self.differences), in_kconfig=True))
        return with_changes(self.kconfig, changes) if is_between else None

    def settings(self, count: int) -> levels.Settings:
        """Returns the settings of the mixture with the first `count` differences, apart from its `own_kconfig`."""
        if count == len(self.differences):
            return self.other
        settings = mixed_settings(self.baseline, self.other, self._changes(count, in_kconfig=False))
        if self.own_kconfig(count):
            return with_kconfig_of(settings, {})
        return with_kconfig_of(settings, self.other) if self._changes(count, in_kconfig=True) else settings
