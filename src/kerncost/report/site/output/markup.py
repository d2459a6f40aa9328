"""Blocks as HTML. All text passes through `Writer.text`, and every link through `Writer.href`."""

import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from kerncost.formats.exports import spreadsheet_text
from kerncost.formats.text import printable
from kerncost.report.site.blocks import OUTLINE_POINTS, OUTLINE_TOP, Chart, Content, Grid, Heading, Page, Span, text_of
from kerncost.report.site.charts.specs import Href, Words
from kerncost.report.site.palette import DARK, LIGHT
from kerncost.version import __version__

Redact = Callable[[str], str] | None
_DIFF_LINE = re.compile(r"^(?:(\+)|(-)|diff |Index: |@@).*$", re.MULTILINE)
_TEXTS_KEPT = 1 << 17


@cache
def _templates() -> Environment:
    loader = PackageLoader("kerncost.report.site")
    return Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def render(template: str, **names: object) -> str:
    return _templates().get_template(template).render(light=LIGHT, dark=DARK, version=__version__, **names)


def slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:40].strip("-")


def _outline(heights: Sequence[int]) -> str:
    """Two values make no trend, but still take its room."""
    heights = heights if len(heights) > 2 else ()
    step = 2 * OUTLINE_POINTS / max(len(heights) - 1, 1)
    points = " ".join(f"{round(at * step) + 2},{OUTLINE_TOP + 2 - height}" for at, height in enumerate(heights))
    size = f'width="{2 * OUTLINE_POINTS + 4}" height="{OUTLINE_TOP + 4}"'
    return f'<svg class="outline" {size} aria-hidden="true"><polyline points="{points}"/></svg>'


class Writer(ABC):
    """What a site and a single page share."""

    def __init__(self, redact: Redact) -> None:
        self._redact = redact
        # Most of a large table's texts come again and again.
        self._escaped = lru_cache(_TEXTS_KEPT)(lambda text: str(escape(self.text(text))))
        self._in_sheet = lru_cache(_TEXTS_KEPT)(lambda text: spreadsheet_text(self.text(text)))

    @abstractmethod
    def _inside(self, link: str) -> str | None:
        """None if that page is not in the report."""

    @abstractmethod
    def anchor(self, name: str) -> str: ...

    @abstractmethod
    def csv_link(self, grid: Grid) -> str: ...

    @abstractmethod
    def figure(self, chart: Chart) -> dict[str, Any]:
        """Its `body`, and its `files` by kind."""

    def text(self, text: str) -> str:
        text = text if text.isprintable() else printable(text)
        return self._redact(text) if self._redact else text

    def href(self, link: str) -> str | None:
        if link.startswith(("http://", "https://")):
            return None if self._redact else link
        return self._inside(link)

    def preformatted(self, text: str, tone: str = "") -> str:
        html = str(escape(self.text(text)))
        if tone == "diff":
            html = _DIFF_LINE.sub(
                lambda line: (
                    f'<span class="{"added" if line[1] else "removed" if line[2] else "strong"}">{line[0]}</span>'
                ),
                html,
            )
        return f'<pre tabindex="0">\n{html}</pre>'

    def fold(self, label: str, text: str, tone: str) -> str:
        """`label` is HTML."""
        return f"<details><summary>{label}</summary>{self.preformatted(text, tone)}</details>"

    def _words(self, span: Span) -> str:
        return "[person]" if self._redact and span.tone == "person" else span.text

    def _span(self, span: Span) -> str:
        html = self._escaped(self._words(span))
        html = _outline(span.outline) + html if span.outline else html
        if span.fold:
            return self.fold(html, span.fold, span.tone)
        attributes = (f' class="{span.tone}"' if span.tone else "") + (
            f' title="{self._escaped(span.hint)}"' if span.hint else ""
        )
        if span.link and (href := self.href(span.link)):
            return f'<a href="{self._escaped_link(href)}"{attributes}>{html}</a>'
        return f"<span{attributes}>{html}</span>" if attributes else html

    @staticmethod
    def _escaped_link(href: str) -> str:
        """Only a link to elsewhere can hold a user's text."""
        return escape(href) if href.startswith("http") else href

    def _html(self, content: Content) -> str:
        if isinstance(content, str):
            return self._escaped(content)
        return self._span(content) if isinstance(content, Span) else " ".join(map(self._html, content))

    def inline(self, content: Content) -> Markup:
        return Markup(self._html(content))

    def rows(self, grid: Grid) -> Markup:
        """Not in the template, since a site can have millions of cells."""
        count, html, plain = len(grid.header), self._html, self._escaped
        starts = ["<td class=r>" if column in grid.right else "<td>" for column in range(count)]
        lines = []
        for place, row in enumerate(grid.rows):
            cells = [
                start + (plain(cell) if type(cell) is str else html(cell))
                for start, cell in zip(starts, row, strict=False)
            ]
            if len(row) < count:
                cells[-1] = f"<td colspan={count - len(row) + 1}>{html(row[-1])}"
            anchor = grid.anchors[place] if grid.anchors else ""
            lines.append((f'<tr id="{self.anchor(anchor)}">' if anchor else "<tr>") + "".join(cells))
        return Markup("\n".join(lines))

    def as_csv(self, grid: Grid) -> str:
        def words(content: Content) -> str:
            return self._words(content) if isinstance(content, Span) else text_of(content)

        rows: Iterable[Sequence[Any]] = (
            grid.sheet.rows if grid.sheet else (list(map(words, row)) for row in (grid.header, *grid.rows))
        )
        output, safe = io.StringIO(), self._in_sheet
        writer = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([safe(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        return output.getvalue()

    def spec(self, part: Any, *, with_links: bool) -> Any:
        if isinstance(part, Href):
            return self.href(part) if with_links else None
        if isinstance(part, Words):
            return Words(self.text(part))
        if isinstance(part, dict):
            return {key: self.spec(value, with_links=with_links) for key, value in part.items()}
        if isinstance(part, list) and part and isinstance(part[0], str | dict):
            return [self.spec(each, with_links=with_links) for each in part]
        return part

    def spec_script(self, chart: Chart) -> Markup:
        text = json.dumps(self.spec(chart.spec, with_links=True), separators=(",", ":"), check_circular=False).replace(
            "<", "\\u003c"
        )
        return Markup(f'<div class="plot"></div><script type="application/json">{text}</script>')

    def article(self, page: Page) -> Markup:
        blocks = [(type(block).__name__, block) for block in page.blocks]
        headings = [(slug(block.text), block.text) for block in page.blocks if isinstance(block, Heading)]
        return Markup(render("article.html", page=page, blocks=blocks, headings=headings, writer=self, slug=slug))
