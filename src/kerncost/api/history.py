"""The public functions that follow a history."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from kerncost.analysis.history.tracks import track_from_table
from kerncost.api.history_results import Bisected, Changes
from kerncost.api.narrowing import Narrowed, narrowed
from kerncost.errors import InputError, suggestion
from kerncost.experiment.campaigns import bisect as bisections
from kerncost.experiment.campaigns import sweep as sweeps
from kerncost.experiment.campaigns.answers import bisection_answer, sweep_answer
from kerncost.experiment.campaigns.resume import resume
from kerncost.experiment.run.progress import OnProgress, ignore_progress
from kerncost.formats.readers.files import decode_file
from kerncost.formats.readers.result_file import ReadOptions
from kerncost.formats.readers.tables.history.history_layout import parse_column_options
from kerncost.formats.readers.tables.history.history_reader import read_history
from kerncost.model.campaigns import Campaign
from kerncost.model.following import Followed
from kerncost.model.workloads import Better
from kerncost.plan.following import for_bisection
from kerncost.plan.load import parse_budget
from kerncost.plan.resolve import resolve_stored
from kerncost.plan.variants import load_for_history
from kerncost.records import as_dict
from kerncost.store.store import Location, Store

File = str | os.PathLike[str]


def _changes_in(
    store: Store, histories: Iterable[str], campaign: Campaign | None = None, **only: str | None
) -> Changes:
    answer = sweep_answer(store, histories, campaign, **only)
    return Changes(answer.tracks, campaign, answer.warnings, answer.is_complete)


def bisected(store: Store, campaign: Campaign) -> Bisected:
    """Returns the result of a stored bisection."""
    return Bisected(campaign=campaign, **as_dict(bisection_answer(store, campaign)))


def search_result(store: Store, campaign: Campaign) -> Bisected | Narrowed:
    """Returns the result of a stored bisection or narrowing."""
    return narrowed(store, campaign) if campaign.kind == "narrow" else bisected(store, campaign)


def _campaign_result(store: Store, campaign: Campaign) -> Changes | Bisected | Narrowed:
    if campaign.kind == "sweep":
        return _changes_in(store, [campaign.history], campaign)
    return search_result(store, campaign)


def sweep(
    path: File,
    *,
    start: str | None = None,
    end: str | None = None,
    step: str | int | None = None,
    refine: bool = False,
    retry: bool = False,
    afresh: bool = False,
    paired: bool = True,
    rounds: int | None = None,
    budget: str | None = None,
    size: str | None = None,
    store: Location = None,
    on_progress: OnProgress | None = None,
) -> Changes:
    """Measures the revisions that the store lacks, and confirms the changes."""
    request = sweeps.SweepRequest(
        start=start,
        end=end,
        step=None if step is None else str(step),
        refine=refine,
        retry=retry,
        afresh=afresh,
        paired=paired,
        budget=parse_budget(budget),
    )
    plan = load_for_history(Path(path), {"rounds": rounds, "size": size}).require_one_target("a sweep")
    with Store(store) as opened:
        campaign = sweeps.start(plan, request, opened, on_progress or ignore_progress)
        return _changes_in(opened, [campaign.history], campaign)


def bisect(
    path: File,
    *,
    good: str,
    bad: str | None = None,
    workload: str | None = None,
    metric: str | None = None,
    config: str | None = None,
    cost: bool = False,
    first_parent: bool = False,
    paired: bool = True,
    budget: str | None = None,
    max_trials: int = bisections.DEFAULT_MOST_TRIALS,
    size: str | None = None,
    store: Location = None,
    on_progress: OnProgress | None = None,
) -> Bisected:
    """Finds the commit at which the workload changed, between the older `good` and the newer `bad`.

    It follows the primary metric under the baseline, or the `metric` under the `config`, or that config's `cost`.
    """
    request = bisections.BisectRequest(
        good=good,
        bad=bad,
        workload=workload,
        first_parent=first_parent,
        # The baseline runs beside a cost, and takes out the machine's drift.
        paired=paired and not cost,
        budget=parse_budget(budget),
        max_trials=max_trials,
    )
    plan = load_for_history(Path(path), {"size": size}).require_one_target("a bisection")
    plan = for_bisection(plan, workload, metric, config, cost=cost)
    with Store(store) as opened:
        return bisected(opened, bisections.start(plan, request, opened, on_progress or ignore_progress))


def _find_campaign(store: Store, run: str) -> Campaign:
    if not (campaign := store.campaign(run_id := store.find(run))):
        raise InputError(f"run {run_id[:8]} is neither a sweep nor a bisection")
    return campaign


def load_campaign(run: str = "last", *, store: Location = None) -> Changes | Bisected | Narrowed:
    """Returns a stored sweep or bisection, by the start of its id."""
    with Store(store) as opened:
        return _campaign_result(opened, _find_campaign(opened, run))


def resume_campaign(
    run: str = "last", *, store: Location = None, on_progress: OnProgress | None = None
) -> Changes | Bisected | Narrowed:
    """Goes on with a sweep or a bisection that was interrupted, or whose budget ran out."""
    with Store(store) as opened:
        if not (campaign := _find_campaign(opened, run)).is_done:
            campaign = resume(campaign, opened, on_progress or ignore_progress)
        return _campaign_result(opened, campaign)


def _refuse_unknown_names(
    store: Store, stored: Sequence[Campaign], workload: str | None, metric: str | None, config: str | None
) -> None:
    """Raises an InputError that says which of these names has left no series to show."""
    names = store.workload_names([campaign.id for campaign in stored])
    if workload and (workload not in names or not (metric or config)):
        raise InputError(f"no sweep has measured a workload named {workload!r}. {suggestion(workload, names)}")
    followed = [Followed.in_plan(campaign.plan) for campaign in stored]
    names = sorted({name for chosen in followed for name in (chosen.baseline, *chosen.configs)})
    if config and (config not in names or not metric):
        raise InputError(f"no sweep has followed a config named {config!r}. {suggestion(config, names)}")
    if metric:
        last_plan = resolve_stored(stored[-1].plan, stored[-1].name)
        workloads = [known for known in last_plan.workloads if workload in (None, known.name)]
        names = sorted({known.name for measured in workloads for known in measured.metrics})
        raise InputError(f"no sweep has measured a metric named {metric!r}. {suggestion(metric, names)}")


def _stored_changes(
    store: Store, sweep: str | None, workload: str | None, metric: str | None, config: str | None
) -> Changes:
    chosen = None if sweep is None else _find_campaign(store, sweep)
    if chosen and chosen.kind != "sweep":
        raise InputError(f"{chosen.id[:8]} is a {chosen.noun}, not a sweep")
    if not (stored := store.sweeps(chosen.history if chosen else None)):
        raise InputError(f"the store {store.location} has no sweeps. Make one with `kerncost sweep`, or name a table.")
    histories = dict.fromkeys(campaign.history for campaign in stored)
    result = _changes_in(store, histories, workload=workload, metric=metric, config=config)
    if not result.series:
        _refuse_unknown_names(store, stored, workload, metric, config)
    return result


def changes(
    file: File | None = None,
    *,
    columns: Sequence[str] = (),
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    better: Better | None = None,
    workload: str | None = None,
    metric: str | None = None,
    config: str | None = None,
    sweep: str | None = None,
    store: Location = None,
) -> Changes:
    """Returns the change points in a table, or else in one sweep's history or in all. It measures nothing."""
    if file is None:
        with Store(store) as opened:
            return _stored_changes(opened, sweep, workload, metric, config)
    if workload or sweep:
        raise InputError("--workload and --sweep are for the store. In a table, choose with --column.")
    if metric or config:
        raise InputError("--metric and --config are for the store. In a table, choose with --column.")
    options = ReadOptions(columns=parse_column_options(columns), decimal=decimal, encoding=encoding)
    reading = decode_file(os.fspath(file), options)
    tracks = []
    for series in read_history(reading):
        directed = replace(series.metric, better=better or series.metric.better)
        tracks.append(track_from_table(reading.source, series.name, directed, series.values))
    return Changes(tracks, notes=reading.caveats)
