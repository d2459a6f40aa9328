"""Turns blocks into HTML. All text passes through `HtmlWriter.text`, and every link through `HtmlWriter.href`."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from kerncost.formats.exports import spreadsheet_text
from kerncost.formats.text import printable
from kerncost.report.render.csv import csv_text
from kerncost.report.site.blocks import TREND_HEIGHT, TREND_POINTS, Chart, Content, Heading, Page, Span, TableBlock
from kerncost.report.site.charts.specs import SitePath, UserText
from kerncost.report.site.palette import DARK, LIGHT
from kerncost.version import __version__

# Returns a text without names, addresses and secrets; None if the report is not redacted.
Redact = Callable[[str], str] | None
_DIFF_LINE = re.compile(r"^(\+|-|diff |Index: |@@).*$", re.MULTILINE)
# By the start of a diff's line. The other lines of _DIFF_LINE are headings.
_DIFF_CLASSES = {"+": "added", "-": "removed"}
_CACHED_TEXTS = 1 << 17


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("kerncost.report.site"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def render_template(template: str, **variables: object) -> str:
    """Returns a file of site/templates, filled in with the variables, the two palettes and kerncost's version."""
    return _templates().get_template(template).render(light=LIGHT, dark=DARK, version=__version__, **variables)


def slug(text: str) -> str:
    """Returns the text as a short name that is safe for a file or an anchor."""
    return re.sub("[^a-z0-9]+", "-", text.lower())[:40].strip("-")


def _trend_line(heights: Sequence[int]) -> str:
    """Returns a small SVG. Two values make no trend, but still take its room."""
    heights = heights if len(heights) > 2 else ()
    step = 2 * TREND_POINTS / max(len(heights) - 1, 1)
    points = " ".join(f"{round(index * step) + 2},{TREND_HEIGHT + 2 - height}" for index, height in enumerate(heights))
    size = f'width="{2 * TREND_POINTS + 4}" height="{TREND_HEIGHT + 4}"'
    return f'<svg class="outline" {size} aria-hidden="true"><polyline points="{points}"/></svg>'


def _highlighted_diff_line(line: re.Match[str]) -> str:
    return f'<span class="{_DIFF_CLASSES.get(line[1], "strong")}">{line[0]}</span>'


