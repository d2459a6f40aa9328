"""The work of `kerncost report`."""

import signal
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from rich.progress import Progress

from kerncost import api
from kerncost.cli import console
from kerncost.cli.progress import can_draw_bar, progress_console
from kerncost.formats.text import printable
from kerncost.records import as_dict
from kerncost.report.render.json_documents import document


def write_report(run_name: str | None, out: Path, as_json: bool, quiet: bool, **report_options: Any) -> None:
    """Writes a site or a page, with a progress bar, and prints the path of the page to open."""
    # So that SIGTERM cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    bar = Progress(console=progress_console(), transient=True, auto_refresh=False)
    with bar if can_draw_bar(bar.console) and not quiet else nullcontext():
        task = bar.add_task("Writing pages", total=None)

        def move_bar(written: int, total: int) -> None:
            bar.update(task, completed=written, total=total, refresh=written % 10 == 1)

        report = api.write_report(out, run_name, on_progress=move_bar, **report_options)
    if as_json:
        console.print_json(document(**as_dict(report) | {"page": str(report.page)}))
    else:
        console.print_lines([printable(str(report.page))])
