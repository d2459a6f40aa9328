"""The tables of scaling curves: each config's mean at each level of a factor with numbers."""

from dataclasses import replace

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.scaling import Scaling, ScalingPoint
from kerncost.report.model.cells import Cell, ChangeCell, DisplayCell, QuantityCell
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.model.warnings import WarningIndex
from kerncost.report.wording import status_in_words, verdict_word


def largest_mean(scaling: Scaling) -> float:
    """Returns the size of the largest mean, which chooses the unit of a table or a chart."""
    return max(abs(point.mean or 0) for curve in scaling.curves for point in curve.points)


def _point_cells(point: ScalingPoint, unit: str, size: float, warnings: WarningIndex) -> list[Cell]:
    """Returns a point's row without its level: the mean, its bounds, and the change if it has one."""
    if point.mean is None:
        return [f"{status_in_words(point.gap.status)}: {point.gap.reason}" if point.gap else ""]
    cells: list[Cell] = [QuantityCell(point.mean, unit, size, 4)]
    cells += [QuantityCell(bound, unit, size, 4, bare=True) for bound in point.interval or ()] or ["-", "-"]
    if change := point.change:
        cells.append(ChangeCell(change, marks=warnings.marks_for(change)) if change.mean else "")
        cells.append(verdict_word(change))
    return cells


def scaling_title(scaling: Scaling, labels: ResultLabels) -> str:
    """Returns what is measured, and over which factor."""
    return f"{labels.measurement(scaling.target, scaling.workload, scaling.metric)} by {scaling.factor}"


def _warnings_of(analysis: Analysis, scaling: Scaling) -> WarningIndex:
    """Returns the warnings about a scaling's changes. The main table's patterns are those of other comparisons."""
    own = [warning for curve in scaling.curves for point in curve.points for warning in point.warnings]
    return WarningIndex(replace(analysis.findings, warnings=(*analysis.dataset.caveats, *own)))


def tables_of_scaling(scaling: Scaling, analysis: Analysis, labels: ResultLabels) -> list[ReportTable]:
    """Returns a table for each curve, with a row for each level."""
    size = largest_mean(scaling)
    warnings = _warnings_of(analysis, scaling)
    tables = []
    for curve in scaling.curves:
        title = scaling_title(scaling, labels)
        header = [scaling.factor.removeprefix("env."), "mean", "low", "high"]
        if curve.name:
            title += f", with {curve.name}"
        if any(point.change for point in curve.points):
            title += f" against {scaling.curves[0].name}"
            header += ["change", "verdict"]
        rows = []
        for point in curve.points:
            row = [DisplayCell(point.level, {"": point.x}), *_point_cells(point, scaling.unit, size, warnings)]
            rows.append(row if point.mean is None else row + [""] * (len(header) - len(row)))
        tables.append(ReportTable(title, header, rows, right=(1, 2, 3)))
    return tables


def scaling_legend(analysis: Analysis) -> list[str]:
    """Returns the sentences that say what the intervals are; none if there are no intervals."""
    points = [point for scaling in analysis.scalings for curve in scaling.curves for point in curve.points]
    sizes = sorted({point.n for point in points if point.interval})
    if not sizes:
        return []
    level = f"{analysis.findings.confidence:.0%}"
    n = f"{sizes[0]:,} to {sizes[-1]:,}" if len(sizes) > 1 else f"{sizes[0]:,}"
    legend = [f"Low and high bound the {level} confidence interval of each mean alone (n = {n})."]
    if any(point.change for point in points):
        legend.append(f"A change compares two configs at the same level; those {level} intervals hold together.")
    return [" ".join(legend)]


def scaling_tables(analysis: Analysis) -> TableGroup:
    """Returns the tables of all curves."""
    labels = ResultLabels(analysis.dataset)
    tables = [table for scaling in analysis.scalings for table in tables_of_scaling(scaling, analysis, labels)]
    return TableGroup(tables, scaling_legend(analysis))
