"""The results of sweeps, bisections and narrowings as tables, for the formats other than the terminal's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kerncost.analysis.history.bisection_findings import BisectionFindings, SuspectFinding
from kerncost.analysis.history.narrowing import NarrowingFindings
from kerncost.analysis.history.tracks import Change, Track
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import Caveat, Comparison
from kerncost.model.history import short_revision
from kerncost.report.model.cells import Cell, ChangeCell, DisplayCell, MeanCell, NumberCell, QuantityCell
from kerncost.report.model.tables import ReportTable
from kerncost.report.results import table_lines
from kerncost.report.views import bisection, narrowing
from kerncost.report.views.history import (
    as_comparison,
    campaign_heading,
    commit_in_words,
    comparison_size,
    confidence_in_words,
    revision_range,
    triage_in_words,
)


def _size_cells(comparison: Comparison | None) -> list[Cell]:
    """Returns the values before and after a step, and its size."""
    if not comparison or not comparison.mean:
        return ["", "", ""]
    size = DisplayCell(comparison_size(comparison), ChangeCell(comparison).fields())
    return [*(QuantityCell(mean, comparison.unit, comparison.mean[0]) for mean in comparison.mean), size]


def _change_row(change: Change) -> list[Cell]:
    commit = change.culprit or (change.commits[0] if len(change.commits) == 1 else None)
    return [
        str(change.subject),
        revision_range(change),
        *_size_cells(replace(as_comparison(change), mean=(change.before, change.after))),
        change.status if change.kind == "step" else f"{change.kind}, {change.status}",
        short_revision(commit.id) if commit else "",
        triage_in_words(change.triage) if change.triage else "",
    ]


def _history_tables(tracks: Sequence[Track], *, with_points: bool) -> list[ReportTable]:
    """Returns a table of all steps and of each series' ends; `with_points`, also one of each series' values."""
    changes = [
        change
        for track in tracks
        for change in (*track.changes_with_status("found", "confirmed", "unconfirmed"), track.ends)
        if change
    ]
    header = ["series", "revisions", "before", "after", "change", "status", "commit", "triage"]
    tables = [ReportTable("Changes", header, [_change_row(change) for change in changes], (2, 3, 4))]
    for track in tracks if with_points else ():
        rows: list[list[Cell]] = [
            [
                point.tag or short_revision(point.revision),
                NumberCell(point.n),
                MeanCell(point.value, point.interval, track.metric.unit),
            ]
            for point in track.points
        ]
        tables.append(ReportTable(f"Points of {track.subject}", ["revision", "n", "mean"], rows, (1, 2)))
    return tables


def _search_table(findings: BisectionFindings | NarrowingFindings, *, details: bool) -> ReportTable:
    """Returns a row for the two ends, one for each culprit, and one for each likely suspect."""
    rows: list[list[Cell]] = [["ends", "", "", *_size_cells(findings.ends)]]
    others: Sequence[Any] = findings.suspects
    if not details:
        others = bisection.suspects_to_list(others, bool(findings.culprits))
    for suspect in (*findings.culprits, *others):
        if isinstance(suspect, SuspectFinding):
            names = [commit_in_words(commit) for commit in suspect.commits]
        else:
            names = [narrowing.change_in_words(change) for part in suspect.differences for change in part.changes]
        role = "culprit" if suspect in findings.culprits else "suspect"
        confidence = DisplayCell(confidence_in_words(suspect.confidence), {"": suspect.confidence})
        rows.append([role, "; ".join(names), confidence, *_size_cells(suspect.comparison)])
    title = f"Changes of {findings.ends.workload}" if findings.ends else "Changes"
    return ReportTable(title, ["", "what", "confidence", "before", "after", "change"], rows, (2, 3, 4, 5))


def campaign_lines(
    campaign: Campaign | None,
    findings: Sequence[Track] | BisectionFindings | NarrowingFindings,
    warnings: Sequence[Caveat],
    style: str,
    width: int,
    *,
    details: bool = False,
) -> list[str]:
    """Returns the heading, the tables and the warnings of a history or a search, in one of the renderers' styles."""
    before = [campaign_heading(campaign)] if campaign else []
    if isinstance(findings, BisectionFindings | NarrowingFindings):
        tables = [_search_table(findings, details=details)]
        if not findings.culprits:
            reasons = bisection.NO_CULPRIT if isinstance(findings, BisectionFindings) else narrowing.NO_CULPRIT
            before.append(reasons[findings.status])
    else:
        tables = _history_tables(findings, with_points=details)
    return table_lines(tables, style, width, before=before, after=[f"Warning: {caveat.text}." for caveat in warnings])
