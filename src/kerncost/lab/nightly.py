"""One night of a schedule on one target: fetch, sweep, bisect, report and notify."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import Any

from kerncost.analysis.history.tracks import Change, Track
from kerncost.api.explaining import explain_stored_run, run_confirming
from kerncost.api.history import bisected
from kerncost.api.history_results import Bisected
from kerncost.api.reports import write_report
from kerncost.errors import InputError
from kerncost.experiment.campaigns import bisect, sweep
from kerncost.experiment.campaigns.answers import warnings_of_runs
from kerncost.experiment.campaigns.follow_up import ChangeFollowUp
from kerncost.experiment.campaigns.resume import resume
from kerncost.experiment.campaigns.series import read_series
from kerncost.experiment.campaigns.sweep_strategy import analyse_history
from kerncost.experiment.run.build_provider import NoReferenceError
from kerncost.experiment.run.progress import OnProgress, Progress
from kerncost.explain.profiling import ProfileError
from kerncost.formats.quantities import count_of
from kerncost.lab import notices
from kerncost.lab.announcements import AnnouncementLog
from kerncost.lab.attempts import Attempt, AttemptResult
from kerncost.lab.config import WorkerConfig
from kerncost.lab.notices import ExplainedChange, Notice
from kerncost.lab.procrastinate_app import postgres_address
from kerncost.lab.routing import with_worker_targets
from kerncost.model.campaigns import Campaign, Measurement
from kerncost.model.following import Subject
from kerncost.model.history import short_revision
from kerncost.plan.following import for_bisection
from kerncost.plan.resolve import Plan
from kerncost.report.model.explanations import explanation_warnings
from kerncost.secrecy import with_password_from
from kerncost.source.pinned import PinnedSource
from kerncost.store.store import Store

# If a commit explains less of a change, another commit may have a part in it.
_LEAST_EXPLAINED_SHARE = 0.8


def _revision_range(change: Change) -> tuple[str, str]:
    """Returns the measured revisions before and after a change."""
    return change.previous, change.revision


def _culprit_explains(bisection: Bisected, change: Change) -> bool:
    """True if the bisection's first culprit causes nearly all of the change."""
    comparison = bisection.culprits[0].comparison
    return bool(comparison and comparison.change and comparison.change / change.change > _LEAST_EXPLAINED_SHARE)


def _why_nothing_was_measured(campaign: Campaign, measurements: Sequence[Measurement]) -> str:
    if not measurements:
        return f"There is no new commit after {short_revision(campaign.sweep_spec.end)}."
    last = measurements[-1]
    revision = last.point.revision
    return (
        f"{short_revision(revision)} gives no value: {last.failure(revision)}\n"
        f"The log: kerncost show {last.run[:8]} --trials"
    )


