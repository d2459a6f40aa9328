"""Intervals and box plots, drawn with characters."""

from bisect import bisect_left

from rich.cells import cell_len

from kerncost.model.findings import Comparison
from kerncost.report.model.cells import AxisCell, BoxCell, Cell, cell_text
from kerncost.report.model.tables import ReportTable

PICTURE_LEGEND = "In the picture, │ is zero and the dots step by ×3 from 1%."
# The upper edge of each place in an interval's picture, in percent. It is fixed, so that pictures compare across runs.
_EDGES = (-10, -3, -1, 1, 3, 10, 30, 100)
_ZERO = _EDGES.index(1)
_NARROWEST_BOX, _WIDEST_BOX = 24, 60


def interval_picture(comparison: Comparison) -> str:
    """Returns a change and its interval as a picture such as "···│·─●─·"; empty if it has no interval in percent."""
    if comparison.change_percent is None or comparison.interval_percent is None:
        return ""
    low, high = comparison.interval_percent
    covered = range(bisect_left(_EDGES, low), bisect_left(_EDGES, high) + 1)
    places = ["─" if index in covered else "·" for index in range(len(_EDGES) + 1)]
    if _ZERO not in covered:
        places[_ZERO] = "│"
    elif low > 0:
        places[_ZERO] = "├"
    else:
        places[_ZERO] = "┤" if high < 0 else "┼"
    places[bisect_left(_EDGES, comparison.change_percent)] = "●"
    return "".join(places)


def _box(cell: BoxCell, width: int) -> str:
    summary, low, high = cell.summary, cell.axis.low.value, cell.axis.high.value

    def place_of(value: float) -> int:
        return min(max(round((value - low) / (high - low) * (width - 1)), 0), width - 1) if high > low else 0

    places = ["·"] * width
    for start, end, symbol in ((summary.minimum, summary.maximum, "─"), (*summary.quartiles, "━")):
        places[place_of(start) : place_of(end) + 1] = symbol * (place_of(end) - place_of(start) + 1)
    for value, symbol in ((summary.minimum, "├"), (summary.maximum, "┤"), (summary.median, "┃"), (summary.mean, "●")):
        places[place_of(value)] = symbol
    return "".join(places)


def _drawn(cell: Cell, box_width: int) -> str:
    if isinstance(cell, BoxCell):
        return _box(cell, box_width)
    if isinstance(cell, AxisCell):
        low, high = cell.low.in_words(), cell.high.in_words()
        return low + "·" * max(box_width - cell_len(low + high), 1) + high
    return cell_text(cell)


def text_rows(table: ReportTable, width: int) -> list[list[str]]:
    """Returns a table's header and rows as text. Box plots are drawn in the room that the other columns leave."""
    rows = [table.header, *table.rows]
    box_width = 0
    if isinstance(table.header[-1], AxisCell):
        other_columns = zip(*(row[:-1] for row in rows), strict=True)
        used = sum(max(cell_len(cell_text(cell)) for cell in column) + 2 for column in other_columns)
        box_width = min(max(width - used, _NARROWEST_BOX), _WIDEST_BOX)
    return [[_drawn(cell, box_width) for cell in row] for row in rows]
