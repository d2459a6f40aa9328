"""Chooses the commits that a sweep measures: every Nth, the last of each period, or those with a tag."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

from kerncost.errors import InputError, suggestion
from kerncost.formats.text import printable
from kerncost.model.history import Commit
from kerncost.source.repository import Repository

# Periods go by the calendar and in UTC, so that a sweep which is extended chooses the same commits as before.
_PERIOD_FORMATS = {"hour": "%Y%j%H", "day": "%Y%j", "week": "%G%V", "month": "%Y%m"}
_DEFAULT_STEP_COUNT = 20


def parse_step(step: str | None) -> str | None:
    """Returns the value of --step in its stored form: a number of commits, a period or "tag". Raises InputError."""
    words = [*_PERIOD_FORMATS, "tag"]
    if step is None or step in words:
        return step
    if match := re.fullmatch(r"([1-9]\d{0,8})(?: ?commits?)?|commit", step):
        return match[1] or "1"
    raise InputError(f"--step {step!r} is no number of commits, and no period. {suggestion(step, words)}")


@dataclass(frozen=True)
class SweepRevisions:
    """The revisions that a sweep measures: both its ends, and the last commit of each step between them."""

    revisions: list[str]
    step: str
    # The names of the tags on the line, by revision. A tag on a merged branch names the merge that brought it in.
    tags: dict[str, str]
    # The tags on branches that the line never merged.
    tags_left_out: list[str]


def index_of_first_containing(line: Sequence[Commit], revision: str, repository: Repository) -> int:
    """Returns the index in the line of a revision, or of the merge that brought it in."""
    return bisect_left(line, True, key=lambda commit: repository.contains(commit.id, revision))


def _tag_labels(line: Sequence[Commit], merged_tags: Sequence[str], repository: Repository) -> dict[str, str]:
    """Returns a label for each commit of the line that has a tag, or that merges one of `merged_tags`."""
    all_tags = repository.tags()
    labels = {commit.id: list(all_tags[commit.id]) for commit in line if commit.id in all_tags}
    revision_of = {tag: revision for revision, tags in all_tags.items() for tag in tags}
    tags_by_merge: dict[str, list[str]] = {}
    for tag in merged_tags:
        if tag in revision_of and revision_of[tag] not in labels:
            merge = line[index_of_first_containing(line, revision_of[tag], repository)]
            tags_by_merge.setdefault(merge.id, []).append(tag)
    for revision, tags in tags_by_merge.items():
        labels.setdefault(revision, []).append(f"merge of {', '.join(tags)}")
    return {revision: printable(", ".join(parts)) for revision, parts in labels.items()}


def _last_of_each_period(line: Sequence[Commit], period: str) -> list[Commit]:
    # A commit's date may lie before its parent's.
    timestamps = accumulate((commit.time for commit in line), max)
    periods = (datetime.fromtimestamp(timestamp, UTC).strftime(_PERIOD_FORMATS[period]) for timestamp in timestamps)
    return list(dict(zip(periods, line, strict=True)).values())


def choose_revisions(line: Sequence[Commit], step: str | None, repository: Repository) -> SweepRevisions:
    """Chooses the revisions of a line of commits that a sweep measures. Without a step, there are about 20."""
    if not step:
        step = str(max(math.ceil((len(line) - 1) / _DEFAULT_STEP_COUNT), 1))
    merged_tags: list[str] = []
    unmerged_tags: list[str] = []
    if step == "tag":
        # From its parent, since the first commit may be the merge of a tag.
        start = line[0].parents[0] if line[0].parents else line[0].id
        merged_tags, unmerged_tags = repository.tags_between(start, line[-1].id)
    labels = _tag_labels(line, merged_tags, repository)
    if step == "tag":
        chosen = [commit for commit in line if commit.id in labels]
        if not chosen:
            cause = " (CVS is followed by date)" if ":" in line[0].id else ""
            raise InputError(
                f"--step tag: none of these commits has a tag{cause}. Give a number of commits, or a period."
            )
    elif step in _PERIOD_FORMATS:
        chosen = _last_of_each_period(line, step)
    else:
        chosen = list(line[:: int(step)])
    revisions = list(dict.fromkeys(commit.id for commit in (line[0], *chosen, line[-1])))
    return SweepRevisions(revisions, step, labels, unmerged_tags)
