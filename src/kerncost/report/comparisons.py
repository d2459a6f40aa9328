"""The table of comparisons, for a terminal."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from kerncost.analysis.compare.losses import LossSummary
from kerncost.model.findings import Caveat, Comparison, Findings, Verdict
from kerncost.model.workloads import UNNAMED_WORKLOAD
from kerncost.report.layout import Cell, Row, bold, columns, paragraph
from kerncost.report.wording import absolute_change, change_with_interval, is_worse, quantity, verdict_in_words

# Upper edges of the picture's cells, in percent. The scale is fixed, so pictures compare across runs.
_EDGES = (-10, -3, -1, 1, 3, 10, 30, 100)
_ZERO = _EDGES.index(1)
# About what a row needs beside its name. A longer name gets a line of its own.
_OTHER_COLUMNS = 58
_USUAL_METRICS = ("time", "real", "value", "result")
# Warnings that mark a row, and their meaning in brief.
MARKS = {
    "failed_trials": ("!", "some trials failed"),
    "outliers": ("o", "outliers (kept)"),
    "drift": ("d", "drift"),
    "autocorrelation": ("a", "values not independent"),
    "two_modes": ("m", "two modes"),
    "uneven_cost": ("u", "cost comes in bursts"),
    "granularity": ("g", "coarse values"),
}


def picture(comparison: Comparison) -> str:
    if comparison.change_percent is None or comparison.interval_percent is None:
        return ""
    low, high = (bisect_left(_EDGES, bound) for bound in comparison.interval_percent)
    cells = ["─" if low <= index <= high else "·" for index in range(len(_EDGES) + 1)]
    lowest, highest = comparison.interval_percent
    cells[_ZERO] = "│" if not low <= _ZERO <= high else "├" if lowest > 0 else "┤" if highest < 0 else "┼"
    cells[bisect_left(_EDGES, comparison.change_percent)] = "●"
    return "".join(cells)


class Marks:
    """The warnings' letters for each comparison."""

    def __init__(self, findings: Findings) -> None:
        self._by_workload: dict[str | None, list[Caveat]] = {}
        for caveat in findings.warnings:
            if caveat.code in MARKS:
                self._by_workload.setdefault(caveat.about.get("workload"), []).append(caveat)
        self._used: set[str] = set()

    def of(self, comparison: Comparison) -> str:
        # A failure of the baseline concerns every config that is compared with it.
        sides = (comparison, replace(comparison, config=comparison.baseline))
        caveats = self._by_workload.get(comparison.workload, []) + self._by_workload.get(None, [])
        codes = {each.code for each in caveats if comparison.verdict and any(map(each.concerns, sides))}
        self._used |= codes
        return "".join(mark for code, (mark, _) in MARKS.items() if code in codes)

    def change(self, comparison: Comparison) -> str:
        return f"{change_with_interval(comparison)} {self.of(comparison)}".strip()

    def legend(self) -> list[str]:
        """For the marks that have been given out."""
        meanings = [f"{mark} {meaning}" for code, (mark, meaning) in MARKS.items() if code in self._used]
        return [f"Marks: {', '.join(meanings)}."] if meanings else []


def _colour(comparison: Comparison) -> str | None:
    if comparison.verdict is Verdict.DIFFERENT and comparison.better:
        return "red" if is_worse(comparison) else "green"
    return "yellow" if comparison.verdict is None else None


def _rows(comparison: Comparison, marks: Marks, label: str, details: bool, longest_name: int) -> list[Row]:
    rows: list[Row] = []
    if len(label) > longest_name:
        rows, label = [[label]], ""
    verdict = Cell(verdict_in_words(comparison), _colour(comparison))
    if comparison.mean is None:
        return [*rows, [label, verdict]]
    baseline = quantity(comparison.mean[0], comparison.unit)
    change = marks.change(comparison)
    rows.append([label, baseline, change, Cell(picture(comparison), _colour(comparison)), verdict])
    if details and comparison.primary and comparison.interval:
        typical = "" if comparison.typical_percent is None else f", typical {comparison.typical_percent:+z.2f}%"
        exact = f"{absolute_change(comparison)}{typical}, p {comparison.p_adjusted:.2g}"
        rows.append(["", quantity(comparison.mean[1], comparison.unit), exact])
    return rows


def labeller(names: Iterable[tuple[str, str]]) -> Callable[[str, str], str]:
    """Labels for these pairs of workload and metric. A metric that goes without saying is left out."""
    counts = Counter(workload for workload, _ in set(names))

    def label(workload: str, metric: str) -> str:
        if workload == UNNAMED_WORKLOAD:
            return metric
        return workload if counts[workload] == 1 and metric in _USUAL_METRICS else f"{workload} {metric}"

    return label


