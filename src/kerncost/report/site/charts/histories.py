"""The chart of a history: one workload along the revisions, with a panel for each metric and for its costs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase, ascii_uppercase

from kerncost.analysis.history.tracks import Change, Track
from kerncost.model.history import Commit, Mark, short_revision
from kerncost.model.workloads import Metric
from kerncost.report.layout import shortened
from kerncost.report.site import paths
from kerncost.report.site.charts.specs import (
    SitePath,
    Spec,
    UserText,
    calculate,
    layer,
    layered_chart,
    number_field,
    rounded,
    series_channels,
    text_field,
    title_with_unit,
)
from kerncost.report.site.pages.commits import commit_date
from kerncost.report.site.palette import colour
from kerncost.report.views.history import mark_in_words, size_in_words
from kerncost.report.wording import fitting_unit

_WIDTH = 960
# In pixels: a chart's only panel, each of several, and the space between those.
_HEIGHT, _PANEL_HEIGHT, _PANEL_GAP = 380, 240, 28
# In pixels. A change that lies nearer to the right edge has its label on its left.
_LABEL_ROOM = 110
_LONGEST_TAG = 16
_LINE = {"type": "rule", "clip": True}
_LABEL = {"type": "text", "clip": True, "fontWeight": "bold", "align": "left"}

# By revision, its x coordinate.
Positions = Mapping[str, float]


def assign_letters(marks: Sequence[Mark]) -> dict[Mark, str]:
    """Returns a letter for every mark: a capital for a release. A quirk's end has its start's letter, with a prime."""
    letters = {}
    numbers_by_alphabet: dict[str, dict[str, int]] = {ascii_uppercase: {}, ascii_lowercase: {}}
    for mark in marks:
        alphabet = ascii_uppercase if mark.kind == "release" else ascii_lowercase
        numbers = numbers_by_alphabet[alphabet]
        lap, index = divmod(numbers.setdefault(mark.name, len(numbers)), len(alphabet))
        letter = f"{alphabet[index]}{lap or ''}"
        letters[mark] = f"{letter}'" if mark.kind == "quirk_end" else letter
    return letters


@dataclass(frozen=True)
class _Line:
    """A track as it is drawn."""

    track: Track
    # Its index among all tracks, and that of its name and colour in the legend.
    index: int
    series: int
    # What its values are multiplied by, for the unit of the axis.
    factor: float

    @property
    def keys(self) -> Spec:
        """The fields that tie a row to this line."""
        return {"track": self.index, "series": self.series}

    @cached_property
    def first_level(self) -> float:
        return next((level for _, _, level in self.track.levels()), 0) * self.factor

    @property
    def has_intervals(self) -> bool:
        return any(point.n > 1 for point in self.track.points)

    def height(self, value: float) -> float:
        return rounded(value * self.factor)


def _point_columns(line: _Line, positions: Positions) -> Spec:
    """Returns all points of a track as one row of lists, which is much smaller in JSON than a row for each."""
    points, factor = line.track.points, line.factor
    return line.keys | {
        "place": [positions[point.revision] for point in points],
        "repeats": [[rounded(value * factor) for value in point.repeats] for point in points],
        "link": [SitePath(paths.run_page(point.runs[-1])) for point in points],
    }


def _interval_columns(line: _Line, positions: Positions) -> Spec:
    """Returns the intervals of a track's points likewise."""
    intervals = {point.revision: bounds for point in line.track.points if (bounds := point.interval)}
    return line.keys | {
        "place": [positions[revision] for revision in intervals],
        "low": [line.height(low) for low, _ in intervals.values()],
        "high": [line.height(high) for _, high in intervals.values()],
    }


def _level_rows(line: _Line, positions: Positions) -> Iterator[Spec]:
    track = line.track
    # A series that drifts has no levels.
    if track.drift:
        return
    for first, last, level in track.levels():
        start = positions[track.points[first].revision] - 0.4
        end = positions[track.points[last].revision] + 0.4
        yield line.keys | {"place": start, "end": end, "value": line.height(level)}


