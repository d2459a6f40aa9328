"""History pages, which show one workload along the revisions that sweeps have measured."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kerncost.analysis.diagnostics.campaigns import CAMPAIGN_WARNING_CODES
from kerncost.analysis.history.tracks import Track
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign
from kerncost.model.history import Commit, CommitLine, short_revision
from kerncost.report.render.csv import CsvRow
from kerncost.report.site import paths
from kerncost.report.site.blocks import (
    TREND_HEIGHT,
    TREND_POINTS,
    Block,
    Chart,
    Content,
    Page,
    Paragraph,
    Span,
    TableBlock,
    section,
    warnings,
)
from kerncost.report.site.charts.histories import assign_letters, history_chart
from kerncost.report.site.pages.changes import ChangeEntry, changes_tables, newest_first
from kerncost.report.site.pages.commits import commit_date
from kerncost.report.views.history import (
    ends_in_words,
    mark_in_words,
    point_in_words,
    size_in_words,
    track_trend_heights,
    value_in_words,
)
from kerncost.report.wording import quantity

_CHART_NOTE = (
    "Each point is one measured value; click it to open its revision. A flat bar is the level between two confirmed "
    "changes, a dashed line is a release or a quirk, and a cross is a revision that gave no value. "
    "Drag to pan, and hold Ctrl to zoom with the wheel."
)
_INTERVAL_NOTE = "An upright line through a revision's points is the 95% interval of their mean."
_COST_NOTE = (
    "A cost is a config's loss in percent of the baseline at the same revision, and its change is in percentage points."
)
_REFERENCE_NOTE = (
    "To take out the machine's drift, each value is divided by that of the reference build in the same round, "
    "and multiplied by the reference's usual value."
)


@dataclass(frozen=True)
class Trend:
    """One track of a history, in the short form that the overview and a sweep's page show."""

    workload: str
    history: str | None
    # The id of the last run that gave it a value.
    last_run: str
    # A small trend line and a few words, which link to the history's page.
    span: Span
    has_drift: bool
    # Its series and machine in words, its latest value and that one's unit, and its number of revisions.
    csv: CsvRow


def trends_csv(trends: Sequence[Trend]) -> list[CsvRow]:
    """Returns the header and the rows for the CSV of a table of trends."""
    return [["series", "machine", "latest", "unit", "points"], *(trend.csv for trend in trends)]


class HistorySummary(NamedTuple):
    """What other pages show of some histories."""

    trends: list[Trend]
    changes: list[ChangeEntry]


class HistoryFamily:
    """Histories that have commits in common, such as one repository's on two machines. They share a chart's axis."""

    def __init__(self) -> None:
        # By history.
        self.latest_sweeps: dict[str, Campaign] = {}
        self.lines: dict[str, CommitLine] = {}
        # By revision. The positions put the commits of all lines in one order.
        self.commits: dict[str, Commit] = {}
        self.positions: dict[str, int] = {}

    def overlaps(self, line: CommitLine) -> bool:
        """True if the family has any commit of this line."""
        return any(commit.id in self.positions for commit in line.commits)

    def add(self, latest_sweep: Campaign, line: CommitLine) -> None:
        """Adds a sweep's history, and aligns its line with the others at the first commit that they share."""
        offset = 0
        for index, commit in enumerate(line.commits):
            if commit.id in self.positions:
                offset = self.positions[commit.id] - index
                break
        for position, commit in enumerate(line.commits, offset):
            self.positions.setdefault(commit.id, position)
            self.commits[commit.id] = commit
        self.latest_sweeps[latest_sweep.history] = latest_sweep
        self.lines[latest_sweep.history] = line


def group_into_families(sweeps: Sequence[Campaign], load_line: Callable[[str], CommitLine]) -> list[HistoryFamily]:
    """Returns the families of these sweeps' histories. The sweeps come oldest first."""
    families: list[HistoryFamily] = []
    latest_sweeps = {sweep.history: sweep for sweep in sweeps}
    for history, sweep in latest_sweeps.items():
        line = load_line(history)
        family = next((family for family in families if family.overlaps(line)), None)
        if family is None:
            family = HistoryFamily()
            families.append(family)
        family.add(sweep, line)
    return families


class _SeriesName(NamedTuple):
    """The name of a track in a chart: its machine, and whatever else tells it from the other tracks."""

    machine: str
    details: tuple[str, ...] = ()
    config: str | None = None

    @property
    def place(self) -> str:
        """The name without the config, for use beside a subject."""
        return ", ".join([self.machine, *self.details])

    def __str__(self) -> str:
        return f"{self.config} ({self.place})" if self.config else self.place


