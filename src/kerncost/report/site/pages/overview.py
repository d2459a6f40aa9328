"""The first page, and the longer lists behind it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from kerncost.formats.quantities import count_of
from kerncost.model.runs import Status
from kerncost.report.history import outline
from kerncost.report.site import paths
from kerncost.report.site.blocks import OUTLINE_POINTS, OUTLINE_TOP, Block, Content, Grid, Page, Prose, Span, section
from kerncost.report.site.digests import Digest, OnMachine, WorkloadDigest
from kerncost.report.site.pages.changes import ChangeEntry, changes_grid, newest_first
from kerncost.report.site.pages.histories import Trend
from kerncost.report.site.pages.trials import status_span
from kerncost.report.wording import quantity

_LATEST = 12
_RUNS_IN_A_MATRIX, _RUNS_IN_A_LIST = 50, 1000
_CHANGE_LIST = "lists/changes/index.html"
_STATUS_NOTE = (
    "The most severe first, and the newest run on the left. A cell has "
    "the worst of its trials: FAIL gave no value, NOEXIT "
    "a bad exit status, NOTERM timed out, NORUN could not start; XFAIL "
    "failed as expected, and XPASS did not. A rate counts "
    "the trials that ended as expected, of those that were not skipped."
)


class _Visit(NamedTuple):
    digest: Digest
    machine: OnMachine


def _rate(results: Sequence[WorkloadDigest]) -> str:
    """Rounded down, so that 100% means all."""
    tried = sum(each.tried for each in results)
    return f"{100 * sum(each.passed for each in results) // tried}%" if tried else ""


def _gravity(results: Sequence[WorkloadDigest]) -> tuple[int, int, float]:
    """By the newest result, then the worst, then the share of failures."""
    severities = [Status(each.status).severity for each in results]
    return (
        severities[0],
        max(severities),
        1 - sum(each.passed for each in results) / (sum(each.tried for each in results) or 1),
    )


def _matrix(visits: Sequence[_Visit]) -> Grid:
    """The visits are newest first."""
    by_workload: dict[str, dict[int, WorkloadDigest]] = {}
    for column, visit in enumerate(visits):
        for result in visit.machine.results:
            by_workload.setdefault(result.workload, {})[column] = result
    folders = [paths.run_folder(each.digest.run) for each in visits]
    rows: list[list[Content]] = [
        [
            "all",
            _rate([each for visit in visits for each in visit.machine.results]),
            *(_rate(visit.machine.results) for visit in visits),
        ]
    ]
    for workload, own in sorted(by_workload.items(), key=lambda each: _gravity([*each[1].values()]), reverse=True):
        cells: list[Content] = [""] * len(visits)
        for column, each in own.items():
            hint = f"{each.passed} of {each.tried} trials as expected" * (each.passed < each.tried)
            cells[column] = status_span(
                Status(each.status), each.link if "/" in each.link else f"{folders[column]}/{each.link}", hint
            )
        rows.append([workload, _rate([*own.values()]), *cells])
    header: list[Content] = ["", "passed"]
    header += (
        [
            Span(
                each.revision[:10] if "T" in each.revision else each.revision[:7] or each.run[:8],
                paths.run_page(each.run),
                "line code",
                each.name,
            ),
            Span(each.started[:10], tone="line"),
        ]
        for each, _ in visits
    )
    return Grid(f"{visits[0].machine.name} ({visits[0].machine.description})", header, rows, (1,), tone="tall matrix")


def _together(visits: Sequence[_Visit], campaign: Digest) -> _Visit:
    """Each cell leads to the newest of its worst results."""
    found: dict[str, WorkloadDigest] = {}
    for digest, machine in visits:
        folder = paths.run_folder(digest.run)
        for each in machine.results:
            if (worst := found.get(each.workload)) is None:
                found[each.workload] = each._replace(link=f"{folder}/{each.link}")
                continue
            if each.status != worst.status and Status(each.status).severity > Status(worst.status).severity:
                worst = worst._replace(status=each.status, link=f"{folder}/{each.link}")
            found[each.workload] = worst._replace(passed=worst.passed + each.passed, tried=worst.tried + each.tried)
    return _Visit(campaign, visits[0].machine._replace(results=list(found.values())))


def _latest(visits: Sequence[_Visit], digests: Mapping[str, Digest]) -> list[_Visit]:
    """A sweep or a bisection is one column, or its many runs would hide all others."""
    columns: dict[str, list[_Visit]] = {}
    for visit in visits:
        owner = visit.digest.campaign
        columns.setdefault(owner if owner and owner in digests else visit.digest.run, []).append(visit)
    return [_together(own, digests[run]) for run, own in list(columns.items())[:_LATEST]]


def _status_paths(visits: Sequence[_Visit]) -> list[str]:
    folder = f"status/{paths.key(visits[0].machine.id)}"
    return [f"{folder}/{number}.html" for number in range(1, (len(visits) - 1) // _RUNS_IN_A_MATRIX + 2)]


def _status_pages(visits: Sequence[_Visit]) -> Iterator[Page]:
    for place, path in enumerate(pages := _status_paths(visits)):
        matrix = _matrix(visits[place * _RUNS_IN_A_MATRIX :][:_RUNS_IN_A_MATRIX])
        blocks: list[Block] = [
            *[Prose(paths.pager(pages, place))] * (len(pages) > 1),
            replace(matrix, notes=[_STATUS_NOTE], tone="matrix"),
        ]
        yield Page(path, f"Status of {visits[0].machine.name}", blocks)


def _trends_of_runs(visits: Sequence[_Visit]) -> Iterator[tuple[str, Span]]:
    """For each workload, the baseline's mean in the runs that are like its last."""
    series: dict[str, list[tuple[Digest, WorkloadDigest]]] = {}
    for digest, machine in visits:
        for result in (each for each in machine.results if each.mean is not None):
            if not (own := series.setdefault(result.workload, [])) or own[0][1].series == result.series:
                own.append((digest, result))
    for workload, own in series.items():
        means, (digest, last) = [each.mean or 0 for _, each in reversed(own)], own[0]
        heights = outline(means, means, OUTLINE_POINTS, OUTLINE_TOP)
        yield (
            workload,
            Span(
                f"{quantity(means[-1], last.unit)} · {count_of(len(own), 'run')}",
                paths.run_page(digest.run),
                "line",
                outline=heights,
            ),
        )


