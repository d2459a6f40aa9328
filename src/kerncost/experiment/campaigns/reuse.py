"""Decides which stored points a new sweep may use: those whose inputs and quirks are what they would be now."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from kerncost.model.campaigns import Campaign
from kerncost.model.inputs import BOOT_OWNER, BUILD_OWNER, InputRecord, change_in_words, workload_owner
from kerncost.plan.resolve import Plan, resolve
from kerncost.source.pinned import PinnedSource, digest
from kerncost.store.store import Store


def lasting_inputs(record: InputRecord, plan: Plan) -> InputRecord:
    """Without those of a target that is installed anew for each release."""
    if not plan.source or not plan.source.install:
        return record
    kept = (BOOT_OWNER, BUILD_OWNER) if plan.source.on == "controller" else (BOOT_OWNER,)
    return {owner: inputs for owner, inputs in record.items() if owner in kept}


def change_since(sweep: Campaign, now: InputRecord) -> str | None:
    """An update of the operating system is none: that is the machine's doing, which the reference takes out."""
    return change_in_words(sweep.request.get("inputs", {}), now, with_system=False)


def generations(
    workloads: Sequence[str], now: InputRecord, earlier: Sequence[Campaign], fresh: str
) -> tuple[dict[str, str], str | None]:
    """For each workload, the newest generation whose inputs are the same as now, or else `fresh`; and what changed."""
    chosen, changes = {}, []
    for workload in workloads:
        own = {owner: now[owner] for owner in (BUILD_OWNER, BOOT_OWNER, workload_owner(workload)) if owner in now}
        obstacles: dict[str, str | None] = {}
        for sweep in reversed(earlier):
            if workload in sweep.request.get("generations", [workload]):
                generation = sweep.generation(workload)
                obstacles[generation] = obstacles.get(generation) or change_since(sweep, own)
        usable = [generation for generation, change in obstacles.items() if not change]
        if usable or not obstacles:
            chosen[workload] = usable[0] if usable else ""
        else:
            chosen[workload] = fresh
            changes += (next(iter(obstacles.values())) or "").split("; ")
    return chosen, "; ".join(dict.fromkeys(changes)) or None


def _quirks_at(origin: PinnedSource, revision: str) -> str:
    quirks = origin.quirks_at(revision)
    return digest([(quirk.patch and origin.content(quirk.patch), quirk.command, quirk.prepare) for quirk in quirks])


def outdated_runs(origin: PinnedSource, quirks: str, earlier: Sequence[Campaign], store: Store) -> list[str]:
    """The runs of earlier sweeps in which a revision was built with other quirks than it would be now."""
    known = {run for sweep in earlier for run in sweep.request.get("outdated_runs", ())}
    outdated, now = [], cache(lambda revision: _quirks_at(origin, revision))
    for sweep in earlier:
        if sweep.request["quirks"] == quirks:
            continue
        then = origin.under(resolve(sweep.plan, source=sweep.name, folder=Path()))
        on_line = {commit.id for commit in store.line(sweep.history).commits} | {sweep.request["reference"]}
        points = {measurement.run: measurement.point for measurement in store.measurements([sweep.id])}
        for run, point in points.items():
            revisions = {point.revision, point.before or sweep.request["reference"]} & on_line
            if run not in known and any(_quirks_at(then, own) != now(own) for own in revisions if own):
                outdated.append(run)
    return outdated
