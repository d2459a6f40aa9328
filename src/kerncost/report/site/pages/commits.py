"""Commits, with their messages, files and diffs."""

import re
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from urllib.parse import quote

from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign
from kerncost.model.history import Commit, CommitDetails, short_revision
from kerncost.report.site.blocks import Content, Grid, Span


@lru_cache(maxsize=1 << 16)
def _day(moment: int) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def day_of(commit: Commit) -> str:
    return _day(commit.time)


def web_link(campaign: Campaign, revision: str) -> str | None:
    # A store can come from anyone, so the plan's own check is not enough.
    pattern = str(campaign.plan.get("source", {}).get("commit_url", ""))
    return pattern.replace("{revision}", quote(revision, safe="")) if re.match("https?://", pattern) else None


def _row(commit: Commit, details: CommitDetails | None, campaign: Campaign) -> list[Content]:
    name = Span(short_revision(commit.id), web_link(campaign, commit.id), "code")
    row: list[Content] = [name, Span(day_of(commit), tone="whole"), Span(commit.author, tone="person")]
    if not details:
        return [*row, commit.subject]
    body = details.message.removeprefix(commit.subject).strip()
    files = Span(count_of(len(details.files), "file"), fold="\n".join(details.files))
    parts = [Span("message", fold=details.message)] * bool(body) + [files, Span("diff", fold=details.diff, tone="diff")]
    return [*row, [Span(commit.subject, tone="line"), *(part for part in parts if part.fold)]]


def commit_grid(
    title: str, commits: Sequence[Commit], details: Mapping[str, CommitDetails], campaign: Campaign
) -> Grid:
    rows = [_row(commit, details.get(commit.id), campaign) for commit in commits]
    return Grid(title, ["commit", "date", "author", "subject"], rows)
