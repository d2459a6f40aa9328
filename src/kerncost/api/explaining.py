"""The public function that says why a workload has changed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kerncost.errors import InputError
from kerncost.experiment.campaigns.answers import bisection_answer, sweep_answer
from kerncost.experiment.campaigns.narrow import stored_search
from kerncost.experiment.run.progress import OnProgress, ignore_progress
from kerncost.experiment.run.runner import EditPlan
from kerncost.explain.findings import Explanation, explanations_of
from kerncost.explain.profiling import profile_comparisons
from kerncost.explain.selection import choose_comparisons, measured_comparisons
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign, Measurement
from kerncost.model.findings import Comparison
from kerncost.model.history import Commit, short_revision
from kerncost.model.runs import Run
from kerncost.plan.load import parse_budget
from kerncost.records import short_repr
from kerncost.report.render.json_documents import document
from kerncost.store.store import Location, Store


@dataclass(frozen=True, repr=False)
class Explained:
    """The explanations of a run's comparisons, or of the changes that a sweep or a bisection has confirmed."""

    # The id of the run, the sweep or the bisection.
    id: str
    # The runs that have the comparisons. Each explanation names its own.
    runs: Sequence[Run]
    explanations: Sequence[Explanation]
    # By a run's id, the commit that it compares with its parent.
    commits: Mapping[str, Commit] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints, as plain lists and dictionaries."""
        return document(run=self.id, explanations=self.explanations)

    def __repr__(self) -> str:
        return short_repr(self, f" {self.id[:8]}: {count_of(len(self.explanations), 'explanation')}")


def run_confirming(store: Store, bisection: Campaign, commit_id: str) -> Measurement | None:
    """Returns the bisection's last comparison of a commit with its parent, if it has made one."""
    for measurement in reversed(store.measurements([bisection.id])):
        point = measurement.point
        if point.purpose in ("confirm", "ends") and point.before and point.revision == commit_id:
            return measurement
    return None


def _confirming_runs(store: Store, campaign: Campaign) -> Iterator[tuple[str, str]]:
    """Yields the id of the run that has confirmed each change or culprit of a campaign, with its workload."""
    if campaign.kind == "sweep":
        for track in sweep_answer(store, [campaign.history], campaign).tracks:
            changes = track.changes_with_status("confirmed")
            yield from ((change.run, change.workload) for change in changes if change.run)
        return
    if campaign.kind == "bisect":
        culprits = [culprit.commits[0].id for culprit in bisection_answer(store, campaign).culprits]
    else:
        culprits = [group.commits[0].id for group in stored_search(campaign, store).bisection.culprits]
    for culprit in culprits:
        if measurement := run_confirming(store, campaign, culprit):
            yield measurement.run, measurement.workload


def _workloads_by_run(store: Store, run_id: str, workloads: Sequence[str]) -> dict[str, Sequence[str]]:
    """Returns the runs to explain, each with the workloads that are asked for in it. None at all means any."""
    if not (campaign := store.campaign(run_id)):
        return {run_id: workloads}
    by_run: dict[str, Sequence[str]] = {}
    for confirming_run, workload in _confirming_runs(store, campaign):
        if not workloads or workload in workloads:
            by_run[confirming_run] = [*by_run.get(confirming_run, ()), workload]
    if not by_run:
        subject = f" of {' or '.join(workloads)}" if workloads else ""
        raise InputError(
            f"the {campaign.noun} {run_id[:8]} has confirmed no change{subject}. "
            f"To explain one of its runs, find its id with: kerncost list {run_id[:8]}"
        )
    return by_run


def _commits_compared_in(store: Store, run_ids: Iterable[str]) -> dict[str, Commit]:
    """Returns by run the commit that it compares with its parent, for those runs of campaigns that do."""
    points, commits = store.points(), {}
    for run_id in run_ids:
        if (point := points.get(run_id)) and (campaign := store.campaign(point.campaign)):
            for commit in store.commit_line(campaign.line).commits:
                if commit.id == point.revision and point.before in commit.parents:
                    commits[run_id] = commit
    return commits


def _with_bisections_figures(
    store: Store, bisection: Campaign, explanations: Iterable[Explanation]
) -> list[Explanation]:
    """Gives each explanation the change that the bisection has reported, so that one commit has one interval."""
    comparisons = (culprit.comparison for culprit in bisection_answer(store, bisection).culprits)
    reported = {(short_revision(found.config), found.metric): found for found in comparisons if found}
    return [
        replace(explanation, measured=replace(found, baseline=explanation.baseline, config=explanation.config))
        if (found := reported.get((explanation.config, explanation.measured.metric)))
        else explanation
        for explanation in explanations
    ]


def _comparison_key(comparison: Comparison | Explanation) -> tuple[str, str, str]:
    return comparison.target, comparison.workload, comparison.config


def explain_stored_run(
    store: Store,
    run_id: str,
    on_progress: OnProgress,
    *,
    workloads: Sequence[str] = (),
    configs: Sequence[str] = (),
    again: bool = False,
    budget_seconds: float | None = None,
    edit_plan: EditPlan = dict,
) -> list[Explanation]:
    """Profiles those of a run's comparisons that have no profile yet, and returns their explanations."""
    run, trials = store.load(run_id)
    if run.imported:
        raise InputError(f"run {run.short_id} was imported, so there is no plan to repeat it by")
    if not (comparisons := measured_comparisons(run, trials, store.points().get(run_id))):
        raise InputError(f"run {run.short_id} has no comparison with values, so there is nothing to explain")
    chosen = choose_comparisons(comparisons, workloads, configs)
    stored = [] if again else explanations_of(run_id, store.profiles(run_id), chosen)
    explained = set(map(_comparison_key, stored))
    if not (missing := [comparison for comparison in chosen if _comparison_key(comparison) not in explained]):
        return stored
    profile_comparisons(run, trials, missing, store, on_progress, budget_seconds=budget_seconds, edit_plan=edit_plan)
    return explanations_of(run_id, store.profiles(run_id), chosen)


def explain_run(
    run: str = "last",
    *,
    workloads: Sequence[str] = (),
    configs: Sequence[str] = (),
    again: bool = False,
    budget: str | None = None,
    store: Location = None,
    on_progress: OnProgress | None = None,
) -> Explained:
    """Repeats the comparisons that differ under perf, and returns the functions and the counts that changed.

    `run` may also be a sweep or a bisection. The profiles are stored, and only measured once unless `again` is given.
    """
    seconds = parse_budget(budget)
    with Store(store) as opened:
        asked_id = opened.find(run)
        by_run = _workloads_by_run(opened, asked_id, workloads)
        explanations = []
        for run_id, names in by_run.items():
            explanations += explain_stored_run(
                opened,
                run_id,
                on_progress or ignore_progress,
                workloads=names,
                configs=configs,
                again=again or budget is not None,
                budget_seconds=seconds and seconds / len(by_run),
            )
        if (campaign := opened.campaign(asked_id)) and campaign.kind == "bisect":
            explanations = _with_bisections_figures(opened, campaign, explanations)
        runs = [opened.load_without_trials(run_id) for run_id in by_run]
        return Explained(asked_id, runs, explanations, _commits_compared_in(opened, by_run))
