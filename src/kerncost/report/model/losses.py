"""Tables that sum up many comparisons: machines side by side, the loss matrix, and counts of losses."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import product

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.factors import Effect, LossMatrix, level_of
from kerncost.analysis.compare.losses import bin_names, loss_percent
from kerncost.model.findings import CONFIDENCE, Comparison, Verdict
from kerncost.report.model.cells import AnswerCell, Cell, DisplayCell, LossCell, NumberCell
from kerncost.report.model.changes import SIGNED_PERCENT
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.tables import ReportTable, TableGroup, figure_table
from kerncost.report.model.warnings import WarningIndex
from kerncost.report.wording import p_value

_BRACKETS_NOTE = "In brackets: no difference beyond the margin was shown."


def _meaning_of_loss(analysis: Analysis) -> str:
    if not any(series.metric.better for series in analysis.dataset.series):
        return "Loss: the rise of the value, since no direction is known."
    if analysis.scale == "time":
        return "Loss: the extra time for the same work; a rate that halves loses 100%."
    return "Loss: the change of the raw value; a rate that halves loses 50%."


def _loss_cell(comparison: Comparison, analysis: Analysis, warnings: WarningIndex) -> LossCell:
    percent = loss_percent(comparison, analysis.scale)
    marks = [] if percent is None else warnings.marks_for(comparison)
    return LossCell(percent, comparison.verdict is Verdict.DIFFERENT, marks=marks)


def _targets_across(analysis: Analysis, title: str, cell_of: Callable[[Comparison], Cell]) -> dict[str, ReportTable]:
    """Returns a table for each config, with a column for each target. `title` has a place for each side's name."""
    labels = ResultLabels(analysis.dataset)
    by_config: dict[str, dict[tuple[str, str], Cell]] = {}
    for comparison in analysis.findings.comparisons:
        if comparison.primary:
            name = labels.metric(comparison.workload, comparison.metric)
            by_config.setdefault(comparison.config, {})[name, comparison.target] = cell_of(comparison)
    tables = {}
    for config, cells in by_config.items():
        names = dict.fromkeys(name for name, _ in cells)
        targets = dict.fromkeys(target for _, target in cells)
        rows = [[name, *(cells.get((name, target), "") for target in targets)] for name in names]
        tables[config] = figure_table(title.format(*labels.sides(config)), targets, rows)
    return tables


def machine_tables(analysis: Analysis) -> TableGroup:
    """Returns each config's losses, with the machines side by side."""
    warnings = WarningIndex(analysis.findings)
    tables = _targets_across(
        analysis, "Loss under {} against {}", lambda comparison: _loss_cell(comparison, analysis, warnings)
    )
    means: dict[tuple[str, Cell], float | None] = {
        (losses.config, losses.target): losses.geometric_mean_percent for losses in analysis.losses
    }
    for config, table in tables.items():
        if len(table.rows) > 1:
            cells = [NumberCell(means[config, target], SIGNED_PERCENT) for target in table.header[1:]]
            tables[config] = replace(table, rows=[*table.rows, ["geometric mean, in time", *cells]])
    return TableGroup(list(tables.values()), [f"{_meaning_of_loss(analysis)} {_BRACKETS_NOTE}"])


def significance_tables(analysis: Analysis) -> TableGroup:
    """Returns whether each config differs from the baseline, with the machines side by side."""
    warnings = WarningIndex(analysis.findings)
    tables = _targets_across(
        analysis,
        "Does {} differ from {}?",
        lambda comparison: AnswerCell(comparison.verdict, marks=warnings.marks_for(comparison)),
    )
    return TableGroup(list(tables.values()), ["No: surely within the margin. Unclear: the data allow both."])


def count_tables(analysis: Analysis) -> TableGroup:
    """Returns a table of how many losses fall into each interval, and then each config's most frequent intervals."""
    if not analysis.losses:
        return TableGroup([])
    labels, bins = ResultLabels(analysis.dataset), bin_names(analysis.bins)
    rows: list[list[Cell]] = [
        [labels.on_target(losses.config, losses.target), *(NumberCell(losses.counts[name], "{}") for name in bins)]
        for losses in analysis.losses
    ]
    note = f"{_meaning_of_loss(analysis)} These count estimates, whatever their verdict."
    tables = [figure_table("Losses per interval, in percent", bins, rows, [note])]
    for config in dict.fromkeys(losses.config for losses in analysis.losses):
        columns = [losses for losses in analysis.losses if losses.config == config]
        groups = dict.fromkeys(group for losses in columns for group in losses.most_frequent)
        rows = [[group, *(", ".join(losses.most_frequent.get(group, [])) for losses in columns)] for group in groups]
        header = ["group", *(losses.target for losses in columns)]
        tables.append(ReportTable(f"Most frequent interval under {labels.sides(config)[0]}", header, rows))
    return TableGroup(tables)


def _interaction_in_words(effect: Effect) -> str:
    name = " × ".join(effect.factors)
    example = (
        f"{effect.config} loses {effect.loss_percent:z.1f}% where the parts add up to {effect.expected_percent:z.1f}%"
    )
    if effect.p_adjusted is None:
        return f"{name}: {example}; with no noise to judge by, this is untested."
    if effect.p_adjusted < 1 - CONFIDENCE:
        return f"Interaction {name} (p {p_value(effect.p_adjusted)}): {example}."
    return f"No interaction {name} was shown (p {p_value(effect.p_adjusted)})."


def _matrix_table(matrix: LossMatrix, title: str, losses: Mapping[str, LossCell], analysis: Analysis) -> ReportTable:
    """Returns one loss matrix. The second factor goes across; the first down, once for each level of any others."""
    down, across, *others = matrix.factors
    row_factors = [*others, down]
    configs = {
        tuple(level_of(config, factor) for factor in (*row_factors, across)): config.name
        for config in analysis.dataset.configs
        if config.name in matrix.loss_percent
    }

    def cell_of(config: str) -> Cell:
        is_default = config == matrix.default
        if config in losses:
            return replace(losses[config], is_default=is_default)
        return DisplayCell("default: baseline" if is_default else "baseline", {"percent": 0})

    rows: list[list[Cell]] = []
    for levels in product(*(matrix.factors[factor] for factor in row_factors)):
        label = " ".join(f"{factor}={level}" for factor, level in zip(row_factors, levels, strict=True))
        rows.append([label, *(cell_of(configs[*levels, level]) for level in matrix.factors[across])])
    notes = [_interaction_in_words(effect) for effect in matrix.effects if len(effect.factors) > 1]
    return figure_table(title, [f"{across}={level}" for level in matrix.factors[across]], rows, notes)


def matrix_tables(analysis: Analysis) -> TableGroup:
    """Returns a loss matrix for each measurement whose configs are every combination of two or more factors."""
    labels, warnings = ResultLabels(analysis.dataset), WarningIndex(analysis.findings)
    matrices = {(matrix.target, matrix.workload, matrix.metric): matrix for matrix in analysis.matrices}
    losses: dict[tuple[str, str, str], dict[str, LossCell]] = {key: {} for key in matrices}
    for comparison in analysis.findings.comparisons:
        if (key := (comparison.target, comparison.workload, comparison.metric)) in losses:
            losses[key][comparison.config] = _loss_cell(comparison, analysis, warnings)
    tables = [
        _matrix_table(matrix, f"Loss matrix of {labels.measurement(*key)}", losses[key], analysis)
        for key, matrix in matrices.items()
    ]
    return TableGroup(tables, [f"{_meaning_of_loss(analysis)} {_BRACKETS_NOTE}"])
