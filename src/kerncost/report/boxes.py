"""Box plots in a terminal, with the letter groups beside them."""

from typing import TYPE_CHECKING

from kerncost.analysis.analysis import Analysis, Summary
from kerncost.model.findings import Series
from kerncost.report.layout import shortened
from kerncost.report.significance_tests import choice_in_words
from kerncost.report.styles import TextTable
from kerncost.report.tables import subject, with_notes
from kerncost.report.wording import quantity

if TYPE_CHECKING:
    from kerncost.analysis.compare.groups import GroupTests

_LONGEST_NAME = 24
_WIDEST_BOX = 60
LEGEND = "Boxes: ├ least, ━ the middle half, ┃ median, ● mean, ┤ most. Configs that share a letter were not told apart."


def _box(summary: Summary, low: float, high: float, width: int) -> str:
    def cell(value: float) -> int:
        return min(max(round((value - low) / (high - low) * (width - 1)), 0), width - 1) if high > low else 0

    cells = ["·"] * width
    for start, end, symbol in ((summary.minimum, summary.maximum, "─"), (*summary.quartiles, "━")):
        cells[cell(start) : cell(end) + 1] = symbol * (cell(end) - cell(start) + 1)
    for value, symbol in ((summary.minimum, "├"), (summary.maximum, "┤"), (summary.median, "┃"), (summary.mean, "●")):
        cells[cell(value)] = symbol
    return "".join(cells)


def _plot(title: str, members: list[tuple[Series, Summary]], tests: "GroupTests | None", width: int) -> TextTable:
    letters = (tests and tests.groups) or {}
    low, high = min(each.minimum for _, each in members), max(each.maximum for _, each in members)
    unit, size = members[0][0].metric.unit, max(abs(low), abs(high))
    starts = [
        [
            shortened(series.config, _LONGEST_NAME),
            f"{summary.n:,}",
            quantity(summary.mean, unit, size, 4),
            letters.get(series.config, ""),
        ]
        for series, summary in members
    ]
    header = ["", "n", "mean", ""]
    room = min(
        max(width - sum(max(map(len, column)) + 2 for column in zip(header, *starts, strict=True)), 24), _WIDEST_BOX
    )
    ends = quantity(low, unit, size, 4), quantity(high, unit, size, 4)
    axis = ends[0] + "·" * max(room - len(ends[0]) - len(ends[1]), 1) + ends[1]
    rows = [[*start, _box(summary, low, high, room)] for start, (_, summary) in zip(starts, members, strict=True)]
    return TextTable(title, [*header, axis], rows, [1, 2], [choice_in_words(tests)] if tests else [])


def boxes(analysis: Analysis, width: int) -> list[TextTable]:
    tests = {(each.target, each.workload, each.metric): each for each in analysis.anova}
    members: dict[tuple[str, str, str], list[tuple[Series, Summary]]] = {}
    for series, summary in analysis.summaries:
        if summary and series.metric.primary:
            members.setdefault((series.target, series.workload, series.metric.name), []).append((series, summary))
    name = subject(analysis)
    return with_notes([_plot(name(*key), found, tests.get(key), width) for key, found in members.items()], [LEGEND])
