"""Results as plain ASCII, for a commit message or a mail."""

import re
from collections.abc import Sequence

from kerncost.formats.text import ascii_symbols, printable
from kerncost.report import layout
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.render.drawings import text_rows
from kerncost.report.render.renderer import Renderer

# Git's convention for the body of a commit message.
PLAIN_WIDTH = 72
_INDENT = "  "
# At the start of a line, git takes # for a comment, and the others for the end of the message.
_SPECIAL_TO_GIT = re.compile(r"^(?=#|---|diff -|Index: )")


class PlainRenderer(Renderer):
    """A Renderer for text that git keeps as it is, whatever the terminal's width."""

    is_for_pasting = True

    def tables(self, group: TableGroup) -> list[str]:
        """Returns each table, indented under its title."""
        return layout.with_blank_lines([self._table(table) for table in group.with_legend_as_notes()])

    def paragraph(self, text: str) -> list[str]:
        """Returns the text, wrapped, with a blank before any line that git would drop."""
        return [_SPECIAL_TO_GIT.sub(" ", line) for line in layout.paragraph(ascii_symbols(text), PLAIN_WIDTH - 1)]

    def verbatim(self, lines: Sequence[str]) -> list[str]:
        """Returns the lines. All are indented if git would drop one, so that they still align."""
        indent = " " if any(map(_SPECIAL_TO_GIT.match, lines)) else ""
        return [indent + printable(line) for line in lines]

    def list_items(self, items: Sequence[str]) -> list[str]:
        """Returns each item on lines of its own, indented."""
        width = PLAIN_WIDTH - len(_INDENT)
        return [_INDENT + line for item in items for line in layout.paragraph(ascii_symbols(item), width, indent=4)]

    def command(self, parts: Sequence[str]) -> list[str]:
        """Returns a command for the shell, indented. A long one is continued with a backslash, between its parts."""
        first, *others = map(printable, parts)
        lines = [_INDENT + first]
        for part in others:
            if len(f"{lines[-1]} {part} \\") <= PLAIN_WIDTH:
                lines[-1] += f" {part}"
            else:
                lines[-1] += " \\"
                lines.append(_INDENT * 3 + part)
        return lines

    def _table(self, table: ReportTable) -> list[str]:
        width = PLAIN_WIDTH - len(_INDENT)
        rows = [[ascii_symbols(text) for text in row] for row in text_rows(table, width)]
        lines = layout.table_lines(rows, table.right, width)
        for note in table.notes:
            lines += layout.paragraph(ascii_symbols(note), width)
        return [*self.paragraph(f"{table.title}:"), *(_INDENT + line for line in lines)]
