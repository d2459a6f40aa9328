"""Writes a report's contents as a site, keeping the pages that are up to date; or as a single page."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from kerncost.report.site import paths
from kerncost.report.site.blocks import Page
from kerncost.report.site.building.contents import ReportContents
from kerncost.report.site.building.parallel import run_in_parallel
from kerncost.report.site.digests import PagesAndDigest, RunDigest
from kerncost.report.site.output.folder import SiteFolder, open_site_folder, write_file
from kerncost.report.site.output.single_page import single_page
from kerncost.report.site.output.site_writer import SiteWriter
from kerncost.report.site.pages.histories import HistoryPage, HistorySummary, summarise_histories
from kerncost.report.site.pages.overview import overview_pages
from kerncost.report.site.redaction.leaks import LeakCheck
from kerncost.report.site.redaction.names import names_known_to
from kerncost.report.site.redaction.redactor import Redactor

# Gets the number of parts that are finished, and the number of all parts.
OnPartFinished = Callable[[int, int], None]


@cache
def _source_hash() -> str:
    """Returns a hash of kerncost's source. Any change to that may change a page, so it makes all pages anew."""
    # This file is kerncost/report/site/building/builder.py.
    package = Path(__file__).parents[3]
    files = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".html", ".css", ".js"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


class _DraftedPart(NamedTuple):
    """A group of files that were drafted together, perhaps in another process."""

    name: str
    # By its path in the site, the name of each file's draft.
    drafts: Mapping[str, str]
    # A later build with the same stamp keeps the files. Without a stamp they are always made anew.
    stamp: str | None = None
    digest: RunDigest | None = None
    histories: HistorySummary | None = None


