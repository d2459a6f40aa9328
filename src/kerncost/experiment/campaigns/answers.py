"""Works out the answers of stored sweeps and bisections, with the warnings of the runs that they rest on."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from kerncost.analysis.diagnostics.campaigns import run_specific_caveats, sweep_caveats
from kerncost.analysis.findings import compare_to_baseline, dataset_of
from kerncost.analysis.history.bisection_findings import BisectionFindings, findings_of_bisection
from kerncost.analysis.history.costs import comparison_of_costs
from kerncost.analysis.history.tracks import Track
from kerncost.analysis.verdicts import downgrade_if_builds_identical
from kerncost.experiment.campaigns.bisect import BisectStrategy
from kerncost.experiment.campaigns.follow_up import ChangeFollowUp
from kerncost.experiment.campaigns.sweep_strategy import analyse_history
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import IDENTICAL_BUILDS, Caveat
from kerncost.model.following import Followed
from kerncost.store.store import Store


@dataclass(frozen=True)
class SweepAnswer:
    """The series of one or more histories, each with its changes."""

    tracks: list[Track]
    warnings: list[Caveat]
    is_complete: bool


def warnings_of_runs(
    store: Store, run_ids: Iterable[str], workload: str | None = None, secondary_metrics: Collection[str | None] = ()
) -> Iterator[Caveat]:
    """Yields the warnings of these runs, each naming its run, without those that the whole campaign has."""
    for run_id in dict.fromkeys(run_ids):
        dataset = dataset_of(*store.load(run_id, workload=workload))
        followed = (
            series for series in dataset.series if series.metric.primary or series.metric.name in secondary_metrics
        )
        findings = compare_to_baseline(replace(dataset, series=tuple(followed)))
        for warning in run_specific_caveats(findings.warnings):
            yield Caveat(warning.code, f"run {run_id[:8]}: {warning.text}")


def _identical_build_warnings(store: Store, run_ids: Iterable[str]) -> list[Caveat]:
    """Returns a warning for each of these runs of a history's two ends in which both builds were the same."""
    warnings = {}
    for run_id in run_ids:
        for caveat in dataset_of(*store.load(run_id)).caveats:
            if caveat.code == IDENTICAL_BUILDS:
                warnings[caveat.message] = replace(caveat, about={})
    return list(warnings.values())


def _sweep_warnings(store: Store, sweep: Campaign, tracks: Sequence[Track]) -> list[Caveat]:
    warnings = list(sweep_caveats(sweep))
    if not sweep.is_done:
        warnings.append(Caveat("unfinished", f"the sweep {sweep.id[:8]} has not finished, so revisions are missing"))
    # The last point runs beside the reference, which is mostly the first.
    runs_of_both_ends = {
        track.points[track.ends.index].runs[-1]
        for track in tracks
        if track.ends and track.reference == track.ends.previous and not track.changes_with_status("confirmed")
    }
    return warnings + _identical_build_warnings(store, sorted(runs_of_both_ends))


def sweep_answer(
    store: Store,
    histories: Iterable[str],
    campaign: Campaign | None = None,
    workload: str | None = None,
    metric: str | None = None,
    config: str | None = None,
) -> SweepAnswer:
    """Returns the changes along stored histories. With a `campaign`, series of other inputs are left out."""
    tracks, warnings, is_complete = list[Track](), list[Caveat](), True
    follow_up = ChangeFollowUp(store)
    for history in histories:
        sweep = campaign or store.sweeps(history)[-1]
        generations = sweep.sweep_spec.generations or {}
        current = []
        for analysis in analyse_history(store, history, workload, campaign, metric):
            track = follow_up.of(analysis.track)
            if config not in (None, track.config or Followed.in_plan(sweep.plan).baseline):
                continue
            if track.generation == generations.get(track.workload, track.generation):
                current.append(track)
            elif not campaign:
                tracks.append(replace(track, name=f"{track.name}, with other inputs"))
        tracks += current
        warnings += _sweep_warnings(store, sweep, current)
        is_complete &= sweep.is_complete
    announced = (change for track in tracks for change in (*track.changes_with_status("confirmed"), track.drift))
    metrics_by_run: dict[str, set[str | None]] = {}
    for change in announced:
        if change and change.run:
            metrics_by_run.setdefault(change.run, set()).add(change.secondary_metric)
    for run_id, metrics in metrics_by_run.items():
        warnings += warnings_of_runs(store, [run_id], workload, metrics)
    return SweepAnswer(tracks, warnings, is_complete)


def _in_costs(blame: BisectionFindings) -> BisectionFindings:
    """Returns the findings of a cost's bisection with its comparisons in the terms of a sweep's costs."""
    culprits, suspects = (
        [replace(group, comparison=group.comparison and comparison_of_costs(group.comparison)) for group in groups]
        for groups in (blame.culprits, blame.suspects)
    )
    return replace(blame, ends=blame.ends and comparison_of_costs(blame.ends), culprits=culprits, suspects=suspects)


def bisection_answer(store: Store, campaign: Campaign) -> BisectionFindings:
    """Returns the culprits of a stored bisection, or why it has none."""
    strategy = BisectStrategy(campaign, store)
    state = strategy.state()
    blame = findings_of_bisection(campaign, state, strategy.line.marks)
    followed = Followed.in_plan(campaign.plan)
    warnings = [*blame.warnings, *warnings_of_runs(store, state.confirming_runs, secondary_metrics=followed.metrics)]
    if blame.ends and blame.status == "no_difference" and campaign.spec.anchor == blame.good:
        identical = _identical_build_warnings(store, [state.measurements[0].run])
        blame = replace(blame, ends=downgrade_if_builds_identical(blame.ends, identical))
        warnings += identical
    if followed.others:
        blame = _in_costs(blame)
    subject = followed.bisected_subject(blame.ends.workload) if blame.ends else None
    return replace(blame, warnings=warnings, subject=subject)
