"""Results as LaTeX, to be read with \\input. The tables need only the package booktabs."""

import re
from collections.abc import Sequence

from kerncost.formats.text import ascii_symbols, printable
from kerncost.report.layout import with_blank_lines
from kerncost.report.model.cells import AxisCell, cell_text
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.render.renderer import Renderer

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After the end of a row, these would be taken for its arguments.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "µ": r"$\mu$",
        "\N{GREEK SMALL LETTER MU}": r"$\mu$",
        "…": r"\ldots{}",
        "·": r"$\cdot$",
    }
)
_MINUS = re.compile(r"(?<![^\s(\[}])-(?=\d)")
_COMMAND_IN_BACKTICKS = re.compile(r"\\textasciigrave\{\}(kerncost .*?)\\textasciigrave\{\}")
# A float cannot break across pages, so a longer table is split.
_MOST_ROWS = 40
# In characters: about what fits a line in a small font; and the least that a column of wrapped text gets.
_LINE_WIDTH, _NARROWEST_WRAPPED = 78, 14


def _escaped(text: str) -> str:
    """Returns the text on one line, with nothing in it that TeX would act on or join into a dash."""
    escaped = " ".join(printable(text).split()).translate(_ESCAPES)
    return _MINUS.sub("$-$", re.sub("-(?=-)", "-{}", escaped))


def _column_types(table: ReportTable, rows: Sequence[Sequence[str]]) -> list[str]:
    """Returns each column's type for `tabular`. The widest columns of text wrap, to make the table fit."""
    full_rows = [row for row in rows if len(row) == len(table.header)]
    lengths = [max(map(len, column)) for column in zip(*full_rows, strict=True)]
    room = _LINE_WIDTH - 2 * len(lengths)

    def width_within(limit: int) -> int:
        return sum(length if index in table.right else min(length, limit) for index, length in enumerate(lengths))

    limit = next(
        (limit for limit in range(room, _NARROWEST_WRAPPED, -1) if width_within(limit) <= room), _NARROWEST_WRAPPED
    )
    types = []
    for index, length in enumerate(lengths):
        if index in table.right:
            types.append("r")
        else:
            types.append("l" if length <= limit else rf"p{{{limit / _LINE_WIDTH:.2f}\linewidth}}")
    return types


def _row(cells: Sequence[str], types: Sequence[str]) -> str:
    texts = [_escaped(cell) for cell in cells]
    for index, column_type in enumerate(types[: len(texts)]):
        if column_type.startswith("p") and texts[index]:
            texts[index] = rf"\raggedright {texts[index]}"
    if spanned := len(types) - len(texts):
        texts[-1] = rf"\multicolumn{{{spanned + 1}}}{{p{{0.55\linewidth}}}}{{{_escaped(cells[-1])}}}"
    # Unlike \\, this still ends the row after \raggedright.
    return " & ".join(texts) + r" \tabularnewline"


class LatexRenderer(Renderer):
    """A Renderer for LaTeX. Letters beyond those of western Europe are left as they are, for XeLaTeX or LuaLaTeX."""

    is_for_pasting = True

    def tables(self, group: TableGroup) -> list[str]:
        """Returns each table as a float, with its title as the caption and its notes below it."""
        return with_blank_lines([self._table(table) for table in group.with_legend_as_notes() if table.rows])

    def paragraph(self, text: str) -> list[str]:
        """Returns the text on one line, and the blank line that ends a paragraph."""
        return [_COMMAND_IN_BACKTICKS.sub(r"\\texttt{\1}", _escaped(text)), ""]

    def verbatim(self, lines: Sequence[str]) -> list[str]:
        """Returns the lines in a typewriter font. The environment `verbatim` could be ended by a user's text."""
        escaped = (ascii_symbols(printable(line)).translate(_ESCAPES).replace(" ", "~") for line in lines)
        return [r"{\ttfamily\small", *(rf"\noindent\mbox{{{line}}}\par" for line in escaped), "}"]

    def _table(self, table: ReportTable) -> list[str]:
        header = ["range" if isinstance(cell, AxisCell) else cell_text(cell) for cell in table.header]
        rows = [[cell_text(cell) for cell in row] for row in table.rows]
        types = _column_types(table, [header, *rows])
        lines = []
        for start in range(0, len(rows), _MOST_ROWS):
            title = f"{table.title} (continued)" if start else table.title
            lines += [r"\begin{table}[!htbp]", r"\centering\small", rf"\caption{{{_escaped(title)}}}"]
            lines += [rf"\begin{{tabular}}{{{''.join(types)}}}", r"\toprule", _row(header, types), r"\midrule"]
            lines += [_row(row, types) for row in rows[start : start + _MOST_ROWS]]
            lines += [r"\bottomrule", r"\end{tabular}"]
            if table.notes and start + _MOST_ROWS >= len(rows):
                lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_escaped(' '.join(table.notes))}}}")
            lines.append(r"\end{table}")
        return lines
