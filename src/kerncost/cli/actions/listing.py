"""The work of `kerncost list`."""

from datetime import datetime

from kerncost import api
from kerncost.cli import console
from kerncost.cli.options import OutputOptions
from kerncost.report.render import json_documents
from kerncost.report.views.run_list import run_list


def list_runs(
    run_name: str | None,
    text: str | None,
    machine: str | None,
    since: datetime | None,
    until: datetime | None,
    output: OutputOptions,
    store: str | None,
) -> None:
    """Prints the stored runs that pass the filters, or those of the sweep or bisection that is named."""
    first_day, last_day = (day.date() if day else None for day in (since, until))
    summaries = api.list_runs(run_name, text=text, machine=machine, since=first_day, until=last_day, store=store)
    if output.as_json:
        console.print_json(json_documents.document(runs=summaries))
    elif output.style != "terminal":
        # Imported here, since the tables of reports load the analysis.
        from kerncost.report.model.listings import run_table
        from kerncost.report.results import table_lines

        console.print_lines(table_lines([run_table(summaries)], output.style, console.output_width()))
    elif summaries:
        console.print_lines(run_list(summaries, console.output_width()))
    elif text or machine or since or until:
        console.print_message("No run passes these filters.")
    else:
        console.print_message("No runs yet. `kerncost run` makes one.")
