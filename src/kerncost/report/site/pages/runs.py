"""The pages of one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomli_w

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.diagnostics.trials import Inspection, Verification
from kerncost.analysis.findings import dataset_of
from kerncost.analysis.history.sweeps import own_caveats
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign, Point
from kerncost.model.findings import Caveat
from kerncost.model.history import Commit, Mark, short_revision
from kerncost.model.runs import LogKind, Run, Status, Trial
from kerncost.report.history import mark_in_words
from kerncost.report.runs import circumstances
from kerncost.report.site import paths
from kerncost.report.site.blocks import Block, Content, Grid, Listing, Page, Prose, Span, section, warnings
from kerncost.report.site.digests import Digest, machines_in
from kerncost.report.site.pages.answer import answer, of_tests
from kerncost.report.site.pages.commits import commit_grid
from kerncost.report.site.pages.findings import FindingsSections
from kerncost.report.site.pages.trials import TrialPages, status_span


@dataclass(frozen=True)
class CampaignPosition:
    """Where a run stands in its sweep or bisection."""

    campaign: Campaign
    point: Point
    commit: Commit | None
    marks: Sequence[Mark]


def campaign_name(campaign: Campaign) -> str:
    return f"{'Sweep' if campaign.kind == 'sweep' else 'Bisection'} {campaign.id[:8]}"


def plan_listings(plan: Mapping[str, Any], as_written: str) -> list[Block]:
    """Without the packed copies of patches, which nobody can read or redact."""
    if files := plan.get("source", {}).get("pinned", {}).get("files"):
        pinned = {**plan["source"]["pinned"], "files": dict.fromkeys(files, "left out of this page")}
        plan = {**plan, "source": {**plan["source"], "pinned": pinned}}
    written: list[Block] = [Listing("The plan as it was written", as_written)] if as_written else []
    return [*written, Listing("The plan with every choice made", tomli_w.dumps(plan))]


def _repeating(run: Run) -> list[Block]:
    if run.imported:
        return []
    command = f"kerncost show {run.short_id} --plan > again.toml\nkerncost run again.toml"
    return [Listing("With this run in the store", command, is_folded=False), *plan_listings(run.plan, run.plan_text)]


def _reading(each: Verification) -> Content:
    if each.obstacle:
        return Span(f"not verified: {each.obstacle}", tone="flag")
    if each.readings:
        return ", ".join(
            f"{value or 'nothing'} in {count_of(count, 'trial')}" for value, count in each.readings.items()
        )
    return Span("delivered; no effect is read back under this name" if each.evidence else "not read back", tone="flag")


def _verified(inspection: Inspection, machine_page: str) -> list[Block]:
    found = {config.name: list[Verification]() for config in inspection.run.configs}
    for each in inspection.verifications():
        found[each.config].append(each)
    rows: list[list[Content]] = []
    for config, own in found.items():
        name = config + " (baseline)" * (config == inspection.run.baseline)
        rows += [[name, each.setting, each.asked, _reading(each), each.evidence] for each in own] or [
            [name, "changes nothing"]
        ]
    return [
        Grid("Settings", ["config", "setting", "asked", "read back", "the system's own words"], rows),
        Prose(Span("The machine, every state that was read back, and the logs of builds and boots", machine_page)),
    ]


def _statuses(inspection: Inspection, trials: TrialPages) -> list[Block]:
    """Of the tests, and of whatever did not pass."""
    tallies = [each for each in inspection.tallies if each.is_test or each.status is not Status.PASS]
    rows: list[list[Content]] = [
        [
            Span(trials.name(each.target, each.workload), trials.link(each.target, each.workload)),
            each.config,
            status_span(each.status),
            ", ".join(f"{count} {status}" for status, count in each.counts.items()),
            each.reason or "",
        ]
        for each in sorted(tallies, key=lambda each: -each.status.severity)
    ]
    return [Grid("Tests and failures", ["", "config", "status", "trials", "reason"], rows)] if rows else []


def _about(run: Run) -> Prose:
    return Prose(" · ".join([f"{run.started:%Y-%m-%d %H:%M} UTC", *circumstances(run)]), "note")


def _revision_answer(inspection: Inspection, place: CampaignPosition) -> str:
    failed = {each.workload for each in inspection.tallies if each.status.failed}
    unstable = {workload for (_, workload, _), summary in inspection.summaries.items() if summary.unstable}
    counts = "".join(f", {len(own)} {what}" for what, own in (("with failures", failed), ("unstable", unstable)) if own)
    what = f"{count_of(len(inspection.run.workloads), 'workload')} at {short_revision(place.point.revision)}{counts}."
    return " ".join([what, *of_tests(inspection.tallies)])


def _revision_blocks(inspection: Inspection, place: CampaignPosition, trials: TrialPages) -> list[Block]:
    commit = [commit_grid("Commit", [place.commit], {}, place.campaign)] if place.commit else []
    return [
        *warnings(each.text for each in inspection.conditions),
        *commit,
        *(Prose(f"Here {mark_in_words(mark)}.") for mark in place.marks),
        *_statuses(inspection, trials),
        *trials.summary(),
    ]


def _is_primary(caveat: Caveat, inspection: Inspection) -> bool:
    return "metric" not in caveat.about or caveat.about["metric"] == inspection.metrics[caveat.about["workload"]].name


def run_pages(
    run: Run, stored: Sequence[Trial], logs: Mapping[tuple[LogKind, str], str], place: CampaignPosition | None
) -> tuple[list[Page], Digest]:
    """A run that only measures one revision for a campaign compares nothing, so its page has its repeats."""
    inspection, alone = (
        Inspection(run, stored),
        place if place and place.point.purpose not in ("confirm", "ends") else None,
    )
    trail = [Span(campaign_name(place.campaign), paths.run_page(place.campaign.id))] if place else []
    trials = TrialPages(inspection, logs, trail, together=bool(alone))
    if alone:
        title, sentence = f"Revision {short_revision(alone.point.revision)}", _revision_answer(inspection, alone)
        blocks, caveats = _revision_blocks(inspection, alone, trials), inspection.conditions
    else:
        analysis = Analysis(dataset_of(run, stored))
        title, sentence, findings = (
            f"Run {run.short_id}: {run.name}",
            answer(analysis),
            FindingsSections(analysis, trials.link),
        )
        blocks, caveats = findings.blocks(), list(analysis.findings.warnings)
        blocks = [*warnings(findings.other_warnings()), *section("Status", _statuses(inspection, trials)), *blocks]
        blocks += section("Repeats", [] if analysis.findings.comparisons else trials.summary())
    blocks += section("Asked and verified", [] if run.imported else _verified(inspection, trials.machine.path))
    blocks += section("Repeat it", [] if alone else _repeating(run))
    page = Page(paths.run_page(run.id), title, [Prose(sentence, "answer"), _about(run), *blocks], trail)
    machines = machines_in(inspection, trials.link, with_means=not place)
    primary = [each for each in own_caveats(caveats) if place and not alone and _is_primary(each, inspection)]
    notes = [(paths.key(each.about.get("workload")), each.message) for each in primary]
    revision = short_revision(alone.point.revision) if alone else ""
    digest = Digest(
        run.id,
        run.name,
        f"{run.started:%Y-%m-%d %H:%M:%S}",
        sentence,
        revision,
        place.campaign.id if place else None,
        notes,
        machines,
    )
    return [page, *trials.pages(caveats)], digest
