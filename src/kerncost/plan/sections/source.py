"""The [source] of a plan: what is built, and from what."""

import datetime
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kerncost.model.runs import Config
from kerncost.model.targets import Target
from kerncost.plan.mistakes import KeyMistakeError
from kerncost.plan.schema import PlanTable, SourceTable
from kerncost.plan.sections.configs import without_configs
from kerncost.plan.sections.targets import absolute
from kerncost.settings import levels

# The modes that give a new layout each time, and all that take a link of their own.
FRESH_LAYOUTS = ("reorder", "gap")
LAYOUTS = (*FRESH_LAYOUTS, "sort", "align")
_BSD = {"on": "target", "kernel": ".kerncost/out/kernel", "symbols": ".kerncost/out/kernel", "between": "reboot"}
_PRESETS: dict[str, dict[str, Any]] = {
    "linux": {"config": ["defconfig"], "kernel": ".kerncost/out", "symbols": "System.map", "between": "reorder"},
    "openbsd": _BSD | {"config": ["GENERIC.MP"], "between": "reorder"},
    "freebsd": _BSD | {"config": ["GENERIC"]},
    "dragonfly": _BSD | {"config": ["X86_64_GENERIC"]},
}


def with_dates_as_text(value: Any) -> Any:
    """TOML has dates, which may stand for revisions; the JSON in which a plan is stored has none."""
    if isinstance(value, Mapping):
        return {key: with_dates_as_text(each) for key, each in value.items()}
    if isinstance(value, list):
        return [with_dates_as_text(each) for each in value]
    return value.isoformat() if isinstance(value, datetime.date) else value


def with_configs(document: Mapping[str, Any], configs: Mapping[str, Any]) -> dict[str, Any]:
    """In place of its own. The first is the baseline."""
    return without_configs(document) | {"configs": configs}


def _check_recipe(source: SourceTable) -> None:
    if not source.build and not source.preset:
        raise KeyMistakeError("source", 'this needs build = "COMMAND", or a preset such as "linux".')
    if source.config and not source.preset:
        raise KeyMistakeError("source.config", "this key is for a preset.")
    if source.preset != "linux" and len(source.config) > 1:
        raise KeyMistakeError("source.config", "a BSD kernel has one configuration.")
    if source.between in LAYOUTS and not source.relink and source.preset not in ("linux", "openbsd"):
        raise KeyMistakeError("source.between", f'{source.between} takes relink = "COMMAND", which links a layout.')
    if source.boots > 1 and source.between not in FRESH_LAYOUTS:
        raise KeyMistakeError("source.boots", 'this counts the rounds on one layout, so it takes between = "reorder".')
    if source.outputs and source.kernel:
        raise KeyMistakeError("source.outputs", "this is for programs; of a kernel, `kernel` is kept.")
    if source.install and not source.releases:
        raise KeyMistakeError("source.install", "there are no [[source.releases]] to install.")


def _check_use(source: SourceTable, plan: PlanTable, configs: Sequence[Config], target: Target) -> None:
    named = {name for config in configs for name in config.settings}
    if source.preset != "linux" and (options := sorted(name for name in named if name.startswith("kconfig."))):
        raise KeyMistakeError(options[0], 'this takes preset = "linux" under [source].')
    written = plan.targets.get(target.name, plan.target)
    if source.kernel and ("kernel" in named or (written and "kernel" in written.model_fields_set)):
        raise KeyMistakeError("kernel", "[source] builds the kernel, so the plan cannot name another.")
    for number, table in enumerate(plan.workloads, 1) if not source.kernel else ():
        if table.use:
            raise KeyMistakeError(
                f"workloads[{number}].use",
                "[source] has no `kernel`, so it builds programs, and only a `command` can run those.",
            )
    if source.install and (target.kind != "ssh" or "install" not in target.allow):
        raise KeyMistakeError("source.install", 'this takes an ssh target with "install" in its `allow`.')


def source_of(plan: PlanTable, folder: Path, configs: Sequence[Config], target: Target) -> SourceTable | None:
    """With its preset's values, and absolute paths."""
    if not (given := plan.source):
        for name in (name for config in configs for name in levels.for_build(config.settings)):
            raise KeyMistakeError(name, "this takes a build, so the plan needs a [source] table.")
        return None
    usual = _PRESETS.get(given.preset or "", {"between": "reorder" if given.relink else "reboot"})
    chosen = {key: value for key, value in usual.items() if key not in given.model_fields_set}
    is_remote = given.module and ":" in given.repo
    chosen["repo"] = given.repo if is_remote else absolute(folder, given.repo)
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    chosen["workspace"] = absolute(folder, given.workspace or f"{cache}/kerncost/source")
    source = given.model_copy(update=chosen)
    _check_recipe(source)
    _check_use(source, plan, configs, target)
    return source
