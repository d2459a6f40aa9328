"""The differential flame graph of an explanation. Vega lays it out, with its partition transform."""

from collections import defaultdict
from dataclasses import dataclass

from kerncost.explain.findings import Explanation
from kerncost.model.profiles import KERNEL_SUFFIX
from kerncost.report.site.blocks import Chart
from kerncost.report.site.charts.specs import FONT, Spec, UserText, rounded
from kerncost.report.site.palette import colour
from kerncost.report.wording import quantity

# In pixels.
_WIDTH, _FRAME_HEIGHT = 1100, 18
# A frame with less of the time would be under two pixels wide. Its time is left in its caller's width.
_LEAST_SHARE = 0.0015
# Recursion can make a stack far higher than a page.
_MOST_FRAMES = 60


@dataclass
class _Frame:
    """One box: the seconds in it and in all that it calls, and the change of those in the function itself."""

    before: float = 0
    after: float = 0
    own_change: float = 0


def _frames_by_path(explanation: Explanation) -> dict[tuple[str, ...], _Frame]:
    frames: dict[tuple[str, ...], _Frame] = defaultdict(_Frame)
    for stack, (before, after) in explanation.stacks.items():
        path = tuple(stack.split(";"))
        if len(path) > _MOST_FRAMES:
            path = ("[outer frames]", *path[1 - _MOST_FRAMES :])
        for depth in range(len(path) + 1):
            frames[path[:depth]].before += before
            frames[path[:depth]].after += after
        frames[path].own_change += after - before
    return frames


def _rows(explanation: Explanation, frames: dict[tuple[str, ...], _Frame], *, by_after: bool) -> list[Spec]:
    """Returns a row for each frame that is wide enough, with callers before the functions that they call."""
    widths = {path: frame.after if by_after else frame.before for path, frame in frames.items()}
    paths = sorted(path for path in frames if widths[path] > _LEAST_SHARE * widths[()])
    numbers = {path: number for number, path in enumerate(paths)}
    own_widths = {path: widths[path] for path in paths}
    for path in paths[1:]:
        own_widths[path[:-1]] -= widths[path]
    # Only what the table names has a colour, so that noise has none.
    changed = {function.frame for function in explanation.functions}
    changes = {path: frames[path].own_change if path and path[-1] in changed else 0 for path in paths}
    largest = max(map(abs, changes.values())) or 1
    rows = []
    for path in paths:
        name = path[-1].removesuffix(KERNEL_SUFFIX) if path else "all"
        times = " to ".join(quantity(seconds, "s") for seconds in (frames[path].before, frames[path].after))
        rows.append(
            {
                "id": numbers[path],
                "parent": numbers[path[:-1]] if path else None,
                "name": UserText(name),
                "is_kernel": bool(path) and path[-1].endswith(KERNEL_SUFFIX),
                "own": rounded(max(own_widths[path], 0)),
                "shade": round(changes[path] / largest, 3),
                "tip": UserText(f"{name}: from {times} per {explanation.unit}, with what it calls"),
                "level": len(path),
            }
        )
    return rows


def _marks() -> list[Spec]:
    left, right = "max(scale('x', datum.x0), 0)", "min(scale('x', datum.x1), width)"
    bottom = f"height - datum.level * {_FRAME_HEIGHT}"
    box = {
        "x": {"signal": left},
        "x2": {"signal": f"max({right}, {left})"},
        "y": {"signal": f"{bottom} - {_FRAME_HEIGHT}"},
        "y2": {"signal": bottom},
        "fill": [
            {"test": "datum.shade > 0", "value": colour("series-2")},
            {"test": "datum.shade < 0", "value": colour("series-1")},
            {"value": colour("faint")},
        ],
        "fillOpacity": {"signal": "datum.shade ? 0.25 + 0.45 * abs(datum.shade) : datum.is_kernel ? 0.3 : 0.14"},
        "stroke": {"value": colour("paper")},
        "tooltip": {"field": "tip"},
        "cursor": {"value": "pointer"},
    }
    label = {
        "x": {"signal": f"{left} + 3"},
        "y": {"signal": f"{bottom} - 5"},
        "text": {"signal": f"{right} - {left} > 28 ? datum.name : ''"},
        "limit": {"signal": f"max({right} - {left} - 6, 1)"},
        "fill": {"value": colour("ink")},
        "fontSize": {"value": 11},
        "font": {"value": FONT},
    }
    return [
        {"type": "rect", "name": "box", "clip": True, "from": {"data": "frames"}, "encode": {"update": box}},
        {"type": "text", "interactive": False, "from": {"data": "frames"}, "encode": {"update": label}},
    ]


def flame_graph(explanation: Explanation) -> Chart | None:
    """Returns the stacks of the side that takes more time, coloured by their change; None without any."""
    frames = _frames_by_path(explanation)
    if not explanation.event or not frames:
        return None
    by_after = frames[()].after >= frames[()].before
    rows = _rows(explanation, frames, by_after=by_after)
    layout = [
        {"type": "stratify", "key": "id", "parentKey": "parent"},
        {"type": "partition", "field": "own", "size": [1, 1]},
    ]
    zoom = {"events": "@box:click", "update": "[datum.x0, datum.x1]"}
    spec = {
        "width": _WIDTH,
        "height": _FRAME_HEIGHT * (1 + max(row["level"] for row in rows)),
        "background": colour("paper"),
        "padding": 8,
        "config": {"aria": False},
        "data": [{"name": "frames", "values": rows, "transform": layout}],
        "signals": [{"name": "shown", "value": [0, 1], "on": [zoom]}],
        "scales": [{"name": "x", "domain": {"signal": "shown"}, "range": "width", "zero": False}],
        "marks": _marks(),
    }
    note = (
        f"Widths are CPU time under {explanation.config if by_after else explanation.baseline}, and callers are below. "
        "Orange functions take more time for the same work, and blue ones less. The kernel is the darker grey. "
        "In a site, a click zooms in on a box, and one on the lowest zooms out."
    )
    return Chart(f"Flame graph of {explanation.workload}: {explanation.config}", spec, note)
