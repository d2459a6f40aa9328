"""The tests of all configs at once, and the loss matrix with its interactions."""

from itertools import product
from typing import TYPE_CHECKING

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.factors import Effect, LossMatrix, level_of
from kerncost.model.findings import CONFIDENCE
from kerncost.report.comparisons import Marks
from kerncost.report.styles import TextTable
from kerncost.report.tables import loss_cell, loss_notes, subject, with_notes

if TYPE_CHECKING:
    from kerncost.analysis.compare.groups import GroupTests

_TESTS = {
    "anova": "one-way ANOVA",
    "welch": "Welch's ANOVA",
    "kruskal": "Kruskal-Wallis",
    "blocks": "ANOVA with rounds as blocks",
}
_POSTHOCS = {
    "scheffe": "Scheffé",
    "duncan": "Duncan",
    "waller": "Waller-Duncan",
    "tukey": "Tukey-Kramer",
    "games-howell": "Games-Howell",
    "dscf": "Dwass-Steel-Critchlow-Fligner",
    "paired-t": "paired t tests with Bonferroni's correction",
}


def _p(p: float | None) -> str:
    return "-" if p is None else "<0.0001" if p < 0.0001 else f"{p:.4f}"


def _f_row(name: str, ratio: float | None, df: tuple[float, float] | None, p: float | None) -> list[str]:
    return [name, "-" if ratio is None else f"F {ratio:,.2f}", f"{df[0]:g}, {round(df[1], 1):g}" if df else "", _p(p)]


def choice_in_words(tests: "GroupTests") -> str:
    if tests.test is None:
        return f"No test: {tests.why}."
    letters = f", letters by {_POSTHOCS[tests.posthoc]}" if tests.posthoc and tests.groups else ""
    result = "" if tests.test_p is None else f" (p {_p(tests.test_p)})"
    return f"Test: {_TESTS[tests.test]}{result}{letters}, because {tests.why}."


def _test_rows(tests: "GroupTests") -> list[list[str]]:
    rows = (
        [["Shapiro-Wilk, on residuals", f"W {tests.shapiro.W:.4f}", "", _p(tests.shapiro.p)]] if tests.shapiro else []
    )
    if tests.levene_F is not None:
        rows.append(_f_row("Levene, squared deviations", tests.levene_F, None, tests.levene_p))
    if tests.brown_forsythe:
        rows.append(_f_row("Brown-Forsythe", tests.brown_forsythe.F, None, tests.brown_forsythe.p))
    if tests.F is not None:
        rows.append(_f_row(_TESTS["anova"], tests.F, tests.df, tests.p))
    rows += [
        _f_row(_TESTS[name], test.F, test.df, test.p) for name in ("welch", "blocks") if (test := getattr(tests, name))
    ]
    if tests.kruskal:
        rows.append([_TESTS["kruskal"], f"H {tests.kruskal.H:.2f}", str(tests.kruskal.df), _p(tests.kruskal.p)])
    return rows


def tests(analysis: Analysis) -> list[TextTable]:
    name, tables = subject(analysis), []
    for each in analysis.anova:
        groups = (
            [f"Groups: {', '.join(f'{config} {letters}' for config, letters in each.groups.items())}."]
            if each.groups
            else []
        )
        title = f"Tests of {name(each.target, each.workload, each.metric)}"
        tables.append(
            TextTable(title, ["", "statistic", "df", "p"], _test_rows(each), [1, 3], [choice_in_words(each), *groups])
        )
    return tables


def _interaction(effect: Effect) -> str:
    name = " × ".join(effect.factors)
    example = (
        f"{effect.config} loses {effect.loss_percent:z.1f}% where the parts add up to {effect.expected_percent:z.1f}%"
    )
    if effect.p_adjusted is None:
        return f"{name}: {example}; with no noise to judge by, this is untested."
    if effect.p_adjusted < 1 - CONFIDENCE:
        return f"Interaction {name} (p {_p(effect.p_adjusted)}): {example}."
    return f"No interaction {name} was shown (p {_p(effect.p_adjusted)})."


def matrix_rows(matrix: LossMatrix, analysis: Analysis) -> dict[str, list[str]]:
    """The configs of each row. The second factor goes across; the first down, once for each level of any others."""
    down, across, *others = matrix.factors
    configs = {
        tuple(level_of(config, name) for name in (*others, down, across)): config.name
        for config in analysis.dataset.configs
        if config.name in matrix.loss_percent
    }
    rows = {}
    for levels in product(*(matrix.factors[name] for name in (*others, down))):
        label = " ".join(f"{name}={level}" for name, level in zip((*others, down), levels, strict=True))
        rows[label] = [configs[*levels, level] for level in matrix.factors[across]]
    return rows


def _matrix(matrix: LossMatrix, title: str, cells: dict[str, str], analysis: Analysis) -> TextTable:
    rows = [
        [label, *("default: " * (name == matrix.default) + cells.get(name, "baseline") for name in row)]
        for label, row in matrix_rows(matrix, analysis).items()
    ]
    across = list(matrix.factors)[1]
    header = ["", *(f"{across}={level}" for level in matrix.factors[across])]
    notes = [_interaction(effect) for effect in matrix.effects if len(effect.factors) > 1]
    return TextTable(title, header, rows, range(1, len(header)), notes)


def matrices(analysis: Analysis) -> list[TextTable]:
    name, marks = subject(analysis), Marks(analysis.findings)
    cells: dict[tuple[str, str, str], dict[str, str]] = {
        (each.target, each.workload, each.metric): {} for each in analysis.matrices
    }
    for each in analysis.findings.comparisons:
        if (key := (each.target, each.workload, each.metric)) in cells:
            cells[key][each.config] = loss_cell(each, analysis, marks)
    tables = [
        _matrix(matrix, f"Loss matrix of {name(*key)}", found, analysis)
        for matrix, (key, found) in zip(analysis.matrices, cells.items(), strict=True)
    ]
    return with_notes(tables, loss_notes(analysis, marks))
