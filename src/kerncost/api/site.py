"""Gathers from the store what the pages of a report show."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from kerncost.analysis.history.sweeps import analyse_sweeps
from kerncost.analysis.history.tracks import Track
from kerncost.api.history import bisected
from kerncost.model.campaigns import Campaign
from kerncost.model.history import MOST_DETAILED_COMMITS, Commit, CommitLine, Mark
from kerncost.model.runs import RunSummary
from kerncost.model.workloads import Metric
from kerncost.report.site.blocks import Page
from kerncost.report.site.digests import Digest
from kerncost.report.site.pages import campaigns, histories
from kerncost.report.site.pages.changes import ChangeEntry, change_page
from kerncost.report.site.pages.histories import Family, HistoryPage, HistorySummary
from kerncost.report.site.pages.runs import CampaignPosition, run_pages
from kerncost.store.store import Store


class Contents:
    """The whole store, or one run or campaign of it."""

    def __init__(self, store: Store, only: str | None) -> None:
        self._store, self.only = store, only
        listed, self._points = store.runs(), store.points()
        self._campaigns = {each.id: each for each in store.campaigns()}
        self.campaigns = [each for each in self._campaigns.values() if only in (None, each.id)]
        self.runs_of = {each.id: store.runs(each.id) for each in self.campaigns}
        if point := self._points.get(only or ""):
            listed = store.runs(point.campaign)
        self.runs: list[RunSummary] = [each for each in listed if each.kind == "run" and only in (None, each.id)]
        self.runs += (each for own in self.runs_of.values() for each in own)
        self.ids = [each.id for each in self.campaigns] + [each.id for each in self.runs]
        self._line = cache(store.line)
        self._commits = cache(self._commits_of)
        # Of the runs whose pages have been made.
        self.digests: dict[str, Digest] = {}
        histories = {each.history for each in self.campaigns if each.kind == "sweep"}
        self._sweeps = [each for each in self._campaigns.values() if each.kind == "sweep" and each.history in histories]

    def _commits_of(self, key: str) -> tuple[dict[str, Commit], Sequence[Mark]]:
        line: CommitLine = self._line(key)
        return {commit.id: commit for commit in line.commits}, line.marks

    def _place(self, run_id: str) -> CampaignPosition | None:
        if not (point := self._points.get(run_id)):
            return None
        campaign = self._campaigns[point.campaign]
        commits, marks = self._commits(campaign.line)
        return CampaignPosition(
            campaign, point, commits.get(point.revision), [each for each in marks if each.revision == point.revision]
        )

    def run(self, run_id: str) -> tuple[list[Page], Digest]:
        return run_pages(*self._store.load(run_id, with_logs=True), self._store.run_logs(run_id), self._place(run_id))

    def _sweeps_of(self, family: Family) -> dict[str, list[Campaign]]:
        return {history: [each for each in self._sweeps if each.history == history] for history in family.sweeps}

    def histories(self) -> Iterator[Callable[[], list[HistoryPage]]]:
        """One workload at a time, so that the memory holds no more."""
        for family in histories.families_of(self._sweeps, self._line):
            ids = [each.id for own in self._sweeps_of(family).values() for each in own]
            yield from (partial(self._history_pages, family, name) for name in self._store.workload_names(ids))

    def _history_pages(self, family: Family, workload: str) -> list[HistoryPage]:
        def warnings(run: str) -> list[str]:
            if run not in self.digests:
                self.digests[run] = run_pages(*self._store.load(run), {}, self._place(run))[1]
            return self.digests[run].warnings_about(workload)

        alike: dict[Metric, list[Track]] = {}
        for history, own in self._sweeps_of(family).items():
            measurements = self._store.measurements([each.id for each in own], workload=workload)
            for course in analyse_sweeps(own, family.lines[history], measurements):
                alike.setdefault(course.track.metric, []).append(course.track)
        return [HistoryPage(family, tracks, warnings) for tracks in alike.values()]

    def changes(self, sightings: Sequence[ChangeEntry]) -> Iterator[Page]:
        together: dict[str, list[ChangeEntry]] = {}
        for each in sightings:
            together.setdefault(each.link, []).append(each)
        latest = {each.history: each for each in self._sweeps}
        for own in together.values():
            history, commits = own[0].history, own[0].change.commits[-MOST_DETAILED_COMMITS:]
            details = self._store.commit_details(history, [each.id for each in commits])
            yield change_page(own, details, latest[history])

    def campaign(self, campaign: Campaign, runs: Sequence[Digest], gist: HistorySummary) -> tuple[list[Page], Digest]:
        if campaign.kind == "sweep":
            sightings = [each for each in gist.sightings if each.history == campaign.history]
            trends = [trend for trend in gist.trends if trend.history == campaign.history]
            return campaigns.sweep_page(campaign, runs, sightings, trends)
        blame = bisected(self._store, campaign)
        details = self._store.commit_details(campaign.history, [each.id for each in campaigns.commits_in(blame)])
        return campaigns.bisection_page(campaign, runs, blame, details)