def _is_plain(track: Track) -> bool:
    """True if the workload's name alone says what the track is about."""
    return not (track.config or track.secondary_metric)


def _name_series(tracks: Sequence[Track], family: HistoryFamily) -> list[_SeriesName]:
    """Returns a name for every track. The other metrics and the cost of a config have the name of its first track."""
    firsts: list[Track] = []
    indexes = []
    index_by_config: dict[str | None, int] = {}
    for track in tracks:
        if not (track.secondary_metric or track.cost_against):
            index_by_config[track.config] = len(firsts)
            firsts.append(track)
        indexes.append(index_by_config[track.config])
    names = _distinct_names(firsts, family)
    return [names[index] for index in indexes]


def _distinct_names(tracks: Sequence[Track], family: HistoryFamily) -> list[_SeriesName]:
    """Returns a name for every track, with its config and no more details than it takes to tell them apart."""
    names = [_SeriesName(track.machine, config=track.config) for track in tracks]
    candidates = (
        [family.latest_sweeps[track.history or ""].spec.between for track in tracks],
        [track.name for track in tracks],
        [f"against {short_revision(track.reference or 'nothing')}" for track in tracks],
        [f"series {number}" for number in range(1, len(tracks) + 1)],
    )
    for details in candidates:
        if len(set(names)) < len(names) and len(set(details)) > 1:
            pairs = zip(names, details, strict=True)
            names = [name._replace(details=(*name.details, detail)) for name, detail in pairs]
    return names


def _revisions_table(track: Track, name: _SeriesName, family: HistoryFamily) -> TableBlock:
    """Returns a table of every revision that a track has a value or a failure for."""
    largest = max((abs(point.value) for point in track.points), default=0)
    unit, is_plain = track.metric.unit, _is_plain(track)
    tags = {point.revision: point.tag for point in track.points}

    def row(revision: str, run_id: str, mean: str, count: str, remark: Content) -> list[Content]:
        commit = family.commits[revision]
        label = Span(tags.get(revision) or short_revision(revision), paths.run_page(run_id), "code")
        return [label, commit_date(commit), commit.subject, mean, count, remark]

    rows = {}
    for point in track.points:
        mean = quantity(point.value, unit, largest, 4) if is_plain else point_in_words(point, unit, largest)
        rows[point.revision] = row(point.revision, point.runs[-1], mean, str(point.n), "a spike" if point.spike else "")
    for failure in track.failures:
        rows[failure.revision] = row(failure.revision, failure.run or "", "", "", Span(failure.reason, tone="flag"))
    # The CSV is a table that `kerncost changes` reads.
    csv_rows: list[Sequence[str | float]] = [["revision", "cost (%)" if track.cost_against else track.metric.name]]
    csv_rows += ((point.revision, value) for point in track.points for value in point.repeats)
    title = f"Revisions on {name.place}, newest first"
    return TableBlock(
        title if is_plain else f"{title}: {track.subject}",
        ["revision", "date", "subject", "cost" if track.cost_against else "mean", "values", "remarks"],
        [rows[revision] for revision in sorted(rows, key=family.positions.__getitem__, reverse=True)],
        right=(3, 4),
        csv=csv_rows,
        tone="tall dated",
    )


def _describe_trend(track: Track, name: _SeriesName) -> str:
    """Returns words such as "12.5 ms · 40 revisions, 1 change"."""
    words = f"{value_in_words(track.points[-1].value, track.metric.unit)} · {count_of(len(track.points), 'revision')}"
    if not _is_plain(track):
        words = f"{track.subject}: {words}"
    if confirmed := track.changes_with_status("confirmed"):
        words += f", {count_of(len(confirmed), 'change')}"
    if track.drift:
        words += f", a drift of {size_in_words(track.drift)}"
    if name.details:
        words += f" ({', '.join(name.details)})"
    return words


