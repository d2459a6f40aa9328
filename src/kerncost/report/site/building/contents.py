"""Reads from the store what a report shows, and hands it to the code that makes each kind of page."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from kerncost.analysis.history.bisection_findings import BisectionFindings
from kerncost.analysis.history.narrowing import NarrowingFindings
from kerncost.analysis.history.sweeps import analyse_sweeps
from kerncost.analysis.history.tracks import Track
from kerncost.experiment.campaigns.follow_up import ChangeFollowUp
from kerncost.experiment.campaigns.series import read_series
from kerncost.explain.findings import explanations_of
from kerncost.explain.selection import measured_comparisons
from kerncost.model.campaigns import Campaign
from kerncost.model.history import MOST_DETAILED_COMMITS, Commit
from kerncost.model.workloads import Metric
from kerncost.report.site import paths
from kerncost.report.site.blocks import Page
from kerncost.report.site.digests import PagesAndDigest, RunDigest
from kerncost.report.site.pages.campaigns import bisection_page, sweep_page
from kerncost.report.site.pages.changes import ChangeEntry, change_page
from kerncost.report.site.pages.histories import HistoryFamily, HistoryPage, HistorySummary, group_into_families
from kerncost.report.site.pages.narrowings import narrowing_page
from kerncost.report.site.pages.runs import CampaignPosition, run_pages
from kerncost.store.store import Store


class ReportContents:
    """The runs and campaigns that one report shows. It makes their pages on request."""

    def __init__(
        self,
        store: Store,
        only: str | None,
        load_findings: Callable[[Store, Campaign], BisectionFindings | NarrowingFindings],
        posthoc: str | None = None,
    ) -> None:
        """`only` is the id of the one run or campaign to show, or None for the whole store."""
        self.store = store
        self.only = only
        self.posthoc = posthoc
        self._load_findings = load_findings
        listed = store.runs()
        self._points = store.points()
        self.labels = store.labels()
        self._follow_up = ChangeFollowUp(store)
        self.profile_digests = store.profile_digests()
        self._all_campaigns = {campaign.id: campaign for campaign in store.campaigns()}
        if only in self._points:
            listed = store.runs(self._points[only].campaign)

        self.campaigns = [campaign for campaign in self._all_campaigns.values() if only in (None, campaign.id)]
        self.runs = [run for run in listed if run.kind == "run" and only in (None, run.id)]
        self._runs_by_campaign = {campaign.id: store.runs(campaign.id) for campaign in self.campaigns}
        for campaign_runs in self._runs_by_campaign.values():
            self.runs += campaign_runs
        self.ids = [campaign.id for campaign in self.campaigns] + [run.id for run in self.runs]
        # By id, for the runs and campaigns whose pages have been made.
        self.digests: dict[str, RunDigest] = {}

        # A history's page has all its sweeps, even if the report is about one of them.
        histories = {campaign.history for campaign in self.campaigns if campaign.kind == "sweep"}
        self._sweeps = [
            campaign
            for campaign in self._all_campaigns.values()
            if campaign.kind == "sweep" and campaign.history in histories
        ]
        self._commit_line = cache(store.commit_line)
        self._commits_by_id = cache(self._index_commits)

    @property
    def first_page(self) -> str:
        """The path of the page at which a reader of the site starts."""
        return paths.OVERVIEW if self.only is None else paths.run_page(self.only)

    def _index_commits(self, line_key: str) -> dict[str, Commit]:
        return {commit.id: commit for commit in self._commit_line(line_key).commits}

    def _position_in_campaign(self, run_id: str) -> CampaignPosition | None:
        if not (point := self._points.get(run_id)):
            return None
        campaign = self._all_campaigns[point.campaign]
        commit = self._commits_by_id(campaign.line).get(point.revision)
        marks = [mark for mark in self._commit_line(campaign.line).marks if mark.revision == point.revision]
        return CampaignPosition(campaign, point, commit, marks)

    def run_pages(self, run_id: str) -> PagesAndDigest:
        """Returns the pages of one run, and its digest."""
        run, trials = self.store.load(run_id, with_logs=True)
        explanations = []
        if run_id in self.profile_digests:
            comparisons = measured_comparisons(run, trials, self._points.get(run_id))
            explanations = explanations_of(run_id, self.store.profiles(run_id), comparisons)
        return run_pages(
            run, trials, self.store.run_logs(run_id), self._position_in_campaign(run_id), explanations, self.posthoc
        )

    def _sweeps_of(self, history: str) -> list[Campaign]:
        return [sweep for sweep in self._sweeps if sweep.history == history]

    def history_jobs(self) -> Iterator[Callable[[], list[HistoryPage]]]:
        """Yields a function for every workload, which makes its history pages. So only one is in memory at a time."""
        for family in group_into_families(self._sweeps, self._commit_line):
            sweep_ids = [sweep.id for history in family.latest_sweeps for sweep in self._sweeps_of(history)]
            for workload in self.store.workload_names(sweep_ids):
                yield partial(self._history_pages, family, workload)

    def _run_warnings(self, workload: str, run_id: str) -> list[str]:
        if run_id not in self.digests:
            # The run belongs to a sweep that the report does not show.
            run, trials = self.store.load(run_id)
            _, self.digests[run_id] = run_pages(run, trials, {}, self._position_in_campaign(run_id))
        return self.digests[run_id].warnings_about(workload)

    def _history_pages(self, family: HistoryFamily, workload: str) -> list[HistoryPage]:
        """Returns a page for every metric that has been the workload's primary one."""
        tracks_by_metric: dict[Metric, list[Track]] = {}
        for history, line in family.lines.items():
            sweeps = self._sweeps_of(history)
            for analysis in analyse_sweeps(sweeps, line, read_series(self.store, sweeps, workload)):
                # The other series follow the first of their page.
                if not (analysis.track.secondary_metric or analysis.track.cost_against):
                    tracks = tracks_by_metric.setdefault(analysis.track.metric, [])
                tracks.append(self._follow_up.of(analysis.track))
        run_warnings = partial(self._run_warnings, workload)
        return [HistoryPage(family, tracks, run_warnings) for tracks in tracks_by_metric.values()]

    def change_pages(self, entries: Sequence[ChangeEntry]) -> Iterator[Page]:
        """Yields a page for every range of commits in which one of the changes lies."""
        entries_by_page: dict[str, list[ChangeEntry]] = {}
        for entry in entries:
            entries_by_page.setdefault(entry.path, []).append(entry)
        latest_sweeps = {sweep.history: sweep for sweep in self._sweeps}
        for page_entries in entries_by_page.values():
            first = page_entries[0]
            revisions = [commit.id for commit in first.change.commits[-MOST_DETAILED_COMMITS:]]
            details = self.store.commit_details(first.history, revisions)
            yield change_page(page_entries, details, latest_sweeps[first.history])

    def campaign_pages(self, campaign: Campaign, histories: HistorySummary) -> PagesAndDigest:
        """Returns the page of a sweep or a bisection, and its digest. Its runs must be in `digests` already."""
        runs = [self.digests[run.id] for run in self._runs_by_campaign[campaign.id]]
        if label := self.labels.get(campaign.id):
            campaign = replace(campaign, name=f"{campaign.name}, labelled {label}")
        if campaign.kind == "sweep":
            return sweep_page(campaign, runs, histories)
        findings = self._load_findings(self.store, campaign)
        if isinstance(findings, NarrowingFindings):
            return narrowing_page(campaign, runs, findings)
        revisions = [commit.id for suspect in (*findings.culprits, *findings.suspects) for commit in suspect.commits]
        return bisection_page(campaign, runs, findings, self.store.commit_details(campaign.history, revisions))