class HtmlWriter(ABC):
    """Writes pages as HTML. A subclass decides where links lead and where files go: in a folder, or in one page."""

    def __init__(self, redact: Redact) -> None:
        self._redact = redact
        # Most of a large table's texts come again and again.
        self._escaped = lru_cache(_CACHED_TEXTS)(lambda text: str(escape(self.text(text))))
        self._for_spreadsheet = lru_cache(_CACHED_TEXTS)(lambda text: spreadsheet_text(self.text(text)))

    @abstractmethod
    def _link_inside_report(self, link: str) -> str | None:
        """Returns the address of a link within the report; None if the report does not have that page."""

    @abstractmethod
    def anchor(self, name: str) -> str:
        """Returns the HTML id for an anchor of the page that is being written."""

    @abstractmethod
    def csv_link(self, table: TableBlock) -> str:
        """Returns the address of a table's CSV, and writes that where it is a file."""

    @abstractmethod
    def figure(self, chart: Chart) -> dict[str, Any]:
        """Returns a chart for the template: its `body`, its `files` by kind, and `is_live` if a script draws it."""

    def text(self, text: str) -> str:
        """Returns a text without control characters, and redacted if the report is. It is not yet escaped."""
        text = text if text.isprintable() else printable(text)
        return self._redact(text) if self._redact else text

    def href(self, link: str) -> str | None:
        """Returns the address of a link; None if it is to be left out, as links to the web are when redacting."""
        if link.startswith(("http://", "https://")):
            return None if self._redact else link
        return self._link_inside_report(link)

    def preformatted(self, text: str, tone: str = "") -> str:
        """Returns text as a <pre> element. With the tone "diff", added and removed lines are coloured."""
        html = str(escape(self.text(text)))
        if tone == "diff":
            html = _DIFF_LINE.sub(_highlighted_diff_line, html)
        return f'<pre tabindex="0">\n{html}</pre>'

    def fold(self, title: str, label: str, text: str, tone: str) -> str:
        """Returns text that unfolds under a label. The label is HTML already."""
        return f"<details><summary>{label}</summary>{self.preformatted(text, tone)}</details>"

    def _plain_text(self, content: Content) -> str:
        """Returns content without its links and styles. A redacted report names no person."""
        if isinstance(content, str):
            return content
        if isinstance(content, Span):
            return "[person]" if self._redact and content.tone == "person" else content.text
        return " ".join(map(self._plain_text, content))

    def _span_html(self, span: Span) -> str:
        html = self._escaped(self._plain_text(span))
        if span.trend:
            html = _trend_line(span.trend) + html
        if span.fold:
            return self.fold(span.text, html, span.fold, span.tone)
        attributes = f' class="{span.tone}"' if span.tone else ""
        if span.hint:
            attributes += f' title="{self._escaped(span.hint)}"'
        if span.link and (href := self.href(span.link)):
            # Only a link to the web can hold a user's text.
            address = escape(href) if href.startswith("http") else href
            return f'<a href="{address}"{attributes}>{html}</a>'
        return f"<span{attributes}>{html}</span>" if attributes else html

    def _html(self, content: Content) -> str:
        if isinstance(content, str):
            return self._escaped(content)
        return self._span_html(content) if isinstance(content, Span) else " ".join(map(self._html, content))

    def inline(self, content: Content) -> Markup:
        """Returns content as HTML that a template does not escape again."""
        return Markup(self._html(content))

    def rows(self, table: TableBlock) -> Markup:
        """Returns the rows of a table. The template would be too slow, since a site can have millions of cells."""
        column_count = len(table.header)
        tags = ["<td class=r>" if column in table.right else "<td>" for column in range(column_count)]
        if "cards" in table.tone:
            labels = (self._escaped(self._plain_text(title)) for title in table.header)
            tags = [f'{tag[:-1]} data-label="{label}">' for tag, label in zip(tags, labels, strict=True)]
        # Looked up once, for speed.
        html, escaped = self._html, self._escaped
        lines = []
        for index, row in enumerate(table.rows):
            cells = [
                tag + (escaped(cell) if type(cell) is str else html(cell)) for tag, cell in zip(tags, row, strict=False)
            ]
            if len(row) < column_count:
                cells[-1] = f"<td colspan={column_count - len(row) + 1}>{html(row[-1])}"
            anchor = table.anchors[index] if table.anchors else ""
            start = f'<tr id="{self.anchor(anchor)}">' if anchor else "<tr>"
            lines.append(start + "".join(cells))
        return Markup("\n".join(lines))

    def as_csv(self, table: TableBlock) -> str:
        """Returns a table as CSV."""
        rows = table.csv or ([self._plain_text(cell) for cell in row] for row in (table.header, *table.rows))
        return csv_text(rows, self._for_spreadsheet)

    def spec(self, part: Any, *, with_links: bool) -> Any:
        """Returns a chart's specification, or a part of it, with its texts cleaned and its links resolved."""
        if isinstance(part, SitePath):
            return self.href(part) if with_links else None
        if isinstance(part, UserText):
            return UserText(self.text(part))
        if isinstance(part, dict):
            return {key: self.spec(value, with_links=with_links) for key, value in part.items()}
        # A list of numbers, which can be very long, needs no change.
        if isinstance(part, list) and part and isinstance(part[0], str | dict):
            return [self.spec(item, with_links=with_links) for item in part]
        return part

    def spec_script(self, chart: Chart) -> Markup:
        """Returns the place in which site.js draws a chart, and the chart's specification."""
        return Markup('<div class="plot"></div>') + self.data_script(chart.spec)

    def data_script(self, data: Any) -> Markup:
        """Returns an element with data for site.js, which is cleaned as a chart's specification is."""
        text = json.dumps(self.spec(data, with_links=True), separators=(",", ":"), check_circular=False)
        # A name such as "</script>" must not end the element.
        text = text.replace("<", "\\u003c")
        return Markup(f'<script type="application/json">{text}</script>')

    def article(self, page: Page) -> Markup:
        """Returns a page's title and blocks, without the frame of page.html."""
        headings = [block.text for block in page.blocks if isinstance(block, Heading)]
        return Markup(render_template("article.html", page=page, headings=headings, writer=self, slug=slug))
