"""Makes a plan's configs from its [factors], its [configs.NAME] or its [attribute], and chooses the baseline."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

from kerncost.errors import suggestion
from kerncost.model.runs import Config
from kerncost.plan.mistakes import PlanKeyError, errors_at_key
from kerncost.plan.schema import PlanTable
from kerncost.plan.schema.values import check_name
from kerncost.plan.sections.attribution import ShareDesign, attribution_configs
from kerncost.settings.validation import normalise_setting

# Every config of a round is a live process, with two descriptors in the agent.
MAX_CONFIGS = 256


def _flatten(table: Mapping[str, Any], key: str, prefix: str = "") -> dict[str, Any]:
    """Returns a table's values by their dotted names, since TOML reads process.ssbd as a table in a table."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        is_table = isinstance(value, dict) and value
        entries = _flatten(value, key, f"{prefix}{name}.") if is_table else {prefix + name: value}
        if repeated := entries.keys() & flat.keys():
            raise PlanKeyError(f"{key}.{min(repeated)}", "this setting is given twice.")
        flat |= entries
    return flat


def _named_config(name: str, table: Mapping[str, Any]) -> Config:
    settings = {}
    for setting, value in _flatten(table, f"configs.{name}").items():
        with errors_at_key(f"configs.{name}.{setting}"):
            settings[setting] = normalise_setting(setting, value)
    return Config(name, settings)


def _factor_values(setting: str, written: object) -> list[str]:
    """Returns the checked values of one factor, each in its one spelling."""
    if not isinstance(written, list) or not written:
        raise ValueError('a factor is a list of values, such as ["off", "on"].')
    values = [normalise_setting(setting, value) for value in written]
    for value in values:
        check_name(f"{setting}={value}")
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice. To compare a config with itself, write two equal [configs.NAME].")
    return values


def _factorial_configs(table: Mapping[str, Any]) -> list[Config]:
    """Returns one config for every combination of the factors' values."""
    factors = {}
    for setting, written in _flatten(table, "factors").items():
        with errors_at_key(f"factors.{setting}"):
            factors[setting] = _factor_values(setting, written)
    if (count := math.prod(len(values) for values in factors.values())) > MAX_CONFIGS:
        raise PlanKeyError("factors", f"these make {count:,} configs, and the limit is {MAX_CONFIGS}.")
    configs = []
    for combination in product(*factors.values()):
        settings = dict(zip(factors, combination, strict=True))
        configs.append(Config(",".join(f"{name}={value}" for name, value in settings.items()), settings))
    return configs


def without_configs(document: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a plan's document without the keys that define its configs and its baseline."""
    keys = ("factors", "configs", "attribute", "shares", "advice", "baseline", "against")
    return {key: value for key, value in document.items() if key not in keys}


def resolve_shares(plan: PlanTable, seed: int) -> ShareDesign | None:
    """Returns the design of a plan that asks for shares; None for any other."""
    if not plan.shares:
        return None
    if not plan.attribute:
        raise PlanKeyError("shares", "this needs the groups. Name them under [attribute], or use `kerncost attribute`.")
    if plan.baseline not in (None, "all off"):
        raise PlanKeyError("baseline", 'shares are measured against "all off". Remove this key.')
    return ShareDesign(plan.attribute, seed)


def resolve_configs(plan: PlanTable, shares: ShareDesign | None) -> tuple[Config, ...]:
    """Returns the plan's configs, in the order in which it gives them."""
    if plan.factors and plan.configs:
        raise PlanKeyError("configs", "a plan has [factors] or [configs.NAME], not both.")
    if plan.attribute and (plan.factors or plan.configs):
        raise PlanKeyError("attribute", "this table makes the configs itself. Remove [factors] and [configs.NAME].")
    if plan.factors:
        key = "factors"
        configs = _factorial_configs(plan.factors)
    elif plan.attribute:
        key = "attribute"
        configs = shares.configs if shares else attribution_configs(plan.attribute)
    else:
        key = "configs"
        configs = [_named_config(name, table) for name, table in plan.configs.items()]
    if plan.source and not configs:
        raise PlanKeyError(
            key,
            "this plan has none. `kerncost try`, `sweep` and `bisect` make them from its [source]; `run` needs some.",
        )
    if not 1 <= len(configs) <= MAX_CONFIGS:
        raise PlanKeyError(
            key,
            f"a plan has from 1 to {MAX_CONFIGS} configs, and this one has {len(configs)}. "
            'Write [factors] with process.ssbd = ["off", "on"], or several [configs.NAME] tables.',
        )
    if len({config.name for config in configs}) < len(configs):
        raise PlanKeyError(key, "two combinations get the same name. Name them under [configs.NAME].")
    return tuple(configs)


def resolve_baseline(plan: PlanTable, configs: tuple[Config, ...]) -> str:
    """Returns the name of the config that the others are compared with: the plan's `baseline`, or else the first."""
    names = [config.name for config in configs]
    if plan.baseline is not None and plan.baseline not in names:
        raise PlanKeyError("baseline", f"no config is named {plan.baseline!r}. {suggestion(plan.baseline, names)}")
    return plan.baseline or names[0]


def check_against(plan: PlanTable, baseline: str) -> None:
    """Checks [against], which compares some configs with another one in place of the baseline."""
    names = list(plan.configs)
    for config, other in plan.against.items():
        if unknown := [name for name in (config, other) if name not in names]:
            raise PlanKeyError(
                "against", f"there is no [configs.NAME] named {unknown[0]!r}. {suggestion(unknown[0], names)}"
            )
        if config == baseline or names.index(other) >= names.index(config):
            raise PlanKeyError("against", f"{config!r} must not be the baseline, and must come after {other!r}.")
