"""The main page of a run, which has its answer, its findings, its settings and its plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import tomli_w

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.diagnostics.campaigns import run_specific_caveats
from kerncost.analysis.diagnostics.trials import RunInspection, SettingVerification
from kerncost.analysis.findings import dataset_of
from kerncost.explain.findings import Explanation
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign, Point
from kerncost.model.findings import Caveat
from kerncost.model.history import Commit, Mark, short_revision
from kerncost.model.runs import LogKind, Run, Status, Trial
from kerncost.report.model.conclusion import answer, pass_fail_summary
from kerncost.report.model.kernels import kernels_by_target
from kerncost.report.model.method import method_paragraph
from kerncost.report.site import paths
from kerncost.report.site.blocks import Block, Content, Listing, Page, Paragraph, Span, TableBlock, section, warnings
from kerncost.report.site.digests import TIME_FORMAT, PagesAndDigest, RunDigest, digest_machines
from kerncost.report.site.pages.commits import commit_table
from kerncost.report.site.pages.explanations import explanation_section
from kerncost.report.site.pages.findings import FindingsSections
from kerncost.report.site.pages.kernels import kernel_section
from kerncost.report.site.pages.summaries import run_summary
from kerncost.report.site.pages.trials import TrialPages, status_span
from kerncost.report.views.history import campaign_name, mark_in_words
from kerncost.report.views.runs import run_facts, run_name
from kerncost.report.wording import counts_in_words

_PURPOSES = {"sweep": "measure", "bisect": "measure", "confirm": "confirm", "ends": "compare the ends"}


@dataclass(frozen=True)
class CampaignPosition:
    """Where a run stands in its sweep or bisection: its point, and the commit and the marks of its revision."""

    campaign: Campaign
    point: Point
    commit: Commit | None
    marks: Sequence[Mark]

    @property
    def is_comparison(self) -> bool:
        """True if the run compares two revisions, and False if it only measures one."""
        return self.point.purpose in ("confirm", "ends")

    @property
    def purpose(self) -> str:
        """Why the campaign made the run, such as "confirm 1a2b..3c4d"."""
        revisions = [short_revision(revision) for revision in (self.point.before, self.point.revision) if revision]
        return f"{_PURPOSES[self.point.purpose]} {'..'.join(revisions)}"


class _RunResult(NamedTuple):
    """The parts of a run's page that depend on whether the run compares anything."""

    title: str
    answer: str
    blocks: list[Block]
    caveats: Sequence[Caveat]
    # The names of the kernels, for each target that ran several.
    kernels: Mapping[str, str] | None = None
    analysis: Analysis | None = None


def plan_listings(plan: Mapping[str, Any], as_written: str) -> list[Block]:
    """Returns a stored plan as TOML, without the packed copies of patches, which nobody can read or redact."""
    if files := plan.get("source", {}).get("pinned", {}).get("files"):
        pinned = {**plan["source"]["pinned"], "files": dict.fromkeys(files, "left out of this page")}
        plan = {**plan, "source": {**plan["source"], "pinned": pinned}}
    listings: list[Block] = []
    if as_written:
        listings.append(Listing("The plan as it was written", as_written))
    listings.append(Listing("The plan with every choice made", tomli_w.dumps(plan)))
    return listings


def _repeat_section(run: Run) -> list[Block]:
    commands = f"kerncost show {run.short_id} --plan > again.toml\nkerncost run again.toml"
    listing = Listing("The commands, if this run is in your store", commands, is_folded=False)
    return section("How to repeat it", [listing, *plan_listings(run.plan, run.plan_text)])


def _read_back_cell(verification: SettingVerification) -> Content:
    if verification.obstacle:
        return Span(f"not verified: {verification.obstacle}", tone="flag")
    if verification.readings:
        readings = verification.readings.items()
        return ", ".join(f"{value or 'nothing'} in {count_of(count, 'trial')}" for value, count in readings)
    if verification.evidence:
        return Span("it was passed on, but its effect is not read back under this name", tone="flag")
    return Span("not read back", tone="flag")


def _settings_section(inspection: RunInspection, machine_page: str) -> list[Block]:
    """Returns a table of what every config asked for, and of what its trials read back."""
    verifications: dict[str, list[SettingVerification]] = {config.name: [] for config in inspection.run.configs}
    for verification in inspection.verifications():
        verifications[verification.config].append(verification)
    notes = []
    if inspection.run.is_for_shares:
        verifications = dict(list(verifications.items())[:2])
        notes.append("In a half, each group is set as in one of these two, and is read back in the same way.")
    rows: list[list[Content]] = []
    for config, checks in verifications.items():
        name = f"{config} (baseline)" if config == inspection.run.baseline else config
        if not checks:
            rows.append([name, "changes nothing"])
        rows += ([name, check.setting, check.asked, _read_back_cell(check), check.evidence] for check in checks)
    header = ["config", "setting", "asked for", "read back", "the system's own words"]
    table = TableBlock("What each config asked for, and what was read back from the machine", header, rows, notes=notes)
    link = Span("See the machine, every state that was read back, and the logs of builds and boots", machine_page)
    return section("Settings", [table, Paragraph(link)])


def _status_table(inspection: RunInspection, trial_pages: TrialPages) -> TableBlock:
    """Returns a table of the tests and of whatever did not pass, the most severe first."""
    tallies = [tally for tally in inspection.tallies if tally.is_test or tally.status is not Status.PASS]
    rows: list[list[Content]] = [
        [
            trial_pages.workload_span(tally.target, tally.workload),
            tally.config,
            status_span(tally.status),
            counts_in_words(tally),
            tally.reason or "",
        ]
        for tally in sorted(tallies, key=lambda tally: -tally.status.severity)
    ]
    return TableBlock("Tests and failures", ["workload", "config", "status", "trials", "reason"], rows)


