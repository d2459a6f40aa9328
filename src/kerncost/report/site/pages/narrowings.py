"""The page of a narrowing."""

from collections.abc import Iterator, Sequence

from kerncost.analysis.history.narrowing import DifferenceFinding, NarrowingFindings
from kerncost.model.campaigns import Campaign
from kerncost.report.site import paths
from kerncost.report.site.blocks import Block, Content, Paragraph, Span, TableBlock, section, warnings
from kerncost.report.site.digests import PagesAndDigest, RunDigest
from kerncost.report.site.pages.campaigns import campaign_page
from kerncost.report.views.history import comparison_in_words, confidence_in_words
from kerncost.report.views.narrowing import NO_CULPRIT, change_in_words, effort_in_words, level_in_words, suspect_title

# The answer names no more of the changes that move together; the table below it has all.
_MOST_NAMED_CHANGES = 3


def _difference_table(title: str, differences: Sequence[DifferenceFinding]) -> TableBlock:
    rows: list[list[Content]] = [
        [Span(difference.mixture, tone="whole"), change.setting, change.before or "not set", change.after or "not set"]
        for difference in differences
        for change in difference.changes
    ]
    return TableBlock(title, ["first in", "setting", "from", "to"], rows, tone="tall")


def _suspect_blocks(findings: NarrowingFindings) -> Iterator[Block]:
    for suspect in (*findings.culprits, *findings.suspects):
        yield _difference_table(suspect_title(findings, suspect), suspect.differences)
        if comparison := suspect.comparison:
            yield Paragraph(f"Compared with {comparison.baseline}, which lacks it: {comparison_in_words(comparison)}.")


def _answer(findings: NarrowingFindings) -> str:
    if not findings.culprits:
        return NO_CULPRIT[findings.status]
    culprits = []
    for culprit in findings.culprits:
        changes = culprit.differences[0].changes
        words = " with ".join(map(change_in_words, changes[:_MOST_NAMED_CHANGES]))
        if len(changes) > _MOST_NAMED_CHANGES:
            words += f" and {len(changes) - _MOST_NAMED_CHANGES} more"
        culprits.append(f"{words}, with a confidence of {confidence_in_words(culprit.confidence)}")
    return f"The culprit is {'; a second is '.join(culprits)}."


def narrowing_page(narrowing: Campaign, runs: Sequence[RunDigest], findings: NarrowingFindings) -> PagesAndDigest:
    """Returns the page of a narrowing, with the differences that it blames and the mixtures that it had to skip."""
    search = f"{effort_in_words(findings)}."
    if ends := findings.ends:
        search += f" The change of {ends.workload} between the two: {comparison_in_words(ends)}."
    rows: list[list[Content]] = [
        [Span(failure.mixture, failure.run and paths.run_page(failure.run), "code"), failure.reason]
        for failure in findings.failures
    ]
    failures = TableBlock("Mixtures that gave no value, and were skipped", ["mixture", "reason"], rows)
    differences = _difference_table("Each mixture also has the differences above it", findings.differences)
    rows = [[*level_in_words(level)] for level in findings.levels]
    levels = TableBlock(
        f"The mixtures against {findings.baseline}, roughly",
        ["mixture", "change", "measured in"],
        rows,
        csv=[
            ["mixture", "change_percent", "rounds"],
            *((level.mixture, level.change_percent, level.rounds) for level in findings.levels),
        ],
    )
    blocks = [
        *warnings(caveat.text for caveat in findings.warnings),
        Paragraph(search),
        *section("Culprits and suspects", _suspect_blocks(findings)),
        *section("Mixtures", [levels]),
        *section("Failures", [failures]),
        *section("All differences", [differences]),
    ]
    return campaign_page(narrowing, _answer(findings), blocks, runs)