def _trend_grid(machines: dict[str, list[_Visit]], trends: Sequence[Trend]) -> list[Block]:
    machine_of = {visit.digest.run: identity for identity, visits in machines.items() for visit in visits}
    cells: dict[str, dict[str, list[str | Span]]] = {}
    spans = [(each.workload, machine_of[each.run], each.span) for each in trends if each.run in machine_of]
    spans += [
        (workload, identity, span)
        for identity, visits in machines.items()
        for workload, span in _trends_of_runs(visits)
    ]
    for workload, identity, span in spans:
        cells.setdefault(workload, {}).setdefault(identity, []).append(span)
    shown = {
        identity: visits[0].machine
        for identity, visits in machines.items()
        if any(identity in own for own in cells.values())
    }
    header: list[Content] = [
        "workload",
        *([Span(each.name, tone="line"), Span(each.description, tone="line note")] for each in shown.values()),
    ]
    rows: list[list[Content]] = [
        [workload, *(own.get(identity, "") for identity in shown)] for workload, own in cells.items()
    ]
    note = (
        "The last value, and its trend over the revisions of sweeps or over the baselines "
        "of runs that are alike. Trends of runs include the machine's drift."
    )
    return [Grid("Workloads by machine", header, rows, notes=[note], tone="tall")] if rows else []


def _run_grid(title: str, digests: Sequence[Digest]) -> Grid:
    rows: list[list[Content]] = [
        [
            Span(each.run[:8], paths.run_page(each.run), "code"),
            Span(each.started[:16], tone="whole"),
            each.name,
            each.answer,
        ]
        for each in digests
    ]
    return Grid(title, ["run", "started (UTC)", "name", "result"], rows)


def _run_pages(digests: Sequence[Digest]) -> Iterator[Page]:
    starts = range(0, len(digests), _RUNS_IN_A_LIST)
    pages = [paths.RUN_LIST.replace("1", str(number)) for number in range(1, len(starts) + 1)]
    for place, start in enumerate(starts):
        grid = _run_grid("Runs, newest first", digests[start : start + _RUNS_IN_A_LIST])
        yield Page(pages[place], "All runs", [*[Prose(paths.pager(pages, place))] * (len(pages) > 1), grid])


def _more(count: int, what: str, link: str) -> list[Block]:
    return [Prose(Span(f"All {count:,} {what}", link))] * (count > _LATEST)


def overview_pages(
    digests: Sequence[Digest], trends: Sequence[Trend], sightings: Sequence[ChangeEntry]
) -> Iterator[Page]:
    newest = sorted(digests, key=lambda each: each.started)[::-1]
    machines: dict[str, list[_Visit]] = {}
    for digest in newest:
        for machine in (each for each in digest.machines if each.results):
            machines.setdefault(machine.id, []).append(_Visit(digest, machine))
    listed = [each for each in newest if not each.campaign] or newest
    confirmed = newest_first([each for each in sightings if each.change.status == "confirmed"])
    changes = [changes_grid("The latest", confirmed[:_LATEST]), *_more(len(confirmed), "changes", _CHANGE_LIST)]
    matrices: list[Block] = []
    for visits in machines.values():
        every = Span(f"{count_of(len(visits), 'run')} of this machine, one by one", _status_paths(visits)[0])
        matrices += [_matrix(_latest(visits, {each.run: each for each in digests})), Prose(every)]
    facts = [
        count_of(len(listed), "run"),
        *[count_of(len(machines), "machine")] * bool(machines),
        *[count_of(len(confirmed), "confirmed change")] * bool(trends),
    ]
    if drifts := sum(trend.has_drift for trend in trends):
        facts.append(count_of(drifts, "drift"))
    blocks = [
        Prose(", ".join(facts) + ".", "answer"),
        Prose(f"The last run started at {newest[0].started[:16]} UTC.", "note"),
        *section("Confirmed changes", changes * bool(confirmed)),
        *section("Trends", _trend_grid(machines, trends)),
        *section("Runs", [_run_grid("The latest", listed[:_LATEST]), *_more(len(listed), "runs", paths.RUN_LIST)]),
        *section("Status", [Prose(_STATUS_NOTE, "note"), *matrices] * bool(matrices)),
    ]
    yield Page(paths.OVERVIEW, "Overview", blocks)
    if len(confirmed) > _LATEST:
        yield Page(_CHANGE_LIST, "All confirmed changes", [changes_grid("Changes, newest first", confirmed)])
    yield from _run_pages(listed) if len(listed) > _LATEST else ()
    for visits in machines.values():
        yield from _status_pages(visits)
