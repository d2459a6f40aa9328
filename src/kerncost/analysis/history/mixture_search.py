"""The state of a narrowing, computed from its measurements alone.

The mixtures from the baseline to the other config are a history without merges, in which each difference is a commit.
So the search is a bisection's. But unlike commits, differences can be put in another order where mixtures fail.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kerncost.analysis.history.bisection import Bisection
from kerncost.analysis.history.suspects import SuspectGraph
from kerncost.model.campaigns import Measurement
from kerncost.model.differences import Reordering, differences_in, mixture_name
from kerncost.model.history import Commit

_MOST_REORDERINGS = 4


@dataclass(frozen=True)
class MixtureSearch:
    """A search among `count` differences after some measurements. It changes nothing: make a new one after each run."""

    count: int
    measurements: Sequence[Measurement]
    reorderings: Sequence[Reordering] = ()

    @cached_property
    def outdated(self) -> list[Measurement]:
        """The measurements of mixtures that have since got other differences."""
        return [
            measurement
            for index, measurement in enumerate(self.measurements)
            if any(index < change.runs and change.alters(measurement.point.revision) for change in self.reorderings)
        ]

    @cached_property
    def bisection(self) -> Bisection:
        """The search as a bisection. A commit's id is the name of the first mixture with that difference."""
        numbers = range(1, self.count + 1)
        commits = [Commit(mixture_name(number), [mixture_name(number - 1)], 0, "", "") for number in numbers]
        current = [measurement for measurement in self.measurements if measurement not in self.outdated]
        return Bisection(SuspectGraph(commits), mixture_name(0), mixture_name(self.count), current)

    @property
    def mixtures(self) -> int:
        """The number of mixtures that were tried, with those that failed."""
        return self.bisection.builds + len(self.outdated)

    @property
    def next_reordering(self) -> Reordering | None:
        """The suspects to put in another order, if the search is stuck because the mixtures between them fail."""
        if self.bisection.next_request or len(self.reorderings) >= _MOST_REORDERINGS:
            return None
        tried = {(change.first, change.last) for change in self.reorderings}
        for group in self.bisection.prime_suspects:
            first, last = differences_in(group.commits[0].id) - 1, differences_in(group.commits[-1].id)
            change = Reordering(first, last, len(self.measurements))
            if (first, last) not in tried and any(map(change.alters, self.bisection.broken)):
                return change
        return None
