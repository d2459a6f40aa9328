"""The plans that kerncost writes itself."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from kerncost.errors import InputError, suggestion
from kerncost.plan.load import load, overridden
from kerncost.plan.resolve import Plan, resolve
from kerncost.plan.sections.configs import without_configs
from kerncost.workloads.commands import CommandLine

# One for each place where a mitigation is paid, and a control.
DEFAULT_PROBES = ("getppid", "open_close", "pipe_processes", "store_forward", "indirect_calls", "user_loop")
DEFAULT_BUDGET = "30s"


def template(name: str) -> str:
    """The text of a commented plan."""
    folder = files("kerncost.plan").joinpath("templates")
    names = sorted(file.name.removesuffix(".toml") for file in folder.iterdir() if file.name.endswith(".toml"))
    if name not in names:
        raise InputError(f"there is no plan named {name!r}. {suggestion(name, names)}")
    text = folder.joinpath(f"{name}.toml").read_text("utf-8")
    return re.sub(r"# include: (\S+)\n", lambda match: folder.joinpath(f"{match[1]}.part").read_text("utf-8"), text)


def probe_tables(names: Sequence[str]) -> list[dict[str, Any]]:
    return [{"use": name} for name in names]


def command_table(command: CommandLine, options: Mapping[str, object]) -> dict[str, Any]:
    given = {key: value for key, value in options.items() if value is not None}
    # Primed, or the first trial alone would pay for cold caches.
    return {"command": command, "prime": "warmup" not in given} | given


def _without_configs(document: Mapping[str, Any]) -> dict[str, Any]:
    """A worker's configuration will do as well."""
    rest = {key: value for key, value in without_configs(document).items() if key not in ("worker", "schedules")}
    return {"workloads": probe_tables(DEFAULT_PROBES)} | rest


def load_for_its_target(path: Path, overrides: Mapping[str, object]) -> Plan:
    """The file need have no configs or workloads. The plan has two configs that change nothing."""
    return load(path, overrides, lambda document: _without_configs(document) | {"configs": {"a": {}, "b": {}}})


def load_to_look_at(path: Path) -> tuple[Plan, bool]:
    """The plan, and whether the file has configs of its own."""
    plan = load_for_its_target(path, {})
    has_configs = bool({"factors", "configs", "attribute"} & tomllib.loads(plan.text).keys())
    return load(path, {}) if has_configs else plan, has_configs


def load_attribution(
    path: Path, overrides: Mapping[str, object], find_groups: Callable[[Plan], Mapping[str, list[str]]]
) -> Plan:
    """The file's own [attribute] if it has one; else with the groups that its target is found to have."""

    def with_groups(document: dict[str, Any]) -> dict[str, Any]:
        groups = document.get("attribute") or find_groups(
            load_for_its_target(path, overrides).require_one_target("attribute")
        )
        return _without_configs(document) | {"attribute": groups}

    return load(path, overrides, with_groups)


def default_plan(switchable: Sequence[str], workloads: list[dict[str, Any]], overrides: Mapping[str, object]) -> Plan:
    """Each mitigation alone against none; or, with nothing to switch, the machine against itself."""
    none = {setting.removeprefix("process."): "off" for setting in switchable}
    configs: dict[str, Any] = {"unmitigated": {"process": none}}
    configs |= {name: {"process": none | {name: "on"}} for name in none}
    document = {
        "name": "mitigations" if switchable else "noise",
        "configs": configs if switchable else {"this machine": {}, "itself": {}},
        "workloads": workloads,
        "stop": {"budget": DEFAULT_BUDGET},
    }
    return resolve(overridden(document, overrides), source="command line", folder=Path.cwd())
