"""Results for a terminal: aligned, in colour, and with a picture of each interval."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from kerncost.formats.text import printable
from kerncost.model.findings import Comparison
from kerncost.report import layout
from kerncost.report.layout import Row, StyledText, bold
from kerncost.report.model.cells import Cell, ChangeCell, LabelCell, VerdictCell, cell_text
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.render.drawings import PICTURE_LEGEND, interval_picture, text_rows
from kerncost.report.render.renderer import Renderer
from kerncost.report.wording import verdict_style

# About what a row of changes needs beside its name. A longer name gets a line of its own.
_OTHER_COLUMNS = 58
# Below this width, the columns of changes are one blank apart, not two.
_ROOMY = 96


def colour_of(comparison: Comparison) -> str | None:
    """Returns red for worse, green for better, and yellow for what could not be compared."""
    if comparison.verdict is None:
        return "yellow"
    return {"worse": "red", "better": "green"}.get(verdict_style(comparison))


class TerminalRenderer(Renderer):
    """A Renderer for a terminal of this many columns."""

    is_for_pasting = False

    def __init__(self, width: int) -> None:
        self._width = width

    def tables(self, group: TableGroup) -> list[str]:
        """Returns the tables one below the other. Tables of verdicts share one header, so that they fit a screen."""
        if any(table.cells(VerdictCell) for table in group.tables):
            return self._verdict_tables(group)
        return layout.with_blank_lines([self._table(table) for table in group.with_legend_as_notes()])

    def paragraph(self, text: str) -> list[str]:
        """Returns the text, wrapped."""
        return layout.paragraph(text, self._width)

    def verbatim(self, lines: Sequence[str]) -> list[str]:
        """Returns the lines without control characters."""
        return [printable(line) for line in lines]

    def _table(self, table: ReportTable) -> list[str]:
        lines = layout.columns([[bold(table.title)]], self._width)
        lines += layout.table_lines(text_rows(table, self._width), table.right, self._width)
        for note in table.notes:
            lines += self.paragraph(note)
        return lines

    def _verdict_tables(self, group: TableGroup) -> list[str]:
        header, right = group.tables[0].header, group.tables[0].right
        changes = [cell.comparison for table in group.tables for cell in table.cells(ChangeCell)]
        rows: list[Row] = []
        for table in group.tables:
            rows.append([bold(table.title)])
            if changes and table is group.tables[0]:
                rows += self._verdict_rows(header, len(header))
            for row in table.rows:
                rows += self._verdict_rows(row, len(header))
        lines = layout.columns(rows, self._width, right, gap=2 if self._width >= _ROOMY else 1)
        legend = group.legend_with_marks
        if any(comparison.interval_percent for comparison in changes):
            legend.append(PICTURE_LEGEND)
        return lines + self.paragraph(" ".join(legend)) if legend else lines

    def _verdict_rows(self, row: Sequence[Cell], column_count: int) -> Iterator[Row]:
        """Yields one row of the table, with a column for the picture before the last."""
        first, last = row[0], row[-1]
        name, *middle, last_text = map(cell_text, row)
        if isinstance(first, LabelCell) and not first.comparison.primary:
            # It stands under its workload's primary metric.
            name = f"  {first.comparison.metric}"
        if isinstance(first, LabelCell) and cell_len(name) > self._width - _OTHER_COLUMNS:
            yield [name]
            name = ""
        if not isinstance(last, VerdictCell):
            yield [name, *middle, "", last_text] if len(row) == column_count else [name, *middle, last_text]
            return
        colour = colour_of(last.comparison)
        verdict = StyledText(last_text, colour)
        if last.comparison.mean is None:
            yield [name, verdict]
        else:
            yield [name, *middle, StyledText(interval_picture(last.comparison), colour), verdict]
