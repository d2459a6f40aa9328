"""The first page of a site, and the full lists of runs and changes that it links to."""

from collections.abc import Iterator, Mapping, Sequence, Sized

from kerncost.formats.quantities import count_of
from kerncost.model.lab import LabState
from kerncost.report.render.csv import CsvRow
from kerncost.report.site import paths
from kerncost.report.site.blocks import (
    TREND_HEIGHT,
    TREND_POINTS,
    Block,
    Content,
    Page,
    Paragraph,
    Span,
    TableBlock,
    section,
)
from kerncost.report.site.digests import RunDigest, WorkloadDigest
from kerncost.report.site.pages.changes import changes_table, newest_first
from kerncost.report.site.pages.histories import HistorySummary, Trend, trends_csv
from kerncost.report.site.pages.lab import lab_page, lab_section
from kerncost.report.site.pages.run_list import count_by_kind, machines_by_run, run_list_page, runs_table
from kerncost.report.site.pages.statuses import STATUS_NOTE, MachineRun, latest_statuses, status_pages
from kerncost.report.views.history import trend_heights
from kerncost.report.wording import join_with_and, quantity

# How many of the latest runs and changes the overview shows.
_LATEST = 12
_TRENDS_NOTE = (
    "A cell shows a trend line and the latest value. The line follows the revisions of sweeps, or the baselines of "
    "runs with the same workload and settings. A trend of runs includes the machine's own drift."
)

# By the id of a machine, its runs, newest first.
_RunsByMachine = Mapping[str, Sequence[MachineRun]]


def _trends_of_runs(machine_runs: Sequence[MachineRun]) -> Iterator[tuple[str, Span, CsvRow]]:
    """Yields every workload with the trend of its baseline's mean, over the runs that are like its latest."""
    latest: dict[str, tuple[RunDigest, WorkloadDigest]] = {}
    means: dict[str, list[float]] = {}
    for run, machine in machine_runs:
        for result in machine.results:
            if result.mean is None:
                continue
            _, latest_result = latest.setdefault(result.workload, (run, result))
            if result.trend_key == latest_result.trend_key:
                means.setdefault(result.workload, []).append(result.mean)
    for workload, (run, result) in latest.items():
        oldest_first = means[workload][::-1]
        words = f"{quantity(oldest_first[-1], result.unit)} · {count_of(len(oldest_first), 'run')}"
        heights = trend_heights(oldest_first, TREND_POINTS, TREND_HEIGHT)
        yield (
            workload,
            Span(words, paths.run_page(run.id), "line", trend=heights),
            [workload, machine_runs[0].machine.name, oldest_first[-1], result.unit, len(oldest_first)],
        )


def _trends_section(runs_by_machine: _RunsByMachine, history_trends: Sequence[Trend]) -> list[Block]:
    """Returns a table with a row for every workload and a column for every machine that has a trend."""
    machine_of_run = {run.id: machine.id for runs in runs_by_machine.values() for run, machine in runs}
    # By workload, and then by the id of a machine.
    cells: dict[str, dict[str, list[str | Span]]] = {}
    csv_rows = trends_csv(history_trends)
    for trend in history_trends:
        if trend.last_run in machine_of_run:
            cells.setdefault(trend.workload, {}).setdefault(machine_of_run[trend.last_run], []).append(trend.span)
    for machine_id, machine_runs in runs_by_machine.items():
        for workload, span, csv_row in _trends_of_runs(machine_runs):
            csv_rows.append(csv_row)
            cells.setdefault(workload, {}).setdefault(machine_id, []).append(span)
    ids_with_trends = {machine_id for row in cells.values() for machine_id in row}
    machines = [runs[0].machine for machine_id, runs in runs_by_machine.items() if machine_id in ids_with_trends]
    header: list[Content] = ["workload"]
    header += ([Span(machine.name, tone="line"), Span(machine.description, tone="line note")] for machine in machines)
    rows: list[list[Content]] = [
        [workload, *(row.get(machine.id, "") for machine in machines)] for workload, row in cells.items()
    ]
    return section(
        "Trends",
        [TableBlock("Workloads by machine", header, rows, notes=[_TRENDS_NOTE], csv=csv_rows, tone="tall cards")],
    )


