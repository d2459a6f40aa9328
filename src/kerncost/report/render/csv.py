"""A report's tables as CSV, for a spreadsheet. The raw values that `export` writes are in formats/exports.py."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence

from kerncost.formats.exports import spreadsheet_text
from kerncost.report.model.cells import Cell, Fields, VerdictCell
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.render.renderer import Renderer

CsvRow = Sequence[str | float | None]


def _comparison_fields(cell: VerdictCell) -> Fields:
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
        "low": comparison.interval and comparison.interval[0],
        "high": comparison.interval and comparison.interval[1],
        "n": comparison.n and min(comparison.n),
        "p_adjusted": comparison.p_adjusted,
    }


def _column_title(cell: Cell) -> str:
    return cell if isinstance(cell, str) else str(cell.fields().get("", ""))


def _fields_of(cell: Cell) -> Fields:
    if isinstance(cell, str):
        return {} if cell in ("", "-") else {"": cell}
    marks = "; ".join(mark.meaning for mark in cell.marks)
    return cell.fields() | {"warnings": marks} if marks else cell.fields()


def _records(table: ReportTable) -> list[Fields]:
    """Returns a table's rows by the titles of their columns. Each row has the same titles, in the table's order."""
    if verdicts := table.cells(VerdictCell):
        return [_comparison_fields(cell) for cell in verdicts]
    titles = [_column_title(cell) for cell in table.header]
    titles[0] = titles[0] or "name"
    # The last cell of a short row is a text that spans the rest.
    titles.append("remark")
    rows = [
        [*row, ""] if len(row) == len(table.header) else [*row[:-1], *[""] * (len(titles) - len(row)), row[-1]]
        for row in table.rows
    ]
    records: list[Fields] = [{} for _ in rows]
    for title, cells in zip(titles, zip(*rows, strict=True), strict=False):
        fields = [_fields_of(cell) for cell in cells]
        for ending in dict.fromkeys(ending for cell_fields in fields for ending in cell_fields):
            name = f"{title} {ending}".strip()
            # A config may be named like another column.
            while name in records[0]:
                name += "'"
            for record, cell_fields in zip(records, fields, strict=True):
                record[name] = cell_fields.get(ending)
    return records


def _as_rows(records: Sequence[Fields]) -> list[CsvRow]:
    titles = list(dict.fromkeys(title for record in records for title in record))
    return [titles, *([record.get(title) for title in titles] for record in records)]


def csv_rows(table: ReportTable) -> list[CsvRow]:
    """Returns a table's header and rows. Each number is unrounded, and has its unit and bounds in other columns."""
    return _as_rows(_records(table))


def csv_text(rows: Iterable[CsvRow], clean: Callable[[str], str] = spreadsheet_text) -> str:
    """Returns the rows as CSV. Each text passes through `clean`, which must keep a spreadsheet from running it."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([clean(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return output.getvalue()


class CsvRenderer(Renderer):
    """A Renderer that puts all tables into one CSV, whose first column names the table. It leaves all text out."""

    is_for_pasting = False

    def __init__(self, *, is_quick: bool = False) -> None:
        self._records: list[Fields] = []
        self._size: Fields = {"size": "quick"} if is_quick else {}

    def tables(self, group: TableGroup) -> list[str]:
        """Keeps the tables for `document`."""
        for table in group.tables:
            for record in _records(table):
                own_column = {"table'": record.pop("table")} if "table" in record else {}
                self._records.append({"table": table.title, **self._size, **record, **own_column})
        return []

    def paragraph(self, text: str) -> list[str]:
        """Returns nothing, since a spreadsheet has no place for running text."""
        return []

    def verbatim(self, lines: Sequence[str]) -> list[str]:
        """Returns nothing."""
        return []

    def document(self, blocks: Sequence[Sequence[str]]) -> list[str]:
        """Returns the lines of the CSV."""
        return csv_text(_as_rows(self._records) if self._records else [["table"]]).removesuffix("\n").split("\n")
