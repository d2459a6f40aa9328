"""Chooses the comparisons that `explain` profiles."""

from collections.abc import Sequence
from dataclasses import replace

from kerncost.analysis.findings import compare_primary_metrics, dataset_of
from kerncost.errors import InputError, suggestion
from kerncost.model.campaigns import Point
from kerncost.model.findings import Comparison, Verdict
from kerncost.model.history import short_revision
from kerncost.model.runs import Run, Trial


def measured_comparisons(run: Run, trials: Sequence[Trial], point: Point | None) -> list[Comparison]:
    """Returns the comparisons of a run's primary metrics that have values.

    If the run is a campaign's `point` of two revisions, the earlier one is the baseline, and the reference is left out.
    """
    dataset = dataset_of(run, trials)
    names = {config.name for config in run.configs}
    pair = {short_revision(point.before), short_revision(point.revision)} if point and point.before else set()
    if point and point.before and pair <= names:
        dataset, names = replace(dataset, baseline=short_revision(point.before)), pair
    comparisons = compare_primary_metrics(dataset).comparisons
    return [comparison for comparison in comparisons if comparison.mean and comparison.config in names]


def choose_comparisons(
    comparisons: Sequence[Comparison], workloads: Sequence[str], configs: Sequence[str]
) -> list[Comparison]:
    """Returns those comparisons of the named workloads and configs, or of all, that differ; if none does, all those."""
    for kind, wanted, known in (
        ("workload", workloads, [comparison.workload for comparison in comparisons]),
        ("config", configs, [comparison.config for comparison in comparisons]),
    ):
        for name in wanted:
            if name not in known:
                advice = suggestion(name, list(dict.fromkeys(known)))
                raise InputError(f"no {kind} named {name!r} was compared with the baseline. {advice}")
    named = [
        comparison
        for comparison in comparisons
        if (not workloads or comparison.workload in workloads) and (not configs or comparison.config in configs)
    ]
    return [comparison for comparison in named if comparison.verdict is Verdict.DIFFERENT] or named