class HistoryPage:
    """Makes the page of one workload and primary metric, with every track that a family has of them or beside them."""

    def __init__(
        self, family: HistoryFamily, tracks: Sequence[Track], run_warnings: Callable[[str], Sequence[str]]
    ) -> None:
        """`run_warnings` returns the warnings that a run, given by its id, has about this workload."""
        self._family = family
        self._tracks = tracks
        self._workload = tracks[0].workload
        self._series = list(zip(tracks, _name_series(tracks, family), strict=True))
        first_history = next(iter(family.latest_sweeps))
        self.path = paths.history_page(first_history, self._workload, tracks[0].metric)
        self.changes = list(self._change_entries(run_warnings))

    def _change_entries(self, run_warnings: Callable[[str], Sequence[str]]) -> Iterator[ChangeEntry]:
        for track, name in self._series:
            for change, levels in zip(track.changes, track.levels_around(track.changes), strict=True):
                messages = [caveat.message for caveat in track.warnings if caveat.code in CAMPAIGN_WARNING_CODES]
                if change.run and change.status == "confirmed":
                    messages += run_warnings(change.run)
                yield ChangeEntry(change, track.history or "", name.place, self.path, messages, levels)

    def trends(self) -> Iterator[Trend]:
        """Yields the trend of every track that has a value."""
        for track, name in self._series:
            if track.points:
                heights = track_trend_heights(track, TREND_POINTS, TREND_HEIGHT)
                span = Span(_describe_trend(track, name), self.path, "line", trend=heights)
                latest = track.points[-1].value
                row: CsvRow = [str(track.subject), name.place, latest, track.metric.unit, len(track.points)]
                yield Trend(track.workload, track.history, track.points[-1].runs[-1], span, bool(track.drift), row)

    def _chart(self) -> list[Block]:
        """Returns the chart, and the legend of its letters."""
        order = self._family.positions
        revisions = {point.revision for track in self._tracks for point in track.points}
        revisions |= {failure.revision for track in self._tracks for failure in track.failures}
        if not revisions:
            return [Paragraph("No revision has been measured yet.")]
        measured = sorted(revisions, key=lambda revision: (order[revision], revision))
        marks = sorted(
            {mark for track in self._tracks for mark in track.marks},
            key=lambda mark: (order[mark.revision], mark.name, mark.kind),
        )
        positions: dict[str, float] = {revision: index for index, revision in enumerate(measured)}
        for mark in marks:
            next_measured = bisect_left(measured, order[mark.revision], key=order.__getitem__)
            positions.setdefault(mark.revision, next_measured - 0.5)

        letters = assign_letters(marks)
        names = [str(name) for _, name in self._series]
        commits = [self._family.commits[revision] for revision in measured]
        has_intervals = not all(map(_is_plain, self._tracks))
        spec = history_chart(self._tracks, names, commits, positions, letters, with_intervals=has_intervals)
        note = _CHART_NOTE
        if has_intervals:
            note += f" {_INTERVAL_NOTE}"
        if any(track.cost_against for track in self._tracks):
            note += f" {_COST_NOTE}"
        if any(track.reference for track in self._tracks):
            note += f" {_REFERENCE_NOTE}"
        legend = [[letter, mark_in_words(mark), short_revision(mark.revision)] for mark, letter in letters.items()]
        return [
            Chart(f"{self._workload} by revision", spec, note, zoom=(-0.5, len(measured) - 0.5)),
            TableBlock("Releases and quirks", ["letter in the chart", "what happens", "revision"], legend),
        ]

    def _answer(self) -> str:
        measured = {point.revision for track in self._tracks for point in track.points}
        drifts = [
            f"{ends_in_words(track.drift)}." if _is_plain(track) else f"{track.subject}: {ends_in_words(track.drift)}."
            for track in self._tracks
            if track.drift
        ]
        if confirmed_count := sum(entry.is_confirmed for entry in self.changes):
            confirmed = count_of(confirmed_count, "confirmed change")
        else:
            confirmed = "No confirmed step" if drifts else "No confirmed change"
        failed = {failure.revision for track in self._tracks for failure in track.failures} - measured
        without_value = f", of which {len(failed)} gave no value" if failed else ""
        return " ".join([f"{confirmed} in {count_of(len(measured | failed), 'revision')}{without_value}.", *drifts])

    def _warnings(self) -> Iterator[str]:
        has_several_places = len({name.place for _, name in self._series}) > 1
        messages = ((name.place, caveat.message) for track, name in self._series for caveat in track.warnings)
        for place, message in dict.fromkeys(messages):
            yield f"{place}: {message}" if has_several_places else message

    def page(self) -> Page:
        """Returns the page: the answer, the chart, and the tables of changes and revisions."""
        blocks = [Paragraph(self._answer(), "answer"), *warnings(self._warnings()), *self._chart()]
        blocks += section("Changes", changes_tables(newest_first(self.changes)))
        blocks += section("Revisions", (_revisions_table(track, name, self._family) for track, name in self._series))
        return Page(self.path, f"History of {self._workload}", blocks)


def summarise_histories(histories: Sequence[HistoryPage]) -> HistorySummary:
    """Returns the trends and the changes of all these pages."""
    trends = [trend for history in histories for trend in history.trends()]
    changes = [entry for history in histories for entry in history.changes]
    return HistorySummary(trends, changes)