def _revision_answer(inspection: RunInspection, revision: str) -> str:
    sentence = f"Measured {count_of(len(inspection.run.workloads), 'workload')} at {revision}"
    if failed := {tally.workload for tally in inspection.tallies if tally.status.failed}:
        sentence += f"; {len(failed)} had failures"
    if unstable := {workload for (_, workload, _), summary in inspection.summaries.items() if summary.unstable}:
        sentence += f"; {len(unstable)} gave unstable values"
    return " ".join([f"{sentence}.", *pass_fail_summary(inspection.tallies)])


def _revision_result(inspection: RunInspection, position: CampaignPosition, trial_pages: TrialPages) -> _RunResult:
    """Returns the commit and the values of a run that only measures one revision for a campaign."""
    revision = short_revision(position.point.revision)
    blocks = warnings(caveat.text for caveat in inspection.conditions)
    if position.commit:
        blocks.append(commit_table("Commit", [position.commit], {}, position.campaign))
    blocks += (Paragraph(f"At this revision, {mark_in_words(mark)}.") for mark in position.marks)
    blocks += [_status_table(inspection, trial_pages), trial_pages.summary_table()]
    noun = "Mixture" if position.campaign.kind == "narrow" else "Revision"
    return _RunResult(f"{noun} {revision}", _revision_answer(inspection, revision), blocks, inspection.conditions)


def _comparison_result(inspection: RunInspection, analysis: Analysis, trial_pages: TrialPages) -> _RunResult:
    """Returns the findings of a run that compares its configs."""
    findings = FindingsSections(analysis, trial_pages.link)
    # These come first, since the other warnings are those that they have not shown beside a number.
    finding_blocks = findings.blocks()
    blocks = warnings(findings.other_warnings())
    blocks += section("Passes and failures", [_status_table(inspection, trial_pages)])
    blocks += finding_blocks + kernel_section(analysis)
    if not analysis.findings.comparisons:
        blocks += section("Measured values", [trial_pages.summary_table()])
    run = inspection.run
    return _RunResult(
        f"Run {run.short_id}: {run_name(run)}",
        answer(analysis),
        blocks,
        analysis.findings.warnings,
        kernels_by_target(analysis),
        analysis,
    )


def _warnings_for_histories(inspection: RunInspection, caveats: Sequence[Caveat]) -> list[tuple[str, str]]:
    """Returns a run's own warnings, in the form of `RunDigest.warnings`, except those about secondary metrics."""
    hashes_and_messages = []
    for caveat in run_specific_caveats(caveats):
        metric = caveat.about.get("metric")
        if metric is None or metric == inspection.metrics[caveat.about["workload"]].name:
            hashes_and_messages.append((paths.short_hash(caveat.about.get("workload")), caveat.message))
    return hashes_and_messages


def _digest_run(
    inspection: RunInspection, result: _RunResult, trial_pages: TrialPages, position: CampaignPosition | None
) -> RunDigest:
    run = inspection.run
    # The values of a campaign's runs belong in its history, and not in a trend of runs.
    machines = digest_machines(inspection, trial_pages.link, with_means=position is None)
    digest = RunDigest(run.id, run_name(run), run.started.strftime(TIME_FORMAT), result.answer, machines)
    if position is None:
        summary = run_summary(run, result.analysis) if result.analysis else []
        return digest._replace(kind="import" if run.imported else "run", summary=summary)
    digest = digest._replace(campaign=position.campaign.id, purpose=position.purpose)
    if position.is_comparison:
        return digest._replace(warnings=_warnings_for_histories(inspection, result.caveats))
    return digest._replace(revision=short_revision(position.point.revision))


def run_pages(
    run: Run,
    trials: Sequence[Trial],
    logs: Mapping[tuple[LogKind, str], str],
    position: CampaignPosition | None,
    explanations: Sequence[Explanation] = (),
    posthoc: str | None = None,
) -> PagesAndDigest:
    """Returns all pages of a run, the main one first, and its digest. `position` is None outside a campaign."""
    inspection = RunInspection(run, trials)
    trail = [Span(campaign_name(position.campaign), paths.run_page(position.campaign.id))] if position else []
    is_one_revision = position is not None and not position.is_comparison
    trial_pages = TrialPages(inspection, logs, trail, mix_workloads=is_one_revision)
    if position and is_one_revision:
        result = _revision_result(inspection, position, trial_pages)
    else:
        result = _comparison_result(inspection, Analysis(dataset_of(run, trials), posthoc), trial_pages)

    when_and_where = " · ".join([f"{run.started:%Y-%m-%d %H:%M} UTC", *run_facts(run, result.kernels)])
    blocks = [Paragraph(result.answer, "answer"), Paragraph(when_and_where, "note"), *result.blocks]
    blocks += explanation_section(run, explanations)
    if result.analysis:
        blocks += section("Method", [Paragraph(method_paragraph(result.analysis, run))])
    if not run.imported:
        blocks += _settings_section(inspection, trial_pages.machine_page.path)
        if not is_one_revision:
            blocks += _repeat_section(run)
    pages = [Page(paths.run_page(run.id), result.title, blocks, trail), *trial_pages.pages(result.caveats)]
    return pages, _digest_run(inspection, result, trial_pages, position)
