"""The configs of a plan, from its factors or by name."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

from kerncost.errors import suggestion
from kerncost.model.runs import Config
from kerncost.plan.mistakes import KeyMistakeError, blaming
from kerncost.plan.schema import PlanTable, check_name
from kerncost.plan.sections.attribution import attribution_configs
from kerncost.settings.catalogue import normalise

# Every config of a round is a live process, with two descriptors in the agent.
MOST_CONFIGS = 256


def _flatten(table: Mapping[str, Any], key: str, prefix: str = "") -> dict[str, Any]:
    """TOML reads process.ssbd as a table in a table; a setting's name keeps the dots."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        is_table = isinstance(value, dict) and value
        inner = _flatten(value, key, f"{prefix}{name}.") if is_table else {prefix + name: value}
        if twice := inner.keys() & flat.keys():
            raise KeyMistakeError(f"{key}.{min(twice)}", "this setting is given twice.")
        flat |= inner
    return flat


def _named_config(name: str, table: Mapping[str, Any]) -> Config:
    settings = {}
    for setting, value in _flatten(table, f"configs.{name}").items():
        with blaming(f"configs.{name}.{setting}"):
            settings[setting] = normalise(setting, value)
    return Config(name, settings)


def _levels(setting: str, values: object) -> list[str]:
    if not isinstance(values, list) or not values:
        raise ValueError('a factor is a list of values, such as ["off", "on"].')
    levels = [normalise(setting, value) for value in values]
    for level in levels:
        check_name(f"{setting}={level}")
    if len(set(levels)) < len(levels):
        raise ValueError("a value is listed twice. For a control, write two [configs.NAME] alike.")
    return levels


def _factorial_configs(table: Mapping[str, Any]) -> list[Config]:
    factors = {}
    for setting, values in _flatten(table, "factors").items():
        with blaming(f"factors.{setting}"):
            factors[setting] = _levels(setting, values)
    if (count := math.prod(len(levels) for levels in factors.values())) > MOST_CONFIGS:
        raise KeyMistakeError("factors", f"these make {count:,} configs, and the limit is {MOST_CONFIGS}.")
    combinations = (dict(zip(factors, levels, strict=True)) for levels in product(*factors.values()))
    return [Config(",".join(f"{name}={level}" for name, level in each.items()), each) for each in combinations]


def without_configs(document: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if key not in ("factors", "configs", "attribute", "baseline")}


def configs_of(plan: PlanTable) -> tuple[Config, ...]:
    if plan.factors and plan.configs:
        raise KeyMistakeError("configs", "a plan has [factors] or [configs.NAME], not both.")
    if plan.attribute and (plan.factors or plan.configs):
        raise KeyMistakeError("attribute", "this makes the configs, so it goes with neither [factors] nor [configs].")
    if plan.factors or plan.attribute:
        configs = _factorial_configs(plan.factors) if plan.factors else attribution_configs(plan.attribute)
    else:
        configs = [_named_config(name, table) for name, table in plan.configs.items()]
    key = "factors" if plan.factors else "attribute" if plan.attribute else "configs"
    if plan.source and not configs:
        raise KeyMistakeError(
            key,
            "this plan has none. `kerncost try`, `sweep` and `bisect` make them from its [source]; `run` needs some.",
        )
    # One build alone still tells how much its boots and layouts vary.
    if not (1 if plan.source else 2) <= len(configs) <= MOST_CONFIGS:
        raise KeyMistakeError(
            key,
            f"a plan compares from 2 to {MOST_CONFIGS} configs, and this one has {len(configs)}. "
            'Write [factors] with process.ssbd = ["off", "on"], or several [configs.NAME] tables.',
        )
    if len({config.name for config in configs}) < len(configs):
        raise KeyMistakeError(key, "two combinations get the same name. Name them under [configs.NAME].")
    return tuple(configs)


def baseline_of(plan: PlanTable, configs: tuple[Config, ...]) -> str:
    names = [config.name for config in configs]
    if plan.baseline is not None and plan.baseline not in names:
        raise KeyMistakeError("baseline", f"no config is named {plan.baseline!r}. {suggestion(plan.baseline, names)}")
    return plan.baseline or names[0]
