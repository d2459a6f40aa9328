"""The findings of a narrowing, as they are reported: its culprits, its other suspects and its warnings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from kerncost.analysis.history.bisection import Bisection, BisectionStatus
from kerncost.analysis.history.bisection_findings import SuspectFinding, findings_of_bisection, share_explained
from kerncost.analysis.history.mixture_search import MixtureSearch
from kerncost.formats.kconfig import NOT_SET
from kerncost.model.campaigns import REFERENCE, Campaign
from kerncost.model.differences import Difference, SettingChange, differences_in, mixture_name
from kerncost.model.findings import Caveat, Comparison
from kerncost.records import json_keys


@json_keys("mixture changes")
@dataclass(frozen=True)
class DifferenceFinding:
    """One difference: the changes that can only be made together, and the first mixture that has them."""

    mixture: str
    changes: Sequence[SettingChange]


@json_keys("differences confidence comparison")
@dataclass(frozen=True)
class SuspectDifferences:
    """One difference, or several that nothing measured tells apart, with the chance that a culprit is among them."""

    differences: Sequence[DifferenceFinding]
    confidence: float
    # For a single difference: the mixture with it against the one before, if that was measured.
    comparison: Comparison | None


@json_keys("mixture change_percent rounds")
@dataclass(frozen=True)
class MixtureLevel:
    """A mixture's median change against the baseline beside it. Most have too few rounds for an interval."""

    mixture: str
    change_percent: float
    rounds: int


@json_keys("mixture reason run")
@dataclass(frozen=True)
class FailedMixture:
    """A mixture that gave no value, with the reason and the run that tried it."""

    mixture: str
    reason: str
    run: str | None


@json_keys("status baseline config culprits suspects ends levels differences mixtures trials failures warnings")
@dataclass(frozen=True, kw_only=True)
class NarrowingFindings:
    """What a narrowing has found, and what that took."""

    status: BisectionStatus
    baseline: str
    config: str
    # Each has a single difference. The larger step is first.
    culprits: Sequence[SuspectDifferences]
    # Those that may be culprits, and are not named as such.
    suspects: Sequence[SuspectDifferences]
    # The config against the baseline.
    ends: Comparison | None
    # Each mixture that has values against the baseline, from the fewest differences to the most.
    levels: Sequence[MixtureLevel]
    # All of them, in the order in which the mixtures take them.
    differences: Sequence[DifferenceFinding]
    # How many were tried, with the two ends and those that failed. Each takes at most one build.
    mixtures: int
    trials: int
    failures: Sequence[FailedMixture]
    warnings: Sequence[Caveat]


def _real_changes(difference: Difference) -> Iterator[SettingChange]:
    """Yields the changes, without Kconfig options that only appear or vanish while they are off."""
    for change in difference:
        if not change.is_kconfig:
            yield change
        elif (before := change.before or NOT_SET) != (after := change.after or NOT_SET):
            yield SettingChange(change.setting, before, after)


def _levels(bisection: Bisection) -> Iterator[MixtureLevel]:
    ratios: dict[str, list[float]] = defaultdict(list)
    for measurement in bisection.measurements:
        for mixture in measurement.values.keys() - {REFERENCE, bisection.good}:
            pairs = zip(*measurement.paired(REFERENCE, mixture), strict=True)
            ratios[mixture] += ((value - base) / abs(base) for base, value in pairs if base)
    for mixture in sorted(ratios, key=differences_in):
        if ratios[mixture]:
            yield MixtureLevel(mixture, 100 * median(ratios[mixture]), len(ratios[mixture]))


def _failures_before_reordering(search: MixtureSearch) -> Iterator[FailedMixture]:
    for measurement in search.outdated:
        if reason := measurement.failure(mixture := measurement.point.revision):
            yield FailedMixture(mixture, f"in an earlier order: {reason}", measurement.run)


def findings_of_narrowing(campaign: Campaign, search: MixtureSearch) -> NarrowingFindings:
    """Returns the findings of a narrowing, finished or not."""
    spec, found = campaign.narrow_spec, findings_of_bisection(campaign, search.bisection, marks=())
    differences = [
        DifferenceFinding(mixture_name(number), list(_real_changes(difference)))
        for number, difference in enumerate(spec.differences, 1)
    ]

    def as_differences(suspect: SuspectFinding) -> SuspectDifferences:
        members = [differences[differences_in(commit.id) - 1] for commit in suspect.commits]
        return SuspectDifferences(members, suspect.confidence, suspect.comparison)

    failures = [FailedMixture(failure.revision, failure.reason, failure.run) for failure in found.failures]
    warnings = [warning for warning in found.warnings if warning.code != "unexplained"]
    if (share := share_explained(search.bisection)) is not None:
        message = (
            f"this accounts for {share:.0%} of the change between the configs. "
            "For the rest, give each culprit the same value in both, and narrow again"
        )
        warnings.append(Caveat("unexplained", message))
    return NarrowingFindings(
        status=found.status,
        baseline=spec.baseline,
        config=spec.config,
        culprits=list(map(as_differences, found.culprits)),
        suspects=list(map(as_differences, found.suspects)),
        ends=found.ends and replace(found.ends, baseline=spec.baseline, config=spec.config),
        levels=list(_levels(search.bisection)),
        differences=differences,
        mixtures=search.mixtures,
        trials=sum(measurement.trials for measurement in search.measurements),
        failures=[*_failures_before_reordering(search), *failures],
        warnings=warnings,
    )
