"""An advice as text."""

from kerncost.advice.decision import Decision
from kerncost.analysis.analysis import Analysis
from kerncost.model.runs import Run
from kerncost.report.model.advice import Copyable, Part, advice_heading, advice_parts, advice_warnings
from kerncost.report.render.renderer import Renderer


def part_lines(part: Part, renderer: Renderer) -> list[str]:
    """Returns a paragraph, a table or lines to copy, in the renderer's format."""
    if isinstance(part, str):
        return renderer.paragraph(part)
    if isinstance(part, Copyable):
        return [*renderer.paragraph(f"{part.title}:"), *renderer.verbatim([f"  {line}" for line in part.lines])]
    return renderer.tables(part)


def advice_lines(decision: Decision, analysis: Analysis | None, run: Run | None, renderer: Renderer) -> list[str]:
    """Returns the whole advice. Text for pasting has the run's warnings too."""
    blocks = [[line for text in advice_heading(decision, run) for line in renderer.paragraph(text)]]
    parts = advice_parts(decision, analysis, run)
    if analysis and renderer.is_for_pasting:
        parts += [f"Warning: {text}." for text in advice_warnings(analysis)]
    for part in parts:
        if isinstance(part, Copyable) and not (part.stands_apart or renderer.is_for_pasting):
            blocks[-1] += part_lines(part, renderer)
        else:
            blocks.append(part_lines(part, renderer))
    return renderer.document(blocks)
