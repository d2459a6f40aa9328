"""Decides which pages of a report are made, and which are kept."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import kerncost
from kerncost.api.forks import results_of
from kerncost.api.site import Contents
from kerncost.report.site import paths
from kerncost.report.site.blocks import Page
from kerncost.report.site.digests import Digest
from kerncost.report.site.output.folder import Folder
from kerncost.report.site.output.redaction import Redactor, controllers_names
from kerncost.report.site.output.site_writer import SiteWriter
from kerncost.report.site.pages.histories import HistoryPage, HistorySummary, summary_of
from kerncost.report.site.pages.overview import overview_pages
from kerncost.store.store import Store


@cache
def _code() -> str:
    """Any change to kerncost may change a page, so it makes all of them anew."""
    files = (
        path for path in Path(kerncost.__file__).parent.rglob("*") if path.suffix in (".py", ".html", ".css", ".js")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()


def redactor_of(store: Store) -> Redactor:
    return Redactor(*store.machines_and_plans(), controllers_names())


class _Part(NamedTuple):
    name: str
    stamp: str | None
    drafts: Mapping[str, str]
    summary: Digest | HistorySummary | None = None


class SiteBuilder:
    def __init__(self, folder: Folder, contents: Contents, redactor: Redactor | None, pictures: Sequence[str]) -> None:
        self._folder, self._contents, self._redactor = folder, contents, redactor
        folders = {paths.run_folder(run_id) for run_id in contents.ids}
        self._writer = SiteWriter(folder.draft, redactor, folders, pictures)
        self._stamp = paths.key(_code(), redactor and redactor.fingerprint, pictures, contents.only)
        self._digests = contents.digests
        self._gist = HistorySummary([], [])

    def _keeps(self, run_id: str) -> bool:
        with suppress(TypeError, ValueError):
            if self._folder.keeps(run_id, self._stamp):
                self._digests[run_id] = Digest.from_json(self._folder.note(run_id))
        return run_id in self._digests

    def _of_run(self, build: Callable[[], tuple[Sequence[Page], Digest]], *, is_final: bool) -> _Part:
        pages, digest = build()
        # The folder keeps it, so it must hold no more than the pages do.
        digest = digest.with_text(self._redactor) if self._redactor else digest
        return _Part(digest.run, self._stamp if is_final else None, self._writer.write(pages), digest)

    def _of_histories(self, name: str, build: Callable[[], list[HistoryPage]]) -> _Part:
        histories = build()
        return _Part(name, None, self._writer.write(each.page() for each in histories), summary_of(histories))

    def _add(self, part: _Part) -> None:
        if isinstance(part.summary, Digest):
            self._digests[part.name] = part.summary
        elif part.summary:
            self._gist.trends.extend(part.summary.trends)
            self._gist.sightings.extend(part.summary.sightings)
        self._folder.add_part(part.name, part.drafts, part.stamp, self._digests.get(part.name))

    def build(self, store: Store, on_progress: Callable[[int, int], None]) -> int:
        """The number of runs that were written."""
        contents, writer = self._contents, self._writer
        jobs: list[Callable[[], _Part]] = []
        if not self._folder.keeps("assets", _code()):
            jobs.append(lambda: _Part("assets", _code(), writer.write_assets()))
        runs = [each for each in contents.runs if not self._keeps(each.id)]
        jobs += (
            partial(self._of_run, partial(contents.run, each.id), is_final=each.state in ("finished", "imported"))
            for each in runs
        )
        histories = [partial(self._of_histories, f"history {n}", each) for n, each in enumerate(contents.histories())]
        # The histories show the warnings of runs, so those go first.
        for done, stage in ((0, jobs), (len(jobs), histories)):
            store.disconnect()
            with closing(results_of(stage)) as parts:
                for number, part in enumerate(parts, done + 1):
                    self._add(part)
                    on_progress(number, len(jobs) + len(histories))
        for campaign in (each for each in contents.campaigns if not self._keeps(each.id)):
            own = [self._digests[each.id] for each in contents.runs_of[campaign.id]]
            build = partial(contents.campaign, campaign, own, self._gist)
            self._add(self._of_run(build, is_final=campaign.kind == "bisect" and campaign.is_done))
        self._folder.add_part("changes", writer.write(contents.changes(self._gist.sightings)))
        digests = [self._digests[run_id] for run_id in contents.ids]
        self._folder.add_part("overview", writer.write(overview_pages(digests, *self._gist)))
        return len(runs)


def pages_for_a_mail(contents: Contents) -> list[Page]:
    """Of a sweep or a bisection, without those of its runs."""
    if not contents.campaigns:
        return contents.run(contents.runs[0].id)[0]
    histories = [each for build in contents.histories() for each in build()]
    runs, gist = [contents.run(each.id)[1] for each in contents.runs], summary_of(histories)
    first = contents.campaign(contents.campaigns[0], runs, gist)[0]
    return [*first, *(each.page() for each in histories), *contents.changes(gist.sightings)]
