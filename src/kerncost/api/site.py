"""Gathers from the store what the pages of a report show."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from kerncost.analysis.sweeps import courses_of
from kerncost.analysis.tracks import Track
from kerncost.api.history import bisected, own_warnings
from kerncost.experiment.bisect import line_of
from kerncost.history import MOST_DETAILED_COMMITS, Campaign, Commit, Line, Mark
from kerncost.model import RunSummary
from kerncost.report.site import campaign_pages, history_pages
from kerncost.report.site.blocks import Page
from kerncost.report.site.digests import Digest
from kerncost.report.site.history_pages import Family, HistoryPage, Sighting, Trend
from kerncost.report.site.run_pages import Place, run_pages
from kerncost.store.store import Store


class Contents:
    """The whole store, or one run or campaign of it."""

    def __init__(self, store: Store, only: str | None) -> None:
        self._store = store
        listed = store.runs()
        self._points = store.points() if listed else {}
        owners = {self._points[only].campaign} if only in self._points else set()
        ids = [each.id for each in listed if each.kind != "run" and (only in (None, each.id) or each.id in owners)]
        self._owners = {each.id: each for name in ids if (each := store.campaign(name))}
        self.campaigns = [each for each in self._owners.values() if each.id not in owners]
        self.runs_of = {name: store.runs(name) for name in self._owners}
        self.runs: list[RunSummary] = [each for each in listed if each.kind == "run" and only in (None, each.id)]
        for name, own in self.runs_of.items():
            self.runs += (each for each in own if name not in owners or each.id == only)
        self._line = cache(store.line)
        self._commits = cache(self._commits_of)
        self._warnings = cache(partial(own_warnings, store))
        self._sweeps = [
            each
            for each in store.sweeps()
            if each.history in {own.history for own in self.campaigns if own.kind == "sweep"}
        ]
        self.sightings: list[Sighting] = []
        self.trends: list[Trend] = []

    def _commits_of(self, campaign_id: str | None, history: str) -> tuple[dict[str, Commit], Sequence[Mark]]:
        line: Line = line_of(self._owners[campaign_id], self._store) if campaign_id else self._line(history)
        return {commit.id: commit for commit in line.commits}, line.marks

    def _place(self, run_id: str) -> Place | None:
        if not (point := self._points.get(run_id)):
            return None
        campaign = self._owners[point.campaign]
        commits, marks = self._commits(campaign.id if campaign.kind == "bisect" else None, campaign.history)
        return Place(
            campaign, point, commits.get(point.revision), [each for each in marks if each.revision == point.revision]
        )

    def run(self, run_id: str) -> tuple[list[Page], Digest]:
        return run_pages(*self._store.load(run_id, with_logs=True), self._store.run_logs(run_id), self._place(run_id))

    def _history_pages(self, family: Family) -> Iterator[HistoryPage]:
        """One workload at a time, so that the memory holds no more."""
        sweeps = {history: [each for each in self._sweeps if each.history == history] for history in family.sweeps}
        for workload in self._store.workload_names([each.id for own in sweeps.values() for each in own]):
            alike: dict[object, list[Track]] = {}
            for history, own in sweeps.items():
                measurements = self._store.measurements([each.id for each in own], workload=workload)
                for course in courses_of(own, family.lines[history], measurements):
                    alike.setdefault(course.track.metric, []).append(course.track)

            def warnings(run: str, workload: str = workload) -> list[str]:
                return [
                    each.message for each in self._warnings(run) if each.about.get("workload", workload) == workload
                ]

            yield from (HistoryPage(family, tracks, warnings) for tracks in alike.values())

    def histories(self) -> Iterator[Page]:
        """With the pages of their changes. After this, `sightings` and `trends` are known."""
        for family in history_pages.families_of(self._sweeps, self._line):
            together: dict[str, list[Sighting]] = {}
            for history in self._history_pages(family):
                yield history.page()
                self.trends += history.trends()
                self.sightings += history.sightings
                for each in history.sightings:
                    together.setdefault(each.link, []).append(each)
            for own in together.values():
                details = self._store.commit_details(
                    own[0].history, [each.id for each in own[0].change.commits[-MOST_DETAILED_COMMITS:]]
                )
                yield history_pages.change_page(own, details, family.sweeps[own[0].history])

    def campaign(self, campaign: Campaign, runs: Sequence[Digest]) -> tuple[list[Page], Digest]:
        if campaign.kind == "sweep":
            sightings = [each for each in self.sightings if each.history == campaign.history]
            trends = [(each.workload, each.span) for each in self.trends if each.history == campaign.history]
            return campaign_pages.sweep_page(campaign, runs, sightings, trends)
        blame = bisected(self._store, campaign)
        details = self._store.commit_details(campaign.history, [each.id for each in campaign_pages.commits_in(blame)])
        return campaign_pages.bisection_page(campaign, runs, blame, details)
