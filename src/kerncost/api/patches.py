"""The public function that makes the plan of `kerncost try`."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kerncost.errors import InputError
from kerncost.formats.text import printable_name, read_bytes, read_limited
from kerncost.model.history import Commit, short_revision
from kerncost.plan.load import require_known_overrides
from kerncost.plan.resolve import Plan
from kerncost.plan.sections.configs import MAX_CONFIGS
from kerncost.plan.variants import SeriesStep, load_for_history, with_change, with_each_step, with_pins
from kerncost.settings.levels import PATCH_SEPARATOR
from kerncost.source.pinned import UNCOMMITTED, PinnedSource, packed
from kerncost.source.series import FILE_LIMIT, Patch, PatchSeries, require_patches, series_in, series_in_folder

File = str | os.PathLike[str]
_STANDARD_INPUT = "-"
# The baseline and the whole series are configs too.
_MOST_STEPS = MAX_CONFIGS - 2


def _read_argument(argument: File) -> PatchSeries:
    if argument == _STANDARD_INPUT:
        return series_in(read_limited(sys.stdin.buffer, "stdin", FILE_LIMIT), "stdin")
    path = os.path.abspath(argument)
    if os.path.isdir(path):
        return require_patches(series_in_folder(Path(path)), path)
    return series_in(read_bytes(Path(path), FILE_LIMIT), path)


def _with_distinct_names(patches: Sequence[Patch], taken: Sequence[str]) -> list[Patch]:
    """Returns the patches under names that a plan can hold, and that no other patch or stored file has."""
    renamed, used = [], set(taken)
    for patch in patches:
        name = printable_name(patch.name).replace(PATCH_SEPARATOR, "+")
        while name in used:
            name += "'"
        used.add(name)
        renamed.append(replace(patch, name=name))
    return renamed


def _read_patches(arguments: Sequence[File], plan: Plan, on_warning: Callable[[str], None] | None) -> list[Patch]:
    if list(arguments).count(_STANDARD_INPUT) > 1:
        raise InputError("standard input can be read only once. Give one `-`.")
    whole = PatchSeries()
    for series in map(_read_argument, arguments):
        whole.patches += series.patches
        whole.warnings += series.warnings
    require_patches(whole, ", ".join("stdin" if name == _STANDARD_INPUT else os.fspath(name) for name in arguments))
    if on_warning:
        for warning in whole.warnings:
            on_warning(warning)
    assert plan.source
    return _with_distinct_names(whole.patches, list(plan.source.pinned.files))


def _with_copies(plan: Plan, patches: Sequence[Patch]) -> Plan:
    """Returns the plan with the patches written into it. Standard input or a pipe could not be read again."""
    assert plan.source
    pinned = plan.source.pinned
    return with_pins(plan, pinned.revisions, pinned.files | {patch.name: packed(patch.diff) for patch in patches})


def _ends_of(plan: Plan, revision: str | None) -> tuple[str | None, str | None]:
    """Returns the old and the new revision that --revision names. None stands for the plan's."""
    if not revision or ".." not in revision:
        return None, revision or None
    source = PinnedSource(plan)
    first, dots, second = re.split(r"(\.\.\.?)", revision, maxsplit=1)
    base = source.revision(first) if first else source.variant(plan.baseline_config.settings).revision
    if dots == "...":
        base = source.repository.merge_base(base, source.revision(second or "HEAD"))
    return base, second or "HEAD"


def _too_many_steps(count: int) -> InputError:
    return InputError(f"--each takes at most {_MOST_STEPS} patches, and these are {count:,}. Try `kerncost bisect`.")


def _commits_of_branch(plan: Plan, base_revision: str | None, revision: str) -> list[Commit]:
    """Returns the commits after the base, oldest first. Raises InputError unless each follows the one before."""
    source = PinnedSource(plan)
    base, tip = base_revision or source.variant(plan.baseline_config.settings).revision, source.revision(revision)
    if not source.repository.contains(tip, base):
        raise InputError(
            f"--each: {revision} does not descend from {short_revision(base)}. "
            f"To start from their merge base, give --revision ...{revision}"
        )
    commits = source.repository.between(base, tip)
    if len(commits) > _MOST_STEPS:
        raise _too_many_steps(len(commits))
    if merge := next((commit for commit in commits if len(commit.parents) > 1), None):
        raise InputError(f"--each needs a branch without merges, and {short_revision(merge.id)} is one. Rebase it.")
    return commits


def _steps(commits: Sequence[Commit], patches: Sequence[Patch], revision: str | None) -> list[SeriesStep]:
    """Returns a step for each commit and then for each patch, named as in "2/5 sched: do less"."""
    names = [patch.name for patch in patches]
    steps = [SeriesStep(commit.subject, commit.id) for commit in commits]
    steps += [SeriesStep(patch.title, revision, names[:count]) for count, patch in enumerate(patches, 1)]
    if not steps:
        raise InputError(f"--each: {revision} has no commits beyond the baseline")
    if len(steps) > _MOST_STEPS:
        raise _too_many_steps(len(steps))
    return [
        replace(step, name=printable_name(f"{number}/{len(steps)} {step.name}")) for number, step in enumerate(steps, 1)
    ]


def patch_plan(
    path: File,
    patches: Sequence[File] = (),
    *,
    revision: str | None = None,
    each: bool = False,
    on_warning: Callable[[str], None] | None = None,
    **overrides: Any,
) -> Plan:
    """Returns the plan of `kerncost try`. The other keywords are those of `load_plan`.

    Each of `patches` is a diff, a mail, an mbox, a folder, or "-" for standard input. They are read now, and kept in
    the plan. `on_warning` is told what was left out of a series, or seems to be missing from it.
    """
    require_known_overrides(overrides)
    plan = load_for_history(Path(path), overrides)
    if not patches and not revision:
        if each:
            raise InputError("--each needs a series: name its patches, or a branch with --revision main...topic")
        return with_change(plan, [UNCOMMITTED], None)
    series = _read_patches(patches, plan, on_warning) if patches else []
    if series:
        plan = _with_copies(plan, series)
    base_revision, revision = _ends_of(plan, revision)
    if not each:
        return with_change(plan, [patch.name for patch in series], revision, base_revision)
    commits = _commits_of_branch(plan, base_revision, revision) if revision else []
    return with_each_step(plan, _steps(commits, series, revision), base_revision)
