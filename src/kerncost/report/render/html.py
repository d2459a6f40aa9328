"""Results as a piece of HTML, for a notebook. Whole pages are the site's job."""

from collections.abc import Sequence
from html import escape

from kerncost.formats.text import printable
from kerncost.report.model.cells import Cell, cell_text
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.render.renderer import Renderer


def _escaped(text: str) -> str:
    # A notebook takes what stands between two dollar signs for a formula.
    return escape(printable(text)).replace("$", "<span>$</span>")


def _row(table: ReportTable, cells: Sequence[Cell], tag: str) -> str:
    parts = []
    for index, cell in enumerate(cells):
        span = len(table.header) - index if index == len(cells) - 1 else 1
        side = "right" if index in table.right and span == 1 else "left"
        parts.append(f'<{tag} colspan="{span}" style="text-align: {side}">{_escaped(cell_text(cell))}</{tag}>')
    return f"<tr>{''.join(parts)}</tr>"


class HtmlRenderer(Renderer):
    """A Renderer for HTML without styles of its own."""

    is_for_pasting = True

    def tables(self, group: TableGroup) -> list[str]:
        """Returns each table under its title, with its notes."""
        lines = []
        for table in group.with_legend_as_notes():
            lines += [f"<p><b>{_escaped(table.title)}</b></p>", "<table>"]
            lines += [
                f"<thead>{_row(table, table.header, 'th')}</thead>",
                *(_row(table, row, "td") for row in table.rows),
            ]
            lines += ["</table>", *(f"<p><small>{_escaped(note)}</small></p>" for note in table.notes)]
        return lines

    def paragraph(self, text: str) -> list[str]:
        """Returns a paragraph."""
        return [f"<p>{_escaped(text)}</p>"]

    def verbatim(self, lines: Sequence[str]) -> list[str]:
        """Returns preformatted lines."""
        return ["<pre>", *map(_escaped, lines), "</pre>"]
