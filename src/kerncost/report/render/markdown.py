"""Results as GitHub's Markdown."""

import html
import re
from collections.abc import Sequence

from kerncost.formats.text import printable
from kerncost.report.layout import with_blank_lines
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.render.drawings import text_rows
from kerncost.report.render.renderer import Renderer

# An underscore inside a word is no markup.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@!]|(?<![^\W_])_|_(?![^\W_])")


def _escaped(text: str) -> str:
    """Returns the text on one line, with nothing in it that Markdown or HTML would act on."""
    one_line = " ".join(printable(text).split())
    return _MARKUP.sub(r"\\\g<0>", html.escape(one_line, quote=False))


class MarkdownRenderer(Renderer):
    """A Renderer for Markdown. Only box plots depend on the width."""

    is_for_pasting = True

    def __init__(self, width: int) -> None:
        self._width = width

    def tables(self, group: TableGroup) -> list[str]:
        """Returns each table under its title, which is in bold."""
        return with_blank_lines([self._table(table) for table in group.with_legend_as_notes()])

    def paragraph(self, text: str) -> list[str]:
        """Returns the text on one line, and the blank line that ends a paragraph."""
        return [_escaped(text), ""]

    def verbatim(self, lines: Sequence[str]) -> list[str]:
        """Returns the lines as an indented block of code."""
        return [f"    {part}" for line in lines for part in printable(line).split("\n")]

    def _table(self, table: ReportTable) -> list[str]:
        header, *rows = text_rows(table, self._width)

        def line(cells: Sequence[str]) -> str:
            padding = [""] * (len(header) - len(cells))
            return f"| {' | '.join([*map(_escaped, cells), *padding])} |"

        lines = [f"**{_escaped(table.title)}**"]
        if rows:
            rule = "|" + "".join("--:|" if index in table.right else "---|" for index in range(len(header)))
            lines += ["", line(header), rule, *map(line, rows)]
        for note in table.notes:
            lines += ["", _escaped(note)]
        return lines
