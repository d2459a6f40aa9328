"""Decides which stored points a new sweep may use: those whose inputs and quirks are what they would be now."""

from collections.abc import Sequence
from functools import cache

from kerncost.model.campaigns import Campaign
from kerncost.model.inputs import BOOT_OWNER, BUILD_OWNER, InputRecord, describe_input_changes, workload_owner
from kerncost.plan.resolve import Plan, resolve_stored
from kerncost.source.pinned import PinnedSource, digest
from kerncost.store.store import Store


def lasting_inputs(record: InputRecord, plan: Plan) -> InputRecord:
    """Returns the inputs that should stay for a whole campaign: not those on a target that is installed anew."""
    if not plan.source or not plan.source.install:
        return record
    kept = (BOOT_OWNER, BUILD_OWNER) if plan.source.on == "controller" else (BOOT_OWNER,)
    return {owner: inputs for owner, inputs in record.items() if owner in kept}


def change_since(campaign: Campaign, now: InputRecord) -> str | None:
    """Returns which inputs have changed since a campaign began, in words.

    An update of the operating system does not count: that is the machine's doing, which the reference takes out.
    """
    return describe_input_changes(campaign.spec.inputs or {}, now, with_system=False)


def choose_generations(
    workloads: Sequence[str], now: InputRecord, earlier: Sequence[Campaign], new_generation: str
) -> tuple[dict[str, str], str | None]:
    """Returns the generation of each workload: the newest whose inputs are unchanged, or else the new one.

    With it comes what has changed for those that get the new one, in words.
    """
    chosen, changes = {}, list[str]()
    for workload in workloads:
        inputs = {owner: now[owner] for owner in (BUILD_OWNER, BOOT_OWNER, workload_owner(workload)) if owner in now}
        change_by_generation: dict[str, str | None] = {}
        for sweep in reversed(earlier):
            if sweep.sweep_spec.has_workload(workload):
                generation = sweep.generation(workload)
                change_by_generation[generation] = change_by_generation.get(generation) or change_since(sweep, inputs)
        unchanged = [generation for generation, change in change_by_generation.items() if not change]
        if unchanged or not change_by_generation:
            chosen[workload] = unchanged[0] if unchanged else ""
        else:
            chosen[workload] = new_generation
            changes += (next(iter(change_by_generation.values())) or "").split("; ")
    return chosen, "; ".join(dict.fromkeys(changes)) or None


def quirks_digest(source: PinnedSource) -> str:
    """Returns a digest of all the plan's quirks, with their ranges."""
    return digest([(quirk.model_dump(), quirk.patch and source.content(quirk.patch)) for quirk in source.table.quirks])


def _digest_of_quirks_at(source: PinnedSource, revision: str) -> str:
    quirks = source.quirks_at(revision)
    return digest([(quirk.patch and source.content(quirk.patch), quirk.command, quirk.prepare) for quirk in quirks])


def outdated_runs(source: PinnedSource, earlier: Sequence[Campaign], store: Store) -> list[str]:
    """Returns the runs of earlier sweeps in which a revision was built with other quirks than it would be now."""
    already_outdated = {run for sweep in earlier for run in sweep.sweep_spec.outdated_runs}
    all_quirks = quirks_digest(source)
    quirks_now = cache(lambda revision: _digest_of_quirks_at(source, revision))
    outdated = []
    for sweep in earlier:
        if sweep.sweep_spec.quirks == all_quirks:
            continue
        source_then, reference = source.for_plan(resolve_stored(sweep.plan, sweep.name)), sweep.spec.reference
        on_line = {commit.id for commit in store.commit_line(sweep.history).commits} | {reference}
        points = {measurement.run: measurement.point for measurement in store.measurements([sweep.id])}
        for run, point in points.items():
            revisions = filter(None, {point.revision, point.before or reference} & on_line)
            if run not in already_outdated and any(
                _digest_of_quirks_at(source_then, revision) != quirks_now(revision) for revision in revisions
            ):
                outdated.append(run)
    return outdated
