"""Plans whose configs are made from their [source]."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kerncost.errors import InputError
from kerncost.model.history import short_revision
from kerncost.plan.load import load
from kerncost.plan.resolve import Plan
from kerncost.plan.sections.source import with_configs
from kerncost.settings import levels


def _with_a_config(document: dict[str, Any]) -> dict[str, Any]:
    if "source" not in document:
        raise ValueError("this plan has no [source] to build. `kerncost init source` writes one.")
    return document if {"factors", "configs"} & document.keys() else with_configs(document, {"base": {}})


def load_for_history(path: Path, overrides: Mapping[str, object]) -> Plan:
    """The file need have no configs."""
    return load(path, overrides, _with_a_config)


def as_written(settings: levels.Settings) -> dict[str, Any]:
    """A config's table."""
    return {**settings} | ({"patches": levels.patches_in(settings)} if "patches" in settings else {})


def load_trial(
    path: Path,
    overrides: Mapping[str, object],
    patches: Sequence[str],
    revision: str | None,
    base_revision: str | None = None,
) -> Plan:
    """The file's baseline, at `base_revision` if given, and the same with more patches or at another revision."""
    if unknown := overrides.keys() - {"rounds", "budget", "precision", "margin", "seed", "size"}:
        raise InputError(f"there is no option {min(unknown)!r}")
    base = as_written(load_for_history(path, overrides).baseline_config.settings)
    if base_revision:
        base["revision"] = base_revision
    other = base | ({"revision": revision} if revision else {})
    other |= {"patches": [*base.get("patches", ()), *patches]} if patches else {}
    name = (
        os.path.basename(patches[0]) if len(patches) == 1 else "patched" if patches else short_revision(revision or "")
    )
    return load(
        path,
        overrides,
        lambda document: with_configs(document, {"base" + "line" * (name == "base"): base, name: other}),
    )
