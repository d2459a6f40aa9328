"""Makes the runs of a sweep or a bisection. Each is an ordinary run, chosen from those that are stored."""

import random
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, Self

from kerncost.errors import InputError, TargetError
from kerncost.experiment.campaigns.reuse import change_since, lasting_inputs
from kerncost.experiment.run import runner
from kerncost.experiment.run.build_provider import NoReferenceError
from kerncost.experiment.run.progress import OnProgress, Progress
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import REFERENCE, BisectSpec, Campaign, Measurement, Point, RunRequest, SweepSpec
from kerncost.model.history import Commit, short_revision
from kerncost.model.inputs import BOOT_OWNER, BUILD_OWNER, InputHistory, InputRecord, workload_owner
from kerncost.model.workloads import Workload
from kerncost.plan.following import with_followed_configs
from kerncost.plan.resolve import Plan, resolve_stored
from kerncost.plan.variants import with_revisions
from kerncost.secrecy import with_password_from
from kerncost.source.pinned import PinnedSource
from kerncost.store.store import Store

_ACTIVITIES = {"sweep": "measuring", "bisect": "measuring", "confirm": "confirming", "ends": "comparing the ends:"}


class CampaignStrategy(Protocol):
    """Chooses the runs of one kind of campaign. It goes by the store alone, so that resuming needs nothing else."""

    def next_request(self) -> RunRequest | None:
        """Returns the run to make next; None if nothing is left to measure."""

    def notable_commits(self) -> Iterable[Commit]:
        """Returns the commits whose messages and diffs a report will show."""

    def gaps(self) -> list[str]:
        """Returns what could not be measured, in words."""


