"""The tables of the tests that take all configs at once, such as ANOVA."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kerncost.analysis.analysis import Analysis, Summary
from kerncost.analysis.compare.contrasts import metric_key
from kerncost.analysis.grouping import group_by
from kerncost.model.findings import Series
from kerncost.report.model.cells import Cell, DisplayCell, NumberCell, PValueCell, QuantityCell
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.wording import p_value

if TYPE_CHECKING:
    # That module imports SciPy's statistics, which take a second.
    from kerncost.analysis.compare.groups import GroupTests

LETTERS_NOTE = "Configs that share a letter were not told apart."
_TEST_NAMES = {
    "anova": "one-way ANOVA",
    "welch": "Welch's ANOVA",
    "kruskal": "Kruskal-Wallis",
    "blocks": "ANOVA with rounds as blocks",
}
_POSTHOC_NAMES = {
    "scheffe": "Scheffé",
    "duncan": "Duncan",
    "waller": "Waller-Duncan",
    "tukey": "Tukey-Kramer",
    "games-howell": "Games-Howell",
    "dscf": "Dwass-Steel-Critchlow-Fligner",
    "paired-t": "paired t tests with Bonferroni's correction",
}


def choice_in_words(tests: "GroupTests") -> str:
    """Returns a sentence that says which test was chosen, and why."""
    if tests.test is None:
        return f"No test: {tests.why}."
    letters = f", letters by {_POSTHOC_NAMES[tests.posthoc]}" if tests.posthoc and tests.groups else ""
    result = "" if tests.test_p is None else f" (p {p_value(tests.test_p)})"
    return f"Test: {_TEST_NAMES[tests.test]}{result}{letters}, because {tests.why}."


def _f_test_row(name: str, ratio: float | None, df: tuple[float, float] | None, p: float | None) -> list[Cell]:
    degrees = DisplayCell(f"{df[0]:g}, {round(df[1], 1):g}", {"": df[0], "of the error": df[1]}) if df else ""
    return [name, NumberCell(ratio, "F {:,.2f}"), degrees, PValueCell(p)]


def _rows(tests: "GroupTests") -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    if shapiro := tests.shapiro:
        rows.append(["Shapiro-Wilk, on residuals", NumberCell(shapiro.W, "W {:.4f}"), "", PValueCell(shapiro.p)])
    if tests.levene_F is not None:
        rows.append(_f_test_row("Levene, squared deviations", tests.levene_F, None, tests.levene_p))
    if tests.brown_forsythe:
        rows.append(_f_test_row("Brown-Forsythe", tests.brown_forsythe.F, None, tests.brown_forsythe.p))
    if tests.F is not None:
        rows.append(_f_test_row(_TEST_NAMES["anova"], tests.F, tests.df, tests.p))
    for name, test in (("welch", tests.welch), ("blocks", tests.blocks)):
        if test:
            rows.append(_f_test_row(_TEST_NAMES[name], test.F, test.df, test.p))
    if kruskal := tests.kruskal:
        rows.append(
            [_TEST_NAMES["kruskal"], NumberCell(kruskal.H, "H {:.2f}"), NumberCell(kruskal.df), PValueCell(kruskal.p)]
        )
    return rows


def _squares_cell(squares: float | None) -> Cell:
    return "" if squares is None else NumberCell(squares, "{:,.6g}")


def _anova_table(tests: "GroupTests", name: str, unit: str) -> ReportTable:
    rows: list[list[Cell]] = [
        [
            row.source,
            NumberCell(row.df),
            _squares_cell(row.sum_of_squares),
            _squares_cell(row.mean_square),
            *(("", "") if row.F is None else (NumberCell(row.F, "{:,.2f}"), PValueCell(row.p))),
        ]
        for row in tests.table
    ]
    header = ["source", "df", "sum of squares", "mean square", "F", "p"]
    notes = [f"The squares are of values in {unit}."] if unit else []
    if tests.test not in ("anova", "blocks"):
        notes.append(f"This is the classical analysis. The letters rest on {_TEST_NAMES[tests.test or 'anova']}.")
    return ReportTable(f"Analysis of variance of {name}", header, rows, range(1, 6), notes)


def _letters_table(tests: "GroupTests", name: str, samples: Sequence[tuple[Series, Summary]]) -> ReportTable:
    letters = tests.groups or {}
    size = max(abs(summary.mean) for _, summary in samples)
    rows: list[list[Cell]] = [
        [
            series.config,
            NumberCell(summary.n),
            QuantityCell(summary.mean, series.metric.unit, size, 4),
            letters[series.config],
        ]
        for series, summary in sorted(samples, key=lambda sample: -sample[1].mean)
        if series.config in letters
    ]
    notes = [f"By {_POSTHOC_NAMES[tests.posthoc or 'tukey']}. {LETTERS_NOTE}"]
    return ReportTable(f"Letter groups of {name}", ["config", "n", "mean", "letters"], rows, (1, 2), notes)


def _anova_and_letters(analysis: Analysis) -> Iterator[tuple["GroupTests", list[ReportTable]]]:
    """Yields each measurement's tests, with those of its tables of variance and of letters that it has."""
    labels = ResultLabels(analysis.dataset)
    measured = ((series, summary) for series, summary in analysis.summaries if summary)
    samples = group_by(measured, lambda sample: metric_key(sample[0]))
    for tests in analysis.anova:
        key = tests.target, tests.workload, tests.metric
        name, unit = labels.measurement(*key), samples[key][0][0].metric.unit
        tables = [_anova_table(tests, name, unit), _letters_table(tests, name, samples[key])]
        yield tests, [table for table in tables if table.rows]


def anova_tables(analysis: Analysis) -> TableGroup:
    """Returns for each measurement its analysis of variance, and its configs' letters."""
    return TableGroup([table for _, tables in _anova_and_letters(analysis) for table in tables])


def tests_by_measurement(analysis: Analysis) -> TableGroup:
    """Returns for each measurement all its tests, its analysis of variance, and its configs' letters."""
    labels = ResultLabels(analysis.dataset)
    tables = []
    for tests, more_tables in _anova_and_letters(analysis):
        title = f"Tests of {labels.measurement(tests.target, tests.workload, tests.metric)}"
        notes = [choice_in_words(tests)]
        if tests.groups:
            notes.append(f"Groups: {', '.join(f'{config} {letters}' for config, letters in tests.groups.items())}.")
        tables += [ReportTable(title, ["", "statistic", "df", "p"], _rows(tests), (1, 3), notes), *more_tables]
    return TableGroup(tables)


def tests_in_one_table(analysis: Analysis) -> TableGroup:
    """Returns one table with the tests of all measurements."""
    labels = ResultLabels(analysis.dataset)
    rows = [
        [labels.measurement(tests.target, tests.workload, tests.metric), *row]
        for tests in analysis.anova
        for row in _rows(tests)
    ]
    return TableGroup([ReportTable("All tests", ["", "test", "statistic", "df", "p"], rows, (2, 4))] if rows else [])
