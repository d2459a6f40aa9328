"""Status tables, which show how every workload ended in every run of one machine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kerncost.formats.quantities import count_of
from kerncost.model.runs import Status
from kerncost.report.render.csv import CsvRow
from kerncost.report.site import paths
from kerncost.report.site.blocks import Block, Content, Page, Paragraph, Span, TableBlock
from kerncost.report.site.digests import MachineDigest, RunDigest, WorkloadDigest
from kerncost.report.site.pages.paging import paginate
from kerncost.report.site.pages.trials import status_span

_RUNS_ON_A_PAGE = 50
STATUS_NOTE = (
    "Each row is a workload, the most troubled first, and each column is a run, the newest on the left. "
    "A cell shows the worst of its trials: FAIL gave no value, NOEXIT had a bad exit status, NOTERM timed out, "
    "and NORUN could not start. XFAIL failed as expected, and XPASS passed though it was expected to fail. "
    "A percentage is the share of trials that ended as expected, of those that were not skipped."
)


class MachineRun(NamedTuple):
    """One run, with its results on one of its machines."""

    run: RunDigest
    machine: MachineDigest


class _StatusColumn(NamedTuple):
    """One column of a status table: a run, or all the runs of a campaign."""

    run: RunDigest
    results: Sequence[WorkloadDigest]
    # What must come before the link of a result, to make it a path from the top of the site.
    link_prefix: str


def _run_column(machine_run: MachineRun) -> _StatusColumn:
    run, machine = machine_run
    return _StatusColumn(run, machine.results, f"{paths.run_folder(run.id)}/")


def _merge_columns(columns: Sequence[_StatusColumn], heading: RunDigest) -> _StatusColumn:
    """Returns one column for several, which come newest first. A cell links to the newest of its worst results."""
    merged: dict[str, WorkloadDigest] = {}
    for column in columns:
        for result in column.results:
            worst = merged.get(result.workload)
            if worst is None:
                merged[result.workload] = result._replace(link=column.link_prefix + result.link)
                continue
            if result.status != worst.status and Status(result.status).severity > Status(worst.status).severity:
                worst = worst._replace(status=result.status, link=column.link_prefix + result.link)
            merged[result.workload] = worst._replace(
                passed=worst.passed + result.passed, tried=worst.tried + result.tried
            )
    return _StatusColumn(heading, list(merged.values()), link_prefix="")


def _pass_rate(results: Sequence[WorkloadDigest]) -> str:
    """Returns the share of trials that ended as expected. It is rounded down, so that 100% means all."""
    tried = sum(result.tried for result in results)
    return f"{100 * sum(result.passed for result in results) // tried}%" if tried else ""


def _row_severity(results: Sequence[WorkloadDigest]) -> tuple[int, int, float]:
    """Returns what rows are sorted by: the newest result, then the worst, then the share of failures."""
    severities = [Status(result.status).severity for result in results]
    tried = sum(result.tried for result in results)
    return severities[0], max(severities), 1 - sum(result.passed for result in results) / (tried or 1)


def _column_heading(run: RunDigest) -> Content:
    # A CVS revision is a time, such as 2026-05-06T07:08:09Z, of which the date is enough.
    length = 10 if "T" in run.revision else 7
    label = run.revision[:length] or run.id[:8]
    return [Span(label, paths.run_page(run.id), "line code", hint=run.name), Span(run.started_day, tone="line")]


def _status_table(machine: MachineDigest, columns: Sequence[_StatusColumn]) -> TableBlock:
    """Returns a table with a row for every workload, under a row for all. The columns come newest first."""
    # By workload, and then by the index of a column.
    results_by_workload: dict[str, dict[int, WorkloadDigest]] = {}
    for index, column in enumerate(columns):
        for result in column.results:
            results_by_workload.setdefault(result.workload, {})[index] = result
    all_results = [result for column in columns for result in column.results]
    rows: list[list[Content]] = [["all", _pass_rate(all_results), *(_pass_rate(column.results) for column in columns)]]
    severities = {workload: _row_severity(list(row.values())) for workload, row in results_by_workload.items()}
    for workload in sorted(severities, key=severities.__getitem__, reverse=True):
        results = results_by_workload[workload]
        cells: list[Content] = [""] * len(columns)
        for index, result in results.items():
            hint = f"{result.passed} of {result.tried} trials ended as expected" if result.passed < result.tried else ""
            cells[index] = status_span(Status(result.status), columns[index].link_prefix + result.link, hint)
        rows.append([workload, _pass_rate(list(results.values())), *cells])
    header = ["workload", "passed", *(_column_heading(column.run) for column in columns)]
    csv_rows: list[CsvRow] = [["workload", "run", "status", "passed", "tried"]]
    csv_rows += (
        (result.workload, column.run.id[:8], result.status, result.passed, result.tried)
        for column in columns
        for result in column.results
    )
    return TableBlock(
        f"{machine.name} ({machine.description})", header, rows, right=(1,), csv=csv_rows, tone="tall matrix"
    )


def latest_statuses(
    machine_runs: Sequence[MachineRun], digests: Mapping[str, RunDigest], most_columns: int
) -> list[Block]:
    """Returns the overview's table for one machine, whose runs come newest first, and a link to its status pages.

    A sweep or a bisection that is among the `digests` is one column, or its many runs would hide all others.
    """
    groups: dict[str, list[_StatusColumn]] = {}
    for machine_run in machine_runs:
        run = machine_run.run
        heading_id = run.campaign if run.campaign and run.campaign in digests else run.id
        groups.setdefault(heading_id, []).append(_run_column(machine_run))
    columns = [_merge_columns(groups[heading_id], digests[heading_id]) for heading_id in list(groups)[:most_columns]]
    machine = machine_runs[0].machine
    link = Span(f"{count_of(len(machine_runs), 'run')} of this machine, one by one", paths.status_page(machine.id, 1))
    return [_status_table(machine, columns), Paragraph(link)]


def status_pages(machine_runs: Sequence[MachineRun]) -> Iterator[Page]:
    """Yields the pages that have a column for every run of one machine. The runs come newest first."""
    machine = machine_runs[0].machine
    for path, links, page_runs in paginate(machine_runs, _RUNS_ON_A_PAGE, partial(paths.status_page, machine.id)):
        table = _status_table(page_runs[0].machine, [_run_column(machine_run) for machine_run in page_runs])
        yield Page(path, f"Status of {machine.name}", [*links, replace(table, notes=[STATUS_NOTE], tone="matrix")])
