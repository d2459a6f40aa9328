"""Where pages lie. No path holds a user's text."""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache

from kerncost.report.site.blocks import Span

OVERVIEW = "index.html"
RUN_LIST = "lists/runs/1.html"
# Every page but the overview is a file in such a folder.
SECTIONS = ("runs", "history", "changes", "status", "lists", "assets")
FOLDER = re.compile(f"({'|'.join(SECTIONS)})/[0-9a-z-]+")


def key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


@lru_cache(maxsize=1 << 16)
def run_folder(run_id: str) -> str:
    """Of a run, a sweep or a bisection."""
    return f"runs/{run_id if re.fullmatch('[0-9a-f-]{1,36}', run_id) else key(run_id)}"


def run_page(run_id: str) -> str:
    return f"{run_folder(run_id)}/index.html"


def change_page(history: str | None, previous: str, revision: str) -> str:
    return f"changes/{key(history, previous, revision)}/index.html"


def pager(pages: Sequence[str], current: int) -> list[str | Span]:
    """Links to the first, the last, and the neighbours."""
    near = sorted({0, *range(max(current - 3, 0), min(current + 4, len(pages))), len(pages) - 1})
    return [
        "Page",
        *(Span(str(at + 1), tone="strong") if at == current else Span(str(at + 1), pages[at]) for at in near),
    ]
