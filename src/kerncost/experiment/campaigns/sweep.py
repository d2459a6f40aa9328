"""Starts a sweep: works out the revisions to measure, and the stored points that are still valid."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from kerncost.errors import InputError
from kerncost.experiment.campaigns.reuse import choose_generations, outdated_runs, quirks_digest
from kerncost.experiment.campaigns.runner import CampaignRunner
from kerncost.experiment.campaigns.setup import find_anchor, history_key, new_campaign, reference_of
from kerncost.experiment.campaigns.sweep_strategy import SweepStrategy
from kerncost.experiment.run.progress import OnProgress, Progress
from kerncost.model.campaigns import Campaign, SweepSpec
from kerncost.model.history import Commit, CommitLine, short_revision
from kerncost.plan.following import for_sweep
from kerncost.plan.resolve import Plan
from kerncost.source.pinned import PinnedSource
from kerncost.source.sweep_steps import choose_revisions, index_of_first_containing, parse_step
from kerncost.store.store import Store

DEFAULT_ROUNDS = 5


@dataclass(frozen=True, kw_only=True)
class SweepRequest:
    """The options of `kerncost sweep`. A start or a step that is left out is that of the plan's last sweep."""

    start: str | None = None
    end: str | None = None
    step: str | None = None
    refine: bool = False
    retry: bool = False
    afresh: bool = False
    paired: bool = True
    budget: float | None = None


def _index_of_start(source: PinnedSource, commits: Sequence[Commit], start: str, step: str | None) -> int:
    """Returns where the sweep starts among the first parents. In a sweep by tags, a merged tag stands at its merge."""
    revision, ids = source.revision(start), [commit.id for commit in commits]
    if step != "tag" and revision in ids:
        return ids.index(revision)
    is_contained = source.repository.contains(ids[-1], revision)
    if step == "tag" and is_contained:
        return index_of_first_containing(commits, revision, source.repository)
    why = "is on a branch that was merged into" if is_contained else "does not lead to"
    raise InputError(f"--from {start} {why} {short_revision(ids[-1])}, and a sweep follows first parents")


def _extended_line(source: PinnedSource, commits: Sequence[Commit], start: int, stored: CommitLine) -> CommitLine:
    """Returns the commits from `start` on, with as much of the stored line as lies on the same way."""
    stored_index = {commit.id: index for index, commit in enumerate(stored.commits)}
    first_stored = next((index for index, commit in enumerate(commits) if commit.id in stored_index), start)
    line = list(commits[min(start, first_stored) :])
    if commits[-1].id in stored_index:
        line += stored.commits[stored_index[commits[-1].id] + 1 :]
    return CommitLine(line, source.marks_on(line))


def last_sweep_of(plan: Plan, source: PinnedSource, store: Store) -> SweepSpec | None:
    """Returns the newest sweep of this plan, on any machine."""
    recipe = history_key(for_sweep(plan), source, None)
    specs = (sweep.sweep_spec for sweep in reversed(store.sweeps()))
    return next((spec for spec in specs if spec.recipe == recipe), None)


def start(
    plan: Plan, request: SweepRequest, store: Store, on_progress: OnProgress, campaign_id: str | None = None
) -> Campaign:
    """Runs a new sweep to its end or its budget, and returns it as it is stored."""
    source = PinnedSource(plan)
    if len(plan.configs) > 1 and not source.table.follow.configs:
        hint = 'To follow the other configs too, write follow.configs = "all" under [source]'
        on_progress(Progress(news=f"following only the baseline, {plan.baseline}. {hint}"))
    plan = for_sweep(plan)
    table, last = source.table, last_sweep_of(plan, source, store)
    if not (first := request.start or (last.start if last else None)):
        raise InputError("this plan has not been swept before, so say where to start with --from")
    step = parse_step(request.step or (last.step if last else None))
    commits = source.repository.first_parents(source.revision(request.end or table.revision))
    start_index = _index_of_start(source, commits, first, step)
    chosen = choose_revisions(commits[start_index:], step, source.repository)
    if table.reference:
        candidates = [source.revision(table.reference)]
    else:
        candidates = [last.anchor] if last else [*chosen.revisions[:2], chosen.revisions[-1]]
    anchor = find_anchor(plan, source, candidates, on_progress)

    earlier = store.sweeps(history_key(plan, source, anchor.machine))
    workloads, new_generation = [workload.name for workload in plan.workloads], uuid.uuid4().hex[:16]
    if request.afresh:
        generations, inputs_changed = dict.fromkeys(workloads, new_generation), None
    else:
        generations, inputs_changed = choose_generations(workloads, anchor.inputs, earlier, new_generation)
    if inputs_changed:
        on_progress(Progress(news=f"{inputs_changed}, so the stored points are measured again"))
    spec = SweepSpec(
        start=chosen.revisions[0],
        end=chosen.revisions[-1],
        step=chosen.step,
        stops=chosen.revisions,
        tags=chosen.tags,
        tags_left_out=chosen.tags_left_out,
        rounds=plan.rounds or DEFAULT_ROUNDS,
        refine=request.refine,
        retry=request.retry,
        afresh=request.afresh,
        paired=request.paired,
        budget=request.budget,
        anchor=anchor.revision,
        reference=reference_of(anchor, source, paired=request.paired),
        recipe=history_key(plan, source, None),
        quirks=quirks_digest(source),
        generations=generations,
        inputs_changed=inputs_changed,
        outdated_runs=outdated_runs(source, earlier, store),
    )
    plan = source.pin(plan)
    campaign = new_campaign(plan, source, anchor, spec, campaign_id)
    store.save_commit_line(
        campaign.history, _extended_line(source, commits, start_index, store.commit_line(campaign.history))
    )
    runner = CampaignRunner(campaign, plan, source, store, on_progress)
    return runner.run(SweepStrategy(runner))
