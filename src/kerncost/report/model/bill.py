"""The tables of a bill: what each group of mitigations costs."""

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.bill import Bill, BillItem, BillPart
from kerncost.formats.quantities import count_of
from kerncost.model.findings import Comparison, Verdict
from kerncost.report.model.cells import Cell, CostCell, DisplayCell
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.wording import change_with_interval, is_worse, join_with_and, quantity, verdict_word

_HOW_TO_READ = (
    "Alone: what a group adds to all off. Left out: what turning only it off saves of all on. Percentages are of all "
    "off, and the ± are joint 95% confidence intervals. In brackets: not told apart from zero."
)
_HOW_TO_READ_SHARES = (
    "A share is what a group adds, on average over all orders of turning the groups on. Shares add up to all on. "
    "Percentages are of all off, and the ± are joint 95% confidence intervals. In brackets: not told apart from zero."
)
_RATES_NOTE = "A rate is shown as the time for the same work, since times add up and rates do not."
# For each part: what it means if it is above zero, and if it is below.
_MEANINGS = {
    "alone": ("slower", "faster"),
    "left_out": ("saved", "lost"),
    "interactions": ("more than the parts", "less than the parts"),
    "total": ("slower", "faster"),
    "share": ("slower", "faster"),
}


def item_in_words(item: BillItem) -> str:
    """Returns an item's size and what it means, such as "+25.0% ±0.3  saved"."""
    cost = item.cost
    meaning = verdict_word(cost)
    if cost.verdict is Verdict.DIFFERENT:
        above_zero, below_zero = _MEANINGS[item.part]
        meaning = above_zero if is_worse(cost) else below_zero
    return f"{change_with_interval(cost)}  {meaning}" if cost.mean else meaning


def _largest_cost(analysis: Analysis, part: BillPart) -> Comparison | None:
    """Returns the largest item of this part that was shown to be a cost."""
    items = [item.cost for bill in analysis.bills for item in bill.items if item.part == part]
    costs = [cost for cost in items if cost.verdict is Verdict.DIFFERENT and cost.better and is_worse(cost)]
    return max(costs, key=lambda cost: cost.change_percent or 0, default=None)


def bill_outcome(analysis: Analysis) -> list[str]:
    """Returns sentences on the largest total and the largest item, in the figures of the bills themselves."""
    labels = ResultLabels(analysis.dataset)
    groups, bills = count_of(len(analysis.dataset.groups), "group"), count_of(len(analysis.bills), "measurement")
    sentences = [f"The bill of {groups} of mitigations, in {bills}."]
    if total := _largest_cost(analysis, "total"):
        sentences.append(f"All on costs most in {labels.measurement_of(total)}: {change_with_interval(total)}.")
    else:
        sentences.append("All on is not shown to cost anything.")
    parts: dict[BillPart, str] = {"share": "share", "alone": "cost of a group alone"}
    for part, noun in parts.items():
        if cost := _largest_cost(analysis, part):
            sentences.append(
                f"The largest {noun}: {cost.config} in {labels.measurement_of(cost)}, {change_with_interval(cost)}."
            )
    return sentences


def _share_notes(bill: Bill) -> list[str]:
    """Returns why some shares have no value or no interval."""
    groups_by_reason: dict[str, list[str]] = {}
    for item in bill.items:
        if item.part == "share" and item.group and item.cost.reason:
            groups_by_reason.setdefault(item.cost.reason, []).append(item.group)
    return [
        f"{'All shares' if 1 < len(groups) == len(bill.groups) else join_with_and(groups)}: {reason}."
        for reason, groups in groups_by_reason.items()
    ]


def _table(bill: Bill, name: str) -> ReportTable:
    left_out = {item.group: CostCell(item.cost) for item in bill.items if item.part == "left_out"}
    header: list[Cell] = ["", bill.items[0].part, DisplayCell("in percent", {"": bill.items[0].part})]
    if left_out:
        header.append("left out")
    title, rows = name, []
    for item in bill.items:
        if item.cost.mean:
            title = f"{name}: {quantity(item.cost.mean[0], item.cost.unit)} with all off"
        if item.part == "left_out":
            continue
        label = "all on" if item.part == "total" else item.group or item.part
        row: list[Cell] = [label, CostCell(item.cost, in_percent=False), CostCell(item.cost)]
        if left_out:
            row.append(left_out.get(item.group, ""))
        rows.append(row)
    return ReportTable(title, header, rows, notes=_share_notes(bill))


def bill_tables(analysis: Analysis) -> TableGroup:
    """Returns a table for each of the analysis's bills, in their order."""
    legend = []
    groups = analysis.dataset.groups
    if joined := [f"{group} is {', '.join(settings)}" for group, settings in groups.items() if len(settings) > 1]:
        legend.append(f"Switched together: {'; '.join(joined)}.")
    legend.append(_HOW_TO_READ_SHARES if analysis.dataset.halves else _HOW_TO_READ)
    if any(series.metric.primary and series.metric.better == "higher" for series in analysis.dataset.series):
        legend.append(_RATES_NOTE)
    labels = ResultLabels(analysis.dataset)
    return TableGroup([_table(bill, labels.on_target(bill.workload, bill.target)) for bill in analysis.bills], legend)
