"""One night of a schedule on one target: fetch, sweep, bisect, report and notify."""

import math
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from kerncost.analysis.history.tracks import Change
from kerncost.api.history import bisected, go_on, warnings_of
from kerncost.api.history_results import Bisected
from kerncost.api.reports import write_report
from kerncost.errors import InputError
from kerncost.experiment.campaigns import bisect, sweep
from kerncost.experiment.campaigns.runner import history_key
from kerncost.experiment.run.build_provider import NoReferenceError
from kerncost.experiment.run.progress import OnProgress, Progress
from kerncost.formats.quantities import count_of
from kerncost.lab import notices
from kerncost.lab.attempts import Attempt, AttemptResult
from kerncost.lab.config import WorkerConfig
from kerncost.lab.engine import server_of
from kerncost.lab.notices import Finding, Notice
from kerncost.lab.routing import bound
from kerncost.model.campaigns import Campaign
from kerncost.model.history import short_revision
from kerncost.plan.resolve import Plan
from kerncost.secrecy import with_password_from
from kerncost.source.pinned import PinnedSource
from kerncost.store.schema import announcements
from kerncost.store.store import Store


def _span(change: Change) -> tuple[str, str]:
    return change.previous, change.revision


class NightlyJob:
    """Its sweep and its bisections have ids that follow from what they are, so another attempt goes on with them."""

    def __init__(self, attempt: Attempt, config: WorkerConfig, plan: Plan, store: Store, show: OnProgress) -> None:
        self._attempt, self._config, self._plan, self._store, self._show = attempt, config, plan, store, show
        self._schedule = config.schedules[attempt.arguments["schedule"]]
        # What went wrong without making the rest useless.
        self._problems: list[str] = []

    def _campaign(self, start: Callable[[str], Campaign], *identity: object) -> Campaign:
        key = str(uuid.uuid5(uuid.NAMESPACE_OID, repr(identity)))
        if not (campaign := self._store.campaign(key)):
            return start(key)
        if campaign.outcome:
            return campaign
        campaign = replace(campaign, plan=with_password_from(self._plan.document, campaign.plan))
        return go_on(campaign, self._store, self._show, partial(bound, config=self._config))

    def _start_sweep(self, key: str) -> Campaign:
        origin, schedule = PinnedSource(self._plan), self._schedule
        end = origin.repository.fetch(origin.source.revision) if schedule.fetch else origin.source.revision
        is_first = not sweep.earlier_sweep(history_key(self._plan, origin, None), self._store)
        first = schedule.start or (end if is_first else None)
        request = sweep.SweepRequest(start=first, end=end, step=schedule.step, budget=schedule.budget)
        return sweep.start(self._plan, request, self._store, self._show, key)

    def _bisect(self, series: str, workload: str, good: str, bad: str) -> Bisected:
        request = bisect.BisectRequest(good=good, bad=bad, workload=workload, budget=self._schedule.budget)
        start = partial(bisect.start, self._plan, request, self._store, self._show)
        return bisected(self._store, self._campaign(start, series, workload, good, bad))

    def _news(self, history: str) -> list[Change]:
        """A change that was announced is the same one when more points have narrowed it."""
        with self._store.reading() as connection:
            known = connection.execute(select(announcements).where(announcements.c.history == history)).all()
        workloads = {each.name for each in self._plan.workloads}
        changes = (each for own in sweep.courses_in(self._store, history) for each in own.track.having("confirmed"))
        return [
            change
            for change in changes
            if change.workload in workloads
            and not any(
                (each.workload, each.is_rise) == (change.workload, change.change > 0)
                and any(commit.id in each.commits for commit in change.commits)
                for each in known
            )
        ]

    def _explained(self, series: str, change: Change, suspects: Sequence[Finding]) -> list[Finding]:
        """A commit that has changed one workload is the first to ask about the next."""
        warnings = [each.text for each in warnings_of(self._store, [change.run or ""], change.workload)]
        if len(change.commits) == 1 and len(change.commits[0].parents) == 1:
            return [Finding(change, warnings, change.commits[0])]
        commits = {each.commit.id: each.commit for each in suspects if each.commit}.values()
        try:
            for good, bad in (*((each.parents[0], each.id) for each in commits), _span(change)):
                blame = self._bisect(series, change.workload, good, bad)
                if blame.culprits and ((good, bad) == _span(change) or notices.accounts_for(blame, change)):
                    break
        except (InputError, NoReferenceError) as error:
            return [Finding(change, [*warnings, f"it could not be bisected: {self._store.hide(str(error))}"])]
        warnings += (each.text for each in blame.warnings)
        found = [Finding(change, warnings, each.commits[0], blame, each) for each in blame.culprits]
        return found or [Finding(change, warnings, None, blame)]

    def _findings(self, campaign: Campaign) -> Iterator[list[Finding]]:
        """For each stretch of commits in which something has changed."""
        news = sorted(self._news(campaign.history), key=lambda each: (_span(each), -abs(each.change_percent or 0)))
        for _, changes in groupby(news, _span):
            findings: list[Finding] = []
            for change in changes:
                # A stored bisection holds only for the inputs that it was made with.
                series = campaign.history + campaign.generation(change.workload)
                findings += self._explained(series, change, findings)
            yield findings

    def _report(self) -> None:
        if self._schedule.report:
            folder = self._config.folder / os.path.expanduser(self._schedule.report)
            try:
                write_report(folder, redact=self._schedule.redact, store=server_of(self._store).url)
            except InputError as error:
                self._problems.append(str(error))

    def _send(self, notice: Notice) -> bool:
        self._store.check_fence()
        self._show(Progress(news=notice.subject))
        problem = notices.send(notice, self._schedule, self._config.folder)
        self._problems += filter(None, [problem])
        return not problem

    def _announce(self, campaign: Campaign, findings: Sequence[Finding]) -> None:
        """What cannot be sent now is sent the next night."""
        if not all(map(self._send, notices.of_changes(self._attempt, campaign, findings))):
            return
        rows = [
            {"history": campaign.history, "workload": each.workload, "revision": each.revision}
            | {"is_rise": each.change > 0, "commits": [commit.id for commit in each.commits]}
            for each in (finding.change for finding in findings)
        ]
        with self._store.writing() as connection:
            connection.execute(insert(announcements).on_conflict_do_nothing(), rows)

    def _announce_drifts(self, campaign: Campaign) -> int:
        """A drift has no commit to blame. It is announced once, and again each time that it has doubled."""
        with self._store.reading() as connection:
            query = select(*announcements.c["workload", "revision"]).where(announcements.c.history == campaign.history)
            known = {tuple(row) for row in connection.execute(query)}
        count = 0
        for course in sweep.courses_in(self._store, campaign.history, sweep=campaign):
            if not (drift := course.track.drift) or course.track.generation != campaign.generation(drift.workload):
                continue
            doublings = math.floor(math.log2(abs(drift.change_percent or drift.change)))
            key = f"drift from {drift.previous}, {'up' if drift.change > 0 else 'down'} {doublings}"
            if (drift.workload, key) not in known and self._send(notices.of_drift(self._attempt, campaign, drift, key)):
                count += 1
                row = {"history": campaign.history, "workload": drift.workload, "revision": key}
                with self._store.writing() as connection:
                    statement = insert(announcements).on_conflict_do_nothing()
                    connection.execute(statement, row | {"is_rise": drift.change > 0, "commits": []})
        return count

    def run(self) -> AttemptResult:
        campaign = self._campaign(self._start_sweep, self._attempt.job, sorted(self._attempt.arguments.items()))
        stretches = list(self._findings(campaign))
        self._report()
        for findings in stretches:
            self._announce(campaign, findings)
        drifts = self._announce_drifts(campaign)
        steps = [each for each in self._store.measurements([campaign.id]) if each.point.purpose == "sweep"]
        measured = {each.point.revision for each in steps if each.against_reference(each.point.revision)}
        if not measured and not stretches and not drifts:
            why = f"There is no new commit after {short_revision(campaign.request['end'])}."
            if steps:
                last = steps[-1]
                why = f"{short_revision(last.point.revision)} gives no value: {last.failure(last.point.revision)}"
                why += f"\nThe log: kerncost show {last.run[:8]} --trials"
            self._send(notices.of_nothing(self._attempt, why))
        elif campaign.gaps:
            self._send(notices.of_gaps(self._attempt, campaign))
        facts = [f"sweep {campaign.id[:8]}: {count_of(len(measured), 'revision')}"]
        facts += [count_of(sum(map(len, stretches)) + drifts, "change")]
        if not campaign.is_done:
            facts.append("budget spent")
        note = "; ".join([", ".join(facts), *campaign.gaps, *self._problems])
        return AttemptResult("failed" if self._problems else "done", note)
