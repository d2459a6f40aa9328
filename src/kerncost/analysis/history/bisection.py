"""The state of a bisection, computed from its measurements alone: what is known, and what to measure next."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np

from kerncost.analysis.history.suspects import CommitSet, SuspectGraph
from kerncost.analysis.verdicts import verdict_of
from kerncost.model.campaigns import REFERENCE, Measurement, Purpose, RunRequest
from kerncost.model.findings import Verdict
from kerncost.model.history import Commit
from kerncost.stats import intervals
from kerncost.stats.culprits import CulpritPosterior, revision_means
from kerncost.stats.intervals import Estimate, Values

BisectionStatus = Literal["found", "no_difference", "ends_fail", "ambiguous", "unconfirmed", "budget"]

# The limits on the rounds of one comparison: of the two ends, or of a suspect and its parent.
FEWEST_ROUNDS = 5
MOST_ROUNDS = 100
# The error rate of the intervals that are shown.
ALPHA = intervals.alpha_per_comparison(1, adaptive=True)
# The ends are looked at again and again, and everything rests on them: about four standard errors.
ENDS_ALPHA = 0.0005
# From these chances on, a suspect is measured against its parent, may be named as a culprit, and ends the search.
CHANCE_TO_CONFIRM = 0.75
CHANCE_TO_NAME = 0.95
CHANCE_TO_END = 0.99
# A group with less of a chance than this is not listed.
_CHANCE_TO_LIST = 0.01
# In trials. It keeps the search at commits that are built, while those still tell something.
PRICE_OF_A_BUILD = 7
# In bits. Below this a run is not worth making, as the builds' own offsets hide the rest.
_LEAST_INFORMATION = 0.002
# New builds are considered in this many of the likeliest groups.
_GROUPS_TO_SPLIT = 3
# A run is long enough to put a commit's two possible levels this many standard errors apart.
_SEPARATION_TO_SEARCH = 2.0
_SEPARATION_TO_CONFIRM = 3.0


@dataclass(frozen=True)
class SuspectGroup:
    """Commits that nothing measured tells apart, with the chance that a culprit is among them."""

    commits: tuple[Commit, ...]
    confidence: float
    # For a single commit: its change against its parent, from runs made for that purpose; and whether that is sure.
    estimate: Estimate | None = None
    confirmed: bool = False


@dataclass(frozen=True)
class Bisection:
    """A bisection after some measurements. It changes nothing: make a new one after each run."""

    suspects: SuspectGraph
    good: str
    bad: str
    measurements: Sequence[Measurement]
    # Whether two revisions can share a run. They cannot if they need different releases installed.
    can_share: Callable[[str, str], bool] = lambda before, after: True

    @cached_property
    def broken(self) -> dict[str, str]:
        """The revisions that gave no value in the last run that tried them, each with the reason."""
        last_failures = {
            revision: measurement.failure(revision)
            for measurement in self.measurements
            for revision in (*measurement.values, *measurement.failures)
        }
        return {revision: reason for revision, reason in last_failures.items() if reason and revision != REFERENCE}

    @property
    def builds(self) -> int:
        """The number of revisions that were built, with those that failed."""
        return len(self._values_by_revision.keys() | self.broken.keys())

    @property
    def trials(self) -> int:
        """The number of trials so far."""
        return sum(measurement.trials for measurement in self.measurements)

    def compare_ends(self, alpha: float = ALPHA) -> Estimate | None:
        """Returns the change from the good end to the bad; None until both have values."""
        return self._compare(self.good, self.bad, "bisect", alpha)

    def usable_parent(self, commit: Commit) -> str:
        """Returns the revision to compare a commit with: its first parent that is not broken, or else the good end."""
        return next((parent for parent in commit.parents if parent not in self.broken), self.good)

    @cached_property
    def suspect_groups(self) -> list[SuspectGroup]:
        """The groups that may hold a culprit, the likeliest first; none until the ends are known to differ."""
        if self._ends_verdict is not Verdict.DIFFERENT:
            return []
        return [
            self._suspect_group(group, chance)
            for rank, (group, chance) in enumerate(self._ranked_groups)
            if rank < self._culprit_count or chance >= _CHANCE_TO_LIST
        ]

    @property
    def culprits(self) -> list[SuspectGroup]:
        """The single commits that are confirmed and likely enough to be named, the larger step first."""
        named = [group for group in self.prime_suspects if group.confirmed and group.confidence >= CHANCE_TO_NAME]
        return sorted(named, key=lambda group: -abs(group.estimate.change if group.estimate else 0))

    @property
    def confirming_runs(self) -> list[str]:
        """The ids of the runs that measured a culprit against its parent."""
        culprits = {group.commits[0].id for group in self.culprits}
        confirmations = (measurement for measurement in self.measurements if measurement.point.purpose == "confirm")
        return [measurement.run for measurement in confirmations if measurement.point.revision in culprits]

    @cached_property
    def next_request(self) -> RunRequest | None:
        """The run to make next; None if the bisection is over."""
        if self._has_broken_end:
            return None
        if not self._ends_verdict:
            estimate = self.compare_ends()
            rounds = max(min(estimate.n) // 3, 3) if estimate else FEWEST_ROUNDS
            return RunRequest("bisect", self.bad, rounds, self.good)
        if not self.suspect_groups:
            return None
        if request := next(self._confirmation_requests(CHANCE_TO_CONFIRM), None):
            return request
        if all(group.confirmed and group.confidence >= CHANCE_TO_END for group in self.prime_suspects):
            return None
        # Where searching tells nothing more, even a doubtful suspect is worth measuring against its parent.
        return self._most_informative_request() or next(self._confirmation_requests(0.5), None)

    @property
    def status(self) -> BisectionStatus:
        """The outcome if the bisection stopped now. It is `budget` while there is more to measure."""
        if self.next_request:
            return "budget"
        if not self.suspect_groups:
            return "ends_fail" if self._has_broken_end else "no_difference"
        if self.culprits:
            return "found"
        likeliest = self.suspect_groups[0]
        return "unconfirmed" if len(likeliest.commits) == 1 and likeliest.confidence >= CHANCE_TO_NAME else "ambiguous"

    @cached_property
    def _values_by_revision(self) -> dict[str, Values]:
        """The values of each revision that has any, against the reference. The good and the bad end come first."""
        values: dict[str, list[float]] = defaultdict(list)
        for measurement in self.measurements:
            for revision in measurement.values.keys() - {REFERENCE}:
                values[revision] += measurement.against_reference(revision)
        revisions = [self.good, self.bad, *sorted(values.keys() - {self.good, self.bad})]
        return {revision: np.array(values[revision]) for revision in revisions if values[revision]}

    @property
    def _has_broken_end(self) -> bool:
        return self.good in self.broken or self.bad in self.broken

    def _compare(self, before: str, after: str, purpose: Purpose, alpha: float) -> Estimate | None:
        """Compares two revisions in the runs of one purpose: round by round if they can share a run."""
        runs = [measurement for measurement in self.measurements if measurement.point.purpose == purpose]
        is_paired = self.can_share(before, after)
        before_values: list[float] = []
        after_values: list[float] = []
        for run in runs:
            if not is_paired:
                before_values += run.against_reference(before)
                after_values += run.against_reference(after)
            elif (run.point.before, run.point.revision) == (before, after):
                more_before, more_after = run.paired(before, after)
                before_values += more_before
                after_values += more_after
        if not before_values or not after_values:
            return None
        estimator = intervals.paired_estimate if is_paired else intervals.welch_estimate
        return estimator(np.array(before_values), np.array(after_values), alpha)

    @cached_property
    def _ends_verdict(self) -> Verdict | None:
        """Whether the two ends differ; None if one is broken, or while more rounds are needed to tell."""
        if self._has_broken_end or not (estimate := self.compare_ends(ENDS_ALPHA)):
            return None
        verdict = verdict_of(estimate, self.measurements[0].margin_percent)
        needed_rounds = MOST_ROUNDS if verdict is Verdict.INCONCLUSIVE else FEWEST_ROUNDS
        return verdict if min(estimate.n) >= needed_rounds else None

    def _fit_model(self, unbuilt: Sequence[str] = ()) -> tuple[CulpritPosterior, list[CommitSet]]:
        """Returns the posterior and its groups, which the measured revisions and these unbuilt ones divide."""
        revisions = [*self._values_by_revision, *unbuilt]
        groups = self.suspects.groups(revisions)
        contents = [self.suspects.contained_in(revision) for revision in revisions]
        contains = np.array([[bool(group & contained) for contained in contents] for group in groups])
        sizes = np.array([group.bit_count() for group in groups], dtype=np.float64)
        observed = revision_means([*self._values_by_revision.values(), *(np.array([]) for _ in unbuilt)])
        return CulpritPosterior(observed, contains, sizes), groups

    @cached_property
    def _model(self) -> tuple[CulpritPosterior, list[CommitSet]]:
        """The posterior and its groups, for the measured revisions alone."""
        return self._fit_model()

    @cached_property
    def _ranked_groups(self) -> list[tuple[CommitSet, float]]:
        """Every group with the chance that it holds a culprit, the likeliest first."""
        posterior, groups = self._model
        return sorted(zip(groups, posterior.chance_by_group.tolist(), strict=True), key=lambda pair: -pair[1])

    @property
    def _culprit_count(self) -> int:
        """One or two, whichever is likelier."""
        posterior, _ = self._model
        return 2 if posterior.chance_of_two > 0.5 else 1

    @property
    def prime_suspects(self) -> list[SuspectGroup]:
        """The likeliest groups, one for each culprit."""
        # The model cannot be fitted before the ends are known to differ.
        return self.suspect_groups[: self._culprit_count] if self.suspect_groups else []

    def _suspect_group(self, group: CommitSet, chance: float) -> SuspectGroup:
        commits = tuple(self.suspects.commits_in(group))
        estimate = None
        if len(commits) == 1:
            estimate = self._compare(self.usable_parent(commits[0]), commits[0].id, "confirm", ALPHA)
        confirmed = estimate is not None and verdict_of(estimate, 0) is Verdict.DIFFERENT
        return SuspectGroup(commits, min(chance, 1), estimate, confirmed)

    def _rounds_for(self, standard_errors: float, fewest: int) -> int:
        """Returns the rounds that put one culprit's step this many standard errors from zero."""
        deviation = revision_means(list(self._values_by_revision.values())).deviation * self._culprit_count
        return min(max(math.ceil((standard_errors * deviation) ** 2), fewest), MOST_ROUNDS // 2)

    def _most_informative_request(self) -> RunRequest | None:
        """Returns the run of one revision that tells most for its price; None if no run would tell enough."""
        splittable = (group for group, _ in self._ranked_groups if group.bit_count() > 1)
        midpoints = (self.suspects.midpoint(group, self.broken) for group in splittable)
        unbuilt = list(islice(filter(None, midpoints), _GROUPS_TO_SPLIT))
        revisions = [*self._values_by_revision, *unbuilt]
        rounds = self._rounds_for(_SEPARATION_TO_SEARCH, fewest=2)
        posterior, _ = self._fit_model(unbuilt)
        bits = posterior.expected_information(rounds)
        bits[[revision in self.broken for revision in revisions]] = 0
        if bits.max() >= _LEAST_INFORMATION:
            prices = np.array([rounds + PRICE_OF_A_BUILD if revision in unbuilt else rounds for revision in revisions])
            return RunRequest("bisect", revisions[int((bits / prices).argmax())], rounds)
        return None

    def _confirmation_requests(self, least_chance: float) -> Iterator[RunRequest]:
        """Yields a run against its parent for each prime suspect that is a single commit, and not yet confirmed."""
        for group in self.prime_suspects:
            if len(group.commits) > 1 or group.confidence < least_chance or group.confirmed:
                continue
            commit = group.commits[0]
            parent = self.usable_parent(commit)
            if parent in self.broken or commit.id in self.broken:
                continue
            rounds = self._rounds_for(_SEPARATION_TO_CONFIRM, fewest=FEWEST_ROUNDS)
            most_rounds = 4 * rounds
            if group.confidence >= CHANCE_TO_END:
                # Spikes hardly sway the search, but they widen this interval.
                most_rounds = max(most_rounds, MOST_ROUNDS)
            rounds_so_far = min(group.estimate.n) if group.estimate else 0
            if rounds_so_far < most_rounds:
                yield RunRequest("confirm", commit.id, max(rounds, rounds_so_far // 2), parent)
