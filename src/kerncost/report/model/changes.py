"""The main table of a result: each metric's baseline, its change and the verdict."""

from collections.abc import Callable, Mapping, Sequence

from kerncost.analysis.analysis import Analysis
from kerncost.model.findings import Comparison, Verdict
from kerncost.report.model.cells import Cell, ChangeCell, LabelCell, NumberCell, QuantityCell, VerdictCell
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.model.warnings import WarningIndex, shown_comparisons
from kerncost.report.wording import absolute_change, typical_change

SIGNED_PERCENT = "{:+z,.1f}%"


def _margin_note(comparisons: Sequence[Comparison]) -> str:
    """Returns what `equivalent` means here, and how rare a cost it can have missed."""
    margins = {comparison.margin_percent for comparison in comparisons}
    margin = f"±{margins.pop():g}%" if len(margins) == 1 else "the margin"
    equivalent = [comparison for comparison in comparisons if comparison.verdict is Verdict.EQUIVALENT]
    exception = ""
    if equivalent:
        rarest = min(comparison.may_miss_one_in or 1 for comparison in equivalent)
        stalls = f"a stall rarer than 1 trial in {rarest:,}" if rarest > 1 else "occasional stalls"
        exception = f", but for {stalls}"
    return f"Equivalent means surely within {margin}{exception}."


def _exact_figures(comparison: Comparison) -> str:
    parts = [absolute_change(comparison)]
    if comparison.typical_percent is not None:
        parts.append(f"typical {typical_change(comparison)}")
    return ", ".join([*parts, f"p {comparison.p_adjusted:.2g}"])


class ChangeTableBuilder:
    """Builds the table of changes, for every format.

    With `details`, the other metrics have rows too, and a primary one has a second row with its exact figures.
    With `both_means`, the config's mean has a column beside the baseline's.
    """

    def __init__(self, analysis: Analysis, *, details: bool = False, both_means: bool = False) -> None:
        self._analysis = analysis
        self._details = details
        self._both_means = both_means
        self._labels = ResultLabels(analysis.dataset)
        self._warnings = WarningIndex(analysis.findings)
        self._comparisons = shown_comparisons(analysis.findings, details=details)
        self._mean_titles = ["baseline", "mean"] if both_means else ["baseline"]

    def by_config(self, *, with_geometric_mean: bool = True) -> TableGroup:
        """Returns one table for each config and target."""
        sections: dict[tuple[str, str], list[Comparison]] = {}
        for comparison in self._comparisons:
            sections.setdefault((comparison.config, comparison.target), []).append(comparison)
        tables = []
        for (config, target), comparisons in sections.items():
            rows = self._rows(comparisons, self._metric_label)
            if with_geometric_mean:
                rows += self._geometric_mean_rows(comparisons)
            tables.append(self._table(self._labels.on_target(self._labels.contrast(config), target), rows))
        return TableGroup(tables, self._legend())

    def by_measurement(self, subtitle: str, row_names: Mapping[str, str]) -> TableGroup:
        """Returns one table for each metric, with a row for each config, as suits a series of patches."""
        sections: dict[str, list[Comparison]] = {}
        for comparison in self._comparisons:
            sections.setdefault(self._labels.measurement_of(comparison), []).append(comparison)
        tables = [
            self._table(f"{name}, {subtitle}", self._rows(comparisons, lambda row: row_names[row.config]))
            for name, comparisons in sections.items()
        ]
        return TableGroup(tables, self._legend())

    def in_one_table(self) -> TableGroup:
        """Returns one table for all configs and targets, whose rows name them."""
        rows = self._rows(self._comparisons, self._full_label)
        return TableGroup([self._table(f"Each config against {self._labels.baseline()}", rows)], self._legend())

    def for_config(self, config: str, title: str) -> TableGroup:
        """Returns the table of one config, under this title."""
        comparisons = [comparison for comparison in self._comparisons if comparison.config == config]
        return TableGroup([self._table(title, self._rows(comparisons, self._metric_label))], self._legend())

    def other_metrics(self) -> TableGroup:
        """Returns one table of the metrics that are not primary."""
        shown = shown_comparisons(self._analysis.findings, details=True)
        rows = self._rows([comparison for comparison in shown if not comparison.primary], self._full_label)
        legend = ["These set no verdict, and do not count among the joint intervals."]
        return TableGroup([self._table("Changes of the other metrics", rows)] if rows else [], legend)

    def _metric_label(self, comparison: Comparison) -> str:
        return self._labels.metric(comparison.workload, comparison.metric)

    def _full_label(self, comparison: Comparison) -> str:
        return f"{self._labels.measurement_of(comparison)}, {comparison.config}"

    def _table(self, title: str, rows: Sequence[Sequence[Cell]]) -> ReportTable:
        header = ["", *self._mean_titles, "change", "verdict"]
        return ReportTable(title, header, rows, right=range(1, 1 + len(self._mean_titles)))

    def _rows(self, comparisons: Sequence[Comparison], label_of: Callable[[Comparison], str]) -> list[list[Cell]]:
        rows: list[list[Cell]] = []
        for comparison in comparisons:
            verdict = VerdictCell(comparison, self._warnings.warnings_for(comparison))
            rows.append([LabelCell(label_of(comparison), comparison), *self._figures(comparison), verdict])
            if self._details and comparison.primary and comparison.mean and comparison.interval:
                rows.append(["", QuantityCell(comparison.mean[1], comparison.unit), _exact_figures(comparison)])
        return rows

    def _figures(self, comparison: Comparison) -> list[Cell]:
        """Returns the cells between a row's label and its verdict."""
        if comparison.mean is None:
            return [""] * (len(self._mean_titles) + 1)
        change = ChangeCell(comparison, marks=self._warnings.marks_for(comparison))
        if not self._both_means:
            return [QuantityCell(comparison.mean[0], comparison.unit), change]
        size = max(map(abs, comparison.mean))
        return [*(QuantityCell(mean, comparison.unit, size, 4) for mean in comparison.mean), change]

    def _geometric_mean_rows(self, comparisons: Sequence[Comparison]) -> list[list[Cell]]:
        """Returns the row that sums up one config on one target; none unless it has several metrics."""
        first = comparisons[0]
        for losses in self._analysis.losses:
            if (losses.target, losses.config) == (first.target, first.config) and losses.n > 1:
                scale = "in time" if any(comparison.better for comparison in comparisons) else "in value"
                count = f"{losses.n} of {losses.n + losses.left_out}" if losses.left_out else str(losses.n)
                mean = NumberCell(losses.geometric_mean_percent, SIGNED_PERCENT)
                return [["geometric mean", *[""] * len(self._mean_titles), mean, f"{scale}, over {count} metrics"]]
        return []

    def _legend(self) -> list[str]:
        if not any(comparison.interval for comparison in self._comparisons):
            return []
        sizes = sorted({size for comparison in self._comparisons if comparison.primary for size in comparison.n or ()})
        method = f"The ± are joint {self._analysis.findings.confidence:.0%} confidence intervals"
        if sizes:
            method += f" (n = {sizes[0]:,} to {sizes[-1]:,})" if len(sizes) > 1 else f" (n = {sizes[0]:,})"
        return [f"{method}. {_margin_note(self._comparisons)}"]
