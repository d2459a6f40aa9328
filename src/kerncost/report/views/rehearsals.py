"""A rehearsal as a checklist for a terminal."""

from kerncost.experiment.checks.rehearsal import Rehearsal
from kerncost.formats.quantities import count_of
from kerncost.report.layout import Row, StyledText, bold, columns, paragraph

_OUTCOMES = {
    "passed": StyledText("ok", "green"),
    "failed": StyledText("FAILED", "red", bold=True),
    "not_needed": StyledText("-"),
    "not_reached": StyledText("not reached"),
}


def checklist(rehearsal: Rehearsal, width: int) -> list[str]:
    """Returns a row for each step with its outcome and its remedy, and then whether the run can start."""
    rows: list[Row] = [[bold(f"Rehearsal on {rehearsal.target}")]]
    for check in rehearsal.checks:
        first, *more = check.detail.splitlines() if check.outcome != "not_reached" else [""]
        if check.remedy:
            more.append(f"To mend it: {check.remedy}")
        rows.append([f"  {check.step}", _OUTCOMES[check.outcome], first])
        rows += [["", "", line.strip()] for line in more]
    if rehearsal.passed:
        summary = "Every step that this plan needs has worked once."
    else:
        failures = sum(check.outcome == "failed" for check in rehearsal.checks)
        summary = f"{count_of(failures, 'step')} failed, so do not start the run yet."
    return [*columns(rows, width), "", *paragraph(summary, width)]
