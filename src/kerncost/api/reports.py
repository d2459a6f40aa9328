"""Writes an HTML report: a site in a folder, or a single page."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kerncost.api.history import search_result
from kerncost.errors import InputError, suggestion
from kerncost.model.choices import POSTHOC_METHODS
from kerncost.records import json_keys
from kerncost.store.store import Location, Store


@json_keys("page runs runs_written")
@dataclass(frozen=True)
class Report:
    """An HTML report that has been written."""

    # The file to open.
    page: Path
    # How many runs it shows.
    runs: int
    # How many of those had their pages made now; the others had not changed.
    runs_written: int


def write_report(
    out: str | os.PathLike[str],
    run: str | None = None,
    *,
    redact: bool = False,
    charts: Sequence[str] = (),
    posthoc: str | None = None,
    store: Location = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Writes the store, or one run, as a site in a folder; or one run as a single page, if `out` ends in .html.

    `charts` names the kinds of picture file to write beside the pages: "svg", "png" and "pdf".
    `posthoc` is the test for the letter groups, as in `compare`.
    `on_progress` gets the number of parts that are finished, and the number of all parts.
    """
    # Imported late to keep start-up quick: no other command needs the pages' code.
    from kerncost.report.site.building.builder import write_single_page, write_site
    from kerncost.report.site.building.contents import ReportContents
    from kerncost.report.site.charts.pictures import PICTURE_KINDS

    path = Path(out)
    is_single_page = path.suffix.lower() in (".html", ".htm") and not path.is_dir()
    if unknown := set(charts) - set(PICTURE_KINDS):
        raise InputError(f"a chart can be written as svg, png or pdf, not as {min(unknown)!r}")
    if posthoc not in (None, *POSTHOC_METHODS):
        raise InputError(f"there is no post-hoc test {posthoc!r}. {suggestion(posthoc, POSTHOC_METHODS)}")
    if is_single_page and charts:
        raise InputError("--charts writes files beside the pages of a site. Leave it out, or name a folder with --out.")
    if is_single_page and run is None:
        raise InputError(f"a single page shows only one run. Name the run, as in: kerncost report last --out {path}")
    with Store(store) as opened:
        # This also refuses an empty store, where no run is named.
        run_id = opened.find("last" if run is None else run)
        contents = ReportContents(opened, None if run is None else run_id, search_result, posthoc)
        run_count = len(contents.runs)
        if is_single_page:
            write_single_page(path, contents, redact=redact)
            return Report(path, run_count, run_count)
        runs_written = write_site(path, contents, sorted(set(charts)), on_progress, redact=redact)
    return Report(path / contents.first_page, run_count, runs_written)
