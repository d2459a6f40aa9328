"""The sections of a run's page that show its findings: the tables of `report.model`, and charts of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kerncost.analysis.analysis import Analysis
from kerncost.model.findings import Comparison
from kerncost.report.model import bill, conclusion, diagnostics, losses, scaling, significance_tests, values
from kerncost.report.model.cells import Cell, ChangeCell, LabelCell, VerdictCell, cell_text
from kerncost.report.model.changes import ChangeTableBuilder
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.site.blocks import Block, Chart, Content, Paragraph, Span, section, table_blocks
from kerncost.report.site.charts import runs
from kerncost.report.site.charts.scaling import scaling_chart
from kerncost.report.wording import change_with_interval, quantity, verdict_style, verdict_word

# Up to this many comparisons share one chart.
_MOST_IN_ONE_CHART = 16
# Fewer losses make no histogram.
_FEWEST_LOSSES = 5
# By the part of a bill. The braces take the group's name.
_ITEM_LABELS = {
    "alone": "{} alone",
    "left_out": "{} left out",
    "share": "share of {}",
    "interactions": "interactions",
    "total": "all on",
}
# By a metric's name, which part of a command's time it is.
_TIME_PARTS = {"real": "wall", "time": "wall", "user": "user", "sys": "sys"}
_CHART_NOTE = "In a chart, a line is the interval and the margin is shaded. A dashed line has no bounds in percent."
_BAND_NOTE = "A band joins the intervals of the means. Two curves can differ although their bands overlap."
_BOX_NOTE = (
    "A box is the middle half, with the median as a bar and the mean as a diamond; the line spans all values. "
    f"Of more than {runs.MOST_POINTS_IN_A_BOX} points, an even share is drawn. {significance_tests.LETTERS_NOTE}"
)


def _blocks_of(group: TableGroup, *, is_folded: bool = False) -> Sequence[Block]:
    return table_blocks(group.with_legend_as_notes(), is_folded=is_folded)


def _heat_maps(group: TableGroup) -> Iterator[Block]:
    """Yields a heat map of each table of losses, then their notes, and then the tables themselves, folded."""
    if not group.tables:
        return
    for table in group.tables:
        yield Chart(table.title, runs.heat_map(table))
    for table in group.tables:
        for note in table.notes:
            yield Paragraph(f"{table.title}: {note}" if len(group.tables) > 1 else note, "note")
    for note in group.legend_with_marks:
        yield Paragraph(note, "note")
    yield from table_blocks([replace(table, notes=()) for table in group.tables], is_folded=True)


class FindingsSections:
    """Builds the sections about one analysis. `trials_link` leads from a target, workload and metric to its values."""

    def __init__(self, analysis: Analysis, trials_link: Callable[[str, str, str], str]) -> None:
        self._analysis = analysis
        self._trials_link = trials_link
        self._labels = ResultLabels(analysis.dataset)
        self._change_tables = ChangeTableBuilder(analysis, both_means=True)
        # The ids of the warnings that stand beside a verdict.
        self._placed_warnings: set[int] = set()

    def blocks(self) -> list[Block]:
        """Returns what to do next, and then every section that has something to show."""
        analysis = self._analysis
        is_alone = len(analysis.dataset.configs) == 1
        next_steps = [] if analysis.bills else conclusion.next_steps(analysis)
        return [
            *map(Paragraph, next_steps),
            *section("The bill", self._bills()),
            *section("Machines side by side", self._machines()),
            *section("Scaling", self._scalings()),
            # A bill has the same changes, and its intervals hold together with more others. So only one is shown.
            *section("Changes", () if analysis.bills else self._changes()),
            *section("Mean", _blocks_of(values.mean_interval_tables(analysis)) if is_alone else ()),
            *section("Loss matrix", () if analysis.bills else _heat_maps(losses.matrix_tables(analysis))),
            *section("Values", self._boxes()),
            *section("Other metrics", [*self._cpu_times(), *self._other_metrics()]),
            *section("Losses", self._losses()),
            *section("Evidence", _blocks_of(diagnostics.evidence_tables(analysis))),
            *section("Variance", _blocks_of(diagnostics.variance_tables(analysis))),
        ]

    def other_warnings(self) -> list[str]:
        """Returns the warnings that `blocks` has put beside no verdict. It must have been called."""
        warnings = self._analysis.findings.warnings
        return [warning.text for warning in warnings if id(warning) not in self._placed_warnings]

    def _link_of(self, comparison: Comparison) -> str:
        return self._trials_link(comparison.target, comparison.workload, comparison.metric)

    def _change_content(self, cell: Cell) -> Content:
        """Returns a cell of a table of changes. A page has room for the warnings themselves, in place of marks."""
        if isinstance(cell, LabelCell):
            return Span(cell.label, self._link_of(cell.comparison))
        if isinstance(cell, VerdictCell):
            self._placed_warnings.update(map(id, cell.warnings))
            verdict = Span(cell.in_words(), tone=f"line {verdict_style(cell.comparison)}")
            return [verdict, *(Span(message, tone="line remark") for message in cell.messages)]
        return cell.in_words() if isinstance(cell, ChangeCell) else cell_text(cell)

    def _interval_chart(self, table: ReportTable) -> Chart | None:
        if all(cell.comparison.change_percent is None for cell in table.cells(ChangeCell)):
            return None
        estimates = []
        for label, verdict in zip(table.cells(LabelCell), table.cells(VerdictCell), strict=True):
            comparison = verdict.comparison
            caption = verdict_word(comparison)
            if comparison.mean:
                caption = f"{change_with_interval(comparison)}  {caption}"
            if verdict.warnings:
                caption += " (see warning)"
            estimates.append(runs.ChartEstimate(label.label, comparison, caption, self._link_of(comparison)))
        return Chart(
            table.title, runs.forest_plot(estimates, "change of the mean against the baseline (%)"), is_wide=True
        )

    def chart_of_all_changes(self, workload: str | None) -> Chart | None:
        """Returns one chart with the changes of all workloads, or of one; None if none is in percent."""
        (table,) = self._change_tables.in_one_table().tables
        rows = [
            row
            for row in table.rows
            if isinstance(row[0], LabelCell) and workload in (None, row[0].comparison.workload)
        ]
        return self._interval_chart(replace(table, rows=rows))

    def _changes(self) -> Iterator[Block]:
        group = self._change_tables.by_config(with_geometric_mean=False)
        row_count = sum(len(table.rows) for table in group.tables)
        if len(group.tables) > 1 and row_count <= max(_MOST_IN_ONE_CHART, len(group.tables)):
            group = self._change_tables.in_one_table()
        for table in group.tables:
            if chart := self._interval_chart(table):
                yield chart
            yield from table_blocks([table], content_of=self._change_content, tone="cards")
        if group.tables:
            yield Paragraph([*group.legend, _CHART_NOTE], "note")

    def _scalings(self) -> Iterator[Block]:
        """Yields the chart of each metric's curves, with their tables."""
        tables: list[ReportTable] = []
        for curves in self._analysis.scalings:
            if scaling.largest_mean(curves):
                yield Chart(scaling.scaling_title(curves, self._labels), scaling_chart(curves), _BAND_NOTE)
            own_tables = scaling.tables_of_scaling(curves, self._analysis, self._labels)
            yield from table_blocks(own_tables)
            tables += own_tables
        for note in TableGroup(tables, scaling.scaling_legend(self._analysis)).legend_with_marks:
            yield Paragraph(note, "note")

    def _other_metrics(self) -> Iterator[Block]:
        group = self._change_tables.other_metrics()
        if tables := [replace(table, notes=group.legend) for table in group.tables]:
            yield from table_blocks(tables, is_folded=True, content_of=self._change_content, tone="cards")
            yield from _blocks_of(values.mean_tables(self._analysis), is_folded=True)

    def _bills(self) -> Iterator[Block]:
        tables = bill.bill_tables(self._analysis).with_legend_as_notes()
        for costs, table in zip(self._analysis.bills, tables, strict=True):
            link = self._trials_link(costs.target, costs.workload, costs.metric)
            estimates = []
            for item in costs.items:
                label = _ITEM_LABELS[item.part].format(item.group)
                estimates.append(runs.ChartEstimate(label, item.cost, bill.item_in_words(item), link))
            title = self._labels.measurement(costs.target, costs.workload, costs.metric)
            yield Chart(title, runs.forest_plot(estimates, "cost (% of all off)", as_bars=True), is_wide=True)
            yield from table_blocks([table], tone="cards")

    def _machines(self) -> Iterator[Block]:
        if len({comparison.target for comparison in self._analysis.findings.comparisons if comparison.primary}) > 1:
            yield from _heat_maps(losses.machine_tables(self._analysis))
            yield from _blocks_of(losses.significance_tables(self._analysis), is_folded=True)

    def box_charts(self, workload: str | None = None) -> list[Chart]:
        """Returns a box plot of each measurement that has several values; if given, only those of one workload."""
        charts = []
        for plot in values.box_plots(self._analysis):
            series, _ = plot.samples[0]
            if any(summary.n > 1 for _, summary in plot.samples) and workload in (None, series.workload, plot.title):
                link = self._trials_link(series.target, series.workload, series.metric.name)
                charts.append(Chart(plot.title, runs.box_plot(plot, link), [*plot.notes, Span("Trials", link)]))
        return charts

    def _boxes(self) -> Iterator[Block]:
        # Checked first, as the plots' tests load SciPy.
        if not any(series.metric.primary and summary and summary.n > 1 for series, summary in self._analysis.summaries):
            return
        yield Paragraph(_BOX_NOTE, "note")
        yield from self.box_charts()
        yield from _blocks_of(significance_tests.tests_in_one_table(self._analysis), is_folded=True)
        yield from _blocks_of(significance_tests.anova_tables(self._analysis), is_folded=True)

    def _cpu_times(self) -> Iterator[Block]:
        """Yields a chart of wall, user and system time, in percent of the baseline's wall time."""
        # By target, workload and unit; then by config and by part.
        means: dict[tuple[str, str, str], dict[str, dict[str, float]]] = {}
        for series, summary in self._analysis.summaries:
            if summary and series.metric.name in _TIME_PARTS:
                configs = means.setdefault((series.target, series.workload, series.metric.unit), {})
                configs.setdefault(series.config, {})[_TIME_PARTS[series.metric.name]] = summary.mean
        rows = []
        for (target, workload, unit), configs in means.items():
            whole = configs.get(self._analysis.dataset.baseline, {}).get("wall", 0)
            for config, times in configs.items():
                if whole > 0 and times.keys() == {"wall", "user", "sys"}:
                    wall, user, system = times["wall"], times["user"], times["sys"]
                    label = f"{self._labels.on_target(workload, target)}, {config}"
                    parts = f"user {quantity(user, unit, wall)}, sys {quantity(system, unit, wall)}"
                    caption = f"{quantity(wall, unit)}; {parts}"
                    rows.append((label, 100 * wall / whole, 100 * user / whole, 100 * system / whole, caption))
        if rows:
            note = "The table of the other metrics has the intervals."
            yield Chart("Mean wall, user and system time", runs.cpu_time_chart(rows), note)

    def _losses(self) -> Iterator[Block]:
        summaries = [summary for summary in self._analysis.losses if summary.n >= _FEWEST_LOSSES]
        if not summaries:
            return
        tallest = max(max(summary.counts.values()) for summary in summaries)
        for summary in summaries:
            title = self._labels.on_target(summary.config, summary.target)
            note = f"Geometric mean: {summary.geometric_mean_percent:+z,.1f}% in time, over {summary.n} metrics."
            yield Chart(title, runs.loss_histogram(summary.counts, tallest), note)
        counts, *most_frequent = losses.count_tables(self._analysis).tables
        yield from table_blocks([counts])
        yield from table_blocks(most_frequent, is_folded=True)
