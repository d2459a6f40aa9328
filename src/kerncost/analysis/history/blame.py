"""The answer of a bisection."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kerncost.analysis.diagnostics.reach import RESUMED_UNCHECKED
from kerncost.analysis.history.bisection import ALPHA, Bisection, Ending, SuspectGroup
from kerncost.analysis.history.sweeps import campaign_caveats
from kerncost.analysis.history.tracks import Failure
from kerncost.analysis.verdicts import judged, unmeasured
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import Caveat, Comparison, Verdict
from kerncost.model.history import Commit, Mark, short_revision
from kerncost.records import json_keys
from kerncost.stats.intervals import Estimate


@json_keys("commits confidence comparison")
@dataclass(frozen=True)
class Suspicion:
    """One commit, or several that nothing measured tells apart."""

    commits: Sequence[Commit]
    confidence: float
    # Against its parent, if that was measured.
    comparison: Comparison | None


@json_keys("status good bad culprit confidence culprits suspects ends commits builds trials failures warnings")
@dataclass(frozen=True, kw_only=True)
class Blame:
    status: Ending
    good: str
    bad: str
    # Of the largest step, with the chance that it is one; else None, with the chance of the first suspects.
    culprit: str | None
    confidence: float | None
    culprits: Sequence[Suspicion]
    suspects: Sequence[Suspicion]
    ends: Comparison | None
    commits: int
    # Revisions that were built, with those that failed.
    builds: int
    trials: int
    failures: Sequence[Failure]
    warnings: Sequence[Caveat]


def _comparison(state: Bisection, estimate: Estimate | None, before: str, after: str) -> Comparison | None:
    if not estimate:
        return None
    first = state.measurements[0]
    blank = unmeasured("", first.workload, first.metric, first.margin_percent, baseline=before, config=after)
    return judged(blank, estimate, ALPHA)


def _suspicion(state: Bisection, lead: SuspectGroup) -> Suspicion:
    commit = lead.commits[0]
    return Suspicion(lead.commits, lead.confidence, _comparison(state, lead.estimate, state.parent(commit), commit.id))


def _caveats(state: Bisection, marks: Sequence[Mark]) -> Iterator[Caveat]:
    named = {lead.commits[0].id for lead in state.culprits}
    for mark in (mark for mark in marks if mark.revision in named):
        what = {"release": "the release {} starts", "quirk": "the quirk {} starts", "quirk_end": "the quirk {} ends"}
        message = (
            f"{what[mark.kind].format(repr(mark.name))} at {short_revision(mark.revision)}, and may be the real cause"
        )
        yield Caveat("mark_at_culprit", message)
    whole, parts = state.ends(), [lead.estimate for lead in state.culprits if lead.estimate]
    if whole and whole.interval and parts:
        reaches = [each.interval[1] - each.change for each in (whole, *parts) if each.interval]
        rest = whole.change - sum(each.change for each in parts)
        if abs(rest) > max(sum(reach**2 for reach in reaches) ** 0.5 * 1.5, abs(whole.change) / 5):
            share = 1 - rest / whole.change
            message = f"this accounts for {share:.0%} of the change between the ends; bisect either side for the rest"
            yield Caveat("unexplained", message)


def _unchecked(campaign: Campaign) -> Iterator[Caveat]:
    if campaign.request.get("inputs_unchecked"):
        yield Caveat("inputs_unchecked", RESUMED_UNCHECKED)


def blame_of(campaign: Campaign, state: Bisection, marks: Sequence[Mark]) -> Blame:
    runs = {side: each.run for each in state.measurements for side in each.failures}
    first = next(iter(state.culprits or state.leads), None)
    ends = _comparison(state, state.ends(), state.good, state.bad)
    # The ends are held to a stricter test than their interval shows.
    if ends and not state.leads and ends.verdict is Verdict.DIFFERENT:
        ends = replace(ends, verdict=Verdict.INCONCLUSIVE)
    return Blame(
        status=state.ending,
        good=state.good,
        bad=state.bad,
        culprit=state.culprits[0].commits[0].id if state.culprits else None,
        confidence=first.confidence if first else None,
        culprits=[_suspicion(state, lead) for lead in state.culprits],
        suspects=[_suspicion(state, lead) for lead in state.leads if lead not in state.culprits],
        ends=ends,
        commits=len(state.suspects.commits),
        builds=state.builds,
        trials=state.trials,
        failures=[Failure(revision, reason, runs[revision]) for revision, reason in state.broken.items()],
        warnings=[*campaign_caveats(campaign), *_unchecked(campaign), *_caveats(state, marks)],
    )
