"""Checks a plan's [source], which says what is built and from what, and fills in its preset's values."""

import datetime
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kerncost.model.runs import Config
from kerncost.model.targets import Target
from kerncost.plan.mistakes import PlanKeyError
from kerncost.plan.schema import PlanTable, SourceTable
from kerncost.plan.sections.targets import absolute
from kerncost.settings import levels

# The values of `between` that give the kernel a new layout at each link.
RANDOM_LAYOUT_MODES = ("reorder", "gap")
# All the values of `between` that link the kernel again.
RELINKING_MODES = (*RANDOM_LAYOUT_MODES, "sort", "align")
_BSD_PRESET = {"on": "target", "kernel": ".kerncost/out/kernel", "symbols": ".kerncost/out/kernel", "between": "reboot"}
_PRESETS: dict[str, dict[str, Any]] = {
    "linux": {
        "config": ["defconfig"],
        "kernel": ".kerncost/out",
        "symbols": "System.map",
        "between": "reorder",
        "ccache": True,
    },
    "openbsd": _BSD_PRESET | {"config": ["GENERIC.MP"], "between": "reorder"},
    "freebsd": _BSD_PRESET | {"config": ["GENERIC"]},
    "dragonfly": _BSD_PRESET | {"config": ["X86_64_GENERIC"]},
}


def with_dates_as_text(value: Any) -> Any:
    """Returns a TOML value with its dates as ISO text. A date may name a revision, but JSON cannot store one."""
    if isinstance(value, Mapping):
        return {key: with_dates_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_dates_as_text(item) for item in value]
    return value.isoformat() if isinstance(value, datetime.date) else value


def _check_keys_agree(source: SourceTable) -> None:
    """Refuses keys of [source] that contradict one another, or that need another key."""
    if not source.build and not source.preset:
        raise PlanKeyError("source", 'this needs build = "COMMAND", or a preset such as "linux".')
    if source.config and not source.preset:
        raise PlanKeyError("source.config", 'this key is for a preset, such as preset = "linux".')
    if source.preset != "linux" and len(source.config) > 1:
        raise PlanKeyError("source.config", "a BSD kernel has one configuration.")
    if source.between in RELINKING_MODES and not source.relink and source.preset not in ("linux", "openbsd"):
        raise PlanKeyError("source.between", f'{source.between} needs relink = "COMMAND", which links a layout.')
    if source.boots > 1 and source.between not in RANDOM_LAYOUT_MODES:
        raise PlanKeyError("source.boots", 'this counts the rounds on one layout, so it needs between = "reorder".')
    if source.outputs and source.kernel:
        raise PlanKeyError("source.outputs", "this key is for programs. For a kernel, name its file in `kernel`.")
    if source.install and not source.releases:
        raise PlanKeyError("source.install", "there are no [[source.releases]] to install.")


def _check_fits_plan(source: SourceTable, plan: PlanTable, configs: Sequence[Config], target: Target) -> None:
    """Refuses configs, workloads or a target that do not go with what [source] builds."""
    settings = {name for config in configs for name in config.settings}
    kconfig_options = [name for name in settings if name.startswith(("kconfig.", levels.KCONFIG_FILE))]
    if kconfig_options and source.preset != "linux":
        raise PlanKeyError(min(kconfig_options), 'this needs preset = "linux" under [source].')
    if source.kernel:
        target_table = plan.targets.get(target.name, plan.target)
        if "kernel" in settings or (target_table and "kernel" in target_table.model_fields_set):
            raise PlanKeyError("kernel", "[source] builds the kernel, so the plan cannot name another.")
    else:
        for number, workload in enumerate(plan.workloads, 1):
            if workload.use:
                problem = "[source] has no `kernel`, so it builds programs, and only a `command` can run those."
                raise PlanKeyError(f"workloads[{number}].use", problem)
    if source.install and not (target.is_remote and "install" in target.allow):
        raise PlanKeyError("source.install", 'this needs an ssh target with "install" in its `allow`.')


def resolve_source(plan: PlanTable, folder: Path, configs: Sequence[Config], target: Target) -> SourceTable | None:
    """Returns the plan's [source] with its preset's values and absolute paths, or None if it has none."""
    written = plan.source
    if not written:
        if build_settings := [name for config in configs for name in levels.for_build(config.settings)]:
            raise PlanKeyError(build_settings[0], "this setting needs a build, so the plan needs a [source] table.")
        return None
    defaults = _PRESETS.get(written.preset or "", {"between": "reorder" if written.relink else "reboot"})
    updates = {key: value for key, value in defaults.items() if key not in written.model_fields_set}
    is_cvs_server = written.module and ":" in written.repo
    updates["repo"] = written.repo if is_cvs_server else absolute(folder, written.repo)
    cache_home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    updates["workspace"] = absolute(folder, written.workspace or f"{cache_home}/kerncost/source")
    source = written.model_copy(update=updates)
    _check_keys_agree(source)
    _check_fits_plan(source, plan, configs, target)
    return source
