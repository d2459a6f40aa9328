"""Makes the runs of a sweep or a bisection. Each is an ordinary run, chosen from those that are stored."""

from collections.abc import Iterable, Sequence
from typing import Self

from kerncost.experiment.campaigns.base_runner import BaseRunner, stored_plan
from kerncost.experiment.run import runner
from kerncost.experiment.run.build_provider import NoReferenceError
from kerncost.experiment.run.progress import OnProgress
from kerncost.model.campaigns import REFERENCE, BisectSpec, Campaign, Point, RunRequest, SweepSpec
from kerncost.model.history import Commit, short_revision
from kerncost.model.workloads import Workload
from kerncost.plan.following import with_followed_configs
from kerncost.plan.resolve import Plan
from kerncost.plan.variants import with_revisions
from kerncost.source.pinned import PinnedSource
from kerncost.store.store import Store


class CampaignRunner(BaseRunner):
    """Makes the runs of a sweep or a bisection, within its budget."""

    def __init__(
        self,
        campaign: Campaign,
        plan: Plan,
        source: PinnedSource,
        store: Store,
        on_progress: OnProgress,
        edit_plan: runner.EditPlan = dict,
    ) -> None:
        """`plan` is the campaign's own, pinned. `edit_plan` is applied to the plans of runs that are resumed."""
        super().__init__(campaign, plan, store, on_progress, edit_plan)
        self.source = source

    @classmethod
    def of_stored(cls, campaign: Campaign, store: Store, on_progress: OnProgress, edit_plan: runner.EditPlan) -> Self:
        """Returns the runner that goes on with a stored campaign."""
        plan = stored_plan(campaign, store, edit_plan)
        return cls(campaign, plan, PinnedSource(plan), store, on_progress, edit_plan)

    @property
    def workloads(self) -> Sequence[Workload]:
        """The workloads with metrics, as its runs define them: a probe takes other turns between builds."""
        anchor = self.campaign.spec.anchor
        plan = with_revisions(self.plan, {REFERENCE: anchor}, anchor)
        return [workload for workload in plan.workloads if workload.metrics]

    def can_share_run(self, before: str, after: str) -> bool:
        """False for two revisions that need different releases installed."""
        return not self.source.table.install or self.source.release_at(before) == self.source.release_at(after)

    def _require_reference_value(self, run_id: str, reference: str) -> None:
        """Ends the campaign if its reference has failed for every workload, since nothing can then be compared."""
        measurements, spec = self.store.measurements([self.campaign.id], run_id), self.campaign.spec
        failures = [measurement.failure(REFERENCE) for measurement in measurements]
        # Where the reference is an end of a bisection, that it fails is a result.
        is_end = isinstance(spec, BisectSpec) and reference in (spec.good, spec.bad)
        is_result = is_end and all(measurement.failure(reference) for measurement in measurements)
        if all(failures) and not is_result:
            raise NoReferenceError(
                f"the reference {short_revision(reference)} gives no value in run {run_id[:8]}: {failures[0]}\n"
                "Mend that, or name another with `reference` under [source]."
            )

    def _run_revisions(self, request: RunRequest, revisions: Sequence[str]) -> None:
        """Makes one run of these revisions, beside the reference if there is one."""
        spec = self.campaign.spec
        configs = {short_revision(revision): revision for revision in revisions}
        # A sweep's confirmation is a comparison of its own; a bisection's also joins the other measurements.
        if spec.reference and not request.expected:
            configs = {REFERENCE: spec.reference} | configs
        name = f"{self.plan.name}: {request.purpose} {'..'.join(map(short_revision, revisions))}"
        seed = self._next_seed(request)
        plan = with_revisions(self.plan, configs, spec.anchor, name=name, seed=seed, stop={"rounds": request.rounds})
        plan = with_followed_configs(plan, self.plan, request.expected)
        before = request.before if len(revisions) > 1 else None
        point = Point(self.campaign.id, request.purpose, revisions[-1], before, request.expected)
        run_id = self._run_point(plan, self.source.for_plan(plan), point)
        if spec.reference:
            self._require_reference_value(run_id, spec.reference)

    def _fulfil(self, request: RunRequest) -> None:
        revisions = [request.before, request.revision] if request.before else [request.revision]
        tags = self.campaign.spec.tags if isinstance(self.campaign.spec, SweepSpec) else {}
        names = " against ".join(tags.get(revision) or short_revision(revision) for revision in reversed(revisions))
        self._announce(request, names)
        if self.can_share_run(revisions[0], revisions[-1]):
            self._run_revisions(request, revisions)
        else:
            for revision in revisions:
                self._run_revisions(request, [revision])

    def _store_details(self, commits: Iterable[Commit]) -> None:
        by_id, history = {commit.id: commit for commit in commits}, self.campaign.history
        known = self.store.commit_details(history, list(by_id))
        if new := [commit for commit in by_id.values() if commit.id not in known]:
            self.store.add_commit_details(history, self.source.repository.details(new))
