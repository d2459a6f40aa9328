"""The state of a bisection, worked out from its measurements alone: what is known, and what to measure next."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from kerncost.analysis.history.suspects import Suspects, members
from kerncost.analysis.verdicts import verdict_of
from kerncost.model.campaigns import REFERENCE, Measurement, RunRequest
from kerncost.model.findings import Verdict
from kerncost.model.history import Commit
from kerncost.stats import intervals
from kerncost.stats.culprits import Belief, readings_of
from kerncost.stats.intervals import Estimate, Values

Ending = Literal["found", "no_difference", "ends_fail", "ambiguous", "unconfirmed", "budget"]

FEWEST_ROUNDS, MOST_ROUNDS = 5, 100
# Of the intervals that are shown.
ALPHA = intervals.alpha_per_comparison(1, adaptive=True)
# The ends are looked at again and again, and everything rests on them: about four standard errors.
ENDS_ALPHA = 0.0005
# A suspect is measured against its parent from the first chance, and the search ends at the second. With less than the
# third, it names no culprit.
TO_CONFIRM, TO_END, TO_NAME = 0.75, 0.99, 0.95
# In trials. It keeps the search at commits that are built while those still tell something.
PRICE_OF_A_BUILD = 7
# In bits. Below this, the builds' own offsets hide the rest.
_WORTH_A_RUN = 0.002
_GROUPS_TO_SPLIT = 3
# A run of one commit is long enough to put its two possible levels so many standard errors apart.
_VISIT = 2.0


@dataclass(frozen=True)
class SuspectGroup:
    """Commits among which there may be a culprit, and that nothing measured tells apart."""

    commits: tuple[Commit, ...]
    confidence: float
    # Against the parent, in runs made for that purpose.
    estimate: Estimate | None = None
    confirmed: bool = False


@dataclass(frozen=True)
class Bisection:
    suspects: Suspects
    good: str
    bad: str
    measurements: Sequence[Measurement]
    # False for revisions that need different releases installed; each then gets a run of its own.
    can_share: Callable[[str, str], bool] = lambda before, after: True

    @cached_property
    def _samples(self) -> dict[str, Values]:
        found: dict[str, list[float]] = {self.good: [], self.bad: []}
        for each in self.measurements:
            for revision in each.values.keys() - {REFERENCE}:
                found.setdefault(revision, []).extend(each.against_reference(revision))
        order = [self.good, self.bad, *sorted(found.keys() - {self.good, self.bad})]
        return {revision: np.array(found[revision]) for revision in order if found[revision]}

    @cached_property
    def broken(self) -> dict[str, str]:
        """Why each gave no number, in the last run that tried it."""
        last = {side: each.failure(side) for each in self.measurements for side in (*each.values, *each.failures)}
        return {side: reason for side, reason in last.items() if reason and side != REFERENCE}

    @property
    def _has_broken_end(self) -> bool:
        return self.good in self.broken or self.bad in self.broken

    @property
    def builds(self) -> int:
        return len(self._samples.keys() | self.broken.keys())

    @property
    def trials(self) -> int:
        return sum(each.trials for each in self.measurements)

    def _between(self, before: str, after: str, purpose: str, alpha: float) -> Estimate | None:
        runs = [each for each in self.measurements if each.point.purpose == purpose]
        if not self.can_share(before, after):
            sides = [[v for each in runs for v in each.against_reference(side)] for side in (before, after)]
            return intervals.welch(np.array(sides[0]), np.array(sides[1]), alpha) if all(sides) else None
        runs = [each for each in runs if (each.point.before, each.point.revision) == (before, after)]
        pairs = [pair for each in runs for pair in zip(*each.paired(before, after), strict=True)]
        return intervals.paired(np.array(pairs)[:, 0], np.array(pairs)[:, 1], alpha) if pairs else None

    def ends(self, alpha: float = ALPHA) -> Estimate | None:
        return self._between(self.good, self.bad, "bisect", alpha)

    @cached_property
    def _ends_verdict(self) -> Verdict | None:
        if self._has_broken_end or not (estimate := self.ends(ENDS_ALPHA)):
            return None
        verdict = verdict_of(estimate, self.measurements[0].margin_percent)
        is_open = verdict is Verdict.INCONCLUSIVE and min(estimate.n) < MOST_ROUNDS
        return None if is_open or min(estimate.n) < FEWEST_ROUNDS else verdict

    def _belief(self, unbuilt: Sequence[str] = ()) -> tuple[Belief, list[int]]:
        revisions = [*self._samples, *unbuilt]
        groups, contents = self.suspects.groups(revisions), [self.suspects.contents(each) for each in revisions]
        contains = np.array([[bool(group & own) for own in contents] for group in groups])
        readings = readings_of([*self._samples.values(), *(np.array([]) for _ in unbuilt)])
        return Belief(readings, contains, np.array([group.bit_count() for group in groups], dtype=np.float64)), groups

    @cached_property
    def _ranking(self) -> tuple[list[tuple[int, float]], int]:
        """The groups by their chance, and the likelier number of culprits."""
        belief, groups = self._belief()
        ranked = sorted(zip(groups, belief.of_groups.tolist(), strict=True), key=lambda each: -each[1])
        return ranked, 1 + (belief.of_two > 0.5)

    def _lead(self, group: int, chance: float) -> SuspectGroup:
        commits = tuple(self.suspects.commits[index] for index in members(group))
        estimate = (
            self._between(self.parent(commits[0]), commits[0].id, "confirm", ALPHA) if len(commits) == 1 else None
        )
        differs = estimate and verdict_of(estimate, 0) is Verdict.DIFFERENT
        return SuspectGroup(commits, min(chance, 1), estimate, bool(differs))

    def parent(self, commit: Commit) -> str:
        return next((each for each in commit.parents if each not in self.broken), self.good)

    @cached_property
    def leads(self) -> list[SuspectGroup]:
        """The likeliest first; none until the ends are known to differ."""
        if self._ends_verdict is not Verdict.DIFFERENT:
            return []
        ranked, culprits = self._ranking
        return [self._lead(*each) for place, each in enumerate(ranked) if place < culprits or each[1] >= 0.01]

    @property
    def _foremost(self) -> list[SuspectGroup]:
        return self.leads[: self._ranking[1]] if self.leads else []

    @property
    def culprits(self) -> list[SuspectGroup]:
        """The larger step first."""
        named = [lead for lead in self._foremost if lead.confirmed and lead.confidence >= TO_NAME]
        return sorted(named, key=lambda lead: -abs(lead.estimate.change if lead.estimate else 0))

    def _rounds_for(self, standard_errors: float, fewest: int) -> int:
        """Enough to put the step so many standard errors from nothing."""
        deviation = readings_of(list(self._samples.values())).deviation * self._ranking[1]
        return min(max(math.ceil((standard_errors * deviation) ** 2), fewest), MOST_ROUNDS // 2)

    def _most_telling(self) -> RunRequest | None:
        halves = (self.suspects.halving(group, self.broken) for group, _ in self._ranking[0] if group.bit_count() > 1)
        unbuilt = [each for each, _ in zip(filter(None, halves), range(_GROUPS_TO_SPLIT), strict=False)]
        rounds, revisions = self._rounds_for(_VISIT, 2), [*self._samples, *unbuilt]
        bits = self._belief(unbuilt)[0].information(rounds) * [each not in self.broken for each in revisions]
        prices = np.array([rounds + PRICE_OF_A_BUILD * (each in unbuilt) for each in revisions])
        return (
            RunRequest("bisect", revisions[int((bits / prices).argmax())], rounds)
            if bits.max() >= _WORTH_A_RUN
            else None
        )

    def _confirmations(self, chance: float) -> Iterator[RunRequest]:
        for lead in (each for each in self._foremost if len(each.commits) == 1 and each.confidence >= chance):
            rounds, done = self._rounds_for(3, FEWEST_ROUNDS), min(lead.estimate.n) if lead.estimate else 0
            parent = self.parent(lead.commits[0])
            # Spikes hardly sway the search, and they widen this interval.
            most = max(4 * rounds, MOST_ROUNDS * (lead.confidence >= TO_END))
            if not lead.confirmed and done < most and not self.broken.keys() & {parent, lead.commits[0].id}:
                yield RunRequest("confirm", lead.commits[0].id, max(rounds, done // 2), parent)

    @cached_property
    def next_order(self) -> RunRequest | None:
        if self._has_broken_end:
            return None
        if not self._ends_verdict:
            done = min(estimate.n) if (estimate := self.ends()) else 0
            return RunRequest("bisect", self.bad, max(done // 3, 3) if done else FEWEST_ROUNDS, self.good)
        if not self.leads:
            return None
        if order := next(self._confirmations(TO_CONFIRM), None):
            return order
        if all(lead.confirmed and lead.confidence >= TO_END for lead in self._foremost):
            return None
        return self._most_telling() or next(self._confirmations(0.5), None)

    @property
    def ending(self) -> Ending:
        if self.next_order:
            return "budget"
        if not self.leads:
            return "ends_fail" if self._has_broken_end else "no_difference"
        if self.culprits:
            return "found"
        return "unconfirmed" if len(self.leads[0].commits) == 1 and self.leads[0].confidence >= TO_NAME else "ambiguous"
