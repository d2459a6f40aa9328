"""The tables of the tests that take all configs at once, such as ANOVA."""

from typing import TYPE_CHECKING

from kerncost.analysis.analysis import Analysis
from kerncost.report.model.cells import Cell, NumberCell, PValueCell
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.wording import p_value

if TYPE_CHECKING:
    # That module imports SciPy's statistics, which take a second.
    from kerncost.analysis.compare.groups import GroupTests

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
    degrees = f"{df[0]:g}, {round(df[1], 1):g}" if df else ""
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
        rows.append([_TEST_NAMES["kruskal"], NumberCell(kruskal.H, "H {:.2f}"), str(kruskal.df), PValueCell(kruskal.p)])
    return rows


def tests_by_measurement(analysis: Analysis) -> TableGroup:
    """Returns a table for each measurement, with its tests and its letter groups."""
    labels = ResultLabels(analysis.dataset)
    tables = []
    for tests in analysis.anova:
        notes = [choice_in_words(tests)]
        if tests.groups:
            notes.append(f"Groups: {', '.join(f'{config} {letters}' for config, letters in tests.groups.items())}.")
        title = f"Tests of {labels.measurement(tests.target, tests.workload, tests.metric)}"
        tables.append(ReportTable(title, ["", "statistic", "df", "p"], _rows(tests), (1, 3), notes))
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
