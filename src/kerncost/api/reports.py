"""Writes a report: a site, or a single page."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kerncost.errors import InputError
from kerncost.records import json_keys
from kerncost.store.store import Location, Store

PICTURE_KINDS = ("svg", "png")


@json_keys("page runs runs_written")
@dataclass(frozen=True)
class Report:
    # The file to open.
    page: Path
    runs: int
    # Those whose pages were made now; the others had not changed.
    runs_written: int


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

    `charts` names the kinds of file to write beside the pages. `on_progress` gets the parts done, and all.
    """
    # Late, since no other command needs the pages' code.
    from kerncost.api.site import Contents
    from kerncost.api.site_building import SiteBuilder, pages_for_a_mail, redactor_of
    from kerncost.report.site import paths
    from kerncost.report.site.output.folder import site_folder, write_file
    from kerncost.report.site.output.single_page import single_page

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
        contents, redactor = Contents(opened, None if run is None else only), redactor_of(opened) if redact else None
        if is_single:
            write_file(path, single_page(pages_for_a_mail(contents), redactor))
            return Report(path, len(contents.runs), len(contents.runs))
        with site_folder(path) as folder:
            site = SiteBuilder(folder, contents, redactor, sorted(set(charts)))
            written = site.build(opened, on_progress or (lambda *_: None))
    return Report(path / (paths.OVERVIEW if run is None else paths.run_page(only)), len(contents.runs), written)
