"""The findings of a bisection, as they are reported: its culprits, its other suspects and its warnings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kerncost.analysis.diagnostics.campaigns import campaign_caveats
from kerncost.analysis.diagnostics.validity import RESUMED_UNCHECKED_MESSAGE
from kerncost.analysis.history.bisection import ALPHA, Bisection, BisectionStatus, SuspectGroup
from kerncost.analysis.history.tracks import FailedRevision, unexplained_change
from kerncost.analysis.verdicts import blank_comparison, fill_comparison
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import Caveat, Comparison, Verdict
from kerncost.model.following import Subject
from kerncost.model.history import Commit, Mark, short_revision
from kerncost.records import json_keys
from kerncost.stats.intervals import Estimate

_MARK_PHRASES = {
    "release": "the release {name!r} starts",
    "quirk": "the quirk {name!r} starts",
    "quirk_end": "the quirk {name!r} ends",
}


@json_keys("commits confidence comparison")
@dataclass(frozen=True)
class SuspectFinding:
    """One commit, or several that nothing measured tells apart, with the chance that a culprit is among them."""

    commits: Sequence[Commit]
    confidence: float
    # A single commit against its parent, if that was measured.
    comparison: Comparison | None


@json_keys(
    "status good bad culprit confidence culprits suspects ends commits builds trials failures warnings", "subject"
)
@dataclass(frozen=True, kw_only=True)
class BisectionFindings:
    """What a bisection has found, and what that took."""

    status: BisectionStatus
    good: str
    bad: str
    # The culprit with the largest step, and the chance that it is one; else None, and the chance of the first suspects.
    culprit: str | None
    confidence: float | None
    culprits: Sequence[SuspectFinding]
    # Those that may be culprits, and are not named as such.
    suspects: Sequence[SuspectFinding]
    # The bad end against the good.
    ends: Comparison | None
    # How many commits lie between the ends, and how many revisions were built, with those that failed.
    commits: int
    builds: int
    trials: int
    failures: Sequence[FailedRevision]
    warnings: Sequence[Caveat]
    # What the comparisons are about; None if there are none.
    subject: Subject | None = None


def _as_comparison(bisection: Bisection, estimate: Estimate | None, before: str, after: str) -> Comparison | None:
    if not estimate:
        return None
    return fill_comparison(blank_comparison(bisection.measurements[0], baseline=before, config=after), estimate, ALPHA)


def _finding_for(bisection: Bisection, group: SuspectGroup) -> SuspectFinding:
    commit = group.commits[0]
    comparison = _as_comparison(bisection, group.estimate, bisection.usable_parent(commit), commit.id)
    return SuspectFinding(group.commits, group.confidence, comparison)


def _mark_caveats(bisection: Bisection, marks: Sequence[Mark]) -> Iterator[Caveat]:
    """Warns where a release or a quirk changes at a culprit."""
    culprits = {group.commits[0].id for group in bisection.culprits}
    for mark in marks:
        if mark.revision in culprits:
            event = _MARK_PHRASES[mark.kind].format(name=mark.name)
            message = (
                f"{event} at {short_revision(mark.revision)}, and may be the real cause. "
                "Rule that out before you blame the commit"
            )
            yield Caveat("mark_at_culprit", message)


def share_explained(bisection: Bisection) -> float | None:
    """Returns the culprits' share of the change between the ends, if they miss it by over the noise and a fifth."""
    whole = bisection.compare_ends()
    steps = [group.estimate for group in bisection.culprits if group.estimate]
    if not whole or not whole.interval or not steps:
        return None
    unexplained, half_width = unexplained_change(whole, steps)
    return 1 - unexplained / whole.change if abs(unexplained) > max(1.5 * half_width, abs(whole.change) / 5) else None


def _unexplained_caveats(bisection: Bisection) -> Iterator[Caveat]:
    if (share := share_explained(bisection)) is not None:
        message = f"this accounts for {share:.0%} of the change between the ends; bisect either side for the rest"
        yield Caveat("unexplained", message)


def findings_of_bisection(campaign: Campaign, bisection: Bisection, marks: Sequence[Mark]) -> BisectionFindings:
    """Returns the findings of a bisection, finished or not. `marks` are the releases and quirks among its commits."""
    culprits = bisection.culprits
    likeliest = next(iter(culprits or bisection.suspect_groups), None)
    ends = _as_comparison(bisection, bisection.compare_ends(), bisection.good, bisection.bad)
    # The ends are held to a stricter test than their interval shows.
    if ends and not bisection.suspect_groups and ends.verdict is Verdict.DIFFERENT:
        ends = replace(ends, verdict=Verdict.INCONCLUSIVE)
    failed_runs = {
        revision: measurement.run for measurement in bisection.measurements for revision in measurement.failures
    }
    warnings = list(campaign_caveats(campaign))
    if campaign.spec.inputs_unchecked:
        warnings.append(Caveat("inputs_unchecked", RESUMED_UNCHECKED_MESSAGE))
    return BisectionFindings(
        status=bisection.status,
        good=bisection.good,
        bad=bisection.bad,
        culprit=culprits[0].commits[0].id if culprits else None,
        confidence=likeliest.confidence if likeliest else None,
        culprits=[_finding_for(bisection, group) for group in culprits],
        suspects=[_finding_for(bisection, group) for group in bisection.suspect_groups if group not in culprits],
        ends=ends,
        commits=len(bisection.suspects.commits),
        builds=bisection.builds,
        trials=bisection.trials,
        failures=[
            FailedRevision(revision, reason, failed_runs[revision]) for revision, reason in bisection.broken.items()
        ],
        warnings=[*warnings, *_mark_caveats(bisection, marks), *_unexplained_caveats(bisection)],
    )
