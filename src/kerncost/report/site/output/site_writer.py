"""Writes pages as the files of a site."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from markupsafe import Markup

from kerncost.report.site import paths
from kerncost.report.site.blocks import Chart, Page, Span, TableBlock
from kerncost.report.site.charts import pictures
from kerncost.report.site.output.markup import HtmlWriter, Redact, render_template, slug

# In characters. A longer log gets a page of its own.
_LONGEST_FOLD = 4000


class SiteWriter(HtmlWriter):
    """Drafts an HTML file for every page, and beside it the files of its tables, charts and long logs."""

    def __init__(
        self,
        write_draft: Callable[[str, bytes], str],
        redact: Redact,
        run_folders: Container[str],
        picture_kinds: Sequence[str],
    ) -> None:
        """`write_draft` takes a file's path and content. Links to runs outside `run_folders` are left out."""
        super().__init__(redact)
        self._write_draft = write_draft
        self._run_folders = run_folders
        self._picture_kinds = picture_kinds
        self._drafts: dict[str, str] = {}
        self._start_page(Page("", "", ()))

    def _start_page(self, page: Page) -> None:
        self._page = page
        self._page_folder = paths.folder_of(page.path)
        self._path_to_top = "../" * page.path.count("/")
        self._attachment_count = 0

    def _link_inside_report(self, link: str) -> str | None:
        folder, _, name = link.rpartition("/")
        if folder == self._page_folder:
            return name
        if folder.startswith("runs/") and folder not in self._run_folders:
            return None
        return self._path_to_top + link

    def anchor(self, name: str) -> str:
        """Returns the name as it is, since every page is a file of its own."""
        return name

    def _attach(self, title: str, extension: str, content: bytes) -> str:
        """Drafts a file beside the current page, and returns the link to it."""
        self._attachment_count += 1
        path = f"{self._page.path.removesuffix('.html')}-{self._attachment_count}-{slug(self.text(title))}.{extension}"
        self._drafts[path] = self._write_draft(path, content)
        return paths.file_name(path)

    def _html_file(self, page: Page, article: Markup) -> bytes:
        trail = [Span("kerncost", paths.OVERVIEW, "strong"), *page.trail]
        return render_template(
            "page.html",
            title=self.text(page.title),
            trail=map(self.inline, trail),
            assets=self._path_to_top + paths.ASSETS,
            has_charts=any(isinstance(block, Chart) for block in page.blocks),
            articles=[article],
        ).encode()

    def fold(self, title: str, label: str, text: str, tone: str) -> str:
        """Returns the HTML of a text that unfolds; or for a long text, of a link to a page that has it."""
        if len(text) <= _LONGEST_FOLD:
            return super().fold(title, label, text, tone)
        title = self.text(title)
        page = Page("", title, (), [*self._page.trail, Span(self._page.title, self._page.path)])
        article = Markup("<h1>{}</h1>").format(title) + Markup(self.preformatted(text, tone))
        link = self._attach("text", "html", self._html_file(page, article))
        return f'<a href="{link}">{label}</a>'

    def csv_link(self, table: TableBlock) -> str:
        """Drafts a table's CSV file, and returns the link to it."""
        return self._attach(table.title, "csv", self.as_csv(table).encode())

    def figure(self, chart: Chart) -> dict[str, Any]:
        """Returns a chart that the browser draws, with the links to its picture files."""
        files = {}
        for kind in self._picture_kinds:
            content = pictures.picture_file(self.spec(chart.spec, with_links=False), self.text(chart.title), kind)
            files[kind] = self._attach(chart.title, kind, content)
        return {"body": self.spec_script(chart), "files": files, "is_live": True}

    def write_assets(self) -> dict[str, str]:
        """Drafts the style sheet and the scripts, and returns the name of the draft for every path."""
        texts = {
            "style.css": render_template("style.css"),
            "site.js": render_template("site.js") + render_template("finder.js"),
            "vega.js": pictures.vega_script(),
        }
        contents = {f"{paths.ASSETS}/{name}": text.encode() for name, text in texts.items()}
        return {path: self._write_draft(path, content) for path, content in contents.items()}

    def write(self, pages: Iterable[Page]) -> dict[str, str]:
        """Drafts the pages with their attachments, and returns the name of the draft for every path."""
        self._drafts = {}
        for page in pages:
            self._start_page(page)
            self._drafts[page.path] = self._write_draft(page.path, self._html_file(page, self.article(page)))
        return self._drafts
