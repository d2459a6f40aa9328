"""The chart of a history: the values of one workload along the revisions, with a series for every track."""

from collections.abc import Iterator, Mapping, Sequence
from string import ascii_lowercase, ascii_uppercase

from kerncost.analysis.history.tracks import Track
from kerncost.model.history import Commit, Mark, short_revision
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
_HEIGHT = 380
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


def _point_columns(series: int, track: Track, positions: Positions, factor: float) -> Spec:
    """Returns all points of a track as one row of lists, which is much smaller in JSON than a row for each."""
    return {
        "series": series,
        "place": [positions[point.revision] for point in track.points],
        "repeats": [[rounded(value * factor) for value in point.repeats] for point in track.points],
        "link": [SitePath(paths.run_page(point.runs[-1])) for point in track.points],
    }


def _level_rows(series: int, track: Track, positions: Positions, factor: float) -> Iterator[Spec]:
    # A series that drifts has no levels.
    if track.drift:
        return
    for first, last, level in track.levels():
        start = positions[track.points[first].revision] - 0.4
        end = positions[track.points[last].revision] + 0.4
        yield {"series": series, "place": start, "end": end, "value": rounded(level * factor)}


def _change_rows(series: int, track: Track, positions: Positions, factor: float) -> Iterator[Spec]:
    for change in track.changes_with_status("confirmed"):
        yield {
            "series": series,
            "place": (positions[change.previous] + positions[change.revision]) / 2,
            "value": rounded(change.before * factor),
            "after": rounded(change.after * factor),
            "label": "change" if change.change_percent is None else f"{change.change_percent:+.1f}%",
            "change": UserText(size_in_words(change, with_verdict=True)),
            "link": SitePath(paths.change_page(track.history, change.previous, change.revision)),
        }


def _failure_rows(track: Track, positions: Positions) -> Iterator[Spec]:
    for failure in track.failures:
        link = SitePath(paths.run_page(failure.run or ""))
        yield {"place": positions[failure.revision], "failure": UserText(failure.reason), "link": link}


def _mark_rows(letters: Mapping[Mark, str], positions: Positions) -> Iterator[Spec]:
    marks_by_position: dict[float, list[Mark]] = {}
    for mark in letters:
        marks_by_position.setdefault(positions[mark.revision], []).append(mark)
    for position, marks in marks_by_position.items():
        description = UserText("; ".join(map(mark_in_words, marks)))
        yield {"place": position, "letter": " ".join(letters[mark] for mark in marks), "mark": description}


def _calculate_height(field: str, source: str) -> Spec:
    """Returns a transform that copies a value, in percent of its series' first level if the reader has chosen so."""
    return calculate(field, f"relative ? 100 * (datum.{source} / firsts[datum.series] - 1) : datum.{source}")


def _axes(revision_count: int) -> tuple[Spec, Spec]:
    labels = "datum.value % 1 || !days[datum.value] ? '' : [revisions[datum.value], days[datum.value]]"
    x_axis = {"labelExpr": labels, "tickMinStep": 1, "tickCount": 8, "grid": False, "labelOverlap": True, "title": None}
    x = number_field("place", axis=x_axis, scale={"domain": [-0.5, revision_count - 0.5], "nice": False, "zero": False})
    y_title = {"signal": "relative ? '% of the first level' : quantity[0]"}
    y = number_field("y", scale={"zero": False, "padding": 20}, axis={"tickCount": 7, "title": y_title})
    return x, y


def _mark_layers(x: Spec) -> list[Spec]:
    """Returns a dashed line and a letter for the releases and quirks."""
    tooltip = [text_field("mark")]
    letter = _LABEL | {"baseline": "top", "dx": 4}
    return [
        layer("marks", _LINE | {"strokeDash": [4, 4], "color": colour("faint")}, x=x, tooltip=tooltip),
        layer("marks", letter, y={"value": 0}, text=text_field("letter"), x=x, tooltip=tooltip),
    ]


