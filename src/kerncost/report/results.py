"""A whole result: which tables it has, in which style."""

from collections.abc import Callable, Sequence

from kerncost.analysis.analysis import Analysis
from kerncost.model.runs import Run
from kerncost.report import beside, bill, boxes, comparisons, runs, significance_tests, tables, variance
from kerncost.report.styles import PLAIN_WIDTH, Style, TextTable, render, sentence

# With more measurements than this, their boxes would bury the table of changes.
_FEW = 4
_WHY_NONE = {
    "evidence": "No evidence: a plan gathers it with evidence = true.",
    "variance": "No variance table: that takes a run of builds, with two rounds or more.",
    "bill": "No bill: `kerncost attribute` makes one.",
    "matrix": "No loss matrix: the configs are not every combination of two or more factors.",
    "status": "No status table: that takes a run with a finished round.",
    "boxes": "No boxes: there are no values.",
}


def usual_tables(analysis: Analysis, *, brief: bool) -> list[str]:
    """A run keeps to one screen, and text for pasting is short; a comparison shows more."""
    few, targets = len(analysis.primary_measurements) <= _FEW, {each.target for each in analysis.dataset.series}
    if not analysis.dataset.series:
        return []
    if len(analysis.dataset.configs) == 1:
        return ["repeats"]
    if analysis.bills:
        return ["bill"]
    names = ["machines"] * (len(targets) > 1) + ["changes"] * (len(targets) == 1 or few)
    has_spread = any(len(each.values) > 1 for each in analysis.dataset.series)
    return names + ["boxes"] * (few and has_spread and not brief) + ["matrix"] * bool(few and analysis.matrices)


def _has_tests(analysis: Analysis) -> bool:
    return any(each.is_test for each in analysis.dataset.tallies)


def _builders(analysis: Analysis, details: bool, width: int) -> dict[str, Callable[[], list[TextTable]]]:
    return {
        "changes": lambda: tables.changes(analysis, details),
        "bill": lambda: bill.bills(analysis),
        "boxes": lambda: boxes.boxes(analysis, width),
        "tests": lambda: significance_tests.tests(analysis),
        "matrix": lambda: significance_tests.matrices(analysis),
        "machines": lambda: tables.machines(analysis),
        "counts": lambda: tables.counts(analysis),
        "significance": lambda: tables.significance(analysis),
        "repeats": lambda: tables.repeats(analysis, details),
        "metrics": lambda: beside.metrics(analysis),
        "evidence": lambda: beside.evidence(analysis),
        "variance": lambda: variance.variances(analysis),
        "status": lambda: tables.status(analysis, only_tests=_has_tests(analysis)),
    }


def result_lines(
    analysis: Analysis,
    run: Run | None,
    *,
    style: Style,
    width: int,
    wanted: Sequence[str] = (),
    details: bool = False,
    measured: bool = False,
) -> list[str]:
    builders = _builders(analysis, details, PLAIN_WIDTH - 2 if style == "plain" else width)
    wanted = wanted or (run.plan.get("tables", ()) if run else ())
    usual = usual_tables(analysis, brief=measured or style != "terminal") + ["evidence"] * bool(
        analysis.dataset.evidence
    )
    usual += ["variance"] * any(each.sources for each in analysis.dataset.variances)
    usual += ["status"] * _has_tests(analysis)
    names = list(builders) if "all" in wanted else wanted or usual
    blocks = []
    for name in names:
        if name == "changes" and style == "terminal" and analysis.findings.comparisons:
            losses = analysis.losses if details or not measured else ()
            blocks.append(comparisons.table(analysis.findings, width, details=details, losses=losses))
        elif name == "ministat":
            blocks.append(beside.ministat(analysis, style, width))
        elif built := builders[name]():
            blocks += [render(table, style, width) for table in built]
        elif "all" not in wanted:
            blocks.append(
                sentence(_WHY_NONE.get(name, f"No {name}: that takes two configs with values."), style, width)
            )
    if style != "terminal":
        # These are pasted elsewhere, where standard error does not follow.
        warnings = comparisons.warnings_in_words(analysis.findings, details=details)
        blocks.append([line for text in warnings for line in sentence(f"Warning: {text}.", style, width)])
    lines = [line for text in (runs.heading(run) if run else ()) for line in sentence(text, style, width)]
    for index, block in enumerate(filter(None, blocks)):
        lines += [""] * bool(lines and lines[-1] and (index or style != "terminal")) + block
    return lines if not lines or lines[-1] else lines[:-1]
