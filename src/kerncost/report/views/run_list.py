"""The list of stored runs, as lines for a terminal."""

from collections.abc import Sequence

from kerncost.model.runs import RunSummary
from kerncost.report.layout import Row, bold, columns


def run_list(runs: Sequence[RunSummary], width: int) -> list[str]:
    """Returns the table of `kerncost list`."""
    rows: list[Row] = [[bold(title) for title in ("run", "started", "rounds", "state", "name")]]
    for run in runs:
        remarks = [run.kind if run.kind != "run" else "", "quick size" if run.quick else ""]
        name = f"{run.name} ({', '.join(filter(None, remarks))})" if any(remarks) else run.name
        if run.label:
            name = f"[{run.label}] {name}"
        rows.append([run.id[:8], f"{run.started.astimezone():%Y-%m-%d %H:%M}", str(run.rounds), run.state, name])
    return columns(rows, width, right=[2])
