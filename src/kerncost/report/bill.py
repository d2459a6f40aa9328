"""The bill of the mitigations, as tables."""

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.bill import Bill, Item
from kerncost.model.findings import Comparison, Verdict
from kerncost.report.styles import TextTable
from kerncost.report.tables import with_notes
from kerncost.report.wording import absolute_change, change_with_interval, is_worse, quantity, verdict_word

_NOTE = (
    "Alone: what a group adds to all off. Left out: what turning only it off saves of all on. Percentages are of all "
    "off, and the 95% intervals hold together. In brackets: not told apart from zero."
)
_RATES_NOTE = "A rate is shown as the time for the same work, since times add up and rates do not."
# For each part: what it means if it is above zero, and if it is below.
_MEANINGS = {
    "alone": ("slower", "faster"),
    "left_out": ("saved", "lost"),
    "interactions": ("more than the parts", "less than the parts"),
    "total": ("slower", "faster"),
}


def _cell(cost: Comparison, *, absolute: bool = False) -> str:
    if cost.status != "measured":
        return "" if absolute else cost.status.replace("_", " ")
    text = absolute_change(cost) if absolute else change_with_interval(cost)
    return text if cost.verdict is Verdict.DIFFERENT or not text else f"[{text}]"


def item_in_words(item: Item) -> str:
    """An item's size and what it means, such as "+25.0% ±0.3  saved"."""
    cost = item.cost
    if cost.verdict is not Verdict.DIFFERENT:
        return f"{change_with_interval(cost)}  {verdict_word(cost)}" if cost.mean else verdict_word(cost)
    above_zero, below_zero = _MEANINGS[item.part]
    return f"{change_with_interval(cost)}  {above_zero if is_worse(cost) else below_zero}"


def _table(bill: Bill, is_last: bool) -> TextTable:
    left_out = {item.group: item.cost for item in bill.items if item.part == "left_out"}
    rows = [
        [item.group or {"total": "all on"}.get(item.part, item.part), _cell(item.cost, absolute=True), _cell(item.cost)]
        + [_cell(left_out[item.group]) if item.group in left_out else ""] * bool(left_out)
        for item in bill.items
        if item.part != "left_out"
    ]
    means = [item.cost for item in bill.items if item.cost.mean]
    base = f": {quantity(means[-1].mean[0], means[-1].unit)} with all off" if means and means[-1].mean else ""
    members = [f"{group} is {', '.join(each)}" for group, each in bill.groups.items() if len(each) > 1]
    notes = [*[f"Switched together: {'; '.join(members)}."] * bool(members), _NOTE] if is_last else []
    return TextTable(
        bill.workload + base, ["", "alone", "in percent", *["left out"] * bool(left_out)], rows, notes=notes
    )


def bills(analysis: Analysis) -> list[TextTable]:
    tables = [_table(bill, bill is analysis.bills[-1]) for bill in analysis.bills]
    has_rates = any(members[0].metric.better == "higher" for members in analysis.primary_measurements)
    return with_notes(tables, [_RATES_NOTE] if has_rates else [])