def _change_label(change: Change) -> str:
    if change.cost_against:
        return f"{change.change:+.1f} points"
    return "change" if change.change_percent is None else f"{change.change_percent:+.1f}%"


def _change_rows(line: _Line, positions: Positions) -> Iterator[Spec]:
    changes = line.track.changes_with_status("confirmed")
    for change, (before, after) in zip(changes, line.track.levels_around(changes), strict=True):
        yield line.keys | {
            "place": (positions[change.previous] + positions[change.revision]) / 2,
            "value": line.height(before),
            "after": line.height(after),
            "label": _change_label(change),
            "change": UserText(size_in_words(change, with_verdict=True)),
            "link": SitePath(paths.change_page(line.track.history, change.previous, change.revision)),
        }


def _failure_rows(track: Track, positions: Positions) -> Iterator[Spec]:
    for failure in track.failures:
        link = SitePath(paths.run_page(failure.run or ""))
        reason = (
            f"under {track.config}, {failure.reason}" if track.config and not track.cost_against else failure.reason
        )
        yield {"place": positions[failure.revision], "failure": UserText(reason), "link": link}


def _mark_rows(letters: Mapping[Mark, str], positions: Positions) -> Iterator[Spec]:
    marks_by_position: dict[float, list[Mark]] = {}
    for mark in letters:
        marks_by_position.setdefault(positions[mark.revision], []).append(mark)
    for position, marks in marks_by_position.items():
        description = UserText("; ".join(map(mark_in_words, marks)))
        yield {"place": position, "letter": " ".join(letters[mark] for mark in marks), "mark": description}


def _x_channel(revision_count: int) -> Spec:
    labels = "datum.value % 1 || !days[datum.value] ? '' : [revisions[datum.value], days[datum.value]]"
    axis = {"labelExpr": labels, "tickMinStep": 1, "tickCount": 8, "grid": False, "labelOverlap": True}
    axis["title"] = "revision and its date, in the order of the history"
    return number_field(
        "place", axis=axis, scale={"domain": [-0.5, revision_count - 0.5], "nice": False, "zero": False}
    )


def _mark_layers(x: Spec) -> list[Spec]:
    """Returns a dashed line and a letter for the releases and quirks."""
    tooltip = [text_field("mark")]
    letter = _LABEL | {"baseline": "top", "dx": 4}
    return [
        layer("marks", _LINE | {"strokeDash": [4, 4], "color": colour("faint")}, x=x, tooltip=tooltip),
        layer("marks", letter, y={"value": 0}, text=text_field("letter"), x=x, tooltip=tooltip),
    ]


