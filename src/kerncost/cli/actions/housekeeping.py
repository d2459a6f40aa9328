"""The work of `kerncost label`, `delete` and `triage`."""

from collections.abc import Sequence
from typing import Any

import click

from kerncost import api
from kerncost.cli import console
from kerncost.errors import InputError
from kerncost.formats.quantities import count_of
from kerncost.report.render.json_documents import document
from kerncost.report.views.run_list import run_list
from kerncost.store.housekeeping import require_deletable
from kerncost.store.store import Store


def label(run_name: str, label: str | None, as_json: bool, store: str | None) -> None:
    """Sets or removes a label, and says so."""
    run_id = api.label_run(run_name, label, store=store)
    if as_json:
        console.print_json(document(run=run_id, label=label))
    else:
        console.print_lines(
            [f"Run {run_id[:8]} has the label {label}." if label else f"Run {run_id[:8]} has no label."]
        )


def _is_confirmed(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        # The prompt has not ended its line.
        console.print_message("")
        return False


def delete(run_names: Sequence[str], yes: bool, as_json: bool, store: str | None) -> None:
    """Lists the runs, asks unless `yes` is given, and deletes them."""
    with Store(store) as opened:
        # Looked up once, so that `last` is still the same run after the question.
        ids = list(dict.fromkeys(map(opened.find, run_names)))
        require_deletable(opened, ids)
        listed = [run for run in opened.runs() if run.id in ids]
        inner_count = sum(point.campaign in ids for point in opened.points().values())
    if not yes:
        console.print_message(*run_list(listed, console.output_width()))
        with_runs = (
            f", with {count_of(inner_count, 'run')} in {'it' if len(listed) == 1 else 'them'}" if inner_count else ""
        )
        if not _is_confirmed(f"Delete {'this' if len(listed) == 1 else f'these {len(listed)}'} for good{with_runs}?"):
            raise InputError("nothing was deleted. To delete without being asked, give --yes.")
    api.delete_runs(*ids, store=store)
    if as_json:
        console.print_json(document(deleted=ids))
    else:
        console.print_lines([f"Deleted {', '.join(run_id[:8] for run_id in ids)}."])


def triage(change: str, as_json: bool, **options: Any) -> None:
    """Marks changes, and prints them. The other options are those of `api.triage`."""
    # Imported here, since `label` and `delete` need no analysis.
    from kerncost.report.views.history import change_lines

    changes = api.triage(change, **options)
    if as_json:
        console.print_json(document(changes=changes))
        return
    for marked in changes:
        console.print_lines([f"{marked.subject}:", *change_lines(marked, console.output_width(), details=False)])
