"""Several pages as one file that needs no other, and no script to be read."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from kerncost.report.site.blocks import Chart, Grid, Page
from kerncost.report.site.charts import pictures
from kerncost.report.site.output.markup import Redact, Writer, render

# The page is for a mail. Past this much of logs in all, only the end of each is kept.
_ALL_LOGS, _ONE_LOG, _END_OF_A_LOG = 2 << 20, 128 << 10, 500


class _SinglePage(Writer):
    def __init__(self, pages: Sequence[Page], redact: Redact) -> None:
        super().__init__(redact)
        self._names = {page.path: f"p{number}" for number, page in enumerate(pages, 1)}
        self._current, self._room, self._charts = "", _ALL_LOGS, 0

    def _inside(self, link: str) -> str | None:
        path, _, anchor = link.partition("#")
        return f"#{self._names[path]}-{anchor or 'top'}" if path in self._names else None

    def anchor(self, name: str) -> str:
        return f"{self._current}-{name}"

    def fold(self, label: str, text: str, tone: str) -> str:
        # Before it is cut, or half a name would be left.
        text, kept = self.text(text), max(min(self._room, _ONE_LOG), _END_OF_A_LOG)
        if len(text) > kept:
            text = f"[{len(text) - kept:,} characters are left out; a report in a folder has them]\n{text[-kept:]}"
        self._room -= len(text)
        return super().fold(label, text, tone)

    def csv_link(self, grid: Grid) -> str:
        return "data:text/csv;charset=utf-8;base64," + base64.b64encode(self.as_csv(grid).encode()).decode()

    def figure(self, chart: Chart) -> dict[str, Any]:
        self._charts += 1
        svg = pictures.svg_in_page(self.spec(chart.spec, with_links=False), f"c{self._charts}")
        return {"body": Markup(f'<div class="plot">{svg}</div>'), "files": {}, "is_live": False}

    def articles(self, pages: Sequence[Page]) -> list[Markup]:
        found = []
        for page in pages:
            self._current = self._names[page.path]
            found.append(self.article(page))
        return found


def single_page(pages: Sequence[Page], redact: Redact) -> bytes:
    writer, script = _SinglePage(pages, redact), render("site.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    names = {"style": Markup(render("style.css")), "script": Markup(script), "script_hash": digest}
    return render(
        "page.html",
        title=writer.text(pages[0].title),
        trail=["kerncost"],
        assets=None,
        articles=writer.articles(pages),
        **names,
    ).encode()
