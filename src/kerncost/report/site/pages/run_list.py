"""The list of all runs, in which a reader finds runs and compares two."""

from collections.abc import Mapping, Sequence
from typing import Any

from kerncost.analysis.grouping import group_by
from kerncost.formats.quantities import count_of
from kerncost.report.site import paths
from kerncost.report.site.blocks import Content, Page, RunFinder, Span, TableBlock
from kerncost.report.site.charts.specs import UserText
from kerncost.report.site.digests import MachineDigest, RunDigest
from kerncost.report.wording import join_with_and


def count_by_kind(runs: Sequence[RunDigest]) -> str:
    """Returns a phrase such as "3 runs and 1 sweep"."""
    by_kind = group_by(runs, lambda run: run.kind)
    return join_with_and(
        [count_of(len(by_kind[kind]), kind) for kind in sorted(by_kind, key=lambda kind: kind != "run")]
    )


def machines_by_run(digests: Sequence[RunDigest]) -> dict[str, list[MachineDigest]]:
    """Returns the machines of each run by its id. A campaign has those of its newest run."""
    machines = {digest.id: list(digest.machines) for digest in digests}
    return machines | {digest.campaign: list(digest.machines) for digest in digests if digest.campaign}


def runs_table(title: str, runs: Sequence[RunDigest], machines: Mapping[str, Sequence[MachineDigest]]) -> TableBlock:
    """Returns a table with a row for each run or campaign."""
    rows: list[list[Content]] = [
        [
            Span(run.id[:8], paths.run_page(run.id), "code"),
            Span(run.started_minute, tone="whole"),
            run.name,
            ", ".join(dict.fromkeys(machine.name for machine in machines[run.id])),
            run.answer,
        ]
        for run in runs
    ]
    return TableBlock(title, ["run", "started (UTC)", "name", "machine", "result"], rows, tone="cards runs")


def _search_data(run: RunDigest, machines: Sequence[MachineDigest]) -> dict[str, Any]:
    words = {machine.description for machine in machines}
    words |= {result.workload for machine in machines for result in machine.results}
    words |= {name for section, name, _, _ in run.summary if section == "Changes"}
    return {
        "id": run.id[:8],
        "name": UserText(run.name),
        "day": run.started_day,
        "kind": run.kind,
        "machines": [UserText(machine.name) for machine in machines],
        "words": [UserText(text) for text in sorted(words)],
        "summary": [
            {"section": section, "name": UserText(name), "value": UserText(value), "tone": tone}
            for section, name, value, tone in run.summary
        ],
    }


def run_list_page(runs: Sequence[RunDigest], machines: Mapping[str, Sequence[MachineDigest]]) -> Page:
    """Returns the one page that lists all runs, so that a search finds any of them. They come newest first."""
    table = runs_table(count_by_kind(runs), runs, machines)
    return Page(paths.RUN_LIST, "All runs", [RunFinder(table, [_search_data(run, machines[run.id]) for run in runs])])
