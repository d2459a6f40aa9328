"""The parts that Vega-Lite charts share. A user's text is only ever data, and never part of an expression."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kerncost.report.site.palette import SERIES, colour

Spec = dict[str, Any]

ROW_HEIGHT = 24
# Seven, against six colours, so that the pairs do not repeat soon.
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right"]
_TEXT = {"labelColor": colour("ink"), "titleColor": colour("faint"), "labelFontSize": 12, "titleFontSize": 12}
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": _TEXT
    | {"titleFontWeight": "normal", "labelLimit": 330}
    | dict.fromkeys(("gridColor", "domainColor", "tickColor"), colour("rule")),
    "legend": _TEXT | {"orient": "top", "title": None, "labelLimit": 420, "symbolOpacity": 1},
    "text": {"color": colour("ink"), "fontSize": 12},
    "title": {"color": colour("ink"), "anchor": "start", "fontSize": 14, "offset": 12},
    # The table beside a chart is what a screen reader can use.
    "aria": False,
}


class Words(str):
    """Text that may be a user's, and may have to be redacted."""


class Href(str):
    """A path from the top of the site."""


def chart(layers: Iterable[Spec], datasets: Mapping[str, Any], width: int, height: int, **lists: Iterable[str]) -> Spec:
    """Expressions can look up the `lists` by name."""
    return {
        "width": width,
        "height": height,
        "background": colour("paper"),
        "datasets": datasets,
        "params": [{"name": name, "value": [Words(text) for text in texts]} for name, texts in lists.items()],
        "layer": list(layers),
        "config": _CONFIG,
    }


def layer(dataset: str, mark: str | Spec, **encoding: Any) -> Spec:
    """A channel that is given a name shows that field as a number."""
    channels = {key: number(each) if isinstance(each, str) else each for key, each in encoding.items()}
    return {"data": {"name": dataset}, "mark": mark, "encoding": channels}


def number(field: str, title: str | None = None, **keys: Any) -> Spec:
    return {"field": field, "type": "quantitative"} | ({"title": Words(title)} if title else {}) | keys


def text(field: str) -> Spec:
    return {"field": field, "type": "nominal"}


def named(field: str, names: str, **axis: Any) -> Spec:
    """An axis on which the field's numbers stand for the entries of a list."""
    labels = {"labelExpr": f"{names}[datum.value]", "ticks": False, "domain": False, "labelPadding": 8, "title": None}
    return {"field": field, "type": "ordinal", "axis": labels | axis}


def by_series(count: int) -> Spec:
    """The colour and the shape for the field `series`, which counts along the list `names`."""

    def channel(choices: Sequence[str]) -> Spec:
        scale = {"domain": list(range(count)), "range": [choices[at % len(choices)] for at in range(count)]}
        return text("series") | {
            "scale": scale,
            "legend": {"labelExpr": "names[datum.value]", "columns": 2 + (count > 4)},
        }

    return {"color": channel(SERIES), "shape": channel(_SHAPES)}


def zero_line() -> Spec:
    return {
        "data": {"values": [{}]},
        "mark": {"type": "rule", "color": colour("faint")},
        "encoding": {"x": {"datum": 0}},
    }


def text_at_the_right(dataset: str, field: str, y: Spec, width: int) -> Spec:
    return layer(dataset, {"type": "text", "align": "left", "dx": 12}, x={"value": width}, y=y, text=text(field))


def brief(value: float) -> float:
    """As many digits as a chart can show."""
    return float(f"{value:.6g}")
