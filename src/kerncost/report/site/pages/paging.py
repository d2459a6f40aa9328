"""Splits a long table over several pages."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from kerncost.report.site.blocks import Block, Paragraph, Span

Entry = TypeVar("Entry")
_NEIGHBOURS = 3


def _page_links(page_paths: Sequence[str], current: int) -> list[Block]:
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


def paginate(
    entries: Sequence[Entry], page_size: int, path_of: Callable[[int], str]
) -> Iterator[tuple[str, list[Block], Sequence[Entry]]]:
    """Yields each page's path, its links to the other pages, and its entries. `path_of` takes a number from 1."""
    starts = range(0, len(entries), page_size)
    page_paths = [path_of(index + 1) for index in range(len(starts))]
    for index, start in enumerate(starts):
        yield page_paths[index], _page_links(page_paths, index), entries[start : start + page_size]