class CampaignRunner:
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
        self.campaign, self.plan, self.source, self.store = campaign, plan, source, store
        self._on_progress, self._edit_plan = on_progress, edit_plan
        self._last_saved = time.monotonic()
        self._run_count = 0

    @classmethod
    def of_stored(cls, campaign: Campaign, store: Store, on_progress: OnProgress, edit_plan: runner.EditPlan) -> Self:
        """Returns the runner that goes on with a stored campaign."""
        document = edit_plan(store.with_stored_password(campaign.id, campaign.plan))
        plan = resolve_stored(document, campaign.name, campaign.plan_text)
        return cls(campaign, plan, PinnedSource(plan), store, on_progress, edit_plan)

    @property
    def workloads(self) -> Sequence[Workload]:
        """The workloads with metrics, as its runs define them: a probe takes other turns between builds."""
        anchor = self.campaign.spec.anchor
        plan = with_revisions(self.plan, {REFERENCE: anchor}, anchor)
        return [workload for workload in plan.workloads if workload.metrics]

    def measurements(self) -> list[Measurement]:
        """Returns what this campaign's own runs have measured."""
        return self.store.measurements([self.campaign.id])

    def can_share_run(self, before: str, after: str) -> bool:
        """False for two revisions that need different releases installed."""
        return not self.source.table.install or self.source.release_at(before) == self.source.release_at(after)

    def _report(self, progress: Progress) -> None:
        self._on_progress(replace(progress, run=self.campaign.id))

    def _update_spec(self, **changes: Any) -> None:
        self.campaign = self.campaign.with_spec(replace(self.campaign.spec, **changes))

    def _save(self, outcome: Mapping[str, object] | None = None) -> None:
        """Stores the campaign, with the time that it has taken so far."""
        now = time.monotonic()
        self.campaign = replace(self.campaign, seconds=self.campaign.seconds + now - self._last_saved, outcome=outcome)
        self._last_saved = now
        self.store.save_campaign(self.campaign)

    def _require_same_inputs(self, now: InputRecord) -> None:
        if change := change_since(self.campaign, now):
            noun = self.campaign.noun
            raise InputError(
                f"{change} since the {noun} {self.campaign.id[:8]} began, so new runs would measure something else. "
                f"Undo that and resume it, or start a new {noun}. If it cannot matter, list it in the plan's "
                "ignore_changes."
            )

    def _add_inputs_of(self, run_id: str) -> None:
        """Adds the workloads' inputs to the campaign. Only a run tells what they read from what they write."""
        run, trials = self.store.load(run_id)
        latest = lasting_inputs(InputHistory(run, self.plan.target.name, trials).latest(), self.plan)
        known = self.campaign.spec.inputs or {}
        passed = {workload_owner(trial.workload) for trial in trials if trial.values and trial.round > 1}
        owners = [owner for owner in {**known, **latest} if owner in (*known, *passed, BUILD_OWNER, BOOT_OWNER)]
        self._update_spec(inputs={owner: latest.get(owner, {}) | known.get(owner, {}) for owner in owners})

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
        self._run_count += 1
        configs = {short_revision(revision): revision for revision in revisions}
        # A sweep's confirmation is a comparison of its own; a bisection's also joins the other measurements.
        if spec.reference and not request.expected:
            configs = {REFERENCE: spec.reference} | configs
        name = f"{self.plan.name}: {request.purpose} {'..'.join(map(short_revision, revisions))}"
        seed = random.Random(f"{self.plan.seed} {request.purpose} {self._run_count}").getrandbits(32)
        plan = with_revisions(self.plan, configs, spec.anchor, name=name, seed=seed, stop={"rounds": request.rounds})
        plan = with_followed_configs(plan, self.plan, request.expected)
        before = request.before if len(revisions) > 1 else None
        point = Point(self.campaign.id, request.purpose, revisions[-1], before, request.expected)
        source = self.source.for_plan(plan)
        run_id = runner.start_point(plan, source, point, self.store, self._report, self._require_same_inputs)
        self._add_inputs_of(run_id)
        if spec.reference:
            self._require_reference_value(run_id, spec.reference)

    def _fulfil(self, request: RunRequest) -> None:
        revisions = [request.before, request.revision] if request.before else [request.revision]
        tags = self.campaign.spec.tags if isinstance(self.campaign.spec, SweepSpec) else {}
        names = " against ".join(tags.get(revision) or short_revision(revision) for revision in reversed(revisions))
        self._report(Progress(news=f"{_ACTIVITIES[request.purpose]} {names}, {count_of(request.rounds, 'round')}"))
        if self.can_share_run(revisions[0], revisions[-1]):
            self._run_revisions(request, revisions)
        else:
            for revision in revisions:
                self._run_revisions(request, [revision])

    def _trial_count(self) -> int:
        return sum(measurement.trials for measurement in self.measurements())

    def _is_budget_spent(self) -> bool:
        spec = self.campaign.spec
        spent_before = spec.spent or {}
        if spec.budget and self.campaign.seconds - spent_before.get("seconds", 0) >= spec.budget:
            return True
        max_trials = spec.max_trials if isinstance(spec, BisectSpec) else 0
        return bool(max_trials) and self._trial_count() - spent_before.get("trials", 0) >= max_trials

    def _store_details(self, commits: Iterable[Commit]) -> None:
        by_id, history = {commit.id: commit for commit in commits}, self.campaign.history
        known = self.store.commit_details(history, list(by_id))
        if new := [commit for commit in by_id.values() if commit.id not in known]:
            self.store.add_commit_details(history, self.source.repository.details(new))

    def _edit_run_plan(self, document: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._edit_plan(with_password_from(self.plan.document, document))

    def _finish_interrupted_runs(self) -> None:
        for run in self.store.runs(self.campaign.id):
            self._run_count += 1
            if run.state != "finished":
                runner.resume(run.id, self.store, self._report, self._edit_run_plan)
                self._add_inputs_of(run.id)

    def run(self, strategy: CampaignStrategy) -> Campaign:
        """Makes runs until nothing is left to measure or the budget is spent, and returns the stored campaign.

        A campaign whose budget was spent gets the whole budget again when it is resumed.
        """
        with self.store.claim(self.campaign.id):
            if self.campaign.spec.inputs is None:
                self._update_spec(inputs={}, inputs_unchecked=True)
            if self.campaign.stop_reason:
                self._update_spec(spent={"seconds": self.campaign.seconds, "trials": self._trial_count()})
            self._save()
            self._report(Progress())
            try:
                self._finish_interrupted_runs()
                runs_at_start = self._run_count
                while request := strategy.next_request():
                    # However small the budget, each start gets somewhere.
                    if self._run_count > runs_at_start and self._is_budget_spent():
                        break
                    self._fulfil(request)
                    self._save()
            except (KeyboardInterrupt, TargetError):
                self._save()
                raise
            self._store_details(strategy.notable_commits())
            self._save({"stop_reason": "budget"} if request else {"stop_reason": "done", "gaps": strategy.gaps()})
        return self.campaign
