"""The names of the kernels in a result, and the tables of what differs between them."""

from collections import Counter
from collections.abc import Sequence

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.grouping import group_by
from kerncost.formats.quantities import count_of
from kerncost.model.kernels import Area, KernelChange, KernelDifference, KernelIdentity
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.wording import join_with_and

_AREA_NAMES = {
    Area.MITIGATIONS: "mitigations",
    Area.CLOCKSOURCE: "clocksource",
    Area.HUGE_PAGES: "huge pages",
    Area.CMDLINE: "command line",
    Area.KCONFIG: "Kconfig",
    Area.SYSCTL: "sysctls",
}
# The word before a name that does not tell its area by itself.
_NAME_PREFIXES = {Area.MITIGATIONS: "mitigation", Area.CMDLINE: "boot flag", Area.SYSCTL: "sysctl"}
# A short table has all differences that are known to cost, and all others too if that makes no more rows than this.
_FEW_ROWS = 12
_FEWEST_SHARED_ITEMS = 3
_COST_LEGEND = "What a difference can affect is general knowledge; this result does not show which of them matters."


def _kernel_name(kernel: KernelIdentity, all_kernels: Sequence[KernelIdentity]) -> str:
    """Returns a kernel's name, with its build if another kernel has the same name."""
    if all(other == kernel or other.name != kernel.name for other in all_kernels):
        return kernel.name
    return f"{kernel.name} build {kernel.image[:8] or kernel.version}"


def _config_name(change: KernelChange, config: str) -> str:
    return f"{change.within} in {config}" if change.within else config


def _named_kernels(changes: Sequence[KernelChange]) -> tuple[str, str]:
    """Returns the baseline's kernel and the other ones, each with the configs that ran on it."""
    all_kernels = [kernel for change in changes for kernel in change.kernels]

    def named(configs_and_kernels: list[tuple[str, KernelIdentity]]) -> str:
        by_kernel = group_by(dict.fromkeys(configs_and_kernels), lambda pair: pair[1])
        return join_with_and(
            [
                f"{_kernel_name(kernel, all_kernels)} ({'; '.join(config for config, _ in pairs)})"
                for kernel, pairs in by_kernel.items()
            ]
        )

    return (
        named([(_config_name(change, change.baseline), change.kernels[0]) for change in changes]),
        named([(_config_name(change, change.config), change.kernels[1]) for change in changes]),
    )


def kernels_by_target(analysis: Analysis) -> dict[str, str]:
    """Returns a phrase that names all kernels, for each target on which the configs do not share one."""
    by_target = group_by(analysis.kernel_changes, lambda change: change.target)
    return {target: "{1} against {0}".format(*_named_kernels(changes)) for target, changes in by_target.items()}


def _name_of(difference: KernelDifference) -> str:
    if difference.area is Area.CLOCKSOURCE:
        return "clocksource"
    return f"{_NAME_PREFIXES.get(difference.area, '')} {difference.name}".strip()


def _values_of(difference: KernelDifference) -> list[str]:
    if difference.area is Area.CMDLINE:
        missing, empty = "(not given)", "(given)"
    else:
        missing, empty = "(not reported)" if difference.area is Area.MITIGATIONS else "(absent)", "(empty)"
    return [missing if value is None else value or empty for value in difference.values]


def _without_shared_items(old: str, new: str) -> list[str]:
    """Returns two long lists, such as spectre_v2's or CONFIG_LSM's, with "…" for the items that both have."""
    separator = "; " if "; " in old + new else ","
    old_items, new_items = (text.strip('"').split(separator) for text in (old, new))
    shared = set(old_items) & set(new_items)
    # If only the order differs, the items must stay.
    if len(shared) < _FEWEST_SHARED_ITEMS or set(old_items) == set(new_items):
        return [old, new]
    return [separator.join(["…", *(item for item in items if item not in shared)]) for items in (old_items, new_items)]


def _summary(change: KernelChange) -> list[str]:
    """Returns sentences that account for every area: it differs, it does not, or it could not be compared."""
    counts = Counter(difference.area for difference in change.differences)
    sentences = []
    if counts:
        parts = [f"{counts[area]:,} in {_AREA_NAMES[area]}" for area in Area if counts[area]]
        sentences.append(f"{count_of(counts.total(), 'difference')}: {join_with_and(parts)}.")
    doubtful = {gap.area for gap in change.not_compared}
    if same := [_AREA_NAMES[area] for area in Area if not counts[area] and area not in doubtful]:
        sentences.append(f"No differences in {join_with_and(same)}.")
    for (reason, in_part), gaps in group_by(change.not_compared, lambda gap: (gap.reason, gap.in_part)).items():
        areas = join_with_and([_AREA_NAMES[gap.area] for gap in gaps])
        sentences.append(f"{'Compared in part' if in_part else 'Not compared'}: {areas} ({reason}).")
    return sentences


def _short_list(differences: Sequence[KernelDifference]) -> Sequence[KernelDifference]:
    return differences if len(differences) <= _FEW_ROWS else [row for row in differences if row.cost]


class KernelTableBuilder:
    """Builds a table of differences for each other kernel. Kernels with the same differences share one."""

    def __init__(self, analysis: Analysis, *, is_narrow: bool = False) -> None:
        """With `is_narrow`, both values and the cost share the last column, which alone can wrap in plain text."""
        self._analysis, self._is_narrow = analysis, is_narrow

    def all_differences(self) -> TableGroup:
        """Returns tables with every difference."""
        return self._tables(None)

    def main_differences(self, where_the_rest_is: str) -> TableGroup:
        """Returns tables that leave out what is not known to cost, unless there is little. They then add the note."""
        return self._tables(where_the_rest_is)

    def _row(self, difference: KernelDifference, *, is_short: bool) -> list[str]:
        old, new = _values_of(difference)
        if is_short:
            old, new = _without_shared_items(old, new)
        if not self._is_narrow:
            return [_name_of(difference), old, new, difference.cost or ""]
        return [_name_of(difference), f"{old} -> {new}  [{difference.cost}]" if difference.cost else f"{old} -> {new}"]

    def _table(self, changes: Sequence[KernelChange], where_the_rest_is: str | None) -> ReportTable:
        change = changes[0]
        rows = _short_list(change.differences) if where_the_rest_is else change.differences
        notes = _summary(change)
        if left_out := len(change.differences) - len(rows):
            notes.append(f"{left_out:,} that are not known to cost are left out. {where_the_rest_is}")
        old, new = change.baseline, join_with_and(list(dict.fromkeys(change.config for change in changes)))
        header = ["", f"{old} -> {new}  [what it can affect]"] if self._is_narrow else ["", old, new, "can affect"]
        title = "What changed from {} to {}".format(*_named_kernels(changes))
        title = ResultLabels(self._analysis.dataset).on_target(title, change.target)
        return ReportTable(
            title, header, [self._row(row, is_short=bool(where_the_rest_is)) for row in rows], notes=[" ".join(notes)]
        )

    def _tables(self, where_the_rest_is: str | None) -> TableGroup:
        changes = self._analysis.kernel_changes
        alike = group_by(changes, lambda change: (change.target, change.differences, change.not_compared))
        has_costs = any(difference.cost for change in changes for difference in change.differences)
        tables = [self._table(members, where_the_rest_is) for members in alike.values()]
        return TableGroup(tables, [_COST_LEGEND] if has_costs else [])