class _Panel:
    """The tracks that share a y axis: those of one metric, or its costs. All panels share the x axis."""

    def __init__(self, number: int, tracks: Mapping[int, Track], series: Sequence[int], top: int, height: int) -> None:
        """`tracks` are by their index in the chart, and `series` has the index in the legend of each of those."""
        self._number, self._top, self._bottom = number, top, top + height
        first = next(iter(tracks.values()))
        self._is_cost = bool(first.cost_against)
        self._metric = first.metric
        factor, self._unit = 1.0, self._metric.unit
        if not self._is_cost:
            largest = max((abs(point.value) for track in tracks.values() for point in track.points), default=0)
            factor, self._unit = fitting_unit(self._metric.unit, largest)
        self.lines = [_Line(track, index, series[index], factor) for index, track in tracks.items()]
        self._series_count = max(series) + 1
        # A cost is a percentage already, and a level of zero allows none.
        self._can_be_relative = not self._is_cost and all(line.first_level for line in self.lines if line.track.points)

    @property
    def title(self) -> str:
        """The title of its y axis."""
        if self._is_cost:
            return title_with_unit(f"cost in {self._metric.name}", self._unit)
        title = title_with_unit(self._metric.name, self._unit)
        return f"{title}, {self._metric.better} is better" if self._metric.better else title

    @property
    def relative_title(self) -> str:
        """The title of its y axis once the reader has chosen percentages."""
        return f"{self._metric.name} (% of the first level)" if self._can_be_relative else self.title

    def _name(self, dataset: str) -> str:
        return f"{dataset}{self._number or ''}"

    def datasets(self, positions: Positions, *, with_intervals: bool) -> dict[str, list[Spec]]:
        """Returns the rows that its layers draw, by name."""
        rows = {
            "points": [_point_columns(line, positions) for line in self.lines],
            "intervals": [
                _interval_columns(line, positions) for line in self.lines if with_intervals and line.has_intervals
            ],
            "levels": [row for line in self.lines for row in _level_rows(line, positions)],
            "changes": [row for line in self.lines for row in _change_rows(line, positions)],
            "failures": [row for line in self.lines for row in _failure_rows(line.track, positions)],
        }
        return {self._name(dataset): found for dataset, found in rows.items()}

    def _calculate_height(self, field: str, source: str) -> Spec:
        """Returns a transform that copies a value, in percent of its first level if the reader has chosen so."""
        if not self._can_be_relative:
            return calculate(field, f"datum.{source}")
        return calculate(field, f"relative ? 100 * (datum.{source} / firsts[datum.track] - 1) : datum.{source}")

    def _y_channel(self) -> Spec:
        title = {"signal": f"(relative ? relative_quantity : quantity)[{self._number}]"}
        scale = {"zero": self._is_cost, "padding": 20, "range": [self._bottom, self._top]}
        return number_field("y", scale=scale, axis={"tickCount": 7, "title": title, "orient": "left", "grid": True})

    def _point_layer(self, x: Spec, y: Spec, revision_count: int) -> Spec:
        """Returns a dot for every value. That of the first panel also lets the reader zoom."""
        size = 34 if revision_count <= 200 else 12
        dot = {"type": "point", "filled": True, "size": size, "opacity": 0.6, "clip": True}
        tooltip = [text_field("revision"), text_field("commit"), text_field("of"), number_field("repeats", "value")]
        channels = series_channels(self._series_count)
        dots = layer(self._name("points"), dot, x=x, y=y, tooltip=tooltip, href=text_field("link"), **channels)
        if not self._number:
            # The page scrolls under a plain wheel.
            zoom = {"type": "interval", "encodings": ["x"], "zoom": "wheel![event.ctrlKey]"}
            dots["params"] = [{"name": "zoom", "select": zoom, "bind": "scales"}]
        dots["transform"] = [
            {"flatten": ["place", "repeats", "link"]},
            {"flatten": ["repeats"]},
            self._calculate_height("y", "repeats"),
            calculate("revision", "revisions[datum.place]"),
            calculate("commit", "subjects[datum.place]"),
            calculate("of", "names[datum.series]"),
        ]
        return dots

    def _line_layers(self, x: Spec, y: Spec) -> list[Spec]:
        """Returns a line for every interval and every level, and one with a label for every change between levels."""
        stroke: Spec = {"value": colour("ink")}
        if self._series_count > 1:
            stroke = series_channels(self._series_count)["color"]
        height, y2 = self._calculate_height, {"field": "y2"}
        intervals = layer(self._name("intervals"), _LINE | {"strokeWidth": 1.5}, color=stroke, x=x, y=y, y2=y2)
        intervals["transform"] = [{"flatten": ["place", "low", "high"]}, height("y", "low"), height("y2", "high")]
        levels = layer(self._name("levels"), _LINE | {"strokeWidth": 2}, color=stroke, x=x, x2={"field": "end"}, y=y)
        levels["transform"] = [height("y", "value")]

        changes = self._name("changes")
        channels = {"x": x, "y": y, "href": text_field("link"), "tooltip": [text_field("change")]}
        steps = layer(changes, _LINE | {"strokeWidth": 3}, color=stroke, y2=y2, **channels)
        steps["transform"] = [height("y", "value"), height("y2", "after")]
        is_at_edge = f"scale('x', datum.place) > width - {_LABEL_ROOM}"
        placement = {"dx": {"expr": f"{is_at_edge} ? -6 : 6"}, "align": {"expr": f"{is_at_edge} ? 'right' : 'left'"}}
        labels = layer(changes, _LABEL | placement | {"fontSize": 13}, text=text_field("label"), **channels)
        labels["transform"] = [
            # Every series has its label at another height of the step, so that they do not overlap.
            calculate("middle", f"lerp([datum.value, datum.after], (datum.series + 1) / {self._series_count + 1})"),
            height("y", "middle"),
        ]
        return [intervals, levels, steps, labels]

    def _failure_layer(self, x: Spec) -> Spec:
        """Returns a cross at the bottom for every revision without a value."""
        cross = {"type": "point", "shape": "cross", "angle": 45, "filled": True, "size": 90, "opacity": 1, "clip": True}
        cross["color"] = colour("worse")
        channels = {"y": {"value": self._bottom - 8}, "href": text_field("link"), "tooltip": [text_field("failure")]}
        return layer(self._name("failures"), cross, x=x, **channels)

    def layers(self, x: Spec, revision_count: int, datasets: Mapping[str, list[Spec]]) -> Spec:
        """Returns its layers as one, which has a y scale of its own."""
        y = self._y_channel()
        # Vega warns of a layer without rows.
        lines = [found for found in self._line_layers(x, y) if datasets[found["data"]["name"]]]
        return {"layer": [self._point_layer(x, y, revision_count), *lines, self._failure_layer(x)]}


