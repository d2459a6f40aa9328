"""Columns and paragraphs of plain text."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import click

from kerncost.formats.text import printable

# Below this, the last column goes on a line of its own instead of being squeezed.
NARROWEST_LAST_COLUMN = 24


@dataclass(frozen=True)
class Cell:
    text: str
    colour: str | None = None
    bold: bool = False

    def styled(self, text: str) -> str:
        return click.style(text, fg=self.colour, bold=self.bold or None) if self.colour or self.bold else text


Row = Sequence[str | Cell]


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False) or [""]


def paragraph(text: str, width: int, indent: int = 0) -> list[str]:
    """Wrapped; lines after the first are indented."""
    first, *rest = _wrap(text, width)
    return [first, *(" " * indent + line for line in _wrap(" ".join(rest), width - indent) if line)]


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width // 3] + "…" + text[width // 3 + 1 - width :]


def bold(text: str) -> Cell:
    return Cell(text, bold=True)


def columns(rows: Sequence[Row], width: int, right: Sequence[int] = (), gap: int = 2) -> list[str]:
    """Aligns the rows. Each row's last cell takes the rest of the line, and wraps.

    A column that does not fit begins another line.
    """
    table = [[cell if isinstance(cell, Cell) else Cell(cell) for cell in row] for row in rows]
    widths: dict[int, int] = {}
    for row in table:
        for index, cell in enumerate(row[:-1]):
            widths[index] = max(widths.get(index, 0), len(printable(cell.text)))
    lines = []
    for row in table:
        start, used = "", 0
        for index, cell in enumerate(row[:-1]):
            text = printable(cell.text)
            if start.strip() and used + widths[index] > width:
                lines.append(start.rstrip())
                start, used = "    ", 4
            padding = " " * (widths[index] - len(text))
            start += (padding + cell.styled(text) if index in right else cell.styled(text) + padding) + " " * gap
            used += widths[index] + gap
        last = row[-1] if row else Cell("")
        longest_word = max((len(word) for word in last.text.split() if len(word) <= width - 4), default=0)
        if last.text and width - used < max(min(NARROWEST_LAST_COLUMN, len(last.text)), longest_word):
            lines.append(start.rstrip())
            start, used = "    ", 4
        for part in _wrap(last.text, max(width - used, 1)):
            lines.append((start + last.styled(part) if part else start).rstrip())
            start = " " * used
    return lines
