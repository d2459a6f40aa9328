"""Splits a long table over several pages."""

from collections.abc import Sequence
from typing import TypeVar

from kerncost.report.site.blocks import Block, Paragraph, Span

Entry = TypeVar("Entry")
_NEIGHBOURS = 3


def split_into_pages(entries: Sequence[Entry], page_size: int) -> list[Sequence[Entry]]:
    """Returns the entries of every page."""
    return [entries[start : start + page_size] for start in range(0, len(entries), page_size)]


def page_links(page_paths: Sequence[str], current: int) -> list[Block]:
    """Returns a line of links to the first page, the last, and those near the `current` index; none for one page."""
    if len(page_paths) < 2:
        return []
    links: list[str | Span] = ["Page"]
    for index, path in enumerate(page_paths):
        if index == current:
            links.append(Span(str(index + 1), tone="strong"))
        elif abs(index - current) <= _NEIGHBOURS or index in (0, len(page_paths) - 1):
            links.append(Span(str(index + 1), path))
    return [Paragraph(links)]
