"""Pages as the files of a site."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from markupsafe import Markup

from kerncost.report.site import paths
from kerncost.report.site.blocks import Chart, Grid, Page, Span
from kerncost.report.site.charts import pictures
from kerncost.report.site.output.markup import Redact, Writer, render, slug

# A longer log gets a page of its own.
_LONGEST_FOLD = 4000
ASSETS = "assets/site"


class SiteWriter(Writer):
    def __init__(
        self, draft: Callable[[bytes], str], redact: Redact, runs: Container[str], picture_kinds: Sequence[str]
    ) -> None:
        """`runs` has the folders of the runs that the site will have."""
        super().__init__(redact)
        self._drafts: dict[str, str] = {}
        self._draft, self._runs, self._kinds = draft, runs, picture_kinds
        self._page, self._folder, self._top, self._files = Page("", "", ()), "", "", 0

    def _inside(self, link: str) -> str | None:
        folder, _, name = link.rpartition("/")
        if folder == self._folder:
            return name
        return None if folder.startswith("runs/") and folder not in self._runs else self._top + link

    def anchor(self, name: str) -> str:
        return name

    def _beside(self, title: str, ending: str, content: bytes) -> str:
        self._files += 1
        path = f"{self._page.path.removesuffix('.html')}-{self._files}-{slug(self.text(title))}.{ending}"
        self._drafts[path] = self._draft(content)
        return path.rpartition("/")[2]

    def _whole(self, page: Page, article: Markup) -> bytes:
        trail = [Span("kerncost", paths.OVERVIEW, "strong"), *page.trail]
        has_charts = any(isinstance(block, Chart) for block in page.blocks)
        names = {"assets": self._top + ASSETS, "has_charts": has_charts, "articles": [article]}
        return render("page.html", title=self.text(page.title), trail=map(self.inline, trail), **names).encode()

    def fold(self, label: str, text: str, tone: str) -> str:
        if len(text) <= _LONGEST_FOLD:
            return super().fold(label, text, tone)
        title = Markup(label).striptags()
        page = Page("", title, (), [*self._page.trail, Span(self._page.title, self._page.path)])
        article = Markup("<h1>{}</h1>").format(title) + Markup(self.preformatted(text, tone))
        return f'<a href="{self._beside("text", "html", self._whole(page, article))}">{label}</a>'

    def csv_link(self, grid: Grid) -> str:
        return self._beside(grid.title, "csv", self.as_csv(grid).encode())

    def figure(self, chart: Chart) -> dict[str, Any]:
        spec = self.spec(chart.spec, with_links=False) if self._kinds else {}
        files = {
            kind: self._beside(chart.title, kind, pictures.picture(spec, self.text(chart.title), kind))
            for kind in self._kinds
        }
        return {"body": self.spec_script(chart), "files": files, "is_live": True}

    def write_assets(self) -> dict[str, str]:
        texts = {"style.css": render("style.css"), "site.js": render("site.js"), "vega.js": pictures.vega_script()}
        return {f"{ASSETS}/{name}": self._draft(text.encode()) for name, text in texts.items()}

    def write(self, pages: Iterable[Page]) -> dict[str, str]:
        """The draft of each path."""
        self._drafts = {}
        for page in pages:
            self._page, self._folder, self._files = page, page.path.rpartition("/")[0], 0
            self._top = "../" * page.path.count("/")
            self._drafts[page.path] = self._draft(self._whole(page, self.article(page)))
        return self._drafts
