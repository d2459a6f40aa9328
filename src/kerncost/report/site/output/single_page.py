"""Writes several pages as one HTML file, which can be read without other files and without JavaScript."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from kerncost.report.site.blocks import Chart, Page, TableBlock
from kerncost.report.site.charts import pictures
from kerncost.report.site.output.markup import HtmlWriter, Redact, render_template

# In characters. The file is meant for a mail, so past these limits only the end of a log is kept.
_ALL_LOGS_LIMIT = 2 << 20
_ONE_LOG_LIMIT = 128 << 10
_SHORTEST_LOG_END = 500


class _SinglePageWriter(HtmlWriter):
    """Writes pages as the articles of one file. Links become anchors, and tables and charts are embedded."""

    def __init__(self, pages: Sequence[Page], redact: Redact) -> None:
        super().__init__(redact)
        self._pages = pages
        # By a page's path, what its anchors start with.
        self._prefixes = {page.path: f"p{number}" for number, page in enumerate(pages, 1)}
        self._current_prefix = ""
        self._room_for_logs = _ALL_LOGS_LIMIT
        self._chart_count = 0

    def _link_inside_report(self, link: str) -> str | None:
        path, _, anchor = link.partition("#")
        return f"#{self._prefixes[path]}-{anchor or 'top'}" if path in self._prefixes else None

    def anchor(self, name: str) -> str:
        """Returns an id that no other article of the file has."""
        return f"{self._current_prefix}-{name}"

    def fold(self, title: str, label: str, text: str, tone: str) -> str:
        """Returns the HTML of a text that unfolds, with only the end of a long one."""
        # Redacted before it is cut, or half a name might be left.
        text = self.text(text)
        limit = max(min(self._room_for_logs, _ONE_LOG_LIMIT), _SHORTEST_LOG_END)
        if len(text) > limit:
            text = f"[{len(text) - limit:,} characters are left out; a report in a folder has them]\n{text[-limit:]}"
        self._room_for_logs -= len(text)
        return super().fold(title, label, text, tone)

    def csv_link(self, table: TableBlock) -> str:
        """Returns a link that holds the table's CSV in itself."""
        return "data:text/csv;charset=utf-8;base64," + base64.b64encode(self.as_csv(table).encode()).decode()

    def figure(self, chart: Chart) -> dict[str, Any]:
        """Returns a chart that is already drawn, as SVG."""
        self._chart_count += 1
        svg = pictures.inline_svg(self.spec(chart.spec, with_links=False), f"c{self._chart_count}")
        return {"body": Markup(f'<div class="plot">{svg}</div>'), "files": {}, "is_live": False}

    def articles(self) -> list[Markup]:
        """Returns the HTML of every page."""
        articles = []
        for page in self._pages:
            self._current_prefix = self._prefixes[page.path]
            articles.append(self.article(page))
        return articles


def single_page(pages: Sequence[Page], redact: Redact) -> bytes:
    """Returns the content of an HTML file with all these pages, under the title of the first."""
    writer = _SinglePageWriter(pages, redact)
    script = render_template("site.js")
    return render_template(
        "page.html",
        title=writer.text(pages[0].title),
        trail=["kerncost"],
        assets=None,
        articles=writer.articles(),
        style=Markup(render_template("style.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    ).encode()
