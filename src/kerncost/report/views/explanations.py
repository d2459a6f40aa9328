"""Explanations as text."""

from collections.abc import Mapping, Sequence

from kerncost.explain.findings import Explanation
from kerncost.model.history import Commit
from kerncost.model.runs import Run
from kerncost.report.model import explanations as model
from kerncost.report.render.renderer import Renderer
from kerncost.report.views.history import commit_in_words
from kerncost.report.views.runs import heading


def explanation_blocks(
    explanation: Explanation, renderer: Renderer, *, details: bool = False, with_target: bool = False
) -> list[list[str]]:
    """Returns the paragraph and the tables of one explanation."""
    title = model.explanation_title(explanation, with_target=with_target)
    group = model.explanation_tables(explanation, details=details)
    summary = [f"{title}.", model.explanation_summary(explanation)]
    if not group.tables:
        summary += model.explanation_notes(explanation)
    return [renderer.paragraph(" ".join(summary)), renderer.tables(group)]


def explanation_lines(
    runs: Sequence[Run],
    explanations: Sequence[Explanation],
    commits: Mapping[str, Commit],
    renderer: Renderer,
    *,
    details: bool,
) -> list[str]:
    """Returns each run's heading and its explanations, and then what could not be looked at."""
    blocks = []
    for run in runs:
        commit = [f"Commit {commit_in_words(commits[run.id])}"] if run.id in commits else []
        blocks.append([line for text in (*heading(run), *commit) for line in renderer.paragraph(text)])
        for explanation in explanations:
            if explanation.run == run.id:
                blocks += explanation_blocks(explanation, renderer, details=details, with_target=len(run.machines) > 1)
    warnings = model.explanation_warnings(explanations)
    blocks.append([line for text in warnings for line in renderer.paragraph(f"Warning: {text}.")])
    return renderer.document(blocks)
