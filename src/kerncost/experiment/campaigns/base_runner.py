"""The loop that all campaigns share: it makes the runs that a strategy asks for, within the budget."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol

from kerncost.errors import InputError, TargetError
from kerncost.experiment.campaigns.reuse import change_since, lasting_inputs
from kerncost.experiment.run import runner
from kerncost.experiment.run.progress import OnProgress, Progress
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign, Measurement, Point, RunRequest, SweepSpec
from kerncost.model.history import Commit
from kerncost.model.inputs import BOOT_OWNER, BUILD_OWNER, InputHistory, InputRecord, workload_owner
from kerncost.plan.resolve import Plan, resolve_stored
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


def stored_plan(campaign: Campaign, store: Store, edit_plan: runner.EditPlan) -> Plan:
    """Returns the plan with which a stored campaign goes on."""
    document = edit_plan(store.with_stored_password(campaign.id, campaign.plan))
    return resolve_stored(document, campaign.name, campaign.plan_text)


class BaseRunner(ABC):
    """Makes the runs of a campaign, within its budget. A subclass turns each request into a plan."""

    def __init__(
        self, campaign: Campaign, plan: Plan, store: Store, on_progress: OnProgress, edit_plan: runner.EditPlan = dict
    ) -> None:
        self.campaign, self.plan, self.store = campaign, plan, store
        self._on_progress, self._edit_plan = on_progress, edit_plan
        self._last_saved = time.monotonic()
        self._run_count = 0

    @abstractmethod
    def _fulfil(self, request: RunRequest) -> None:
        """Makes the run or runs that a strategy asks for."""

    @abstractmethod
    def _store_details(self, commits: Iterable[Commit]) -> None:
        """Stores the messages and diffs of the commits that a report will show."""

    def measurements(self) -> list[Measurement]:
        """Returns what this campaign's own runs have measured."""
        return self.store.measurements([self.campaign.id])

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

    def _announce(self, request: RunRequest, subject: str) -> None:
        self._report(Progress(news=f"{_ACTIVITIES[request.purpose]} {subject}, {count_of(request.rounds, 'round')}"))

    def _next_seed(self, request: RunRequest) -> int:
        """Counts a new run, and returns its seed."""
        self._run_count += 1
        return random.Random(f"{self.plan.seed} {request.purpose} {self._run_count}").getrandbits(32)

    def _run_point(self, plan: Plan, source: PinnedSource | None, point: Point) -> str:
        """Makes one run, and returns its id."""
        run_id = runner.start_point(plan, source, point, self.store, self._report, self._require_same_inputs)
        self._add_inputs_of(run_id)
        return run_id

    def _trial_count(self) -> int:
        return sum(measurement.trials for measurement in self.measurements())

    def _is_budget_spent(self) -> bool:
        spec = self.campaign.spec
        spent_before = spec.spent or {}
        if spec.budget and self.campaign.seconds - spent_before.get("seconds", 0) >= spec.budget:
            return True
        max_trials = 0 if isinstance(spec, SweepSpec) else spec.max_trials
        return bool(max_trials) and self._trial_count() - spent_before.get("trials", 0) >= max_trials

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
