"""The charts of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kerncost.analysis.analysis import Summary
from kerncost.model.findings import Comparison, Series, Verdict
from kerncost.report.site.charts.specs import (
    ROW_HEIGHT,
    Href,
    Spec,
    Words,
    brief,
    by_series,
    chart,
    layer,
    named,
    number,
    text,
    text_at_the_right,
    zero_line,
)
from kerncost.report.site.palette import SERIES, colour
from kerncost.report.wording import fitting_unit, is_worse, quantity

MOST_POINTS_IN_A_BOX = 300
# In percent. Beyond it, a linear axis would hide the small changes.
_LINEAR_UP_TO = 40
_STEPS = [sign * step * 10**power for sign in (-1, 1) for power in range(7) for step in (1, 3)]
_KINDS = {
    "worse": ("triangle-up", "worse"),
    "better": ("triangle-down", "better"),
    "different": ("square", "ink"),
    "equivalent": ("circle", "faint"),
    "inconclusive": ("diamond", "alert"),
}


def kind_of(comparison: Comparison) -> str:
    """Also a class of the style sheet."""
    if comparison.verdict is Verdict.DIFFERENT and comparison.better:
        return "worse" if is_worse(comparison) else "better"
    return str(comparison.verdict or "inconclusive")


@dataclass(frozen=True)
class ChartEstimate:
    label: str
    comparison: Comparison
    caption: str
    link: str


def _percent_axis(estimates: Sequence[ChartEstimate], title: str, *, is_linear: bool) -> Spec:
    every = [each.comparison for each in estimates]
    ends = [end for each in every for end in each.interval_percent or [each.change_percent or 0]]
    margin = max(each.margin_percent for each in every)
    low, high = min(-margin, *ends), max(margin, *ends)
    if is_linear or high - low <= _LINEAR_UP_TO:
        return {"title": title, "axis": {"format": "+,.4~r", "tickCount": 7}, "scale": {"padding": 12, "nice": False}}
    ticks = sorted(step for step in (0, *_STEPS) if low <= step <= high)
    return {
        "title": f"{title}, on a scale that is logarithmic beyond 1%",
        "axis": {"format": "+,d", "values": ticks, "labelOverlap": True},
        "scale": {"type": "symlog", "padding": 12, "nice": False},
    }


def forest(estimates: Sequence[ChartEstimate], title: str, *, as_bars: bool = False) -> Spec:
    rows = []
    for place, each in enumerate(estimates):
        found, (low, high) = each.comparison, each.comparison.interval_percent or (None, None)
        row = {"row": place, "change": found.change_percent, "low": low, "high": high, "kind": kind_of(found)}
        row |= {"least": -found.margin_percent, "most": found.margin_percent, "zero": 0}
        rows.append(row | {"caption": Words(each.caption), "link": Href(each.link)})
    kinds = [kind for kind in _KINDS if any(row["kind"] == kind and row["change"] is not None for row in rows)]
    tone = text("kind") | {"scale": {"domain": kinds, "range": [colour(_KINDS[kind][1]) for kind in kinds]}}
    shape = text("kind") | {"scale": {"domain": kinds, "range": [_KINDS[kind][0] for kind in kinds]}}
    y, width, axis = named("row", "labels"), 440, _percent_axis(estimates, title, is_linear=as_bars)
    if as_bars:
        ground = layer(
            "rows", {"type": "bar", "color": colour("rule"), "size": 14}, x="change", x2={"field": "zero"}, y=y
        )
    else:
        ground = layer(
            "rows", {"type": "rect", "color": colour("rule"), "opacity": 0.6}, x="least", x2={"field": "most"}, y=y
        )
    ground["encoding"]["x"] |= axis
    bounded = [row for row in rows if row["low"] is not None]
    unbounded = [{"row": row["row"]} for row in rows if row["low"] is None and row["change"] is not None]
    dot = {"type": "point", "filled": True, "size": 80, "opacity": 1}
    interval = {"type": "rule", "strokeWidth": 2, "color": colour("ink")}
    layers = [
        ground,
        zero_line(),
        *[layer("bounded", interval, x="low", x2={"field": "high"}, y=y)] * bool(bounded),
        layer(
            "unbounded", interval | {"strokeWidth": 1, "strokeDash": [3, 3]}, x={"value": 0}, x2={"value": width}, y=y
        ),
        layer("rows", dot, x="change", y=y, color=tone, shape=shape, href=text("link")),
        text_at_the_right("rows", "caption", y, width),
    ]
    return chart(
        layers,
        {"rows": rows, "bounded": bounded, "unbounded": unbounded},
        width,
        ROW_HEIGHT * len(rows),
        labels=(each.label for each in estimates),
    )


def boxes(members: Sequence[tuple[Series, Summary]], letters: Mapping[str, str], link: str) -> Spec:
    metric = members[0][0].metric
    size = max(max(abs(each.minimum), abs(each.maximum)) for _, each in members)
    factor, unit = fitting_unit(metric.unit, size)
    rows, points = [], []
    for place, (series, summary) in enumerate(members):
        numbers = {name: getattr(summary, name) for name in ("minimum", "median", "mean", "maximum")}
        numbers |= dict(zip(("lower", "upper"), summary.quartiles, strict=True))
        caption = f"{quantity(summary.mean, metric.unit, size, 4)} {letters.get(series.config, '')}".strip()
        rows.append(
            {name: brief(value * factor) for name, value in numbers.items()}
            | {"row": place, "caption": Words(caption), "link": Href(link)}
        )
        for index, value in enumerate(series.values[:: -(-summary.n // MOST_POINTS_IN_A_BOX)]):
            # Steps of the golden ratio spread the points evenly.
            points.append({"row": place, "value": brief(value * factor), "shift": round((index + 1) * 0.618 % 1, 2)})
    y, width, ink = named("row", "labels"), 290, colour("ink")
    x = number(
        "minimum",
        f"{metric.name} {unit and f'({unit.strip()})'}",
        scale={"zero": False, "padding": 10, "nice": False},
        axis={"tickCount": 5},
    )
    box = {"type": "bar", "size": 20, "fill": colour("panel"), "stroke": colour("faint")}
    dots = {
        "type": "circle",
        "size": 22,
        "color": SERIES[0],
        "opacity": 0.65,
        "yOffset": {"expr": "datum.shift * 16 - 8"},
    }
    layers = [
        layer("rows", {"type": "rule", "color": colour("faint")}, x=x, x2={"field": "maximum"}, y=y),
        layer("rows", box, x="lower", x2={"field": "upper"}, y=y, href=text("link")),
        layer("points", dots, x="value", y=y),
        layer("rows", {"type": "tick", "size": 20, "thickness": 2, "color": ink, "opacity": 1}, x="median", y=y),
        layer(
            "rows", {"type": "point", "shape": "diamond", "size": 60, "color": ink, "strokeWidth": 1.5}, x="mean", y=y
        ),
        text_at_the_right("rows", "caption", y, width),
    ]
    labels = (series.config for series, _ in members)
    return chart(layers, {"rows": rows, "points": points}, width, 32 * len(rows), labels=labels)


class Loss(NamedTuple):
    percent: float = 0
    is_shown: bool = False


def heat_map(down: Sequence[str], across: Sequence[str], cells: Sequence[Sequence[tuple[Loss, str]]]) -> Spec:
    """Each cell has its text. A loss that was not shown to be one is paler."""
    largest = max((abs(loss.percent) for row in cells for loss, _ in row), default=0) or 1
    rows = [
        {"row": row, "column": column, "caption": Words(caption), "tone": "worse" if loss.percent > 0 else "better"}
        | {"depth": round((0.5 if loss.is_shown else 0.25) * (abs(loss.percent) / largest) ** 0.6, 3)}
        for row, own in enumerate(cells)
        for column, (loss, caption) in enumerate(own)
    ]
    step = max(
        110,
        *(7 * len(caption) + 16 for row in cells for _, caption in row),
        *(min(7 * len(each), 200) for each in across),
    )
    place = {"x": named("column", "across", orient="top", labelAngle=0, labelLimit=step - 6), "y": named("row", "down")}
    tone = text("tone") | {
        "scale": {"domain": ["worse", "better"], "range": [colour("worse"), colour("better")]},
        "legend": None,
    }
    layers = [
        layer(
            "rows",
            {"type": "rect", "stroke": colour("rule")},
            fill=tone,
            fillOpacity=number("depth", scale=None),
            **place,
        ),
        layer("rows", "text", text=text("caption"), **place),
    ]
    return chart(
        layers,
        {"rows": rows},
        step * len(across),
        (34 if len(down) < 12 else ROW_HEIGHT) * len(down),
        down=down,
        across=across,
    )


def cpu_times(rows: Sequence[tuple[str, float, float, float, str]]) -> Spec:
    """Each has a label, its wall, user and system time in percent, and a caption."""
    parts = [
        {"row": place, "part": part, "from": brief(start), "to": brief(end)}
        for place, (_, _, user, system, _) in enumerate(rows)
        for part, start, end in (("user (left)", 0, user), ("sys (right)", user, user + system))
    ]
    walls = [{"row": place, "wall": brief(row[1]), "caption": Words(row[4])} for place, row in enumerate(rows)]
    y, width = named("row", "labels"), 380
    tone = text("part") | {"scale": {"domain": ["user (left)", "sys (right)"], "range": SERIES[:2]}}
    x = number("from", "% of the baseline's wall time; the upright mark is the wall time", axis={"tickCount": 6})
    layers = [
        layer("parts", {"type": "bar", "size": 12, "stroke": colour("paper")}, x=x, x2={"field": "to"}, y=y, fill=tone),
        layer(
            "walls", {"type": "tick", "size": 20, "thickness": 3, "color": colour("ink"), "opacity": 1}, x="wall", y=y
        ),
        text_at_the_right("walls", "caption", y, width),
    ]
    return chart(
        layers, {"parts": parts, "walls": walls}, width, ROW_HEIGHT * len(rows), labels=(row[0] for row in rows)
    )


def histogram(counts: Mapping[str, int], most: int) -> Spec:
    rows = [{"bin": place, "count": count} for place, count in enumerate(counts.values())]
    x = named("bin", "bins", labelAngle=0, title="loss in %")
    y = number(
        "count", "metrics", axis={"tickMinStep": 1, "tickCount": 4, "format": "d"}, scale={"domain": [0, most * 1.15]}
    )
    layers = [
        layer("rows", {"type": "bar", "color": SERIES[0]}, x=x, y=y),
        layer("rows", {"type": "text", "dy": -8}, x=x, y=y, text=number("count")),
    ]
    return chart(layers, {"rows": rows}, 48 * len(rows), 130, bins=counts)


def timeline(names: Sequence[str], title: str, points: Mapping[str, Sequence[float]], page: str) -> Spec:
    """`points` has the columns `trial`, `series`, `value` and `outlier`."""
    x = number(
        "trial",
        "trial",
        scale={"zero": False, "padding": 12, "nice": False},
        axis={"tickMinStep": 1, "tickCount": 10, "grid": False},
    )
    y = number("value", title, scale={"zero": False, "padding": 12}, axis={"tickCount": 6})
    hover = [number("trial"), text("config"), number("value")]
    dots = layer(
        "points",
        {"type": "point", "filled": True, "size": 45, "opacity": 0.85},
        x=x,
        y=y,
        tooltip=hover,
        href=text("link"),
        **by_series(len(names)),
    )
    rings = layer("points", {"type": "point", "size": 220, "color": colour("ink"), "strokeWidth": 1}, x=x, y=y)
    flat = {"flatten": list(points)}
    link = {"calculate": "datum.page && datum.page + '#trial-' + datum.trial", "as": "link"}
    dots["transform"] = [flat, {"calculate": "names[datum.series]", "as": "config"}, link]
    rings["transform"] = [flat, {"filter": "datum.outlier"}]
    return chart(
        [rings, dots] if any(points["outlier"]) else [dots],
        {"points": [{**points, "page": Href(page)}]},
        860,
        220,
        names=names,
    )
