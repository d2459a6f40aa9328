"""Several tracks over the same revisions."""

from collections.abc import Mapping, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from kerncost.analysis.history.tracks import Track
from kerncost.model.history import Commit, Mark, short_revision
from kerncost.report.history import as_comparison, mark_in_words
from kerncost.report.layout import shortened
from kerncost.report.site import paths
from kerncost.report.site.charts.specs import Href, Spec, Words, brief, by_series, chart, layer, number, text
from kerncost.report.site.pages.commits import day_of
from kerncost.report.site.palette import colour
from kerncost.report.wording import change_with_interval, fitting_unit, verdict_word

_HEIGHT = 380
_RELATIVE = "relative ? 100 * (datum.{0} / firsts[datum.series] - 1) : datum.{0}"

_LONGEST_TAG = 16


def letters_of(marks: Sequence[Mark]) -> dict[Mark, str]:
    """Capitals for releases. The end of a quirk has the letter of its start, with a dash."""
    letters, given = {}, dict[bool, dict[str, int]]()
    for mark in marks:
        names = given.setdefault(is_release := mark.kind == "release", {})
        lap, place = divmod(names.setdefault(mark.name, len(names)), 26)
        letter = (ascii_uppercase if is_release else ascii_lowercase)[place]
        letters[mark] = letter + str(lap or "") + "'" * (mark.kind == "quirk_end")
    return letters


def _datasets(tracks: Sequence[Track], places: Mapping[str, float], factor: float) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {"points": [], "levels": [], "changes": [], "failures": []}
    for series, track in enumerate(tracks):
        own = [places[point.revision] for point in track.points]
        found["points"].append(
            {
                "series": series,
                "place": own,
                "repeats": [[brief(value * factor) for value in point.repeats] for point in track.points],
                "link": [Href(paths.run_page(point.runs[-1])) for point in track.points],
            }
        )
        found["levels"] += (
            {"series": series, "place": own[first] - 0.4, "end": own[last] + 0.4, "value": brief(level * factor)}
            # A series that drifts has no levels.
            for first, last, level in ([] if track.drift else track.levels())
        )
        for change in track.having("confirmed"):
            comparison = as_comparison(change)
            found["changes"].append(
                {"series": series, "place": (places[change.previous] + places[change.revision]) / 2}
                | {"value": brief(change.before * factor), "after": brief(change.after * factor)}
                | {"label": f"{change.change_percent:+.1f}%" if change.change_percent is not None else "change"}
                | {"change": Words(f"{change_with_interval(comparison)} {verdict_word(comparison)}")}
                | {"link": Href(paths.change_page(track.history, change.previous, change.revision))}
            )
        found["failures"] += (
            {
                "place": places[each.revision],
                "failure": Words(each.reason),
                "link": Href(paths.run_page(each.run or "")),
            }
            for each in track.failures
        )
    return found


def _computed(spec: Spec, *flat: list[str], **fields: str) -> Spec:
    steps: list[Spec] = [{"flatten": names} for names in flat]
    return spec | {"transform": steps + [{"calculate": how, "as": name} for name, how in fields.items()]}


