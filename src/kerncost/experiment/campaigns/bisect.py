"""Finds the commit behind a change of a noisy metric."""

from dataclasses import asdict, dataclass, replace

from kerncost.analysis.history.bisection import Bisection
from kerncost.analysis.history.suspects import Suspects
from kerncost.errors import InputError, suggestion
from kerncost.experiment.campaigns.runner import CampaignRunner, anchored, new_campaign
from kerncost.experiment.run.progress import OnProgress
from kerncost.model.campaigns import Campaign
from kerncost.model.history import MOST_DETAILED_COMMITS, Commit, CommitLine, short_revision
from kerncost.plan.resolve import Plan, resolve
from kerncost.source.pinned import PinnedSource
from kerncost.store.store import Store

DEFAULT_MOST_TRIALS = 1000


@dataclass(frozen=True, kw_only=True)
class BisectRequest:
    good: str
    bad: str | None = None
    workload: str | None = None
    first_parent: bool = False
    paired: bool = True
    budget: float | None = None
    max_trials: int = DEFAULT_MOST_TRIALS


def _with_one_workload(plan: Plan, name: str | None) -> Plan:
    names = [each.name for each in plan.workloads]
    measured = [each for each in names if each not in plan.tests] or names[:1]
    if name is None and len(measured) > 1:
        raise InputError(f"a bisection follows one workload. Name it with --workload: {', '.join(measured)}.")
    if name is not None and name not in names:
        raise InputError(f"--workload: the plan has none named {name!r}. {suggestion(name, names)}")
    table = plan.document["workloads"][names.index(name or measured[0])]
    return resolve({**plan.document, "workloads": [table]}, source=plan.name, folder=plan.folder, text=plan.text)


def _commits(origin: PinnedSource, good: str, bad: str, *, first_parent: bool) -> list[Commit]:
    repository = origin.repository
    if good == bad or not repository.contains(bad, good):
        advice = " --good is the older end, even if it is the slower." * (
            good != bad and repository.contains(good, bad)
        )
        raise InputError(
            f"{short_revision(good)} is not an ancestor of {short_revision(bad)}, "
            f"so no commits lie between them.{advice}"
        )
    commits = repository.between(good, bad)
    if not first_parent:
        return commits
    on_line = {commit.id for commit in repository.first_parents(bad)}
    return [replace(commit, parents=commit.parents[:1]) for commit in commits if commit.id in on_line]


def state_of(campaign: Campaign, store: Store, suspects: Suspects) -> Bisection:
    """It needs the store alone."""
    request = campaign.request
    releases: dict[str, str | None] = request["releases"]

    def can_share(before: str, after: str) -> bool:
        return releases.get(before) == releases.get(after)

    return Bisection(suspects, request["good"], request["bad"], store.measurements([campaign.id]), can_share)


def conduct(conductor: CampaignRunner) -> None:
    campaign, store = conductor.campaign, conductor.store
    suspects = Suspects(store.line(campaign.line).commits)

    def notable() -> list[Commit]:
        leads = state_of(campaign, store, suspects).leads
        return [commit for lead in leads for commit in lead.commits][:MOST_DETAILED_COMMITS]

    conductor.conduct(lambda: state_of(campaign, store, suspects).next_order, notable)


def start(
    plan: Plan, request: BisectRequest, store: Store, on_progress: OnProgress, key: str | None = None
) -> Campaign:
    plan = _with_one_workload(plan, request.workload)
    origin = PinnedSource(plan)
    source = origin.source
    good, bad = origin.revision(request.good), origin.revision(request.bad or source.revision)
    commits = Suspects(_commits(origin, good, bad, first_parent=request.first_parent)).commits
    choices = [origin.revision(source.reference)] if source.reference else [good, bad]
    anchor, machine, inputs = anchored(plan, origin, choices, on_progress)
    fields = asdict(request) | {"good": good, "bad": bad, "anchor": anchor}
    fields["reference"] = anchor if request.paired and not source.install else None
    revisions = [good, *(commit.id for commit in commits)] if source.install else []
    fields["releases"] = {revision: origin.release_at(revision) for revision in revisions}
    campaign = new_campaign("bisect", plan, origin, machine, inputs, fields, key)
    store.save_line(campaign.line, CommitLine(commits, origin.marks_on(commits)))
    conduct(conductor := CampaignRunner(campaign, store, on_progress, origin))
    return conductor.campaign