def _against(config: str, baseline: str) -> str:
    """Names such as "pti=on,pcid=on" lose the parts that both share."""
    parts, base_parts = config.split(","), baseline.split(",")
    if len(parts) == len(base_parts) and all("=" in part for part in parts + base_parts):
        differing = [pair for pair in zip(parts, base_parts, strict=True) if pair[0] != pair[1]]
        config, baseline = (",".join(side) for side in zip(*differing, strict=True))
    return f"{config} against {baseline}"


def sections(comparisons: Sequence[Comparison]) -> dict[str, list[Comparison]]:
    several_targets = len({each.target for each in comparisons}) > 1
    found: dict[str, list[Comparison]] = {}
    for each in comparisons:
        title = _against(each.config, each.baseline) + (f" on {each.target}" if several_targets else "")
        found.setdefault(title, []).append(each)
    return found


def geometric_mean(section: Sequence[Comparison], losses: Sequence[LossSummary]) -> tuple[str, str] | None:
    """The figure and its meaning, if there are several metrics to take it of."""
    for each in losses:
        if (each.target, each.config) == (section[0].target, section[0].config) and each.n > 1:
            what = "in time" if any(member.better for member in section) else "in value"
            counted = f"{each.n} of {each.n + each.left_out} metrics" if each.left_out else f"{each.n} metrics"
            return f"{each.geometric_mean_percent:+z,.1f}%", f"{what}, over {counted}"
    return None


def shown(findings: Findings, details: bool) -> list[Comparison]:
    """Other metrics than the primary are details, and one that is zero throughout says nothing."""
    return [each for each in findings.comparisons if each.primary or (details and each.mean and any(each.mean))]


def table(findings: Findings, width: int, *, details: bool = False, losses: Sequence[LossSummary] = ()) -> list[str]:
    comparisons, marks = shown(findings, details), Marks(findings)
    label = labeller((each.workload, each.metric) for each in comparisons if each.primary)
    rows: list[Row] = []
    if any(each.mean for each in comparisons):
        rows.append(["", "baseline", f"change ±{findings.confidence:.0%}", "", "verdict"])
    for title, members in sections(comparisons).items():
        rows.append([bold(title)])
        for each in members:
            rows += _rows(
                each,
                marks,
                label(each.workload, each.metric) if each.primary else f"  {each.metric}",
                details,
                width - _OTHER_COLUMNS,
            )
        if mean := geometric_mean(members, losses):
            rows.append(["geometric mean", "", mean[0], "", mean[1]])
    lines = columns(rows, width, right=[1], gap=1 if width < 96 else 2)
    notes = [_picture_legend(comparisons)] if any(each.interval_percent for each in comparisons) else []
    notes += marks.legend()
    return [*lines, *[""] * bool(notes), *(line for note in notes for line in paragraph(note, width))]


def _picture_legend(comparisons: Sequence[Comparison]) -> str:
    return f"Picture: │ is zero, dots step by ×3 from 1%. {margin_note(comparisons)}"


def margin_note(comparisons: Sequence[Comparison]) -> str:
    """What `equivalent` means here, and how rare a cost it can have missed."""
    margins = {comparison.margin_percent for comparison in comparisons}
    note = f"Equivalent: surely within {f'±{margins.pop():g}%' if len(margins) == 1 else 'the margin'}"
    equivalent = (comparison for comparison in comparisons if comparison.verdict is Verdict.EQUIVALENT)
    if rarest := min((comparison.may_miss_one_in or 1 for comparison in equivalent), default=0):
        note += f", but for a stall rarer than 1 trial in {rarest:,}" if rarest > 1 else ", but for occasional stalls"
    return f"{note}."


def warnings_in_words(findings: Findings, *, details: bool = False) -> list[str]:
    """Those that tables do not already mark; with details, also the marked ones of the rows that are shown."""
    rows, texts = {tuple(each.about.values()) for each in shown(findings, details)}, []
    alike, workloads = (
        Counter((each.about.get("target"), each.message) for each in findings.warnings),
        {each.workload for each in findings.comparisons},
    )
    targets = {each.target for each in findings.comparisons}
    for caveat in findings.warnings:
        marked = caveat.code in MARKS and caveat.code != "failed_trials"
        if marked and not (details and tuple(caveat.about.values()) in rows):
            continue
        # A config that does not boot fails every workload in the same way.
        is_common = (
            caveat.code == "failed_trials" and alike[caveat.about.get("target"), caveat.message] == len(workloads) > 1
        )
        where = f"on {caveat.about['target']}: " if len(targets) > 1 and caveat.about.get("target") else ""
        texts.append(where + (f"every workload: {caveat.message}" if is_common else caveat.text))
    return list(dict.fromkeys(texts))
