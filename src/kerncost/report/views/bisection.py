"""The answer of a bisection, in words and as lines for a terminal."""

from collections.abc import Sequence
from typing import TypeVar

from kerncost.analysis.history.bisection_findings import BisectionFindings, SuspectFinding
from kerncost.analysis.history.narrowing import SuspectDifferences
from kerncost.formats.quantities import count_of
from kerncost.model.history import short_revision
from kerncost.report.layout import bold, columns, paragraph
from kerncost.report.views.history import commit_rows, comparison_in_words, confidence_in_words, failure_lines, indented

# Beyond these, `--details` or the JSON has the rest.
_MOST_SUSPECTS = 3
# The least confidence of a suspect that is listed: beside a culprit, and where there is none.
_LIKELY, _POSSIBLE = 0.2, 0.05
# By the status of a bisection.
NO_CULPRIT = {
    "no_difference": (
        "No culprit: the ends do not differ surely enough to bisect. Check --good, --bad and the workload."
    ),
    "ends_fail": "No culprit: one of the two ends gives no value. Choose a --good and a --bad that build and run.",
    "ambiguous": "No single culprit: nothing that can be measured tells the suspects apart. Read their commits.",
    "unconfirmed": "No culprit: the likeliest commit was not shown to differ from its parent.",
    "budget": "No culprit yet: the bisection has not finished.",
}
Suspect = TypeVar("Suspect", SuspectFinding, SuspectDifferences)


def suspects_to_list(suspects: Sequence[Suspect], has_culprit: bool) -> list[Suspect]:
    """Returns the few suspects that are shown without `--details`."""
    least = _LIKELY if has_culprit else _POSSIBLE
    return [suspect for suspect in suspects[:_MOST_SUSPECTS] if suspect.confidence >= least]


def _suspect_lines(title: str, suspect: SuspectFinding, width: int, details: bool) -> list[str]:
    lines = columns([[bold(f"{title}, with a confidence of {confidence_in_words(suspect.confidence)}:")]], width)
    rows = commit_rows(suspect.commits, details)
    if comparison := suspect.comparison:
        rows.append([f"against {short_revision(comparison.baseline)}: {comparison_in_words(comparison)}"])
    return lines + indented(rows, width, 2)


def blame_lines(bisection: BisectionFindings, width: int, *, details: bool) -> list[str]:
    """Returns the lines about a bisection: what it spent, its culprits or why it has none, and its suspects."""
    counts = {"commit": bisection.commits, "build": bisection.builds, "trial": bisection.trials}
    spent = ", ".join(count_of(count, noun) for noun, count in counts.items())
    lines = paragraph(f"{short_revision(bisection.good)}..{short_revision(bisection.bad)}: {spent}", width)
    if ends := bisection.ends:
        lines += paragraph(f"{bisection.subject} between the ends: {comparison_in_words(ends)}", width, 2)
    lines.append("")
    if not bisection.culprits:
        lines += paragraph(NO_CULPRIT[bisection.status], width)
    for title, culprit in zip(("Culprit", "Second culprit"), bisection.culprits, strict=False):
        lines += _suspect_lines(title, culprit, width, details)
    suspects = bisection.suspects if details else suspects_to_list(bisection.suspects, bool(bisection.culprits))
    for suspect in suspects:
        lines += _suspect_lines("Suspect" if len(suspect.commits) == 1 else "One of these", suspect, width, details)
    return lines + failure_lines(bisection.failures, width, details)
