"""The parts that Vega-Lite charts share. A user's text is only ever data, and never part of an expression."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kerncost.formats import units
from kerncost.report.site.palette import SERIES, colour

# A Vega-Lite specification, or a part of one.
Spec = dict[str, Any]

FONT = "Helvetica, Arial, sans-serif"
# In pixels.
ROW_HEIGHT = 24
_PADDING, _WIDER_PER_CHARACTER = 8, 1.2
_UNNAMED_METRICS = ("value", "result")
# Seven, against six colours, so that the pairs do not repeat soon.
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right"]
_TEXT_STYLE = {"labelColor": colour("ink"), "titleColor": colour("faint"), "labelFontSize": 12, "titleFontSize": 12}
_CONFIG = {
    "font": FONT,
    "view": {"stroke": None},
    "axis": _TEXT_STYLE
    | {"titleFontWeight": "normal", "labelLimit": 0}
    | dict.fromkeys(("gridColor", "domainColor", "tickColor"), colour("rule")),
    "legend": _TEXT_STYLE | {"orient": "top", "title": None, "labelLimit": 0, "symbolOpacity": 1},
    "text": {"color": colour("ink"), "fontSize": 12},
    "title": {"color": colour("ink"), "anchor": "start", "fontSize": 14, "offset": 12},
    # The table beside a chart is what a screen reader can use.
    "aria": False,
}


class UserText(str):
    """A text in a specification that may be a user's, and so may have to be redacted."""


class SitePath(str):
    """A link in a specification, as a path from the top of the site."""


def _room_for(texts: Sequence[str]) -> int:
    """Returns the margin beside these texts. A reader's font may be wider than the one that a chart is laid out in."""
    return _PADDING + math.ceil(_WIDER_PER_CHARACTER * max(map(len, texts), default=0))


def layered_chart(
    layers: Iterable[Spec], datasets: Mapping[str, Any], width: int, height: int, **text_lists: Iterable[str]
) -> Spec:
    """Returns a whole chart. Its expressions can look up the `text_lists` by name."""
    lists = {name: [UserText(text) for text in texts] for name, texts in text_lists.items()}
    captions = [row.get("caption", "") for rows in datasets.values() for row in rows]
    left_labels = [*lists.get("labels", ()), *lists.get("down", ())]
    return {
        "width": width,
        "height": height,
        "background": colour("paper"),
        "padding": {"left": _room_for(left_labels), "right": _room_for(captions), "top": _PADDING, "bottom": _PADDING},
        "datasets": datasets,
        "params": [{"name": name, "value": texts} for name, texts in lists.items()],
        "layer": list(layers),
        "config": _CONFIG,
    }


def layer(dataset: str, mark: str | Spec, **channels: Any) -> Spec:
    """Returns a layer that draws a mark for every row of a dataset. A channel that is a string is a `number_field`."""
    encoding = {name: number_field(value) if isinstance(value, str) else value for name, value in channels.items()}
    return {"data": {"name": dataset}, "mark": mark, "encoding": encoding}


def number_field(field: str, title: str | None = None, **options: Any) -> Spec:
    """Returns a channel that shows a field as a number."""
    channel: Spec = {"field": field, "type": "quantitative"}
    if title:
        channel["title"] = UserText(title)
    return channel | options


def text_field(field: str, **options: Any) -> Spec:
    """Returns a channel that shows a field as a text or a category."""
    return {"field": field, "type": "nominal", **options}


def labelled_axis(field: str, text_list: str, **options: Any) -> Spec:
    """Returns an axis whose field is an index into one of the chart's text lists, which has the labels."""
    axis = {"labelExpr": f"{text_list}[datum.value]", "ticks": False, "domain": False, "labelPadding": 8, "title": None}
    return {"field": field, "type": "ordinal", "axis": axis | options}


def series_channels(count: int) -> Spec:
    """Returns the colour and the shape for the field `series`, which is an index into the text list `names`."""
    legend = {"labelExpr": "names[datum.value]", "columns": 3 if count > 4 else 2, "columnPadding": 30}

    def channel(choices: Sequence[str]) -> Spec:
        scale = {"domain": list(range(count)), "range": [choices[index % len(choices)] for index in range(count)]}
        return text_field("series", scale=scale, legend=legend)

    return {"color": channel(SERIES), "shape": channel(_SHAPES)}


def calculate(field: str, expression: str) -> Spec:
    """Returns a transform that gives every row another field."""
    return {"calculate": expression, "as": field}


def zero_line() -> Spec:
    """Returns a layer with an upright line at x = 0."""
    return {
        "data": {"values": [{}]},
        "mark": {"type": "rule", "color": colour("faint")},
        "encoding": {"x": {"datum": 0}},
    }


def caption_layer(dataset: str, y: Spec, width: int) -> Spec:
    """Returns a layer that writes every row's field `caption` to the right of a chart of this width."""
    mark = {"type": "text", "align": "left", "dx": 12}
    return layer(dataset, mark, x={"value": width}, y=y, text=text_field("caption"))


def title_with_unit(name: str, unit: str) -> str:
    """Returns the title of an axis, such as "time (ms)". Where a file did not name its quantity, the unit tells it."""
    unit = unit.strip()
    if name in _UNNAMED_METRICS:
        name = _quantity_in(unit) or "measured value"
        return f"{name} ({unit or 'no unit was given'})"
    return f"{name} ({unit})" if unit else name


def _quantity_in(unit: str) -> str | None:
    if units.is_time(unit):
        return "time"
    if units.is_rate(unit):
        return "rate"
    return "size" if units.kind(units.spelling(unit)) == "size" else None


def rounded(value: float) -> float:
    """Returns a value with no more digits than a chart can show, which keeps the page small."""
    return float(f"{value:.6g}")
