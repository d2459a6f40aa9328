"""The page of a workload along its histories."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kerncost.analysis.history.sweeps import OF_CAMPAIGNS
from kerncost.analysis.history.tracks import Track
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign
from kerncost.model.history import Commit, CommitLine, short_revision
from kerncost.report.history import as_comparison, ends_in_words, mark_in_words, track_outline
from kerncost.report.site import paths
from kerncost.report.site.blocks import (
    OUTLINE_POINTS,
    OUTLINE_TOP,
    Block,
    Chart,
    Content,
    Grid,
    Page,
    Prose,
    Sheet,
    Span,
    section,
    warnings,
)
from kerncost.report.site.charts.histories import history_chart, letters_of
from kerncost.report.site.pages.changes import ChangeEntry, changes_grid, newest_first
from kerncost.report.site.pages.commits import day_of
from kerncost.report.wording import change_with_interval, figure, fitting_unit, quantity

_CHART_NOTE = (
    "Each point is a repeat, and leads to its revision. Bars are the levels between confirmed changes, dashed lines "
    "releases and quirks, and crosses revisions without a value. Drag to pan; zoom with Ctrl and the wheel."
)
_SCALED = (
    "Values are shares of the reference build's in the same round, times "
    "its usual value, which takes out the machine's drift."
)


@dataclass(frozen=True)
class Trend:
    """A track, as the overview shows it."""

    workload: str
    history: str | None
    # The last that it has a value from.
    run: str
    span: Span
    has_drift: bool


class Family:
    """Histories whose lines share commits, so that one axis serves them all."""

    def __init__(self) -> None:
        self.sweeps: dict[str, Campaign] = {}
        self.lines: dict[str, CommitLine] = {}
        self.commits: dict[str, Commit] = {}
        self.places: dict[str, int] = {}

    def admits(self, line: CommitLine) -> bool:
        return any(commit.id in self.places for commit in line.commits)

    def add(self, latest: Campaign, line: CommitLine) -> None:
        shared = (self.places[each.id] - at for at, each in enumerate(line.commits) if each.id in self.places)
        for place, commit in enumerate(line.commits, next(shared, 0)):
            self.places.setdefault(commit.id, place)
            self.commits[commit.id] = commit
        self.sweeps[latest.history], self.lines[latest.history] = latest, line


def families_of(sweeps: Sequence[Campaign], line_of: Callable[[str], CommitLine]) -> list[Family]:
    families: list[Family] = []
    for latest in {each.history: each for each in sweeps}.values():
        line = line_of(latest.history)
        if not (family := next((each for each in families if each.admits(line)), None)):
            families.append(family := Family())
        family.add(latest, line)
    return families


def _series_names(tracks: Sequence[Track], family: Family) -> list[str]:
    """With as much as it takes to tell them apart."""
    names = [track.machine for track in tracks]
    modes = [family.sweeps[track.history or ""].request.get("between", "") for track in tracks]
    for parts in (
        modes,
        [each.name for each in tracks],
        [f"against {short_revision(each.reference or 'nothing')}" for each in tracks],
    ):
        if len(set(names)) < len(names) and len(set(parts)) > 1:
            names = [f"{name}, {part}" for name, part in zip(names, parts, strict=True)]
    return names if len(set(names)) == len(names) else [f"{name} ({at})" for at, name in enumerate(names, 1)]


def _points_grid(track: Track, name: str, family: Family) -> Grid:
    size = max((abs(point.value) for point in track.points), default=0)
    factor, unit = fitting_unit(track.metric.unit, size)
    cells: dict[str, tuple[str, list[Content]]] = {
        each.revision: (each.runs[-1], [figure(each.value * factor, 4) + unit, str(each.n), "a spike" * each.spike])
        for each in track.points
    }
    cells |= {each.revision: (each.run or "", ["", "", Span(each.reason, tone="flag")]) for each in track.failures}
    rows: list[list[Content]] = []
    tags = {point.revision: point.tag for point in track.points}
    for revision in sorted(cells, key=family.places.__getitem__, reverse=True):
        commit, (run, own) = family.commits[revision], cells[revision]
        rows.append(
            [
                Span(tags.get(revision) or short_revision(revision), paths.run_page(run), "code"),
                day_of(commit),
                commit.subject,
                *own,
            ]
        )
    # A table that `kerncost changes` reads.
    sheet: list[Sequence[str | float]] = [["revision", track.metric.name]]
    sheet += ((point.revision, value) for point in track.points for value in point.repeats)
    header = ["revision", "date", "subject", "mean", "n", "remarks"]
    return Grid(f"Revisions of {name}, newest first", header, rows, (3, 4), sheet=Sheet(sheet), tone="tall dated")


class HistoryPage:
    """Tracks of one workload and metric."""

    def __init__(self, family: Family, tracks: Sequence[Track], warnings_of: Callable[[str], Sequence[str]]) -> None:
        self._family, self._tracks, self._names = family, tracks, _series_names(tracks, family)
        first = tracks[0]
        self.path = f"history/{paths.key(next(iter(family.sweeps)), first.workload, first.metric)}/index.html"
        self.sightings = [
            ChangeEntry(
                change,
                track.history or "",
                name,
                self.path,
                [
                    *(each.message for each in track.warnings if each.code in OF_CAMPAIGNS),
                    *(warnings_of(change.run) if change.run and change.status == "confirmed" else ()),
                ],
            )
            for track, name in zip(tracks, self._names, strict=True)
            for change in track.changes
        ]

    def trends(self) -> Iterator[Trend]:
        for track, name in zip(self._tracks, self._names, strict=True):
            if track.points:
                count = len(track.having("confirmed"))
                last = quantity(track.points[-1].value, track.metric.unit)
                words = f"{last} · {count_of(len(track.points), 'revision')}"
                if count:
                    words += f", {count_of(count, 'change')}"
                if track.drift:
                    words += f", a drift of {change_with_interval(as_comparison(track.drift))}"
                if name != track.machine:
                    words += f" ({name.removeprefix(track.machine).strip(' ,()')})"
                heights = track_outline(track, OUTLINE_POINTS, OUTLINE_TOP)
                yield Trend(
                    track.workload,
                    track.history,
                    track.points[-1].runs[-1],
                    Span(words, self.path, "line", outline=heights),
                    bool(track.drift),
                )

    def _plot(self) -> list[Block]:
        family, tracks = self._family, self._tracks
        revisions = {each.revision for track in tracks for each in track.points}
        revisions |= {each.revision for track in tracks for each in track.failures}
        measured = sorted(
            (family.commits[each] for each in revisions), key=lambda each: (family.places[each.id], each.id)
        )
        if not measured:
            return [Prose("No revision has been measured yet.")]
        marks = sorted(
            {mark for track in tracks for mark in track.marks},
            key=lambda each: (family.places[each.revision], each.name, each.kind),
        )
        places: dict[str, float] = {commit.id: place for place, commit in enumerate(measured)}
        for mark in marks:
            after = bisect_left(measured, family.places[mark.revision], key=lambda each: family.places[each.id])
            places.setdefault(mark.revision, after - 0.5)
        letters = letters_of(marks)
        note = _CHART_NOTE + f" {_SCALED}" * any(track.reference for track in tracks)
        spec = history_chart(tracks, self._names, measured, places, letters)
        legend = [[letter, mark_in_words(mark), short_revision(mark.revision)] for mark, letter in letters.items()]
        return [
            Chart(f"{tracks[0].workload} by revision", spec, note, (-0.5, len(measured) - 0.5)),
            *[Grid("Releases and quirks", ["letter", "what", "revision"], legend)] * bool(legend),
        ]

    def page(self) -> Page:
        tracks, count = self._tracks, sum(each.change.status == "confirmed" for each in self.sightings)
        revisions = count_of(len({each.revision for track in tracks for each in track.points}), "revision")
        drifts = [f"{ends_in_words(track.drift)}." for track in tracks if track.drift]
        none = "No confirmed step" if drifts else "No confirmed change"
        sentence = f"{count_of(count, 'confirmed change') if count else none} in {revisions}."
        pairs = list(zip(tracks, self._names, strict=True))
        blocks = [
            Prose(" ".join([sentence, *drifts]), "answer"),
            *warnings(
                f"{name}: " * (len(tracks) > 1) + each.message for track, name in pairs for each in track.warnings
            ),
            *self._plot(),
            *section(
                "Changes", [changes_grid("Changes, newest first", newest_first(self.sightings))] * bool(self.sightings)
            ),
            *section("Revisions", (_points_grid(track, name, self._family) for track, name in pairs)),
        ]
        return Page(self.path, f"History of {tracks[0].workload}", blocks)


class HistorySummary(NamedTuple):
    """What other pages show of histories."""

    trends: list[Trend]
    sightings: list[ChangeEntry]


def summary_of(histories: Sequence[HistoryPage]) -> HistorySummary:
    return HistorySummary(
        [each for own in histories for each in own.trends()], [each for own in histories for each in own.sightings]
    )
