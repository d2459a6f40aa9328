"""The history of a source tree: its commits, and the releases and quirks along them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from kerncost.records import json_keys

# In the state of a trial of a build.
LINK_SECONDS, REPEAT_SECONDS = "evidence.link_seconds", "evidence.repeat_seconds"
MOVED_BY_LAYOUT, MOVED_BY_CONFIG = "evidence.moved_since_last_layout", "evidence.moved_against_baseline"
# A digest of what the build gave; and how many commits of the baseline a branch lacks.
BUILD_CONTENTS, BEHIND_BASELINE = "evidence.build_contents", "evidence.behind_baseline"
# Of one change, and the bytes of one diff.
MOST_DETAILED_COMMITS, DIFF_LIMIT = 200, 256 << 10


@lru_cache(maxsize=1 << 14)
def short_revision(revision: str) -> str:
    """Returns a revision as it is shown: a git hash is cut to 12 digits."""
    return revision[:12] if re.fullmatch("[0-9a-f]{40,64}", revision) else revision


@json_keys("id parents time author subject")
@dataclass(frozen=True)
class Commit:
    """One commit. In CVS it is the file commits of one step, and its id is the time of the last."""

    id: str
    parents: Sequence[str]
    # Seconds since 1970.
    time: int
    author: str
    subject: str


@json_keys("revision message files diff")
@dataclass(frozen=True)
class CommitDetails:
    """The message and the diff of a commit. They are stored, so that a report needs no repository."""

    revision: str
    message: str
    files: Sequence[str]
    # Against the first parent, cut at DIFF_LIMIT.
    diff: str


@json_keys("kind name revision")
@dataclass(frozen=True)
class Mark:
    """A notable revision: the first of a release, or one at which a quirk starts or ends."""

    kind: Literal["release", "quirk", "quirk_end"]
    name: str
    revision: str


@json_keys("commits marks")
@dataclass(frozen=True)
class CommitLine:
    """The commits that a sweep or a bisection follows, oldest first, with their marks."""

    commits: Sequence[Commit] = ()
    marks: Sequence[Mark] = ()
