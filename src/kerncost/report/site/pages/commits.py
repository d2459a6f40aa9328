"""The table of commits, with their messages, files and diffs."""

import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from urllib.parse import quote

from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign
from kerncost.model.history import Commit, CommitDetails, short_revision
from kerncost.report.site.blocks import Content, Span, TableBlock


@lru_cache(maxsize=1 << 16)
def _format_date(seconds_since_1970: int) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(seconds_since_1970))


def commit_date(commit: Commit) -> str:
    """Returns the day of a commit in UTC, such as 2026-05-06."""
    return _format_date(commit.time)


def _web_address(url_pattern: str, revision: str) -> str | None:
    # A store can come from anyone, so the plan's own check is not enough.
    if not url_pattern.startswith(("http://", "https://")):
        return None
    return url_pattern.replace("{revision}", quote(revision, safe=""))


def _subject_with_details(commit: Commit, details: CommitDetails) -> list[str | Span]:
    """Returns a commit's subject, and under it its message, files and diff, which unfold."""
    spans: list[str | Span] = [Span(commit.subject, tone="line")]
    if details.message.removeprefix(commit.subject).strip():
        spans.append(Span("message", fold=details.message))
    if details.files:
        spans.append(Span(count_of(len(details.files), "file"), fold="\n".join(details.files)))
    if details.diff:
        spans.append(Span("diff", fold=details.diff, tone="diff"))
    return spans


def commit_table(
    title: str, commits: Sequence[Commit], details: Mapping[str, CommitDetails], campaign: Campaign
) -> TableBlock:
    """Returns a table of commits. `details` is by revision, and may lack some. The campaign's plan gives the links."""
    url_pattern = str(campaign.commit_url)
    rows: list[list[Content]] = [
        [
            Span(short_revision(commit.id), _web_address(url_pattern, commit.id), "code"),
            Span(commit_date(commit), tone="whole"),
            Span(commit.author, tone="person"),
            _subject_with_details(commit, details[commit.id]) if commit.id in details else commit.subject,
        ]
        for commit in commits
    ]
    return TableBlock(title, ["commit", "date", "author", "subject"], rows, tone="cards")
