"""Derives plans whose configs are builds of a [source]: for `try`, and for each run of a sweep or a bisection."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from kerncost.model.history import short_revision
from kerncost.plan.load import load_plan_file
from kerncost.plan.resolve import Plan
from kerncost.plan.sections.configs import without_configs
from kerncost.settings import levels

# The config of `try --each` that has all the patches, and is compared with the baseline.
WHOLE_SERIES = "whole series"


def _with_configs(document: Mapping[str, Any], configs: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a plan's document with these configs in place of its own. The first is the baseline."""
    return without_configs(document) | {"configs": configs}


def _with_a_config(document: dict[str, Any]) -> dict[str, Any]:
    """Returns the document of a plan with a [source], with one empty config if it has none."""
    if "source" not in document:
        raise ValueError("this plan has no [source] to build. `kerncost init source` writes one.")
    return document if {"factors", "configs"} & document.keys() else _with_configs(document, {"base": {}})


def load_for_history(path: Path, overrides: Mapping[str, object]) -> Plan:
    """Loads a plan that must have a [source], and need have no configs."""
    return load_plan_file(path, overrides, _with_a_config)


def config_table(settings: levels.Settings) -> dict[str, Any]:
    """Returns settings as a plan would write them."""
    table: dict[str, Any] = dict(settings)
    if "patches" in settings:
        table["patches"] = levels.patches_in(settings)
    return table


@dataclass(frozen=True)
class SeriesStep:
    """One config of `try`: its name, and how it differs from the plan's baseline."""

    name: str
    # None keeps the baseline's.
    revision: str | None
    patches: Sequence[str] = ()


def _with_steps(plan: Plan, steps: Sequence[SeriesStep], base_revision: str | None, **keys: Any) -> Plan:
    """Returns the plan with its baseline and one config for each step. `keys` are further top-level keys."""
    base = config_table(plan.baseline_config.settings)
    if base_revision:
        base["revision"] = base_revision
    configs = {"baseline" if steps[0].name == "base" else "base": base}
    for step in steps:
        configs[step.name] = dict(base)
        if step.revision:
            configs[step.name]["revision"] = step.revision
        if step.patches:
            configs[step.name]["patches"] = [*base.get("patches", ()), *step.patches]
    # One try follows another on the same baseline, whose links are then ready.
    source = {"reuse_layouts": True, **plan.document["source"]}
    return plan.with_document(_with_configs(plan.document, configs) | {"source": source} | keys)


def with_change(plan: Plan, patches: Sequence[str], revision: str | None, base_revision: str | None = None) -> Plan:
    """Returns the plan of `try`: its baseline, against the same with more patches or at another revision."""
    if patches:
        name = os.path.basename(patches[0]) if len(patches) == 1 else "patched"
    else:
        name = short_revision(revision or "")
    return _with_steps(plan, [SeriesStep(name, revision, patches)], base_revision)


def with_each_step(plan: Plan, steps: Sequence[SeriesStep], base_revision: str | None = None) -> Plan:
    """Returns the plan of `try --each`: every step against the one before, and the last against the baseline."""
    if len(steps) == 1:
        return _with_steps(plan, steps, base_revision)
    against = {step.name: before.name for before, step in pairwise(steps)}
    # Costs that are each too small to show, or to trip a gate, may add up. A config has one comparison, so the last
    # build gets a second config.
    return _with_steps(plan, [*steps, replace(steps[-1], name=WHOLE_SERIES)], base_revision, against=against)


def history_settings(plan: Plan) -> dict[str, str]:
    """Returns the settings under which every revision is measured: the baseline's."""
    return {name: value for name, value in plan.baseline_config.settings.items() if name != "revision"}


def with_revisions(plan: Plan, revisions: Mapping[str, str], reference: str, **keys: Any) -> Plan:
    """Returns the plan with one config for each revision, by name. `keys` replace top-level keys of the plan."""
    base = config_table(history_settings(plan))
    configs = {name: base | {"revision": revision} for name, revision in revisions.items()}
    # Every round gets a layout that no run has had.
    dropped = ("boots", "layout_seed", "reuse_layouts")
    source = {key: value for key, value in plan.document["source"].items() if key not in dropped}
    source["reference"] = reference
    return plan.with_document(_with_configs(plan.document, configs) | {"source": source} | keys)


def with_only_workload(plan: Plan, name: str) -> Plan:
    """Returns the plan without its other workloads."""
    index = [workload.name for workload in plan.workloads].index(name)
    return plan.with_document({**plan.document, "workloads": [plan.document["workloads"][index]]})


def with_pins(plan: Plan, revisions: Mapping[str, str], files: Mapping[str, str]) -> Plan:
    """Returns the plan with the revision behind each name, and a copy of each file, written into its [source]."""
    source = {**plan.document["source"], "pinned": {"revisions": dict(revisions), "files": dict(files)}}
    return plan.with_document({**plan.document, "source": source})
