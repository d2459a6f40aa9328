"""The pages of sweeps and bisections, and the sections that the page of every campaign has."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from kerncost.analysis.diagnostics.campaigns import sweep_caveats
from kerncost.analysis.history.bisection_findings import BisectionFindings
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign, NarrowSpec, SweepSpec
from kerncost.model.following import Followed
from kerncost.model.history import CommitDetails, short_revision
from kerncost.report.site import paths
from kerncost.report.site.blocks import Block, Content, Listing, Page, Paragraph, Span, TableBlock, section, warnings
from kerncost.report.site.digests import TIME_FORMAT, PagesAndDigest, RunDigest
from kerncost.report.site.pages.changes import bisect_options, changes_tables, newest_first
from kerncost.report.site.pages.commits import commit_table
from kerncost.report.site.pages.histories import HistorySummary, trends_csv
from kerncost.report.site.pages.runs import plan_listings
from kerncost.report.views.bisection import NO_CULPRIT
from kerncost.report.views.history import (
    campaign_heading,
    campaign_name,
    comparison_in_words,
    confidence_in_words,
)
from kerncost.report.wording import join_with_and


def _repeat_command(campaign: Campaign) -> str:
    """Returns the command line that would make this campaign again."""
    spec = campaign.spec
    words = ["kerncost", campaign.kind, "PLAN"]
    if isinstance(spec, SweepSpec):
        words += ["--from", short_revision(spec.start), "--to", short_revision(spec.end)]
        words += ["--step", str(spec.step), "--rounds", str(spec.rounds)]
        if spec.refine:
            words.append("--refine")
    elif isinstance(spec, NarrowSpec):
        words += ["--config", shlex.quote(spec.config), "--workload", shlex.quote(spec.workload)]
    else:
        words += ["--good", short_revision(spec.good), "--bad", short_revision(spec.bad)]
        if spec.first_parent:
            words.append("--first-parent")
        if spec.workload:
            words += ["--workload", shlex.quote(spec.workload)]
        words += bisect_options(Followed.in_plan(campaign.plan).bisected_subject(spec.workload or ""))
    if not spec.paired:
        words.append("--unpaired")
    return " ".join(words)


def _runs_table(runs: Sequence[RunDigest]) -> TableBlock:
    rows: list[list[Content]] = [
        [Span(run.id[:8], paths.run_page(run.id), "code"), Span(run.started, tone="whole"), run.purpose, run.answer]
        for run in runs
    ]
    return TableBlock("Runs, in time order", ["run", "started (UTC)", "purpose", "result"], rows, tone="tall cards")


def campaign_page(
    campaign: Campaign, answer: str, findings: Sequence[Block], runs: Sequence[RunDigest]
) -> PagesAndDigest:
    """Returns a page with the answer and the findings, and then the sections that every kind of campaign has."""
    started = campaign.started.strftime(TIME_FORMAT)
    digest = RunDigest(campaign.id, f"{campaign.name} ({campaign.noun})", started, answer, kind=campaign.noun)
    blocks = [
        Paragraph(answer, "answer"),
        Paragraph(f"{digest.started_minute} UTC · {campaign_heading(campaign)}", "note"),
        *findings,
        *section("Runs", [_runs_table(runs)]),
    ]
    command = Listing("The command, with the plan below as PLAN", _repeat_command(campaign), is_folded=False)
    blocks += section("How to repeat it", [command, *plan_listings(campaign.plan, campaign.plan_text)])
    return [Page(paths.run_page(campaign.id), f"{campaign_name(campaign)}: {campaign.name}", blocks)], digest


def sweep_page(sweep: Campaign, runs: Sequence[RunDigest], histories: HistorySummary) -> PagesAndDigest:
    """Returns the page of a sweep, with the changes that its runs measured again and the trends of its history."""
    run_ids = {run.id for run in runs}
    changes = newest_first(entry for entry in histories.changes if entry.change.run in run_ids)
    trends = [trend for trend in histories.trends if trend.history == sweep.history]

    confirmed = []
    if change_count := sum(entry.is_confirmed for entry in changes):
        confirmed.append(count_of(change_count, "change"))
    if any(trend.has_drift for trend in trends):
        confirmed.append("a drift")
    revisions = count_of(len({run.revision for run in runs if run.revision}), "revision")
    found = join_with_and(confirmed) or "no change"
    answer = f"This sweep measured {revisions} in {count_of(len(runs), 'run')}, and confirmed {found}."
    if not sweep.is_complete:
        answer = f"Incomplete. {answer}"

    rows: list[list[Content]] = [[trend.workload, trend.span] for trend in trends]
    trends_table = TableBlock(
        "Trends over all sweeps of this history",
        ["workload", "trend and latest value"],
        rows,
        csv=trends_csv(trends),
        tone="cards",
    )
    blocks = [
        *warnings(caveat.message for caveat in sweep_caveats(sweep)),
        *section("Changes", changes_tables(changes)),
        *section("Histories", [trends_table]),
    ]
    return campaign_page(sweep, answer, blocks, runs)


def _suspected_commits(
    findings: BisectionFindings, details: Mapping[str, CommitDetails], bisection: Campaign
) -> Iterator[Block]:
    for suspect in (*findings.culprits, *findings.suspects):
        if suspect in findings.culprits:
            title = "Culprit"
        elif len(suspect.commits) == 1:
            title = "Suspect"
        else:
            title = "One of these commits"
        title += f", with a confidence of {confidence_in_words(suspect.confidence)}"
        yield commit_table(title, suspect.commits, details, bisection)
        if comparison := suspect.comparison:
            parent = short_revision(comparison.baseline)
            yield Paragraph(f"Compared with its parent {parent}: {comparison_in_words(comparison)}.")


def _bisection_answer(findings: BisectionFindings) -> str:
    if not findings.culprits:
        return NO_CULPRIT[findings.status]
    culprits = []
    for culprit in findings.culprits:
        commit = culprit.commits[0]
        confidence = confidence_in_words(culprit.confidence)
        culprits.append(f"{short_revision(commit.id)} ({commit.subject}), with a confidence of {confidence}")
    return f"The culprit is {'; a second is '.join(culprits)}."


def _describe_search(findings: BisectionFindings) -> str:
    sentences = (
        f"The search went through {count_of(findings.commits, 'commit')} "
        f"from {short_revision(findings.good)} (good) to {short_revision(findings.bad)} (bad), "
        f"with {count_of(findings.builds, 'build')} and {count_of(findings.trials, 'trial')}."
    )
    if ends := findings.ends:
        sentences += f" The change of {findings.subject} between those two: {comparison_in_words(ends)}."
    return sentences


def bisection_page(
    bisection: Campaign, runs: Sequence[RunDigest], findings: BisectionFindings, details: Mapping[str, CommitDetails]
) -> PagesAndDigest:
    """Returns the page of a bisection, with the commits that it blames and the revisions that it had to skip."""
    rows: list[list[Content]] = [
        [Span(short_revision(failure.revision), failure.run and paths.run_page(failure.run), "code"), failure.reason]
        for failure in findings.failures
    ]
    failures = TableBlock("Revisions that gave no value, and were skipped", ["revision", "reason"], rows)
    blocks = [
        *warnings(caveat.text for caveat in findings.warnings),
        Paragraph(_describe_search(findings)),
        *section("Commits", _suspected_commits(findings, details, bisection)),
        *section("Failures", [failures]),
    ]
    return campaign_page(bisection, _bisection_answer(findings), blocks, runs)
