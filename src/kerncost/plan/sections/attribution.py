"""Makes the configs of a plan with [attribute], which finds what each group of mitigations costs."""

from collections.abc import Mapping, Sequence

from kerncost.model.runs import Config
from kerncost.plan.mistakes import PlanKeyError, errors_at_key
from kerncost.settings import levels
from kerncost.settings.definitions import DEFAULT, definitions_by_name
from kerncost.settings.validation import normalise_setting


def _value_when_on(setting: str) -> str:
    # "default" keeps the very mode that the machine uses.
    return DEFAULT if levels.without_prefix(setting) in definitions_by_name() else "on"


def _settings_with(groups_on: frozenset[str], groups: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Returns the settings in which these groups are on, and all the others off."""
    return {
        setting: normalise_setting(setting, _value_when_on(setting) if group in groups_on else "off")
        for group, settings in groups.items()
        for setting in settings
    }


def attribution_configs(groups: Mapping[str, Sequence[str]]) -> list[Config]:
    """Returns the configs with all groups off, with all on, with each group alone, and with each left out.

    With one or two groups some of these are the same, and appear once.
    """
    members = [setting for settings in groups.values() for setting in settings]
    if len(set(members)) < len(members) or not all(groups.values()):
        raise PlanKeyError("attribute", "every group needs a setting, and no setting can be in two.")
    all_groups = frozenset(groups)
    names = {frozenset[str](): "all off", all_groups: "all on"}
    for group in groups:
        names.setdefault(frozenset([group]), f"only {group}")
    for group in groups:
        names.setdefault(all_groups - {group}, f"all but {group}")
    with errors_at_key("attribute"):
        return [Config(name, _settings_with(groups_on, groups)) for groups_on, name in names.items()]
