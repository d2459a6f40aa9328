"""A forecast as text."""

import math
from collections.abc import Sequence

from kerncost.forecast.counting import Rates
from kerncost.forecast.ranges import CostRange
from kerncost.report.model.cells import Cell, DisplayCell
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.render.renderer import Renderer
from kerncost.report.wording import format_number

# In percent. A cost below this is as good as none.
_NEGLIGIBLE = 0.1


def _percent(value: float, *, is_ceiling: bool) -> str:
    return format_number(abs(value), 2, math.ceil if is_ceiling else math.floor) + "%"


def _range_in_words(cost: CostRange) -> str:
    floor, ceiling = cost.floor_percent, cost.ceiling_percent
    side = "less" if (floor or ceiling or 0) < 0 else "more"
    if ceiling is None:
        amount = f"at least {_percent(floor, is_ceiling=False)} {side}" if abs(floor) >= _NEGLIGIBLE else "unknown"
        return f"{amount}; no upper end, since {cost.why_open}"
    if abs(ceiling) < _NEGLIGIBLE:
        return f"under {_NEGLIGIBLE}% {side}"
    if abs(floor) < _NEGLIGIBLE:
        return f"at most {_percent(ceiling, is_ceiling=True)} {side}"
    return f"{_percent(floor, is_ceiling=False)} to {_percent(ceiling, is_ceiling=True)} {side}"


def _range_cell(cost: CostRange) -> DisplayCell:
    return DisplayCell(
        _range_in_words(cost), {"floor percent": cost.floor_percent, "ceiling percent": cost.ceiling_percent}
    )


def _rate_table(rates: Rates) -> ReportTable:
    def rate(value: float | None, *, is_whole: bool = True) -> DisplayCell:
        if value is None:
            return DisplayCell("not counted")
        return (
            DisplayCell(f"{value:,.0f}", {"": value})
            if is_whole
            else DisplayCell(f"at least {value:,.0f}", {"low": value})
        )

    rows: list[list[Cell]] = [
        ["system calls", rate(rates.system_calls, is_whole=rates.has_all_system_calls)],
        ["context switches", rate(rates.context_switches, is_whole=rates.has_all_switches)],
        ["those after another process", rate(rates.process_switches, is_whole=rates.has_all_switches)],
        ["page faults", rate(rates.faults)],
    ]
    return ReportTable(f"Counted while it kept {rates.cpus:.2f} CPUs busy", ["", "per second"], rows, right=[1])


def forecast_lines(
    heading: str, rates: Rates, forecasts: Sequence[CostRange], notes: Sequence[str], renderer: Renderer
) -> list[str]:
    """Returns the rates, the ranges, what is left out, and the plan that would measure the largest cost."""
    blocks = [renderer.paragraph(heading), renderer.tables(TableGroup([_rate_table(rates)]))]
    if forecasts:
        rows: list[list[Cell]] = [
            [f"{cost.config} against {cost.baseline}", cost.run[:8], _range_cell(cost)] for cost in forecasts
        ]
        table = ReportTable("Forecast, not a measurement", ["", "prices from run", "CPU time for the same work"], rows)
        legend = ["A range runs from a program with a small footprint to one with a large one."]
        blocks.append(renderer.tables(TableGroup([table], legend)))
    blocks.append(renderer.paragraph(" ".join(notes)))
    if forecasts:
        largest = max(forecasts, key=lambda cost: abs(cost.ceiling_percent or cost.floor_percent))
        intro = renderer.paragraph(f"To measure {largest.config}, fill in this plan and give it to `kerncost run`:")
        blocks.append(intro + renderer.verbatim([f"  {line}" for line in largest.plan.splitlines()]))
    else:
        blocks.append(renderer.paragraph("To measure it instead: `kerncost run --server SERVER -- CLIENT`."))
    return renderer.document(blocks)
