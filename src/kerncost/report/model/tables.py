"""A table of a report, and a group of tables that share a legend."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from kerncost.report.model.cells import Cell, ValueCell
from kerncost.report.model.warnings import marks_legend

CellClass = TypeVar("CellClass", bound=ValueCell)


@dataclass(frozen=True)
class ReportTable:
    """One table. The first cell of a row names it; the last cell of a short row spans the remaining columns."""

    title: str
    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    # The columns that are aligned to the right, counted from 0.
    right: Sequence[int] = ()
    # Sentences about this table alone.
    notes: Sequence[str] = ()

    def cells(self, cell_class: type[CellClass]) -> list[CellClass]:
        """Returns the cells of one class, row by row."""
        return [cell for row in self.rows for cell in row if isinstance(cell, cell_class)]


def figure_table(
    title: str, columns: Collection[str], rows: Sequence[Sequence[Cell]], notes: Sequence[str] = ()
) -> ReportTable:
    """Returns a table in which each row has a name, and then a figure under each of the `columns`."""
    return ReportTable(title, ["", *columns], rows, range(1, len(columns) + 1), notes)


@dataclass(frozen=True)
class TableGroup:
    """Tables of one kind, such as one for each workload. It has none if the analysis has nothing of that kind."""

    tables: Sequence[ReportTable]
    # Sentences that say how to read all of them.
    legend: Sequence[str] = ()

    @property
    def legend_with_marks(self) -> list[str]:
        """The legend, and the meaning of each mark that a cell has."""
        cells = (cell for table in self.tables for row in table.rows for cell in row)
        marks = {mark for cell in cells if not isinstance(cell, str) for mark in cell.marks}
        return [*self.legend, marks_legend(marks)] if marks else list(self.legend)

    def with_legend_as_notes(self) -> list[ReportTable]:
        """Returns the tables, with the legend among the notes of the last."""
        if not self.tables:
            return []
        *others, last = self.tables
        return [*others, replace(last, notes=[*last.notes, *self.legend_with_marks])]
