"""The commits between the two ends of a bisection, as a graph."""

from collections.abc import Collection, Sequence

from kerncost.analysis.history.failed_builds import best_place_to_try
from kerncost.errors import InputError
from kerncost.model.history import Commit

# A set of suspects, with bit i for the commit at index i.
CommitSet = int

# The sets take the square of this, over 16, in bytes.
MOST_SUSPECTS = 60_000


class SuspectGraph:
    """The commits that may be to blame, and which of them each contains. Parents must come before their children."""

    def __init__(self, commits: Sequence[Commit]) -> None:
        if len(commits) > MOST_SUSPECTS:
            raise InputError(f"{len(commits):,} commits are too many. Find the merge first, with --first-parent.")
        self.commits = commits
        self._ancestors: dict[str, CommitSet] = {}
        self._midpoints: dict[tuple[CommitSet, frozenset[str]], str | None] = {}
        for index, commit in enumerate(commits):
            ancestors = 1 << index
            for parent in commit.parents:
                ancestors |= self.contained_in(parent)
            self._ancestors[commit.id] = ancestors

    def contained_in(self, revision: str) -> CommitSet:
        """Returns the suspects that a revision contains, itself included; none for the good end and its ancestors."""
        return self._ancestors.get(revision, 0)

    def commits_in(self, group: CommitSet) -> list[Commit]:
        """Returns the commits of a set, oldest first."""
        return [self.commits[index] for index, bit in enumerate(reversed(f"{group:b}")) if bit == "1"]

    def groups(self, revisions: Sequence[str]) -> list[CommitSet]:
        """Splits the suspects into the sets that measuring these revisions cannot tell apart."""
        groups = [(1 << len(self.commits)) - 1]
        for contained in map(self.contained_in, revisions):
            groups = [part for group in groups for part in (group & contained, group & ~contained) if part]
        return groups

    def midpoint(self, group: CommitSet, broken: Collection[str]) -> str | None:
        """Returns the commit that splits a group most evenly and is likely to build; None if none is worth a try."""
        key = (group, frozenset(broken))
        if key not in self._midpoints:
            self._midpoints[key] = self._find_midpoint(group, broken)
        return self._midpoints[key]

    def _find_midpoint(self, group: CommitSet, broken: Collection[str]) -> str | None:
        revisions = [commit.id for commit in self.commits_in(group)]
        failed = [place for place, revision in enumerate(revisions) if revision in broken]
        sizes = [(self._ancestors[revision] & group).bit_count() for revision in revisions]
        place = best_place_to_try([min(size, len(revisions) - size) for size in sizes], failed)
        return None if place is None else revisions[place]
