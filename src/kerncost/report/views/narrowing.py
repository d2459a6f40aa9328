"""The answer of a narrowing, in words and as lines for a terminal."""

from collections.abc import Sequence

from kerncost.analysis.history.narrowing import DifferenceFinding, MixtureLevel, NarrowingFindings, SuspectDifferences
from kerncost.analysis.history.tracks import FailedRevision
from kerncost.formats.quantities import count_of
from kerncost.model.differences import SettingChange
from kerncost.report.layout import Row, bold, columns, paragraph
from kerncost.report.views.bisection import suspects_to_list
from kerncost.report.views.history import comparison_in_words, confidence_in_words, failure_lines, indented

# Beyond these, `--details` or the JSON has the rest.
_MOST_ROWS = 12
# By the status of a narrowing.
NO_CULPRIT = {
    "no_difference": "No culprit: the two configs do not differ surely enough to search. Check the workload.",
    "ends_fail": "No culprit: one of the two configs gives no value. Both must build, boot and run.",
    "ambiguous": (
        "No single culprit: nothing that can be measured tells the suspects apart. "
        "The mixtures between them fail in either order, or the cost is spread over several."
    ),
    "unconfirmed": "No single culprit: the likeliest difference was not shown to have a cost of its own.",
    "budget": (
        "No culprit yet: the narrowing has not finished. "
        "If the mixtures change gradually, or in more than two steps, then no single difference carries the cost."
    ),
}


def change_in_words(change: SettingChange) -> str:
    """Returns a change such as "CONFIG_HZ: 250 to 1000"."""
    if change.before is None:
        return f"{change.setting}: {change.after} added"
    if change.after is None:
        return f"{change.setting}: {change.before} removed"
    return f"{change.setting}: {change.before} to {change.after}"


def level_in_words(level: MixtureLevel) -> tuple[str, str, str]:
    """Returns a mixture's name, its change against the baseline, and the rounds on which that rests."""
    return level.mixture, f"{level.change_percent:+,.1f}%", count_of(level.rounds, "round")


def suspect_title(findings: NarrowingFindings, suspect: SuspectDifferences) -> str:
    """Returns what a culprit or a suspect is, and how sure that is."""
    if suspect in findings.culprits:
        title = "Culprit" if suspect == findings.culprits[0] else "Second culprit"
    else:
        title = "Suspect" if len(suspect.differences) == 1 else "One of these"
    return f"{title}, with a confidence of {confidence_in_words(suspect.confidence)}"


def effort_in_words(findings: NarrowingFindings) -> str:
    """Returns how much there was to search, and what the search took."""
    counts = {"difference": len(findings.differences), "mixture": findings.mixtures, "trial": findings.trials}
    spent = ", ".join(count_of(count, noun) for noun, count in counts.items())
    return f"{findings.config} against {findings.baseline}: {spent}"


def _difference_lines(differences: Sequence[DifferenceFinding], width: int, details: bool) -> list[str]:
    rows: list[Row] = [
        ["with" if index else difference.mixture, change_in_words(change)]
        for difference in differences
        for index, change in enumerate(difference.changes)
    ]
    if details or len(rows) <= _MOST_ROWS:
        return indented(rows, width, 2)
    rest = f"and {len(rows) - _MOST_ROWS + 1:,} more; --details lists them"
    return indented(rows[: _MOST_ROWS - 1], width, 2) + indented([[rest]], width, 2)


def narrowing_lines(findings: NarrowingFindings, width: int, *, details: bool) -> list[str]:
    """Returns the lines about a narrowing: what it spent, its culprits or why it has none, and its suspects."""
    lines = paragraph(effort_in_words(findings), width)
    if ends := findings.ends:
        lines += paragraph(f"{ends.workload}: {comparison_in_words(ends)}", width, 2)
    lines.append("")
    if not findings.culprits:
        lines += paragraph(NO_CULPRIT[findings.status], width)
    suspects = findings.suspects if details else suspects_to_list(findings.suspects, bool(findings.culprits))
    for suspect in (*findings.culprits, *suspects):
        lines += columns([[bold(f"{suspect_title(findings, suspect)}:")]], width)
        lines += _difference_lines(suspect.differences, width, details)
        if comparison := suspect.comparison:
            step = f"against {comparison.baseline}: {comparison_in_words(comparison)}"
            lines += (f"  {line}" for line in paragraph(step, width - 2, 2))
    failures = [FailedRevision(failure.mixture, failure.reason, failure.run) for failure in findings.failures]
    lines += failure_lines(failures, width, details)
    if findings.levels and (details or (findings.suspects and not findings.culprits)):
        lines += ["", *paragraph(f"The mixtures against {findings.baseline}, roughly:", width)]
        lines += indented([[*level_in_words(level)] for level in findings.levels], width, 2)
    if details:
        lines += ["", *paragraph("All differences. Each mixture also has those above it:", width)]
        lines += _difference_lines(findings.differences, width, details)
    return lines
