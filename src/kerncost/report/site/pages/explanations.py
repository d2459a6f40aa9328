"""The section of a run's page that says why its workloads changed."""

from collections.abc import Sequence

from kerncost.explain.findings import Explanation
from kerncost.model.runs import Run
from kerncost.report.model import explanations as model
from kerncost.report.site.blocks import Block, Paragraph, Span, section, table_blocks, warnings
from kerncost.report.site.charts.flame_graphs import flame_graph


def explanation_section(run: Run, explanations: Sequence[Explanation]) -> list[Block]:
    """Returns the functions, the counts and the flame graph of each explanation; nothing if there is none."""
    blocks = warnings(model.explanation_warnings(explanations))
    for explanation in explanations:
        title = model.explanation_title(explanation, with_target=len(run.machines) > 1)
        blocks.append(Paragraph([Span(f"{title}.", tone="strong"), model.explanation_summary(explanation)]))
        blocks += table_blocks(model.explanation_tables(explanation, details=True).tables, tone="cards")
        if chart := flame_graph(explanation):
            blocks.append(chart)
    return section("Why it changed", blocks)