def _latest_of(entries: Sized) -> str:
    """Returns the title of a table that has room for only the latest entries."""
    return f"The latest {_LATEST} of {len(entries):,}" if len(entries) > _LATEST else "Newest first"


def _link_to_all(count: int, what: str, path: str) -> list[Block]:
    """Returns a link to the full list, if the overview has no room for all of it."""
    return [Paragraph(Span(f"All {count:,} {what}", path))] if count > _LATEST else []


def _status_section(runs_by_machine: _RunsByMachine, digests: Sequence[RunDigest]) -> list[Block]:
    if not runs_by_machine:
        return []
    digests_by_id = {digest.id: digest for digest in digests}
    blocks: list[Block] = [Paragraph(STATUS_NOTE, "note")]
    for machine_runs in runs_by_machine.values():
        blocks += latest_statuses(machine_runs, digests_by_id, _LATEST)
    return section("Passes and failures", blocks)


def _describe_site(runs: Sequence[RunDigest], machine_count: int, change_count: int, trends: Sequence[Trend]) -> str:
    sentences = f"This report shows {count_by_kind(runs)}"
    sentences += f" on {count_of(machine_count, 'machine')}." if machine_count else "."
    if trends:
        confirmed = [count_of(change_count, "change")]
        if drift_count := sum(trend.has_drift for trend in trends):
            confirmed.append(count_of(drift_count, "drift"))
        sentences += f" Sweeps have confirmed {join_with_and(confirmed)}."
    return sentences


def overview_pages(digests: Sequence[RunDigest], histories: HistorySummary, lab: LabState | None) -> Iterator[Page]:
    """Yields the overview, the lists of all changes and all runs, the lab's page and the status pages."""
    # Of runs that started in the same second, the one that was stored later counts as the newer.
    newest_runs = sorted(digests, key=lambda run: run.started)[::-1]
    runs_by_machine: dict[str, list[MachineRun]] = {}
    for run in newest_runs:
        for machine in run.machines:
            if machine.results:
                runs_by_machine.setdefault(machine.id, []).append(MachineRun(run, machine))
    # A campaign stands for its runs, unless the report is about one of those.
    listed_runs = [run for run in newest_runs if not run.campaign] or newest_runs
    confirmed = newest_first(entry for entry in histories.changes if entry.is_confirmed)
    machines = machines_by_run(digests)

    blocks = [
        Paragraph(_describe_site(listed_runs, len(runs_by_machine), len(confirmed), histories.trends), "answer"),
        Paragraph(f"The last run started at {newest_runs[0].started_minute} UTC.", "note"),
        *lab_section(lab),
        *section("Confirmed changes", [changes_table(_latest_of(confirmed), confirmed[:_LATEST])]),
        *_link_to_all(len(confirmed), "changes", paths.CHANGE_LIST),
        *_trends_section(runs_by_machine, histories.trends),
        *section("Runs", [runs_table(_latest_of(listed_runs), listed_runs[:_LATEST], machines)]),
        Paragraph(Span("Search all runs, and compare two", paths.RUN_LIST)),
        *_status_section(runs_by_machine, digests),
    ]
    yield Page(paths.OVERVIEW, "Overview", blocks)
    if len(confirmed) > _LATEST:
        yield Page(paths.CHANGE_LIST, "All confirmed changes", [changes_table("Changes, newest first", confirmed)])
    yield run_list_page(listed_runs, machines)
    if lab:
        yield lab_page(lab)
    for machine_runs in runs_by_machine.values():
        yield from status_pages(machine_runs)
