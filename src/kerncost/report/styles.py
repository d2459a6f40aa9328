"""A table of text, and the three ways to print one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kerncost.formats.text import ascii_symbols, printable
from kerncost.report.layout import Row, bold, columns, paragraph

Style = Literal["terminal", "markdown", "plain"]

# Git's convention for the body of a commit message.
PLAIN_WIDTH = 72
_MARKUP = re.compile(r"[\\`*\[\]|~$#@!]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class TextTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    right: Sequence[int] = ()
    notes: Sequence[str] = ()


def _escaped(text: str) -> str:
    text = " ".join(printable(text).split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(lambda match: f"\\{match[0]}", text)


def _markdown(table: TextTable) -> list[str]:
    width = max(map(len, [table.header, *table.rows]))

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join([*map(_escaped, cells), *[""] * (width - len(cells))]) + " |"

    rule = "|" + "".join("--:|" if index in table.right else "---|" for index in range(width))
    lines = [f"**{_escaped(table.title)}**"]
    if table.rows:
        lines += ["", line(table.header), rule, *map(line, table.rows)]
    return lines + [part for note in table.notes for part in ("", _escaped(note))]


def _pages(table: TextTable, room: int) -> list[list[int]]:
    """The columns after the first, in runs that fit side by side. A last column of text wraps instead."""
    full_rows = [row for row in (table.header, *table.rows) if len(row) == len(table.header)]
    pages: list[list[int]] = [[]]
    used = 0
    for index in range(1, len(table.header)):
        needed = max(len(row[index]) for row in full_rows) + 2
        wraps = index == len(table.header) - 1 and index not in table.right
        if pages[-1] and used + needed > room and not wraps:
            pages.append([])
            used = 0
        pages[-1].append(index)
        used += needed
    return pages


def _aligned(table: TextTable, width: int) -> list[str]:
    lines: list[str] = []
    # Figures and their titles cannot wrap, so a name must leave room for the widest.
    figures = (row[at] for row in (table.header, *table.rows) for at in table.right if 0 < at < len(row))
    room = width - max(map(len, figures), default=0) - 2
    longest_name = max((len(row[0]) for row in table.rows if len(row[0]) <= min(width // 2, room)), default=0)
    for page in _pages(table, width - longest_name) if table.rows else ():
        rows: list[Row] = []
        for name, *rest in (table.header, *table.rows):
            if len(name) > min(longest_name + len(table.header[0]), max(room, len(table.header[0]))):
                rows.append([name])
                name = ""
            cells = [rest[index - 1] for index in page if index <= len(rest)]
            # An empty last cell makes the one before it align like the others.
            rows.append([name, *cells, *[""] * (page[-1] in table.right and len(rest) + 1 == len(table.header))])
        lines += columns(rows, width, [place for place, index in enumerate(page, 1) if index in table.right])
    return [*lines, *(line for note in table.notes for line in paragraph(note, width))]


def render(table: TextTable, style: Style, width: int) -> list[str]:
    if style == "markdown":
        return _markdown(table)
    if style == "terminal":
        return [*columns([[bold(table.title)]], width), *_aligned(table, width)]
    rows, notes = [[*map(ascii_symbols, row)] for row in table.rows], [*map(ascii_symbols, table.notes)]
    plain = TextTable(table.title, [*map(ascii_symbols, table.header)], rows, table.right, notes)
    return [*sentence(f"{table.title}:", style, width), *(f"  {line}" for line in _aligned(plain, PLAIN_WIDTH - 2))]


def sentence(text: str, style: Style, width: int) -> list[str]:
    if style == "markdown":
        return [_escaped(text), ""]
    if style == "terminal":
        return paragraph(text, width)
    # At the start of a line, git takes # for a comment and --- for the end of the message.
    return [re.sub(r"^(?=#|---|diff -|Index: )", " ", line) for line in paragraph(ascii_symbols(text), PLAIN_WIDTH - 1)]
