"""The charts of a run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kerncost.model.findings import Comparison
from kerncost.report.model.cells import Cell, LossCell, cell_text
from kerncost.report.model.tables import ReportTable
from kerncost.report.model.values import BoxPlot
from kerncost.report.site.charts.specs import (
    ROW_HEIGHT,
    SitePath,
    Spec,
    UserText,
    calculate,
    caption_layer,
    labelled_axis,
    layer,
    layered_chart,
    number_field,
    rounded,
    series_channels,
    text_field,
    title_with_unit,
    zero_line,
)
from kerncost.report.site.palette import SERIES, colour
from kerncost.report.wording import fitting_unit, quantity, verdict_style

MOST_POINTS_IN_A_BOX = 300
# In percent. A wider linear axis would hide the small changes.
_WIDEST_LINEAR_AXIS = 40
_LOGARITHMIC_TICKS = [sign * step * 10**power for sign in (-1, 1) for power in range(7) for step in (1, 3)]
# By the style of a verdict, the shape and the colour of its point.
_VERDICT_POINTS = {
    "worse": ("triangle-up", colour("worse")),
    "better": ("triangle-down", colour("better")),
    "different": ("square", colour("ink")),
    "equivalent": ("circle", colour("faint")),
    "inconclusive": ("diamond", colour("alert")),
}
# In pixels, roughly.
_CHARACTER_WIDTH = 7


@dataclass(frozen=True)
class ChartEstimate:
    """One row of a forest plot: a comparison, with a label on its left and a caption on its right."""

    label: str
    comparison: Comparison
    caption: str
    link: str


def _percent_axis(comparisons: Sequence[Comparison], title: str, *, must_be_linear: bool) -> Spec:
    """Returns an axis with room for all intervals and margins. A wide one is logarithmic."""
    margin = max(comparison.margin_percent for comparison in comparisons)
    ends = [-margin, margin]
    for comparison in comparisons:
        ends += comparison.interval_percent or [comparison.change_percent or 0]
    low, high = min(ends), max(ends)
    if must_be_linear or high - low <= _WIDEST_LINEAR_AXIS:
        return {"title": title, "axis": {"format": "+,.4~r", "tickCount": 7}, "scale": {"padding": 12, "nice": False}}
    ticks = sorted(tick for tick in (0, *_LOGARITHMIC_TICKS) if low <= tick <= high)
    return {
        "title": f"{title}, on a scale that is logarithmic beyond 1%",
        "axis": {"format": "+,d", "values": ticks, "labelOverlap": True},
        "scale": {"type": "symlog", "padding": 12, "nice": False},
    }


def _forest_row(index: int, estimate: ChartEstimate) -> Spec:
    comparison = estimate.comparison
    low, high = comparison.interval_percent or (None, None)
    return {
        "row": index,
        "change": comparison.change_percent,
        "low": low,
        "high": high,
        "kind": verdict_style(comparison),
        "least": -comparison.margin_percent,
        "most": comparison.margin_percent,
        "zero": 0,
        "caption": UserText(estimate.caption),
        "link": SitePath(estimate.link),
    }


def forest_plot(estimates: Sequence[ChartEstimate], title: str, *, as_bars: bool = False) -> Spec:
    """Returns a forest plot: every change in percent as a point, with its interval as a line.

    Behind each row is its margin, or with `as_bars` a bar from zero to the change.
    """
    width = 440
    y = labelled_axis("row", "labels")
    rows = [_forest_row(index, estimate) for index, estimate in enumerate(estimates)]
    bounded = [row for row in rows if row["low"] is not None]
    unbounded = [{"row": row["row"]} for row in rows if row["low"] is None and row["change"] is not None]

    if as_bars:
        bar = {"type": "bar", "color": colour("rule"), "size": 14}
        background = layer("rows", bar, x="change", x2={"field": "zero"}, y=y)
    else:
        band = {"type": "rect", "color": colour("rule"), "opacity": 0.6}
        background = layer("rows", band, x="least", x2={"field": "most"}, y=y)
    comparisons = [estimate.comparison for estimate in estimates]
    background["encoding"]["x"] |= _percent_axis(comparisons, title, must_be_linear=as_bars)
    layers = [background, zero_line()]

    line = {"type": "rule", "strokeWidth": 2, "color": colour("ink")}
    if bounded:
        layers.append(layer("bounded", line, x="low", x2={"field": "high"}, y=y))
    dashed_line = line | {"strokeWidth": 1, "strokeDash": [3, 3]}
    layers.append(layer("unbounded", dashed_line, x={"value": 0}, x2={"value": width}, y=y))

    drawn_styles = {row["kind"] for row in rows if row["change"] is not None}
    points = {style: point for style, point in _VERDICT_POINTS.items() if style in drawn_styles}
    color = text_field("kind", scale={"domain": list(points), "range": [color for _, color in points.values()]})
    shape = text_field("kind", scale={"domain": list(points), "range": [shape for shape, _ in points.values()]})
    dot = {"type": "point", "filled": True, "size": 80, "opacity": 1}
    layers.append(layer("rows", dot, x="change", y=y, color=color, shape=shape, href=text_field("link")))
    layers.append(caption_layer("rows", y, width))

    datasets = {"rows": rows, "bounded": bounded, "unbounded": unbounded}
    labels = [estimate.label for estimate in estimates]
    return layered_chart(layers, datasets, width, ROW_HEIGHT * len(rows), labels=labels)


def box_plot(plot: BoxPlot, link: str) -> Spec:
    """Returns a box plot of one metric, with a row for every config. The boxes lead to `link`."""
    metric = plot.samples[0][0].metric
    largest = max(max(abs(summary.minimum), abs(summary.maximum)) for _, summary in plot.samples)
    factor, unit = fitting_unit(metric.unit, largest)
    rows = []
    points = []
    for index, (series, summary) in enumerate(plot.samples):
        lower, upper = summary.quartiles
        numbers = {"minimum": summary.minimum, "median": summary.median, "mean": summary.mean}
        numbers |= {"maximum": summary.maximum, "lower": lower, "upper": upper}
        caption = f"{quantity(summary.mean, metric.unit, largest, 4)} {plot.letters.get(series.config, '')}".strip()
        row: Spec = {name: rounded(value * factor) for name, value in numbers.items()}
        rows.append(row | {"row": index, "caption": UserText(caption), "link": SitePath(link)})
        stride = math.ceil(summary.n / MOST_POINTS_IN_A_BOX)
        for number, value in enumerate(series.values[::stride], 1):
            # Steps of the golden ratio spread the points evenly over the box's height.
            points.append({"row": index, "value": rounded(value * factor), "shift": round(number * 0.618 % 1, 2)})

    width = 290
    scale = {"zero": False, "padding": 10, "nice": False}
    x = number_field("minimum", title_with_unit(metric.name, unit), scale=scale, axis={"tickCount": 5})
    y = labelled_axis("row", "labels")
    whisker = {"type": "rule", "color": colour("faint")}
    box = {"type": "bar", "size": 20, "fill": colour("panel"), "stroke": colour("faint")}
    shift = {"expr": "datum.shift * 16 - 8"}
    dot = {"type": "circle", "size": 22, "color": SERIES[0], "opacity": 0.65, "yOffset": shift}
    tick = {"type": "tick", "size": 20, "thickness": 2, "color": colour("ink"), "opacity": 1}
    diamond = {"type": "point", "shape": "diamond", "size": 60, "color": colour("ink"), "strokeWidth": 1.5}
    layers = [
        layer("rows", whisker, x=x, x2={"field": "maximum"}, y=y),
        layer("rows", box, x="lower", x2={"field": "upper"}, y=y, href=text_field("link")),
        layer("points", dot, x="value", y=y),
        layer("rows", tick, x="median", y=y),
        layer("rows", diamond, x="mean", y=y),
        caption_layer("rows", y, width),
    ]
    labels = [series.config for series, _ in plot.samples]
    return layered_chart(layers, {"rows": rows, "points": points}, width, 32 * len(rows), labels=labels)


def _heat_map_cell(cell: Cell, largest_percent: float) -> Spec:
    percent = full_opacity = 0.0
    if isinstance(cell, LossCell):
        percent = cell.percent or 0
        full_opacity = 0.5 if cell.is_different else 0.25
    return {
        "caption": UserText(cell_text(cell)),
        "tone": "worse" if percent > 0 else "better",
        "depth": round(full_opacity * (abs(percent) / largest_percent) ** 0.6, 3),
    }


def heat_map(table: ReportTable) -> Spec:
    """Returns a table of losses, coloured by their size. One that was not shown to be a difference is paler."""
    down = [cell_text(row[0]) for row in table.rows]
    across = [cell_text(cell) for cell in table.header[1:]]
    largest_percent = max((abs(loss.percent or 0) for loss in table.cells(LossCell)), default=0) or 1
    rows: list[Spec] = [
        {"row": row_index, "column": column_index} | _heat_map_cell(cell, largest_percent)
        for row_index, row in enumerate(table.rows)
        for column_index, cell in enumerate(row[1:])
    ]
    caption_widths = [_CHARACTER_WIDTH * len(row["caption"]) + 16 for row in rows]
    label_widths = [_CHARACTER_WIDTH * len(label) + 16 for label in across]
    cell_width = max(110, *caption_widths, *label_widths)
    cell_height = 34 if len(down) < 12 else ROW_HEIGHT
    x = labelled_axis("column", "across", orient="top", labelAngle=0)
    y = labelled_axis("row", "down")
    tones = ["worse", "better"]
    fill = text_field("tone", scale={"domain": tones, "range": [colour(tone) for tone in tones]}, legend=None)
    rectangle = {"type": "rect", "stroke": colour("rule")}
    layers = [
        layer("rows", rectangle, fill=fill, fillOpacity=number_field("depth", scale=None), x=x, y=y),
        layer("rows", "text", text=text_field("caption"), x=x, y=y),
    ]
    width, height = cell_width * len(across), cell_height * len(down)
    return layered_chart(layers, {"rows": rows}, width, height, down=down, across=across)


def cpu_time_chart(rows: Sequence[tuple[str, float, float, float, str]]) -> Spec:
    """Returns bars of user and system time, with a mark for the wall time.

    A row is a label; the wall, user and system time, in percent of the baseline's wall time; and a caption.
    """
    user_part, system_part = "user (left)", "sys (right)"
    labels = []
    parts = []
    walls = []
    for index, (label, wall, user, system, caption) in enumerate(rows):
        labels.append(label)
        parts.append({"row": index, "part": user_part, "from": 0.0, "to": rounded(user)})
        parts.append({"row": index, "part": system_part, "from": rounded(user), "to": rounded(user + system)})
        walls.append({"row": index, "wall": rounded(wall), "caption": UserText(caption)})

    width = 380
    x = number_field("from", "% of the baseline's wall time; the upright mark is the wall time", axis={"tickCount": 6})
    y = labelled_axis("row", "labels")
    fill = text_field("part", scale={"domain": [user_part, system_part], "range": SERIES[:2]})
    bar = {"type": "bar", "size": 12, "stroke": colour("paper")}
    tick = {"type": "tick", "size": 20, "thickness": 3, "color": colour("ink"), "opacity": 1}
    layers = [
        layer("parts", bar, x=x, x2={"field": "to"}, y=y, fill=fill),
        layer("walls", tick, x="wall", y=y),
        caption_layer("walls", y, width),
    ]
    return layered_chart(layers, {"parts": parts, "walls": walls}, width, ROW_HEIGHT * len(rows), labels=labels)


def loss_histogram(counts: Mapping[str, int], most: int) -> Spec:
    """Returns bars for how many metrics have a loss in each range. The axis has room for a count of `most`."""
    rows = [{"bin": index, "count": count} for index, count in enumerate(counts.values())]
    x = labelled_axis("bin", "bins", labelAngle=0, title="loss in %")
    axis = {"tickMinStep": 1, "tickCount": 4, "format": "d"}
    y = number_field("count", "metrics", axis=axis, scale={"domain": [0, most * 1.15]})
    layers = [
        layer("rows", {"type": "bar", "color": SERIES[0]}, x=x, y=y),
        layer("rows", {"type": "text", "dy": -8}, x=x, y=y, text=number_field("count")),
    ]
    return layered_chart(layers, {"rows": rows}, 48 * len(rows), 130, bins=counts)


def trial_timeline(configs: Sequence[str], title: str, columns: Mapping[str, Sequence[float]], page: str) -> Spec:
    """Returns the values of trials in time order, with rings around outliers. A point links to its row on `page`.

    The `columns` are `trial` (its number), `series` (the index of its config), `value` and `outlier` (0 or 1).
    """
    x_axis = {"tickMinStep": 1, "tickCount": 10, "grid": False}
    x = number_field("trial", "trial", scale={"zero": False, "padding": 12, "nice": False}, axis=x_axis)
    y = number_field("value", title, scale={"zero": False, "padding": 12}, axis={"tickCount": 6})
    tooltip = [number_field("trial"), text_field("config"), number_field("value", title)]
    columns_to_rows = {"flatten": list(columns)}

    layers = []
    if any(columns["outlier"]):
        rings = layer("points", {"type": "point", "size": 220, "color": colour("ink"), "strokeWidth": 1}, x=x, y=y)
        rings["transform"] = [columns_to_rows, {"filter": "datum.outlier"}]
        layers.append(rings)
    dot = {"type": "point", "filled": True, "size": 45, "opacity": 0.85}
    dots = layer("points", dot, x=x, y=y, tooltip=tooltip, href=text_field("link"), **series_channels(len(configs)))
    dots["transform"] = [
        columns_to_rows,
        calculate("config", "names[datum.series]"),
        calculate("link", "datum.page && datum.page + '#trial-' + datum.trial"),
    ]
    layers.append(dots)
    return layered_chart(layers, {"points": [{**columns, "page": SitePath(page)}]}, 860, 220, names=configs)