def _point_layer(x: Spec, y: Spec, series_count: int, revision_count: int) -> Spec:
    """Returns a dot for every value. This layer also lets the reader zoom."""
    dot = {"type": "point", "filled": True, "size": 34 if revision_count <= 200 else 12, "opacity": 0.6, "clip": True}
    tooltip = [text_field("revision"), text_field("commit"), text_field("of"), number_field("repeats", "value")]
    dots = layer("points", dot, x=x, y=y, tooltip=tooltip, href=text_field("link"), **series_channels(series_count))
    # The page scrolls under a plain wheel.
    zoom = {"type": "interval", "encodings": ["x"], "zoom": "wheel![event.ctrlKey]"}
    dots["params"] = [{"name": "zoom", "select": zoom, "bind": "scales"}]
    dots["transform"] = [
        {"flatten": ["place", "repeats", "link"]},
        {"flatten": ["repeats"]},
        _calculate_height("y", "repeats"),
        calculate("revision", "revisions[datum.place]"),
        calculate("commit", "subjects[datum.place]"),
        calculate("of", "names[datum.series]"),
    ]
    return dots


def _level_layers(x: Spec, y: Spec, series_count: int) -> list[Spec]:
    """Returns a flat line for every level, and an upright line with a label for every change between two levels."""
    stroke: Spec = {"value": colour("ink")}
    if series_count > 1:
        stroke = series_channels(series_count)["color"] | {"legend": None}
    levels = layer("levels", _LINE | {"strokeWidth": 2}, stroke=stroke, x=x, x2={"field": "end"}, y=y)
    levels["transform"] = [_calculate_height("y", "value")]

    channels = {"x": x, "y": y, "href": text_field("link"), "tooltip": [text_field("change")]}
    steps = layer("changes", _LINE | {"strokeWidth": 3}, stroke=stroke, y2={"field": "y2"}, **channels)
    steps["transform"] = [_calculate_height("y", "value"), _calculate_height("y2", "after")]
    labels = layer("changes", _LABEL | {"dx": 6, "fontSize": 13}, text=text_field("label"), **channels)
    labels["transform"] = [
        # Every series has its label at another height of the step, so that they do not overlap.
        calculate("middle", f"lerp([datum.value, datum.after], (datum.series + 1) / {series_count + 1})"),
        _calculate_height("y", "middle"),
    ]
    return [levels, steps, labels]


def _failure_layer(x: Spec) -> Spec:
    """Returns a cross at the bottom for every revision without a value."""
    cross = {"type": "point", "shape": "cross", "angle": 45, "filled": True, "size": 90, "opacity": 1, "clip": True}
    cross["color"] = colour("worse")
    bottom = {"value": _HEIGHT - 8}
    return layer("failures", cross, x=x, y=bottom, href=text_field("link"), tooltip=[text_field("failure")])


def history_chart(
    tracks: Sequence[Track],
    series_names: Sequence[str],
    measured: Sequence[Commit],
    positions: Positions,
    letters: Mapping[Mark, str],
) -> Spec:
    """Returns the chart of some tracks of one metric.

    The `positions` count along the `measured` commits. Any other commit with a mark lies halfway between two of those.
    """
    metric = tracks[0].metric
    largest = max((abs(point.value) for track in tracks for point in track.points), default=0)
    factor, unit = fitting_unit(metric.unit, largest)
    title = title_with_unit(metric.name, unit)
    if metric.better:
        title += f", {metric.better} is better"

    datasets: dict[str, list[Spec]] = {"points": [], "levels": [], "changes": [], "failures": []}
    for series, track in enumerate(tracks):
        datasets["points"].append(_point_columns(series, track, positions, factor))
        datasets["levels"] += _level_rows(series, track, positions, factor)
        datasets["changes"] += _change_rows(series, track, positions, factor)
        datasets["failures"] += _failure_rows(track, positions)
    datasets["marks"] = list(_mark_rows(letters, positions))

    x, y = _axes(len(measured))
    layers = [
        *_mark_layers(x),
        _point_layer(x, y, len(tracks), len(measured)),
        *_level_layers(x, y, len(tracks)),
        _failure_layer(x),
    ]
    tags = {point.revision: point.tag for track in tracks for point in track.points}
    revisions = [shortened(tags.get(commit.id) or short_revision(commit.id)[:10], _LONGEST_TAG) for commit in measured]
    spec = layered_chart(
        layers,
        datasets,
        _WIDTH,
        _HEIGHT,
        names=series_names,
        quantity=[title],
        revisions=revisions,
        days=map(commit_date, measured),
        subjects=(commit.subject for commit in measured),
    )
    first_levels = [next((level for _, _, level in track.levels()), 0) for track in tracks]
    checkbox = {"input": "checkbox", "name": "In % of each series' first level "}
    spec["params"] += [
        # The chart divides by these, so none may be zero.
        {"name": "firsts", "value": [level * factor or 1 for level in first_levels]},
        {"name": "relative", "value": False, "bind": checkbox},
    ]
    return spec
