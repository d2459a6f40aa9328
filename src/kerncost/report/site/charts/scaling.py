"""The chart of scaling curves."""

from kerncost.analysis.compare.scaling import Scaling, ScalingPoint
from kerncost.report.model.scaling import largest_mean
from kerncost.report.site.charts.specs import (
    Spec,
    UserText,
    layer,
    layered_chart,
    number_field,
    rounded,
    series_channels,
    text_field,
    title_with_unit,
)
from kerncost.report.wording import fitting_unit, quantity

# Levels such as 1, 2, 4 and 8 get a logarithmic axis once the largest is this many times the least.
_LOGARITHMIC_FROM = 16
# A band is cut off at this many times the largest mean, or the wide one of a few rounds would flatten the curves.
_TALLEST_BAND = 1.5


def _factor_axis(scaling: Scaling, numbers: list[float]) -> Spec:
    """Returns an axis with a tick at each of these numbers. The text list `levels` has their labels."""
    title = title_with_unit(scaling.factor, "bytes" if scaling.factor_unit else "")
    scale: Spec = {"zero": False, "nice": False, "padding": 14}
    if numbers[0] > 0 and numbers[-1] >= _LOGARITHMIC_FROM * numbers[0]:
        scale |= {"type": "log", "base": 2}
        title += ", on a logarithmic scale"
    axis = {"values": numbers, "labelExpr": f"levels[indexof({numbers}, datum.value)]", "labelOverlap": "greedy"}
    return number_field("x", title, scale=scale, axis=axis)


def _row(point: ScalingPoint, unit: str, factor: float) -> Spec:
    """Returns the numbers of a point. Those that it lacks are null, which breaks the line or the band there."""
    low, high = point.interval or (None, None)
    numbers = {"mean": point.mean, "low": low, "high": high}
    row: Spec = {name: None if value is None else rounded(value * factor) for name, value in numbers.items()}
    mean = "" if point.mean is None else quantity(point.mean, unit, significant=4)
    return row | {"x": point.x, "caption": UserText(f"{point.config}: {mean}")}


def scaling_chart(scaling: Scaling) -> Spec:
    """Returns each curve as a line through its means, in a band of their intervals."""
    size = largest_mean(scaling)
    factor, unit = fitting_unit(scaling.unit, size)
    rows = [
        _row(point, scaling.unit, factor) | {"series": index}
        for index, curve in enumerate(scaling.curves)
        for point in curve.points
    ]
    levels = dict(sorted((point.x, point.level) for curve in scaling.curves for point in curve.points))
    x = _factor_axis(scaling, list(levels))

    ends = [row[name] for row in rows for name in ("mean", "low", "high") if row[name] is not None]
    limit = rounded(_TALLEST_BAND * size * factor)
    has_negative_mean = any((row["mean"] or 0) < 0 for row in rows)
    domain = [max(min(ends), -limit) if has_negative_mean else 0, min(max(0, *ends), limit)]
    title = title_with_unit(scaling.metric, unit)
    if scaling.better:
        title += f"; {scaling.better} is better"
    y = number_field("mean", title, scale={"domain": domain, "nice": True}, axis={"tickCount": 6, "titlePadding": 10})

    series = series_channels(len(scaling.curves))
    if len(scaling.curves) == 1:
        series = {name: channel | {"legend": None} for name, channel in series.items()}
    band = {"type": "area", "opacity": 0.18, "clip": True}
    dot = {"type": "point", "filled": True, "size": 60, "opacity": 1}
    layers = [
        layer("rows", band, x=x, y=y | {"field": "low"}, y2={"field": "high"}, color=series["color"]),
        layer("rows", {"type": "line", "strokeWidth": 2}, x=x, y=y, color=series["color"]),
        layer("rows", dot, x=x, y=y, tooltip=text_field("caption"), **series),
    ]
    names = [curve.name for curve in scaling.curves]
    return layered_chart(layers, {"rows": rows}, 620, 300, names=names, levels=levels.values())
