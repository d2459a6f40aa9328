"""The changes that sweeps have found: their table, and a page for every range of commits that has one."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from kerncost.analysis.history.tracks import Change
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign
from kerncost.model.following import Subject
from kerncost.model.history import CommitDetails, short_revision
from kerncost.report.render.csv import CsvRow
from kerncost.report.site import paths
from kerncost.report.site.blocks import Block, Content, Page, Paragraph, Span, TableBlock, warnings
from kerncost.report.site.pages.commits import commit_date, commit_table
from kerncost.report.views.history import (
    as_comparison,
    commit_in_words,
    confirmation_in_words,
    levels_in_words,
    mark_in_words,
    revision_range,
    size_in_words,
    triage_in_words,
)
from kerncost.report.wording import verdict_style

_HEADER = (
    "committed",
    "workload",
    "machine",
    "change",
    "levels in the chart",
    "commits",
    "second measurement",
    "triage",
)
_CSV_HEADER = "workload,series,previous,revision,status,before,after,unit,change_percent,low_percent,high_percent"
_CSV_HEADER += ",secondary_metric,config,cost_against,change,low,high,level_before,level_after,id,triage,culprit,revert"


@dataclass(frozen=True)
class ChangeEntry:
    """A change in a history, with what a table of changes shows beside it."""

    change: Change
    history: str
    # The name of its series in the history's chart, and the path of that chart's page.
    series_name: str
    history_page: str
    warnings: Sequence[str]
    # The means of the points before and after it, as the chart draws them. Its own values are a second measurement.
    levels: tuple[float, float]

    @property
    def path(self) -> str:
        """The path of its page, which it shares with the other changes between the same revisions."""
        return paths.change_page(self.history, self.change.previous, self.change.revision)

    @property
    def is_confirmed(self) -> bool:
        """True if a second measurement has shown the change again."""
        return self.change.status == "confirmed"


def _commits_cell(entry: ChangeEntry) -> Content:
    change = entry.change
    text = change.commits[0].subject if len(change.commits) == 1 else count_of(len(change.commits), "commit")
    spans = [Span(text, entry.path, "line", hint=revision_range(change))]
    if change.culprit:
        spans.append(
            Span(f"culprit: {commit_in_words(change.culprit)}", paths.run_page(change.bisection or ""), "line")
        )
    if change.revert:
        spans.append(Span(f"reverted by {short_revision(change.revert.id)}", tone="line better"))
    return spans


def _triage_cell(change: Change) -> Content:
    spans = [Span(f"id {change.id}", tone="line note")] if change.id else []
    if triage := change.triage:
        # A store can come from anyone, so the command's own check of the link is not enough.
        link = triage.link if triage.link and triage.link.startswith(("http://", "https://")) else None
        return [Span(triage_in_words(triage), link, "line strong"), *spans]
    return [Span("none", tone="line"), *spans]


def _change_row(entry: ChangeEntry) -> list[Content]:
    change = entry.change
    size: Content = size_in_words(change)
    if entry.is_confirmed:
        size = Span(size_in_words(change, with_verdict=True), tone=f"whole {verdict_style(as_comparison(change))}")
    confirmation = [Span(confirmation_in_words(change), change.run and paths.run_page(change.run), "line")]
    if change.run:
        confirmation.append(Span(levels_in_words(change), tone="line note"))
    before, after = entry.levels
    return [
        Span(commit_date(change.commits[-1]), tone="whole"),
        Span(str(change.subject), entry.history_page),
        entry.series_name,
        size,
        levels_in_words(replace(change, before=before, after=after)),
        _commits_cell(entry),
        [*confirmation, *(Span(warning, tone="line remark") for warning in entry.warnings)],
        _triage_cell(change),
    ]


def _csv_row(entry: ChangeEntry) -> CsvRow:
    change = entry.change
    names = (change.workload, entry.series_name, change.previous, change.revision, change.status)
    low, high = change.interval_percent or (None, None)
    subject = (change.secondary_metric, change.config, change.cost_against)
    size = (change.change, *(change.interval or (None, None)))
    commit_ids = (commit.id if commit else None for commit in (change.culprit, change.revert))
    follow_up = (change.id, change.triage.state if change.triage else None, *commit_ids)
    values = (change.before, change.after, change.unit, change.change_percent, low, high)
    return [*names, *values, *subject, *size, *entry.levels, *follow_up]


def changes_table(title: str, entries: Sequence[ChangeEntry]) -> TableBlock:
    """Returns a table with a row for every change."""
    csv_rows: list[CsvRow] = [_CSV_HEADER.split(","), *map(_csv_row, entries)]
    return TableBlock(title, _HEADER, [_change_row(entry) for entry in entries], csv=csv_rows, tone="cards")


def changes_tables(entries: Sequence[ChangeEntry]) -> list[TableBlock]:
    """Returns a table of the confirmed changes, which are those that a page counts, and one of the others."""
    confirmed = [entry for entry in entries if entry.is_confirmed]
    others = [entry for entry in entries if not entry.is_confirmed]
    return [
        changes_table(count_of(len(confirmed), "confirmed change"), confirmed),
        changes_table(f"{count_of(len(others), 'step')} that no second measurement has confirmed", others),
    ]


def newest_first(entries: Iterable[ChangeEntry]) -> list[ChangeEntry]:
    """Returns the changes sorted by the time of their last commits, the newest first."""
    return sorted(entries, key=lambda entry: (entry.change.commits[-1].time, entry.change.index), reverse=True)


def bisect_options(subject: Subject) -> list[str]:
    """Returns the options, besides --workload, with which `kerncost bisect` follows a series."""
    names = {"--metric": subject.secondary_metric, "--config": subject.config}
    options = [f"{flag} {shlex.quote(name)}" for flag, name in names.items() if name]
    return [*options, "--cost"] if subject.cost_against else options


def change_page(entries: Sequence[ChangeEntry], details: Mapping[str, CommitDetails], sweep: Campaign) -> Page:
    """Returns the page for all the changes that lie between the same two revisions of one history."""
    first = entries[0]
    change = first.change
    confirmed_count = sum(entry.is_confirmed for entry in entries)
    confirmed = count_of(confirmed_count, "confirmed change") if confirmed_count else "No confirmed change"
    blocks: list[Block] = [Paragraph(f"{confirmed} in {count_of(len(change.commits), 'commit')}.", "answer")]
    if confirmed_count and len(change.commits) > 1 and not any(entry.change.culprit for entry in entries):
        subject = next(entry.change.subject for entry in entries if entry.is_confirmed)
        ends = f"--good {short_revision(change.previous)} --bad {short_revision(change.revision)}"
        command = f"kerncost bisect PLAN {ends} --workload {shlex.quote(subject.workload)}"
        command = " ".join([command, *bisect_options(subject)])
        blocks.append(Paragraph(["To find the commit that caused it, run:", Span(command, tone="code")]))
    blocks += warnings(
        f"{mark_in_words(mark)} at {short_revision(mark.revision)}, and may be the real cause" for mark in change.marks
    )
    blocks += changes_tables(entries)
    blocks.append(commit_table("Commits, oldest first", change.commits, details, sweep))
    trail = [Span(f"History of {change.workload}", first.history_page)]
    return Page(first.path, f"Change at {revision_range(change)}", blocks, trail)
