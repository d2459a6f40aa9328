"""A whole result as text: chooses its tables, and has a renderer print them."""

from collections.abc import Callable, Sequence

from kerncost.analysis.analysis import Analysis
from kerncost.model.provenance import PlanDocument
from kerncost.model.runs import Run
from kerncost.report.layout import with_blank_lines
from kerncost.report.model import bill, conclusion, diagnostics, losses, scaling, significance_tests, values
from kerncost.report.model.changes import ChangeTableBuilder
from kerncost.report.model.kernels import KernelTableBuilder, kernels_by_target
from kerncost.report.model.labels import ResultLabels
from kerncost.report.model.method import method_paragraph
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.model.warnings import warnings_in_words
from kerncost.report.render.csv import CsvRenderer
from kerncost.report.render.html import HtmlRenderer
from kerncost.report.render.latex import LatexRenderer
from kerncost.report.render.markdown import MarkdownRenderer
from kerncost.report.render.plain import PlainRenderer
from kerncost.report.render.renderer import Renderer
from kerncost.report.render.terminal import TerminalRenderer
from kerncost.report.views import commit_message, runs
from kerncost.report.views.ministat_tables import ministat_tables

# By style, what makes its renderer for a given width.
RENDERERS: dict[str, Callable[[int], Renderer]] = {
    "terminal": TerminalRenderer,
    "markdown": MarkdownRenderer,
    "plain": lambda _width: PlainRenderer(),
    "latex": lambda _width: LatexRenderer(),
    "html": lambda _width: HtmlRenderer(),
    "csv": lambda _width: CsvRenderer(),
}
# With more measurements than this, their boxes would bury the table of changes.
_FEW_MEASUREMENTS = 4
_WHY_MISSING = {
    "evidence": "There is no evidence table. To gather evidence, set evidence = true in the plan.",
    "variance": "There is no variance table: that takes a run of builds, with two rounds or more.",
    "bill": "There is no bill. `kerncost attribute` makes one.",
    "matrix": "There is no loss matrix: the configs are not every combination of two or more factors.",
    "scaling": "There is no scaling curve: that takes a factor whose levels are numbers, such as env.THREADS.",
    "status": "There is no status table: that takes a run with a finished round.",
    "kernels": "There is no table of kernels: that takes two configs or stored runs on different kernels.",
    "boxes": "There are no box plots, since there are no values.",
}


def _main_table_names(analysis: Analysis, *, brief: bool) -> list[str]:
    dataset = analysis.dataset
    if not dataset.series:
        return []
    if len(dataset.configs) == 1:
        return ["means", "repeats"]
    if analysis.bills:
        return ["bill"]
    has_few = len(analysis.primary_measurements) <= _FEW_MEASUREMENTS
    has_several_targets = ResultLabels(dataset).has_several_targets
    names = []
    if has_several_targets:
        names.append("machines")
    if has_few or not has_several_targets:
        names.append("changes")
    if has_few and not brief and any(len(series.values) > 1 for series in dataset.series):
        names.append("boxes")
    if has_few and analysis.matrices:
        names.append("matrix")
    return names


def _default_table_names(analysis: Analysis, *, brief: bool) -> list[str]:
    """Returns the tables to show when nobody has asked for any."""
    names = _main_table_names(analysis, brief=brief)
    if analysis.posthoc:
        names.append("tests")
    if analysis.scalings:
        names.append("scaling")
    if analysis.dataset.evidence:
        names.append("evidence")
    if any(variance.sources for variance in analysis.dataset.variances):
        names.append("variance")
    if any(counts.is_test for counts in analysis.dataset.tallies):
        names.append("status")
    if analysis.kernel_changes:
        names.append("kernels")
    return names


def _kernel_tables(analysis: Analysis, style: str, *, is_whole: bool) -> TableGroup:
    builder = KernelTableBuilder(analysis, is_narrow=style in ("terminal", "plain"))
    return builder.all_differences() if is_whole else builder.main_differences("--table kernels lists all.")