def _layers(count: int, last: int) -> list[Spec]:
    labels = "datum.value % 1 || !days[datum.value] ? '' : [revisions[datum.value], days[datum.value]]"
    axis = {"labelExpr": labels, "tickMinStep": 1, "tickCount": 8, "grid": False, "labelOverlap": True, "title": None}
    x = number("place", axis=axis, scale={"domain": [-0.5, last + 0.5], "nice": False, "zero": False})
    title = {"signal": "relative ? '% of the first level' : quantity[0]"}
    y = number("y", scale={"zero": False, "padding": 20}, axis={"tickCount": 7, "title": title})
    series, link, top = by_series(count), text("link"), {"value": 0}
    stroke = series["color"] | {"legend": None} if count > 1 else {"value": colour("ink")}
    hover = [text("revision"), text("commit"), text("of"), number("repeats", "value")]
    dot = {"type": "point", "filled": True, "size": 34 if last < 200 else 12, "opacity": 0.6, "clip": True}
    dots = layer("points", dot, x=x, y=y, tooltip=hover, href=link, **series)
    # The page scrolls under a plain wheel.
    zoom = {"type": "interval", "encodings": ["x"], "zoom": "wheel![event.ctrlKey]"}
    dots["params"] = [{"name": "zoom", "select": zoom, "bind": "scales"}]
    rule, word = {"type": "rule", "clip": True}, {"type": "text", "clip": True, "fontWeight": "bold"}
    level = layer("levels", rule | {"strokeWidth": 2}, stroke=stroke, x=x, x2={"field": "end"}, y=y)
    change = {"x": x, "y": y, "href": link, "tooltip": [text("change")]}
    step = layer("changes", rule | {"strokeWidth": 3}, stroke=stroke, y2={"field": "y2"}, **change)
    size = layer("changes", word | {"align": "left", "dx": 6, "fontSize": 13}, text=text("label"), **change)
    mark = {"x": x, "tooltip": [text("mark")]}
    cross = {"type": "point", "shape": "cross", "angle": 45, "filled": True, "size": 90, "opacity": 1, "clip": True}
    shown = {"y": _RELATIVE.format("value")}
    names = {"revision": "revisions[datum.place]", "commit": "subjects[datum.place]", "of": "names[datum.series]"}
    return [
        layer("marks", rule | {"strokeDash": [4, 4], "color": colour("faint")}, **mark),
        layer("marks", word | {"align": "left", "baseline": "top", "dx": 4}, y=top, text=text("letter"), **mark),
        _computed(dots, ["place", "repeats", "link"], ["repeats"], y=_RELATIVE.format("repeats"), **names),
        _computed(level, **shown),
        _computed(step, **shown, y2=_RELATIVE.format("after")),
        _computed(
            size,
            middle=f"lerp([datum.value, datum.after], (datum.series + 1) / {count + 1})",
            y=_RELATIVE.format("middle"),
        ),
        layer(
            "failures",
            cross | {"color": colour("worse")},
            x=x,
            y={"value": _HEIGHT - 8},
            href=link,
            tooltip=[text("failure")],
        ),
    ]


def history_chart(
    tracks: Sequence[Track],
    names: Sequence[str],
    measured: Sequence[Commit],
    places: Mapping[str, float],
    letters: Mapping[Mark, str],
) -> Spec:
    """`places` counts along the `measured` commits, and has the others halfway between those."""
    tags = {point.revision: point.tag for track in tracks for point in track.points}
    metric = tracks[0].metric
    factor, unit = fitting_unit(metric.unit, max((abs(each.value) for own in tracks for each in own.points), default=0))
    together: dict[float, list[Mark]] = {}
    for mark in letters:
        together.setdefault(places[mark.revision], []).append(mark)
    marks = [
        {
            "place": place,
            "letter": " ".join(letters[each] for each in own),
            "mark": Words("; ".join(map(mark_in_words, own))),
        }
        for place, own in together.items()
    ]
    title = metric.name + f" ({unit.strip()})" * bool(unit) + f", {metric.better} is better" * bool(metric.better)
    spec = chart(
        _layers(len(tracks), len(measured) - 1),
        _datasets(tracks, places, factor) | {"marks": marks},
        960,
        _HEIGHT,
        names=names,
        quantity=[title],
        revisions=(
            shortened(tags.get(commit.id) or short_revision(commit.id)[:10], _LONGEST_TAG) for commit in measured
        ),
        days=(day_of(each) for each in measured),
        subjects=(each.subject for each in measured),
    )
    firsts = [next((level for *_, level in track.levels()), 0) * factor or 1 for track in tracks]
    switch = {"input": "checkbox", "name": "In % of each series' first level "}
    spec["params"] += [{"name": "firsts", "value": firsts}, {"name": "relative", "value": False, "bind": switch}]
    return spec
