"""The configs that a bill of the mitigations needs."""

from collections.abc import Mapping, Sequence

from kerncost.model.runs import Config
from kerncost.plan.mistakes import KeyMistakeError, blaming
from kerncost.settings import levels
from kerncost.settings.catalogue import normalise
from kerncost.settings.definitions import DEFAULT, everywhere


def _value(setting: str, is_on: bool) -> str:
    # "default" keeps the very mode that the machine uses.
    return normalise(setting, "off" if not is_on else DEFAULT if levels.bare(setting) in everywhere() else "on")


def attribution_configs(groups: Mapping[str, Sequence[str]]) -> list[Config]:
    """All off, all on, and each group alone and left out. With one or two groups, some of these are the same."""
    members = [setting for settings in groups.values() for setting in settings]
    if len(set(members)) < len(members) or not all(groups.values()):
        raise KeyMistakeError("attribute", "every group needs a setting, and no setting can be in two.")
    every = frozenset(groups)
    names = {frozenset[str](): "all off", every: "all on"}
    for group in groups:
        names.setdefault(frozenset([group]), f"only {group}")
    for group in groups:
        names.setdefault(every - {group}, f"all but {group}")
    with blaming("attribute"):
        return [
            Config(name, {setting: _value(setting, group in on) for group in groups for setting in groups[group]})
            for on, name in names.items()
        ]
