"""Tables of the measured values themselves, without comparisons: repeats, means and box plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kerncost.analysis.analysis import Analysis, Summary
from kerncost.model.findings import CONFIDENCE, Series
from kerncost.report.layout import shortened
from kerncost.report.model.cells import (
    AxisCell,
    BoxCell,
    Cell,
    DeviationCell,
    DisplayCell,
    MeanCell,
    NumberCell,
    QuantityCell,
)
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.significance_tests import LETTERS_NOTE, choice_in_words
from kerncost.report.model.tables import ReportTable, TableGroup, figure_table
from kerncost.report.wording import quantity, status_in_words

_MOST_REPEATS_SHOWN = 15
_LONGEST_NAME_BESIDE_A_BOX = 24


def _repeat_cells(series: Series, summary: Summary | None) -> list[Cell]:
    """Returns a series' row in the table of repeats, without its name."""
    if summary is None:
        return [f"{status_in_words(series.gap.status)}: {series.gap.reason}" if series.gap else "no values"]
    unit, size = series.metric.unit, max(abs(summary.minimum), abs(summary.maximum))
    values = []
    for index, value in enumerate(series.values[:_MOST_REPEATS_SHOWN]):
        text = quantity(value, unit, size, 4, bare=True)
        values.append(f"{text}!" if index in summary.outliers else text)
    if summary.n > len(values):
        values.append("…")
    relative = summary.relative_deviation
    return [
        NumberCell(summary.n),
        QuantityCell(summary.mean, unit, size, 4),
        QuantityCell(summary.minimum, unit, size, 4, bare=True),
        QuantityCell(summary.maximum, unit, size, 4, bare=True),
        QuantityCell(summary.deviation, unit, size, bare=True),
        "-" if relative is None else DeviationCell(100 * relative, summary.unstable),
        DisplayCell(" ".join(values)),
    ]


def repeat_tables(analysis: Analysis, *, details: bool) -> TableGroup:
    """Returns each measurement's values and their spread. With a single config, all share one table."""
    labels = ResultLabels(analysis.dataset)
    lists_all = details or not any(series.metric.primary for series in analysis.dataset.series)
    rows_by_title: dict[str, list[list[Cell]]] = {}
    for series, summary in analysis.summaries:
        if lists_all or series.metric.primary:
            measurement = labels.measurement(series.target, series.workload, series.metric.name)
            title, name = measurement, series.config
            if len(analysis.dataset.configs) == 1:
                title, name = series.config, measurement
            rows_by_title.setdefault(title, []).append([name, *_repeat_cells(series, summary)])
    header = ["", "n", "mean", "least", "most", "deviation", "relative", "values"]
    legend = ["The deviation's divisor is n. Unstable: 2.5% or more. An ! marks a value 10% or more off the mean."]
    return TableGroup([ReportTable(title, header, rows, range(1, 6)) for title, rows in rows_by_title.items()], legend)


def mean_interval_tables(analysis: Analysis) -> TableGroup:
    """Returns one table with the mean of each primary metric under each config, and its interval."""
    labels = ResultLabels(analysis.dataset)
    rows: list[list[Cell]] = []
    for estimate in analysis.means:
        name = labels.measurement(estimate.target, estimate.workload, estimate.metric)
        if len(analysis.dataset.configs) > 1:
            name = f"{name}, {estimate.config}" if len(analysis.primary_measurements) > 1 else estimate.config
        mean = MeanCell(estimate.mean, estimate.interval, estimate.unit)
        rows.append([name, NumberCell(estimate.n), mean])
    note = f"The ± are joint {CONFIDENCE:.0%} confidence intervals of the means."
    return TableGroup([ReportTable("Mean", ["", "n", "mean"], rows, (1, 2))] if rows else [], [note])


def mean_tables(analysis: Analysis) -> TableGroup:
    """Returns the mean of every metric. Workloads with the same metrics share a table."""
    labels = ResultLabels(analysis.dataset)
    means: dict[str, dict[str, Cell]] = {}
    for series, summary in analysis.summaries:
        if summary:
            name = f"{labels.on_target(series.workload, series.target)}, {series.config}"
            # The column's title already says "faults".
            unit = series.metric.unit.removesuffix("faults")
            means.setdefault(name, {})[series.metric.name] = QuantityCell(summary.mean, unit)
    rows_by_metrics: dict[tuple[str, ...], list[list[Cell]]] = {}
    for name, cells in means.items():
        rows_by_metrics.setdefault(tuple(cells), []).append([name, *cells.values()])
    return TableGroup([figure_table("Means", metrics, rows) for metrics, rows in rows_by_metrics.items()])


@dataclass(frozen=True)
class BoxPlot:
    """What the box plot of one primary measurement shows, as text or as a chart."""

    title: str
    # One for each config that has values.
    samples: Sequence[tuple[Series, Summary]]
    # By config. Configs that share a letter were not told apart.
    letters: Mapping[str, str]
    notes: Sequence[str]


def box_plots(analysis: Analysis) -> list[BoxPlot]:
    """Returns a box plot for each primary measurement that has values."""
    labels = ResultLabels(analysis.dataset)
    samples: dict[tuple[str, str, str], list[tuple[Series, Summary]]] = {}
    for series, summary in analysis.summaries:
        if summary and series.metric.primary:
            samples.setdefault((series.target, series.workload, series.metric.name), []).append((series, summary))
    all_tests = {(tests.target, tests.workload, tests.metric): tests for tests in analysis.anova}
    plots = []
    for key, members in samples.items():
        tests = all_tests.get(key)
        letters = tests.groups if tests and tests.groups else {}
        notes = [choice_in_words(tests)] if tests else []
        plots.append(BoxPlot(labels.measurement(*key), members, letters, notes))
    return plots


def _box_table(plot: BoxPlot) -> ReportTable:
    low = min(summary.minimum for _, summary in plot.samples)
    high = max(summary.maximum for _, summary in plot.samples)
    unit, size = plot.samples[0][0].metric.unit, max(abs(low), abs(high))
    axis = AxisCell(QuantityCell(low, unit, size, 4), QuantityCell(high, unit, size, 4))
    rows: list[list[Cell]] = [
        [
            DisplayCell(shortened(series.config, _LONGEST_NAME_BESIDE_A_BOX), {"": series.config}),
            NumberCell(summary.n),
            QuantityCell(summary.mean, unit, size, 4),
            plot.letters.get(series.config, ""),
            BoxCell(summary, axis),
        ]
        for series, summary in plot.samples
    ]
    return ReportTable(plot.title, ["", "n", "mean", DisplayCell("", {"": "letters"}), axis], rows, (1, 2), plot.notes)


def box_tables(analysis: Analysis, *, is_drawn: bool = True) -> TableGroup:
    """Returns the box plots as tables, with a row for each config. Unless they are drawn, they need no legend."""
    legend = [f"Boxes: ├ least, ━ the middle half, ┃ median, ● mean, ┤ most. {LETTERS_NOTE}"]
    return TableGroup([_box_table(plot) for plot in box_plots(analysis)], legend if is_drawn else [LETTERS_NOTE])
