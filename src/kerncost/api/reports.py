"""Writes a report: a site, or a single page."""

import getpass
import hashlib
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import kerncost
from kerncost.api.site import Contents
from kerncost.errors import InputError
from kerncost.report.site import paths
from kerncost.report.site.blocks import Page
from kerncost.report.site.digests import Digest
from kerncost.report.site.folder import Folder, site_folder, write_file
from kerncost.report.site.overview import overview_pages
from kerncost.report.site.redaction import Redactor
from kerncost.report.site.single_page import single_page
from kerncost.report.site.site_writer import SiteWriter, write_assets
from kerncost.store.store import Location, Store

PICTURE_KINDS = ("svg", "png")


@dataclass(frozen=True)
class Report:
    # The file to open.
    page: Path
    runs: int
    # Those whose pages were made now; the others had not changed.
    runs_written: int


@cache
def _code() -> str:
    """Any change to kerncost may change a page, so it makes all of them anew."""
    files = (
        path for path in Path(kerncost.__file__).parent.rglob("*") if path.suffix in (".py", ".html", ".css", ".js")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()


def _redactor(store: Store) -> Redactor:
    own = [("host", socket.gethostname())]
    with suppress(KeyError, OSError):
        own.append(("user", getpass.getuser()))
    return Redactor(*store.machines_and_plans(), own)


class _Site:
    def __init__(
        self, folder: Folder, contents: Contents, redactor: Redactor | None, pictures: Sequence[str], only: str | None
    ) -> None:
        self._folder, self._contents, self._redactor = folder, contents, redactor
        folders = {paths.run_folder(each.id) for each in contents.runs} | {
            paths.run_folder(each.id) for each in contents.campaigns
        }
        self._writer = SiteWriter(folder.save, redactor, folders, pictures)
        self._manner = (_code(), redactor and redactor.fingerprint, tuple(pictures), only)
        self._digests: dict[str, Digest] = {}
        self.written = 0

    def _part(self, run_id: str, made_from: object, build: Callable[[], tuple[Sequence[Page], Digest]]) -> None:
        """If it is made from nothing that lasts, it is built every time."""
        stamp = paths.key(self._manner, made_from) if made_from else None
        if self._folder.keeps(run_id, stamp):
            with suppress(TypeError, ValueError):
                self._digests[run_id] = Digest.from_json(self._folder.note(run_id))
                return
        pages, digest = build()
        self._writer.write(pages)
        # The folder keeps it, so it must hold no more than the pages do.
        self._digests[run_id] = digest.with_text(self._redactor) if self._redactor else digest
        self._folder.end_part(run_id, stamp, self._digests[run_id])
        self.written += 1

    def build(self, on_progress: Callable[[int, int], None]) -> int:
        contents, folder, digests = self._contents, self._folder, self._digests
        if not folder.keeps("assets", _code()):
            write_assets(folder.save)
            folder.end_part("assets", _code())
        for done, run in enumerate(contents.runs):
            on_progress(done, len(contents.runs))
            self._part(run.id, run.state in ("finished", "imported"), partial(contents.run, run.id))
        written = self.written
        self._writer.write(contents.histories())
        folder.end_part("histories", None)
        for campaign in contents.campaigns:
            runs = [digests[each.id] for each in contents.runs_of[campaign.id]]
            self._part(
                campaign.id, campaign.kind == "bisect" and campaign.is_done, partial(contents.campaign, campaign, runs)
            )
        self._writer.write(overview_pages(list(digests.values()), contents.trends, contents.sightings))
        folder.end_part("overview", None)
        return written


def _pages_for_a_mail(contents: Contents) -> list[Page]:
    """Of a sweep or a bisection, without those of its runs."""
    if not contents.campaigns:
        return contents.run(contents.runs[0].id)[0]
    histories, runs = list(contents.histories()), [contents.run(each.id)[1] for each in contents.runs]
    return [*contents.campaign(contents.campaigns[0], runs)[0], *histories]


def write_report(
    out: str | os.PathLike[str],
    run: str | None = None,
    *,
    redact: bool = False,
    charts: Sequence[str] = (),
    store: Location = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Writes the store, or one run, as a site in a folder; or one run as a single page, if `out` ends in .html.

    `charts` names the kinds of file to write beside the pages. `on_progress` gets the runs done, and all.
    """
    path = Path(out)
    is_single = path.suffix.lower() in (".html", ".htm") and not path.is_dir()
    if unknown := set(charts) - set(PICTURE_KINDS):
        raise InputError(f"a chart can be written as svg or png, not as {min(unknown)!r}")
    if is_single and (run is None or charts):
        raise InputError(
            "files of charts go beside a site, so name a folder"
            if charts
            else f"one page shows one run. Name it, as in: kerncost report last --out {path}"
        )
    with Store(store) as opened:
        only = opened.find("last" if run is None else run)
        contents, redactor = Contents(opened, None if run is None else only), _redactor(opened) if redact else None
        if is_single:
            write_file(path, single_page(_pages_for_a_mail(contents), redactor))
            return Report(path, len(contents.runs), len(contents.runs))
        with site_folder(path) as folder:
            site = _Site(folder, contents, redactor, sorted(set(charts)), run and only)
            written = site.build(on_progress or (lambda *_: None))
    return Report(path / (paths.OVERVIEW if run is None else paths.run_page(only)), len(contents.runs), written)
