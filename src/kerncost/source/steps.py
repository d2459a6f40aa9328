"""The commits at which a sweep stops."""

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

# By the calendar and in UTC, so that a sweep which is extended stops where it did before.
_PERIODS = {"hour": "%Y%j%H", "day": "%Y%j", "week": "%G%V", "month": "%Y%m"}
_USUAL_STEPS = 20


def checked_step(step: str | None) -> str | None:
    if step is None or step in (*_PERIODS, "tag"):
        return step
    if found := re.fullmatch(r"([1-9]\d{0,8})(?: ?commits?)?|commit", step):
        return found[1] or "1"
    raise InputError(f"--step {step!r} is no number of commits, and no period. {suggestion(step, [*_PERIODS, 'tag'])}")


@dataclass(frozen=True)
class Stops:
    """Both ends of a sweep, and the last commit of each step between them."""

    revisions: list[str]
    step: str
    # The names of the tags on the line, by revision. A tag on a merged branch names the merge that brought it in.
    tags: dict[str, str]
    tags_left_out: list[str]


def first_containing(line: Sequence[Commit], revision: str, repository: Repository) -> int:
    """The place on the line of a revision, or of the merge that brought it in."""
    return bisect_left(line, True, key=lambda commit: repository.contains(commit.id, revision))


def _tags_on(line: Sequence[Commit], merged_tags: Sequence[str], repository: Repository) -> dict[str, str]:
    every = repository.tags()
    names = {commit.id: list(every[commit.id]) for commit in line if commit.id in every}
    tagged = {name: revision for revision, own in every.items() for name in own}
    merges: dict[str, list[str]] = {}
    for name in merged_tags:
        if name in tagged and tagged[name] not in names:
            merges.setdefault(line[first_containing(line, tagged[name], repository)].id, []).append(name)
    for revision, merged in merges.items():
        names.setdefault(revision, []).append(f"merge of {', '.join(merged)}")
    return {revision: printable(", ".join(own)) for revision, own in names.items()}


def stops(line: Sequence[Commit], step: str | None, repository: Repository) -> Stops:
    """Without a step, there are about 20."""
    step = step or str(max(-(-(len(line) - 1) // _USUAL_STEPS), 1))
    # From its parent, since the first commit may be the merge of a tag.
    before = next(iter(line[0].parents), line[0].id)
    merged, left_out = repository.tags_between(before, line[-1].id) if step == "tag" else ([], [])
    tags = _tags_on(line, merged, repository)
    if step == "tag":
        if not (chosen := [commit for commit in line if commit.id in tags]):
            cause = " (CVS is followed by date)" if ":" in line[0].id else ""
            raise InputError(f"--step tag: none of these commits has a tag{cause}")
    elif step in _PERIODS:
        # A commit's date may lie before its parent's.
        moments = accumulate((commit.time for commit in line), max)
        periods = (f"{datetime.fromtimestamp(moment, UTC):{_PERIODS[step]}}" for moment in moments)
        chosen = list(dict(zip(periods, line, strict=True)).values())
    else:
        chosen = list(line[:: int(step)])
    revisions = list(dict.fromkeys(commit.id for commit in (line[0], *chosen, line[-1])))
    return Stops(revisions, step, tags, left_out)
