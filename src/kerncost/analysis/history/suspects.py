"""The commits that may be to blame, as a graph. A set of them is an integer, with a bit for each."""

from collections.abc import Collection, Iterator, Sequence

from kerncost.errors import InputError
from kerncost.model.history import Commit

# The sets take the square of this, over 16, in bytes.
MOST_SUSPECTS = 60_000
# After so many failed builds in a row, the commits between them are not tried.
_BROKEN_STRETCH = 6


def members(group: int) -> Iterator[int]:
    return (index for index, bit in enumerate(reversed(f"{group:b}")) if bit == "1")


class Suspects:
    def __init__(self, commits: Sequence[Commit]) -> None:
        """Parents come before their children."""
        if len(commits) > MOST_SUSPECTS:
            raise InputError(f"{len(commits):,} commits are too many. Find the merge first, with --first-parent.")
        self.commits, self._contents = commits, dict[str, int]()
        self._halves: dict[tuple[int, frozenset[str]], str | None] = {}
        for index, commit in enumerate(commits):
            contents = 1 << index
            for parent in commit.parents:
                contents |= self.contents(parent)
            self._contents[commit.id] = contents

    def contents(self, revision: str) -> int:
        """The suspects that a revision contains; none for one that the good end contains."""
        return self._contents.get(revision, 0)

    def groups(self, revisions: Sequence[str]) -> list[int]:
        """The sets of suspects that these revisions cannot tell apart."""
        groups = [(1 << len(self.commits)) - 1]
        for contents in map(self.contents, revisions):
            groups = [part for group in groups for part in (group & contents, group & ~contents) if part]
        return groups

    def _halving(self, group: int, broken: Collection[str]) -> str | None:
        ids = [self.commits[index].id for index in members(group)]
        failed = [place for place, revision in enumerate(ids) if revision in broken]

        def worth(place: int) -> float:
            inside = (self._contents[ids[place]] & group).bit_count()
            if not failed or place in failed:
                return min(inside, len(ids) - inside) * (not failed)
            # What breaks a build mostly lasts for a stretch, so each failure doubles the step aside.
            builds = min(min(abs(place - other) for other in failed) / 2 ** min(len(failed) - 1, 30), 1)
            enclosed = 0.01 * (len(failed) < _BROKEN_STRETCH) if failed[0] < place < failed[-1] else 1
            return float(min(inside, len(ids) - inside) * builds * enclosed)

        best = max(range(len(ids)), key=worth)
        return ids[best] if worth(best) else None

    def halving(self, group: int, broken: Collection[str]) -> str | None:
        """The commit that splits a group most evenly and is likely to build."""
        if (key := (group, frozenset(broken))) not in self._halves:
            self._halves[key] = self._halving(group, broken)
        return self._halves[key]