def _panels(tracks: Sequence[Track], series: Sequence[int]) -> tuple[list[_Panel], int]:
    """Returns the panels from the top down, each metric above its costs, and the height of them all."""
    groups: dict[tuple[Metric, bool], dict[int, Track]] = {}
    for index, track in enumerate(tracks):
        groups.setdefault((track.metric, bool(track.cost_against)), {})[index] = track
    names = list(dict.fromkeys(metric.name for metric, _ in groups))
    order = sorted(groups, key=lambda key: (names.index(key[0].name), key[1]))
    height = _HEIGHT if len(groups) == 1 else _PANEL_HEIGHT
    pitch = height + _PANEL_GAP
    panels = [_Panel(number, groups[key], series, number * pitch, height) for number, key in enumerate(order)]
    return panels, len(panels) * pitch - _PANEL_GAP


def history_chart(
    tracks: Sequence[Track],
    series_names: Sequence[str],
    measured: Sequence[Commit],
    positions: Positions,
    letters: Mapping[Mark, str],
    *,
    with_intervals: bool,
) -> Spec:
    """Returns the chart of some tracks of one workload. Those with the same name have the same colour.

    The `positions` count along the `measured` commits. Any other commit with a mark lies halfway between two of those.
    """
    names = list(dict.fromkeys(series_names))
    panels, height = _panels(tracks, [names.index(name) for name in series_names])
    datasets = {"marks": list(_mark_rows(letters, positions))}
    for panel in panels:
        datasets |= panel.datasets(positions, with_intervals=with_intervals)

    x = _x_channel(len(measured))
    layers = [*_mark_layers(x), *(panel.layers(x, len(measured), datasets) for panel in panels)]
    tags = {point.revision: point.tag for track in tracks for point in track.points}
    revisions = [shortened(tags.get(commit.id) or short_revision(commit.id)[:10], _LONGEST_TAG) for commit in measured]
    spec = layered_chart(
        layers,
        datasets,
        _WIDTH,
        height,
        names=names,
        quantity=[panel.title for panel in panels],
        relative_quantity=[panel.relative_title for panel in panels],
        revisions=revisions,
        days=map(commit_date, measured),
        subjects=(commit.subject for commit in measured),
    )
    spec["resolve"] = {"scale": {"y": "independent"}}
    lines = sorted((line for panel in panels for line in panel.lines), key=lambda line: line.index)
    checkbox = {"input": "checkbox", "name": "In % of each series' first level "}
    spec["params"] += [
        {"name": "firsts", "value": [line.first_level for line in lines]},
        {"name": "relative", "value": False, "bind": checkbox},
    ]
    return spec
