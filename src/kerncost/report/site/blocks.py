"""What a page is made of. All text is plain, and every link is a path from the top of the site."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from kerncost.report.styles import TextTable

# Of a trend line.
OUTLINE_POINTS, OUTLINE_TOP = 60, 20


@dataclass(slots=True)
class Span:
    text: str
    link: str | None = None
    # A class of the style sheet.
    tone: str = ""
    hint: str = ""
    # Unfolds under the text, as it is: a log.
    fold: str = ""
    # The heights of a trend line before the text.
    outline: Sequence[int] = ()


Content = str | Span | Sequence[str | Span]


@dataclass(frozen=True)
class Sheet:
    """A table for a spreadsheet: the header first, and numbers as numbers."""

    rows: Sequence[Sequence[str | float | None]]


@dataclass(frozen=True)
class Grid:
    title: str
    header: Sequence[Content]
    rows: Sequence[Sequence[Content]]
    right: Sequence[int] = ()
    notes: Sequence[str] = ()
    # By row, what links to it end in.
    anchors: Sequence[str] = ()
    # Without one, the CSV has the text.
    sheet: Sheet | None = None
    is_folded: bool = False
    tone: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    # Vega-Lite.
    spec: dict[str, Any]
    note: Content = ""
    # The ends of its x axis, if that can be zoomed.
    zoom: tuple[float, float] | None = None


@dataclass(frozen=True)
class Prose:
    content: Content
    tone: str = ""


@dataclass(frozen=True)
class Listing:
    title: str
    text: str
    anchor: str = ""
    is_folded: bool = True


@dataclass(frozen=True)
class Heading:
    text: str


Block = Grid | Chart | Prose | Listing | Heading


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    blocks: Sequence[Block]
    # The pages above it, after the overview.
    trail: Sequence[Span] = field(default_factory=tuple)


def grids(tables: Iterable[TextTable], *, is_folded: bool = False) -> list[Grid]:
    return [Grid(each.title, each.header, each.rows, each.right, each.notes, is_folded=is_folded) for each in tables]


def section(title: str, blocks: Iterable[Block]) -> list[Block]:
    """Nothing, if there are no blocks."""
    return [Heading(title), *listed] if (listed := list(blocks)) else []


def warnings(texts: Iterable[str]) -> list[Block]:
    return [Prose(f"Warning: {text}.", "warning") for text in dict.fromkeys(texts)]


def text_of(content: Content) -> str:
    if isinstance(content, str):
        return content
    return content.text if isinstance(content, Span) else " ".join(map(text_of, content))
