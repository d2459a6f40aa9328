"""A report's tables as CSV, for a spreadsheet. The raw values that `export` writes are in formats/exports.py."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence

from kerncost.formats.exports import spreadsheet_text
from kerncost.report.model.cells import VerdictCell, cell_text
from kerncost.report.model.tables import ReportTable

CsvRow = Sequence[str | float | None]


def _comparison_fields(cell: VerdictCell) -> dict[str, str | float | None]:
    comparison = cell.comparison
    low, high = comparison.interval_percent or (None, None)
    baseline_mean, mean = comparison.mean or (None, None)
    return {
        "target": comparison.target,
        "workload": comparison.workload,
        "metric": comparison.metric,
        "unit": comparison.unit,
        "better": comparison.better,
        "baseline": comparison.baseline,
        "config": comparison.config,
        "status": comparison.status,
        "verdict": comparison.verdict,
        "change": comparison.change,
        "change_percent": comparison.change_percent,
        "low_percent": low,
        "high_percent": high,
        "baseline_mean": baseline_mean,
        "mean": mean,
        "warnings": "; ".join(cell.messages),
    }


def csv_rows(table: ReportTable) -> list[CsvRow]:
    """Returns a table's header and rows. A table of verdicts has a column for each number, unrounded."""
    if records := [_comparison_fields(cell) for cell in table.cells(VerdictCell)]:
        return [list(records[0]), *(list(record.values()) for record in records)]
    return [[cell_text(cell) for cell in row] for row in (table.header, *table.rows)]


def csv_text(rows: Iterable[CsvRow], clean: Callable[[str], str] = spreadsheet_text) -> str:
    """Returns the rows as CSV. Each text passes through `clean`, which must keep a spreadsheet from running it."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([clean(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return output.getvalue()
