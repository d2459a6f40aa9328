"""The pages of sweeps and bisections."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from kerncost.analysis.history.blame import Blame
from kerncost.analysis.history.sweeps import sweep_caveats
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign
from kerncost.model.history import Commit, CommitDetails, short_revision
from kerncost.report.history import NO_CULPRIT, chance, compared, heading
from kerncost.report.site import paths
from kerncost.report.site.blocks import Block, Content, Grid, Listing, Page, Prose, Span, section, warnings
from kerncost.report.site.digests import Digest
from kerncost.report.site.pages.changes import ChangeEntry, changes_grid, newest_first
from kerncost.report.site.pages.commits import commit_grid
from kerncost.report.site.pages.histories import Trend
from kerncost.report.site.pages.runs import campaign_name, plan_listings
from kerncost.report.wording import listing


def _command(campaign: Campaign) -> str:
    request = campaign.request
    if campaign.kind == "sweep":
        start, end = short_revision(request["start"]), short_revision(request["end"])
        words = f"sweep PLAN --from {start} --to {end} --step {request['step']}"
        words += f" --rounds {request['rounds']}" + " --refine" * request["refine"]
    else:
        words = f"bisect PLAN --good {short_revision(request['good'])} --bad {short_revision(request['bad'])}"
        words += " --first-parent" * request["first_parent"]
        words += f" --workload {shlex.quote(request['workload'])}" if request["workload"] else ""
    return f"kerncost {words}" + " --unpaired" * (not request["paired"])


def _page(
    campaign: Campaign, sentence: str, blocks: Sequence[Block], runs: Sequence[Digest]
) -> tuple[list[Page], Digest]:
    rows: list[list[Content]] = [
        [
            Span(each.run[:8], paths.run_page(each.run), "code"),
            Span(each.started, tone="whole"),
            each.name.rpartition(": ")[2],
            each.answer,
        ]
        for each in runs
    ]
    started = f"{campaign.started:%Y-%m-%d %H:%M:%S}"
    every = [
        Prose(sentence, "answer"),
        Prose(f"{started[:16]} UTC · {heading(campaign)}", "note"),
        *blocks,
        *section(
            "Runs",
            [Grid("Runs, in time order", ["run", "started (UTC)", "purpose", "result"], rows, tone="tall")]
            * bool(rows),
        ),
        *section(
            "Repeat it",
            [
                Listing("The command", _command(campaign), is_folded=False),
                *plan_listings(campaign.plan, campaign.plan_text),
            ],
        ),
    ]
    title = f"{campaign_name(campaign)}: {campaign.name}"
    digest = Digest(campaign.id, f"{campaign.name} ({campaign.kind})", started, sentence, "", None, [], [])
    return [Page(paths.run_page(campaign.id), title, every)], digest


def sweep_page(
    campaign: Campaign, runs: Sequence[Digest], sightings: Sequence[ChangeEntry], trends: Sequence[Trend]
) -> tuple[list[Page], Digest]:
    """The sightings and trends are those of its history."""
    ids = {each.run for each in runs}
    own = newest_first([each for each in sightings if each.change.run in ids])
    count = sum(each.change.status == "confirmed" for each in own)
    measured = count_of(len({each.revision for each in runs if each.revision}), "revision")
    findings = [count_of(count, "change")] if count else []
    if any(trend.has_drift for trend in trends):
        findings.append("a drift")
    sentence = f"{measured} measured, {listing(findings) or 'no change'} confirmed."
    if not campaign.is_complete:
        sentence = f"Incomplete. {sentence}"
    rows: list[list[Content]] = [[trend.workload, trend.span] for trend in trends]
    blocks = [
        *warnings(caveat.message for caveat in sweep_caveats(campaign)),
        *section("Changes", [changes_grid("Changes that it measured again", own)] * bool(own)),
        *section("Histories", [Grid("Its history, as it is now", ["workload", "trend"], rows)] if rows else []),
    ]
    return _page(campaign, sentence, blocks, runs)


def commits_in(blame: Blame) -> list[Commit]:
    return [commit for each in (*blame.culprits, *blame.suspects) for commit in each.commits]


def _suspicions(blame: Blame, details: Mapping[str, CommitDetails], campaign: Campaign) -> Iterator[Block]:
    for each in (*blame.culprits, *blame.suspects):
        title = "Culprit" if each in blame.culprits else "Suspect" if len(each.commits) == 1 else "One of these"
        yield commit_grid(f"{title}, with a confidence of {chance(each.confidence)}", each.commits, details, campaign)
        if each.comparison:
            yield Prose(f"Against its parent {short_revision(each.comparison.baseline)}: {compared(each.comparison)}.")


def bisection_page(
    campaign: Campaign, runs: Sequence[Digest], blame: Blame, details: Mapping[str, CommitDetails]
) -> tuple[list[Page], Digest]:
    named = [
        f"{short_revision(each.commits[0].id)} ({each.commits[0].subject}), "
        f"with a confidence of {chance(each.confidence)}"
        for each in blame.culprits
    ]
    sentence = f"The culprit is {'; a second is '.join(named)}." if named else NO_CULPRIT[blame.status]
    spent = (
        f"{count_of(blame.commits, 'commit')}, {count_of(blame.builds, 'build')}, {count_of(blame.trials, 'trial')}."
    )
    ends = f" {blame.ends.workload} between the ends: {compared(blame.ends)}." if blame.ends else ""
    failures: list[list[Content]] = [
        [Span(short_revision(each.revision), each.run and paths.run_page(each.run), "code"), each.reason]
        for each in blame.failures
    ]
    blocks = [
        *warnings(each.text for each in blame.warnings),
        Prose(f"{short_revision(blame.good)}..{short_revision(blame.bad)}: {spent}{ends}"),
        *section("Commits", _suspicions(blame, details, campaign)),
        *section("Failures", [Grid("Stepped around", ["revision", "reason"], failures)] * bool(failures)),
    ]
    return _page(campaign, sentence, blocks, runs)