class NightlyJob:
    """The job that a schedule starts: it sweeps the new commits, bisects each new change, and sends notices."""

    def __init__(
        self, attempt: Attempt, config: WorkerConfig, plan: Plan, store: Store, on_progress: OnProgress
    ) -> None:
        self._attempt = attempt
        self._config = config
        self._schedule = config.schedules[attempt.schedule]
        self._plan = plan
        self._store = store
        self._on_progress = on_progress
        # What went wrong without making the rest useless. It fails the job at the end.
        self._problems: list[str] = []

    def run(self) -> AttemptResult:
        """Does the night's work, and returns a summary of it."""
        identity = (self._attempt.job_id, sorted(self._attempt.arguments.items()))
        campaign = self._start_or_resume(self._start_sweep, identity)
        announced = AnnouncementLog(self._store, campaign.history)
        change_groups = list(self._explain_new_changes(campaign, announced))
        self._write_report()
        for group in change_groups:
            # What cannot be sent now is sent the next night.
            if all(self._send(notice) for notice in notices.change_notices(self._attempt, campaign, group)):
                announced.add_changes(explained.change for explained in group)
        change_count = sum(map(len, change_groups)) + self._announce_drifts(campaign, announced)

        measurements = chain.from_iterable(
            members for subject, members in read_series(self._store, [campaign]).items() if not subject.cost_against
        )
        steps = [measurement for measurement in measurements if measurement.point.purpose == "sweep"]
        measured_revisions = {step.point.revision for step in steps if step.against_reference(step.point.revision)}
        if not measured_revisions and not change_count:
            self._send(notices.nothing_notice(self._attempt, _why_nothing_was_measured(campaign, steps)))
        elif campaign.gaps:
            self._send(notices.gaps_notice(self._attempt, campaign))

        summary = f"sweep {campaign.id[:8]}: {count_of(len(measured_revisions), 'revision')}"
        summary += f", {count_of(change_count, 'change')}"
        if not campaign.is_done:
            summary += ", budget spent"
        note = "; ".join([summary, *campaign.gaps, *self._problems])
        return AttemptResult("failed" if self._problems else "done", note)

    def _start_or_resume(self, start: Callable[[str], Campaign], identity: tuple[object, ...]) -> Campaign:
        """Runs a sweep or a bisection to its end. Its id follows from `identity`, so that a later attempt finds it."""
        campaign_id = str(uuid.uuid5(uuid.NAMESPACE_OID, repr(identity)))
        campaign = self._store.campaign(campaign_id)
        if not campaign:
            return start(campaign_id)
        if campaign.stop_reason:
            return campaign
        campaign = replace(campaign, plan=with_password_from(self._plan.document, campaign.plan))
        return resume(campaign, self._store, self._on_progress, partial(with_worker_targets, config=self._config))

    def _start_sweep(self, campaign_id: str) -> Campaign:
        """Fetches, and sweeps up to the newest commit. Without `from`, a history's first sweep has only that one."""
        schedule = self._schedule
        source = PinnedSource(self._plan)
        end = source.repository.fetch(source.table.revision) if schedule.fetch else source.table.revision
        start = schedule.start
        if not start and not sweep.last_sweep_of(self._plan, source, self._store):
            start = end
        request = sweep.SweepRequest(start=start, end=end, step=schedule.step, budget=schedule.budget)
        return sweep.start(self._plan, request, self._store, self._on_progress, campaign_id)

    def _bisect(self, series_key: str, subject: Subject, good: str, bad: str) -> Bisected:
        workload, is_cost = subject.workload, bool(subject.cost_against)
        plan = for_bisection(self._plan, workload, subject.secondary_metric, subject.config, cost=is_cost)
        budget = self._schedule.budget
        request = bisect.BisectRequest(good=good, bad=bad, workload=workload, paired=not is_cost, budget=budget)
        start = partial(bisect.start, plan, request, self._store, self._on_progress)
        return bisected(self._store, self._start_or_resume(start, (series_key, subject.key, good, bad)))

    def _find_culprits(self, series_key: str, change: Change, earlier: Sequence[ExplainedChange]) -> Bisected:
        """Bisects a change. The commits that have changed other workloads in the same range are tried first."""
        suspects = {explained.culprit.id: explained.culprit for explained in earlier if explained.culprit}
        for commit in suspects.values():
            bisection = self._bisect(series_key, change.subject, commit.parents[0], commit.id)
            if bisection.culprits and _culprit_explains(bisection, change):
                return bisection
        return self._bisect(series_key, change.subject, *_revision_range(change))

    def _explain(self, series_key: str, change: Change, earlier: Sequence[ExplainedChange]) -> list[ExplainedChange]:
        """Returns the change once for each of its culprits, or once without any."""
        caveats = warnings_of_runs(self._store, [change.run or ""], change.workload, [change.secondary_metric])
        warnings = [caveat.text for caveat in caveats]
        if len(change.commits) == 1 and len(change.commits[0].parents) == 1:
            return [ExplainedChange(change, warnings, culprit=change.commits[0])]
        try:
            bisection = self._find_culprits(series_key, change, earlier)
        except (InputError, NoReferenceError) as error:
            warnings.append(f"it could not be bisected: {self._store.hide_password(str(error))}")
            return [ExplainedChange(change, warnings)]
        warnings += (warning.text for warning in bisection.warnings)
        if not bisection.culprits:
            return [ExplainedChange(change, warnings, bisection=bisection)]
        return [
            ExplainedChange(change, warnings, culprit.commits[0], bisection, culprit.comparison)
            for culprit in bisection.culprits
        ]

    def _with_functions(self, explained: ExplainedChange) -> ExplainedChange:
        """Profiles the culprit against its parent, or else the change's two ends. A failure becomes a warning."""
        run_id, workload = explained.change.run, explained.change.workload
        if explained.bisection and explained.culprit:
            confirmation = run_confirming(self._store, explained.bisection.campaign, explained.culprit.id)
            run_id = confirmation.run if confirmation else run_id
        if not run_id:
            return explained
        try:
            found = explain_stored_run(
                self._store, run_id, self._on_progress, workloads=[workload], edit_plan=self._on_this_worker
            )
        except (InputError, ProfileError) as error:
            problem = f"it could not be profiled: {self._store.hide_password(str(error))}"
            return replace(explained, warnings=[*explained.warnings, problem])
        return replace(explained, warnings=[*explained.warnings, *explanation_warnings(found)], explanations=found)

    def _on_this_worker(self, document: Mapping[str, Any]) -> Mapping[str, Any]:
        """Returns a stored plan with the worker's targets, and with the repository's password."""
        return with_worker_targets(with_password_from(self._plan.document, document), self._config)

    def _tracks(self, history: str, sweep: Campaign | None = None) -> list[Track]:
        """Returns a history's series, whose changes have their ids and their triage."""
        follow_up = ChangeFollowUp(self._store)
        return [follow_up.of(analysis.track) for analysis in analyse_history(self._store, history, sweep=sweep)]

    def _explain_new_changes(self, campaign: Campaign, announced: AnnouncementLog) -> Iterator[list[ExplainedChange]]:
        """Yields the confirmed changes that are not yet announced, grouped by their range of revisions."""
        workloads = {workload.name for workload in self._plan.workloads}
        changes = announced.new_changes(
            change
            for track in self._tracks(campaign.history)
            for change in track.changes_with_status("confirmed")
            if change.workload in workloads and not change.triage
        )
        # Within a range the largest change comes first, since its culprit is the easiest to find.
        changes.sort(key=lambda change: (_revision_range(change), -abs(change.change_percent or 0)))
        for _, changes_in_range in groupby(changes, _revision_range):
            group: list[ExplainedChange] = []
            for change in changes_in_range:
                # A stored bisection holds only for the inputs that it was made with.
                series_key = campaign.history + campaign.generation(change.workload)
                group += self._explain(series_key, change, group)
            yield [self._with_functions(explained) for explained in group] if self._schedule.explain else group

    def _announce_drifts(self, campaign: Campaign, announced: AnnouncementLog) -> int:
        """Sends a notice for each drift that is new or has doubled. Returns how many were sent."""
        tracks = self._tracks(campaign.history, campaign)
        drifts = [
            track.drift
            for track in tracks
            if track.drift and not track.drift.triage and track.generation == campaign.generation(track.drift.workload)
        ]
        sent = 0
        for drift in announced.new_drifts(drifts):
            if self._send(notices.drift_notice(self._attempt, campaign, drift)):
                announced.add_drift(drift)
                sent += 1
        return sent

    def _write_report(self) -> None:
        if not self._schedule.report:
            return
        folder = self._config.expand_path(self._schedule.report)
        try:
            write_report(folder, redact=self._schedule.redact, store=postgres_address(self._store).url)
        except InputError as error:
            self._problems.append(str(error))

    def _send(self, notice: Notice) -> bool:
        """Logs a notice and sends it, unless the job has passed to another worker. Returns True on success."""
        self._store.check_fence()
        self._on_progress(Progress(news=notice.subject))
        if problem := notices.send_notice(notice, self._schedule, self._config.folder):
            self._problems.append(problem)
        return not problem