def _builders(
    style: str, *, details: bool, with_geometric_mean: bool, all_kernel_differences: bool
) -> dict[str, Callable[[Analysis], TableGroup]]:
    """Returns the function that builds each table, by its name for --table, in the order of `--table all`."""
    return {
        "changes": lambda analysis: ChangeTableBuilder(analysis, details=details).by_config(
            with_geometric_mean=with_geometric_mean
        ),
        "bill": bill.bill_tables,
        "boxes": lambda analysis: values.box_tables(analysis, is_drawn=style not in ("latex", "html")),
        "tests": significance_tests.tests_by_measurement,
        "matrix": losses.matrix_tables,
        "scaling": scaling.scaling_tables,
        "machines": losses.machine_tables,
        "counts": losses.count_tables,
        "significance": losses.significance_tables,
        "repeats": lambda analysis: values.repeat_tables(analysis, details=details),
        "means": values.mean_interval_tables,
        "metrics": values.mean_tables,
        "evidence": diagnostics.evidence_tables,
        "variance": diagnostics.variance_tables,
        "status": diagnostics.status_tables,
        "kernels": lambda analysis: _kernel_tables(analysis, style, is_whole=all_kernel_differences),
    }


def _conclusion_lines(analysis: Analysis, run: Run | None, renderer: Renderer, *, brief: bool) -> list[str]:
    sentences = conclusion.outcome(analysis)
    if not sentences:
        return []
    if not brief:
        sentences += conclusion.largest_change(analysis)
    return renderer.paragraph(" ".join(["Result:", *sentences, *conclusion.next_steps(analysis, run)]))


def _with_heading(lines: list[str], analysis: Analysis, run: Run | None, renderer: Renderer) -> list[str]:
    kernels = kernels_by_target(analysis)
    if run:
        texts = runs.heading(run, kernels)
    else:
        labels = ResultLabels(analysis.dataset)
        texts = [f"{labels.on_target('Kernels', target)}: {names}" for target, names in kernels.items()]
    heading = [line for text in texts for line in renderer.paragraph(text)]
    return with_blank_lines([heading, lines]) if renderer.is_for_pasting else heading + lines


def result_lines(
    analysis: Analysis,
    run: Run | None,
    *,
    style: str,
    width: int,
    wanted: Sequence[str] = (),
    details: bool = False,
    measured: bool = False,
) -> list[str]:
    """Returns a result as lines in one of the styles of RENDERERS: its heading, its tables and its conclusion.

    `wanted` names the tables. Without it the plan chooses them, or else the shape of the data does.
    `measured` says that the result is a run's, which keeps to one screen; a comparison of files shows more.
    """
    renderer = CsvRenderer(is_quick=True) if style == "csv" and run and run.is_quick else RENDERERS[style](width)
    if style == "plain" and not wanted and run and commit_message.is_about_patches(run):
        return commit_message.commit_message_lines(analysis, run, details=details)
    is_one_screen = measured and not details and not renderer.is_for_pasting
    builders = _builders(
        style,
        details=details,
        with_geometric_mean=not is_one_screen,
        all_kernel_differences=details or "kernels" in wanted,
    )
    if not wanted and run and isinstance(run.provenance, PlanDocument):
        wanted = run.provenance.tables
    names = wanted or _default_table_names(analysis, brief=measured or renderer.is_for_pasting)
    if "all" in wanted:
        names = list(builders)
    if style == "latex" and not wanted:
        names = ["method", *names]
    blocks = []
    for name in names:
        if name == "ministat":
            blocks.append(ministat_tables(analysis, renderer, width))
        elif name == "method":
            blocks.append(renderer.paragraph(method_paragraph(analysis, run)))
        elif (group := builders[name](analysis)).tables:
            blocks.append(renderer.tables(group))
        elif "all" not in wanted:
            why = _WHY_MISSING.get(name, f"There is no table of {name}: that takes two configs with values.")
            blocks.append(renderer.paragraph(why))
    if "changes" in names or (not wanted and "machines" in names):
        blocks.append(_conclusion_lines(analysis, run, renderer, brief=is_one_screen))
    if renderer.is_for_pasting:
        warnings = warnings_in_words(analysis.findings, details=details)
        blocks.append([line for text in warnings for line in renderer.paragraph(f"Warning: {text}.")])
    return renderer.document([_with_heading(with_blank_lines(blocks), analysis, run, renderer)])


def table_lines(
    tables: Sequence[ReportTable], style: str, width: int, *, before: Sequence[str] = (), after: Sequence[str] = ()
) -> list[str]:
    """Returns any tables in one of the styles of RENDERERS, between some paragraphs."""
    renderer = RENDERERS[style](width)
    blocks = [*map(renderer.paragraph, before), renderer.tables(TableGroup(tables)), *map(renderer.paragraph, after)]
    return renderer.document(blocks)
