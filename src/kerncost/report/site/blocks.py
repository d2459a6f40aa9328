"""What a page is made of. All text is plain, and every link is a path from the top of the site."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from kerncost.report.model.cells import Cell, cell_text
from kerncost.report.model.tables import ReportTable
from kerncost.report.render.csv import CsvRow, csv_rows

# The most points of a trend line, and its height in pixels.
TREND_POINTS, TREND_HEIGHT = 60, 20


@dataclass(slots=True)
class Span:
    """A piece of text that may have a link, a style, a tooltip, a trend line, or a longer text that unfolds."""

    text: str
    link: str | None = None
    # Classes of the style sheet.
    tone: str = ""
    # Shown when the pointer rests on the text.
    hint: str = ""
    # Unfolds under the text, as it is: a log or a diff.
    fold: str = ""
    # The heights of a trend line before the text.
    trend: Sequence[int] = ()


# What a cell or a paragraph holds. The parts of a sequence are joined by blanks.
Content = str | Span | Sequence[str | Span]


@dataclass(frozen=True)
class TableBlock:
    """A table on a page, with a link to its CSV. One without rows is left out.

    The last cell of a short row spans the remaining columns.
    """

    # Tells article.html how to write a block.
    kind: ClassVar[str] = "table"
    title: str
    header: Sequence[Content]
    rows: Sequence[Sequence[Content]]
    # The columns that are aligned to the right, counted from 0.
    right: Sequence[int] = ()
    notes: Sequence[str] = ()
    # For each row, the name by which a link can lead to it.
    anchors: Sequence[str] = ()
    # The rows of its CSV: the header first, and numbers as numbers. Without them, the CSV has the cells' text.
    csv: Sequence[CsvRow] = ()
    is_folded: bool = False
    # Classes of the style sheet. With "cards", a phone shows each row as a card.
    tone: str = ""


@dataclass(frozen=True)
class Chart:
    """A chart, given as a specification in Vega-Lite or Vega."""

    kind: ClassVar[str] = "chart"
    title: str
    spec: dict[str, Any]
    note: Content = ""
    # The ends of its x axis, if that can be zoomed.
    zoom: tuple[float, float] | None = None
    # True if a phone has no room for it, and the table after it says the same.
    is_wide: bool = False


@dataclass(frozen=True)
class Paragraph:
    """A paragraph. Its `tone` is a class of the style sheet."""

    kind: ClassVar[str] = "paragraph"
    content: Content
    tone: str = ""


@dataclass(frozen=True)
class Listing:
    """Text that is shown as it is, such as a plan or a log."""

    kind: ClassVar[str] = "listing"
    title: str
    text: str
    anchor: str = ""
    is_folded: bool = True


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    kind: ClassVar[str] = "heading"
    text: str


@dataclass(frozen=True)
class RunFinder:
    """A table of runs that the reader can search, filter and sort, and from which two can be set side by side."""

    kind: ClassVar[str] = "finder"
    table: TableBlock
    # For each row: its `id`, `day`, `kind`, `machines`, further `words` to search, and the rows of its `summary`.
    runs: Sequence[dict[str, Any]]


Block = RunFinder | TableBlock | Chart | Paragraph | Listing | Heading


@dataclass(frozen=True)
class Page:
    """One page of the site."""

    path: str
    title: str
    blocks: Sequence[Block]
    # Links to the pages above it, after the overview.
    trail: Sequence[Span] = ()


def table_blocks(
    tables: Iterable[ReportTable],
    *,
    is_folded: bool = False,
    content_of: Callable[[Cell], Content] = cell_text,
    tone: str = "",
) -> list[TableBlock]:
    """Returns the tables of a report as blocks. `content_of` can give their cells links and styles."""
    return [
        TableBlock(
            table.title,
            [cell_text(cell) for cell in table.header],
            [[content_of(cell) for cell in row] for row in table.rows],
            table.right,
            table.notes,
            csv=csv_rows(table),
            is_folded=is_folded,
            tone=tone,
        )
        for table in tables
    ]


def section(title: str, blocks: Iterable[Block]) -> list[Block]:
    """Returns the blocks under a heading; nothing if they have nothing to show."""
    shown = [block for block in blocks if not isinstance(block, TableBlock) or block.rows]
    return [Heading(title), *shown] if shown else []


def warnings(texts: Iterable[str]) -> list[Block]:
    """Returns a highlighted paragraph for each distinct warning."""
    return [Paragraph(f"Warning: {text}.", "warning") for text in dict.fromkeys(texts)]
