"""The work of `kerncost explain`."""

from pathlib import Path
from typing import Any

from kerncost import api
from kerncost.cli import console
from kerncost.cli.options import OutputOptions
from kerncost.cli.progress import ProgressDisplay
from kerncost.report.folded_stacks import write_folded_stacks
from kerncost.report.model.explanations import explanation_warnings
from kerncost.report.results import RENDERERS
from kerncost.report.views.explanations import explanation_lines
from kerncost.targets.connection.interruption import stop_on_sigterm


def explain(run_name: str, folded: Path | None, output: OutputOptions, quiet: bool, **options: Any) -> None:
    """Profiles what a run has found, and prints why. The other options are those of `api.explain_run`."""
    stop_on_sigterm()
    with ProgressDisplay(quiet=quiet) as display:
        result = api.explain_run(run_name, on_progress=display, **options)
    if output.as_json:
        console.print_json(result.to_json())
    else:
        renderer = RENDERERS[output.style](console.output_width())
        console.print_lines(
            explanation_lines(result.runs, result.explanations, result.commits, renderer, details=output.details)
        )
    if output.csv:
        console.print_message(*(f"warning: {text}" for text in explanation_warnings(result.explanations)))
    if folded:
        for path in write_folded_stacks(folded, result.explanations):
            console.print_message(f"Wrote {path}")
    elif output.style == "terminal" and not output.as_json and any(found.event for found in result.explanations):
        console.print_message(f"The flame graph: kerncost report {result.runs[0].short_id} --out why.html")
