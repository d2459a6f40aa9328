"""Finds the commit behind a change of a noisy metric."""

from dataclasses import dataclass, replace

from kerncost.analysis.history.bisection import Bisection
from kerncost.analysis.history.suspects import SuspectGraph
from kerncost.errors import InputError, suggestion
from kerncost.experiment.campaigns.runner import CampaignRunner
from kerncost.experiment.campaigns.series import bisected_measurements
from kerncost.experiment.campaigns.setup import find_anchor, new_campaign, reference_of
from kerncost.experiment.run.progress import OnProgress
from kerncost.model.campaigns import BisectSpec, Campaign, RunRequest
from kerncost.model.history import MOST_DETAILED_COMMITS, Commit, CommitLine, short_revision
from kerncost.plan.resolve import Plan
from kerncost.plan.variants import with_only_workload
from kerncost.source.pinned import PinnedSource
from kerncost.source.repository import Repository
from kerncost.store.store import Store

DEFAULT_MOST_TRIALS = 1000


@dataclass(frozen=True, kw_only=True)
class BisectRequest:
    """The options of `kerncost bisect`."""

    good: str
    bad: str | None = None
    workload: str | None = None
    first_parent: bool = False
    paired: bool = True
    budget: float | None = None
    max_trials: int = DEFAULT_MOST_TRIALS


def workload_to_follow(plan: Plan, name: str | None, activity: str = "a bisection") -> str:
    """Returns the workload that is named, or else the plan's only one with a metric."""
    names = [workload.name for workload in plan.workloads]
    if name is not None:
        if name not in names:
            raise InputError(f"--workload: the plan has none named {name!r}. {suggestion(name, names)}")
        return name
    measured = [workload.name for workload in plan.workloads if workload.metrics]
    if len(measured) > 1:
        raise InputError(f"{activity} follows one workload. Name it with --workload: {', '.join(measured)}.")
    return (measured or names)[0]


def _suspect_commits(repository: Repository, good: str, bad: str, *, first_parent: bool) -> list[Commit]:
    """Returns the commits that `bad` has and `good` lacks, parents first."""
    if good == bad or not repository.contains(bad, good):
        problem = f"{short_revision(good)} is not an ancestor of {short_revision(bad)}, so no commits lie between them."
        if good != bad and repository.contains(good, bad):
            problem += " --good is the older end, even if it is the slower."
        raise InputError(problem)
    commits = repository.between(good, bad)
    if not first_parent:
        return commits
    first_parents = {commit.id for commit in repository.first_parents(bad)}
    return [replace(commit, parents=commit.parents[:1]) for commit in commits if commit.id in first_parents]


class BisectStrategy:
    """Chooses the runs of a bisection, from what its stored runs have measured."""

    def __init__(self, campaign: Campaign, store: Store) -> None:
        self._campaign, self._store = campaign, store
        self.line = store.commit_line(campaign.line)
        self._suspects = SuspectGraph(self.line.commits)

    def state(self) -> Bisection:
        """Returns what is known so far."""
        spec = self._campaign.bisect_spec

        def can_share_run(before: str, after: str) -> bool:
            return spec.releases.get(before) == spec.releases.get(after)

        measurements = bisected_measurements(self._store, self._campaign)
        return Bisection(self._suspects, spec.good, spec.bad, measurements, can_share_run)

    def next_request(self) -> RunRequest | None:
        return self.state().next_request

    def notable_commits(self) -> list[Commit]:
        return [commit for group in self.state().suspect_groups for commit in group.commits][:MOST_DETAILED_COMMITS]

    def gaps(self) -> list[str]:
        """Returns nothing: a bisection's answer says itself which builds have failed."""
        return []


def start(
    plan: Plan, request: BisectRequest, store: Store, on_progress: OnProgress, campaign_id: str | None = None
) -> Campaign:
    """Runs a new bisection to its end or its budget, and returns it as it is stored."""
    plan = with_only_workload(plan, workload_to_follow(plan, request.workload))
    source = PinnedSource(plan)
    table = source.table
    good, bad = source.revision(request.good), source.revision(request.bad or table.revision)
    # Suspects refuses too many commits, before anything is built.
    commits = SuspectGraph(_suspect_commits(source.repository, good, bad, first_parent=request.first_parent)).commits
    candidates = [source.revision(table.reference)] if table.reference else [good, bad]
    anchor = find_anchor(plan, source, candidates, on_progress)
    releases = {}
    if table.install:
        releases = {revision: source.release_at(revision) for revision in (good, *(commit.id for commit in commits))}
    spec = BisectSpec(
        good=good,
        bad=bad,
        workload=request.workload,
        first_parent=request.first_parent,
        paired=request.paired,
        budget=request.budget,
        max_trials=request.max_trials,
        anchor=anchor.revision,
        reference=reference_of(anchor, source, paired=request.paired),
        releases=releases,
    )
    plan = source.pin(plan)
    campaign = new_campaign(plan, source, anchor, spec, campaign_id)
    store.save_commit_line(campaign.line, CommitLine(commits, source.marks_on(commits)))
    return CampaignRunner(campaign, plan, source, store, on_progress).run(BisectStrategy(campaign, store))