class _SiteBuilder:
    """Drafts every part of a site that its folder lacks, or has in an outdated form."""

    def __init__(
        self, folder: SiteFolder, contents: ReportContents, redactor: Redactor | None, picture_kinds: Sequence[str]
    ) -> None:
        self._folder = folder
        self._contents = contents
        self._redactor = redactor
        run_folders = {paths.run_folder(run_id) for run_id in contents.ids}
        self._leak_check = LeakCheck(redactor.names) if redactor else None
        self._writer = SiteWriter(self._write_draft, redactor, run_folders, picture_kinds)
        self._stamp = paths.short_hash(
            _source_hash(), redactor and redactor.fingerprint, picture_kinds, contents.only, contents.posthoc
        )
        self._histories = HistorySummary([], [])

    def _write_draft(self, path: str, content: bytes) -> str:
        """Drafts a file, and returns the draft's name. A name that redaction has missed ends the build."""
        if self._leak_check and not path.startswith(paths.ASSETS):
            self._leak_check.check(path, content)
        return self._folder.write_draft(content)

    def _stamp_of(self, run_id: str) -> str:
        """Returns the stamp of a finished run's pages. Such a run can still get profiles and a label."""
        contents = self._contents
        return paths.short_hash(self._stamp, contents.profile_digests.get(run_id), contents.labels.get(run_id))

    def _try_to_keep(self, run_id: str) -> bool:
        """Keeps the old pages of a run or a campaign if they are up to date, and returns whether it did."""
        # A damaged digest only means that the pages are made anew.
        with suppress(TypeError, ValueError):
            if self._folder.keep_if_current(run_id, self._stamp_of(run_id)):
                self._contents.digests[run_id] = RunDigest.from_json(self._folder.digest_of(run_id))
        return run_id in self._contents.digests

    def _draft_assets(self) -> _DraftedPart:
        return _DraftedPart("assets", self._writer.write_assets(), _source_hash())

    def _draft_run(self, make_pages: Callable[[], PagesAndDigest], *, is_final: bool) -> _DraftedPart:
        """Drafts the pages of a run or a campaign. If it `is_final`, they cannot change any more."""
        pages, digest = make_pages()
        if self._redactor:
            # The folder keeps the digest, so it must give away no more than the pages do.
            digest = digest.redacted(self._redactor)
        if self._leak_check:
            self._leak_check.check(".kerncost/parts.json", json.dumps(digest, ensure_ascii=False).encode())
        return _DraftedPart(
            digest.id, self._writer.write(pages), self._stamp_of(digest.id) if is_final else None, digest
        )

    def _draft_histories(self, name: str, make_histories: Callable[[], list[HistoryPage]]) -> _DraftedPart:
        histories = make_histories()
        drafts = self._writer.write(history.page() for history in histories)
        return _DraftedPart(name, drafts, histories=summarise_histories(histories))

    def _add(self, part: _DraftedPart) -> None:
        if part.digest:
            self._contents.digests[part.name] = part.digest
        if part.histories:
            self._histories.trends.extend(part.histories.trends)
            self._histories.changes.extend(part.histories.changes)
        self._folder.add_part(part.name, part.drafts, part.stamp, part.digest)

    def _add_in_parallel(
        self, stages: Sequence[Sequence[Callable[[], _DraftedPart]]], on_progress: OnPartFinished | None
    ) -> None:
        """Runs the jobs of one stage after another, and adds the parts that they draft."""
        total = sum(map(len, stages))
        finished = 0
        for jobs in stages:
            self._contents.store.disconnect()
            with closing(run_in_parallel(jobs)) as parts:
                for part in parts:
                    self._add(part)
                    finished += 1
                    if on_progress:
                        on_progress(finished, total)

    def build(self, on_progress: OnPartFinished | None) -> int:
        """Drafts the site, and returns the number of runs whose pages were made anew."""
        contents = self._contents
        run_jobs: list[Callable[[], _DraftedPart]] = []
        if not self._folder.keep_if_current("assets", _source_hash()):
            run_jobs.append(self._draft_assets)
        new_runs = [run for run in contents.runs if not self._try_to_keep(run.id)]
        for run in new_runs:
            is_final = run.state in ("finished", "imported")
            run_jobs.append(partial(self._draft_run, partial(contents.run_pages, run.id), is_final=is_final))
        history_jobs = [
            partial(self._draft_histories, f"history {number}", job)
            for number, job in enumerate(contents.history_jobs())
        ]
        # The histories show the warnings of runs, so the runs go first.
        self._add_in_parallel([run_jobs, history_jobs], on_progress)

        for campaign in contents.campaigns:
            if not self._try_to_keep(campaign.id):
                # A sweep's page shows its history, which a later sweep changes.
                is_final = campaign.kind != "sweep" and campaign.is_done
                make_pages = partial(contents.campaign_pages, campaign, self._histories)
                self._add(self._draft_run(make_pages, is_final=is_final))
        self._folder.add_part("changes", self._writer.write(contents.change_pages(self._histories.changes)))
        lab = None if contents.only else contents.store.lab_state()
        digests = [contents.digests[run_id] for run_id in contents.ids]
        self._folder.add_part("overview", self._writer.write(overview_pages(digests, self._histories, lab)))
        return len(new_runs)


def write_site(
    path: Path,
    contents: ReportContents,
    picture_kinds: Sequence[str],
    on_progress: OnPartFinished | None,
    *,
    redact: bool,
) -> int:
    """Writes or updates the site in a folder, and returns the number of runs whose pages were made anew."""
    redactor = Redactor(names_known_to(contents.store)) if redact else None
    with open_site_folder(path) as folder:
        return _SiteBuilder(folder, contents, redactor, picture_kinds).build(on_progress)


def _campaign_with_histories(contents: ReportContents) -> list[Page]:
    """Returns the pages of the report's one campaign, its histories and its changes, but not those of its runs."""
    for run in contents.runs:
        _, contents.digests[run.id] = contents.run_pages(run.id)
    histories = [history for job in contents.history_jobs() for history in job()]
    summary = summarise_histories(histories)
    pages, _ = contents.campaign_pages(contents.campaigns[0], summary)
    return [*pages, *(history.page() for history in histories), *contents.change_pages(summary.changes)]


def write_single_page(path: Path, contents: ReportContents, *, redact: bool) -> None:
    """Writes one run, sweep or bisection as one HTML file."""
    if contents.campaigns:
        pages = _campaign_with_histories(contents)
    else:
        pages, _ = contents.run_pages(contents.runs[0].id)
    redactor = Redactor(names_known_to(contents.store)) if redact else None
    content = single_page(pages, redactor)
    if redactor:
        LeakCheck(redactor.names).check("page.html", content)
    write_file(path, content)
