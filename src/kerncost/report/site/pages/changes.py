"""The changes of histories: their table, and a page for each."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kerncost.analysis.history.tracks import Change
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign
from kerncost.model.history import CommitDetails, short_revision
from kerncost.report.history import as_comparison, levels_of, mark_in_words, span_of, standing_of
from kerncost.report.site import paths
from kerncost.report.site.blocks import (
    Content,
    Grid,
    Page,
    Prose,
    Sheet,
    Span,
    warnings,
)
from kerncost.report.site.charts.runs import kind_of
from kerncost.report.site.pages.commits import commit_grid, day_of
from kerncost.report.wording import change_with_interval, verdict_word


@dataclass(frozen=True)
class ChangeEntry:
    """A change, and the history that has it."""

    change: Change
    history: str
    series: str
    page: str
    warnings: Sequence[str]

    @property
    def link(self) -> str:
        return paths.change_page(self.history, self.change.previous, self.change.revision)


def changes_grid(title: str, sightings: Sequence[ChangeEntry]) -> Grid:
    rows: list[list[Content]] = []
    sheet: list[Sequence[str | float | None]] = [
        [
            "workload",
            "series",
            "previous",
            "revision",
            "status",
            "before",
            "after",
            "unit",
            "change_percent",
            "low_percent",
            "high_percent",
        ]
    ]
    for each in sightings:
        change, comparison = each.change, as_comparison(each.change)
        size: Content = change_with_interval(comparison)
        if change.status == "confirmed":
            size = Span(f"{size} {verdict_word(comparison)}", tone=f"whole {kind_of(comparison)}")
        commits = change.commits[0].subject if len(change.commits) == 1 else count_of(len(change.commits), "commit")
        standing = Span(standing_of(change), change.run and paths.run_page(change.run), "line")
        rows.append(
            [
                Span(day_of(change.commits[-1]), tone="whole"),
                Span(change.workload, each.page),
                each.series,
                size,
                Span(levels_of(change), tone="whole"),
                Span(commits, each.link, "whole" * (len(change.commits) > 1), hint=span_of(change)),
                [standing, *(Span(text, tone="line remark") for text in each.warnings)],
            ]
        )
        names = (change.workload, each.series, change.previous, change.revision, change.status)
        sheet.append(
            [
                *names,
                change.before,
                change.after,
                change.unit,
                change.change_percent,
                *(change.interval_percent or (None, None)),
            ]
        )
    return Grid(
        title, ["committed", "workload", "series", "change", "level", "commits", "standing"], rows, sheet=Sheet(sheet)
    )


def newest_first(sightings: Sequence[ChangeEntry]) -> list[ChangeEntry]:
    return sorted(sightings, key=lambda each: (each.change.commits[-1].time, each.change.index), reverse=True)


def change_page(sightings: Sequence[ChangeEntry], details: Mapping[str, CommitDetails], sweep: Campaign) -> Page:
    """For the changes of one history between the same two revisions."""
    change, count = sightings[0].change, sum(each.change.status == "confirmed" for each in sightings)
    what = (
        f"{count_of(count, 'confirmed change') if count else 'No confirmed change'} "
        f"in {count_of(len(change.commits), 'commit')}."
    )
    narrowing = f"kerncost bisect PLAN --good {short_revision(change.previous)} --bad {short_revision(change.revision)}"
    narrowing += f" --workload {shlex.quote(change.workload)}"
    blocks = [
        Prose(what, "answer"),
        *[Prose(["To name one commit:", Span(narrowing, tone="code")])] * bool(count and len(change.commits) > 1),
        *warnings(
            f"{mark_in_words(mark)} at {short_revision(mark.revision)}, and may be the real cause"
            for mark in change.marks
        ),
        changes_grid("Changes", sightings),
        commit_grid("Commits, oldest first", change.commits, details, sweep),
    ]
    return Page(
        sightings[0].link,
        f"Change at {span_of(change)}",
        blocks,
        [Span(f"History of {change.workload}", sightings[0].page)],
    )
