"""Lists what differs between the baseline's kernel and each other kernel."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isclose

from kerncost.analysis.grouping import group_by
from kerncost.formats.kconfig import NOT_SET
from kerncost.model.findings import Dataset
from kerncost.model.kernels import UNREADABLE, Area, ConfigKernel, KernelChange, KernelDifference, NotCompared
from kerncost.settings import kernel_options
from kerncost.settings.boot_secrets import HIDDEN
from kerncost.settings.flaws import VULNERABILITY_PREFIX, flaws_in
from kerncost.settings.kernel_options import KnownCost

# By how much a default that is capped by the free memory may move, as a share of the larger value.
_MEMORY_TOLERANCE = 0.2
_UNMITIGATED = ("Not affected", "Vulnerable", "Unknown")


def _values_in(kernel: ConfigKernel, area: Area) -> Mapping[str, str]:
    values = kernel.record.values.get(area, {})
    if area is Area.KCONFIG:
        return {kernel_options.current_kconfig_name(name): value for name, value in values.items()}
    return values


def _are_close(old: str, new: str) -> bool:
    """True if two lists of sizes are about the same."""
    old_words, new_words = old.split(), new.split()
    if len(old_words) != len(new_words) or not all(word.isdecimal() for word in old_words + new_words):
        return False
    pairs = zip(map(int, old_words), map(int, new_words), strict=True)
    return all(isclose(old_size, new_size, rel_tol=_MEMORY_TOLERANCE) for old_size, new_size in pairs)


def _is_difference(area: Area, name: str, old: str | None, new: str | None) -> bool:
    if old == new or {old, new} == {None, UNREADABLE} or kernel_options.is_ignored(area, name):
        return False
    return not (old and new and kernel_options.is_capped_by_memory(area, name) and _are_close(old, new))


def _cost_of_mitigation(name: str, old: str | None, new: str | None) -> KnownCost | None:
    """Returns the work that pays for a mitigation; None if neither kernel mitigates the flaw."""
    for status in (new, old):
        if status and not status.startswith(_UNMITIGATED):
            (flaw,) = flaws_in({VULNERABILITY_PREFIX + name: status})
            return KnownCost(0, flaw.paid_by or "a CPU mitigation")
    return None


def _cost_of(area: Area, name: str, old: str | None, new: str | None) -> KnownCost | None:
    if area is Area.MITIGATIONS:
        return _cost_of_mitigation(name, old, new)
    # That a kernel has one more tunable says nothing of how the other behaves.
    if area in (Area.SYSCTL, Area.HUGE_PAGES) and {old, new} & {None, UNREADABLE}:
        return None
    return kernel_options.known_cost(area, name)


def _differences(baseline: ConfigKernel, other: ConfigKernel) -> tuple[KernelDifference, ...]:
    """Returns the differences: those known to cost, then other changed values, then what only one kernel has."""
    ranked = []
    for place, area in enumerate(Area):
        old_values, new_values = _values_in(baseline, area), _values_in(other, area)
        is_whole = area not in baseline.record.unread and area not in other.record.unread
        names = old_values.keys() | new_values.keys() if is_whole else old_values.keys() & new_values.keys()
        missing = NOT_SET if area is Area.KCONFIG else None
        for name in names:
            old, new = old_values.get(name, missing), new_values.get(name, missing)
            if _is_difference(area, name, old, new):
                cost = _cost_of(area, name, old, new)
                is_one_sided = not cost and area is not Area.CMDLINE and not (name in old_values and name in new_values)
                order = (not cost, is_one_sided, place, cost.rank if cost else 0, name)
                ranked.append((order, KernelDifference(area, name, (old, new), cost.text if cost else None)))
    return tuple(difference for _, difference in sorted(ranked, key=lambda pair: pair[0]))


def _not_compared(baseline: ConfigKernel, other: ConfigKernel) -> Iterator[NotCompared]:
    for area in Area:
        reasons = {side.config: side.record.unread[area] for side in (baseline, other) if area in side.record.unread}
        for reason, configs in group_by(reasons, reasons.__getitem__).items():
            in_part = area in baseline.record.values and area in other.record.values
            yield NotCompared(area, f"for {' and '.join(configs)}, {reason}", in_part)
        new_values = other.record.values.get(area, {})
        hidden = [
            name
            for name, value in baseline.record.values.get(area, {}).items()
            if HIDDEN in value and new_values.get(name) == value
        ]
        if hidden:
            yield NotCompared(area, f"what may be secret is left out of {', '.join(hidden)}", in_part=True)


def _change(baseline: ConfigKernel, other: ConfigKernel) -> KernelChange:
    return KernelChange(
        target=other.target,
        baseline=baseline.config,
        config=other.config,
        within=other.within,
        kernels=(baseline.identity, other.identity),
        differences=_differences(baseline, other),
        not_compared=tuple(_not_compared(baseline, other)),
    )


def kernel_pairs(dataset: Dataset) -> list[tuple[ConfigKernel, ConfigKernel]]:
    """Returns the baseline's kernel and a config's, wherever they are not the same."""
    # Of runs that are pooled, the first stands for all.
    by_config = group_by(dataset.kernels, lambda kernel: (kernel.target, kernel.within, kernel.config))
    pairs = []
    for (target, within, _), (kernel, *_) in by_config.items():
        baselines = by_config.get((target, within, dataset.baseline))
        if baselines and baselines[0].identity != kernel.identity:
            pairs.append((baselines[0], kernel))
    return pairs


def kernel_changes(dataset: Dataset) -> list[KernelChange]:
    """Returns the differences for each config whose kernel is not the baseline's."""
    parts = group_by(dataset.kernels, lambda kernel: (kernel.target, kernel.config))
    changes: list[KernelChange] = []
    all_changes = (_change(*pair) for pair in kernel_pairs(dataset))
    for key, members in group_by(all_changes, lambda change: (change.target, change.config)).items():
        for_whole_run = {replace(change, within=None) for change in members}
        # Between two runs, what holds within each of their configs is said once.
        is_uniform = len(for_whole_run) == 1 and len(members) == len({kernel.within for kernel in parts[key]})
        changes += for_whole_run if is_uniform else members
    return changes
